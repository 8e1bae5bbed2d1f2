"""One search on the fixture, by the real optimizer, and the figures that its ledger yields."""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.ladder.proposer import Manner, SimulatedProposer
from benchmarks.ladder.world import TASKS, VARIANTS, agents_of, in_process, replaced, tasks_of, true_score
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import RoundPlayed, RunStarted
from sgpo.runtime import OVERRIDES, Overrides, Runtime
from sgpo.search import run
from sgpo.search.planners import PLANNERS
from sgpo.search.propose.heuristic.planner import HeuristicPlanner
from sgpo.search.propose.protocols import Planner
from sgpo_archive import Repository, commit_tree, refs, write_tree

ROUNDS = 30
_EPSILON = 0.05
"""Every arm sets it, so that all count the same gains as true."""
_TARGET_VIOLATIONS = ("missing-target", "extra-target", "operation")


@dataclass(frozen=True)
class Arm:
    search: Mapping[str, object] = field(default_factory=dict)
    """The [search] table."""
    manner: Manner | None = field(default_factory=Manner)
    """Of the simulated proposer. None for the offline proposer."""
    exact_targets: bool = True
    variant: str = "fixture"


def search(arm: Arm, seed: int, rounds: int = ROUNDS, *, workers: bool = False) -> dict[str, Any]:
    with prepared(arm, VARIANTS[arm.variant].files(), workers=workers) as repository:
        run.optimize(repository.root, rounds=rounds, seed=seed)
        return _Ledger(repository, arm).figures()


def shifted_search(arm: Arm, seed: int, source: str, target: str, rounds: int = ROUNDS) -> dict[str, Any]:
    """Half the rounds on one family and a merge, then the other half on the other family alone."""
    with prepared(arm, VARIANTS[arm.variant].files() | {TASKS: _task_file(source)}) as repository:
        run.optimize(repository.root, rounds=rounds // 2, seed=seed, merge=True)
        main = repository.snapshot("main")
        tree = write_tree(repository, main.tree, {TASKS: _task_file(target)})
        refs.advance(repository, "main", main.commit, commit_tree(repository, tree, [main.commit], "Shift\n").commit)
        run.optimize(repository.root, rounds=rounds // 2, seed=seed)
        ledger = _Ledger(repository, arm)
        return {"source": ledger.trajectory(source), "trajectory": ledger.trajectory(target)}


@contextmanager
def prepared(arm: Arm, files: Mapping[str, bytes], *, workers: bool = False) -> Iterator[Repository]:
    """A new repository, in which a search runs as the arm says. With `workers`, rollouts run as a user's do."""
    table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in {"epsilon": _EPSILON, **arm.search}.items())
    config = replaced(files["sgpo.toml"], "rounds = 9", table)
    with tempfile.TemporaryDirectory(prefix="sgpo-ladder-") as folder, ExitStack() as stack:
        repository = Repository.create(Path(folder))
        tree = write_tree(repository, None, {**files, "sgpo.toml": config})
        refs.start_branch(repository, commit_tree(repository, tree, [], "Start\n").commit)
        overrides = Overrides() if workers else in_process()
        if not arm.exact_targets:  # Caps, protection, loading and references still hold.
            overrides = replace(overrides, ignored_violations=_TARGET_VIOLATIONS)
        stack.callback(OVERRIDES.reset, OVERRIDES.set(overrides))
        if arm.manner:
            stack.callback(PLANNERS.update, offline=PLANNERS["offline"])
            PLANNERS["offline"] = partial(_simulated_planner, arm.manner)
        yield repository


def _simulated_planner(manner: Manner, runtime: Runtime) -> Planner:
    return HeuristicPlanner(runtime.project.config.search, SimulatedProposer(runtime.project, manner))


def _task_file(family: str) -> bytes:
    return "".join(json.dumps(task) + "\n" for task in tasks_of(family)).encode()


class _Ledger:
    """The last run, beside true scores that the search never saw."""

    def __init__(self, repository: Repository, arm: Arm) -> None:
        journal = Journal(repository)
        self._repository, self._slip = repository, VARIANTS[arm.variant].slip
        self._start = journal.all(RunStarted)[-1]
        self._rounds = journal.rounds_of(self._start.run)
        self._candidates = journal.candidates_of(self._start.run)

    def trajectory(self, family: str | None = None) -> list[tuple[int, float]]:
        """The rollouts so far and the incumbent's held-out score, at the start and after each round."""
        marks: list[RunStarted | RoundPlayed] = [self._start, *self._rounds]
        return [(mark.spend.rollouts, self._true(mark.standing.incumbent.tree, "test", family)) for mark in marks]

    def figures(self) -> dict[str, Any]:
        structural = [candidate for candidate in self._candidates if candidate.category.startswith("structure-")]
        return {
            "trajectory": self.trajectory(),
            "statuses": dict(sorted(Counter(candidate.status for candidate in self._candidates).items())),
            "structural": [sum(candidate.valid for candidate in structural), len(structural)],
            "categories": len({candidate.category for candidate in self._candidates if candidate.valid}),
            "racing": self._racing(),
        }

    def _racing(self) -> dict[str, int]:
        """A true gain beats its round's incumbent by over epsilon. It is lost if the round ended lower than it."""
        counts = dict.fromkeys(("stopped", "gains", "gains_stopped", "gains_lost"), 0)
        before = self._start.standing.incumbent
        for played in self._rounds:
            mark, reached = (self._true(version.tree, "validation") for version in (before, played.standing.incumbent))
            for candidate in self._candidates:
                if candidate.round == played.round and candidate.valid and candidate.tree:
                    score, stopped = self._true(candidate.tree, "validation"), bool(candidate.raced_out)
                    gain = score > mark + _EPSILON
                    counts["stopped"] += stopped
                    counts["gains"] += gain
                    counts["gains_stopped"] += gain and stopped
                    counts["gains_lost"] += gain and stopped and score > reached
            before = played.standing.incumbent
        return counts

    def _true(self, tree: str, split: str, family: str | None = None) -> float:
        return true_score(agents_of(self._repository, tree), self._slip, split, family)
