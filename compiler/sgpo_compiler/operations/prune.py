"""prune: passages out of an instruction."""

from __future__ import annotations

from pydantic import Field

from ..declaration import Declaration
from ..editing.draft import Draft
from ..prose import passages, says_something, without_passages
from ..reading.harness import Harness
from .base import Content, Operation, Prose, only_adds


class PruneContent(Content):
    remove: tuple[Prose, ...] = Field(min_length=1)


class Prune(Operation[PruneContent]):
    name = "prune"
    content = PruneContent
    removes = True
    in_place = True
    can_save = True
    summary = "Prune the instruction of {first}"
    purpose = "Removes passages from an instruction."
    ask = "Give each passage to remove, exactly as the instruction has it."
    example = '{"remove": ["A passage, exactly as the instruction has it."]}'

    def suits(self, harness: Harness, agent: Declaration) -> bool:
        return harness.writable(agent) and can_spare(harness.text(agent))

    def apply(self, draft: Draft, targets: tuple[str, ...], content: PruneContent) -> None:
        key = draft.key(targets[0])
        draft.set_text(key, without_passages(draft.text(key), content.remove))

    def broken_rule(self, old: str, new: str, position: int) -> str | None:
        return None if only_adds(new, old) else "only remove text"


def can_spare(text: str) -> bool:
    """Whether some passage can go and leave an instruction behind."""
    found = passages(text)
    return len(found) > 1 or bool(found and says_something(without_passages(text, found)))
