"""The gate's decision at one look: a pure function of two sets of paired scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from sgpo.delivery.labels import Labels, by_label
from sgpo.delivery.statistics import ALPHA, FIRST_LEVEL, PairedTest, groups_needed, holm, paired_test
from sgpo.ledger.records import FamilyResult, Requirement, Verdict
from sgpo.project.tasks import Task
from sgpo.scoring.objective import Objective
from sgpo_archive import TIE

_NO_FAMILY = "(none)"
_Scores = Mapping[str, Sequence[float]]
_Weighed = tuple[Verdict, str, float]
"""A verdict, why, and the size of effect that more tasks would have to show."""


@dataclass(frozen=True)
class Rule:
    require: Requirement | Literal["effect", "removal"] = "gain"
    """`effect` asks whether a change helps at all, and `removal` whether it helps enough to cost main some text.

    Under an objective that saves, `gain` and `effect` ask only that a loss of the margin be ruled out.
    """
    objective: Objective = field(default_factory=Objective)
    level: float = FIRST_LEVEL
    """How often a change that does nothing may pass, over all looks."""
    margin: float | None = None
    labels: Labels = field(default_factory=dict)
    passing: float = 1
    passed_above: float | None = None
    """If the change has passed before, the lower bound of its gain then. A gain within that bound bears it out."""

    @property
    def looks_for_harm(self) -> bool:
        """Whether a family or a label that regresses fails it."""
        return self.require in ("gain", "no-regression") or bool(self.objective.unit)


@dataclass(frozen=True)
class Look:
    share: float = 1
    """Of the error rates."""
    last: bool = True
    steady: bool = False
    """All repeats of each task agree."""


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reasons: tuple[str, ...]
    base_score: float
    head_score: float
    test: PairedTest
    groups: int
    differing: int
    families: tuple[FamilyResult, ...]
    tasks_needed: int | None


_ONLY_LOOK = Look()


def decide(
    tasks: Sequence[Task],
    base: _Scores,
    head: _Scores,
    rule: Rule,
    look: Look = _ONLY_LOOK,
    *,
    blockers: Sequence[str] = (),
    lost: Sequence[str] = (),
) -> Decision:
    """`base` and `head` hold each task's repeats. A blocker, such as a failed check, fails the gate by itself."""
    before, after = _by_group(tasks, base), _by_group(tasks, head)
    differences = [new - old for old, new in zip(before, after, strict=True)]
    test, harm_level = paired_test(differences, rule.objective.span), ALPHA * look.share
    weigh = _no_loss if rule.objective.unit else _WEIGHERS[rule.require]
    verdict, reason, distance = weigh(test, differences, fmean(before), rule, look)
    families, harm = _parts(_by_family(tasks), base, head, rule, harm_level), []
    if rule.looks_for_harm:
        labels = _parts(by_label(tasks, rule.labels), base, head, rule, harm_level)
        if test.p_harm <= harm_level and not rule.objective.unit:
            harm.append(f"the score falls by {-test.gain:.3f} (p = {test.p_harm:.2g})")
        harm += [f"the family {part.family!r} regresses by {-part.gain:.3f}" for part in families if part.regressed]
        fallen = {part.family: part.gain for part in labels if part.regressed}
        gone = [label for label in lost if look.last or label in fallen]
        harm += [f"the label {label!r} was mostly right and now never is" for label in gone]
        harm += [f"the label {label!r} regresses by {-gain:.3f}" for label, gain in fallen.items() if label not in gone]
        if lost and verdict == "pass":
            verdict = "inconclusive"  # Until the last look, more repeats may show that it was chance.
    against = [*blockers, *harm]
    verdict = "fail" if against else verdict
    return Decision(
        verdict=verdict,
        reasons=tuple(against or [reason]),
        base_score=fmean(before),
        head_score=fmean(after),
        test=test,
        groups=len(differences),
        differing=sum(abs(difference) > TIE for difference in differences),
        families=families,
        tasks_needed=groups_needed(differences, distance) if verdict == "inconclusive" else None,
    )


def _gain(test: PairedTest, differences: Sequence[float], base: float, rule: Rule, look: Look) -> _Weighed:
    epsilon, level = rule.objective.least_gain(base), rule.level * look.share
    enough = test.gain > epsilon + TIE
    if enough and test.p_gain <= level:
        return "pass", f"the gain is above {epsilon:.3g} and significant (p = {test.p_gain:.2g})", 0
    if enough and look.last and rule.passed_above is not None and test.gain >= rule.passed_above - TIE:
        return "pass", f"the gain is above {epsilon:.3g}, and bears out an earlier pass", 0
    if test.interval[1] <= epsilon + TIE:
        return "fail", f"a gain above {epsilon:.3g} is ruled out", 0
    if enough:
        return "inconclusive", f"the gain could be chance (p = {test.p_gain:.2g}, and it takes {level:.2g})", test.gain
    reason = f"the gain is not above {epsilon:.3g}, and one that is cannot be ruled out"
    return "inconclusive", reason, epsilon - test.gain


