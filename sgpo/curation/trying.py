"""Whether a commit makes a task: its tests must pass with its changes, twice, and fail without them."""

from __future__ import annotations

import posixpath
import re
import shlex
import time
from dataclasses import dataclass

from sgpo.project.project import Project
from sgpo.project.tasks.task import TaskWorkspace
from sgpo.project.tasks.verifiers import is_test
from sgpo.replay.exports.contents import GitContents
from sgpo.replay.exports.export import Exports
from sgpo.replay.exports.site import ExportSource
from sgpo.replay.programs import Supervisor
from sgpo.replay.rollout import Verification
from sgpo.replay.workspaces.bench import bench
from sgpo.replay.workspaces.files import InGit, lay, remove
from sgpo.text import shorten
from sgpo_archive import Change, trees_of

_PYTHON = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_tests?|tests?)\.py$")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_PROBE_SECONDS = 60


@dataclass(frozen=True)
class Attempt:
    change: Change
    verify: str | None
    flaw: str | None = None
    """Why it makes no task."""
    output: str = ""

    @property
    def account(self) -> str:
        return f"At {self.change.commit[:8]}, `{self.verify}` said:\n{shorten(self.output, 1200)}"


class CommitTrials:
    def __init__(self, project: Project, supervisor: Supervisor, template: str | None) -> None:
        self._project, self._template = project, template
        self._exports = Exports(ExportSource.of(project), GitContents(project, supervisor.folder), supervisor)
        self._home = project.source.resolve(project.config.replay.cwd)
        self._python = self._python_runner() if template is None else ""

    def attempt(self, change: Change) -> Attempt:
        if (verify := self._command(change)) is None:
            return Attempt(change, None, "unrunnable")
        trees = trees_of(self._project.repository, [change.parent, change.commit])
        workspace = TaskWorkspace("", verify, tree=trees[change.parent], later=trees[change.commit])
        timeout, began = self._project.config.replay.timeout, time.monotonic()
        if not (after := self._verified(change, workspace, timeout, solved=True)).share:
            return Attempt(change, verify, "failing", after.output)
        # What the commit mended may have been a hang.
        patience = min(timeout, 20 + 5 * (time.monotonic() - began))
        if self._verified(change, workspace, patience, solved=False).share:
            return Attempt(change, verify, "passing")
        return Attempt(
            change, verify, None if self._verified(change, workspace, timeout, solved=True).share else "flaky"
        )

    def _verified(self, change: Change, workspace: TaskWorkspace, timeout: float, *, solved: bool) -> Verification:
        """Just as a rollout would be, in which the agent made the commit's own changes, or none."""
        project = self._project
        with bench(project, self._exports, workspace, change.message, project.base.tree) as place:
            if failure := place.set_up():
                return Verification(status=1, output=failure)
            if solved:
                kept = [path for path in change.paths if path not in change.removed]
                for path in change.removed:
                    remove(place.root / path)
                lay(InGit(project.repository, workspace.later or ""), kept, place.root)
            return place.verify(timeout) or Verification(status=1, output="")

    def _command(self, change: Change) -> str | None:
        """One that runs the test files that the commit changed."""
        changed = (path for path in change.paths if is_test(path) and path not in change.removed)
        tests = [name for path in changed if not (name := posixpath.relpath(path, self._home)).startswith("../")]
        python, scripts = list(filter(_PYTHON.search, tests)), list(filter(_SCRIPT.search, tests))
        go = sorted({f"./{posixpath.dirname(path)}" for path in tests if path.endswith("_test.go")})
        if self._template is not None:
            return self._template.replace("{tests}", shlex.join(python + scripts or tests)) if tests else None
        has_package = posixpath.normpath(f"{self._home}/package.json") in self._project.repository.entries(
            self._project.base.tree
        )
        runners = ((self._python, python), ("npm test --" if has_package else "node --test", scripts), ("go test", go))
        return " && ".join(f"{runner} {shlex.join(files)}" for runner, files in runners if files) or None

    def _python_runner(self) -> str:
        """pytest if the rollouts' PATH has it, and else unittest."""
        folder = self._exports.working_in(self._exports.folder)
        probes = {
            "python -m pytest -q": "python -c 'import pytest'",
            "python3 -m pytest -q": "python3 -c 'import pytest'",
            "pytest -q": "pytest --version",
        }
        works = (
            runner for runner, probe in probes.items() if not self._exports.run(probe, folder, _PROBE_SECONDS).status
        )
        return next(works, "python3 -m unittest")
