import itertools
import random

import pytest

from benchmarks.gate_simulation import coin, mixed, simulate
from sgpo.delivery.statistics import holm, paired_test
from sgpo.delivery.verdict import Rule, decide
from sgpo.tasks import Task


def verdict(differences, families=None, groups=None, **rule):
    count = len(differences)
    tasks = [
        Task(str(n), None, "test", str((groups or range(count))[n]), family=families and families[n])
        for n in range(count)
    ]
    base = {task.id: [0.5] for task in tasks}
    return decide(tasks, base, {t.id: [0.5 + d] for t, d in zip(tasks, differences, strict=True)}, Rule(**rule))


@pytest.mark.parametrize("model", [coin, mixed])
@pytest.mark.slow
def test_in_simulation_the_gate_rarely_passes_nothing_and_mostly_passes_a_true_gain(model):
    assert simulate(model, 0, 1000)["pass"] <= 50
    assert simulate(model, 0.2, 1000)["pass"] >= 800


def test_three_wins_and_no_losses_is_one_in_eight():
    assert paired_test([1, 1, 1] + [0] * 27, 1).p_gain == 0.125


@pytest.mark.parametrize(("size", "tolerance"), [(3, 0), (9, 0), (16, 0.015)])
def test_the_p_value_is_that_of_flipping_every_sign(size, tolerance):
    values = [random.Random(n).choice([-2, -1, 1, 2, 3]) for n in range(size)]
    sums = [sum(flipped) for flipped in itertools.product(*((value, -value) for value in values))]
    test = paired_test([value / 3 for value in values], 1)
    assert test.p_gain == pytest.approx(sum(s >= sum(values) for s in sums) / len(sums), abs=tolerance)
    assert test.p_harm == pytest.approx(sum(s <= sum(values) for s in sums) / len(sums), abs=tolerance)


def test_the_interval_covers_the_truth_nine_times_in_ten():
    rng = random.Random(0)
    intervals = [paired_test([rng.gauss(0.1, 0.3) for _ in range(20)], 1).interval for _ in range(500)]
    assert 0.86 < sum(low <= 0.1 <= high for low, high in intervals) / 500 < 0.94


def test_holm_steps_down_and_stops():
    assert holm({"a": 0.016, "b": 0.024, "c": 0.06}) == {"a", "b"}
    assert holm({"a": 0.02, "b": 0.024, "c": 0.03}) == set()


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([0.5] * 5 + [0] * 25, "pass"),
        ([0.5] * 4 + [0] * 26, "inconclusive"),
        ([0.5] * 4, "inconclusive"),
        ([0.05] * 30, "fail"),
        ([0] * 30, "fail"),
        ([-0.5] * 5 + [0] * 25, "fail"),
    ],
)
def test_verdicts(differences, expected):
    decision = verdict(differences)
    assert decision.verdict == expected
    assert (decision.tasks_needed or 0) > len(differences) or expected != "inconclusive"


def test_a_group_counts_once():
    assert verdict([0.5] * 30, groups=[n % 3 for n in range(30)]).verdict == "inconclusive"


def test_a_gain_does_not_buy_a_regression_in_one_family():
    decision = verdict([0.5] * 24 + [-0.5] * 6, families=["big"] * 24 + ["small"] * 6)
    assert (decision.verdict, decision.test.p_gain < 0.05) == ("fail", True)
    assert "'small' regresses" in decision.reasons[0]


def test_no_regression_needs_evidence_of_harm_unless_there_is_a_margin():
    slight = [-0.5] * 3 + [0] * 27
    assert verdict(slight, require="no-regression").verdict == "pass"
    assert verdict(slight, require="no-regression", margin=0.05).verdict == "inconclusive"
    assert verdict(slight, require="no-regression", margin=0.2).verdict == "pass"
    assert verdict([-0.5] * 6 + [0] * 24, require="no-regression").verdict == "fail"
