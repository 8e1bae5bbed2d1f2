"""What a run came to, as the ledger has it."""

from __future__ import annotations

from statistics import fmean

from sgpo.delivery.offers import Delivery
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, Frozen, MeanUsage, Migration, Replayed, RunEnded, Standing, Version
from sgpo.ledger.views import Edit, edits_named
from sgpo.project.config.schema import Aim
from sgpo.project.project import Project
from sgpo.replay.scorebook import scores_of
from sgpo.search.advice import Advice
from sgpo_archive import TIE


class RunResult(Frozen):
    run: int
    base: str
    incumbent: str
    base_score: float
    score: float
    """The incumbent's validation score."""
    rounds: int = 0
    candidates: int = 0
    valid: int = 0
    admitted: int = 0
    edits: tuple[Edit, ...]
    """What the incumbent has that main lacked."""
    elites: tuple[str, ...]
    stopped: str
    skipped: bool = False
    """`if_changed` found nothing changed."""
    rollouts: int = 0
    """Of the search. The gate's are in `delivery`, as are its tokens and cost."""
    tokens: int = 0
    cost: float = 0
    seconds: float = 0
    delivery: Delivery | None = None
    objective: Aim = "score"
    base_usage: MeanUsage = MeanUsage()
    usage: MeanUsage = MeanUsage()
    """Both the mean of a rollout on the validation tasks."""
    migration: Migration | None = None
    remaining: tuple[str, ...] = ()
    """After a migration, the validation tasks on which the incumbent is worse than main."""
    advice: Advice = Advice()
    """If the run admitted nothing, or a migration's gap is still open."""


def result_of(journal: Journal, ended: RunEnded, delivery: Delivery | None) -> RunResult:
    standing, spend, candidates = ended.standing, ended.spend, _proposed(journal, ended.run)
    return RunResult(
        run=ended.run,
        base=standing.base.commit,
        incumbent=standing.incumbent.commit,
        base_score=standing.base.score or 0,
        score=standing.incumbent.score or 0,
        rounds=len(journal.rounds_of(ended.run)),
        candidates=len(candidates),
        valid=sum(candidate.valid for candidate in candidates),
        admitted=sum(candidate.status == "admitted" for candidate in candidates),
        edits=edits_named(journal, standing.incumbent.edits),
        elites=tuple(standing.elites.branches()),
        stopped=ended.reason,
        rollouts=spend.rollouts,
        tokens=spend.tokens,
        cost=spend.cost,
        seconds=spend.seconds,
        delivery=delivery,
        objective=standing.objective,
        base_usage=standing.base.usage,
        usage=standing.incumbent.usage,
        migration=standing.migration,
        remaining=_worse_tasks(journal, standing) if standing.migration else (),
    )


def _proposed(journal: Journal, run: int) -> list[Candidate]:
    return [candidate for candidate in journal.candidates_of(run) if not candidate.swaps_model]


def _worse_tasks(journal: Journal, standing: Standing) -> tuple[str, ...]:
    """By the latest recorded scores of each side. An admitted edit was measured under a commit of its own."""

    def scores(version: Version) -> dict[str, float]:
        commits = {version.commit, *(c.commit for c in journal.all(Candidate) if c.tree == version.tree)}
        replays = (r for r in journal.all(Replayed) if r.commit in commits and r.split == "validation")
        return {task: fmean(own) for replay in replays for task, own in scores_of(replay.rollouts).items()}

    before, after = scores(standing.base), scores(standing.incumbent)
    return tuple(task for task in before if task in after and after[task] < before[task] - TIE)


def skipped_result(journal: Journal, last: RunEnded, project: Project) -> RunResult:
    standing = journal.standing or last.standing
    delivered = journal.settled(standing.incumbent.edits, project.base.commit)
    return RunResult(
        run=last.run,
        base=project.base.commit,
        incumbent=standing.incumbent.commit,
        base_score=last.standing.base.score or 0,
        score=last.standing.incumbent.score or 0,
        edits=edits_named(journal, (id for id in standing.incumbent.edits if id not in delivered)),
        elites=tuple(standing.elites.branches()),
        stopped=f"the harness, the tasks and the fingerprint are as run {last.run} left them",
        skipped=True,
        objective=standing.objective,
        base_usage=last.standing.base.usage,
        usage=last.standing.incumbent.usage,
    )


def proposer_failure(journal: Journal, run: int) -> str | None:
    """What to say if the proposer wrote nothing valid, and at times nothing at all."""
    asked = [candidate for candidate in _proposed(journal, run) if candidate.author not in ("offline", "join")]
    unwritten = [c for c in asked if c.status == "unwritten" and c.violations[-1].kind != "declined"]
    if not unwritten or any(candidate.valid for candidate in asked):
        return None
    return f"Every proposal failed ({len(asked)} in all). The last: {unwritten[-1].violations[-1].message}"
