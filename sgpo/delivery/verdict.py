"""The gate's decision: a pure function of two sets of paired scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from sgpo.delivery.statistics import ALPHA, PairedTest, groups_needed, holm, paired_test
from sgpo.history.records import FamilyResult, Requirement, Verdict
from sgpo.tasks import Task
from sgpo_archive import TIE

_NO_FAMILY = "(none)"


@dataclass(frozen=True)
class Rule:
    require: Requirement = "gain"
    epsilon: float = 0.05
    margin: float | None = None
    span: float = 1


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reasons: tuple[str, ...]
    base_score: float
    head_score: float
    test: PairedTest
    groups: int
    families: tuple[FamilyResult, ...]
    tasks_needed: int | None


def decide(
    tasks: Sequence[Task],
    base: Mapping[str, Sequence[float]],
    head: Mapping[str, Sequence[float]],
    rule: Rule,
    blockers: Sequence[str] = (),
) -> Decision:
    """`base` and `head` hold each task's repeats. A blocker, such as a failed check, fails the gate by itself."""
    before, after = _by_group(tasks, base), _by_group(tasks, head)
    differences = [new - old for old, new in zip(before, after, strict=True)]
    test = paired_test(differences, rule.span)
    families = _families(tasks, base, head, rule.span)
    harm = [f"the family {family.family!r} regresses by {-family.gain:.3f}" for family in families if family.regressed]
    if test.p_harm <= ALPHA:
        harm.insert(0, f"the score falls by {-test.gain:.3f} (p = {test.p_harm:.2g})")
    against = [*blockers, *(harm if rule.require != "admission" else ())]
    verdict, reason, distance = _weigh(test, rule)
    if against:
        verdict = "fail"
    return Decision(
        verdict=verdict,
        reasons=tuple(against or [reason]),
        base_score=fmean(before),
        head_score=fmean(after),
        test=test,
        groups=len(differences),
        families=families,
        tasks_needed=groups_needed(differences, distance) if verdict == "inconclusive" else None,
    )


def _weigh(test: PairedTest, rule: Rule) -> tuple[Verdict, str, float]:
    """The verdict where nothing shows harm, why, and the size of effect that more tasks would have to show."""
    lower, upper = test.interval
    enough = test.gain > rule.epsilon + TIE
    if rule.require == "no-regression":
        if rule.margin is None:
            return "pass", "there is no evidence of harm", 0
        if lower > -rule.margin + TIE:
            return "pass", f"a loss of {rule.margin:g} is ruled out", 0
        return "inconclusive", f"a loss of {rule.margin:g} is not ruled out", abs(test.gain + rule.margin)
    if rule.require == "admission":
        return "pass" if enough else "fail", f"the gain is {'' if enough else 'not '}above {rule.epsilon:g}", 0
    if enough and test.p_gain <= ALPHA:
        return "pass", f"the gain is above {rule.epsilon:g} and significant (p = {test.p_gain:.2g})", 0
    if upper <= rule.epsilon + TIE:
        return "fail", f"a gain above {rule.epsilon:g} is ruled out", 0
    if enough:
        return "inconclusive", f"the gain could be chance (p = {test.p_gain:.2g})", test.gain
    reason = f"the gain is not above {rule.epsilon:g}, and one that is cannot be ruled out"
    return "inconclusive", reason, rule.epsilon - test.gain


def _by_group(tasks: Sequence[Task], scores: Mapping[str, Sequence[float]]) -> list[float]:
    groups = defaultdict(list)
    for task in tasks:
        groups[task.group].append(fmean(scores[task.id]))
    return [fmean(members) for members in groups.values()]


def _families(
    tasks: Sequence[Task], base: Mapping[str, Sequence[float]], head: Mapping[str, Sequence[float]], span: float
) -> tuple[FamilyResult, ...]:
    members = defaultdict(list)
    for task in tasks:
        members[task.family or _NO_FAMILY].append(task)
    if len(members) < 2:
        return ()
    means = {name: (_by_group(own, base), _by_group(own, head)) for name, own in sorted(members.items())}
    tests = {name: paired_test([b - a for a, b in zip(*pair, strict=True)], span) for name, pair in means.items()}
    regressed = holm({name: test.p_harm for name, test in tests.items()})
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