def _no_regression(test: PairedTest, differences: Sequence[float], base: float, rule: Rule, look: Look) -> _Weighed:
    epsilon, margin = rule.objective.tolerated_loss(base), rule.margin
    if -test.gain > epsilon + TIE:
        reason = f"the score falls by {-test.gain:.3f}, which is more than {epsilon:.3g}"
        return "fail" if look.last else "inconclusive", reason, 0
    if margin is not None:
        return _ruling_out(margin, test, differences, rule.objective.span, ALPHA * look.share)
    settled = look.last or test.gain >= -TIE or test.interval[0] > -epsilon
    return "pass" if settled else "inconclusive", f"no loss above {epsilon:.3g} was measured", 0


def _no_loss(test: PairedTest, differences: Sequence[float], base: float, rule: Rule, look: Look) -> _Weighed:
    """Before the gate, half of the margin may be lost at most: the gate has to rule out the whole on other tasks."""
    margin = rule.objective.margin(base)
    most = margin if rule.require == "gain" else margin / 2
    if -test.gain > most + TIE and (look.last or test.interval[1] < -most):
        return "fail", f"the score falls by {-test.gain:.3f}, which is more than {most:.3g}", 0
    verdict, reason, distance = _ruling_out(margin, test, differences, rule.objective.span, rule.level * look.share)
    return "inconclusive" if -test.gain > most + TIE else verdict, reason, distance


def _ruling_out(margin: float, test: PairedTest, differences: Sequence[float], span: float, level: float) -> _Weighed:
    if paired_test([difference + margin for difference in differences], span).p_gain <= level:
        return "pass", f"a loss of {margin:.3g} is ruled out", 0
    return "inconclusive", f"a loss of {margin:.3g} is not ruled out", abs(test.gain + margin)


def _admission(test: PairedTest, differences: Sequence[float], base: float, rule: Rule, look: Look) -> _Weighed:
    epsilon = rule.objective.least_gain(base)
    enough = test.gain > epsilon + TIE
    return "pass" if enough else "fail", f"the gain is {'' if enough else 'not '}above {epsilon:.3g}", 0


def _effect(test: PairedTest, differences: Sequence[float], base: float, rule: Rule, look: Look) -> _Weighed:
    """Without noise a gain is a fact about these tasks. A removal must also break none of them, or win clearly."""
    removal = rule.require == "removal"
    least = rule.objective.least_gain(base) / 2 if removal else 0
    certain = look.steady and (not removal or min(differences) >= -TIE or test.p_gain <= ALPHA)
    if test.gain > least + TIE and (certain or test.p_gain <= rule.level * look.share):
        return "pass", "the gain holds on the validation tasks", 0
    verdict: Verdict = "fail" if look.last or test.interval[1] <= least + TIE else "inconclusive"
    return verdict, "the gain does not hold on the validation tasks, so the test tasks were not spent on it", 0


_WEIGHERS = {
    "gain": _gain,
    "no-regression": _no_regression,
    "admission": _admission,
    "effect": _effect,
    "removal": _effect,
}


def group_mean(tasks: Sequence[Task], scores: _Scores) -> float:
    """The score as a gate reports it, with each task group counted once."""
    return fmean(_by_group(tasks, scores))


def _by_group(tasks: Sequence[Task], scores: _Scores) -> list[float]:
    groups = defaultdict(list)
    for task in tasks:
        groups[task.group].append(fmean(scores[task.id]))
    return [fmean(members) for members in groups.values()]


def _by_family(tasks: Sequence[Task]) -> dict[str, list[Task]]:
    members = defaultdict(list)
    for task in tasks:
        members[task.family or _NO_FAMILY].append(task)
    return dict(members) if len(members) > 1 else {}


def _parts(
    members: Mapping[str, Sequence[Task]], base: _Scores, head: _Scores, rule: Rule, level: float
) -> tuple[FamilyResult, ...]:
    """The result of each family, or of each label. Harm in one is significant only beside all the others."""
    span = rule.objective.span
    means = {name: (_by_group(own, base), _by_group(own, head)) for name, own in sorted(members.items())}
    tests = {name: paired_test([b - a for a, b in zip(*pair, strict=True)], span) for name, pair in means.items()}
    regressed = holm({name: test.p_harm for name, test in tests.items()}, level)
    return tuple(
        FamilyResult(
            family=name,
            groups=len(before),
            base_score=fmean(before),
            head_score=fmean(after),
            gain=tests[name].gain,
            interval=tests[name].interval,
            regressed=name in regressed,
        )
        for name, (before, after) in means.items()
    )
