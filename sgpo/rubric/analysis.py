"""Asking what failures have in common, and for criteria that would tell them from good traces."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, create_model

from sgpo.ledger.records import Criterion
from sgpo.model.prompts import render
from sgpo.model.replies import UnusableReply
from sgpo.rubric.asking import SMALLEST_TRACE, RubricAsker, none_if_invalid
from sgpo.rubric.evidence import Trace
from sgpo.rubric.outline import Outline
from sgpo.rubric.pacing import OverShare, estimate_tokens
from sgpo.rubric.pool import text_id
from sgpo.text import as_text, one_line, shorten
from sgpo_compiler import COORDINATES, Coordinate, Graph

_MOST_FAILURES, _FEW_FAILURES = 12, 4
_READABLE_TRACE = 1200
_PROPOSAL_TOKENS = 120


@dataclass(frozen=True)
class ProposedCriteria:
    criteria: list[Criterion]
    shown: Sequence[Trace]
    """The failures that the model saw."""


@dataclass(frozen=True)
class FailureAnalysis:
    """Asks a model for criteria that tell these failed traces from the good ones."""

    graph: Graph
    failures: Sequence[Trace]
    good: Sequence[Trace]
    known: Sequence[str]
    longest: int
    """The most characters of one trace."""

    def propose(self, line: RubricAsker, count: int, tokens: float, seed: int) -> ProposedCriteria:
        """Ask for up to `count` criteria in one call of at most `tokens`. May raise UnusableReply or OverShare."""
        count = max(1, min(count, line.reply_tokens // _PROPOSAL_TOKENS))
        before = line.share.left
        try:
            return self._ask(line, count, _MOST_FAILURES, tokens, seed)
        except UnusableReply:
            if count == 1 and len(self.failures) <= _FEW_FAILURES:
                raise
        spent = before - line.share.left if before > line.share.left else 0
        return self._ask(line, 1, _FEW_FAILURES, tokens - spent, seed)

    def _ask(self, line: RubricAsker, count: int, most: int, tokens: float, seed: int) -> ProposedCriteria:
        shape, reply_tokens = self._reply_schema(count), count * _PROPOSAL_TOKENS
        shown = self.failures[:most]

        def prompt(room: int) -> str:
            nonlocal shown
            for number, width in _sizes(min(most, len(self.failures)), self.longest):
                shown = self.failures[:number]
                text = self._prompt(shown, width, min(room // 3, 4 * width), list(shape.model_fields))
                affordable = estimate_tokens(text, shape, reply_tokens) <= tokens
                if affordable and len(text) <= room:
                    break
                if not affordable and number <= _FEW_FAILURES and width <= SMALLEST_TRACE:
                    raise OverShare
            return text

        reply = line.ask(prompt, shape, reply_tokens, ("analysis", seed))
        criteria = [self._criterion(dict(proposal)) for _, proposal in reply if proposal]
        return ProposedCriteria([criterion for criterion in criteria if criterion.text], shown)

    @cached_property
    def _outline(self) -> Outline:
        return Outline.of(self.graph, [trace.conduct for trace in self.failures], editable=True)

    def _reply_schema(self, count: int) -> type[BaseModel]:
        """The reply's schema, with a key for each proposal.

        Given a list, a small model goes on until it is cut off.
        """
        kinds: dict[str, Any] = {"pattern": str, "criterion": str, "coordinate": Literal[COORDINATES]}
        kinds |= {"culprit": Literal[tuple(self._outline.parts)]} if len(self._outline.parts) > 1 else {}
        fields: dict[str, Any] = {name: (kind, ...) for name, kind in kinds.items()}
        proposal = create_model("Proposal", **fields)
        further: dict[str, Any] = {f"p{number}": none_if_invalid(proposal) for number in range(2, count + 1)}
        return create_model("Proposals", p1=(proposal, ...), **further)

    def _prompt(self, shown: Sequence[Trace], width: int, outline_room: int, keys: Sequence[str]) -> str:
        return render(
            "rubric_analysis",
            outline=self._outline.cut(outline_room),
            good=[trace.conduct.cut(width) for trace in self.good[: min(len(shown) // 2, _FEW_FAILURES)]],
            failures=[_failure(trace, width) for trace in shown],
            known=[shorten(text, width // 4) for text in self.known],
            keys=keys,
            blames=len(self._outline.parts) > 1,
        )

    def _criterion(self, proposal: dict[str, Any]) -> Criterion:
        text, pattern = one_line(proposal["criterion"], 300), one_line(proposal["pattern"], 300)
        culprit = proposal.get("culprit") or next(iter(self._outline.parts), "")
        criterion = Criterion(id=text_id(text), origin="model", text=text, pattern=pattern)
        return with_blame(criterion, self.graph, culprit, proposal["coordinate"])


def _sizes(count: int, width: int) -> Iterator[tuple[int, int]]:
    """How many failures to show and how many characters of each, from the largest prompt to the smallest."""
    yield count, width
    for narrowest, fewest in ((_READABLE_TRACE, _FEW_FAILURES), (SMALLEST_TRACE, 1)):
        while width > narrowest or count > fewest:
            count, width = (count, max(narrowest, width * 3 // 4)) if width > narrowest else (count - 1, width)
            yield count, width


def with_blame(criterion: Criterion, graph: Graph, culprit: str, coordinate: Coordinate) -> Criterion:
    """The criterion with the agents, objects and coordinates that the model blamed.

    Only what the harness really has is kept, since a weak model picks from a list at random.
    """
    present = {"instruction", *(item.coordinate for item in graph.objects)}
    present |= {"action"} if len(graph.agents) > 1 else set()
    present |= {"resources"} if any(agent.tools for agent in graph.agents) else set()
    coordinates: list[Coordinate] = [coordinate] if coordinate in present else []
    agents: tuple[str, ...] = (culprit,)
    objects = []
    for item in (item for item in graph.objects if item.id == culprit):
        agents = item.agents
        # Nearly every agent has settings, and no trace shows them, so blaming one takes a coordinate that agrees.
        if item.kind != "setting" or item.coordinate == coordinate:
            objects, coordinates = [item.id], list(dict.fromkeys([item.coordinate, *coordinates]))
    place = {"coordinates": tuple(coordinates) or ("instruction",), "agents": agents, "objects": tuple(objects)}
    return criterion.model_copy(update=place)


def _failure(trace: Trace, width: int) -> dict[str, Any]:
    expected = trace.rollout.task.expected
    return {
        "trace": trace.conduct.cut(width, " ".join([trace.complaint, *trace.failed_checks])),
        "expected": None if expected is None else shorten(as_text(expected), width // 4),
        "feedback": shorten(trace.complaint, width // 4),
        "checks": [shorten(name, 60) for name in trace.failed_checks[:8]],
    }
