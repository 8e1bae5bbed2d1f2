import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.shifting import desk, model, trial

ALONE = "import json, sys, alone.model; print(json.dumps([alone.model.answer(r) for r in json.load(sys.stdin)]))"


@pytest.mark.slow
def test_a_search_runs_and_its_model_answers_from_the_request_alone(tmp_path, monkeypatch):
    heard, answer = [], model.answer
    monkeypatch.setattr(trial, "SPLITS", {"optimization": 24, "validation": 12, "test": 12})
    monkeypatch.setattr(model, "answer", lambda request: heard.append((request, answer(request))) or heard[-1][1])
    row = trial.Trial("adaptive", seed=100, rounds=1).play_apart()
    assert row["candidates"] and row["proposer_tokens"] and row["rubric_tokens"] and len(row["curve"]) == 2

    # In another order, and in a process that has neither the harness nor sgpo, every answer is the same.
    (tmp_path / "alone").mkdir()
    for name in ("language.py", "reader.py", "model.py"):
        shutil.copy(Path(model.__file__).with_name(name), tmp_path / "alone")
    requests, replies = zip(*reversed(heard), strict=True)
    command = [sys.executable, "-S", "-E", "-c", ALONE]
    again = subprocess.check_output(command, input=json.dumps(requests), text=True, cwd=tmp_path)
    assert tuple(json.loads(again)) == replies


def test_mending_a_weakness_uncovers_the_next_and_mending_a_decoy_gains_nothing():
    cell, world = trial.Trial("off", seed=100, rounds=1), desk.world_of(100, desk.DECOYS)

    def told(*practices):
        files = trial.starting_agents()
        for practice in practices:
            files[f"agents/{practice.agent}.md"] += f"{practice.rule}\n"
        return desk.read_agents(files)

    def sightings(practice, agents):
        return sum(practice.lapse in str(desk.settle(agents, task["metadata"], 0)) for task in cell.tasks())

    first, second, _ = world.chains["amount"]
    assert sightings(second, told(first)) > 3 * sightings(second, told())
    assert cell.held_out(told(*world.decoys)) < 0.45 < 0.8 < cell.held_out(told(*world.weaknesses))
