"""route: one edge, added or removed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar

from pydantic import StrictBool

from ..declaration import Declaration, Part
from ..editing.changes import Changes, edge_label
from ..editing.draft import Draft
from ..errors import Violation
from ..reading.harness import Harness
from .base import Content, Offer, Operation, Order

_NEAREST = 8
"""New routes offered from each agent. All pairs of a large harness would drown every other request."""


class RouteContent(Content):
    connect: StrictBool


class Route(Operation[RouteContent]):
    name = "route"
    scopes: ClassVar[Mapping[int, str]] = {2: "structure"}
    coordinate = "action"
    parts: ClassVar[frozenset[Part]] = frozenset()
    content = RouteContent
    summary = "Route {first} to {last}"
    purpose = "Lets the first agent hand over to the second, or stops that."
    example = '{"connect": true}'

    def describe(self, targets: Sequence[str], content: Mapping[str, Any]) -> str:
        if content.get("connect") is False:
            return f"Stop routing {targets[0]} to {targets[-1]}"
        return super().describe(targets, content)

    def offers(self, harness: Harness) -> Iterator[Offer]:
        topology = harness.topology
        for key, source in harness.agents.items():
            for target in dict.fromkeys(route.target or route.name for route in source.routes):
                routes = [route for route in source.routes if (route.target or route.name) == target]
                if target != key and harness.can_disconnect(source, routes):
                    yield (harness.ids[key], harness.ids.get(target, target)), {"connect": False}
            others = [other for other in topology.nearest(key) if other not in topology.successors[key]]
            # An agent that no route leads to is the likeliest to need one, above all from the entry.
            uncalled = [other for other in others if not topology.callers[other] and other not in topology.entries]
            limit = max(_NEAREST, len(uncalled)) if key in topology.entries else _NEAREST
            candidates = (harness.agents[other] for other in dict.fromkeys(uncalled + others))
            for other in islice((other for other in candidates if harness.can_connect(source, other)), limit):
                yield (harness.ids[key], harness.id(other)), {"connect": True}

    def apply(self, draft: Draft, targets: tuple[str, ...], content: RouteContent) -> None:
        source = draft.base.require(targets[0])
        if content.connect:
            draft.connect(source.key, draft.key(targets[1]))
        else:
            draft.disconnect(source.key, _destination(draft.base, source, targets[1]))

    def requested(self, changes: Changes, request: Order) -> list[str]:
        source = changes.base.require(request.targets[0])
        target = _destination(changes.base, source, request.targets[1])
        return [edge_label(changes.label[source.key], changes.label.get(target, target))]

    def misfits(self, changes: Changes, request: Order) -> Iterator[Violation]:
        [label] = self.requested(changes, request)
        connected = label in changes.new_edges
        if request.content.get("connect", connected) != connected:
            yield Violation("operation", f"The edit {'adds' if connected else 'removes'} {label}, against the request.")


def _destination(harness: Harness, source: Declaration, target: str) -> str:
    """The target's key, or its name if the route leads nowhere."""
    dangling = any(route.target is None and route.name == target for route in source.routes)
    return target if dangling else harness.require(target).key
