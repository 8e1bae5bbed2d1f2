"""The arithmetic of a race."""

import random
from statistics import fmean

import pytest

from sgpo.config.schema import ScoreConfig
from sgpo.search.odds import checkpoints, forecast, running_order

SCORE = ScoreConfig()


def stopped_after(marks, scores, rng):
    order = running_order(marks, 1, SCORE, rng)
    for count in checkpoints(len(marks), len(marks)):
        if not forecast(marks, {place: scores[place] for place in order[:count]}, SCORE).may_exceed(0.05):
            return count
    return None


def test_every_task_runs_once_before_any_runs_again_and_failures_take_turns_with_passes():
    marks = [float(task >= 3) for task in range(20) for _ in range(3)]
    order = running_order(marks, 3, SCORE, random.Random(0))
    assert sorted(order) == list(range(60))
    assert {place // 3 for place in order[:20]} == set(range(20))
    assert [marks[place] for place in order[:8]] == [0, 1, 0, 1, 0, 1, 1, 1]


def test_a_race_is_looked_at_after_one_pass_and_at_the_end():
    assert checkpoints(90, 30) == [8, 16, 24, 30, 36, 54, 81, 90]
    assert checkpoints(5, 5) == [5]


@pytest.mark.parametrize("score", [SCORE, ScoreConfig(range=(1, 5), threshold=4)])
def test_a_finished_forecast_is_the_gain_itself(score):
    rng = random.Random(1)
    marks, scores = ([rng.uniform(*score.range) for _ in range(30)] for _ in range(2))
    odds = forecast(marks, dict(enumerate(scores)), score)
    assert (odds.gain, odds.spread) == (pytest.approx(fmean(scores) - fmean(marks)), 0)
    assert odds.may_exceed(odds.gain - 1e-6)
    assert not odds.may_exceed(odds.gain)


def test_a_candidate_that_mends_none_of_a_few_failures_is_out_at_the_first_look():
    marks = [0.0] * 4 + [1.0] * 46
    assert stopped_after(marks, marks, random.Random(0)) == 8


def test_idle_and_harmful_edits_stop_early_and_clear_gains_seldom_do():
    marks, rng = [0.0, 1.0] * 30, random.Random(2)
    assert stopped_after(marks, marks, rng) == 16
    assert stopped_after(marks, [0.0] * 60, rng) == 8
    mended = [1.0] * 18 + marks[18:]
    assert sum(stopped_after(marks, mended, rng) is not None for _ in range(200)) < 20
