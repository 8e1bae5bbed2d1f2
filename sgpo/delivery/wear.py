"""The error budget of a set of tasks. Each change that they turn away leaves less of it for the next."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from sgpo.delivery.statistics import FIRST_LEVEL
from sgpo.delivery.verdict import Decision, Rule
from sgpo.digests import digest
from sgpo.ledger.records import Delivered, Gated, Record
from sgpo.project.tasks import Task

_LATER_LEVELS = 0.03
"""What all questions after the first have between them."""
_SAMPLE = 32


def level_after(refusals: int) -> float:
    """How often the next change may pass if it does nothing. The levels of any number of changes sum to under 7%."""
    return _LATER_LEVELS * (refusals**-0.5 - (refusals + 1) ** -0.5) if refusals else FIRST_LEVEL


def fewest_groups(level: float) -> int:
    """With fewer, even a win on every group is not significant."""
    return math.ceil(-math.log2(level))


def spends(rule: Rule, decision: Decision) -> bool:
    """Whether a question uses some of the budget: it was turned away, and enough groups differed for it to pass."""
    telling = decision.groups if rule.objective.unit else decision.differing
    return rule.require == "gain" and decision.verdict != "pass" and telling >= fewest_groups(rule.level)


def sample_of(tasks: Sequence[Task]) -> tuple[str, ...]:
    """Names a few of the inputs, the same few whatever else is there, by which a set is known again after changes."""
    return tuple(sorted({digest(task.input)[:8] for task in tasks})[:_SAMPLE])


def refusals(records: Iterable[Record], sample: Sequence[str]) -> int:
    """How many changes these tasks have turned away since the last delivery. The same evidence counts once."""
    found: set[tuple[str, float, float]] = set()
    for record in records:
        if isinstance(record, Delivered):
            found.clear()
        elif isinstance(record, Gated) and record.spent and _mostly_among(sample, record.sample):
            found.add((record.change, record.result.gain, record.result.p_value))
    return len(found)


def _mostly_among(sample: Sequence[str], earlier: Sequence[str]) -> bool:
    """Whether over half of the inputs were there before, as far as the two samples cover the same names."""
    comparable = [name for name in sample if len(earlier) < _SAMPLE or name <= earlier[-1]]
    return 2 * len(set(comparable) & set(earlier)) > len(comparable)
