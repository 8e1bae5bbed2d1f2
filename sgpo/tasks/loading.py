"""Rows become tasks: checked, named, grouped and given a split."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.tasks.formats import Row, column_name, read_rows
from sgpo.tasks.task import KEYS, SPLITS, Split, Task, TaskSet, split_named
from sgpo.text import counted

_TRUTHS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)


@dataclass(frozen=True)
class Entry:
    task: Task
    place: str
    declared: bool
    """Whether its own row gives its split."""


def read_tasks(data: bytes, name: str) -> list[Task]:
    """The tasks of a file, ordered by id so that the order of its rows changes nothing."""
    rows = _rows(data, name)
    _require_whole_groups(rows)
    return sorted((entry.task for entry in _entries(rows)), key=lambda task: task.id)


def read_entries(data: bytes, name: str) -> list[Entry]:
    """The tasks in the order of the file, even if a group spans splits."""
    return _entries(_rows(data, name))


def load_tasks(data: bytes, name: str) -> TaskSet:
    """A file's tasks, if they are enough to search and gate with."""
    tasks = read_tasks(data, name)
    if problem := too_few(tasks, name):
        raise InputError(problem)
    return TaskSet(name, tuple(tasks))


def too_few(tasks: Sequence[Task], name: str) -> str | None:
    if not tasks:
        return f'{name}: there are no tasks. Add some, as in {{"input": "…", "expected": "…"}}.'
    sizes = Counter(task.split for task in tasks)
    if empty := [split for split in SPLITS if not sizes[split]]:
        return (
            f"{name}: no task is in the {' or the '.join(empty)} split ({counted(len(tasks), 'task')} in all). "
            f'Add tasks, run `sgpo tasks split`, or give some of them "split": "{empty[0]}".'
        )
    return None


def split_by_hash(group: str) -> Split:
    """50/25/25 on average. It depends on nothing but the group, so adding tasks moves none."""
    return ("optimization", "optimization", "validation", "test")[int(digest("split", group)[:8], 16) % 4]


def _rows(data: bytes, name: str) -> list[Row]:
    rows = _named([Row(row.place, _fields(row)) for row in read_rows(data, name)])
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


def _entries(rows: list[Row]) -> list[Entry]:
    declared = {row.value["group"]: row.value["split"] for row in reversed(rows) if row.value["split"]}
    return [Entry(_task(row, declared), row.place, bool(row.value["split"])) for row in rows]


def _fields(row: Row) -> dict[str, Any]:
    if not isinstance(row.value, dict):
        raise InputError(f'{row.place}: a task must be an object, as in {{"input": "…", "expected": "…"}}.')
    try:
        plain = json.loads(json.dumps(row.value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"{row.place}: a task may hold only JSON values ({error}). Put it in quotes.") from None
    fields: dict[str, Any] = {}
    for key, value in plain.items():
        name = column_name(key) if column_name(key) in KEYS else key
        if fields.setdefault(name, value) != value:
            raise InputError(f"{row.place}: `{name}` stands twice, in two spellings. Remove one.")
    if "input" not in fields and isinstance(fields.get("turns"), list):
        fields["input"] = {"turns": fields.pop("turns")}
    if fields.get("input") is None:
        present = ", ".join(repr(key) for key in fields if key != "input") or "nothing"
        raise InputError(f"{row.place}: this task has no `input` (it has {present}). Add one, or remove the task.")
    for key in ("id", "family", "group", "split"):
        if isinstance(fields.get(key), dict | list):
            raise InputError(f"{row.place}: `{key}` must be text or a number, not a list or an object.")
        fields[key] = None if fields.get(key) is None else str(fields[key]).strip() or None
    return fields


def _named(rows: list[Row]) -> list[Row]:
    """Give each row an id and a group."""
    places: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for row in rows:
        fields = row.value
        own = fields["id"] or f"task-{digest(fields['input'])[:12]}"
        fields["group"] = fields["group"] or own
        if fields["id"] is None:
            repeats[own] += 1
            fields["id"] = own if repeats[own] == 1 else f"{own}-{repeats[own]}"
        if fields["id"] in places:
            raise InputError(f"{row.place}: the id {own!r} is also used at {places[own]}. Give each task its own.")
        places[fields["id"]] = row.place
    return rows


def _require_whole_groups(rows: list[Row]) -> None:
    declared: dict[str, tuple[Split, str]] = {}
    for row in rows:
        split, group = row.value["split"], row.value["group"]
        if split is None:
            continue
        first, place = declared.setdefault(group, (split, row.place))
        if first != split:
            raise InputError(
                f"{row.place}: this task is in the {split} split, but {place} is in {first} and has the same group "
                f"({group!r}; without `group` or `id`, the same input). Put them in one split."
            )


def _task(row: Row, declared: dict[str, Split]) -> Task:
    fields = row.value
    metadata = fields.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise InputError(f'{row.place}: `metadata` must be an object, as in {{"source": "support"}}.')
    must_pass = _TRUTHS.get(str(fields.get("must_pass") or "").strip().lower())
    if must_pass is None:
        raise InputError(f"{row.place}: `must_pass` is {fields['must_pass']!r}. Write true or false.")
    return Task(
        id=fields["id"],
        input=fields["input"],
        split=fields["split"] or declared.get(fields["group"]) or split_by_hash(fields["group"]),
        group=fields["group"],
        expected=fields.get("expected"),
        family=fields["family"],
        metadata=metadata,
        must_pass=must_pass,
        extra={key: value for key, value in fields.items() if key not in KEYS},
    )
