"""The pool as people read it: in `sgpo rubric`, in the report and in a pull request.

An edit answers the criteria that it was written against, and each named check that it mended: the validation tasks
that got better on the check outnumber those that got worse by two standard deviations of chance, which takes at least
four. None of this steers the search.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing

from sgpo.cache import Cache
from sgpo.errors import InputError
from sgpo.ledger.journal import Journal, workspace_journal
from sgpo.ledger.mending import Change
from sgpo.ledger.records import Candidate, Criterion, CriterionState, Frozen, Reviewed, Table
from sgpo.ledger.weaknesses import Weaknesses
from sgpo.project.project import Directory, Workspace
from sgpo.rubric import statistics, texts
from sgpo.rubric.pool import Member, frontier_of, is_named, ranked, read_pool, unknown_names, with_config_applied
from sgpo.text import one_line
from sgpo_compiler import suggest

_STATES = ("active", "probation", "dormant", "retired")


class CriterionRound(Frozen):
    """A criterion's state after one round."""

    run: int
    round: int
    state: CriterionState
    frontier: bool
    utility: float | None
    violation_rate: float | None
    """Violated over all labelled traces. None if the round gave it no label."""


class CriterionEdit(Frozen):
    """An edit that was aimed at a criterion, or fixed it."""

    id: str
    summary: str
    status: str
    round: int
    gain: float | None
    validation: Change | None = None


class CriterionView(Criterion):
    state: CriterionState
    reason: str
    pinned: bool
    frontier: bool
    steers: bool
    """Whether edits are aimed at it from outside the frontier."""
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
    history: tuple[CriterionRound, ...]
    edits: tuple[CriterionEdit, ...]
    """The valid candidates that were written against it, or mended it."""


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
    outside: dict[str, tuple[CriterionEdit, ...]]
    """Named checks that never entered the pool, with the edits that mended them."""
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
            pool = texts.with_cached_texts(pool, cache)
    pool = with_config_applied(pool, config.rubric, workspace.secrets())
    frontier = [] if config.rubric_mode == "pool" else [member.id for member in frontier_of(pool)]
    update: dict[str, object] = {"mode": config.rubric_mode, "unknown": tuple(unknown_names(config.rubric, pool))}
    if id is not None:
        wanted = {key: member for key, member in pool.items() if is_named(key, [id])}
        if not wanted:
            raise InputError(f"There is no criterion {id!r}. {suggest(id, [one_line(key) for key in pool])}")
        pool, update = wanted, update | {"outside": {}}
    return _view(journal, pool, frontier).model_copy(update=update)


def rubric_view(journal: Journal) -> RubricView:
    """The pool as the ledger alone has it, without any text from the local cache."""
    reviews = journal.all(Reviewed)
    return _view(journal, read_pool(reviews), reviews[-1].frontier if reviews else ())


def _view(journal: Journal, pool: Mapping[str, Member], frontier: Sequence[str]) -> RubricView:
    reviews, spends = journal.all(Reviewed), journal.spends.values()
    members = sorted(ranked(pool.values()), key=lambda m: (m.id not in frontier, _STATES.index(m.life.state)))
    own, total = sum(spend.rubric_tokens for spend in spends), sum(spend.tokens for spend in spends)
    answers = _edits_by_criterion(journal)
    return RubricView(
        criteria=tuple(_criterion(member, frontier, reviews, answers.get(member.id, ())) for member in members),
        outside={id: edits for id, edits in answers.items() if id not in pool},
        rounds=_rounds(reviews),
        refused=tuple(RefusedView(round=r.round, **dict(refusal)) for r in reviews for refusal in r.refused),
        tokens=own,
        share=own / total if total else None,
    )


def _edits_by_criterion(journal: Journal) -> dict[str, tuple[CriterionEdit, ...]]:
    answers, weaknesses = defaultdict(list), Weaknesses(journal)
    for c in (candidate for candidate in journal.all(Candidate) if candidate.valid):
        for weakness in weaknesses.of(c):
            own = c.model_dump(include=set(CriterionEdit.model_fields))
            answers[weakness.criterion].append(CriterionEdit(**own, validation=weakness.validation))
    return {id: tuple(edits) for id, edits in answers.items()}


def _steers(member: Member) -> bool:
    table = member.measure.table if member.measure else Table()
    return member.life.state == "probation" and table.a > 0 and statistics.one_sided(table)


def _reason(member: Member) -> str:
    if member.life.state != "probation":
        return member.life.reason
    if _steers(member):
        return "every trace that it applies to failed, so P is 0; edits are aimed at it all the same"
    return "it does not predict failure yet" if member.measure else "it has no label yet"


def _criterion(
    member: Member, frontier: Sequence[str], reviews: Sequence[Reviewed], edits: tuple[CriterionEdit, ...]
) -> CriterionView:
    history = tuple(
        CriterionRound(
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
        reason=_reason(member),
        pinned=member.pinned,
        frontier=member.id in frontier,
        steers=_steers(member),
        rank=frontier.index(member.id) + 1 if member.id in frontier else None,
        born=history[0].round if history else None,
        history=history,
        edits=edits,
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
