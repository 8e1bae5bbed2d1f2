"""The order in which ADK runs a tree of agents, and so which agent can see which one's output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

from ...python.agents.routes import AgentLists
from ...python.analysis.sites import AgentSite
from ...topology import reach

SUB_AGENTS = "sub_agents"
_ORDERED = ("SequentialAgent", "LoopAgent")


def agent_class(site: AgentSite) -> str:
    return site.origin.rpartition(".")[2]


def is_llm(site: AgentSite) -> bool:
    return agent_class(site) in ("Agent", "LlmAgent")


def is_workflow(site: AgentSite) -> bool:
    return agent_class(site) in (*_ORDERED, "ParallelAgent")


class Flow:
    """The parents, children and callers of every ADK agent."""

    def __init__(self, lists: Mapping[AgentSite, AgentLists]) -> None:
        by_key = {site.key: site for site in lists}
        self.children: defaultdict[AgentSite, list[AgentSite]] = defaultdict(list)
        self.parents: defaultdict[AgentSite, list[AgentSite]] = defaultdict(list)
        self.callees: defaultdict[AgentSite, list[AgentSite]] = defaultdict(list)
        """Children, and agents that are used as tools."""
        self.callers: defaultdict[AgentSite, list[AgentSite]] = defaultdict(list)
        for site, own in lists.items():
            for link in own.links:
                if target := by_key.get(link.route.target or ""):
                    self.callees[site].append(target)
                    self.callers[target].append(site)
                    if link.holder.key == SUB_AGENTS:
                        self.children[site].append(target)
                        self.parents[target].append(site)
        self.follows: defaultdict[AgentSite, list[AgentSite]] = defaultdict(list)
        """For each step, the step before it, or the last agents within that."""
        for site in (site for site in lists if agent_class(site) in _ORDERED):
            for earlier, later in pairwise(self.children[site]):
                for step in self._ends(later, 0):
                    self.follows[step] += self._ends(earlier, -1)

    def below(self, site: AgentSite) -> list[AgentSite]:
        """The agent and all that it can start."""
        return reach(site, self.callees)

    def related(self, site: AgentSite) -> list[AgentSite]:
        """The agents that can share a session with this one."""
        return list(dict.fromkeys(other for top in reach(site, self.callers) for other in self.below(top)))

    def precedes(self, first: AgentSite, second: AgentSite) -> bool:
        """Whether a sequence gets to `first` in an earlier step than to `second`."""
        return any(first in self.below(step) for step in self._steps_before(second))

    def has_run(self, first: AgentSite, second: AgentSite) -> bool:
        """Whether `first` is certain to have answered by the time that `second` starts."""
        one_way_in = all(len(self.callers[site]) <= 1 for site in reach(second, self.callers))
        return one_way_in and any(first in self._certain(step) for step in self._steps_before(second))

    def _steps_before(self, site: AgentSite) -> Iterator[AgentSite]:
        for step in reach(site, self.callers):
            for parent in (parent for parent in self.parents[step] if agent_class(parent) in _ORDERED):
                yield from self.children[parent][: self.children[parent].index(step)]

    def _certain(self, site: AgentSite, depth: int = 0) -> list[AgentSite]:
        # A loop may be left early, and a model may transfer to a child without a word of its own.
        if not self.children[site]:
            return [site]
        if agent_class(site) not in ("SequentialAgent", "ParallelAgent") or depth > 16:
            return []
        return [leaf for child in self.children[site] for leaf in self._certain(child, depth + 1)]

    def _ends(self, site: AgentSite, index: int, depth: int = 0) -> list[AgentSite]:
        children = self.children[site] if is_workflow(site) and depth < 16 else []
        inner = [children[index]] if children and agent_class(site) in _ORDERED else children
        return [site, *(end for child in inner for end in self._ends(child, index, depth + 1))]
