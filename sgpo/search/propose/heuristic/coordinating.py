"""From weaknesses to coordinated requests: which steps belong together. Pure, so planning costs no tokens."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence

from sgpo.ledger.records import Finding
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.remedies import Remedies
from sgpo.search.propose.heuristic.signs import LIKELY
from sgpo_compiler import Coordinate, Request, coordinated

_PLANS, _STEPS = 3, 3
_UNPLANNED = ("examples", "reorder", "move-rule", "add-agent", "remove-agent", "coordinated")
"""These answer no weakness in particular, or change which agents the other steps would find."""
_SPENT = ("tools", "route", "settings")
"""A proposer offers these once, and one that gained nothing alone may still be half of a cure."""


def coordinated_plans(
    options: Sequence[Request], allowed: Callable[[Request], bool], evidence: Evidence, rng: random.Random
) -> list[Request]:
    """Up to three coordinated requests for the weightiest weaknesses."""
    findings = sorted(evidence.diagnosis.findings, key=lambda finding: -finding.weight)
    weaknesses = [f for f in findings if f.criterion or (f.coordinates and f.weight >= LIKELY)]
    if not weaknesses:
        return []
    usable = dict.fromkeys([*options, *_rejected_one_time_steps(evidence)])
    planner = _Planner([r for r in usable if r.operation not in _UNPLANNED and allowed(r)], evidence, rng)
    found: dict[frozenset[str], Request] = {}
    for weakness in weaknesses:
        others = [f for f in findings if f is not weakness and _coincide(weakness, f)]
        if len(found) < _PLANS and (plan := planner.plan([weakness, *others])) and allowed(plan):
            found.setdefault(frozenset(plan.targets), plan)
    return list(found.values())


def _rejected_one_time_steps(evidence: Evidence) -> Iterator[Request]:
    """The rejected requests that a proposer offers only once. They may still work as part of a plan."""
    for c in evidence.earlier:
        lost = c.status == "rejected" and c.parent.tree == evidence.parent.tree and c.id not in evidence.vetoes
        if lost and c.operation in _SPENT and c.content:
            content = {} if c.operation == "settings" else c.content
            yield Request(operation=c.operation, targets=c.targets, content=content)


def _coincide(weakness: Finding, other: Finding) -> bool:
    """Whether the other is well founded, and holds on most of the tasks that show the weakness."""
    shared = set(weakness.tasks) & set(other.tasks)
    return (bool(other.criterion) or other.weight >= LIKELY) and 2 * len(shared) > len(weakness.tasks)


class _Planner:
    def __init__(self, options: Sequence[Request], evidence: Evidence, rng: random.Random) -> None:
        self._options = options
        self._evidence = evidence
        self._remedies = Remedies(evidence)
        self._coordinates = {item.id: item.coordinate for item in evidence.graph.objects}
        self._rng = rng

    def plan(self, findings: Sequence[Finding]) -> Request | None:
        """A step for each place that the findings name."""
        steps: list[Request] = []
        for finding in findings:
            for coordinate in self._coordinates_at_fault(finding):
                steps += self._step(finding, coordinate, steps) if len(steps) < _STEPS else []
        if len(steps) < 2:
            return None
        # The prompt is written last, so that it can speak of what the other steps made.
        request = coordinated(sorted(steps, key=lambda step: self._remedies.coordinate(step) == "instruction"))
        tries = [c for c in self._evidence.attempts(request) if c.parent.tree == self._evidence.parent.tree]
        return None if any(candidate.status == "unwritten" for candidate in tries) else request

    def _coordinates_at_fault(self, finding: Finding) -> list[Coordinate | None]:
        """The coordinate of each object at fault, and each other coordinate. None stands for any."""
        named = [self._coordinates[id] for id in finding.objects if id in self._coordinates]
        return [*named, *(coordinate for coordinate in finding.coordinates if coordinate not in named)] or [None]

    def _step(self, finding: Finding, coordinate: Coordinate | None, steps: Sequence[Request]) -> list[Request]:
        """Draw one of the best requests in a coordinate, unless earlier steps have taken their targets."""
        where = self._remedies.coordinate
        taken = {(where(step), target) for step in steps for target in step.targets}
        fits = {o: self._remedies.fit(o, finding) for o in self._options if coordinate in (None, where(o))}
        best = max(fits.values(), default=0)
        free = [o for o in fits if fits[o] == best > 0 and not any((where(o), t) in taken for t in o.targets)]
        return [self._rng.choice(free)] if free else []
