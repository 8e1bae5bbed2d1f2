"""The folders that harnesses, checks and proposers run in, and the environment that they get there."""

from __future__ import annotations

import itertools
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from sgpo.digests import digest
from sgpo.harness import import_roots, module_paths, rooted_pattern
from sgpo.project import Project
from sgpo.replay.processes import OUTAGE_STATUS, Exchange, Supervisor
from sgpo.replay.retries import patiently
from sgpo.replay.rollout import Unavailable
from sgpo.secrets import FORGE_VARIABLES
from sgpo_archive import REPOSITORY_VARIABLES, export

_SETUP_SECONDS = 3600
# The Agents SDK posts traces, with the key, to OpenAI unless told otherwise. The hash seed keeps sets in one order.
_DEFAULTS = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "PYTHONHASHSEED": "0"}


class LoadFailure(Exception):
    """A snapshot cannot be started: its setup failed, or its code does not import."""


@dataclass(frozen=True)
class Folder:
    root: Path
    cwd: Path
    imports: tuple[str, ...]
    env: dict[str, str]


@dataclass(frozen=True)
class _Prepared:
    folder: Folder
    built: tuple[str, ...]
    """What `replay.setup` made."""


class Exports:
    def __init__(self, project: Project, supervisor: Supervisor) -> None:
        self._project = project
        self._supervisor = supervisor
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._prepared: dict[str, _Prepared | LoadFailure] = {}
        self._shared: dict[str, Folder] = {}
        self._setups: dict[str, _Prepared] = {}
        self._roots = _python_roots(project)

    def bare(self, tree: str) -> Folder:
        """A new export with nothing added. The caller removes it."""
        folder = self._folder()
        export(self._project.repository, tree, folder.root, self._project.hidden(tree))
        if not folder.cwd.is_dir():
            cwd = self._project.config.replay.cwd
            raise self._project.source.error(f"replay.cwd is {cwd!r}, and no such folder is committed. Correct it.")
        return folder

    @contextmanager
    def fresh(self, tree: str) -> Iterator[Folder]:
        """A ready copy for one use, so that what one user writes no other sees."""
        folder = self.copy(tree)
        try:
            yield folder
        finally:
            shutil.rmtree(folder.root, ignore_errors=True)

    def copy(self, tree: str) -> Folder:
        """A ready copy: with `replay.copy` and what `replay.setup` made. The caller removes it."""
        prepared, folder = self._prepare(tree), self._folder()
        source, built = prepared.folder.root, {prepared.folder.root / path for path in prepared.built}

        def leave_built(parent: str, names: list[str]) -> list[str]:
            return [name for name in names if Path(parent, name) in built]

        shutil.copytree(source, folder.root, symlinks=True, ignore=leave_built)
        _share(prepared, folder)
        return folder

    def shared(self, tree: str) -> Folder:
        """The one copy that a snapshot's rollouts share when they are not isolated."""
        with self._lock:
            if tree not in self._shared:
                self._shared[tree] = self.copy(tree)
            return self._shared[tree]

    def release(self, tree: str) -> None:
        with self._lock:
            if shared := self._shared.pop(tree, None):
                shutil.rmtree(shared.root, ignore_errors=True)
            prepared = self._prepared.pop(tree, None)
            if isinstance(prepared, _Prepared) and prepared not in self._setups.values():
                shutil.rmtree(prepared.folder.root, ignore_errors=True)

    def run(self, command: str, folder: Folder, timeout: float, stdin: bytes = b"") -> Exchange:
        return self._supervisor.run(command, folder.cwd, folder.env, timeout, stdin)

    def _prepare(self, tree: str) -> _Prepared:
        with self._lock:
            if tree not in self._prepared:
                folder = self.bare(tree)
                self._copy_untracked(tree, folder)
                self._prepared[tree] = self._set_up(tree, folder)
            prepared = self._prepared[tree]
        if isinstance(prepared, LoadFailure):
            raise LoadFailure(*prepared.args)
        return prepared

    def _copy_untracked(self, tree: str, folder: Folder) -> None:
        tracked = self._project.repository.entries(tree).keys()
        for path in copied_paths(self._project):
            if path not in tracked:
                (folder.root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._project.repository.root / path, folder.root / path)

    def _set_up(self, tree: str, folder: Folder) -> _Prepared | LoadFailure:
        project, replay = self._project, self._project.config.replay
        if replay.setup is None:
            return _Prepared(folder, ())
        spec = GitIgnoreSpec.from_lines(rooted_pattern(project.source, pattern) for pattern in replay.setup_inputs)
        key = digest({path: e.id for path, e in project.repository.entries(tree).items() if spec.match_file(path)})
        if earlier := self._setups.get(key):
            _share(earlier, folder)
            return _Prepared(folder, earlier.built)
        before = set(_paths(folder.root, None))
        if failure := patiently(
            lambda: self._run_setup(replay.setup or "", folder), replay, self._supervisor.cancelled
        ):
            return LoadFailure(failure)
        prepared = _Prepared(folder, tuple(path for path in _paths(folder.root, before) if path not in before))
        if replay.setup_inputs:
            self._setups[key] = prepared
        return prepared

    def _run_setup(self, command: str, folder: Folder) -> str | None:
        result = self.run(command, folder, _SETUP_SECONDS)
        failure = self._project.secrets.hide(f"replay.setup {result.failure(_SETUP_SECONDS)}")
        if result.status == OUTAGE_STATUS:
            raise Unavailable(failure)
        return None if result.status == 0 else failure

    def _folder(self) -> Folder:
        project = self._project
        root = self._supervisor.folder / str(next(self._numbers))
        imports = tuple(os.path.normpath(root / path) for path in self._roots)
        dropped = {*FORGE_VARIABLES, *REPOSITORY_VARIABLES, "OLDPWD"}
        env = _DEFAULTS | {name: value for name, value in project.environment.items() if name not in dropped}
        # First on the path, or a package installed in editable mode would be replayed in place of the snapshot's.
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [*imports, env.get("PYTHONPATH")]))
        env["GIT_CEILING_DIRECTORIES"] = str(self._supervisor.folder)
        programs = [str(Path(project.python).parent), env.get("PATH", os.defpath)]
        env["PATH"] = os.pathsep.join(programs if project.config.replay.python else reversed(programs))
        return Folder(root, root / project.source.resolve(project.config.replay.cwd), imports, env)


