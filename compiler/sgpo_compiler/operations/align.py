"""align: the same fields at both ends of a handoff."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from ..checker.changes import Changes
from ..declaration import Part
from ..draft import Draft
from ..errors import Violation
from ..harness import Harness
from .base import Content, Offer, Operation, pairs
from .fields import EXAMPLE, Fields, add_fields, field_misfits

if TYPE_CHECKING:
    from ..request import Request


class AlignContent(Content):
    fields: Fields


class Align(Operation[AlignContent]):
    name = "align"
    scopes: ClassVar[Mapping[int, str]] = {2: "pair"}
    parts = frozenset({Part.INSTRUCTION, Part.FIELDS})
    content = AlignContent
    example = f"{{{EXAMPLE}}}"

    def offers(self, harness: Harness) -> Iterator[Offer]:
        for producer, consumer in pairs(harness):
            if harness.takes_fields(producer, "outputs", consumer) and harness.takes_fields(
                consumer, "inputs", producer
            ):
                yield (harness.id(producer), harness.id(consumer)), {}

    def apply(self, draft: Draft, targets: tuple[str, ...], content: AlignContent) -> None:
        producer, consumer = map(draft.key, targets)
        add_fields(draft, producer, "outputs", content.fields, draft.agent(consumer).name)
        add_fields(draft, consumer, "inputs", content.fields, draft.agent(producer).name)

    def misfits(self, changes: Changes, request: Request) -> Iterator[Violation]:
        yield from super().misfits(changes, request)
        # Either side will do, because both ends may use one class as their output.
        for target in request.targets:
            yield from field_misfits(changes, target, ("inputs", "outputs"))
