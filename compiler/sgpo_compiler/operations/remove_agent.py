"""remove-agent: an agent and every reference to it go, and its callers are joined to its successors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import ClassVar

from ..declaration import Declaration, Part
from ..editing.changes import Changes, edge_label
from ..editing.draft import Draft
from ..errors import Violation, refusal
from ..reading.harness import Harness
from .base import Content, Operation, Order


class RemoveAgent(Operation[Content]):
    name = "remove-agent"
    scopes: ClassVar[Mapping[int, str]] = {1: "structure"}
    coordinate = "action"
    parts: ClassVar[frozenset[Part]] = frozenset()
    content = Content
    removes = True
    can_save = True
    summary = "Remove the agent {first}"
    purpose = "Removes an agent, and joins the routes around it."
    example = "{}"

    def suits(self, harness: Harness, agent: Declaration) -> bool:
        return agent.key not in harness.topology.entries and _obstacle(harness, agent) is None

    def apply(self, draft: Draft, targets: tuple[str, ...], content: Content) -> None:
        agent = draft.base.require(targets[0])
        if obstacle := _obstacle(draft.base, agent):
            raise refusal(obstacle.kind, f"{targets[0]} cannot be removed. {obstacle.message}")
        joins = {} if draft.base.dialect(agent).wires_itself else _joins(draft.base, agent.key)
        for caller, successors in joins.items():
            if not all(route.holds_target for route in draft.routes(caller, agent.key)):
                draft.disconnect(caller, agent.key, instead=next(iter(successors), None))
            for successor in successors:
                draft.connect(caller, successor)
        draft.remove_agent(agent.key)

    def requested(self, changes: Changes, request: Order) -> Iterator[str]:
        key = changes.base.require(request.targets[0]).key
        yield changes.label[key]
        yield from (label for label, found in changes.old_edges.items() if key in (found.source, found.target))
        optional = changes.base.dialect(changes.base.agents[key]).wires_itself
        for caller, successors in _joins(changes.base, key).items():
            joins = (edge_label(changes.label[caller], changes.label[successor]) for successor in successors)
            yield from (label for label in joins if not optional or label in changes.edges)

    def misfits(self, changes: Changes, request: Order) -> Iterator[Violation]:
        if changes.base.require(request.targets[0]).key not in changes.removed or changes.added:
            yield Violation("operation", f"remove-agent must remove {request.targets[0]} and add no agent.")
        elif not changes.head.agents:
            yield Violation("operation", "remove-agent may not remove the last agent.")


def _joins(harness: Harness, key: str) -> dict[str, list[str]]:
    """For each caller, the successors that it cannot reach directly yet."""
    successors = harness.topology.successors
    return {
        caller: [other for other in successors[key] if other not in (key, caller, *successors[caller])]
        for caller in harness.topology.callers[key]
    }


def _obstacle(harness: Harness, agent: Declaration) -> Violation | None:
    if lock := harness.protection(agent):
        return lock
    if len(harness.agents) == 1:
        return Violation("operation", "It is the last agent.")
    if user := harness.reference(agent):
        kind = "protected" if harness.settings.protects_file(user) else "reference"
        return Violation(kind, f"{user} uses it. Remove that use by hand first.")
    if not harness.dialect(agent).can_remove_agent(harness.project, agent):
        return Violation("not-editable", "Its declaration is of a shape that sgpo cannot take out cleanly.")
    if harness.dialect(agent).wires_itself:
        return None
    for key, successors in _joins(harness, agent.key).items():
        caller = harness.agents[key]
        routes = [route for route in caller.routes if route.target == agent.key and not route.holds_target]
        joinable = all(harness.can_connect(caller, harness.agents[other]) for other in successors)
        if not joinable or not harness.can_disconnect(caller, routes):
            protected = harness.protection(caller) or any(harness.settings.protects_file(r.span.file) for r in routes)
            message = f"The routes of {harness.id(caller)} would have to change, and they cannot."
            return Violation("protected" if protected else "not-editable", message)
    return None
