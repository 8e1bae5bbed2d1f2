"""A repository with its config and tasks, checked once and then trusted."""

from __future__ import annotations

import io
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from sgpo.errors import InputError
from sgpo.project.config import Config, ConfigFile, find_config
from sgpo.project.config.references import judging_paths
from sgpo.project.exposure import fixture_folders, harness_files, named_by_held_out, works_on_the_repository
from sgpo.project.limits import MAX_FILE_BYTES, too_large
from sgpo.project.secrets import Secrets
from sgpo.project.snapshots import compiler_settings, exact_pattern, snapshot_files
from sgpo.project.tasks import TaskSet, load_tasks
from sgpo.project.tasks.folders import FolderReader
from sgpo.project.tasks.grading import misgrading
from sgpo.project.tasks.workspaces import folder_document, with_workspaces
from sgpo.text import decode, strings_in
from sgpo_archive import Repository, Snapshot, TooLarge, refs
from sgpo_compiler import LFS_POINTER, Files, Graph, Settings, discover, protected_changes, suggest

Directory = str | os.PathLike[str]
Reader = Callable[[str], bytes | None]


@dataclass(frozen=True)
class Workspace:
    """The repository, and the folder in it from which sgpo was called."""

    repository: Repository
    folder: str
    trusted: Snapshot | None = None
    """The commit whose config counts, if not the one on disk."""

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
            try:
                content = self.repository.read(
                    snapshot.tree, self.repository.follow(snapshot.tree, path), MAX_FILE_BYTES
                )
            except TooLarge:
                raise too_large(path) from None
            missing = content is None or content.startswith(LFS_POINTER)
            return (self.on_disk(path) or content) if missing else content

        return read

    def config(self, read: Reader) -> ConfigFile | None:
        return find_config(read, self.folder)

    @cached_property
    def settings(self) -> Config:
        """The config on disk, or the defaults. Branch, remote and forge must be known before any commit is read."""
        source = self.config(self.reader(self.trusted) if self.trusted else self.on_disk)
        return source.config if source else Config()

    def secrets(self) -> Secrets:
        return _secrets(self.repository, self.config(self.on_disk))

    def main(self) -> tuple[str, Snapshot]:
        """The branch that deliveries go to, and where it stands. A CI checkout may have it as a fetched branch only."""
        repository, git = self.repository, self.settings.git
        local, head = refs.branches(repository), repository.find("HEAD")
        name = git.main or refs.default_branch(repository, git.remote)
        places = (f"refs/heads/{name}", f"refs/remotes/{git.remote}/{name}") if name else ()
        if name and (found := next(filter(None, map(repository.find, places)), None)):
            return name, found
        if not any(not branch.startswith("sgpo/") for branch in local):
            if head is None:
                raise InputError(f"{repository.root} has no commits. Commit your harness first.")
            return name or "main", head
        if name is None:
            raise InputError('sgpo cannot tell which branch is main. Name it in sgpo.toml: [git] main = "…"')
        raise InputError(f"git.main is {name!r}, and there is no such branch. {suggest(name, local)}")


def _dotenv(repository: Repository, source: ConfigFile) -> dict[str, str] | None:
    """The variables of `replay.env_file`, or None if it is set and missing."""
    name = source.config.replay.env_file
    if name is None:
        return {}
    data = read_file(repository.root / source.resolve(name))
    return None if data is None else _variables(decode(data, name))


def _variables(text: str) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(text))
    return {key: value for key, value in values.items() if value is not None}


def _secrets(repository: Repository, source: ConfigFile | None) -> Secrets:
    also = [source.config.model.api_key_env] if source and source.config.model else []
    places = [os.environ, (source and _dotenv(repository, source)) or {}, *_other_dotenvs(repository, source)]
    return Secrets(tuple(dict.fromkeys(value for place in places for value in Secrets.of(place, also).values)))


def _other_dotenvs(repository: Repository, source: ConfigFile | None) -> Iterator[dict[str, str]]:
    """The `.env` files that a harness may load by itself."""
    folders = {".", source.folder, source.resolve(source.config.replay.cwd)} if source else {"."}
    for path in sorted(path for folder in folders for path in (repository.root / folder).glob(".env*")):
        if path.suffix not in (".example", ".sample", ".template", ".dist") and path.name != ".envrc":
            with suppress(InputError):
                lines = parse_stream(io.StringIO(decode(read_file(path) or b"", path.name)))
                # The library would complain of each bad line, in a file that nobody asked sgpo to read.
                yield _variables("".join(line.original.string for line in lines if not line.error))


