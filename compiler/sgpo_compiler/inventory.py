"""All dialects' objects in one snapshot, with what may be done to each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from .declaration import Declaration, Part
from .dialects import read_objects
from .errors import Violation, refusal, suggest
from .names import unique_ids
from .objects import Kind, ObjectDeclaration
from .python.hooks import declared_hook

if TYPE_CHECKING:
    from .harness import Harness

_FILES: tuple[Kind, ...] = ("skill", "memory")


class Inventory:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self.mistakes: list[str] = []
        """What is wrong with each `[[harness.hooks]]` table that names nothing."""
        merged: dict[str, ObjectDeclaration] = {}
        for found in (*self._declared(), *read_objects(harness.project, harness.dialects.values())):
            first = merged.get(found.key, found)
            agents = (key for key in dict.fromkeys((*first.agents, *found.agents)) if key in harness.agents)
            merged[found.key] = replace(first, agents=tuple(agents))
        self.objects = {found.key: found for found in sorted(merged.values(), key=lambda found: found.extent)}
        self.ids = unique_ids([(key, f"{found.kind}:{found.name}", found.file) for key, found in self.objects.items()])
        self._uses = Counter(span for found in self.objects.values() for span in found.spans)

    def _declared(self) -> Iterator[ObjectDeclaration]:
        harness = self._harness
        for hook in harness.settings.hooks:
            found = declared_hook(harness.project, hook)
            agents = {name: harness.find(name) for name in hook.agents}
            for name in (name for name, agent in agents.items() if agent is None):
                self.mistakes.append(f"There is no agent {name!r}. {suggest(name, harness.ids.values())}")
            if isinstance(found, str):
                self.mistakes.append(found)
            else:
                yield replace(found, agents=tuple(agent.key for agent in agents.values() if agent))

    def find(self, target: str) -> ObjectDeclaration | None:
        for key, found in self.objects.items():
            if target in (self.ids[key], f"{found.kind}:{found.name}@{found.file}"):
                return found
        return None

    def require(self, target: str, kinds: tuple[Kind, ...]) -> ObjectDeclaration:
        found = self.find(target)
        if found is None or found.kind not in kinds:
            known = (self.ids[key] for key, other in self.objects.items() if other.kind in kinds)
            raise refusal("missing-target", f"There is no {' or '.join(kinds)} {target!r}. {suggest(target, known)}")
        return found

    def twins(self, found: ObjectDeclaration) -> list[Declaration]:
        """The agents that have some of the object's text as their instruction, as a skill's file is listed as both."""
        return [
            agent
            for span in found.spans
            for agent in self._harness.claimants[span.file]
            if any(claim.part == Part.INSTRUCTION and claim.span.overlaps(span) for claim in agent.claims)
        ]

    def lock(self, found: ObjectDeclaration) -> Violation | None:
        """Why the object cannot be edited, if it cannot."""
        harness, settings = self._harness, self._harness.settings
        if settings.protects_object(found.kind, found.name, found.file):
            return Violation("protected", f"harness.protected names {found.kind}:{found.name}.")
        for span in found.spans:
            if settings.protects_file(span.file):
                return Violation("protected", f"It is in {span.file}, which is protected. Move it to another file.")
            if any(agent.part_at(span) == Part.MODEL for agent in harness.claimants[span.file]):
                return Violation("protected", "It is part of an agent's model, which is protected.")
        twins = self.twins(found)
        for agent in (*(harness.agents[key] for key in found.agents), *twins):
            if settings.protects_agent(agent.name, agent.file):
                return Violation("protected", f"It serves agent:{agent.name}, which harness.protected names.")
        if found.reason or found.write is None:
            return Violation("not-editable", found.reason or "It has no text.")
        if any(self._uses[span] > 1 for span in found.spans) or (twins and found.kind not in (*_FILES, "hook")):
            return Violation("not-editable", "Something else has the same text. Give it a text of its own.")
        return None
