"""From a parent to the evidence on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.budget import BudgetExhausted
from sgpo.ledger.records import Candidate, Diagnosis, Reviewed, Standing, Version
from sgpo.replay.liveness import Liveness
from sgpo.replay.rollout import Rollout
from sgpo.rubric.critic import Critic, Review
from sgpo.search.context import Search
from sgpo.search.diagnose.batches import replay_for_diagnosis
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.diagnose.memory import effects, lessons
from sgpo.search.diagnose.reach import liveness_of
from sgpo.search.discretion import rollout_without_secrets, task_without_secrets
from sgpo.text import counted
from sgpo_compiler import Graph


@dataclass(frozen=True)
class Gathered:
    evidence: Evidence
    replayed: Sequence[Rollout]
    """The evidence's rollouts with their secrets, and so with tasks that can be replayed."""
    liveness: Liveness
    review: Reviewed | None


def gather(search: Search, standing: Standing, parent: Version, round: int) -> Gathered:
    """Replay the parent on optimization tasks, have the rubric review that, and add what earlier rounds showed."""
    project, journal = search.runtime.project, search.journal
    replayed = replay_for_diagnosis(search, standing, parent)
    rollouts = [rollout_without_secrets(rollout, project.secrets) for rollout in replayed]
    liveness = liveness_of(search, standing, parent, replayed)
    graph, score = liveness.narrowed(), project.config.score
    failures = [rollout for rollout in rollouts if rollout.grade.score < score.passing]
    review = _reviewed(search, standing, graph, rollouts, round)
    loss = f"{len(failures)} of {counted(len(rollouts), 'optimization task')} fail."
    tasks = [task_without_secrets(task, project.secrets) for task in project.tasks.split("optimization")]
    rounds = set(journal.rounds_like(standing))
    judged = (c for c in journal.all(Candidate) if c.status != "unscored")
    evidence = Evidence(
        parent=parent,
        graph=graph,
        failures=failures,
        successes=[rollout for rollout in rollouts if rollout.grade.score >= score.passing],
        diagnosis=Diagnosis(loss=loss, failed=len(failures), replayed=len(rollouts), findings=review.findings),
        earlier=tuple(candidate for candidate in journal.all(Candidate) if not candidate.swaps_model),
        vetoes=journal.vetoes,
        tasks=tasks,
        replies={task.id: reply for task in tasks if (reply := search.runtime.grader.scorer.example_reply(task))},
        effects=effects(journal, project.tasks.split("optimization")),
        lessons=lessons(journal, search.runtime.cache),
        incumbent=standing.incumbent,
        least_gain=search.least_gain(standing),
        frugal=search.frugal,
        stalled=any(played.admitted is None for played in search.rounds_played()[-1:]),
        planners=tuple(played.planner for played in search.rounds_played()),
        settled=frozenset(c.id for c in judged if c.round in rounds and not c.beaten_by),
        migration=standing.migration,
        main=standing.base,
    )
    search.runtime.progress.working("diagnosing")
    return Gathered(evidence, replayed, liveness, review.record)


def _reviewed(search: Search, standing: Standing, graph: Graph, rollouts: Sequence[Rollout], round: int) -> Review:
    """A review is wasted unless one candidate can be scored after it."""
    runtime = search.runtime
    try:
        with runtime.meter.reserving(len(search.validation_plan(standing))):
            return Critic(runtime, search.journal).review(
                graph, rollouts, run=search.run, round=round, seed=search.seed
            )
    except BudgetExhausted as exhausted:
        runtime.progress.note(f"search.{exhausted} leaves no room for the rubric in this round.")
        return Review()
