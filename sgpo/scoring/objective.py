"""What a search improves, and how large a difference has to be to matter. Nothing else reads `search.epsilon`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.ledger.records import MeanUsage
from sgpo.project.config import Config
from sgpo.project.config.schema import UNITS, Aim

_MOST, _LEAST = 0.05, 0.002
"""Bounds on an unset epsilon, as shares of the range."""
_OF_ROOM = 0.1
_LEAST_SAVING, _LEAST_TIME_SAVING, _LEAST_SECONDS = 0.02, 0.05, 0.01


@dataclass(frozen=True)
class Measurement:
    score: float
    usage: MeanUsage


@dataclass(frozen=True)
class Objective:
    epsilon: float | None = None
    lowest: float = 0
    highest: float = 1
    aim: Aim = "score"
    set_margin: float | None = None

    @classmethod
    def of(cls, config: Config) -> Objective:
        search, score = config.search, config.score
        return cls(search.epsilon, score.lowest, score.highest, search.objective, config.gate.margin)

    @property
    def span(self) -> float:
        return self.highest - self.lowest

    @property
    def unit(self) -> str:
        """The part of a rollout's usage that is to fall. Empty if the score is to rise."""
        return UNITS.get(self.aim, "")

    def least_gain(self, score: float) -> float:
        """What a gain over `score` must exceed. Unless it is set, a tenth of the room left, within bounds."""
        return self._bounded(_OF_ROOM * (self.highest - score))

    def tolerated_loss(self, score: float) -> float:
        """What a loss from `score` may not exceed. Unless it is set, half of the room below, within bounds."""
        return self._bounded((score - self.lowest) / 2)

    def margin(self, score: float) -> float:
        """The loss from `score` that a saving must rule out."""
        return self.set_margin or self.tolerated_loss(score) or _MOST * self.span

    def least_saving(self, amount: float) -> float:
        """The share of `amount` that a saving must exceed."""
        return max(_LEAST_TIME_SAVING, _LEAST_SECONDS / amount) if self.aim == "latency" else _LEAST_SAVING

    def worth(self, rivals: Sequence[Measurement]) -> list[float]:
        """Each score, less what it must pay for being dearer than the cheapest: half an epsilon at twice the price."""
        for unit in ("cost", "tokens"):
            amounts = [getattr(rival.usage, unit) for rival in rivals]
            if amounts and all(amounts):
                extras = (amount / min(amounts) - 1 - _LEAST_SAVING for amount in amounts)
                least = self.least_gain(min(rival.score for rival in rivals))
                rate = max(least / 2, _LEAST * self.span / 100)
                return [r.score - rate * min(1, max(0, extra)) for r, extra in zip(rivals, extras, strict=True)]
        return [rival.score for rival in rivals]

    def _bounded(self, wanted: float) -> float:
        if self.epsilon is not None:
            return self.epsilon
        return min(_MOST * self.span, max(_LEAST * self.span, wanted))
