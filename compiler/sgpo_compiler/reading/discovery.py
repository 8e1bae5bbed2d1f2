"""From files to the harness graph and its faults."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..declaration import Declaration
from ..files import Files
from ..objects import KINDS, ObjectDeclaration
from ..prose import placeholders
from ..settings import DEFAULT_SETTINGS, Settings
from .graph import Agent, Fault, Graph, HarnessObject, Skipped
from .harness import Harness

_FEW = 8


def discover(files: Files, settings: Settings = DEFAULT_SETTINGS) -> Graph:
    """Read the harness. None of the user's code is imported or run."""
    harness = Harness(files, settings)
    ids, topology = harness.ids, harness.topology
    faults = (*_dangling_routes(harness), *_unreachable(harness), *_missing_fields(harness))
    objects = tuple(_describe_object(harness, found) for found in harness.inventory.objects.values())
    mistakes = (Skipped("[[harness.hooks]]", mistake) for mistake in harness.inventory.mistakes)
    return Graph(
        agents=tuple(_describe(harness, agent, objects) for agent in harness.agents.values()),
        edges=tuple((ids[source], ids[target]) for source, target in topology.edges),
        skipped=(
            *(Skipped(*entry) for entry in sorted(harness.project.skipped.items())),
            *mistakes,
            *(Skipped("harness.protected", idle) for idle in harness.inventory.idle_protections(("agent", *KINDS))),
        ),
        faults=faults,
        entries=tuple(ids[key] for key in topology.entries),
        harness=harness,
        objects=objects,
        left_out=tuple(place for place in harness.left_out if all(found.file != place for found in objects)),
    )


def _describe(harness: Harness, agent: Declaration, objects: Sequence[HarnessObject]) -> Agent:
    instruction, lock = harness.instruction(agent), harness.lock(agent)
    reason = lock.message if lock else _sharing(harness, agent)
    by_profile = (found.name for found in objects if found.kind == "tool" and harness.id(agent) in found.agents)
    return Agent(
        id=harness.id(agent),
        name=agent.name,
        file=agent.file,
        dialect=agent.dialect,
        description=agent.description,
        instruction=instruction.text if instruction else None,
        instruction_file=instruction.file if instruction else None,
        editable=reason is None,
        reason=reason,
        inputs=agent.field_names("inputs"),
        outputs=agent.field_names("outputs"),
        tools=agent.tools or tuple(by_profile),
        placeholders=placeholders(harness.text(agent)),
        guard=agent.key in harness.guards,
        guessed=agent.guessed,
    )


def _sharing(harness: Harness, agent: Declaration) -> str | None:
    """Why an edit of this agent alone is refused, if others have its text."""
    others = harness.sharing(agent)
    if len(others) == 1 and harness.require(others[0]).guessed:
        return f"Its text is listed as {others[0]}. Edit that."
    fix = "Give it a text of its own, or name every agent that has it in one edit."
    return f"It shares its text with {', '.join(others)}. {fix}" if others else None


def _describe_object(harness: Harness, found: ObjectDeclaration) -> HarnessObject:
    lock = harness.inventory.lock(found)
    return HarnessObject(
        id=harness.inventory.ids[found.key],
        kind=found.kind,
        name=found.name,
        coordinate=found.coordinate,
        file=found.file,
        agents=tuple(harness.ids[key] for key in found.agents),
        text=found.text,
        editable=lock is None,
        reason=lock.message if lock else None,
        description=found.description,
        choices=found.values.choices if found.values else (),
    )


def _dangling_routes(harness: Harness) -> Iterator[Fault]:
    for key, agent in harness.agents.items():
        source = harness.ids[key]
        for name in dict.fromkeys(route.name for route in agent.routes if route.target is None):
            yield Fault("dangling-route", source, name, f"{source} routes to {name}, which is no known agent.")


def _unreachable(harness: Harness) -> Iterator[Fault]:
    topology = harness.topology
    for group, entry in zip(topology.groups, topology.entries, strict=True):
        apart = sum(not harness.agents[key].routes and not topology.callers[key] for key in group)
        # Where most of many agents stand alone, the folder is a collection to choose from, and no one harness.
        if apart < len(group) and apart <= max(_FEW, len(group) // 2):
            for key in group:
                # An agent that code starts by itself, a guardrail for one, needs no route.
                if key != entry and not topology.callers[key] and not harness.reference(harness.agents[key]):
                    yield Fault("unreachable", harness.ids[key], "", f"No route leads to {harness.ids[key]}.")


def _missing_fields(harness: Harness) -> Iterator[Fault]:
    for key, agent in harness.agents.items():
        for name in _unmet(harness, agent) if agent.unmet is None else agent.unmet:
            message = f"{harness.ids[key]} consumes {name}, which no agent before it produces."
            yield Fault("missing-field", harness.ids[key], name, message)


def _unmet(harness: Harness, agent: Declaration) -> list[str]:
    topology, key = harness.topology, agent.key
    if not agent.field_names("inputs") or key in topology.entries or not topology.callers[key]:
        return []
    upstream = [harness.agents[other] for other in topology.upstream(key)]
    if agent.contract("inputs").filled_by_caller and not any(other.field_names("outputs") for other in upstream):
        return []
    produced = {name for other in topology.preceding(key) for name in harness.agents[other].field_names("outputs")}
    from_task = {name for other in upstream if other.key in topology.entries for name in other.field_names("inputs")}
    return [name for name in agent.field_names("inputs") if name not in produced | from_task]
