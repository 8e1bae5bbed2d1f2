"""Checked rows get an id, a group and a split. Twins are one group, whatever their rows say."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.project.tasks.partition import Partition
from sgpo.project.tasks.rows import Row
from sgpo.project.tasks.task import KEYS, SPLITS, Split, Task, TaskRow
from sgpo.project.tasks.twins import questions
from sgpo.text import counted, listed


def split_by_hash(group: str) -> Split:
    """50/25/25 on average. It depends on nothing but the group, so adding tasks moves none."""
    return ("optimization", "optimization", "validation", "test")[int(digest("split", group)[:8], 16) % 4]


def grouped(rows: Sequence[Row]) -> list[TaskRow]:
    """The task of each row."""
    asked = questions([row.value for row in rows])
    names = _default_names(rows, asked)
    ids = _ids(rows, names)
    groups = [row.value["group"] or row.value["id"] or name for row, name in zip(rows, names, strict=True)]
    entries = {}
    for members in _joined(groups, asked):
        # By length first, so that row10 follows row9: a twin that is added later then moves no task.
        group = min((groups[index] for index in members), key=lambda name: (len(name), name))
        written = [split for index in members if (split := rows[index].value["split"])]
        shared = min(written, key=SPLITS.index) if written else split_by_hash(group)
        has_twins = len({asked[index] for index in members}) < len(members)
        for index in members:
            fields = rows[index].value
            task = Task(
                id=ids[index],
                input=fields["input"],
                split=shared if has_twins else fields["split"] or shared,
                group=group,
                expected=fields.get("expected"),
                family=fields["family"],
                metadata=fields["metadata"],
                must_pass=fields["must_pass"],
                extra={key: value for key, value in fields.items() if key not in KEYS},
            )
            entries[index] = TaskRow(task, rows[index].place, fields["split"], asked[index])
    return [entries[index] for index in range(len(rows))]


def moved_twins(entries: Sequence[TaskRow]) -> tuple[str, ...]:
    """A warning, if tasks are not in the split that their rows give."""
    moved = [entry for entry in entries if entry.written not in (None, entry.task.split)]
    if not moved:
        return ()
    places = listed((f"{entry.place} ({entry.written} to {entry.task.split})" for entry in moved), 3)
    return (
        f"A held-out score may not rest on an input that an earlier split has too, so {counted(len(moved), 'task')} "
        f"moved there: {places}. `sgpo tasks split` writes that into the file.",
    )


def require_whole_groups(entries: Sequence[TaskRow]) -> None:
    firsts: dict[str, TaskRow] = {}
    for entry in entries:
        if entry.written and (first := firsts.setdefault(entry.task.group, entry)).task.split != entry.task.split:
            raise InputError(
                f"{entry.place}: this task is in the {entry.task.split} split, but {first.place} is in "
                f"{first.task.split} and has the same group ({entry.task.group!r}). Put them in one split."
            )


def _default_names(rows: Sequence[Row], asked: Sequence[str]) -> list[str]:
    """A hash of the input, or of the whole question where different tasks have that input."""
    hashes = ["" if row.value["id"] else digest(row.value["input"]) for row in rows]
    variants = Counter(hashed for hashed, _ in set(zip(hashes, asked, strict=True)))
    return [
        hashed and f"task-{(hashed if variants[hashed] == 1 else digest(question))[:12]}"
        for hashed, question in zip(hashes, asked, strict=True)
    ]


def _ids(rows: Sequence[Row], names: Sequence[str]) -> list[str]:
    places: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for row, name in zip(rows, names, strict=True):
        repeats[name] += 1
        id = row.value["id"] or (name if repeats[name] == 1 else f"{name}-{repeats[name]}")
        if id in places:
            raise InputError(f"{row.place}: the id {id!r} is also used at {places[id]}. Give each task its own.")
        places[id] = row.place
    return list(places)


def _joined(groups: Sequence[str], asked: Sequence[str]) -> list[list[int]]:
    """The positions of tasks that a chain of shared groups and questions connects."""
    partition = Partition(len(groups))
    for keys in (groups, asked):
        sharing = defaultdict(list)
        for index, key in enumerate(keys):
            sharing[key].append(index)
        for members in sharing.values():
            partition.join_all(members)
    return partition.parts()
