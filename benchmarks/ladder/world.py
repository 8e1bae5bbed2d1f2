"""The brainstorming fixture and its variants: as a repository, as rollouts in this process, and as true scores."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean
from types import ModuleType, SimpleNamespace
from typing import Any

from sgpo.project.project import Project
from sgpo.project.tasks import Task
from sgpo.replay.exports.export import LoadFailure
from sgpo.replay.replies import Reply
from sgpo.replay.rollout import Answer, Grade
from sgpo.runtime import Overrides, Runtime
from sgpo.scoring.grader import Grader
from sgpo_archive import Repository

FIXTURE = Path(__file__).parents[2] / "fixtures" / "brainstorm"
TASKS = "evals/tasks.jsonl"

Agents = tuple[tuple[str, bytes], ...]


@dataclass(frozen=True)
class Variant:
    slip: float
    """How often an agent loses the brief's constraints."""
    independent: bool = False
    """Any edit draws new slips, as with a model. Otherwise two snapshots on one seed slip alike."""

    def files(self) -> dict[str, bytes]:
        paths = (path for path in sorted(FIXTURE.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
        files = {path.relative_to(FIXTURE).as_posix(): path.read_bytes() for path in paths}
        files["evals/standin.py"] = replaced(files["evals/standin.py"], "SLIP = 0.03", f"SLIP = {self.slip}")
        if self.independent:
            files["evals/run.py"] = replaced(files["evals/run.py"], 'task["seed"]', "f\"{task['seed']} {agents}\"")
        return files


VARIANTS = {"fixture": Variant(0.03), "noisy": Variant(0.2, independent=True), "deterministic": Variant(0)}


def replaced(source: bytes, old: str, new: str) -> bytes:
    if source.count(old.encode()) != 1:
        raise ValueError(f"the fixture no longer holds {old!r} exactly once")
    return source.replace(old.encode(), new.encode())


def tasks_of(family: str | None) -> list[dict[str, Any]]:
    tasks = map(json.loads, (FIXTURE / TASKS).read_text(encoding="utf-8").splitlines())
    return [task for task in tasks if family in (None, task["family"])]


def agents_of(repository: Repository, tree: str) -> Agents:
    return tuple(
        (path, repository.blob(entry.id))
        for path, entry in repository.entries(tree).items()
        if path.startswith("agents/")
    )


@cache
def true_score(agents: Agents, slip: float, split: str, family: str | None = None) -> float:
    """The exact mean over all seeds, from every combination of slips and its probability."""
    files = Variant(slip).files()
    standin = replaced(
        files["evals/standin.py"], 'random.Random(f"{seed} {agent.name}").random() < SLIP', "agent.name in seed"
    )
    score = scorer(files["evals/score.py"])
    tasks = [task for task in tasks_of(family) if task["split"] == split]
    try:
        entry = entry_point(standin, files["evals/run.py"], agents)
        steps = entry.run({**tasks[0], "seed": ()})["trace"]
    except (KeyError, ValueError):
        return 0.0
    slippery = [step["agent"] for step in steps if {"brief", "topic"} & step["input"].keys() and step["output"]]
    total = 0.0
    for slips in product((False, True), repeat=len(slippery)):
        seed = [name for name, slipped in zip(slippery, slips, strict=True) if slipped]
        chance = math.prod(slip if slipped else 1 - slip for slipped in slips)
        total += chance * fmean(score(task, entry.run({**task, "seed": seed}))["score"] for task in tasks)
    return round(total, 6)


def in_process() -> Overrides:
    """Run the snapshot's entry point and scorer here, with no export or worker. Every rollout is still charged."""
    return Overrides(runner=_Runner, grader=_Grader)


class _Runner:
    def __init__(self, project: Project) -> None:
        self._repository = project.repository
        self._entry_points: dict[str, ModuleType] = {}

    def load(self, tree: str) -> None:
        standin, run = (self._repository.read(tree, f"evals/{name}.py") or b"" for name in ("standin", "run"))
        try:
            self._entry_points[tree] = entry_point(standin, run, agents_of(self._repository, tree))
        except (KeyError, ValueError) as error:
            raise LoadFailure(f"{type(error).__name__}: {error}") from None

    def run(self, tree: str, task: Mapping[str, Any]) -> Reply:
        if tree not in self._entry_points:
            self.load(tree)
        try:
            return Reply(self._entry_points[tree].run(task))
        except (KeyError, ValueError) as error:
            return Reply(error=f"{type(error).__name__}: {error}")

    def rest(self, tree: str) -> None:
        self._entry_points.pop(tree, None)


class _Grader(Grader):
    """Calls the fixture's scorer directly."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        project = runtime.project
        self._score = scorer(project.repository.read(project.base.tree, "evals/score.py") or b"")

    def prepare(self) -> None:
        pass

    def grade(self, task: Task, answer: Answer) -> Grade:
        return Grade(**self._score(task.for_scorer(), {"output": answer.output}))


@dataclass(frozen=True, order=True)
class _File:
    path: str
    data: bytes

    def read_text(self, encoding: str) -> str:
        return self.data.decode(encoding)


def entry_point(standin: bytes, run: bytes, agents: Agents) -> ModuleType:
    """The fixture's `evals.run`, reading these agents in place of a folder's."""
    module = ModuleType("evals.run")
    vars(module)["Path"] = lambda folder: SimpleNamespace(glob=lambda pattern: [_File(*agent) for agent in agents])
    sys.modules["evals.standin"] = _standin(standin)
    try:
        exec(_compiled(replaced(run, "from pathlib import Path\n", "")), vars(module))
    finally:
        del sys.modules["evals.standin"]
    return module


def scorer(source: bytes) -> Any:
    return _module(source).score


@cache
def _standin(source: bytes) -> ModuleType:
    module = _module(source)
    stance, known = module.Agent.stance, dict[tuple[str, str], bool | None]()

    def remembered(agent: Any, subject: str) -> bool | None:
        if (key := (agent.instruction, subject)) not in known:
            known[key] = stance(agent, subject)
        return known[key]

    module.Agent.stance = remembered
    return module


@cache
def _module(source: bytes) -> ModuleType:
    module = ModuleType(__name__)  # A dataclass looks its module up by name.
    exec(_compiled(source), vars(module))
    return module


@cache
def _compiled(source: bytes) -> Any:
    return compile(source, "fixture", "exec")
