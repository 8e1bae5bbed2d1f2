"""`sgpo tasks derive` without traces: commits that changed both code and tests become tasks."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgpo.curation.checking import TaskCheck, alike_among, examine
from sgpo.curation.placing import TaskFolder, appended, needed_tasks_table, task_destination, write_whole
from sgpo.curation.rewriting import json_lines
from sgpo.curation.trying import Attempt, CommitTrials
from sgpo.errors import InputError
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Frozen
from sgpo.project.config import Config, ConfigFile
from sgpo.project.config.replay import ReplayConfig
from sgpo.project.project import Directory, Project, Workspace, read_file
from sgpo.project.tasks.loading import read_task_file
from sgpo.project.tasks.task import Split, TaskSet
from sgpo.project.tasks.verifiers import is_test
from sgpo.project.tasks.workspaces import COMMIT
from sgpo.replay.programs import Supervisor
from sgpo_archive import Change, changes
from sgpo_compiler.assistants import is_assistants

_TASKS, _COMMITS, _MOST_FILES = 60, 5000, 30
_HOPELESS = 25
"""After so many commits in a row whose tests do not pass, older ones are taken not to run here either."""
_ID = "commit-"
_PROSE = re.compile(
    r"(?i)\.(md|rst|adoc)$|(^|/)(docs?/|change(s|log)|authors|news|history|licen[sc]e)(?!.*\.(py|[jt]s)$)"
)
_TRAILER = re.compile(r"(?im)^(?:[\w-]+-(?:by|id)|cc):.*\n?")
REASONS = {
    "known": "already in the file (and all before it)",
    "untested": "without a change to both code and tests",
    "large": f"with more than {_MOST_FILES} files",
    "unrunnable": "with no known test command",
    "failing": "whose own tests fail here",
    "passing": "whose tests passed before",
    "flaky": "whose tests pass only sometimes",
}


class HistoryDerivation(Frozen):
    file: str
    written: tuple[str, ...]
    commits: int
    """Those that were looked at."""
    tasks: int
    """The new ones."""
    omitted: dict[str, int]
    """How many commits made no task, by reason."""
    check: TaskCheck
    config: str
    """What sgpo.toml needs in order to use them. Empty if it has that."""


def derive_tasks_from_history(
    directory: Directory = ".",
    *,
    output: Directory | None = None,
    verify: str | None = None,
    limit: int | None = None,
    append: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> HistoryDerivation:
    """Write a task for each of main's newest commits whose tests fail before it and pass after it. It runs those tests.

    `verify` is the command that runs them, with `{tests}` for their files.
    """
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1.")
    site, workspace, progress = TaskFolder.at(directory), Workspace.at(directory), progress or Progress()
    file = task_destination(site, output, _ID)
    name = site.name(file)
    if file.is_dir() or (file.exists() and not (append or force)):
        raise InputError(
            f"{name} exists, and nothing was written. Add the new tasks with --append, name another file with "
            "--output, or replace it with --force."
        )
    before = (read_file(file) if append else None) or b""
    known, project = {entry.task.id for entry in read_task_file(before, name).entries}, _project(site, workspace, file)
    omitted: Counter[str] = Counter()
    history = changes(project.repository, project.base.commit, _COMMITS)
    found, failure = _valid(project, _promising(history, known, omitted), verify, limit or _TASKS, omitted, progress)
    if not found and not known:
        raise InputError(_nothing(project, omitted, failure))
    found.reverse()
    splits = _splits(len(found), appending=bool(known))
    rows = [_row(project, attempt, split) for attempt, split in zip(found, splits, strict=True)]
    content = appended(before, name, json_lines(rows))
    if rows:
        if not force and (read_file(file) or b"") != before:
            raise InputError(f"{name} was changed meanwhile, so nothing was written. Run the same command again.")
        write_whole(file, content)
    after = read_task_file(content, name)
    return HistoryDerivation(
        file=name,
        written=(name,) if rows else (),
        commits=len(rows) + omitted.total(),
        tasks=len(rows),
        omitted=dict(omitted),
        check=examine(after.entries, alike_among(after.entries), after.tasks),
        config=_needed_config(site, file),
    )


def _project(site: TaskFolder, workspace: Workspace, file: Path) -> Project:
    """Commits are tried as they will be replayed. Until a config says how, that is by a coding agent."""
    source = site.source or ConfigFile(os.path.normpath(f"{workspace.folder}/sgpo.toml"), Config())
    replay = source.config.replay
    if not (replay.cli or replay.command or replay.entrypoint or replay.agent):
        replay = ReplayConfig.model_validate(replay.model_dump(exclude_unset=True, by_alias=True) | {"cli": "codex"})
        source = replace(source, config=source.config.model_copy(update={"replay": replay}))
    branch, base = workspace.main()
    tasks = TaskSet(os.path.relpath(file, workspace.repository.root), ())
    return Project(workspace.repository, source, tasks, base, workspace.on_disk, branch)


def _promising(history: Sequence[Change], known: set[str], omitted: Counter[str]) -> Iterator[Change]:
    """Up to the newest commit that the file has. An older one would be held out, and yet be in later workspaces."""
    for change in history:
        tests = [path for path in change.paths if is_test(path) and path not in change.removed]
        code = [path for path in change.paths if not (is_test(path) or is_assistants(path) or _PROSE.search(path))]
        if _id(change) in known:
            omitted["known"] += 1
            return
        if not (tests and code and _request(change)):
            omitted["untested"] += 1
        elif len(change.paths) > _MOST_FILES:
            omitted["large"] += 1
        else:
            yield change


def _valid(
    project: Project,
    promising: Iterator[Change],
    verify: str | None,
    wanted: int,
    omitted: Counter[str],
    progress: Progress,
) -> tuple[list[Attempt], Attempt | None]:
    """The first `wanted` that make a task, and the first whose own tests fail."""
    found: list[Attempt] = []
    failures: list[Attempt] = []
    in_a_row, workers = 0, min(project.config.replay.concurrency, os.cpu_count() or 1)
    # The supervisor closes first, so that an interrupted trial is not waited for.
    with ThreadPoolExecutor(workers) as pool, closing(Supervisor()) as supervisor:
        trials = CommitTrials(project, supervisor, verify)
        while len(found) < wanted and in_a_row < _HOPELESS:
            progress.working("running the tests of each commit", len(found), wanted)
            batch = [change for _, change in zip(range(min(workers, wanted - len(found))), promising, strict=False)]
            if not batch:
                break
            for attempt in pool.map(trials.attempt, batch):
                in_a_row = in_a_row + 1 if attempt.flaw == "failing" else 0
                failures += [attempt] if attempt.flaw == "failing" else []
                found += [] if attempt.flaw else [attempt]
                omitted.update([attempt.flaw] if attempt.flaw else [])
    if found and in_a_row >= _HOPELESS:
        progress.warn(f"Stopped after {in_a_row} commits in a row whose tests fail here. {failures[-1].account}")
    return found, next(iter(failures), None)


def _splits(count: int, *, appending: bool) -> list[Split]:
    """For the oldest first. A workspace holds all earlier commits, so the held-out tasks must be the newest."""
    first_held_out = 0 if appending else count - max(count // 2, 2 * (count >= 3))
    return ["optimization" if n < first_held_out else "test" if (count - n) % 2 else "validation" for n in range(count)]


def _row(project: Project, attempt: Attempt, split: Split) -> dict[str, Any]:
    change = attempt.change
    row = {"id": _id(change), "split": split, "input": project.secrets.hide(_request(change))}
    return row | {"workspace": COMMIT + change.parent, "tests": COMMIT + change.commit, "verify": attempt.verify}


def _id(change: Change) -> str:
    return _ID + change.commit[:12]


def _request(change: Change) -> str:
    subject, _, body = change.message.partition("\n")
    return f"{subject}\n{_TRAILER.sub('', body)}".strip()


def _nothing(project: Project, omitted: Counter[str], failure: Attempt | None) -> str:
    reasons = ", ".join(f"{count:,} {REASONS[reason]}" for reason, count in omitted.items())
    tally = f"Passed over: {reasons}." if reasons else "It has only one."
    lines = [f"No commit of {project.branch} makes a task. {tally}"]
    if project.repository.is_shallow():
        lines.append("This clone is shallow: run `git fetch --unshallow`.")
    if failure:
        lines += [
            failure.account,
            "If packages are missing, set replay.python to an interpreter that has them, or replay.setup.",
        ]
    if failure or omitted["unrunnable"]:
        lines.append("To run the tests in another way, give --verify, as in --verify 'make test'.")
    return "\n".join([*lines, "To derive tasks from logged conversations instead, name their files."])


def _needed_config(site: TaskFolder, file: Path) -> str:
    if site.source is None:
        return ""
    scorer = [] if site.source.config.score.kind == "verify" else ['[score]\nkind = "verify"']
    return "\n\n".join([*needed_tasks_table(site, file), *scorer])
