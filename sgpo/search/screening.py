"""Reasons not to validate a candidate at all, and what it would take for it to enter the archive."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from sgpo.history.records import Candidate, RoundPlayed, Standing
from sgpo.replay.rollout import Rollout
from sgpo.search.candidates import snapshot_of
from sgpo.search.context import Search
from sgpo.search.parents import mends_graph
from sgpo_archive import TIE

_FEWEST, _MOST = 3, 6


def already_judged(search: Search, standing: Standing, candidate: Candidate, siblings: Iterable[Candidate]) -> str:
    """Why its snapshot needs no replay, if it has met today's tasks and scorer before and was no better than now."""
    bar = (standing.incumbent.score or 0) + search.config.epsilon + TIE
    for name, version in (("the incumbent", standing.incumbent), ("main", standing.base)):
        if candidate.tree == version.tree and (version.score or 0) <= bar:
            return f"It is the same snapshot as {name}."
    rounds = {p.round for p in search.journal.all(RoundPlayed) if p.standing.conditions == standing.conditions}
    earlier = (
        other
        for other in search.journal.all(Candidate)
        if other.round in rounds and other.status in ("rejected", "admitted")
        if all(score is None or score <= bar for score in (other.score, other.estimate))
    )
    twin = next((other for other in (*earlier, *siblings) if other.valid and other.tree == candidate.tree), None)
    return f"It is the same snapshot as {twin.id}." if twin else ""


def mends_nothing(search: Search, standing: Standing, candidate: Candidate, failures: Sequence[Rollout]) -> str:
    """Why it is out, if it does no better on the first few of `failures`, which are its parent's."""
    failures = failures[:_MOST]
    # Worked examples quote these very tasks, so mending them would show nothing.
    pointless = len(failures) < _FEWEST or candidate.operation == "examples" or candidate.author == "join"
    if pointless or not search.fits(len(failures) + len(search.validation_plan(standing))):
        return ""
    plan = [(failure.task, failure.seed) for failure in failures]
    again = search.scorebook.scores(snapshot_of(candidate), plan, f"{candidate.id} on its parent's failures")
    if any(again[failure.task.id][0] > failure.grade.score + TIE for failure in failures):
        return ""
    return f"It did no better on any of {len(failures)} optimization tasks that its parent failed."


def has_free_slot(search: Search, standing: Standing, candidate: Candidate) -> bool:
    """Whether it is scored on every validation task whatever it gains, to be kept as an elite."""
    config, elites, graph = search.config, standing.elites, search.runtime.project.graph
    if config.archive == "none":
        return False
    if mends_graph(candidate.category, graph(snapshot_of(candidate).tree), graph(candidate.parent.tree)):
        return True
    if search.frugal:
        return False
    unheld = config.archive == "random" or candidate.category not in elites.slots
    return unheld and (candidate.category not in elites.offered or len(elites.slots) < config.slots)


def slot_mark(search: Search, standing: Standing, candidate: Candidate) -> float:
    """The score of the elite whose place it could take, if the budget pays for such a contest."""
    holder = standing.elites.slots.get(candidate.category)
    return math.inf if holder is None or holder.score is None or search.frugal else holder.score
