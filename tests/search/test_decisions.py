"""The pure parts of a round."""

import random
from collections import Counter

import pytest

from sgpo.ledger.records import Diagnosis, Finding, MeanUsage, Version
from sgpo.project.config.schema import Config, SearchConfig
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Grade, Outcome, Rollout
from sgpo.scoring.objective import Objective
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.evaluate.build import blank_candidate
from sgpo.search.propose.heuristic.controller import choose_requests
from sgpo.search.propose.heuristic.diagnosis import diagnose
from sgpo.search.propose.permissions import level_of, levels_from
from sgpo.search.select.admission import admit, parent_slot
from sgpo_archive import Elite, Elites
from sgpo_compiler import Files, Request, discover, feasible
from tests.support.evidence import PARENT
from tests.support.repos import fixture_files

GRAPH = discover(Files.of(fixture_files("brainstorm")))


def candidate(gain, place=0, parent=PARENT, **more):
    request = Request(operation="prune", targets=("a",))
    blank = blank_candidate(request, parent, run=1, round=1, place=place, author="offline", reason="")
    return blank.model_copy(update={"gain": gain, **more})


def evidence(*findings):
    return Evidence(PARENT, GRAPH, [], [], Diagnosis(failed=0, replayed=0, findings=findings), [])


def failure(feedback, split="optimization"):
    return Rollout(Task("t", "", split, "t"), 0, Outcome(), Grade(score=0, feedback=feedback), "")


@pytest.mark.parametrize(("gain", "admitted"), [(0.05, False), (0.55 - 0.5, False), (0.0501, True), (None, False)])
def test_a_gain_must_be_above_epsilon(gain, admitted):
    assert (admit([candidate(gain)], Objective(0.05), PARENT) is not None) == admitted


def test_one_is_admitted_the_best_and_of_equals_the_smallest():
    elite = Version(commit="e", tree="e")
    field = [candidate(0.2), candidate(0.3, 1, elite), *(candidate(0.3, n, added_characters=9 - n) for n in (2, 3))]
    assert admit(field, Objective(0.05), PARENT) == field[3]


@pytest.mark.parametrize(("lead", "tokens", "dear_wins"), [(0, 110, False), (0.02, 300, False), (0.03, 3000, True)])
def test_a_dearer_candidate_must_pay_for_itself(lead, tokens, dear_wins):
    cheap = candidate(0.3, 0, added_characters=9, usage=MeanUsage(tokens=100))
    dear = candidate(0.3 + lead, 1, usage=MeanUsage(tokens=tokens))
    assert admit([dear, cheap], Objective(0.05), PARENT) == (dear if dear_wins else cheap)


def test_cost_counts_before_tokens_where_both_are_known():
    cached = candidate(0.3, 0, usage=MeanUsage(tokens=300, cost=0.01))
    wordy = candidate(0.3, 1, usage=MeanUsage(tokens=200, cost=0.02))
    assert admit([wordy, cached], Objective(0.05), PARENT) == cached


def test_parents_alternate():
    elites = Elites({name: Elite("", name, "", "", 0, ()) for name in "abc"})
    slots = [parent_slot(round, elites, random.Random(round)) for round in range(1, 61)]
    assert set(slots[::2]) == {None}
    assert set(slots[1::2]) == set("abc")
    assert parent_slot(2, Elites(), random.Random(0)) is None


def test_schedules():
    def levels(**config):
        return [level_of(round, Config(search=config), 0) for round in range(1, 31)]

    assert levels()[:4] == [1, 2, 3, 1]
    assert levels(schedule="reverse")[:4] == [3, 2, 1, 3]
    assert set(levels(schedule="fixed", level=2)) == {2}
    cycles = [tuple(levels(schedule="shuffle")[n : n + 3]) for n in range(0, 30, 3)]
    assert len(set(cycles)) > 1
    assert all(sorted(cycle) == [1, 2, 3] for cycle in cycles)
    assert levels_from(1, Config(search={"schedule": "fixed", "level": 1}), 0) == [1]


def chosen(level, *findings, **config):
    draws = [
        choose_requests(feasible(GRAPH), evidence(*findings), [level], SearchConfig(**config), random.Random(seed))[1]
        for seed in range(100)
    ]
    assert all(len({request.model_dump_json() for request in draw}) == 3 for draw in draws)
    return draws


@pytest.mark.slow
def test_each_level_allows_what_it_says():
    assert {r.targets for draw in chosen(1, designated="idea") for r in draw} == {("idea",)}
    assert all(len({request.targets for request in draw}) == 1 for draw in chosen(1))
    assert {r.scope for draw in chosen(2) for r in draw} == {"single", "pair", "group"}
    assert {r.scope for draw in chosen(3) for r in draw} == {"single", "pair", "group", "structure"}


def test_a_level_with_nothing_feasible_gives_way():
    routes = [request for request in feasible(GRAPH) if request.operation == "route"]
    assert choose_requests(routes, evidence(), [1, 2, 3], SearchConfig(), random.Random(0))[0] == 3


def test_evidence_steers_requests_unless_sampling_is_uniform_and_exploration_goes_on():
    finding = Finding(kind="route", agents=("idea", "validate"), weight=1)
    wanted = Request(operation="route", targets=("idea", "validate"), content={"connect": True})
    draws = chosen(3, finding)
    assert all(draw[0] == wanted for draw in draws)
    assert len(Counter(request.category for draw in draws for request in draw)) >= 10
    assert sum(wanted in draw for draw in chosen(3, finding, sampling="uniform")) < 15


def test_the_diagnosis_names_the_route_that_the_source_lacks():
    first, *_ = diagnose(GRAPH, [failure("Too dull.")], 1).findings
    assert (first.kind, first.agents) == ("route", ("idea", "validate"))


def test_a_brief_cannot_hold_a_held_out_task():
    with pytest.raises(ValueError, match="held-out"):
        Evidence(PARENT, GRAPH, [failure("", "validation")], [], Diagnosis(failed=1, replayed=1), [])
