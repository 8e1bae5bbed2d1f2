"""Reasons not to validate a candidate at all, and what it would take for it to enter the archive."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

from sgpo.ledger.records import Candidate, Replayed, Standing
from sgpo.replay.rollout import Rollout
from sgpo.search.context import Search
from sgpo.search.diagnose.experience import varied_failures
from sgpo.search.select.parents import lowest_parent_score, mends_graph
from sgpo_archive import TIE

_FEWEST, _HALF = 6, 4


def already_judged(search: Search, standing: Standing, candidate: Candidate, siblings: Iterable[Candidate]) -> str:
    """Why its snapshot needs no replay, if it has met today's tasks and scorer before and was no better than now."""
    bar = math.inf if search.config.unit else (standing.incumbent.score or 0) + search.least_gain(standing) + TIE
    for name, version in (("the incumbent", standing.incumbent), ("main", standing.base)):
        if candidate.tree == version.tree and (version.score or 0) <= bar:
            return f"It is the same snapshot as {name}."
    rounds = set(search.journal.rounds_like(standing))
    earlier = (
        other
        for other in search.journal.all(Candidate)
        if other.tree == candidate.tree
        and other.round in rounds
        and any(score is not None and score <= bar for score in (other.score, other.estimate))
        and not _only_crashed(search, other)
    )
    twin = next((other for other in (*earlier, *siblings) if other.valid and other.tree == candidate.tree), None)
    return f"It is the same snapshot as {twin.id}." if twin else ""


def _only_crashed(search: Search, candidate: Candidate) -> bool:
    """That more often shows a broken machine than a bad edit."""
    replays = (replay for replay in search.journal.all(Replayed) if replay.commit == candidate.commit)
    return {row.crashed for replay in replays for row in replay.rollouts} == {True}


def screening_rejection(
    search: Search, standing: Standing, candidate: Candidate, failed: Sequence[Rollout], cited: Collection[str]
) -> str:
    """Why it is out, if it does no better on a few of its parent's failures: half `cited`, and half of all sorts."""
    failures = varied_failures(failed, (), search.seed)
    aimed = [failure for failure in failures if failure.task.id in cited][:_HALF]
    chosen = [*aimed, *(failure for failure in failures if failure not in aimed)][: 2 * _HALF]
    thin = len(chosen) < _FEWEST or 0 < len(aimed) < _HALF
    # An edit that is proposed again has met these tasks already.
    pointless = any(c.tree == candidate.tree for c in search.journal.all(Candidate))
    if thin or pointless or search.config.unit or not search.fits(len(chosen) + len(search.validation_plan(standing))):
        return ""
    for before in (chosen[:_HALF], chosen[_HALF:]):
        plan, label = [(failure.task, failure.seed) for failure in before], f"{candidate.id} on its parent's failures"
        if any(map(_better, search.scorebook.rollouts(candidate.snapshot, plan, label), before)):
            return ""
    return f"It did no better on any of {len(chosen)} optimization tasks that its parent failed."


def _better(after: Rollout, before: Rollout) -> bool:
    mended = any(after.checks.get(name) for name, passed in before.checks.items() if not passed)
    return mended or after.grade.score > before.grade.score + TIE


def has_free_slot(search: Search, standing: Standing, candidate: Candidate) -> bool:
    """Whether it is scored on every validation task whatever it gains, to be kept as an elite."""
    config, elites, graph = search.config, standing.elites, search.runtime.project.graph
    if config.archive == "none":
        return False
    if mends_graph(candidate.category, graph(candidate.snapshot.tree), graph(candidate.parent.tree)):
        return True
    if search.frugal:
        return False
    unheld = config.archive == "random" or candidate.category not in elites.slots
    return unheld and (candidate.category not in elites.offered or len(elites.slots) < config.slots)


def slot_mark(search: Search, standing: Standing, candidate: Candidate) -> float:
    """The score of the elite whose place it could take, if the budget pays for such a contest."""
    holder = standing.elites.slots.get(candidate.category)
    if holder is None or holder.score is None or search.frugal:
        return math.inf
    return max(holder.score, lowest_parent_score(search, standing) - search.least_gain(standing))
