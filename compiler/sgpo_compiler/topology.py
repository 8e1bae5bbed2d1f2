"""Who routes to whom, which agents form one harness, and where each harness starts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TypeVar

from .declaration import Declaration

T = TypeVar("T")
_LEADER = re.compile(r"triage|orchestr|rout(er|ing)|coordinat|supervis|manager|(?<![a-z])(main|root|entry|lead)", re.I)


class Topology:
    """The routes between agents, as a graph of their keys."""

    def __init__(self, agents: Mapping[str, Declaration]) -> None:
        self._agents = agents
        self.successors = {
            key: list(dict.fromkeys(route.target for route in agent.routes if route.target and route.target in agents))
            for key, agent in agents.items()
        }
        self.edges = [(source, target) for source, targets in self.successors.items() for target in targets]
        self.callers: dict[str, list[str]] = {key: [] for key in agents}
        for source, target in self.edges:
            if source != target:
                self.callers[target].append(source)

    def upstream(self, key: str) -> list[str]:
        return reach(key, self.callers)[1:]

    def earlier_siblings(self, key: str) -> list[str]:
        """The agents that a caller of this one lists ahead of it."""
        listed = (self.successors[caller] for caller in self.callers[key])
        return list(dict.fromkeys(other for others in listed for other in others[: others.index(key)]))

    def preceding(self, key: str) -> list[str]:
        """The agents that can have run before this one: those upstream, and earlier siblings with all they call."""
        upstream = self.upstream(key)
        siblings = {other for own in (key, *upstream) for other in self.earlier_siblings(own)}
        onward = {**self.successors, key: []}
        reached = (other for sibling in sorted(siblings) for other in reach(sibling, onward))
        return [other for other in dict.fromkeys([*upstream, *reached]) if other != key]

    def nearest(self, key: str) -> list[str]:
        """The other agents of the same harness, those that are fewest routes away first."""
        ordered = [*reach(key, self._neighbours), *next((group for group in self.groups if key in group), ())]
        return list(dict.fromkeys(ordered))[1:]

    @cached_property
    def groups(self) -> list[list[str]]:
        """Agents that routes or a common folder hold together. Guesses are a group only where there is no other."""
        links = {key: list(others) for key, others in self._neighbours.items()}
        folders: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for key, agent in self._agents.items():
            folder = folders[agent.dialect, agent.group]
            if folder:
                links[key].append(folder[-1])
                links[folder[-1]].append(key)
            folder.append(key)
        groups: list[list[str]] = []
        placed = {key for key, agent in self._agents.items() if agent.guessed}
        placed = placed if len(placed) < len(self._agents) else set()
        for key in self._agents:
            if key not in placed:
                members = set(reach(key, links))
                placed |= members
                groups.append([member for member in self._agents if member in members])
        return groups

    @cached_property
    def entries(self) -> list[str]:
        """The most plausible entry agent of each group."""
        return [max(group, key=self._plausibility) for group in self.groups]

    def as_plausible(self, entry: str) -> list[str]:
        """The agents of an entry's group that are as likely to be its entry."""
        group = next(group for group in self.groups if entry in group)
        return [key for key in group if self._plausibility(key) == self._plausibility(entry)]

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        return {key: self.successors[key] + self.callers[key] for key in self._agents}

    def _plausibility(self, key: str) -> tuple[int, ...]:
        leads, uncalled = bool(_LEADER.search(self._agents[key].name)), not self.callers[key]
        return leads and uncalled, len(reach(key, self.successors)), uncalled, leads, len(self.successors[key])


def reach(start: T, links: Mapping[T, Iterable[T]]) -> list[T]:
    """`start`, then all that links lead to from it, the nearest first."""
    order, seen = [start], {start}
    for key in order:
        fresh = [other for other in dict.fromkeys(links[key]) if other not in seen]
        seen.update(fresh)
        order += fresh
    return order
