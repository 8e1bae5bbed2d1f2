"""A repository with its config and tasks, checked once and then trusted."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from sgpo.config import Config, ConfigFile, find_config
from sgpo.errors import InputError
from sgpo.harness import compiler_settings, snapshot_files
from sgpo.secrets import Secrets
from sgpo.tasks import TaskSet, load_tasks
from sgpo.text import decode, suggestion
from sgpo_archive import Repository, Snapshot, refs
from sgpo_compiler import Files, Graph, Settings, discover

Directory = str | os.PathLike[str]
Reader = Callable[[str], bytes | None]


@dataclass(frozen=True)
class Workspace:
    """The repository, and the folder in it from which sgpo was called."""

    repository: Repository
    folder: str

    @classmethod
    def at(cls, directory: Directory) -> Workspace:
        start = Path(directory).resolve()
        if not start.is_dir():
            raise InputError(f"{directory} is not a folder. Check the path.")
        repository = Repository.discover(start)
        return cls(repository, start.relative_to(repository.root.resolve()).as_posix())

    def on_disk(self, path: str) -> bytes | None:
        return read_file(self.repository.root / path)

    def reader(self, snapshot: Snapshot) -> Reader:
        """Reads a snapshot's files, and from disk those that it lacks, such as a config not committed yet."""

        def read(path: str) -> bytes | None:
            content = self.repository.read(snapshot.tree, path)
            missing = content is None or content.startswith(b"version https://git-lfs")
            return (self.on_disk(path) or content) if missing else content

        return read

    def config(self, read: Reader) -> ConfigFile | None:
        return find_config(read, self.folder)

    def main(self) -> tuple[str, Snapshot]:
        """The branch that deliveries go to, and where it stands."""
        source = self.config(self.on_disk)
        local = refs.branches(self.repository)
        if not local and self.repository.find("HEAD") is None:
            raise InputError(f"{self.repository.root} has no commits. Commit your harness first.")
        name = (source and source.config.git.main) or refs.default_branch(self.repository)
        if name is None:
            raise InputError(
                "sgpo cannot tell which branch is main. Create it (`git branch main origin/main`), "
                'or name it in sgpo.toml: [git] main = "…"'
            )
        if name not in local:
            raise InputError(f"git.main is {name!r}, and there is no such local branch. {suggestion(name, local)}")
        return name, self.repository.snapshot(local[name])


def read_file(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from None


@dataclass(frozen=True)
class Project:
    repository: Repository
    source: ConfigFile
    tasks: TaskSet
    base: Snapshot
    """The snapshot whose scorer judges, and that candidates are compared with."""
    read: Reader
    branch: str
    """What the user calls the base."""

    @classmethod
    def on_main(cls, workspace: Workspace) -> Project:
        """For a search or a delivery. While main is checked out, config and tasks count as they are on disk."""
        name, base = workspace.main()
        live = refs.current_branch(workspace.repository) == name
        return cls._open(workspace, base, workspace.on_disk if live else workspace.reader(base), name)

    @classmethod
    def at(cls, workspace: Workspace, base: Snapshot) -> Project:
        """With the config and tasks that `base` holds."""
        return cls._open(workspace, base, workspace.reader(base), base.commit[:8])

    @classmethod
    def _open(cls, workspace: Workspace, base: Snapshot, read: Reader, branch: str) -> Project:
        source = workspace.config(read)
        if source is None:
            raise InputError(f"There is no sgpo.toml in {workspace.repository.root}. Write one with `sgpo init`.")
        replay, name = source.config.replay, source.config.tasks.file
        if name is None:
            raise source.error('tasks.file is missing. Add [tasks] with file = "evals/tasks.jsonl".')
        if not (replay.entrypoint or replay.command or replay.agent):
            raise source.error(
                'nothing says how to run the harness. Under [replay], set entrypoint = "evals.run:run", '
                'command = "…" or agent = "app.agents:triage".'
            )
        data = read(source.resolve(name))
        if data is None:
            raise source.error(f"tasks.file is {name!r}, and there is no such file. Create it, or correct the path.")
        return cls(workspace.repository, source, load_tasks(data, source.resolve(name)), base, read, branch)

    @property
    def config(self) -> Config:
        return self.source.config

    @cached_property
    def settings(self) -> Settings:
        return compiler_settings(self.source, self.repository.entries(self.base.tree))

    def files(self, tree: str) -> Files:
        return snapshot_files(self.repository, tree)

    def graph(self, tree: str) -> Graph:
        return self._graph(tree)

    @cached_property
    def _graph(self) -> Callable[[str], Graph]:
        return lru_cache(maxsize=32)(lambda tree: discover(self.files(tree), self.settings))

    def harness_paths(self, tree: str) -> frozenset[str]:
        """The files that declare a snapshot's agents or hold their instructions."""
        agents = self.graph(tree).agents
        return frozenset(path for agent in agents for path in (agent.file, agent.instruction_file) if path)

    def hidden(self, tree: str) -> list[str]:
        """What an export leaves out: the task file, under every name that it has."""
        root = self.repository.root.resolve()
        names = {self.tasks.file, os.path.relpath((root / self.tasks.file).resolve(), root)}
        entries = self.repository.entries(tree)
        known = (entries, self.repository.entries(self.base.tree))
        contents = {listing[name].id for listing in known for name in names if name in listing}
        return [path for path, entry in entries.items() if entry.id in contents]

    def load_error(self, what: str, reason: str) -> InputError:
        return self.source.error(
            f"{what} does not load: {reason}\nIt runs in an export of {self.branch}, with {self.python}. "
            "Commit every file that it needs (or list untracked ones in replay.copy), and set replay.python to an "
            "interpreter that has its packages."
        )

    @cached_property
    def dotenv(self) -> dict[str, str]:
        name = self.config.replay.env_file
        if name is None:
            return {}
        data = read_file(self.repository.root / self.source.resolve(name))
        if data is None:
            raise self.source.error(f"replay.env_file is {name!r}, and there is no such file. Create it, or unset it.")
        from dotenv import dotenv_values

        values = dotenv_values(stream=io.StringIO(decode(data, name)))
        return {key: value for key, value in values.items() if value is not None}

    @cached_property
    def environment(self) -> dict[str, str]:
        """The process's variables, over those of `replay.env_file`."""
        return {**self.dotenv, **os.environ}

    @cached_property
    def secrets(self) -> Secrets:
        also = [self.config.model.api_key_env] if self.config.model else []
        return Secrets(Secrets.of(self.dotenv, also).values + Secrets.of(os.environ, also).values)

    @cached_property
    def python(self) -> str:
        """The interpreter for workers. A path is looked for in the real repository, not in an export."""
        name = self.config.replay.python
        if name is None:
            return sys.executable
        folder = self.repository.root / self.source.folder
        places = [folder / Path(name).expanduser(), folder / self.config.replay.cwd / name]
        found = next(filter(None, map(shutil.which, map(str, places) if "/" in name else [name])), None)
        if found is None:
            raise self.source.error(f"replay.python is {name!r}, which is no program. Create it, or correct the path.")
        return found
