"""The pool as people read it: in `sgpo rubric`, in the report and in a pull request."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing

from sgpo.cache import Cache
from sgpo.errors import InputError
from sgpo.history.journal import Journal, workspace_journal
from sgpo.history.records import Candidate, Criterion, CriterionState, Frozen, Reviewed, Table
from sgpo.project import Directory, Workspace
from sgpo.rubric import statistics, texts
from sgpo.rubric.pool import Member, curated, frontier_of, named, ranked, read_pool, unknown_names
from sgpo_compiler import suggest

_STATES = ("active", "probation", "dormant", "retired")


class Moment(Frozen):
    run: int
    round: int
    state: CriterionState
    frontier: bool
    utility: float | None
    violation_rate: float | None
    """Violated over all labelled traces. None if the round gave it no label."""


class Answer(Frozen):
    id: str
    summary: str
    status: str
    round: int
    gain: float | None


class CriterionView(Criterion):
    state: CriterionState
    reason: str
    pinned: bool
    frontier: bool
    rank: int | None
    born: int | None
    """The round in which it entered. None for a seed that has met none."""
    labels: Table | None = None
    """This and the statistics are from the last round that labelled it."""
    utility: float | None = None
    bound: float | None = None
    discrimination: float | None = None
    coverage: float | None = None
    validity: float | None = None
    novelty: float | None = None
    redundancy: float | None = None
    trigger_rate: float | None = None
    history: tuple[Moment, ...]
    edits: tuple[Answer, ...]
    """The valid candidates that answered it."""


class RoundView(Frozen):
    run: int
    round: int
    frontier: tuple[str, ...]
    overlap_first: float | None
    """The Jaccard index with the first frontier. None before there is one."""
    overlap_previous: float | None
    covered: float | None
    traces: int
    failed: int
    tokens: int


class RefusedView(Frozen):
    round: int
    text: str
    reason: str


class RubricView(Frozen):
    criteria: tuple[CriterionView, ...]
    rounds: tuple[RoundView, ...]
    refused: tuple[RefusedView, ...]
    tokens: int
    share: float | None
    """Of the tokens of all runs."""
    mode: str | None = None
    unknown: tuple[str, ...] = ()
    """What `rubric.pin` and `rubric.retire` name that is not in the pool."""


def criteria(directory: Directory = ".", *, id: str | None = None) -> RubricView:
    """The rubric pool or one criterion of it, with the config's seeds, pins and retirements in force."""
    workspace = Workspace.at(directory)
    journal, config = workspace_journal(workspace), workspace.settings
    pool = read_pool(journal.all(Reviewed))
    if not all(member.criterion.text for member in pool.values()):
        with closing(Cache(workspace.repository.local_dir)) as cache:
            pool = texts.restored(pool, cache)
    pool = curated(pool, config.rubric, workspace.secrets())
    frontier = [] if config.rubric_mode == "pool" else [member.id for member in frontier_of(pool)]
    update = {"mode": config.rubric_mode, "unknown": tuple(unknown_names(config.rubric, pool))}
    if id is not None:
        wanted = {key: member for key, member in pool.items() if named(key, [id])}
        if not wanted:
            raise InputError(f"There is no criterion {id!r}. {suggest(id, pool)}")
        pool = wanted
    return _view(journal, pool, frontier).model_copy(update=update)


def rubric_view(journal: Journal) -> RubricView:
    """From the ledger alone, so that it holds no text which the ledger was not to have."""
    reviews = journal.all(Reviewed)
    return _view(journal, read_pool(reviews), reviews[-1].frontier if reviews else ())


def _view(journal: Journal, pool: Mapping[str, Member], frontier: Sequence[str]) -> RubricView:
    reviews, spends = journal.all(Reviewed), journal.spends.values()
    members = sorted(ranked(pool.values()), key=lambda m: (m.id not in frontier, _STATES.index(m.life.state)))
    own, total = sum(spend.rubric_tokens for spend in spends), sum(spend.tokens for spend in spends)
    return RubricView(
        criteria=tuple(_criterion(member, frontier, reviews, journal.all(Candidate)) for member in members),
        rounds=_rounds(reviews),
        refused=tuple(RefusedView(round=r.round, **dict(refusal)) for r in reviews for refusal in r.refused),
        tokens=own,
        share=own / total if total else None,
    )


def _criterion(
    member: Member, frontier: Sequence[str], reviews: Sequence[Reviewed], candidates: Sequence[Candidate]
) -> CriterionView:
    history = tuple(
        Moment(
            run=review.run,
            round=review.round,
            state=entry.life.state,
            frontier=member.id in review.frontier,
            utility=entry.measure.utility if entry.measure else None,
            violation_rate=float(statistics.trigger_rate(entry.measure.table)) if entry.measure else None,
        )
        for review in reviews
        for entry in review.entries
        if entry.id == member.id
    )
    view = CriterionView(
        **dict(member.criterion),
        state=member.life.state,
        reason=member.life.reason,
        pinned=member.pinned,
        frontier=member.id in frontier,
        rank=frontier.index(member.id) + 1 if member.id in frontier else None,
        born=history[0].round if history else None,
        history=history,
        edits=tuple(
            Answer(id=c.id, summary=c.summary, status=c.status, round=c.round, gain=c.gain)
            for c in candidates
            if member.id in c.criteria and c.valid
        ),
    )
    if member.measure is None:
        return view
    table = member.measure.table
    rates = (statistics.discrimination, statistics.coverage, statistics.validity, statistics.trigger_rate)
    figures = member.measure.model_dump(exclude={"table"}) | {r.__name__: round(float(r(table)), 4) for r in rates}
    return view.model_copy(update={"labels": table, **figures})


def _rounds(reviews: Sequence[Reviewed]) -> tuple[RoundView, ...]:
    views, first, previous = [], set[str](), set[str]()
    for review in reviews:
        first = first or set(review.frontier)
        views.append(
            RoundView(
                **review.model_dump(include=set(RoundView.model_fields)),
                overlap_first=_overlap(first, review.frontier),
                overlap_previous=_overlap(previous, review.frontier),
            )
        )
        previous = set(review.frontier)
    return tuple(views)


def _overlap(earlier: set[str], now: Collection[str]) -> float | None:
    return len(earlier.intersection(now)) / len(earlier.union(now)) if earlier else None
