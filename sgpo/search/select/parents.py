"""Which snapshot a round builds on."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sgpo.digests import derive_random
from sgpo.ledger.records import Candidate, RoundPlayed, Standing, Version
from sgpo.search.context import Search
from sgpo.search.propose.permissions import level_of
from sgpo.search.select.admission import parent_slot
from sgpo_archive import TIE, Elite
from sgpo_compiler import Graph


@dataclass(frozen=True)
class Parent:
    name: str
    """As `RoundPlayed.parent` has it."""
    version: Version


def choose_parent(search: Search, standing: Standing, round: int) -> tuple[Standing, Parent]:
    """The parent, and the standing with its score if that had to be measured again."""
    if not search.config.unit and (revised := _near_miss(search, standing)):
        return standing, Parent(revised.id, revised.version)
    slot = choose_slot(search, standing, round)
    if slot is None:
        return standing, Parent("incumbent", standing.incumbent)
    standing = search.rescored(standing, slot)
    return standing, Parent(slot, Version.of(standing.elites.slots[slot]))


def _near_miss(search: Search, standing: Standing) -> Candidate | None:
    """A planned edit of the incumbent that gained in the last round, though too little. Its own failures show why."""
    last = next(reversed(search.rounds_played()), None)
    if last is None or last.admitted or last.parent != "incumbent" or last.planner not in ("model", "agent"):
        return None
    if last.standing.incumbent.tree != standing.incumbent.tree:
        return None
    own = [c for c in search.candidates() if c.round == last.round and c.author == last.planner and c.tree]
    mark = (standing.incumbent.score or 0) + TIE
    promising = [c for c in own if c.version.score is not None and c.version.score > mark]
    allowed = [c for c in promising if search.journal.vetoes.keys().isdisjoint(c.edits)]
    return max(allowed, key=lambda candidate: candidate.version.score or 0, default=None)


def choose_slot(search: Search, standing: Standing, round: int) -> str | None:
    """An elite's slot, or None for the incumbent."""
    slots = list(standing.elites.slots)
    if search.config.sampling == "weighted":
        slots = _half_mended(search, standing, round) or ([] if search.frugal else _rivals(search, standing))
    return parent_slot(round, standing.elites, derive_random("parent", search.seed, round), slots) if slots else None


def lowest_parent_score(search: Search, standing: Standing) -> float:
    """The child of an elite further behind than this seldom beats the incumbent."""
    if search.config.sampling == "uniform":
        return -math.inf
    return (standing.incumbent.score or 0) - 2 * search.least_gain(standing) - TIE


def mends_graph(category: str, graph: Graph, before: Graph) -> bool:
    return not category.endswith("remove-agent") and _loose_ends(graph) < _loose_ends(before)


def _rivals(search: Search, standing: Standing) -> list[str]:
    """Elites that have an edit which the incumbent lacks, and are near it or due to be rescored."""
    lowest, own = lowest_parent_score(search, standing), set(standing.incumbent.edits)
    return [
        slot
        for slot, elite in standing.elites.slots.items()
        if not own.issuperset(elite.edits) and (elite.score is None or elite.score >= lowest)
    ]


def _half_mended(search: Search, standing: Standing, round: int) -> list[str]:
    """Elites that mend a fault of the graph at no loss. A repair that takes two edits gains nothing by one."""
    incumbent, graph = standing.incumbent, search.runtime.project.graph
    level = level_of(round, search.runtime.project.config, search.seed)
    levels = {played.round: played.level for played in search.journal.all(RoundPlayed)}
    written = (candidate for candidate in search.journal.all(Candidate) if candidate.author != "join")
    tried = {c.parent.tree for c in written if levels.get(c.round, 0) >= level}

    def promising(elite: Elite) -> bool:
        no_loss = elite.score is None or elite.score >= (incumbent.score or 0) - search.least_gain(standing)
        untried = elite.tree not in tried
        return untried and no_loss and mends_graph(elite.category, graph(elite.tree), graph(incumbent.tree))

    return [slot for slot, elite in standing.elites.slots.items() if promising(elite)]


def _loose_ends(graph: Graph) -> int:
    """Its faults, and the agents beside the first that no route leads to."""
    called = {target for _, target in graph.edges}
    return len(graph.faults) + max(0, sum(agent.id not in called for agent in graph.agents) - 1)
