"""Where the `tasks` commands find a file, and how they write one. They work outside a repository too."""

from __future__ import annotations

import json
import os
import posixpath
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sgpo.curation.rewriting import spliced
from sgpo.errors import InputError
from sgpo.project.config import ConfigFile
from sgpo.project.config.tasks import TasksConfig
from sgpo.project.project import Directory, Workspace, read_file
from sgpo.project.tasks.folders import FolderReader
from sgpo.project.tasks.harbor import harbor_document
from sgpo.project.tasks.rows import Document
from sgpo.text import decode
from sgpo_archive import RepositoryError

_LINES = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class TaskFolder:
    folder: Path
    workspace: Workspace | None
    source: ConfigFile | None

    @classmethod
    def at(cls, directory: Directory) -> TaskFolder:
        workspace = None
        with suppress(RepositoryError):
            workspace = Workspace.at(directory)
        return cls(Path(directory).resolve(), workspace, workspace.config(workspace.on_disk) if workspace else None)

    @property
    def configured(self) -> Path | None:
        """The file that `tasks.file` names."""
        if self.workspace and self.source and (name := self.source.config.tasks.file):
            return self.workspace.repository.root / self.source.resolve(name)
        return None

    def tasks_config(self, path: Path) -> TasksConfig:
        """[tasks] describes the configured file, or any if it names none."""
        own = self.configured is None or self.configured.resolve() == path.resolve()
        return self.source.config.tasks if self.source and own else TasksConfig()

    def name(self, path: Path) -> str:
        """As the user would type it."""
        inside = path.is_relative_to(self.workspace.repository.root if self.workspace else self.folder)
        return os.path.relpath(path, self.folder) if inside else str(path)

    def in_config(self, path: Path) -> str:
        """As a value in sgpo.toml."""
        return json.dumps(os.path.relpath(path, self._home), ensure_ascii=False)

    @property
    def _home(self) -> Path:
        return self.workspace.repository.root / self.source.folder if self.workspace and self.source else self.folder

    def read_tasks(self, file: Directory | None) -> tuple[Path, bytes | Document]:
        """A file's bytes, or the rows of a folder of Harbor tasks."""
        path = self.configured if file is None else self.folder / file
        if path is None:
            raise InputError("Name the task file, or set tasks.file in the sgpo.toml of a git repository.")
        if (folder := FolderReader(path).read(".")) is not None:
            return path, harbor_document(folder, self.name(path), posixpath.relpath(path, self._home))
        data = read_file(path)
        if data is None:
            raise InputError(f"{self.name(path)}: there is no such file. Correct the path.")
        return path, data


def task_destination(site: TaskFolder, output: Directory | None, prefix: str) -> Path:
    """The file for derived tasks, whose ids start with `prefix`."""
    file = site.folder / output if output else site.configured or site.folder / "evals/tasks.jsonl"
    if not output and site.configured and (file.suffix not in _LINES or file.exists()):
        # A later derivation replaces an earlier one if forced to, and never the tasks that a person wrote.
        earlier = f'"id": "{prefix}'.encode() in (read_file(file) or b"")[:20]
        file = file if earlier else file.with_name("derived.jsonl")
    if file.suffix.lower() not in _LINES:
        raise InputError(f"{site.name(file)}: tasks are written as JSON Lines. Name a file that ends in .jsonl.")
    return file


def appended(before: bytes, name: str, lines: str) -> bytes:
    text = decode(before, name)
    if text.lstrip().startswith("["):
        raise InputError(f"{name} is a JSON array, and lines cannot be added to it. Name another file with --output.")
    return spliced(before, name, [(len(text), len(text), lines if text[-1:] in ("", "\n") else "\n" + lines)])


def needed_tasks_table(site: TaskFolder, file: Path) -> list[str]:
    return [] if site.configured == file else [f"[tasks]\nfile = {site.in_config(file)}"]


def write_whole(path: Path, data: bytes) -> None:
    """All of it or, if the disk fills or the process is killed, none of it."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Check the path and the disk.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
