"""add-agent: a new agent in its neighbour's style, wired in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import ClassVar

from ..declaration import Declaration, NewAgent, Part, Side
from ..editing.changes import Changes, edge_label
from ..editing.draft import Draft, placeholder_violations
from ..errors import EditRefused, Violation, refusal
from ..names import normalize_name
from ..prose import with_rule
from ..reading.harness import Harness
from .base import Content, Offer, Operation, Order, Prose, Text
from .fields import FieldContent, sentence


class AddAgentContent(Content):
    instruction: Prose
    after: str | None = None
    before: str | None = None
    description: Text = ""
    inputs: tuple[FieldContent, ...] = ()
    outputs: tuple[FieldContent, ...] = ()


class AddAgent(Operation[AddAgentContent]):
    name = "add-agent"
    scopes: ClassVar[Mapping[int, str]] = {1: "structure"}
    coordinate = "action"
    parts: ClassVar[frozenset[Part]] = frozenset()
    content = AddAgentContent
    names_target = True
    wiring = ("after", "before")
    summary = "Add the agent {first}"
    purpose = "Adds an agent at the given place."
    ask = (
        "Give its instruction, and a description of one sentence. Leave inputs and outputs empty unless its "
        "neighbours have fields."
    )
    example = '{"instruction": "Find a source for each idea.", "after": "idea", "before": "validate"}'

    def offers(self, harness: Harness) -> Iterator[Offer]:
        taken = _taken(harness)
        name = next(name for n in count(1) if (name := "helper" if n == 1 else f"helper_{n}") not in taken)
        for after, before in _places(harness, name):
            yield (name,), {"after": harness.ids[after], **({"before": harness.ids[before]} if before else {})}

    def apply(self, draft: Draft, targets: tuple[str, ...], content: AddAgentContent) -> None:
        name = normalize_name(targets[0])
        after, before = (draft.key(target) if target else None for target in (content.after, content.before))
        if name in _taken(draft.base):
            raise refusal("name-taken", f"There already is an agent named {name}. Choose another name.")
        if violations := placeholder_violations(name, "", content.instruction):
            raise EditRefused(violations)
        inputs, outputs = (
            tuple({entry.name: entry.field for entry in side}.values()) for side in (content.inputs, content.outputs)
        )
        if after and (lock := draft.base.protection(draft.agent(after))):
            raise refusal(lock.kind, f"{content.after} cannot be given a route. {lock.message}")
        neighbour = after or before or _any_neighbour(draft.base, name)
        dialect = draft.base.dialect(draft.agent(neighbour))
        if "_" not in targets[0]:
            name = name.replace("_", dialect.word_separator(draft.base.project, draft.agent(neighbour)))
        new = NewAgent(name, content.instruction, " ".join(content.description.split()), inputs, outputs)
        if dialect.wires_itself:
            after, before = _ends(draft.base, after or (None if before else neighbour), before)
            _state_undeclared(draft, draft.add_agent(after or neighbour, replace(new, before=before)), new)
            return
        sequence = _sequence(draft.base, after, before)
        key = draft.add_agent(sequence or neighbour, new)
        _state_undeclared(draft, key, new)
        if sequence and before:
            draft.insert_step(sequence, key, before)
            return
        if before:
            draft.connect(key, before)
        if after and before:
            draft.disconnect(after, before, instead=key)
        if after:
            draft.connect(after, key)

    def requested(self, changes: Changes, request: Order) -> Iterator[str]:
        wanted = normalize_name(request.targets[0])
        key = next((key for key in changes.added if normalize_name(changes.head.agents[key].name) == wanted), None)
        name = changes.label[key] if key else wanted
        yield name
        named = (request.content.get(end) for end in ("after", "before"))
        keys = _ends(changes.base, *(changes.base.require(target).key if target else None for target in named))
        if sequence := _sequence(changes.base, *keys):
            yield edge_label(changes.label[sequence], name)
            return
        after, before = ([changes.label[end]] if end else [] for end in keys)
        if not after and not before and key:
            # The request leaves the wiring open, so the edit's own routes to and from the new agent count.
            topology = changes.head.topology
            after, before = ([changes.label[k] for k in ends[key]] for ends in (topology.callers, topology.successors))
            yield from (edge_label(a, b) for a in after for b in before if edge_label(a, b) in changes.edges)
        else:
            yield from (edge_label(a, b) for a in after for b in before if edge_label(a, b) in changes.old_edges)
        wiring = [*(edge_label(source, name) for source in after), *(edge_label(name, target) for target in before)]
        yield from (label for label in wiring if label not in changes.old_edges)

    def misfits(self, changes: Changes, request: Order) -> Iterator[Violation]:
        if not changes.added or changes.removed:
            yield Violation("operation", "add-agent must declare a new agent and keep every existing one.")
        for label in changes.edges:
            found = changes.new_edges.get(label)
            if found and found.source not in changes.added and found.target not in changes.added:
                yield Violation("extra-target", f"{label} was added and does not touch the new agent.")


def _places(harness: Harness, name: str) -> Iterator[tuple[str, str | None]]:
    """The keys of each `after` and `before` that a new agent can have."""
    project = harness.project

    def has_room(agent: Declaration) -> bool:
        return not harness.protection(agent) and harness.dialect(agent).can_add_agent(project, agent, name)

    for key, after in harness.agents.items():
        for earlier in after.follows:
            if (sequence := _sequence(harness, earlier, key)) and has_room(harness.agents[sequence]):
                yield earlier, key
        if not has_room(after):
            continue
        dialect = harness.dialect(after)
        if dialect.wires_itself:
            yield from ((key, place) for place in dialect.places(project, after))
            continue
        yield key, None
        for before in (harness.agents[successor] for successor in harness.topology.successors[key]):
            routes = [route for route in after.routes if route.target == before.key]
            movable = harness.can_disconnect(after, routes) and harness.can_connect(after, before)
            if movable and dialect.can_insert_agent(project, after, before):
                yield key, before.key


def _sequence(harness: Harness, after: str | None, before: str | None) -> str | None:
    """The agent that runs these two as consecutive steps."""
    if after is None or before is None or after not in harness.agents[before].follows:
        return None
    callers = harness.topology.callers
    return next((key for key in callers[before] if key in callers[after]), None)


def _ends(harness: Harness, after: str | None, before: str | None) -> tuple[str | None, str | None]:
    """Both ends. Where routes follow from an order, one end implies the other."""
    given = after or before
    if given is None or not (dialect := harness.dialect(harness.agents[given])).wires_itself:
        return after, before
    if after is None:
        callers = (harness.agents[key] for key in harness.topology.callers[given])
        after = next((caller.key for caller in callers if before in dialect.places(harness.project, caller)), None)
    places = dialect.places(harness.project, harness.agents[after]) if after else ()
    if not places:
        raise refusal("not-editable", f"There is no place for an agent next to {harness.ids[given]}. Choose another.")
    if before and before not in places:
        possible = " or ".join(harness.ids[place] if place else "nothing" for place in places)
        raise refusal("not-editable", f"An agent after {harness.ids[given]} can come only before {possible}.")
    return after, before or places[0]


def _taken(harness: Harness) -> set[str]:
    return {normalize_name(agent.name) for agent in harness.agents.values()}


def _any_neighbour(harness: Harness, name: str) -> str:
    for key in (*harness.topology.entries, *harness.agents):
        agent = harness.agents[key]
        if harness.dialect(agent).can_add_agent(harness.project, agent, name):
            return key
    raise refusal("missing-target", "There is no agent beside which a new one can be declared. Write one by hand.")


def _state_undeclared(draft: Draft, key: str, new: NewAgent) -> None:
    """Fields that the dialect has no place for become sentences."""
    sides: tuple[Side, ...] = ("inputs", "outputs")
    text = draft.text(key)
    for side, fields in zip(sides, (new.inputs, new.outputs), strict=True):
        for field in fields:
            if field.name not in draft.agent(key).field_names(side):
                text = with_rule(text, sentence(field, side))
    if text != draft.text(key):
        draft.set_text(key, text)
