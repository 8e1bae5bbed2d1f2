"""An edit in progress: the primitives that every operation is written in."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from ..declaration import Declaration, Field, NewAgent, Route, Side
from ..errors import EditRefused, Violation, refusal
from ..files import Patch
from ..objects import Kind, ObjectDeclaration
from ..prose import placeholders
from ..reading.harness import Harness


class Draft:
    """An edit in progress.

    Each step reads the snapshot again, so agents are named by key and no step sees a stale
    position.
    """

    def __init__(self, base: Harness) -> None:
        self.base = base
        self.harness = base
        self._patch: dict[str, bytes | None] = {}
        self._promised: dict[str, str] = {}

    def key(self, target: str) -> str:
        return self.base.require(target).key

    def agent(self, key: str) -> Declaration:
        if key not in self.harness.agents:
            raise refusal("load", f"The edit would leave {self.base.ids.get(key, key)} unreadable. Change the text.")
        return self.harness.agents[key]

    def text(self, key: str) -> str:
        """The agent's instruction. Raises EditRefused if it may not be edited."""
        agent = self.agent(key)
        self._refuse(agent, self.harness.lock(agent))
        return self.harness.text(agent)

    def set_text(self, key: str, text: str) -> None:
        old, agent = self.text(key), self.agent(key)
        text = agent.instruction.respelled(text) if agent.instruction else text
        if violations := placeholder_violations(self.harness.id(agent), old, text):
            raise EditRefused(violations)
        if not text.strip():
            raise refusal("empty", f"The edit would leave {self.harness.id(agent)} without an instruction.")
        self._promised[key] = text
        instruction = self.harness.instruction(agent)
        if instruction and text != old:
            self.apply(self.harness.project.spliced(instruction.rewritten(text)))

    def declare_field(self, key: str, side: Side, field: Field) -> None:
        """Add the field where the agent declares fields, if it has such a place and lacks the field."""
        agent = self.agent(key)
        if agent.contract(side).site and field.name not in agent.field_names(side):
            self.apply(self.harness.dialect(agent).add_field(self.harness.project, agent, side, field))

    def share_output(self, producer: str, consumer: str, fields: Sequence[Field]) -> None:
        first, second = self.agent(producer), self.agent(consumer)
        text = self.harness.instruction(second)
        if first.dialect != second.dialect or text is None:
            return
        if patch := self.harness.dialect(first).share_output(self.harness.project, first, second, text, fields):
            self.apply(patch)
            self._promised.pop(consumer, None)

    def insert_step(self, sequence: str, new: str, before: str) -> None:
        agents = self.agent(sequence), self.agent(new), self.agent(before)
        self._refuse(agents[0], self.harness.protection(agents[0]))
        self.apply(self.harness.dialect(agents[0]).insert_step(self.harness.project, *agents))

    def routes(self, source: str, target: str) -> list[Route]:
        """The routes to the agent with key `target`, or to nowhere under that name."""
        return [route for route in self.agent(source).routes if (route.target or route.name) == target]

    def connect(self, source: str, target: str) -> None:
        if not self.routes(source, target):
            self._reroute(source, None, target)

    def disconnect(self, source: str, target: str, *, instead: str | None = None) -> None:
        """Remove every route to `target`. A route to `instead` takes the place of the first."""
        for _ in self.routes(source, target):
            replacement = instead if instead and not self.routes(source, instead) else None
            self._reroute(source, self.routes(source, target)[0], replacement)

    def add_agent(self, neighbour: str, new: NewAgent) -> str:
        beside, known = self.agent(neighbour), set(self.harness.agents)
        dialect = self.harness.dialect(beside)
        if not dialect.can_add_agent(self.harness.project, beside, new.name):
            cause = "the place is taken, protected, outside harness.paths or of a shape that sgpo cannot extend"
            raise refusal("not-editable", f"{new.name} cannot be declared beside {self.harness.id(beside)}: {cause}.")
        self.apply(dialect.add_agent(self.harness.project, beside, new))
        key = next((key for key in self.harness.agents if key not in known), new.name)
        self._promised[key] = new.instruction
        return self.agent(key).key

    def remove_agent(self, key: str) -> None:
        agent = self.agent(key)
        self.apply(self.harness.dialect(agent).remove_agent(self.harness.project, agent))

    def object(self, target: str, kinds: tuple[Kind, ...]) -> ObjectDeclaration:
        """The object with this id. Raises EditRefused if it may not be edited."""
        found = self.base.inventory.require(target, kinds)
        if lock := self.base.inventory.lock(found):
            raise refusal(lock.kind, f"{target} cannot be edited. {lock.message}")
        return self._current(found.key)

    def write(self, key: str, text: str) -> ObjectDeclaration:
        """Give an object a new text. Returns it as it then reads."""
        write = self._current(key).write
        self.apply(self.harness.project.spliced(write(text) if write else []))
        return self._current(key)

    def set_prose(self, key: str, text: str) -> None:
        old = self._current(key).text
        if violations := placeholder_violations(self.base.inventory.ids[key], old, text):
            raise EditRefused(violations)
        if _normalized(text) != _normalized(old):
            self._require_reading(key, self.write(key, text).text, text)

    def set_description(self, key: str, text: str) -> None:
        old = self._current(key)
        if old.describe and text != old.description:
            self.apply(self.harness.project.spliced(old.describe(text)))
            self._require_reading(key, self._current(key).description, text)

    def apply(self, patch: Patch) -> None:
        self._patch.update(patch)
        self.harness = self.base.patched(dict(self._patch))

    def finish(self) -> Patch:
        """The patch, once every text that was set reads back from the patched files."""
        for key, text in self._promised.items():
            agent = self.agent(key)
            if _normalized(self.harness.text(agent)) != _normalized(text):
                cause = "it shares its source with another agent, or its source cannot hold this text"
                raise refusal("not-editable", f"{self.harness.id(agent)} would not read as requested: {cause}.")
        project = self.base.project
        return {
            path: data
            for path, data in self._patch.items()
            if data != (project.files.read(path) if project.has(path) else None)
        }

    def _reroute(self, source: str, old: Route | None, target: str | None) -> None:
        agent, new = self.agent(source), self.agent(target) if target else None
        name = self.harness.id(agent)
        if old is None or not self.harness.can_disconnect(agent, [old]):
            self._refuse(agent, self.harness.protection(agent))
        if old and old.fixed:
            raise refusal("not-editable", f"The route from {name} to {old.name} cannot be changed. {old.fixed}")
        if new and not self.harness.can_connect(agent, new):
            cause = "they differ in dialect, or there is no place where such a route would load and take effect"
            raise refusal("not-editable", f"{name} cannot be routed to {self.harness.id(new)}: {cause}.")
        self.apply(self.harness.dialect(agent).reroute(self.harness.project, agent, old, new))

    def _refuse(self, agent: Declaration, lock: Violation | None) -> None:
        if lock:
            raise refusal(lock.kind, f"{self.harness.id(agent)} cannot be edited. {lock.message}")

    def _current(self, key: str) -> ObjectDeclaration:
        if key not in self.harness.inventory.objects:
            raise refusal("load", f"The edit would leave {self.base.inventory.ids[key]} unreadable. Change the text.")
        return self.harness.inventory.objects[key]

    def _require_reading(self, key: str, found: str, wanted: str) -> None:
        if _normalized(found) != _normalized(wanted):
            name = self.base.inventory.ids[key]
            raise refusal("not-editable", f"{name} would not read as requested: its source cannot hold this text.")


def _normalized(text: str) -> str:
    """The text without the whitespace that its source decides: outer, and on otherwise blank lines."""
    return re.sub(r"(?m)^[ \t]+$", "", text).strip()


def placeholder_violations(agent: str, old: str, new: str, *, allowed: Collection[str] = ()) -> list[Violation]:
    before, after = placeholders(old), placeholders(new)
    lost = [f"{agent} loses the placeholder {{{name}}}. Keep it." for name in before if name not in after]
    unknown = (name for name in after if name not in before and name not in allowed)
    invented = [f"Nothing fills {{{name}}} in {agent}. Drop its braces." for name in unknown]
    return [Violation("placeholder", message) for message in lost + invented]
