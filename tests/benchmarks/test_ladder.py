"""The ladder's instruments: they must measure the real search, and favour no step."""

from __future__ import annotations

from statistics import fmean

import pytest

from benchmarks.ladder import knowledge
from benchmarks.ladder.arms import ARMS
from benchmarks.ladder.curves import after_round, at_cost, cost_of
from benchmarks.ladder.searches import Arm, search
from benchmarks.ladder.world import VARIANTS, Agents, entry_point, scorer, tasks_of, true_score
from sgpo_compiler import Files, Settings, compile_edit, discover

_SETTINGS = Settings(paths=("agents",))


def agents_in(files: Files) -> Agents:
    return tuple((path, files.read(path)) for path in sorted(files.entries) if path.startswith("agents/"))


def test_a_trajectory_is_read_at_equal_rounds_and_at_equal_cost() -> None:
    early, late = [(90, 0.2), (300, 0.6)], [(90, 0.2), (400, 0.2), (700, 0.8)]
    assert [after_round(early, number) for number in (0, 1, 30)] == [0.2, 0.6, 0.6]
    assert [at_cost(late, rollouts) for rollouts in (0, 699, 700)] == [0.2, 0.2, 0.8]
    assert [cost_of([early, late], score) for score in (0.4, 0.7, 0.71)] == [300, 700, None]


def test_the_true_score_is_what_many_seeds_average_to() -> None:
    files = VARIANTS["noisy"].files()
    agents = agents_in(Files.of(files))
    run, score = (
        entry_point(files["evals/standin.py"], files["evals/run.py"], agents).run,
        scorer(files["evals/score.py"]),
    )
    tasks = [task for task in tasks_of(None) if task["split"] == "test"]
    sampled = fmean(score(task, run({**task, "seed": (task["id"], n)}))["score"] for task in tasks for n in range(60))
    assert sampled == pytest.approx(true_score(agents, 0.2, "test"), abs=0.012)
    assert true_score(agents, 0, "test") > sampled + 0.05


def test_what_the_proposer_knows_mends_the_whole_fixture() -> None:
    files = Files.of(VARIANTS["deterministic"].files())
    complaints = ("were offered", "more than the budget", "no first step", "listed the risks", "as evidence")
    scores = [true_score(agents_in(files), 0, "test")]
    for complaint in (*complaints, "second opinion"):
        remedy = next(knowledge.remedies(complaint, discover(files, _SETTINGS)))
        files = files.patched(compile_edit(files, remedy, _SETTINGS))
        scores.append(true_score(agents_in(files), 0, "test"))
    assert scores == sorted(set(scores))
    assert scores[-1] == 1


@pytest.mark.slow
def test_rollouts_in_process_lead_to_the_decisions_of_real_workers() -> None:
    arm = Arm(variant="noisy")
    figures = search(arm, seed=100, rounds=4)
    assert figures["statuses"]["admitted"]
    assert figures == search(arm, seed=100, rounds=4, workers=True)


@pytest.mark.slow
def test_exact_targets_refuse_edits_that_the_step_before_lets_through() -> None:
    lenient, strict = (search(ARMS[name], seed=100, rounds=1)["statuses"] for name in ("request", "constrained"))
    assert lenient.get("invalid", 0) < strict["invalid"]
