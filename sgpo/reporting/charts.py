"""Score against round and against spend, over all runs. Places are shares of the plot, from its top left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sgpo.ledger.records import Candidate, GateResult, RoundPlayed, RunStarted
from sgpo.reporting.runs import Milestone, Run
from sgpo.reporting.scales import Scale

Segment = tuple[float, float, float, float]

_MEASURES: dict[str, Callable[[Run, Milestone], float]] = {
    "round": lambda run, at: (
        0
        if isinstance(at, RunStarted)
        else run.rounds.index(at) + 1
        if isinstance(at, RoundPlayed)
        else len(run.rounds)
    ),
    "rollouts": lambda _, at: at.spend.rollouts,
    "tokens": lambda _, at: at.spend.tokens,
    "cost": lambda _, at: at.spend.cost,
}
"""How far a run had come at a milestone."""
_APART = 6
"""Pixels between candidates that would hide each other."""
_BELOW, _ROWS = 15, 3
"""Where the rows of points without a score begin, in pixels below the axis, and how many there are."""
_MOST_LABELS = 6


@dataclass(frozen=True)
class Point:
    candidate: Candidate
    x: float
    y: float | None
    """None without a score."""
    nudge: tuple[int, int]
    """Pixels to the right and down."""


@dataclass(frozen=True)
class Chart:
    measure: str
    x: Scale
    y: Scale
    incumbent: list[Segment]
    base: list[Segment]
    points: list[Point]
    starts: list[tuple[float, str]]
    """Where each run begins, and its label if there is room for one."""


def score_charts(runs: Sequence[Run]) -> list[Chart]:
    """By round, by rollouts, and by tokens and cost if any were counted."""
    standings = [milestone.standing for run in runs for milestone in run.milestones]
    scores = [version.score for standing in standings for version in (standing.base, standing.incumbent)]
    scores += [candidate.score for run in runs for candidate in run.candidates]
    y = Scale.around([score for score in scores if score is not None])
    totals = {name: sum(measure(run, run.last) for run in runs) for name, measure in _MEASURES.items()}
    return [
        _chart(name, runs, Scale.up_to(total, whole=name != "cost"), y)
        for name, total in totals.items()
        if total or name in ("round", "rollouts")
    ]


def gain_scale(gate: GateResult) -> Scale:
    """An axis for the gate's intervals that includes no gain at all."""
    intervals = [gate.interval, *(family.interval for family in gate.families)]
    return Scale.around([0, *(end for interval in intervals for end in interval)])


def _chart(name: str, runs: Sequence[Run], x: Scale, y: Scale) -> Chart:
    chart, before = Chart(name, x, y, [], [], [], []), 0.0
    for run in runs:
        placed = [(x.share(before + _MEASURES[name](run, at)), at) for at in run.milestones]
        left, right = placed[0][0], placed[-1][0]
        if len(runs) > 1:
            chart.starts.append((left, f"run {run.number}" if right - left >= 1 / _MOST_LABELS else ""))
        chart.incumbent.extend(_steps([(place, at.standing.incumbent.score) for place, at in placed], y))
        chart.base.extend(_steps([(place, at.standing.base.score) for place, at in placed], y))
        rounds = {0: left} | {at.round: place for place, at in placed if isinstance(at, RoundPlayed)}
        chart.points.extend(_points(run.candidates, rounds, y))
        before += _MEASURES[name](run, run.last)
    return chart


def _steps(scores: Sequence[tuple[float, float | None]], y: Scale) -> list[Segment]:
    """A line that holds each score until the next."""
    known = [(place, 1 - y.share(score)) for place, score in scores if score is not None]
    # One segment for each level stretch, or a dashed line would start its pattern again at every round.
    changes = known[:1] + [now for then, now in pairwise(known) if now[1] != then[1]] + known[-1:]
    segments = [part for (x1, y1), (x2, y2) in pairwise(changes) for part in ((x1, y1, x2, y1), (x2, y1, x2, y2))]
    return [segment for segment in segments if segment[:2] != segment[2:]]


def _nudge(place: int, *, scored: bool) -> tuple[int, int]:
    """Scored points spread sideways. The others stack up below the axis, since a long search has many."""
    column, row = (place, 0) if scored else divmod(place, _ROWS)
    return (column + 1) // 2 * (-1) ** column * _APART, 0 if scored else _BELOW + row * (_APART + 1)


def _points(candidates: Sequence[Candidate], rounds: dict[int, float], y: Scale) -> list[Point]:
    alike: defaultdict[tuple[int, float | None], list[Candidate]] = defaultdict(list)
    for candidate in sorted(candidates, key=lambda candidate: candidate.status != "admitted"):
        alike[candidate.round, None if candidate.score is None else round(y.share(candidate.score), 2)].append(
            candidate
        )
    points = []
    for group in alike.values():
        for place, candidate in enumerate(group):
            height = None if candidate.score is None else 1 - y.share(candidate.score)
            points.append(Point(candidate, rounds[candidate.round], height, _nudge(place, scored=height is not None)))
    # Admitted candidates are drawn last, on top.
    return sorted(points, key=lambda point: point.candidate.status == "admitted")