def copied_paths(project: Project) -> list[str]:
    """The files on disk that `replay.copy` names, the task file aside, and a runner or scorer not committed yet."""
    root, config = project.repository.root, project.config
    committed = project.repository.entries(project.base.tree)
    references = filter(None, (config.replay.entrypoint, config.score.entrypoint))
    modules = [path for reference in references for path in module_paths(project.source, reference)]
    paths = [path for path in modules if path not in committed and (root / path).is_file()]
    for name in project.config.replay.copied:
        pattern = project.source.resolve(name)
        outside = pattern.startswith(("/", "../")) or pattern in (".", "..")
        matches = [] if outside else [root / pattern] if (root / pattern).exists() else list(root.glob(pattern))
        if not matches:
            raise project.source.error(
                f"replay.copy names {name!r}, which is nothing inside the repository. Correct it."
            )
        files = [file for match in matches for file in (match, *match.rglob("*")) if file.is_file()]
        tasks = (root / project.tasks.file).resolve()
        paths += [file.relative_to(root).as_posix() for file in files if file.resolve() != tasks]
    return sorted(path for path in set(paths) if ".git" not in PurePosixPath(path).parts)


def _python_roots(project: Project) -> list[str]:
    """Import roots: those that the config implies, and that of each Python package that holds part of the harness."""
    paths = project.repository.entries(project.base.tree)
    roots = import_roots(project.source)
    for file in sorted(project.harness_paths(project.base.tree)):
        parents = PurePosixPath(file).parents if file.endswith(".py") else ()
        home = next((p for p in parents if str(p / "pyproject.toml") in paths or str(p / "setup.py") in paths), None)
        if home is not None:
            roots.append(str(home / "src" if home / "src" in parents else home))
    # A `src` that is itself a package is imported from above; on the path, its modules would hide libraries.
    return [root for n, root in enumerate(dict.fromkeys(roots)) if not n or f"{root}/__init__.py" not in paths]


def _paths(root: Path, within: set[str] | None) -> Iterator[str]:
    """The paths below `root`, without entering a folder that `within` lacks."""
    for parent, folders, files in os.walk(root):
        relative = {name: os.path.relpath(Path(parent, name), root) for name in (*folders, *files)}
        yield from relative.values()
        folders[:] = [name for name in folders if within is None or relative[name] in within]


def _share(prepared: _Prepared, folder: Folder) -> None:
    """Give a folder what setup made elsewhere. Folders are linked: node_modules is too big to copy for each rollout."""
    for path in prepared.built:
        source, target = prepared.folder.root / path, folder.root / path
        if os.path.lexists(target) or source.name == "__pycache__":
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            target.symlink_to(source)
        else:
            shutil.copy2(source, target, follow_symlinks=False)
