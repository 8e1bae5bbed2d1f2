"""Running the user's proposer in an export of the parent, and taking what it leaves there as a tree."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from sgpo.model.outages import Unavailable
from sgpo.project.limits import require_space
from sgpo.replay.exports.export import Folder
from sgpo.replay.programs import CANNOT_START
from sgpo.replay.worker import OUTAGE_STATUS
from sgpo.runtime import Runtime
from sgpo.search.propose.protocols import NothingWritten
from sgpo_archive import RepositoryError, capture, write_entries
from sgpo_compiler import MAX_SOURCE_BYTES

T = TypeVar("T")


def edit_export(runtime: Runtime, parent: str, work: Callable[[Folder], T]) -> tuple[str, T]:
    """The tree that `work` leaves in an export which holds nothing of a held-out task, and what it returned."""
    project, hidden = runtime.project, runtime.project.hidden_from_proposers(parent)
    folder = runtime.exports.bare(parent, hidden)
    try:
        untouched = capture(project.repository, parent, folder.root, hidden)
        result = work(replace(folder, cwd=folder.root / project.source.folder))
        return _left_in(runtime, folder.root, parent, untouched, hidden), result
    finally:
        shutil.rmtree(folder.root, ignore_errors=True)


def run_command(runtime: Runtime, stdin: bytes, folder: Folder) -> bytes:
    """The stdout of `proposer.command`. Raises NothingWritten if it fails, and Unavailable if it reports an outage."""
    project, config = runtime.project, runtime.project.config.proposer
    result = runtime.exports.run(config.command or "", folder, config.timeout, stdin)
    if result.status == 0:
        return result.stdout
    failure = project.secrets.hide(f"proposer.command {result.failure(config.timeout)}")
    if result.status in CANNOT_START:
        raise project.source.error(f"{failure}\nCheck that the program is installed, or committed and executable.")
    raise Unavailable(failure) if result.status == OUTAGE_STATUS else NothingWritten(failure)


def _left_in(runtime: Runtime, folder: Path, parent: str, untouched: str, hidden: Collection[str]) -> str:
    """The parent with the program's changes alone: line endings and filters can make any export look edited."""
    project, repository = runtime.project, runtime.project.repository
    try:
        edited = capture(repository, parent, folder, hidden)
        changes = {path: repository.entries(edited).get(path) for path in repository.changed_paths(untouched, edited)}
        for entry in changes.values():
            if entry and entry.is_file:
                repository.blob(entry.id, MAX_SOURCE_BYTES)
    except (RepositoryError, FileNotFoundError) as error:
        require_space(runtime.supervisor.folder, repository.git_dir)
        raise NothingWritten(f"what {project.config.proposer.program} left cannot be committed: {error}") from None
    return write_entries(repository, parent, changes)
