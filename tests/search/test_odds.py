"""The arithmetic of a race."""

import json
import random
from contextlib import suppress
from statistics import fmean

import pytest

from sgpo.budget import BudgetExhausted, Limits
from sgpo.digests import derive_random
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Standing, Version
from sgpo.project.config.score import ScoreConfig
from sgpo.search.context import Search
from sgpo.search.evaluate.build import blank_candidate
from sgpo.search.evaluate.forecast import checkpoints, forecast, running_order
from sgpo.search.evaluate.race import Race
from sgpo_archive import write_tree
from sgpo_compiler import Request
from tests.support.repos import echo_tasks, shouting_files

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


def test_a_rival_that_fails_where_the_leader_fails_is_out_sooner_than_one_that_fails_elsewhere():
    marks, leader = [0.0] * 60, {place: float(place % 3 > 0) for place in range(60)}
    twin = {place: leader[place] for place in range(16)}
    other = {place: leader[(place + 1) % 16] for place in range(16)}
    assert sum(twin.values()) == sum(other.values())
    assert not forecast(marks, twin, SCORE, leader).may_exceed(0.05)
    assert forecast(marks, other, SCORE, leader).may_exceed(0.05)


def test_a_lead_is_no_more_than_the_unseen_rollouts_allow():
    odds = forecast([0.0] * 4, {0: 1, 1: 0}, SCORE, {0: 0, 2: 1})
    assert (odds.gain, odds.most) == (0.5, 0.5)


@pytest.fixture
def race_of(make_repo):
    """The results of a race between snapshots with these scores by task. `known` was validated before."""

    def race_of(scores, budget=None):
        rows = [row for row in echo_tasks(30) if row["split"] == "validation" or row["id"].endswith("-0")]
        answer = "output = json.load(open('scores.json'))[int(task['id'].rpartition('-')[2])]"
        files = shouting_files(answer, rows, score={"entrypoint": "score:score"}, search={"epsilon": 0.05})
        files["score.py"] = "score = lambda task, result: result['output']"
        repo = make_repo(files | {"scores.json": json.dumps(scores["main"])})
        with repo.runtime() as runtime:
            repository, base = runtime.project.repository, runtime.project.base
            search, main = Search(runtime, Journal(repository), 1, 0), Version(commit=base.commit, tree=base.tree)
            standing = Standing(base=main, conditions="", incumbent=main)
            race, names = Race(search, standing, 0), list(scores)[1:]
            for name in names:
                tree = write_tree(repository, base.tree, {"scores.json": json.dumps(scores[name]).encode()})
                request = Request(operation="prune", targets=(name,))
                blank = blank_candidate(request, main, run=1, round=1, place=0, author="", reason="")
                candidate = blank.model_copy(update={"commit": base.commit, "tree": tree, "status": "unscored"})
                if name == "known":
                    search.measured(candidate.version, standing, name)
                race.enter(candidate, float("inf"))
            runtime.meter.limits = Limits(max_rollouts=budget and runtime.meter.spend.rollouts + budget)
            with suppress(BudgetExhausted):
                race.run()
            return dict(zip(names, race.results(), strict=True))

    return race_of


def test_a_budget_for_one_validation_is_not_left_unused_for_a_rival_that_no_longer_fits(race_of):
    results = race_of({"main": [0.5] * 30, "first": [0.49] * 30, "second": [1] * 30}, budget=30)
    assert [candidate.status for candidate in results.values()] == ["rejected", "unscored"]


def test_a_leader_that_cannot_be_admitted_stops_no_other(race_of):
    last = running_order([0.5] * 30, 1, SCORE, derive_random("race", 0, 0))[24:]
    slow = [1 if place in last else 0.548 for place in range(30)]
    assert race_of({"main": [0.5] * 30, "known": [0.55] * 30, "slow": slow})["slow"].gain == pytest.approx(0.1384)
