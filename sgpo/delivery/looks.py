"""Measuring in planned looks: more repeats while a noisy verdict is open, at one error rate for all of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from sgpo.budget import BudgetExhausted
from sgpo.delivery.labels import by_label, lost_labels
from sgpo.delivery.statistics import FEWEST_GROUPS
from sgpo.delivery.verdict import Decision, Look, Rule, decide
from sgpo.project.tasks import Task

Scores = Mapping[str, Sequence[float]]
Measure = Callable[[Sequence[Task], int], tuple[Scores, Scores]]
"""Gives the base's and the head's scores on these tasks, with so many repeats. More repeats extend fewer."""

_EARLY_SHARES = (0.4, 0.1)
"""Of the error rate, for the first two looks. Whichever look is the last has all that is left."""
_SURE_OF_A_LABEL = 3
"""A label with fewer task groups is also tried on its tasks in the other splits before it counts as lost."""


@dataclass(frozen=True)
class Examination:
    decision: Decision
    base: Scores
    head: Scores
    repeats: int
    steady: bool = False
    cut_short: BudgetExhausted | None = None
    """The budget that did not pay for the next look."""


def planned_looks(repeats: int) -> tuple[int, ...]:
    """The repeats of each task at each look."""
    return repeats, 2 * repeats, 4 * repeats


def examine(
    measure: Measure,
    tasks: Sequence[Task],
    rule: Rule,
    looks: Sequence[int],
    *,
    blockers: Sequence[str] = (),
    others: Sequence[Task] = (),
) -> Examination:
    """Decide at the first look that settles it. `others` are the tasks of the other splits."""

    def judge(scores: tuple[Scores, Scores], look: Look) -> Decision:
        lost = lost_labels(tasks, *scores, rule.labels, rule.passing)
        decision = decide(tasks, *scores, rule, look, blockers=blockers, lost=list(lost))
        final = (look.last or decision.verdict == "pass") and rule.looks_for_harm
        if not final or not others or decide(tasks, *scores, rule, look, blockers=blockers).verdict != "pass":
            return decision
        try:
            gone = _lost_everywhere(measure, tasks, others, scores, rule, looks)
        except BudgetExhausted:
            return decision
        return decide(tasks, *scores, rule, replace(look, last=look.last or bool(gone)), lost=gone)

    hopeless = rule.require == "gain" and len({task.group for task in tasks}) < FEWEST_GROUPS
    scores = measure(tasks, looks[0])
    for number, repeats in enumerate(looks):
        steady = repeats > 1 and not any(len(set(own)) > 1 for side in scores for own in side.values())
        # Repeats that all agree show that the earlier looks saw the same data, so those have spent nothing.
        last = Look(share=1 if steady else 1 - sum(_EARLY_SHARES[:number]), steady=steady)
        if steady or hopeless or blockers or number + 1 == len(looks):
            return Examination(judge(scores, last), *scores, repeats, steady=steady)
        decision = judge(scores, Look(share=_EARLY_SHARES[number], last=False))
        needed = -rule.objective.margin(decision.base_score) if rule.objective.unit else 0
        futile = number > 0 and rule.require != "no-regression" and decision.test.gain <= needed
        if decision.verdict != "inconclusive" or futile:
            return Examination(decision, *scores, repeats)
        try:
            scores = measure(tasks, looks[number + 1])
        except BudgetExhausted as exhausted:
            # A question about a gain stays open, with its share of the error rate, for a larger budget to finish.
            decision = judge(scores, last) if rule.require == "no-regression" else decision
            return Examination(decision, *scores, repeats, cut_short=exhausted)
    raise ValueError("no look was planned")


def _lost_everywhere(
    measure: Measure,
    tasks: Sequence[Task],
    others: Sequence[Task],
    scores: tuple[Scores, Scores],
    rule: Rule,
    looks: Sequence[int],
) -> list[str]:
    """The labels that are lost. Those with few task groups here, or none, are tried on the other splits too."""
    here, elsewhere = by_label(tasks, rule.labels), by_label(others, rule.labels)
    lost = lost_labels(tasks, *scores, rule.labels, rule.passing)
    sure = [label for label, own in lost.items() if _groups(own) >= _SURE_OF_A_LABEL or label not in elsewhere]
    doubtful = [label for label in lost if label not in sure]
    doubtful += [label for label, own in elsewhere.items() if label not in here and _groups(own) > 1]
    for repeats in (looks[0], looks[-1]):
        if more := list({task.id: task for label in doubtful for task in elsewhere[label]}.values()):
            base, head = ({**side, **rest} for side, rest in zip(scores, measure(more, repeats), strict=True))
            still = lost_labels([*tasks, *more], base, head, rule.labels, rule.passing)
            doubtful = [label for label in doubtful if label in still]
    return sure + doubtful


def _groups(tasks: Sequence[Task]) -> int:
    return len({task.group for task in tasks})
