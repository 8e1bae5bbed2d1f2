"""From weaknesses to coordinated requests: which steps belong together. Pure, so planning costs no tokens."""

from __future__ import annotations

import random
from collections.abc import Sequence
from statistics import fmean

from sgpo.history.records import Finding
from sgpo.search.brief import Brief
from sgpo.search.permissions import steps_of
from sgpo.search.remedies import FADE, Remedies
from sgpo.search.signs import LIKELY
from sgpo_compiler import Coordinate, Request

_PLANS, _STEPS = 3, 3
_UNPLANNED = ("examples", "reorder", "move-rule", "add-agent", "remove-agent")
"""These answer no weakness in particular, or change which agents the other steps would find."""
_TOGETHER = 1.1
"""Where tasks fail for several reasons at once, no step gains alone, so the plan goes before its steps."""
_IN_CASE = 0.8


def plans(options: Sequence[Request], brief: Brief, rng: random.Random) -> list[tuple[Request, float]]:
    """Up to three coordinated requests made of `options`, for the weightiest weaknesses, each with its support."""
    planner = _Planner(options, brief, rng)
    findings = sorted(brief.diagnosis.findings, key=lambda finding: -finding.weight)
    found: dict[frozenset[tuple[str, ...]], tuple[Request, float]] = {}
    for weakness in (f for f in findings if f.criterion or (f.coordinates and f.weight >= LIKELY)):
        others = [f for f in findings if f is not weakness and _coincide(weakness, f)]
        if len(found) < _PLANS and (plan := planner.plan([weakness, *others])):
            found.setdefault(frozenset(step.targets for step in steps_of(plan[0])), plan)
    return list(found.values())


def coordinated(steps: Sequence[Request]) -> Request:
    targets = tuple(dict.fromkeys(target for step in steps for target in step.targets))
    return Request(
        operation="coordinated", targets=targets, content={"steps": [s.model_dump(mode="json") for s in steps]}
    )


def _coincide(weakness: Finding, other: Finding) -> bool:
    """Whether the other is well founded, and holds on most of the tasks that show the weakness."""
    shared = set(weakness.tasks) & set(other.tasks)
    return (bool(other.criterion) or other.weight >= LIKELY) and 2 * len(shared) > len(weakness.tasks)


class _Planner:
    def __init__(self, options: Sequence[Request], brief: Brief, rng: random.Random) -> None:
        self._options = [option for option in options if option.operation not in _UNPLANNED]
        self._brief = brief
        self._remedies = Remedies(brief)
        self._coordinates = {item.id: item.coordinate for item in brief.graph.objects}
        self._rng = rng

    def plan(self, findings: Sequence[Finding]) -> tuple[Request, float] | None:
        """A step for each place that the findings name. A lone step on an object gets one on the prompt beside it."""
        steps: list[tuple[Request, float]] = []
        for finding in findings:
            for coordinate in self._places(finding):
                steps += self._step(finding, coordinate, steps) if len(steps) < _STEPS else []
        factor = _TOGETHER
        if len(steps) == 1 and not self._remedies.on_prompts(steps[0][0]):
            steps, factor = [*steps, *self._step(findings[0], "instruction", steps)], _IN_CASE
        if len(steps) < 2:
            return None
        # The prompt is written last, so that it can speak of what the other steps made.
        steps.sort(key=lambda pair: self._remedies.coordinate(pair[0]) == "instruction")
        request = coordinated([step for step, _ in steps])
        tries = [c for c in self._brief.attempts(request) if c.parent.tree == self._brief.parent.tree]
        if any(candidate.status == "unwritten" for candidate in tries):
            return None
        return request, factor * fmean(fit for _, fit in steps) * FADE ** len(tries)

    def _places(self, finding: Finding) -> list[Coordinate | None]:
        """The coordinate of each object at fault, and each other coordinate. None stands for any."""
        named = [self._coordinates[id] for id in finding.objects if id in self._coordinates]
        return [*named, *(coordinate for coordinate in finding.coordinates if coordinate not in named)] or [None]

    def _step(
        self, finding: Finding, coordinate: Coordinate | None, steps: Sequence[tuple[Request, float]]
    ) -> list[tuple[Request, float]]:
        """One of the best requests there, unless an earlier step already is one. It is drawn, so that plans vary."""
        where = self._remedies.coordinate
        taken = {(where(step), target) for step, _ in steps for target in step.targets}
        fits = [(o, self._remedies.fit(o, finding)) for o in self._options if coordinate in (None, where(o))]
        best = max((fit for _, fit in fits), default=0)
        free = [(o, fit) for o, fit in fits if fit > 0.75 * best and not any((where(o), t) in taken for t in o.targets)]
        return self._rng.choices(free, [fit for _, fit in free]) if free else []
