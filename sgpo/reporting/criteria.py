"""The rubric pool on the page: each criterion's rounds, and how the frontier drifted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from sgpo.reporting.charts import Segment
from sgpo.reporting.scales import Scale
from sgpo.rubric.views import CriterionRound, CriterionView, RoundView, RubricView

_MOST_ROUNDS = 40
_LINES = {"covered": "covered", "first": "overlap_first", "previous": "overlap_previous"}


@dataclass(frozen=True)
class Bar:
    moment: CriterionRound
    left: float
    """A share of the strip's width."""
    answered: bool
    """Whether an edit against it was admitted in this round."""


@dataclass(frozen=True)
class FrontierChange:
    round: RoundView
    entered: list[str]
    left: list[str]


@dataclass(frozen=True)
class Pool:
    view: RubricView
    bars: dict[str, list[Bar]]
    bar_width: float
    shown: range
    """The rounds that the strips cover."""
    steps: list[FrontierChange]
    x: Scale
    lines: dict[str, list[Segment]]


def pool_of(view: RubricView) -> Pool | None:
    if not view.rounds or not (view.criteria or view.refused):
        return None
    last = view.rounds[-1].round
    shown = range(max(view.rounds[0].round, last - _MOST_ROUNDS + 1), last + 1)
    width, x = 1 / max(len(shown), 12), Scale.up_to(last, whole=True)
    frontiers = [(), *(round.frontier for round in view.rounds)]
    steps = [
        FrontierChange(round, [id for id in now if id not in then], [id for id in then if id not in now])
        for round, (then, now) in zip(view.rounds, pairwise(frontiers), strict=True)
    ]
    bars = {criterion.id: _bars(criterion, shown, width) for criterion in view.criteria}
    return Pool(view, bars, width, shown, steps, x, {name: _line(view.rounds, key, x) for name, key in _LINES.items()})


def _bars(criterion: CriterionView, shown: range, width: float) -> list[Bar]:
    answered = {edit.round for edit in criterion.edits if edit.status == "admitted"}
    moments = (moment for moment in criterion.history if moment.round in shown)
    return [Bar(moment, (moment.round - shown.start) * width, moment.round in answered) for moment in moments]


def _line(rounds: Sequence[RoundView], key: str, x: Scale) -> list[Segment]:
    points = [(x.share(round.round), 1 - share) for round in rounds if (share := getattr(round, key)) is not None]
    return [(*one, *other) for one, other in pairwise([*points[:1], *points])]
