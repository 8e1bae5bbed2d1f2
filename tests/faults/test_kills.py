"""SIGKILL in a run, a merge and a rollback. `pytest tests/faults/test_kills.py -m "" --kills 200` tries more points."""

import os
import random
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest

import sgpo
from sgpo.cli import run
from tests.support.repos import ROOT, Repo, eventually
from tests.support.teams import two_fault_files

pytestmark = [pytest.mark.promise(7), pytest.mark.slow]

COMMANDS = {"run": ["run", "--merge"], "merge": ["merge"], "rollback": ["rollback", "--reason", "Too terse."]}
CONCURRENCY = 2


@dataclass
class Unharmed:
    """A repository before a command, and what the command does to it when it is left alone."""

    before: Repo
    steps: list
    rollouts: int
    result: object


def pytest_generate_tests(metafunc):
    """Half of the points are in a run. Each command's are spread over all of its length."""
    if "point" in metafunc.fixturenames:
        total, rng, points = metafunc.config.getoption("kills"), random.Random(0), []
        for name, count in (("run", total - total // 4 * 2), ("merge", total // 4), ("rollback", total // 4)):
            points += [(name, (n + rng.random()) / count, rng.uniform(0, 0.01)) for n in range(count)]
        metafunc.parametrize("point", points, ids=lambda point: f"{point[0]}-{point[1]:.3f}")


def copied(repo, folder):
    return Repo(shutil.copytree(repo.path, folder / "repo", symlinks=True))


def dying(repo, name, step=0, delay=0):
    command = [ROOT / "tests/support/dying.py", step, delay, repo.path.parent / "steps", "-C", repo.path]
    env = os.environ | {"SCRATCH": str(repo.path.parent)}
    command = [sys.executable, "-P", *map(str, command), *COMMANDS[name]]
    return subprocess.run(command, env=env, capture_output=True, start_new_session=True, check=False).returncode


def result_in(repo):
    status, log = sgpo.status(repo.path), sgpo.log(repo.path)
    return {
        "decisions": repo.decisions(),
        "main": repo.git("log", "--format=%T", "main").split(),
        "status": (status.runs, status.unfinished, status.pending, status.rollouts),
        "gates": [(gated.result.verdict, gated.result.gain) for gated in log.gates],
        "deliveries": [delivery.edits for delivery in log.deliveries],
        "vetoes": [(vetoed.edits, vetoed.reason) for vetoed in log.vetoes],
        "incumbent": repo.git("log", "-1", "--format=%T", "--ignore-missing", "sgpo/incumbent"),
    }


@pytest.fixture(scope="module")
def unharmed(tmp_path_factory):
    known = {}

    def of(name):
        if name not in known:
            folder = tmp_path_factory.mktemp(name)
            files = two_fault_files(search={"rounds": 2, "archive": "category"}, replay={"concurrency": CONCURRENCY})
            before = Repo.create(folder / "repo", files)
            if name != "run":
                with pytest.MonkeyPatch.context() as patch:
                    patch.setenv("SCRATCH", str(folder))
                    assert sgpo.optimize(before.path, merge=name == "rollback").admitted == 2
            repo = copied(before, tmp_path_factory.mktemp(name))
            assert dying(repo, name) == 0
            assert repo.rev("main") != before.rev("main")
            steps = (repo.path.parent / "steps").read_text().splitlines()
            known[name] = Unharmed(before, steps, len(repo.rollouts()), result_in(repo))
        return known[name]

    return of


def survivors(scratch):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (process.environ().get("SCRATCH") == str(scratch) and process.pid != os.getpid())
    return found


def assert_survives(whole, name, step, delay, folder, monkeypatch):
    repo = copied(whole.before, folder)
    assert dying(repo, name, step, delay) == -signal.SIGKILL
    eventually(lambda: not survivors(folder))

    repo.git("fsck", "--strict")
    assert repo.git("status", "--porcelain") == ""
    assert not list((repo.path / ".git").rglob("*.lock"))
    assert repo.git("log", "--format=%T", "main").split() in (whole.result["main"], whole.result["main"][1:])

    monkeypatch.setenv("SCRATCH", str(folder))
    # A command that got to its end must not be given again: that would be a second run, or a second rollback.
    if result_in(repo) != whole.result or (repo.path / ".git/sgpo/rollback.json").exists():
        monkeypatch.chdir(repo.path)
        assert run(COMMANDS[name]) == 0
    assert result_in(repo) == whole.result
    assert whole.rollouts <= len(repo.rollouts()) <= whole.rollouts + CONCURRENCY


def test_a_kill_at_any_point_loses_nothing(point, unharmed, tmp_path, monkeypatch):
    name, share, delay = point
    step = 1 + int(share * (len(unharmed(name).steps) - 2))
    assert_survives(unharmed(name), name, step, delay, tmp_path, monkeypatch)


@pytest.mark.parametrize("name", COMMANDS)
def test_nor_does_a_kill_while_main_moves(name, unharmed, tmp_path, monkeypatch):
    step = next(number for number, text in enumerate(unharmed(name).steps, 1) if "--ff-only" in text)
    assert_survives(unharmed(name), name, step, 0.002, tmp_path, monkeypatch)
