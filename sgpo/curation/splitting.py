"""`sgpo tasks split`: give each task a split, and write it into the file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgpo.curation.assigning import assign
from sgpo.curation.checking import TaskCheck, alike_among, examine
from sgpo.curation.duplicates import SIMILARITY
from sgpo.curation.placing import TaskFolder, write_whole
from sgpo.curation.rewriting import json_lines, with_splits
from sgpo.errors import InputError
from sgpo.ledger.journal import workspace_journal
from sgpo.ledger.records import Replayed
from sgpo.project.project import Directory
from sgpo.project.tasks.formats import WORKBOOKS
from sgpo.project.tasks.grouping import moved_twins
from sgpo.project.tasks.loading import TaskFile, input_names, read_task_file
from sgpo.project.tasks.task import KEYS, Split, Task, TaskRow
from sgpo.text import counted


class TaskSplit(TaskCheck):
    assigned: int
    """Tasks that had no split of their own."""
    moved: int
    """Tasks that had another."""
    written: bool
    output: str
    """The file that gets the splits."""


def split_tasks(
    file: Directory | None = None,
    directory: Directory = ".",
    *,
    seed: int = 0,
    reassign: bool = False,
    similarity: float = SIMILARITY,
    dry_run: bool = False,
    output: Directory | None = None,
) -> TaskSplit:
    """Split each family 50/25/25, with related tasks together. A task that has a split keeps it, unless `reassign`.

    With `output`, the file stays as it is, and the tasks are written to a new one in sgpo's own form.
    """
    site = TaskFolder.at(directory)
    path, data = site.read_tasks(file)
    name = site.name(path)
    config = site.tasks_config(path)
    read = read_task_file(data, name, config)
    entries, target = read.entries, _target(site, path, read, output, dry_run=dry_run)
    tasks, alike, replayed = [entry.task for entry in entries], alike_among(entries, similarity), _replayed(site, path)
    splits = assign(tasks, alike, {} if reassign else _settled(entries, replayed), seed)
    after = [replace(entry, task=replace(entry.task, split=splits[entry.task.id]), written=None) for entry in entries]
    said = tuple(warning for warning in read.tasks.warnings if warning not in moved_twins(entries))
    checked = examine(after, alike, replace(read.tasks, warnings=said))
    if checked.error and not entries:
        raise InputError(checked.error)
    if checked.error:
        raise InputError(
            f"{name}: a split would be empty, so nothing was written. There must be three tasks that share no group, "
            f"conversation, requirement or input. Add tasks{'' if reassign else ', or free them all with --reassign'}."
        )
    changes = [None if splits[entry.task.id] == entry.written else splits[entry.task.id] for entry in entries]
    content = None
    if output:
        content = json_lines(_row(entry.task) for entry in after).encode()
    elif any(changes) and target and isinstance(data, bytes):
        content = with_splits(data, name, changes, read.split_key, input_names(config))
    if content and target and not dry_run:
        write_whole(target, content)
    warnings = checked.warnings
    if seen := sum(task.id in replayed and splits[task.id] != task.split for task in tasks):
        warnings += (f"{counted(seen, 'task')} that a search has used changed splits, so held-out scores may flatter.",)
    return TaskSplit(
        **(dict(checked) | {"warnings": warnings}),
        assigned=sum(not entry.written for entry in entries),
        moved=sum(bool(entry.written and change) for entry, change in zip(entries, changes, strict=True)),
        written=bool(content) and not dry_run,
        output=site.name(target or path),
    )


def _target(site: TaskFolder, path: Path, read: TaskFile, output: Directory | None, *, dry_run: bool) -> Path | None:
    """The file to write. None in a dry run on one that cannot take splits."""
    if output:
        target = site.folder / output
        if target.suffix.lower() != ".jsonl" or target.exists():
            raise InputError(f"{site.name(target)}: --output must name a new file that ends in .jsonl.")
        return target
    if path.suffix.lower() in WORKBOOKS:
        reason = "a workbook can lose formulas and charts when it is rewritten"
    elif path.is_dir():
        reason = "a folder of Harbor tasks is not rewritten"
    elif read.shape and not read.shape.takes_splits:
        reason = f"a `split` has no place in {read.shape.name}"
    else:
        return path
    if dry_run:
        return None
    raise InputError(
        f"{site.name(path)}: {reason}, so nothing was written. Use the file as it is, and a hash decides the splits. "
        "Or add --output tasks.jsonl, for a copy that has them."
    )


def _row(task: Task) -> dict[str, Any]:
    unset: dict[str, Any] = {"group": task.id, "expected": None, "family": None, "metadata": {}, "must_pass": False}
    own = {key: value for key, value in task.for_scorer().items() if key not in unset or value != unset[key]}
    return {key: own[key] for key in KEYS if key in own} | own


def _replayed(site: TaskFolder, path: Path) -> set[str]:
    if site.workspace is None or site.configured is None or site.configured.resolve() != path.resolve():
        return set()
    return {row.task for replay in workspace_journal(site.workspace).all(Replayed) for row in replay.rollouts}


def _settled(entries: Sequence[TaskRow], replayed: set[str]) -> dict[str, Split]:
    """A task that was replayed where its hash put it stays there: a proposer may have seen it."""
    return {entry.task.id: entry.task.split for entry in entries if entry.written or entry.task.id in replayed}
