"""add-agent: a new agent in its neighbour's style, wired in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count
from typing import TYPE_CHECKING, ClassVar

from ..checker.changes import Changes, edge
from ..declaration import NewAgent, Part, Side
from ..draft import Draft, placeholder_violations
from ..errors import EditRefused, Violation, refusal
from ..harness import Harness
from ..names import normalize_name
from ..prose import with_rule
from .base import Content, Offer, Operation, Prose, Text
from .fields import FieldContent, sentence

if TYPE_CHECKING:
    from ..request import Request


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
    parts: ClassVar[frozenset[Part]] = frozenset()
    content = AddAgentContent
    example = '{"instruction": "Find a source for each idea.", "after": "idea", "before": "validate"}'

    def offers(self, harness: Harness) -> Iterator[Offer]:
        taken = _taken(harness)
        name = next(name for n in count(1) if (name := "helper" if n == 1 else f"helper_{n}") not in taken)
        for key, after in harness.agents.items():
            if harness.protection(after) or not harness.dialect(after).can_add_agent(harness.project, after, name):
                continue
            yield (name,), {"after": harness.ids[key]}
            for successor in harness.topology.successors[key]:
                routes = [route for route in after.routes if route.target == successor]
                if harness.can_disconnect(after, routes) and harness.can_connect(after, harness.agents[successor]):
                    yield (name,), {"after": harness.ids[key], "before": harness.ids[successor]}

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
        new = NewAgent(name, content.instruction, " ".join(content.description.split()), inputs, outputs)
        if after and (lock := draft.base.protection(draft.agent(after))):
            raise refusal(lock.kind, f"{content.after} cannot be given a route. {lock.message}")
        key = draft.add_agent(after or before or _any_neighbour(draft.base, name), new)
        _state_undeclared(draft, key, new)
        if before:
            draft.connect(key, before)
        if after and before:
            draft.disconnect(after, before, instead=key)
        if after:
            draft.connect(after, key)

    def requested(self, changes: Changes, request: Request) -> Iterator[str]:
        wanted = normalize_name(request.targets[0])
        key = next((key for key in changes.added if normalize_name(changes.head.agents[key].name) == wanted), None)
        name = changes.label[key] if key else wanted
        yield name
        after, before = (
            [changes.base.id(changes.base.require(target))] if (target := request.content.get(end)) else []
            for end in ("after", "before")
        )
        if not after and not before and key:
            # The request leaves the wiring open, so the edit's own routes to and from the new agent count.
            topology = changes.head.topology
            after, before = ([changes.label[k] for k in ends[key]] for ends in (topology.callers, topology.successors))
            yield from (edge(a, b) for a in after for b in before if edge(a, b) in changes.edges)
        else:
            yield from (edge(a, b) for a in after for b in before if edge(a, b) in changes.old_edges)
        wiring = [*(edge(source, name) for source in after), *(edge(name, target) for target in before)]
        yield from (label for label in wiring if label not in changes.old_edges)

    def misfits(self, changes: Changes, request: Request) -> Iterator[Violation]:
        if not changes.added or changes.removed:
            yield Violation("operation", "add-agent must declare a new agent and keep every existing one.")
        for label in changes.edges:
            found = changes.new_edges.get(label)
            if found and found.source not in changes.added and found.target not in changes.added:
                yield Violation("extra-target", f"{label} was added and does not touch the new agent.")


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
