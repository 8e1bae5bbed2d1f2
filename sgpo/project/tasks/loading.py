"""A file becomes tasks: its rows are read by their shape, their keys are mapped to fields, and those are checked."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sgpo.errors import InputError
from sgpo.project.config.tasks import TasksConfig
from sgpo.project.limits import MAX_TASKS
from sgpo.project.tasks.fields import map_keys
from sgpo.project.tasks.formats import read_document, too_many
from sgpo.project.tasks.grading import Case, settle_checks
from sgpo.project.tasks.grouping import grouped, moved_twins, require_whole_groups
from sgpo.project.tasks.names import INPUTS, column_name
from sgpo.project.tasks.rows import Document, Row
from sgpo.project.tasks.shapes import Shape, shape_of
from sgpo.project.tasks.task import KEYS, SPLITS, Task, TaskRow, TaskSet, split_named
from sgpo.text import counted

_TRUTHS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)


@dataclass(frozen=True)
class TaskFile:
    tasks: TaskSet
    entries: list[TaskRow]
    """In the order of the file."""
    shape: Shape | None
    split_key: str
    """The key under which a row has its split."""


def read_tasks(data: bytes | Document, name: str, config: TasksConfig | None = None) -> list[Task]:
    """The tasks of a file, ordered by id so that the order of its rows changes nothing."""
    return list(read_task_set(data, name, config).tasks)


def read_task_set(data: bytes | Document, name: str, config: TasksConfig | None = None) -> TaskSet:
    """A file's tasks, however few, with what is to be said about them."""
    file = read_task_file(data, name, config)
    require_whole_groups(file.entries)
    return file.tasks


def load_tasks(data: bytes | Document, name: str, config: TasksConfig | None = None) -> TaskSet:
    """A file's tasks, if they are enough to search and gate with."""
    file = read_task_file(data, name, config)
    require_whole_groups(file.entries)
    found = file.tasks
    if too_few(found.tasks, name) and {entry.written for entry in file.entries} >= set(SPLITS):
        return _as_written(file)
    if problem := too_few(found.tasks, name):
        raise InputError("\n".join([problem, *found.notes, *found.warnings]))
    return found


def _as_written(file: TaskFile) -> TaskSet:
    """Where every task of a split repeats an earlier input, the file still serves to try and to guard a harness."""
    tasks = (replace(entry.task, split=entry.written or entry.task.split) for entry in file.entries)
    warning = "A whole split only repeats the inputs of another, so nothing is held out, and no search can deliver."
    others = (other for other in file.tasks.warnings if other not in moved_twins(file.entries))
    ordered = tuple(sorted(tasks, key=lambda task: task.id))
    return replace(file.tasks, tasks=ordered, warnings=(*others, warning), held_out=False)


def read_task_file(data: bytes | Document, name: str, config: TasksConfig | None = None) -> TaskFile:
    """All that a file holds, even if a group spans splits."""
    config = config or TasksConfig()
    document = data if isinstance(data, Document) else read_document(data, name, input_names(config))
    shape, cases = _cases(document, name, config)
    keys = map_keys(cases, config, name)
    _require_inputs(cases, keys.sources.get("input", ("input",))[0])
    grading = settle_checks(cases, set(map(column_name, config.ignore)))
    entries = grouped(_checked(cases))
    tasks = TaskSet(
        name,
        tuple(sorted((entry.task for entry in entries), key=lambda task: task.id)),
        notes=(*([f"Read as {shape.name}: {shape.says}."] if shape else []), *keys.notes, *grading.notes),
        warnings=(*document.warnings, *keys.warnings, *grading.warnings, *moved_twins(entries)),
        scoring=grading.scoring or keys.scoring,
        ungraded=grading.ungraded,
    )
    return TaskFile(tasks, entries, shape, keys.sources.get("split", ("split",))[0])


def input_names(config: TasksConfig) -> tuple[str, ...]:
    """The keys under which a row may have its input."""
    return tuple(column_name(key) for path in config.fields.input for key in (path, path.split(".")[0])) or INPUTS


