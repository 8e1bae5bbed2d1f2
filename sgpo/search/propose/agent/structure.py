"""The requests that add agents, remove them and change routes.

Adding or removing an agent also moves routes, differently in each dialect. So each such request is compiled here, and
only the routes that then still differ become requests of their own.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sgpo_compiler import EditRefused, Request, RequestError, compile_edit, normalize_name
from sgpo_compiler.assistants import SKILL
from sgpo_compiler.declaration import Declaration
from sgpo_compiler.operations.add_skill import skills_folder
from sgpo_compiler.reading.harness import Harness

Edge = tuple[str, str]
"""The key of an agent, and the key or the name that it routes to."""
_WIRINGS = 8


@dataclass(frozen=True)
class Structure:
    requests: Sequence[Request]
    made: Harness
    """The base with the agents that can be added and removed."""
    keys: Mapping[str, str]
    """For each new agent, from its key in the edited files to its key in `made`."""
    unwired: Sequence[Declaration]
    """The new agents that no route joins to the others."""


def restructured(base: Harness, head: Harness) -> Structure:
    return _Rebuilding(base, head).run()


class _Rebuilding:
    def __init__(self, base: Harness, head: Harness) -> None:
        self._base, self._head, self._made = base, head, base
        self._keys: dict[str, str] = {}
        self._requests: list[Request] = []
        self._refused: set[str] = set()
        """The agents that do not come or go by these requests. The routes to, from and around them stay as they are."""

    def run(self) -> Structure:
        base, head = self._base, self._head
        pending = [agent for key, agent in head.agents.items() if key not in base.agents]
        if skills_folder(base):
            for skill in [a for a in pending if a.file.endswith(f"/{SKILL}") and not self._wirings(a)]:
                pending.remove(skill)
                self._add_skill(skill)
        while agent := self._next(pending):
            pending.remove(agent)
            self._add(agent)
        self._refused.update(agent.key for agent in pending)
        for key in (key for key in base.agents if key not in head.agents and key not in base.guesses):
            self._remove(key)
        return Structure((*self._requests, *self._routes()), self._made, self._keys, pending)

    def _next(self, pending: Sequence[Declaration]) -> Declaration | None:
        """One that a known agent leads to, if there is one, and else one that leads to a known agent."""
        wired = [(agent, wirings[0]) for agent in pending if (wirings := self._wirings(agent))]
        return min(wired, key=lambda entry: "after" not in entry[1])[0] if wired else None

    def _wirings(self, agent: Declaration) -> list[dict[str, str]]:
        head, topology = self._head, self._head.topology
        followers = [key for key, other in head.agents.items() if agent.key in other.follows]
        afters, befores = (
            [self._id(own) for key in keys if (own := self._keys.get(key, key)) in self._made.agents]
            for keys in ((*agent.follows, *topology.callers[agent.key]), (*followers, *topology.successors[agent.key]))
        )
        if not afters:
            return [{"before": before} for before in befores[:_WIRINGS]]
        between = [{"after": after, "before": before} for after in afters for before in befores if after != before]
        alone = [{"after": after} for after in afters]
        return ([*between, *alone] if followers else [*alone, *between])[:_WIRINGS]

    def _add(self, agent: Declaration) -> None:
        """With the wiring that leaves the fewest routes to change."""
        # A dialect may put the agent's name before its description, and would do so again.
        label, _, rest = agent.description.partition(": ")
        description = rest if rest and normalize_name(label) == normalize_name(agent.name) else agent.description
        content: dict[str, Any] = {"instruction": self._head.text(agent), "description": description}
        content["inputs"] = [vars(field) for field in agent.contract("inputs").fields]
        content["outputs"] = [vars(field) for field in agent.contract("outputs").fields]
        name = agent.name if agent.name.replace("-", "_") == normalize_name(agent.name) else normalize_name(agent.name)
        requests = [Request(operation="add-agent", targets=(name,), content=content | w) for w in self._wirings(agent)]
        options = []
        for request in requests:
            if made := self._compiled(request):
                keys = self._keys | {agent.key: next(key for key in made.agents if key not in self._made.agents)}
                options.append((len(_edges(made, {}) ^ _edges(self._head, keys)), request, made, keys))
        if options:
            _, request, self._made, self._keys = min(options, key=lambda option: option[0])
        else:
            request = requests[0]
            self._refused.add(agent.key)
        self._requests.append(request)

    def _add_skill(self, skill: Declaration) -> None:
        """Wherever the program put it, it is written where the harness's agent reads skills."""
        content = {"description": skill.description, "body": self._head.text(skill)}
        self._requests.append(Request(operation="add-skill", targets=(skill.name,), content=content))
        self._refused.add(skill.key)

    def _remove(self, key: str) -> None:
        request = Request(operation="remove-agent", targets=(self._id(key),))
        self._requests.append(request)
        if made := self._compiled(request):
            self._made = made
        else:
            self._refused.add(key)

    def _routes(self) -> Iterator[Request]:
        """New routes come first, so that no agent is cut off on the way."""
        have, wanted = _edges(self._made, {}), _edges(self._head, self._keys)
        both, refused = have | wanted, self._refused
        around = {(a, d) for a, b in both if b in refused for c, d in both if c == b}
        # A route that was left behind to an agent that has gone leads nowhere, and is no new route.
        gone = {agent.name for key, agent in self._base.agents.items() if key not in self._head.agents}
        for connect, edges in ((True, wanted - have), (False, have - wanted)):
            for source, target in sorted(edges - around):
                if refused.isdisjoint((source, target)) and source != target and target not in gone:
                    targets = self._id(source), self._id(target)
                    yield Request(operation="route", targets=targets, content={"connect": connect})

    def _id(self, key: str) -> str:
        return self._made.ids.get(key, key)

    def _compiled(self, request: Request) -> Harness | None:
        try:
            return self._made.patched(compile_edit(self._made.project.files, request, self._made.settings))
        except (EditRefused, RequestError):
            return None


def _edges(harness: Harness, keys: Mapping[str, str]) -> set[Edge]:
    ends = ((key, route.target or route.name) for key, agent in harness.agents.items() for route in agent.routes)
    return {(keys.get(source, source), keys.get(target, target)) for source, target in ends}
