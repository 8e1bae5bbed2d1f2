"""One task's workspace on disk, for as long as one rollout and its verification take."""

from __future__ import annotations

import json
import math
import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sgpo.project.config.presets import PRESETS
from sgpo.project.exposure import is_for_the_agent
from sgpo.project.project import Project
from sgpo.project.tasks.folders import Stored
from sgpo.project.tasks.harbor import LOGS, TESTS, HarborTask, moved
from sgpo.project.tasks.task import TaskWorkspace
from sgpo.project.tasks.verifiers import is_test, steers_tests, verifying_files
from sgpo.replay.exports.export import Exports, Folder
from sgpo.replay.rollout import Verification
from sgpo.replay.workspaces.files import InGit, InMemory, OnDisk, Source, lay, left_in, remove
from sgpo.text import shorten
from sgpo_compiler.assistants import SKILL, is_assistants, skill_folders

_LONGEST_OUTPUT = 6000
_DURATION = re.compile(r" in \d+\.\d+s\b")


@contextmanager
def bench(project: Project, exports: Exports, workspace: TaskWorkspace, request: str, tree: str) -> Iterator[Bench]:
    """The workspace without its tests, and with the harness of `tree` laid over it. It is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="task-", dir=exports.folder, ignore_cleanup_errors=True) as folder:
        made = Bench(project, exports, workspace, request, tree, Path(folder))
        made.lay_out()
        yield made


class Bench:
    def __init__(
        self, project: Project, exports: Exports, workspace: TaskWorkspace, request: str, tree: str, folder: Path
    ) -> None:
        self._project, self._exports, self._workspace = project, exports, workspace
        self._request, self._tree, self._folder = request, tree, folder
        self.root = folder / "work"
        self._inside = project.source.resolve(project.config.replay.cwd) if workspace.files is None else "."
        self.cwd = self.root / self._inside
        """A commit or the snapshot is a whole repository, of which the config's folder is worked in."""
        self._start: Source
        if workspace.files is not None:
            self._start = InMemory(workspace.files)
        elif workspace.tree:
            self._start = InGit(project.repository, workspace.tree)
        else:
            self._start = OnDisk(exports.contents.committed(tree))
        self._withheld: set[str] = set()

    def lay_out(self) -> None:
        workspace, start, harness = self._workspace, self._start, self._harness()
        paths = set(start.paths)
        if workspace.verify and not (workspace.later or workspace.harbor):
            inner = {self._inner(path): path for path in paths - harness.keys()}
            found = verifying_files(inner, workspace.verify, self._request, workspace.patterns)
            self._withheld = {inner[path] for path in found}
        if workspace.tree:
            paths -= self._outdated(workspace.tree)
        self.root.mkdir()
        lay(start, paths - self._withheld - harness.keys(), self.root)
        lay(OnDisk(harness), harness, self.root)
        self.cwd.mkdir(parents=True, exist_ok=True)

    def set_up(self) -> str | None:
        """Why `replay.setup` failed here. A coding agent works nowhere else, so this is where it is needed."""
        replay = self._project.config.replay
        return self._exports.set_up(self._exports.working_in(self.cwd)) if replay.cli and replay.setup else None

    def verify(self, timeout: float) -> Verification | None:
        """Put the tests in place, and run the command. None for a task that has none."""
        if (command := self._workspace.verify) is None:
            return None
        self._restore(command)
        folder, harbor = self._without_secrets(self._exports.working_in(self.cwd)), self._workspace.harbor
        places = self._lay_harbor(harbor) if harbor else {}
        command = moved(command, places) if places else command
        result = self._exports.run(f"exec 2>&1\n{command}", folder, timeout)
        said = result.stdout[-100 * _LONGEST_OUTPUT :].decode(errors="replace").replace(str(self.cwd), ".")
        said = _DURATION.sub("", self._project.secrets.hide(said)).strip()
        reward = _reward(Path(places[LOGS], "verifier")) if places else None
        return Verification(status=result.status, output=shorten(said, _LONGEST_OUTPUT), reward=reward)

    def _harness(self) -> dict[str, str]:
        """The original of each file that is laid over the workspace: the harness, and `replay.copy`."""
        project, contents = self._project, self._exports.contents
        committed, own = contents.committed(self._tree), project.harness_files(self._tree)
        originals = contents.complete(self._tree)
        files = {path: file for path, file in originals.items() if path in own or path not in committed}
        home = project.source.resolve(project.config.replay.cwd)
        prefix = "" if home == "." else f"{home}/"
        if cli := project.config.replay.cli:
            files = _installed_skills(files, prefix + PRESETS[cli].skills[0]) | files
        if self._workspace.files is None:
            return files
        return {path.removeprefix(prefix): file for path, file in files.items() if path.startswith(prefix)}

    def _outdated(self, tree: str) -> set[str]:
        """What an earlier commit has of the harness and of the tasks."""
        project = self._project
        tasks = (f"{project.tasks.file}/", *project.settings.fixtures)
        with project.reading:
            paths, graph = project.repository.entries(tree), project.graph(self._tree)
        return {path for path in paths if f"{path}/".startswith(tasks) or is_for_the_agent(path, graph)}

    def _restore(self, command: str) -> None:
        later = self._workspace.later
        source = InGit(self._project.repository, later) if later else self._start

        def is_put_back(path: str) -> bool:
            return steers_tests(self._inner(path), command, self._request) or bool(later and is_test(path))

        if self.root.is_symlink() or not self.root.is_dir():
            remove(self.root)
            self.root.mkdir()
        self.root.chmod(0o755)
        for path in list(left_in(self.root)):
            if is_put_back(path) or "__pycache__/" in path:
                remove(self.root / path)
        lay(
            self._start,
            [path for path in self._start.paths if is_put_back(path) and not (later and is_test(path))],
            self.root,
        )
        lay(source, list(filter(is_test, source.paths)) if later else self._withheld, self.root)
        self.cwd.mkdir(parents=True, exist_ok=True)

    def _inner(self, path: str) -> str:
        """As the command would name it."""
        return path.removeprefix(f"{self._inside}/")

    def _lay_harbor(self, harbor: HarborTask) -> dict[str, str]:
        """Write its tests beside the workspace. The result has the real folder for each of the container's."""
        beside = Path(tempfile.mkdtemp(dir=self._folder))
        places = {harbor.workdir: str(self.cwd), TESTS: f"{beside}/tests", LOGS: f"{beside}/logs"}
        Path(places[LOGS], "verifier").mkdir(parents=True)
        tests = {path: _moved_file(path, file, places) for path, file in harbor.tests.items()}
        lay(InMemory(tests), tests, Path(places[TESTS]))
        return places

    def _without_secrets(self, folder: Folder) -> Folder:
        """The command runs what the agent wrote, outside of the agent's sandbox."""
        secrets, meant = self._project.secrets.values, self._project.dotenv
        return replace(folder, env={k: v for k, v in folder.env.items() if k in meant or v not in secrets})


