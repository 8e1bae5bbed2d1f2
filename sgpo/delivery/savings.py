"""Whether one snapshot is measurably cheaper than another. Pure."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from sgpo.delivery.statistics import ALPHA, paired_test
from sgpo.ledger.records import RolloutRow
from sgpo.project.tasks import Task
from sgpo.scoring.objective import Objective

NOUNS = {"tokens": "tokens", "cost": "cost", "latency": "time"}
_HOW_TO_MEASURE = {
    "tokens": "Return `tokens` beside `output` from the runner, or call the model where sgpo observes it",
    "cost": "Give [prices] for each model that the harness calls, or return `cost` beside `output` from the runner",
    "latency": "Mend the harness so that it answers",
}


@dataclass(frozen=True)
class Saving:
    share: float
    """Of what the base uses. Negative if the head is dearer."""
    least: float
    p_value: float

    @property
    def measurable(self) -> bool:
        return self.share > self.least and self.p_value <= ALPHA


def measured_saving(
    tasks: Sequence[Task], base: Iterable[RolloutRow], head: Iterable[RolloutRow], objective: Objective
) -> Saving | None:
    """From the task groups whose usage is known on both sides. None if there are none."""
    before, after = (_by_group(tasks, rows, objective.unit) for rows in (base, head))
    groups = [group for group in before if group in after]
    if not groups or not (usual := fmean(before[group] for group in groups)):
        return None
    test = paired_test([(before[group] - after[group]) / usual for group in groups], 1)
    return Saving(test.gain, objective.least_saving(usual), test.p_gain)


def why_no_saving(saving: Saving | None, objective: Objective) -> str:
    """Empty if it is measurable."""
    noun = NOUNS[objective.aim]
    if saving is None:
        return f"the {noun} of its rollouts cannot be compared, since one side reports none"
    if saving.share <= saving.least:
        return f"it saves no more than {saving.least:.0%} of the {noun} ({-saving.share:+.1%})"
    return "" if saving.measurable else f"its saving of {saving.share:.1%} could be chance (p = {saving.p_value:.2g})"


def too_few_tasks(groups: int, objective: Objective) -> str:
    """Why so many task groups, in all splits together, cannot vouch for a saving. Empty if they can.

    Where no answer differs the paired test has no doubt. But a change that breaks a share of all cases must be likely
    to break one of these.
    """
    margin = objective.margin(objective.highest)
    spared = 1 - 2 * margin / objective.span
    needed = math.ceil(math.log(ALPHA) / math.log(spared)) if spared > 0 else 0
    if groups >= needed:
        return ""
    return (
        f"it takes {needed} task groups to rule out a loss of {margin:.3g}, and there are {groups}. "
        "Add tasks, or widen gate.margin"
    )


def unmeasured(objective: Objective) -> str:
    advice = _HOW_TO_MEASURE[objective.aim]
    return f"the objective is {objective.aim}, and no rollout reports its {objective.unit}. {advice}."


def _by_group(tasks: Sequence[Task], rows: Iterable[RolloutRow], unit: str) -> dict[str, float]:
    groups, amounts = {task.id: task.group for task in tasks}, defaultdict(list)
    for row in rows:
        if (amount := getattr(row, unit)) is not None:
            amounts[groups[row.task]].append(amount)
    return {group: fmean(own) for group, own in amounts.items()}
