"""`sgpo tasks check`: the size of each split, duplicates, and leaks between splits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from sgpo.curation.assigning import related
from sgpo.curation.duplicates import SIMILARITY, Alike, find_alike
from sgpo.curation.placing import TaskFolder
from sgpo.delivery.statistics import FEWEST_GROUPS
from sgpo.errors import InputError
from sgpo.ledger.records import Frozen
from sgpo.project.project import Directory
from sgpo.project.tasks.loading import read_task_file, too_few
from sgpo.project.tasks.task import SPLITS, Split, Task, TaskRow, TaskSet
from sgpo.project.tasks.twins import plain
from sgpo.text import counted, listed

MODEL_LABELLED = "model-labelled"


class Overlap(Frozen):
    """Tasks that have something in common."""

    kind: Literal["exact", "near", "group", "conversation", "requirement"]
    tasks: tuple[str, ...]
    places: tuple[str, ...]
    splits: tuple[Split, ...]
    """Of each task."""
    conflicting: bool = False
    """The same input, with different expected answers."""


class TaskCheck(Frozen):
    file: str
    ok: bool
    status: int
    """As the command's: 1 for a leak, and 2 for an empty split."""
    error: str | None
    counts: dict[Split, int]
    groups: dict[Split, int]
    families: dict[str, dict[Split, int]]
    """Tasks without a family are under the empty name."""
    model_labelled: int
    duplicates: tuple[Overlap, ...]
    leaks: tuple[Overlap, ...]
    notes: tuple[str, ...]
    """Which keys were taken as what."""
    scoring: dict[str, Any]
    """The options of [score] that the file's own assertions call for."""
    warnings: tuple[str, ...]


def check_tasks(
    file: Directory | None = None, directory: Directory = ".", *, similarity: float = SIMILARITY, strict: bool = False
) -> TaskCheck:
    """Check a task file, by default `tasks.file`. Near duplicates in different splits fail it only if `strict`."""
    site = TaskFolder.at(directory)
    path, data = site.read_tasks(file)
    read = read_task_file(data, site.name(path), site.tasks_config(path))
    return examine(read.entries, alike_among(read.entries, similarity), read.tasks, strict=strict)


def alike_among(entries: Sequence[TaskRow], similarity: float = SIMILARITY) -> Alike:
    if not 0.5 <= similarity <= 1:
        raise InputError(f"A similarity of {similarity:g} is not allowed. Give one from 0.5 to 1.")
    return find_alike([entry.question for entry in entries], similarity)


def examine(entries: Sequence[TaskRow], alike: Alike, read: TaskSet, *, strict: bool = False) -> TaskCheck:
    """`read` has the file's name, and what was said about reading it."""
    name, tasks = read.file, [entry.task for entry in entries]
    duplicates = [_overlap("exact", members, entries) for members in alike.exact]
    # The turns of one conversation are alike by their nature.
    duplicates += [_overlap("near", near, entries) for near in alike.near if len({tasks[i].group for i in near}) > 1]
    shared = [_overlap(kind, members, entries) for (kind, _), members in related(tasks).items()]
    spanning: dict[tuple[str, ...], Overlap] = {}
    for overlap in sorted((*duplicates, *shared), key=lambda overlap: overlap.kind == "near"):
        if len(set(overlap.splits)) > 1:
            spanning.setdefault(overlap.tasks, overlap)
    leaks = list(spanning.values())
    error = too_few(tasks, name)
    status = 2 if error else int(any(strict or leak.kind != "near" for leak in leaks))
    sizes = Counter((task.family or "", task.split) for task in tasks)
    groups = {split: len({task.group for task in tasks if task.split == split}) for split in SPLITS}
    return TaskCheck(
        file=name,
        ok=not status,
        status=status,
        error=error,
        counts={split: sum(task.split == split for task in tasks) for split in SPLITS},
        groups=groups,
        families={family: {split: sizes[family, split] for split in SPLITS} for family, _ in sorted(sizes)},
        model_labelled=sum(MODEL_LABELLED in task.extra for task in tasks),
        duplicates=tuple(duplicates),
        leaks=tuple(leaks),
        notes=read.notes,
        scoring=dict(read.scoring),
        warnings=(*read.warnings, *(() if error else _warnings(tasks, groups["test"]))),
    )


def _overlap(kind: str, members: Sequence[int], entries: Sequence[TaskRow]) -> Overlap:
    tasks = [entries[index].task for index in members]
    answers = {plain(task.expected) for task in tasks if task.expected is not None} if kind == "exact" else ()
    return Overlap.model_validate(
        {
            "kind": kind,
            "tasks": [task.id for task in tasks],
            "places": [entries[index].place for index in members],
            "splits": [entries[index].written or entries[index].task.split for index in members],
            "conflicting": len(answers) > 1,
        }
    )


def _warnings(tasks: Sequence[Task], test_groups: int) -> tuple[str, ...]:
    warnings = []
    if test_groups < FEWEST_GROUPS:
        have = counted(test_groups, "group")
        warnings.append(f"The test split has {have}, and the gate needs {FEWEST_GROUPS} to pass anything.")
    for split in SPLITS:
        lacking = {task.family for task in tasks} - {task.family for task in tasks if task.split == split}
        if names := sorted(filter(None, lacking)):
            warnings.append(f"The {split} split has no task of {listed(names, 5)}.")
    return tuple(warnings)
