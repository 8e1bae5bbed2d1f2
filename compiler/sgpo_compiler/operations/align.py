"""align: the same fields at both ends of a handoff."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from ..checker.changes import Changes
from ..declaration import Declaration, Part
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
        for producer, consumer in dict.fromkeys([*pairs(harness), *_dependent_siblings(harness)]):
            if harness.takes_fields(producer, "outputs", consumer) and harness.takes_fields(
                consumer, "inputs", producer
            ):
                yield (harness.id(producer), harness.id(consumer)), {}

    def apply(self, draft: Draft, targets: tuple[str, ...], content: AlignContent) -> None:
        producer, consumer = map(draft.key, targets)
        add_fields(draft, producer, "outputs", content.fields, draft.agent(consumer).name)
        add_fields(draft, consumer, "inputs", content.fields, draft.agent(producer).name)
        draft.share_output(producer, consumer, [entry.field for entry in content.fields])

    def misfits(self, changes: Changes, request: Request) -> Iterator[Violation]:
        yield from super().misfits(changes, request)
        # Either side will do, because both ends may use one class as their output.
        for target in request.targets:
            yield from field_misfits(changes, target, ("inputs", "outputs"))


def _dependent_siblings(harness: Harness) -> Iterator[tuple[Declaration, Declaration]]:
    """An agent that already consumes a field of an earlier sibling shows that the caller passes that output on."""
    for key, consumer in harness.agents.items():
        if inputs := set(consumer.field_names("inputs")):
            siblings = (harness.agents[other] for other in harness.topology.earlier_siblings(key))
            yield from ((producer, consumer) for producer in siblings if inputs & set(producer.field_names("outputs")))
