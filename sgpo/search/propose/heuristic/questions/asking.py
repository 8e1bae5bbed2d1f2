"""Putting one question to the model, with as much of the evidence as fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import StringConstraints

from sgpo.ledger.records import Finding
from sgpo.model.asker import Asker
from sgpo.model.forms import ask_for
from sgpo.model.prompts import render
from sgpo.replay.rollout import Rollout
from sgpo.rubric.cutting import cut_trace
from sgpo.search.propose.heuristic.signs import failure_text
from sgpo.text import as_text, shorten
from sgpo_compiler import Graph

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_NARROW, _NARROWEST = 160, 80
_TRACE = 2
"""A trace may be this many times as long as any one text."""


@dataclass(frozen=True)
class Ask:
    """Asks the model one templated question, showing it the evidence."""

    asker: Asker
    seed: object
    graph: Graph
    failures: Sequence[Rollout]
    findings: Sequence[Finding] = ()
    experience: Sequence[Mapping[str, Any]] = ()
    steps: Sequence[Mapping[str, Any]] = ()
    """Those of a coordinated edit that are already written."""
    limit: int = 0
    longest: int | None = None
    """The cap on an instruction's characters."""

    def __call__(self, template: str, fields: Mapping[str, Any], **values: object) -> dict[str, Any]:
        """The reply's fields. Raises UnusableReply."""
        return ask_for(self.asker, lambda room: self._prompt(template, values, room), fields, (self.seed, template))

    def _prompt(self, template: str, values: Mapping[str, object], room: int) -> str:
        """Shorten the evidence, and then drop some, until the question fits."""
        width, count = room // 24, len(self.failures)
        while True:
            text = render(
                template,
                graph=self.graph,
                failures=[self._shown(failure, width) for failure in self.failures[:count]],
                findings=self.findings,
                experience=self.experience,
                steps=self.steps,
                limit=self.limit,
                longest=self.longest,
                cut=lambda value, most=width * 4: shorten(as_text(value), most),
                width=width,
                **values,
            )
            if len(text) <= room or (count <= 1 and width <= _NARROWEST):
                return text
            if width > 2 * _NARROW or count <= 1:
                width = max(_NARROWEST, width // 2)
            else:
                count -= 1

    def _shown(self, rollout: Rollout, width: int) -> dict[str, Any]:
        expected, failed = rollout.task.expected, not all(rollout.checks.values())
        hint = " ".join([failure_text(rollout), *(finding.text for finding in self.findings)])
        return {
            "trace": cut_trace(rollout, self.graph, _TRACE * width + 200, hint),
            "expected": None if expected is None else shorten(as_text(expected), width),
            "feedback": shorten(failure_text(rollout), width) if rollout.grade.feedback or failed else "",
        }