def _installed_skills(files: Mapping[str, str], folder: str) -> dict[str, str]:
    """A repository that publishes skills keeps them where no coding agent looks. These are copies where one does."""
    if any(f"{folder}/".startswith(f"{path}/") for path in files):
        return {}  # It is a link, so the repository has seen to that.
    copies: dict[str, str] = {}
    for skill in (path for path in files if posixpath.basename(path) == SKILL and "/." not in f"/{path}"):
        home = skill.removesuffix(SKILL)
        name = posixpath.basename(home.rstrip("/")) or "skill"
        own = (
            path
            for path in files
            if path.startswith((skill, *skill_folders(skill))) or not (home or is_assistants(path))
        )
        if f"{folder}/{name}" not in files:
            copies |= {f"{folder}/{name}/{path.removeprefix(home)}": files[path] for path in own}
    return copies


def _moved_file(path: str, file: Stored, places: Mapping[str, str]) -> Stored:
    """Only scripts are changed. Other files may be what the agent's output is compared with."""
    if not path.endswith((".sh", ".py", ".js", ".mjs", ".ts")):
        return file
    text = moved(file.data.decode(errors="surrogateescape"), places).replace("\r\n", "\n")
    return file._replace(data=text.encode(errors="surrogateescape"))


def _reward(folder: Path) -> float:
    """What a Harbor task's tests wrote: a number, or numbers by name. Without any, it has failed."""
    for name in ("reward.txt", "reward.json"):
        with suppress(OSError, ValueError, TypeError, ZeroDivisionError):
            text = (folder / name).read_text()
            given = json.loads(text) if name.endswith(".json") else float(text)
            value = given.get("reward", sum(given.values()) / len(given)) if isinstance(given, dict) else given
            return min(max(float(value), 0), 1) if math.isfinite(value) else 0
    return 0
