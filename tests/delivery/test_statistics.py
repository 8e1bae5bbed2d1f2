import itertools
import random

import pytest

from benchmarks.gate_simulation import (
    MARGIN,
    Trial,
    any_of_many_nights,
    coin,
    deterministic,
    mixed,
    on_the_last_night,
    once,
    reliable,
)
from sgpo.budget import BudgetExhausted
from sgpo.delivery import wear
from sgpo.delivery.labels import labels_of
from sgpo.delivery.looks import examine
from sgpo.delivery.statistics import holm, paired_test
from sgpo.delivery.verdict import Rule, decide
from sgpo.project.tasks import Task
from sgpo.scoring.objective import Objective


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
    assert once(Trial.gate, model, 0, 400).passed <= 0.05
    assert once(Trial.gate, model, 0.1, 200).passed >= 0.6


@pytest.mark.slow
def test_in_simulation_no_regression_passes_nothing_and_stops_a_loss():
    assert once(Trial.guard, coin, 0, 400).passed >= 0.9
    assert once(Trial.guard, coin, -0.15, 200).passed <= 0.1


@pytest.mark.slow
def test_in_simulation_many_nights_neither_merge_noise_nor_shut_out_a_gain():
    assert any_of_many_nights(Trial.deliver, 40).passed <= 0.075
    assert on_the_last_night(Trial.deliver, 0.2, 20).passed >= 0.8


def test_the_levels_of_any_number_of_questions_stay_within_the_budget():
    assert 0.069 < sum(map(wear.level_after, range(10_000))) < 0.07


def test_a_gain_on_every_one_of_many_groups_passes_however_worn_the_tasks_are():
    assert verdict([0.5] * 60, level=wear.level_after(1000)).verdict == "pass"


def looked(base, head, count=30, looks=(3, 6, 12), most=12, **rule):
    """Each side gives a task's score from its number and the repeat."""
    asked = []

    def measure(tasks, repeats):
        if repeats > most:
            raise BudgetExhausted("max_rollouts")
        asked.append(repeats)
        return [{t.id: [float(side(int(t.id), r)) for r in range(repeats)] for t in tasks} for side in (base, head)]

    tasks = [Task(str(n), None, "test", str(n)) for n in range(count)]
    return examine(measure, tasks, Rule(**rule), looks).decision.verdict, asked


def test_repeats_are_added_only_while_a_noisy_verdict_is_open_and_the_budget_lasts():
    def base(n, r):
        return r % 3 == 0

    def late(n, r):
        return r % 3 == 0 or (n < 4 if r < 3 else r % 3 == 1)

    assert looked(base, lambda n, r: 1) == ("pass", [3])
    assert looked(base, late) == ("pass", [3, 6])
    assert looked(base, late, most=3) == ("inconclusive", [3])
    assert looked(lambda n, r: 0, lambda n, r: n < 4) == ("inconclusive", [3])
    assert looked(lambda n, r: 0, lambda n, r: n < 5, looks=(1, 2, 4)) == ("pass", [1, 2])


@pytest.mark.parametrize("differences", [[-0.5] * 4, [-0.5] * 4 + [0] * 21])
@pytest.mark.parametrize("margin", [None, 0.9])
def test_no_regression_never_passes_a_measured_loss_above_epsilon(differences, margin):
    assert verdict(differences, require="no-regression", margin=margin).verdict == "fail"


@pytest.mark.parametrize(
    ("objective", "score", "gain"),
    [
        (Objective(), 0.2, 0.05),
        (Objective(), 0.96, 0.004),
        (Objective(None, 0, 100), 80, 2),
        (Objective(None, 0, 100), 99.9, 0.2),
        (Objective(0.05, 0, 100), 80, 0.05),
        (Objective(0.05), 0.96, 0.05),
    ],
)
def test_an_unset_epsilon_follows_the_range_and_the_room_left(objective, score, gain):
    assert objective.least_gain(score) == pytest.approx(gain)


@pytest.mark.parametrize(
    ("answers", "first"),
    [
        (["leak", "fine", "fine", "fine"], ["leak"]),
        ([True, False, False, False], ["true"]),
        ([{"kind": "ab"[n % 2], "note": f"note {n}"} for n in range(4)], ["kind: a"]),
        ([f"answer {n}" for n in range(4)], None),
        ([n % 30 for n in range(100)], None),
        (["ok"] * 4, None),
    ],
)
def test_labels_are_the_answers_that_recur(answers, first):
    tasks = [Task(str(n), None, "test", str(n), expected=answer) for n, answer in enumerate(answers)]
    assert labels_of(tasks).get("0") == first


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


@pytest.mark.parametrize("model", [deterministic, reliable, coin])
def test_a_saving_that_loses_twice_the_margin_is_hardly_ever_delivered(model):
    assert once(Trial.deliver_saving, model, -2 * MARGIN, 100).passed <= 0.05


def test_a_saving_that_changes_no_answer_is_delivered():
    assert once(Trial.deliver_saving, deterministic, 0, 5).passed == 1
