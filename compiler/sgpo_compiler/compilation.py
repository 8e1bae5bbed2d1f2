"""From a request to a patch, and the list of requests that would give one."""

from __future__ import annotations

from collections.abc import Set

from .checker.verdict import check_changes
from .coordinates import Coordinate
from .editing.changes import Changes
from .editing.draft import Draft
from .errors import EditRefused, refusal
from .files import Files, Patch
from .operations import OPERATIONS
from .reading.graph import Graph
from .reading.harness import Harness
from .request import Request, parse_request
from .settings import DEFAULT_SETTINGS, Settings


def compile_edit(files: Files, request: Request, settings: Settings = DEFAULT_SETTINGS) -> Patch:
    """The smallest patch that makes the edit. It passes `check_edit`, except perhaps for size and copied text."""
    request = parse_request(request)
    operation = OPERATIONS[request.operation]
    content = operation.parse(request.content)
    draft = Draft(Harness(files, settings).as_seen_by(target for step in request.steps for target in step.targets))
    operation.apply(draft, request.targets, content)
    patch = draft.finish()
    if not patch:
        raise refusal("no-change", "The edit changes nothing: the harness already is as requested.")
    *_, violations = check_changes(Changes(draft.base, draft.harness), request)
    if violations:
        raise EditRefused(violations)
    return patch


def feasible(graph: Graph) -> tuple[Request, ...]:
    """The requests that compile once they have suitable content."""
    offered = (
        Request(operation=name, targets=targets, content=content)
        for name, operation in OPERATIONS.items()
        for targets, content in operation.offers(graph.harness)
    )
    guards = {agent.id for agent in graph.agents if agent.guard}
    return tuple(request for request in offered if spares_guards(request, guards))


def spares_guards(request: Request, guards: Set[str]) -> bool:
    """Whether the request leaves guards alone. Adding a route to one is allowed."""
    connects = bool(request.content.get("connect")) and request.targets[0] not in guards
    return connects or guards.isdisjoint(request.targets)


def coordinates_of(request: Request, graph: Graph) -> tuple[Coordinate, ...]:
    """The coordinates that a request touches, in the order of its steps."""
    found = (OPERATIONS[step.operation].coordinates(graph.harness, step) for step in request.steps)
    return tuple(dict.fromkeys(coordinate for some in found for coordinate in some))
