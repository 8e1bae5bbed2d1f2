"""Means and paired differences over seeds, with Student's t intervals."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Key = TypeVar("Key")


@dataclass(frozen=True)
class Estimate:
    """Formats as `mean (low to high)`, each in the format given. One value has no interval."""

    mean: float
    interval: tuple[float, float] | None
    count: int

    def __format__(self, spec: str) -> str:
        centre, *ends = (format(value, spec or ".3f") for value in (self.mean, *(self.interval or ())))
        return f"{centre} ({' to '.join(ends)})" if ends else centre


def mean(values: Iterable[float], confidence: float = 0.95) -> Estimate:
    sample = list(values)
    centre, count = statistics.fmean(sample), len(sample)
    if count == 1:
        return Estimate(centre, None, count)
    reach = _student(confidence, count - 1) * statistics.stdev(sample) / math.sqrt(count)
    return Estimate(centre, (centre - reach, centre + reach), count)


def paired(first: Mapping[Key, float], second: Mapping[Key, float], confidence: float = 0.95) -> Estimate:
    """`first` minus `second`, over the seeds that both have."""
    return mean((value - second[key] for key, value in first.items() if key in second), confidence)


def _student(confidence: float, freedom: int) -> float:
    """The two-sided critical value. With t = sqrt(freedom) tan(angle), the density is cos(angle) ** (freedom - 1)."""
    angles = np.linspace(0, math.pi / 2, 10_001)
    mass = np.append(0, np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)))
    return math.sqrt(freedom) * math.tan(float(np.interp(confidence * mass[-1], mass, angles)))
