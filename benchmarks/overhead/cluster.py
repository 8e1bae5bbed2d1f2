"""A real Dask cluster on 127.0.0.1, and whether a run decides on it as it does without it."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measuring import Row
from benchmarks.overhead.subjects import ENVIRONMENT, brainstorm, git, sgpo

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_LOGGING = """\
import os, time
from evals.run import run

def logged(task):
    with open(os.environ["ROLLOUT_LOG"], "a") as log:
        log.write(os.environ.get("TMPDIR", "") + "\\n")
    time.sleep(0.01)
    return run(task)
"""
_CONFIG = """\
[tasks]
file = "evals/tasks.jsonl"
[score]
entrypoint = "evals.score:score"
[replay]
entrypoint = "evals.logged:logged"
env_file = ".env"
repeats = 1
concurrency = 4
"""


@dataclass(frozen=True)
class Cluster:
    address: str
    scheduler: subprocess.Popen[bytes]
    workers: list[subprocess.Popen[bytes]]
    folders: list[Path]
    """Each worker's working and temporary folder."""


@contextmanager
def cluster(folder: Path, *environments: Mapping[str, str]) -> Iterator[Cluster]:
    """A scheduler, and a worker with two threads for each environment. The workers have no git."""
    with ExitStack() as stack:

        def start(name: str, variables: Mapping[str, str], *arguments: str) -> subprocess.Popen[bytes]:
            (home := folder / name).mkdir(parents=True)
            env = {**ENVIRONMENT, "TMPDIR": str(home), "PATH": str(home), **variables}
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log))
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        scheduler = start("scheduler", {}, "scheduler", "--port", "0", "--scheduler-file", str(file))
        names = [f"worker-{number}" for number in range(len(environments))]
        flags = ("worker", "--scheduler-file", str(file), "--no-nanny", "--nthreads", "2")
        workers = [start(name, variables, *flags) for name, variables in zip(names, environments, strict=True)]
        awaited = {"scheduler": "Scheduler at:", **dict.fromkeys(names, "Registered to:")}
        while not (
            file.exists() and all(line in (folder / f"{name}.log").read_text() for name, line in awaited.items())
        ):
            if any(process.poll() is not None for process in (scheduler, *workers)):
                raise RuntimeError(f"The cluster did not start. See the logs in {folder}.")
            time.sleep(0.1)
        yield Cluster(json.loads(file.read_text())["address"], scheduler, workers, [folder / name for name in names])


def same_decisions(folder: Path, rounds: int) -> Row:
    """Search the brainstorming fixture here, and then on two workers, of which one is killed halfway."""
    log = folder / "rollouts"
    changes = {"evals/logged.py": _LOGGING, "sgpo.toml": _CONFIG, ".env": f"ROLLOUT_LOG={log}\n"}
    repository = brainstorm(folder / "local", changes)
    remote = shutil.copytree(repository, folder / "remote")
    local = sgpo(repository, "run", "--rounds", str(rounds))
    log.write_text("")
    with cluster(folder / "cluster", {}, {}) as dask, ThreadPoolExecutor(1) as pool:
        # Left uncommitted, so that both searches start from one tree and their trees can be compared.
        (remote / "sgpo.toml").write_text(f'{_CONFIG}scheduler = "{dask.address}"\n')
        running = pool.submit(sgpo, remote, "run", "--rounds", str(rounds))
        while len(log.read_text().splitlines()) < local.result["rollouts"] / 2 and not running.done():
            time.sleep(0.005)
        dask.workers[0].kill()
        killed_at = len(log.read_text().splitlines())
        clustered = running.result()
        places = log.read_text().splitlines()
        by_worker = [places.count(str(home)) for home in dask.folders]
    here, there = _decisions(repository), _decisions(remote)
    return {
        "same": here == there,
        "candidates": len(here["candidates"]),
        "admitted": local.result["admitted"],
        "rollouts": [local.result["rollouts"], clustered.result["rollouts"]],
        "seconds": [local.seconds, clustered.seconds],
        "killed_at": killed_at,
        "by_worker": by_worker,
    }


def _decisions(repository: Path) -> dict[str, Any]:
    log = sgpo(repository, "log").result
    branches = git(
        repository, "for-each-ref", "--format=%(refname) %(tree)", "refs/heads/sgpo/incumbent", "refs/heads/sgpo/elite"
    )
    return {
        "candidates": [[c[key] for key in ("id", "status", "tree", "score")] for c in log["candidates"]],
        "rounds": [[r["parent"], r["spend"]["rollouts"]] for r in log["rounds"]],
        "branches": branches,
    }
