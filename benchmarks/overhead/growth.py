"""Time and memory at ten times the tasks, and at ten times the ledger."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measuring import Row
from benchmarks.overhead.subjects import Measured, brainstorm, echo, git, sgpo

_TASKS = (1000, 10_000)
_ROUNDS = (100, 1000)
_REAL_ROUNDS = 5
_AIM = 12


def tasks(folder: Path) -> Iterator[Row]:
    for command in (("gate", "main", "mended"), ("run", "--rounds", "1")):
        measured = [sgpo(echo(folder / f"{command[0]}-{size}", size), *command) for size in _TASKS]
        yield _compared(command[0], _TASKS, measured) | {"rollouts": [each.result["rollouts"] for each in measured]}


def ledger(folder: Path) -> Iterator[Row]:
    original = brainstorm(folder / "original")
    sgpo(original, "run", "--rounds", str(_REAL_ROUNDS))
    repositories = [_lengthened(shutil.copytree(original, folder / str(size)), size) for size in _ROUNDS]
    logs = [sgpo(repository, "log") for repository in repositories]
    yield _compared("log", [len(log.result["rounds"]) for log in logs], logs)
    for command in (("status",), ("run", "--rounds", "1")):
        yield _compared(command[0], _ROUNDS, [sgpo(repository, *command) for repository in repositories])


def _compared(command: str, sizes: Sequence[int], measured: Sequence[Measured]) -> Row:
    return {
        "command": command,
        "sizes": sizes,
        "seconds": [each.seconds for each in measured],
        "megabytes": [each.megabytes for each in measured],
        "ratio": round(measured[1].seconds / measured[0].seconds, 2),
        "aim": _AIM,
    }


def _lengthened(repository: Path, rounds: int) -> Path:
    """Append copies of the one real run, a commit for each of its own, until the ledger has so many rounds."""
    paths = git(repository, "ls-tree", "-r", "--name-only", "sgpo/ledger", "records").decode().split()
    files = [git(repository, "show", f"sgpo/ledger:{path}").decode() for path in paths]
    commits = ["reset refs/heads/sgpo/ledger\nfrom refs/heads/sgpo/ledger^0\n"]
    for number in range(len(files), len(files) * rounds // _REAL_ROUNDS):
        text = _renumbered(files[number % len(files)], number // len(files))
        commits.append(
            "commit refs/heads/sgpo/ledger\ncommitter sgpo <sgpo@localhost> 0 +0000\ndata 5\nRound\n"
            f"M 100644 inline records/{number // 100:06}/{number:08}.jsonl\ndata {len(text.encode())}\n{text}\n"
        )
    git(repository, "fast-import", "--quiet", stdin="".join(commits).encode())
    return repository


def _renumbered(records: str, copy: int) -> str:
    """With runs, rounds, candidates and replays of their own."""
    records = re.sub(r'("round":|"r(?=\d+-\w{5}"))(\d+)', lambda m: f"{m[1]}{int(m[2]) + copy * _REAL_ROUNDS}", records)
    return re.sub(r'"key":"\w{4}', f'"key":"{copy:04x}', records.replace('"run":1,', f'"run":{copy + 1},'))
