"""Checking the edit of an object by undoing it. Whatever then still differs was not part of that edit."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors import Violation
from ..files import Patch
from ..objects import ObjectDeclaration
from ..reading.harness import Harness
from .changes import Changes


class Excerpts:
    """The base and the head, from which each requested change is undone in turn."""

    def __init__(self, changes: Changes) -> None:
        self.base, self.head = changes.base, changes.head
        self._whole = changes
        self.edited = changes.head
        """The head with nothing taken out."""
        self.changed: list[str] = []
        """The objects whose changes were taken out."""
        self._retooled: set[str] = set()
        self._loose: set[str] = set()

    @property
    def rest(self) -> Changes:
        if (self.base, self.head) == (self._whole.base, self._whole.head):
            return self._whole
        return Changes(self.base, self.head, retooled=self._retooled, loose=self._loose)

    def differs(self, old: ObjectDeclaration, new: ObjectDeclaration) -> bool:
        before, after = self.base.project, self.head.project
        return list(map(before.source, old.spans)) != list(map(after.source, new.spans))

    def restore(self, old: ObjectDeclaration, new: ObjectDeclaration) -> list[Violation]:
        """Put the base's text of an object back.

        Returns a violation for each agent that the object's edit had changed.
        """
        inventory, edited = self.base.inventory, self.head
        self.changed.append(inventory.ids[old.key])
        texts = map(self.base.project.source, old.spans)
        self.head = edited.patched(edited.project.spliced(zip(new.spans, texts, strict=True)))
        prose = old.kind in ("skill", "memory") or old.coordinate == "instruction"
        return list(self._side_effects(edited, prose=prose))

    def retool(self, key: str, old: Patch, new: Patch) -> list[Violation]:
        """Take tools out of one agent's list on either side."""
        edited = self.head
        self.base, self.head = self.base.patched(old), self.head.patched(new)
        self._retooled.add(key)
        self._loose |= {*old, *new}
        return list(self._side_effects(edited, retooled=key))

    def restore_others(self) -> None:
        """Take out the objects that changed unasked, so that they are reported by name and not by file."""
        for key, old in self.base.inventory.objects.items():
            if not any(span.file in self._whole.paths for span in old.spans) or self.base.inventory.twins(old):
                continue
            new = self.head.inventory.objects.get(key)
            if new and len(new.spans) == len(old.spans) and self.differs(old, new):
                self.restore(old, new)

    def _side_effects(self, edited: Harness, *, prose: bool = False, retooled: str = "") -> Iterator[Violation]:
        """A violation for each agent that undoing an edit changed.

        With `prose`, the object's text may be an instruction too.
        """

        def reading(harness: Harness, key: str) -> object:
            agent = harness.agents.get(key)
            if agent is None:
                return None
            text = agent.instruction.text if agent.instruction and not prose else ""
            return text, agent.tools if key != retooled else (), [route.target for route in agent.routes]

        for key, name in {**edited.ids, **self.head.ids}.items():
            if reading(edited, key) != reading(self.head, key):
                yield Violation("extra-target", f"{name} changed and was not requested. Leave it as it is.")
