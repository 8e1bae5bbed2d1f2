"""Which snapshot a round builds on."""

from __future__ import annotations

from sgpo.digests import derive_random
from sgpo.history.records import Candidate, RoundPlayed, Standing
from sgpo.search.admission import parent_slot
from sgpo.search.context import Search
from sgpo.search.permissions import level_of
from sgpo_archive import Elite
from sgpo_compiler import Graph


def choose_parent(search: Search, standing: Standing, round: int) -> str | None:
    """An elite's slot, or None for the incumbent."""
    promising = _half_mended(search, standing, round)
    if search.frugal and not promising:
        return None
    return parent_slot(round, standing.elites, derive_random("parent", search.seed, round), promising)


def mends_graph(category: str, graph: Graph, before: Graph) -> bool:
    return not category.endswith("remove-agent") and _loose_ends(graph) < _loose_ends(before)


def _half_mended(search: Search, standing: Standing, round: int) -> list[str]:
    """Elites that mend a fault of the graph at no loss. A repair that takes two edits gains nothing by one."""
    if search.config.sampling == "uniform":
        return []
    incumbent, graph = standing.incumbent, search.runtime.project.graph
    level = level_of(round, search.config, search.seed)
    levels = {played.round: played.level for played in search.journal.all(RoundPlayed)}
    tried = {c.parent.tree for c in search.journal.all(Candidate) if levels.get(c.round, 0) >= level}

    def promising(elite: Elite) -> bool:
        no_loss = elite.score is None or elite.score >= (incumbent.score or 0) - search.config.epsilon
        untried = elite.tree not in tried
        return untried and no_loss and mends_graph(elite.category, graph(elite.tree), graph(incumbent.tree))

    return [slot for slot, elite in standing.elites.slots.items() if promising(elite)]


def _loose_ends(graph: Graph) -> int:
    """Its faults, and the agents beside the first that no route leads to."""
    called = {target for _, target in graph.edges}
    return len(graph.faults) + max(0, sum(agent.id not in called for agent in graph.agents) - 1)
