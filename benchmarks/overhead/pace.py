"""A gate against the time that its rollouts alone would take, and the command line against its framework."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row
from benchmarks.overhead.subjects import ENVIRONMENT, echo, sgpo

_TASKS = 900
"""A third are test tasks, which both sides replay three times: 1,800 rollouts."""
_GATES = (
    ("nothing", 0.05, 8, 1.25),
    ("nothing", 1.0, 64, 1.15),
    ("the Agents SDK", 0.05, 8, 1.25),
    ("the Agents SDK", 1.0, 64, 1.15),
)
_HELP_PAIRS = 15


def gates(folder: Path) -> Iterator[Row]:
    for number, (imports, seconds, concurrency, aim) in enumerate(_GATES):
        statement = "" if imports == "nothing" else "import agents"
        repository = echo(folder / str(number), _TASKS, seconds=seconds, imports=statement, concurrency=concurrency)
        gate = sgpo(repository, "gate", "main", "mended")
        ideal = gate.result["rollouts"] * seconds / concurrency
        yield {
            "imports": imports,
            "rollout_seconds": seconds,
            "concurrency": concurrency,
            "rollouts": gate.result["rollouts"],
            "seconds": gate.seconds,
            "ideal": ideal,
            "ratio": round(gate.seconds / ideal, 3),
            "aim": aim,
        }


def help_text(folder: Path) -> Iterator[Row]:
    commands = [str(Path(sys.executable).with_name("sgpo")), "--help"], [sys.executable, "-c", "import click"]
    pairs = [[_seconds(command, folder) for command in commands] for _ in range(_HELP_PAIRS)]
    ours, click = (round(statistics.median(side), 4) for side in zip(*pairs, strict=True))
    yield {"seconds": ours, "click_seconds": click, "ratio": round(ours / click, 3), "aim": 2}


def _seconds(command: list[str], folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began