def withholding_reason(repository: Repository, base: Snapshot, source: ConfigFile) -> str | None:
    """Why no commit may quote the tasks, and how to allow it. None if commits may."""
    tasks = source.config.tasks
    if tasks.quote is not None:
        return None if tasks.quote else "tasks.quote is false."
    if not source.config.ledger.text:
        return "ledger.text is false. To let edits quote the tasks all the same, set quote = true under [tasks]."
    name = source.resolve(tasks.file or "")
    real = os.path.relpath(os.path.realpath(repository.root / name), repository.root.resolve())
    # Of a symlink, its target counts. A file that is staged and not yet committed is tracked.
    trees = [repository.entries(commit.tree) for commit in (base, repository.find("HEAD")) if commit]
    if any(real in tree for tree in trees) or real in repository.uncommitted_paths():
        return None
    if (repository.root / real).is_dir() and any(path.startswith(f"{real}/") for tree in trees for path in tree):
        return None
    folders = [folder.as_posix() for folder in Path(real).parents]
    if any(folder in tree and tree[folder].is_submodule for tree in trees for folder in folders):
        return (
            f"{name} is in a submodule, which may have fewer readers than this repository. "
            "To let edits quote it, set quote = true under [tasks]."
        )
    return f"git does not track {name}. To let edits quote it, `git add` it, or set quote = true under [tasks]."


