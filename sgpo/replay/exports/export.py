"""The folders that harnesses, checks and proposers run in, and the environment that they get there."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sgpo.model.outages import Unavailable
from sgpo.model.retries import retry_outages
from sgpo.project.secrets import FORGE_VARIABLES
from sgpo.replay.exports.contents import Contents
from sgpo.replay.exports.folders import Folders, Originals, folders_of
from sgpo.replay.exports.links import Restorer
from sgpo.replay.exports.site import ExportSource
from sgpo.replay.programs import Exchange, Supervisor
from sgpo.replay.worker import OUTAGE_STATUS
from sgpo_archive import REPOSITORY_VARIABLES

ROLLOUTS = "rollouts"
OVERWRITTEN = "a rollout overwrote a file that others could read"
_SETUP_SECONDS = 3600
# The Agents SDK posts traces, with the key, to OpenAI unless told otherwise. The hash seed keeps sets in one order.
_DEFAULTS = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "MASTRA_TELEMETRY_DISABLED": "1", "PYTHONHASHSEED": "0"}


class LoadFailure(Exception):
    """A snapshot cannot be started: its setup failed, or its code does not import."""


@dataclass(frozen=True)
class Folder:
    root: Path
    cwd: Path
    env: dict[str, str]
    generation: int = 0


class Exports:
    def __init__(self, site: ExportSource, contents: Contents, supervisor: Supervisor) -> None:
        self.site = site
        self.contents = contents
        self._supervisor = supervisor
        restorer = contents if isinstance(contents, Restorer) else None
        self._folders = Folders(supervisor.folder, site.source.resolve(site.replay.cwd), restorer, supervisor.check)
        supervisor.at_close.append(self._folders.close)
        self._lock = threading.RLock()
        self._prepared: dict[str, tuple[Originals | LoadFailure, int]] = {}
        self._shared: dict[tuple[str, str], Folder] = {}
        self._built: dict[tuple[str, int], Originals] = {}
        self._own_setups: dict[str, Path] = {}

    @property
    def large(self) -> bool:
        """Whether a new folder costs much more than switching one to another snapshot."""
        return self._folders.linking

    @property
    def folder(self) -> Path:
        """Where folders are made that go when sgpo ends."""
        return self._supervisor.folder

    def bare(self, tree: str, omit: Set[str]) -> Folder:
        """A new export with nothing added, and without the paths in `omit`. The caller removes it."""
        files = self.contents.committed(tree).items()
        # What a submodule holds is left out with it.
        kept = {path: file for path, file in files if path not in omit and omit.isdisjoint(_above(path))}
        root = self._folders.make(kept)
        (root / self.site.source.resolve(self.site.replay.cwd)).mkdir(parents=True, exist_ok=True)
        return self._folder(root)

    @contextmanager
    def private(self, tree: str) -> Iterator[Folder]:
        """A ready copy that shares no file, for a program that is meant to edit them."""
        root = self._folders.make(self.prepare(tree))
        try:
            yield self._folder(root)
        finally:
            shutil.rmtree(root, ignore_errors=True)

    def working_in(self, workspace: Path) -> Folder:
        """A task's folder, whose own code comes before any installed copy of it."""
        source = [workspace / "src"] if not (workspace / "src/__init__.py").exists() else []
        imports = (workspace, *filter(Path.is_dir, source), self.environment.get("PYTHONPATH"))
        env = self.environment | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, imports)))}
        return Folder(workspace, workspace, env)

    def set_up(self, folder: Folder) -> str | None:
        """Run `replay.setup`, and say why it failed if it did."""
        replay = self.site.replay
        return retry_outages(lambda: self._run_setup(replay.setup or "", folder), replay, self._supervisor.check)

    @contextmanager
    def fresh(self, tree: str) -> Iterator[Folder]:
        """A ready copy for one use, so that what one user writes no other sees."""
        folder = self.copy(tree)
        try:
            yield folder
        finally:
            self.give_back(folder)

    def copy(self, tree: str) -> Folder:
        """A ready copy: with `replay.copy` and what `replay.setup` made. The caller gives it back."""
        originals, generation = self._ready(tree)
        return self._folder(self._folders.lend(originals), generation)

    def spoiled(self, folder: Folder) -> bool:
        """Whether a file that it shares with other folders was overwritten. What ran in it must then begin again."""
        return folder.generation != self._folders.generation()

    def outdated(self, folder: Folder) -> bool:
        """Whether it is already known to be spoiled. Quicker, and enough before something runs there."""
        return folder.generation != self._folders.generation(thorough=False)

    def give_back(self, folder: Folder) -> None:
        self._folders.take_back(folder.root)

    def shared(self, tree: str, users: str = ROLLOUTS) -> Folder:
        """The one copy that a snapshot's rollouts share when they are not isolated. A scorer has another."""
        if (folder := self._shared.get((tree, users))) and not self.outdated(folder):
            return folder
        with self._lock:
            if (tree, users) not in self._shared or self.outdated(self._shared[tree, users]):
                self._shared[tree, users] = self.copy(tree)
            return self._shared[tree, users]

    def touched(self, tree: str) -> list[str]:
        """The files of its shared copy that rollouts have added, changed or removed."""
        folder = self._shared.get((tree, ROLLOUTS))
        return (
            [
                path
                for path in self._folders.touched(folder.root)
                if "__pycache__" not in path and not path.endswith(".pyc")
            ]
            if folder
            else []
        )

    def abandon(self, tree: str) -> None:
        """Share its copy no further. Rollouts may still be at work there, so it is not lent again."""
        self._shared.pop((tree, ROLLOUTS), None)

    def unshare(self, tree: str) -> None:
        """Give back the folder of a snapshot's rollouts, and keep what its setup made."""
        with self._lock:
            if shared := self._shared.pop((tree, ROLLOUTS), None):
                self.give_back(shared)

    def release(self, tree: str) -> None:
        self.unshare(tree)
        with self._lock:
            self._prepared.pop(tree, None)
            if root := self._own_setups.pop(tree, None):
                self._folders.take_back(root)

    def run(self, command: str, folder: Folder, timeout: float, stdin: bytes = b"") -> Exchange:
        return self._supervisor.run(command, folder.cwd, folder.env, timeout, stdin)

    def run_fresh(self, command: str, tree: str, timeout: float) -> Exchange:
        """Run a command in a ready copy of its own."""
        while True:
            with self.fresh(tree) as folder:
                result = self.run(command, folder, timeout)
                if not self.spoiled(folder):
                    return result

    def prepare(self, tree: str) -> Originals:
        return self._ready(tree)[0]

    def _ready(self, tree: str) -> tuple[Originals, int]:
        """A snapshot's files after setup, and the generation of the folders in which they were made."""
        prepared = self._prepared.get(tree)
        while prepared is None or prepared[1] != self._folders.generation(thorough=False):
            with self._lock:
                prepared, generation = self._prepared.get(tree), self._folders.generation()
                if prepared is None or prepared[1] != generation:
                    prepared = self._prepared[tree] = self._set_up(tree, generation), generation
                    self._folders.generation()  # Setup itself may have written through a link.
        if isinstance(prepared[0], LoadFailure):
            raise LoadFailure(*prepared[0].args)
        return prepared[0], prepared[1]

    def _set_up(self, tree: str, generation: int) -> Originals | LoadFailure:
        replay, originals = self.site.replay, self.contents.complete(tree)
        if replay.setup is None:
            return originals
        key = self.contents.setup_key(tree), generation
        if key in self._built:
            taken = originals.keys() | folders_of(originals)
            return {**{path: file for path, file in self._built[key].items() if path not in taken}, **originals}
        folder = self._folder(self._folders.lend(originals), generation)
        self._own_setups[tree] = folder.root
        before = originals.keys() | folders_of(originals)
        if failure := self.set_up(folder):
            return LoadFailure(failure)
        after, touched = list(_paths(folder.root, before)), set(self._folders.touched(folder.root))
        new = [path for path in after if path not in before and Path(path).name != "__pycache__"]
        built = {path: self._linked(folder.root / path) for path in new}
        if replay.setup_inputs:
            self._built[key] = built
            del self._own_setups[tree]
        kept = (path for path in after if path in originals)
        return {path: f"{folder.root}/{path}" if path in touched else originals[path] for path in kept} | built

    def _linked(self, built: Path) -> str:
        """A folder that setup made is shared by a link: node_modules is too big to copy for each rollout."""
        if not built.is_dir():
            return str(built)
        link = Path(tempfile.mkdtemp(prefix="link-", dir=self._supervisor.folder), built.name)
        link.symlink_to(built)
        return str(link)

    def _run_setup(self, command: str, folder: Folder) -> str | None:
        result = self.run(command, folder, _SETUP_SECONDS)
        failure = self.site.secrets.hide(f"replay.setup {result.failure(_SETUP_SECONDS)}")
        if result.status == OUTAGE_STATUS:
            raise Unavailable(failure)
        return None if result.status == 0 else failure

    def _folder(self, root: Path, generation: int = 0) -> Folder:
        source, cwd = self.site.source, self.site.replay.cwd
        if not (root / source.resolve(cwd)).is_dir():
            raise source.error(f"replay.cwd is {cwd!r}, and no such folder is committed. Correct it.")
        # First on the path, or a package installed in editable mode would be replayed in place of the snapshot's.
        imports = [*(os.path.normpath(root / path) for path in self.site.roots), self.environment.get("PYTHONPATH")]
        env = self.environment | {"PYTHONPATH": os.pathsep.join(filter(None, imports))}
        return Folder(root, root / source.resolve(cwd), env, generation)

    @cached_property
    def environment(self) -> dict[str, str]:
        dropped = {*FORGE_VARIABLES, *REPOSITORY_VARIABLES, "OLDPWD"}
        env = _DEFAULTS | {name: value for name, value in self.site.environment.items() if name not in dropped}
        env["GIT_CEILING_DIRECTORIES"] = str(self._supervisor.folder)
        programs = [str(Path(self.site.python()).parent), env.get("PATH", os.defpath)]
        env["PATH"] = os.pathsep.join(programs if self.site.replay.python else reversed(programs))
        return env


def _above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _paths(root: Path, within: Collection[str]) -> Iterator[str]:
    """The paths below `root`, without entering a folder that `within` lacks."""
    for parent, folders, files in os.walk(root):
        relative = {name: f"{parent}/{name}"[len(f"{root}/") :] for name in (*folders, *files)}
        yield from relative.values()
        folders[:] = [name for name in folders if relative[name] in within]
