"""A task's `workspace`, `verify` and `tests` become the files that it starts from and is verified by."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.project.config import ConfigFile
from sgpo.project.config.section import checked_pattern
from sgpo.project.tasks.folders import Folder, FolderReader
from sgpo.project.tasks.harbor import NeedsContainer, harbor_document, harbor_task, is_harbor_task
from sgpo.project.tasks.names import column_name
from sgpo.project.tasks.rows import Document, as_list, unpacked
from sgpo.project.tasks.task import Task, TaskSet, TaskWorkspace
from sgpo_archive import Repository, trees_of

COMMIT = "git:"
"""How a `workspace` or `tests` starts that names a commit."""


def folder_document(source: ConfigFile, folders: FolderReader) -> Document | None:
    """The rows of `tasks.file`, if that is a folder."""
    written = posixpath.normpath(source.config.tasks.file or "")
    folder = folders.read(source.resolve(written))
    return None if folder is None else harbor_document(folder, source.resolve(written), written)


def field_of(task: Task, name: str) -> Any:
    """One of the task's further keys in any spelling, or None if it is absent or blank."""
    value = next((value for key, value in task.extra.items() if column_name(key) == name), None)
    return (value.strip() or None) if isinstance(value, str) else value


def with_workspaces(tasks: TaskSet, source: ConfigFile, repository: Repository, folders: FolderReader) -> TaskSet:
    """Without `replay.cli` or the scorer `verify`, the two keys count only together, and if the folder exists."""
    if {"workspace", "verify"}.isdisjoint(map(column_name, {key for task in tasks.tasks for key in task.extra})):
        return tasks
    named = (field_of(task, key) for task in tasks.tasks if task.extra for key in ("workspace", "tests"))
    commits = {name for name in named if isinstance(name, str) and name.startswith(COMMIT)}
    trees = trees_of(repository, {name.removeprefix(COMMIT) for name in commits})
    reader = _Reader(tasks.file, source, folders, trees)
    return replace(tasks, tasks=tuple(replace(task, workspace=reader.workspace(task)) for task in tasks.tasks))


def places_of(written: str, source: ConfigFile, file: str) -> list[str]:
    """Where a folder may be: seen from the config, or else from the task file."""
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(file), written.replace("\\", "/")))
    return [source.resolve(written), beside]


@dataclass(frozen=True)
class _Reader:
    file: str
    source: ConfigFile
    folders: FolderReader
    trees: Mapping[str, str]

    def workspace(self, task: Task) -> TaskWorkspace | None:
        written, verify, config = field_of(task, "workspace"), field_of(task, "verify"), self.source.config
        if config.replay.cli or config.score.kind == "verify":
            return None if written is None and verify is None else self._read(task, written, verify)
        if isinstance(written, str) and isinstance(verify, str):
            exists = written.startswith(COMMIT) or self._place(written) is not None
            return self._read(task, written, verify) if exists else None
        return None

    def _read(self, task: Task, written: object, verify: object) -> TaskWorkspace:
        verify = verify.replace("\r\n", "\n") if isinstance(verify, str) else verify
        if not isinstance(verify, str | None):
            raise self._error(task, 'its `verify` must be one command, as in "python -m pytest -q"')
        if odd := next((char for char in verify or "" if not char.isprintable() and char not in "\n\t"), None):
            raise self._error(task, f"its `verify` holds the invisible character {odd!r}. Type it again")
        if isinstance(written, dict | list):
            raise self._error(task, 'its `workspace` must be a folder, as in "evals/cases/login"')
        tests, name = field_of(task, "tests"), "." if written is None else str(written)
        later = self._tree(task, tests) if isinstance(tests, str) and tests.startswith(COMMIT) else None
        patterns = None if later or tests is None else self._patterns(task, tests)
        found = TaskWorkspace(digest(verify, later, patterns), verify, later=later, patterns=patterns)
        if name.startswith(COMMIT):
            return replace(found, tree=(tree := self._tree(task, name)), digest=digest(found.digest, tree))
        if (place := self._place(name)) is None:
            raise self._error(task, f"its workspace {name!r} is no folder. Give its path from {self.source.path}")
        if self._is_the_repository(place):
            return found
        stored = self.folders.read(place) or {}
        files = {path: file for path, file in stored.items() if f"{place}/{path}" != self.file}
        found = replace(found, place=place, files=files, digest=digest(found.digest, _digest(files)))
        if not is_harbor_task(files):
            return found
        try:
            harbor = harbor_task(files, place)
        except NeedsContainer as reason:
            raise self._error(task, f"{place} needs a container, since {reason}. Remove the task") from None
        return replace(found, files=harbor.files, harbor=harbor)

    def _place(self, written: str) -> str | None:
        places = places_of(written, self.source, self.file)
        return next((p for p in places if self._is_the_repository(p) or self.folders.read(p) is not None), None)

    def _is_the_repository(self, place: str) -> bool:
        return place in (".", self.source.resolve())

    def _tree(self, task: Task, name: str) -> str:
        if (tree := self.trees.get(name.removeprefix(COMMIT))) is None:
            fix = "Fetch it (in a shallow clone, `git fetch --unshallow`), or run `sgpo tasks derive --force`"
            raise self._error(task, f"{name} names no commit here. {fix}")
        return tree

    def _patterns(self, task: Task, tests: object) -> tuple[str, ...]:
        given = unpacked(tests)
        patterns = re.split(r"\s*[,;\n]\s*", given) if isinstance(given, str) else as_list(given)
        try:
            return tuple(checked_pattern(str(pattern).removeprefix("./")) for pattern in patterns)
        except ValueError as error:
            raise self._error(task, f"in `tests`, {error}") from None

    def _error(self, task: Task, problem: str) -> InputError:
        return InputError(f"{self.file}, task {task.id!r}: {problem}.")


def _digest(files: Folder) -> str:
    return digest({path: (file.mode, hashlib.sha256(file.data).hexdigest()) for path, file in files.items()})
