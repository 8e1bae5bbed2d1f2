"""rewrite: new instructions for one agent, or for two."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import ClassVar

from ..editing.draft import Draft
from ..errors import RequestError
from ..reading.harness import Harness
from .base import Content, Offer, Operation, Prose, pairs


class RewriteContent(Content):
    instructions: dict[str, Prose]


class Rewrite(Operation[RewriteContent]):
    name = "rewrite"
    scopes: ClassVar[Mapping[int, str]] = {1: "single", 2: "pair"}
    content = RewriteContent
    whole_text = True
    can_save = True
    summary = "Rewrite the instruction of {all}"
    purpose = "Gives an agent a new instruction. Its block of worked examples stays."
    ask = "Give the whole new instruction of each target, without its block of worked examples, which is kept for you."
    example = '{"instructions": {"triage": "The new text."}}'

    def offers(self, harness: Harness) -> Iterator[Offer]:
        yield from super().offers(harness)
        seen = set()
        for first, second in pairs(harness):
            if (second.key, first.key) not in seen and harness.writable(first) and harness.writable(second):
                seen.add((first.key, second.key))
                yield (harness.id(first), harness.id(second)), {}

    def apply(self, draft: Draft, targets: tuple[str, ...], content: RewriteContent) -> None:
        keys = [draft.key(target) for target in targets]
        if set(content.instructions) != set(targets):
            raise RequestError(f"content.instructions needs one text for each target and no other: {list(targets)}.")
        for key, target in zip(keys, targets, strict=True):
            draft.set_text(key, content.instructions[target])
