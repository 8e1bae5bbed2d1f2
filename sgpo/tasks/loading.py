"""Rows become tasks: checked, named, grouped and given a split."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.tasks.formats import Row, column_name, read_rows
from sgpo.tasks.task import SPLITS, Split, Task, TaskSet, split_named
from sgpo.text import counted

_KEYS = ("id", "input", "expected", "split", "family", "group", "metadata", "must_pass")
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)


def read_tasks(data: bytes, name: str) -> list[Task]:
    """The tasks of a file, ordered by id so that the order of its rows changes nothing."""
    rows = _named([Row(row.place, _fields(row)) for row in read_rows(data, name)])
    declared = _declared_splits(rows)
    families: dict[str, str] = {}
    for row in (row for row in rows if row.value["family"]):
        row.value["family"] = families.setdefault(row.value["family"].casefold(), row.value["family"])
    return sorted((_task(row, declared) for row in rows), key=lambda task: task.id)


def load_tasks(data: bytes, name: str) -> TaskSet:
    """A file's tasks, if they are enough to search and gate with."""
    tasks = read_tasks(data, name)
    if not tasks:
        raise InputError(f'{name}: there are no tasks. Add some, as in {{"input": "…", "expected": "…"}}.')
    sizes = Counter(task.split for task in tasks)
    if empty := [split for split in SPLITS if not sizes[split]]:
        raise InputError(
            f"{name}: no task is in the {' or the '.join(empty)} split ({counted(len(tasks), 'task')} in all). "
            f'Add tasks, or give some of them "split": "{empty[0]}".'
        )
    return TaskSet(name, tuple(tasks))


def split_by_hash(group: str) -> Split:
    """50/25/25 on average. It depends on nothing but the group, so adding tasks moves none."""
    return ("optimization", "optimization", "validation", "test")[int(digest("split", group)[:8], 16) % 4]


def _fields(row: Row) -> dict[str, Any]:
    if not isinstance(row.value, dict):
        raise InputError(f'{row.place}: a task must be an object, as in {{"input": "…", "expected": "…"}}.')
    try:
        plain = json.loads(json.dumps(row.value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"{row.place}: a task may hold only JSON values ({error}). Put it in quotes.") from None
    fields = {column_name(key) if column_name(key) in _KEYS else key: value for key, value in plain.items()}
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


def _declared_splits(rows: list[Row]) -> dict[str, Split]:
    declared: dict[str, tuple[Split, str]] = {}
    for row in rows:
        name, group = row.value["split"], row.value["group"]
        if name is None:
            continue
        try:
            split = split_named(name)
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
        first, place = declared.setdefault(group, (split, row.place))
        if first != split:
            raise InputError(
                f"{row.place}: this task is in the {split} split, but {place} is in {first} and has the same group "
                f"({group!r}; without `group` or `id`, the same input). Put them in one split."
            )
    return {group: split for group, (split, _) in declared.items()}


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
        split=declared.get(fields["group"]) or split_by_hash(fields["group"]),
        group=fields["group"],
        expected=fields.get("expected"),
        family=fields["family"],
        metadata=metadata,
        must_pass=must_pass,
        extra={key: value for key, value in fields.items() if key not in _KEYS},
    )
