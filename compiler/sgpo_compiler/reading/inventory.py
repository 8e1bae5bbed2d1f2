"""All dialects' objects in one snapshot, with what may be done to each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import starmap

from ..declaration import Declaration, Part
from ..errors import Violation, refusal, suggest
from ..names import unique_ids
from ..objects import KINDS, Kind, ObjectDeclaration
from ..project import Span
from ..python.analysis.trails import reached_by_code, reached_by_scorer
from ..python.objects.hooks import declared_hook
from .roster import Roster

_FILES: tuple[Kind, ...] = ("skill", "memory")


class Inventory:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self.mistakes: list[str] = []
        """What is wrong with each `[[harness.hooks]]` table that names nothing."""
        merged: dict[str, ObjectDeclaration] = {}
        for found in (*self._declared(), *filter(self._is_the_products, roster.declared_objects)):
            first = merged.get(found.key, found)
            agents = (key for key in dict.fromkeys((*first.agents, *found.agents)) if key in roster.agents)
            merged[found.key] = replace(first, agents=tuple(agents))
        self.objects = {found.key: found for found in sorted(merged.values(), key=lambda found: found.extent)}
        self.ids = unique_ids([(key, f"{found.kind}:{found.name}", found.file) for key, found in self.objects.items()])
        self._uses = Counter(span for found in self.objects.values() for span in found.spans)

    def _is_the_products(self, found: ObjectDeclaration) -> bool:
        roster = self._roster
        if any(key in roster.agents for key in found.agents):
            return True
        if roster.settings.skills_folder is not None:
            return bool(roster.claimants[found.file])
        return not found.file.startswith(tuple(roster.left_out))

    def _declared(self) -> Iterator[ObjectDeclaration]:
        roster = self._roster
        for hook in roster.settings.hooks:
            found = declared_hook(roster.project, hook)
            agents = {name: roster.find(name) for name in hook.agents}
            for name in (name for name, agent in agents.items() if agent is None):
                self.mistakes.append(f"There is no agent {name!r}. {suggest(name, roster.ids.values())}")
            if isinstance(found, str):
                self.mistakes.append(found)
            else:
                yield replace(found, agents=tuple(agent.key for agent in agents.values() if agent))

    def idle_protections(self, kinds: Collection[str] = KINDS) -> Iterator[str]:
        """What is wrong with each entry of these kinds in `harness.protected` that names nothing."""
        roster = self._roster
        for pattern in roster.settings.protected:
            alone, (kind, named, _) = replace(roster.settings, protected=(pattern,)), pattern.partition(":")
            if named and kind in kinds and not any(starmap(alone.protects_object, self._protectable)):
                ids = dict.fromkeys(f"{kind}:{name}" for own, name, _ in self._protectable if own == kind)
                yield f"There is no {pattern!r}, so it protects nothing. {suggest(pattern, ids)}"

    @cached_property
    def _protectable(self) -> list[tuple[str, str, str]]:
        """Each one's kind, name and file."""
        roster = self._roster
        known: list[tuple[str, str, str]] = [(found.kind, found.name, found.file) for found in self.objects.values()]
        for agent in roster.agents.values():
            toolset = roster.dialect(agent).toolset(roster.project, agent)
            tools = (*agent.tools, *(tool.name for tool in (toolset.held if toolset else ())))
            known += [("agent", agent.name, agent.file), *(("tool", tool, "") for tool in tools)]
        return known

    def find(self, target: str) -> ObjectDeclaration | None:
        for key, found in self.objects.items():
            if target in (self.ids[key], f"{found.kind}:{found.name}@{found.file}"):
                return found
        return None

    def require(self, target: str, kinds: tuple[Kind, ...]) -> ObjectDeclaration:
        found = self.find(target)
        alike = [self.ids[key] for key, other in self.objects.items() if f"{other.kind}:{other.name}" == target]
        if found is None and alike:
            raise refusal("missing-target", f"{target!r} names several objects. Choose from: {', '.join(alike)}.")
        if found is None or found.kind not in kinds:
            known = (self.ids[key] for key, other in self.objects.items() if other.kind in kinds)
            raise refusal("missing-target", f"There is no {' or '.join(kinds)} {target!r}. {suggest(target, known)}")
        return found

    def twins(self, found: ObjectDeclaration) -> list[Declaration]:
        """The agents that have some of the object's text as their instruction, as a skill's file is listed as both."""
        return [
            agent
            for span in found.spans
            for agent in self._roster.claimants[span.file]
            if any(claim.part == Part.INSTRUCTION and claim.span.overlaps(span) for claim in agent.claims)
        ]

    @cached_property
    def _scoring(self) -> list[Span]:
        scorer = self._roster.settings.scorer
        return reached_by_scorer(self._roster.project, scorer) if scorer else []

    def trespass(self, found: ObjectDeclaration) -> str | None:
        """The protected agent or the scorer, if the object's code uses one, which an edit could alter or bypass."""
        roster = self._roster
        guarded = [agent for agent in roster.agents.values() if roster.settings.protects_agent(agent.name, agent.file)]
        for span in reached_by_code(roster.project, found.extent) if guarded or self._scoring else ():
            if span in self._scoring[:1]:
                return "the scorer"
            for agent in guarded:
                if any(claim.part == Part.DECLARATION and claim.span.overlaps(span) for claim in agent.claims):
                    return f"agent:{agent.name}, which harness.protected names"
        return None

    def lock(self, found: ObjectDeclaration) -> Violation | None:
        """Why the object cannot be edited, if it cannot."""
        roster, settings = self._roster, self._roster.settings
        if settings.protects_object(found.kind, found.name, found.file):
            return Violation("protected", f"harness.protected names {found.kind}:{found.name}.")
        for span in found.spans:
            if settings.protects_file(span.file):
                return Violation("protected", f"It is in {span.file}, which is protected. Move it to another file.")
            if any(agent.part_at(span) == Part.MODEL for agent in roster.claimants[span.file]):
                return Violation("protected", "It is part of an agent's model, which is protected.")
        twins = self.twins(found)
        for agent in (*(roster.agents[key] for key in found.agents), *twins):
            if settings.protects_agent(agent.name, agent.file):
                return Violation("protected", f"It serves agent:{agent.name}, which harness.protected names.")
        if any(span.overlaps(found.extent) for span in self._scoring):
            return Violation("protected", "The scorer depends on it. Give the scorer one of its own.")
        if found.kind == "hook" and (cause := self.trespass(found)):
            return Violation("protected", f"It uses {cause}.")
        if found.reason or found.write is None:
            return Violation("not-editable", found.reason or "It has no text.")
        if any(self._uses[span] > 1 for span in found.spans) or (twins and found.kind not in (*_FILES, "hook")):
            return Violation("not-editable", "Something else has the same text. Give it a text of its own.")
        return None