def read_file(path: Path) -> bytes | None:
    try:
        if not path.is_file():
            return None
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large(path)
        return path.read_bytes()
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
    edited_prompts: Callable[[], frozenset[str]] = frozenset
    """The keys of the undeclared prompts that earlier searches have edited."""
    reading: threading.RLock = field(default_factory=threading.RLock, repr=False, compare=False)
    """Held by a thread that reads a snapshot's harness while others may."""

    @classmethod
    def on_main(cls, workspace: Workspace, main: tuple[str, Snapshot] | None = None) -> Project:
        """For a search or a delivery. While main is checked out, config and tasks count as they are on disk."""
        name, base = main or workspace.main()
        repository = workspace.repository
        live = refs.current_branch(repository) in (name, None) and repository.find("HEAD") == base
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
        if not (replay.entrypoint or replay.command or replay.agent or replay.cli):
            raise source.error(
                'nothing says how to run the harness. Under [replay], set entrypoint = "evals.run:run", '
                'command = "…", agent = "app.agents:triage" or cli = "codex".'
            )
        repository = workspace.repository
        folders = FolderReader(repository.root, None if read == workspace.on_disk else (repository, base.tree))
        data = read(source.resolve(name))
        if (rows := folder_document(source, folders) if data is None else data) is None:
            fix = "Run `sgpo tasks derive`" if source.config.score.kind == "verify" else "Create it"
            raise source.error(f"tasks.file is {name!r}, and there is no such file. {fix}, or correct the path.")
        tasks = load_tasks(rows, source.resolve(name), source.config.tasks)
        tasks = with_workspaces(tasks, source, repository, folders)
        if replay.scheduler and any(task.workspace for task in tasks.tasks):
            raise source.error("tasks with a workspace run on this machine only. Remove replay.scheduler.")
        if problem := misgrading(tasks, source.config.score):
            raise source.error(problem)
        return cls(workspace.repository, source, tasks, base, read, branch)

    @property
    def config(self) -> Config:
        return self.source.config

    def aiming_at(self, objective: str | None) -> Project:
        """With another `search.objective`, if one is given."""
        return replace(self, source=replace(self.source, config=self.config.aiming_at(objective)))

    @cached_property
    def settings(self) -> Settings:
        """The likely prompts are those of the base, so one stays a prompt however an edit rewords it."""
        return replace(self._configured, guesses=self._base_graph.harness.guesses)

    @cached_property
    def _base_graph(self) -> Graph:
        return discover(self.files(self.base.tree), self._configured)

    @cached_property
    def _configured(self) -> Settings:
        settings = compiler_settings(self.source, self.repository.entries(self.base.tree))
        linked = self.repository.follow(self.base.tree, self.tasks.file)
        protected = (*settings.protected, exact_pattern(linked))
        return replace(settings, protected=protected, former_guesses=self.edited_prompts(), fixtures=self._fixtures)

    @cached_property
    def _fixtures(self) -> tuple[str, ...]:
        return fixture_folders(self.tasks)

    def protected(self, old: str, new: str) -> Sequence[str]:
        """The protected files and objects that differ between two trees."""
        return protected_changes(self.files(old), self.files(new), self._configured) if old != new else ()

    def files(self, tree: str) -> Files:
        return snapshot_files(self.repository, tree)

    def graph(self, tree: str) -> Graph:
        return self._base_graph if tree == self.base.tree else self._graph(tree)

    @cached_property
    def _graph(self) -> Callable[[str], Graph]:
        return lru_cache(maxsize=32)(lambda tree: discover(self.files(tree), self.settings))

    def harness_paths(self, tree: str) -> frozenset[str]:
        """The files that declare a snapshot's agents or hold their instructions."""
        agents = self.graph(tree).agents
        return frozenset(path for agent in agents for path in (agent.file, agent.instruction_file) if path)

    def harness_files(self, tree: str) -> frozenset[str]:
        """The files of a snapshot that are laid over a task's workspace."""
        with self.reading:
            return self._harness_files(tree)

    @cached_property
    def _harness_files(self) -> Callable[[str], frozenset[str]]:
        return lru_cache(maxsize=32)(lambda tree: harness_files(self.graph(tree)))

    def hidden(self, tree: str) -> list[str]:
        """What an export leaves out: the task file, under every name that it has, and the tasks' workspaces."""
        return list(self._hidden(tree))

    def hidden_from_proposers(self, tree: str) -> set[str]:
        """Where tasks work on the repository itself, its code and tests are theirs. Only the harness is left."""
        if works_on_the_repository(self.tasks):
            return {*self.hidden(tree), *self._beside_the_harness(tree)}
        named = named_by_held_out(self.tasks, self.source, self.repository.entries(tree))
        return {*self.hidden(tree), *(named and named - self.graph(tree).files())}

    def _beside_the_harness(self, tree: str) -> set[str]:
        entries = self.repository.entries(tree)
        own = (path for path in judging_paths(self.source, entries) if not self._configured.is_test(path))
        return entries.keys() - self.harness_files(tree) - set(own)

    @cached_property
    def _needs_only_the_harness(self) -> bool:
        """Whether all tasks start from commits, and nothing runs in an export that could need the rest of it."""
        config = self.config
        if not config.replay.cli or config.checks.commands or config.score.entrypoint or config.replay.fingerprint:
            return False
        return all(task.workspace and task.workspace.tree for task in self.tasks.tasks)

    @cached_property
    def _hidden(self) -> Callable[[str], list[str]]:
        return lru_cache(maxsize=32)(self._find_hidden)

    def _find_hidden(self, tree: str) -> list[str]:
        names = {self.tasks.file, self.repository.follow(self.base.tree, self.tasks.file)}
        entries = self.repository.entries(tree)
        known = (entries, self.repository.entries(self.base.tree))
        contents = {listing[name].id for listing in known for name in names if name in listing}
        folders = self._fixtures
        found = {
            path for path, entry in entries.items() if entry.id in contents or (folders and path.startswith(folders))
        }
        found |= self._beside_the_harness(tree) if self._needs_only_the_harness else set()
        # A name that the tree lacks may lie in a submodule.
        return [*sorted(found), *sorted(names - entries.keys())]

    def load_error(self, what: str, reason: str) -> InputError:
        return self.source.error(
            f"{what} does not load: {reason}\nIt runs in an export of {self.branch}, with {self.python}. "
            "Commit every file that it needs (or list untracked ones in replay.copy), and set replay.python to an "
            "interpreter that has its packages."
        )

    @cached_property
    def dotenv(self) -> dict[str, str]:
        values = _dotenv(self.repository, self.source)
        if values is None:
            name = self.config.replay.env_file
            raise self.source.error(f"replay.env_file is {name!r}, and there is no such file. Create it, or unset it.")
        return values

    @cached_property
    def environment(self) -> dict[str, str]:
        """The process's variables, over those of `replay.env_file`."""
        return {**self.dotenv, **os.environ}

    @cached_property
    def secrets(self) -> Secrets:
        # A development password such as "password" may be a word of the tasks, and hiding it would change scores.
        values = _secrets(self.repository, self.source).values
        words = [value for value in values if value.isalpha()]
        texts = [text for task in self.tasks.tasks for text in strings_in([task.input, task.expected])] if words else []
        return Secrets(tuple(value for value in values if not (value in words and any(value in t for t in texts))))

    @cached_property
    def withheld(self) -> str | None:
        """Why the tasks' text must stay out of every commit, or None if it may be quoted."""
        return withholding_reason(self.repository, self.base, self.source)

    @property
    def ledger_has_text(self) -> bool:
        """Whether diagnoses, reasons and the words of criteria are recorded. They quote tasks."""
        return self.config.ledger.text and not self.withheld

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
