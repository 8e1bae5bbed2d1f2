"""All that a planner may know. It is built from optimization tasks alone, with their secrets hidden."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sgpo.ledger.records import Candidate, Diagnosis, Migration, PlannerName, Version
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Rollout
from sgpo.text import leaves_in
from sgpo_compiler import Graph, Request


@dataclass(frozen=True)
class Effect:
    """How a candidate scored against what it was made from. Validation tasks are counted, and never named."""

    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    unseen: int = 0
    unseen_better: int = 0
    unseen_worse: int = 0


@dataclass(frozen=True)
class Evidence:
    parent: Version
    graph: Graph
    """Without the parts that no model is sent."""
    failures: Sequence[Rollout]
    successes: Sequence[Rollout]
    diagnosis: Diagnosis
    """The rubric's frontier. A writer also gets what its planner found."""
    earlier: Sequence[Candidate]
    vetoes: Mapping[str, str] = field(default_factory=dict)
    """Why people said no, by candidate."""
    tasks: Sequence[Task] = ()
    """All optimization tasks, replayed or not."""
    replies: Mapping[str, str] = field(default_factory=dict)
    """By task, the right reply, where the scorer can tell it from `expected`."""
    effects: Mapping[str, Effect] = field(default_factory=dict)
    """By candidate."""
    lessons: tuple[str, ...] = ()
    incumbent: Version | None = None
    """What a candidate has to beat."""
    least_gain: float = 0
    """By how much."""
    frugal: bool = False
    """Whether the budget pays for only a few candidates."""
    stalled: bool = False
    """Whether the last round admitted nothing."""
    planners: tuple[PlannerName, ...] = ()
    """Who planned each earlier round of this run."""
    settled: frozenset[str] = frozenset()
    """The earlier candidates that were judged for this goal under today's conditions, and not merely outrun."""
    migration: Migration | None = None
    main: Version | None = None

    def __post_init__(self) -> None:
        replayed = (rollout.task for rollout in (*self.failures, *self.successes))
        if any(task.split != "optimization" for task in (*replayed, *self.tasks)):
            raise ValueError("a held-out task must never reach a proposer")

    @property
    def exercised(self) -> str:
        """The right replies that the tasks are known to call for."""
        passed = (rollout.outcome.answer.output for rollout in self.successes)
        return "\n".join(leaves_in([*(task.expected for task in self.tasks), *passed]))

    def attempts(self, request: Request) -> list[Candidate]:
        """Earlier candidates with this operation and these targets, on any parent."""
        return [c for c in self.earlier if (c.operation, c.targets) == (request.operation, request.targets)]
