"""Axes that end on round numbers."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

_STEPS = 6
_UNITS = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, values: Collection[float], *, whole: bool = False) -> Scale:
        low, high = min(values, default=0), max(values, default=1)
        if math.isclose(low, high, abs_tol=1e-9):
            low, high = min(low, 0), max(high, 1)
        rough = max((high - low) / _STEPS, 1 if whole else 0)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        return cls(step * math.floor(low / step + 1e-9), step * math.ceil(high / step - 1e-9), step)

    @classmethod
    def up_to(cls, high: float, *, whole: bool) -> Scale:
        """From zero to the value itself, so that the drawing fills the width."""
        rounded = cls.around([0, high], whole=whole)
        return cls(0, high or rounded.high, rounded.step)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's share of the axis, and its label."""
        count = math.floor((self.high - self.low) / self.step + 1e-9) + 1
        values = [round(self.low + self.step * place, 12) + 0.0 for place in range(count)]
        return [(self.share(value), _label(value)) for value in values]


def _label(value: float) -> str:
    size, unit = next(((size, unit) for size, unit in _UNITS if abs(value) >= size), (1, ""))
    return format(Decimal(f"{value / size:g}"), "f") + unit