def too_few(tasks: Sequence[Task], name: str) -> str | None:
    if not tasks:
        return f'{name}: there are no tasks. Add some, as in {{"input": "…", "expected": "…"}}.'
    sizes = Counter(task.split for task in tasks)
    if empty := [split for split in SPLITS if not sizes[split]]:
        groups = len({task.group for task in tasks})
        joined = f", in {counted(groups, 'group')}: equal inputs are one" if groups < len(tasks) else ""
        return (
            f"{name}: no task is in the {' or the '.join(empty)} split ({counted(len(tasks), 'task')} in all{joined}). "
            f'Add tasks, run `sgpo tasks split`, or give some of them "split": "{empty[0]}".'
        )
    return None


def _cases(document: Document, name: str, config: TasksConfig) -> tuple[Shape | None, list[Case]]:
    rows = [Row(row.place, _json_object(row)) for row in document.rows]
    keys = {column_name(key) for row in rows for key in row.value} - set(map(column_name, config.ignore))
    # Where the config names the input, it describes the rows as they are.
    shape = None if config.fields.input else shape_of(keys, document.under)
    if shape is None:
        return None, [Case(row.place, row.value) for row in rows]
    around = _json_object(Row(name, {key: value for key, value in document.around.items() if key != document.under}))
    cases: list[Case] = []
    for row in rows:
        cases += shape.read(row, around)
        if len(cases) > MAX_TASKS:
            raise too_many(name)
    return shape, cases


def _json_object(row: Row) -> dict[str, Any]:
    if not isinstance(row.value, dict):
        raise InputError(f'{row.place}: a task must be an object, as in {{"input": "…", "expected": "…"}}.')
    try:
        plain: dict[str, Any] = json.loads(json.dumps(row.value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"{row.place}: a task may hold only JSON values ({error}). Put it in quotes.") from None
    seen: dict[str, Any] = {}
    for key, value in plain.items():
        if (name := column_name(key)) in KEYS and seen.setdefault(name, value) != value:
            raise InputError(f"{row.place}: `{name}` stands twice, in two spellings. Remove one.")
    return plain


def _checked(cases: Sequence[Case]) -> list[Row]:
    rows = [Row(case.place, _fields(case)) for case in cases]
    families: dict[str, str] = {}
    for row in rows:
        fields = row.value
        if fields["family"]:
            fields["family"] = families.setdefault(fields["family"].casefold(), fields["family"])
        try:
            fields["split"] = fields["split"] and split_named(fields["split"])
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
    return rows


def _require_inputs(cases: Sequence[Case], source: str) -> None:
    if not (lacking := [case for case in cases if case.values.get("input") is None]):
        return
    if len(lacking) < len(cases):
        raise InputError(f"{lacking[0].place}: this task has no `{source}`. Add one, or remove the task.")
    present = ", ".join(repr(key) for key in lacking[0].values if key != "input") or "nothing"
    raise InputError(
        f"{lacking[0].place}: this task has no `{source}` (it has {present}). Add one, or name the key that holds it "
        'in sgpo.toml: [tasks.fields] input = "…"'
    )


def _fields(row: Case) -> dict[str, Any]:
    fields = row.values
    for key in ("id", "family", "group", "split"):
        if isinstance(fields.get(key), dict | list):
            raise InputError(f"{row.place}: `{key}` must be text or a number, not a list or an object.")
        fields[key] = None if fields.get(key) is None else str(fields[key]).strip() or None
    fields["metadata"] = fields.get("metadata") or {}
    if not isinstance(fields["metadata"], dict):
        raise InputError(f'{row.place}: `metadata` must be an object, as in {{"source": "support"}}.')
    must_pass = _TRUTHS.get(str(fields.get("must_pass") or "").strip().lower())
    if must_pass is None:
        raise InputError(f"{row.place}: `must_pass` is {fields['must_pass']!r}. Write true or false.")
    return fields | {"must_pass": must_pass}
