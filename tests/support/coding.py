"""Repositories with a coding agent's harness, and a shell script in the place of its program."""

import json
import os
import shutil
import sys
from pathlib import Path

from tests.support.repos import Repo, jsonl, toml

AGENTS = "# Notes\n\nKeep functions small.\n"
RULE = "Put each function in a module of its own, named after it."
EVENTS = [
    {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "Done."}},
    {"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 50}},
]


def bare_environment(monkeypatch, folder):
    """Nothing of this machine's but the way to its basic programs. Returns a folder that is first on PATH."""
    for name in [name for name in os.environ if not name.startswith(("GIT_CONFIG", "PYTEST_", "SCRATCH"))]:
        monkeypatch.delenv(name)
    for name in ("home", "bin"):
        (folder / name).mkdir()
    monkeypatch.setenv("HOME", str(folder / "home"))
    return folder / "bin"


def stand_ins(monkeypatch, folder):
    """Returns a function that installs a script as a coding agent's program. No real one is on PATH."""
    tools = {
        name: shutil.which(name)
        for name in ["git", "env", "sh", "bash", "cat", "cp", "ln", "mkdir", "rm", "find", "grep", "sleep", "test"]
    }
    programs = bare_environment(monkeypatch, folder)
    for name, path in tools.items():
        (programs / name).symlink_to(path)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{Path(sys.executable).parent}")

    def install(script="", name="codex", events=EVENTS, status=0):
        (programs / f"{name}.out").write_text(jsonl(events))
        (programs / name).write_text(f'#!/bin/sh\nprompt=$(cat)\n{script}\ncat "$0.out"\nexit {status}\n')
        (programs / name).chmod(0o755)

    return install


def commit(repo, message, files):
    repo.write(files)
    repo.git("add", "-A")
    repo.git("commit", "-q", "-m", message)
    return repo.rev("HEAD")


def function_files(n):
    check = f"class Test(unittest.TestCase):\n    def test(self):\n        assert times{n}(2) == {2 * n}\n"
    return {
        f"times{n}.py": f"def times{n}(x):\n    return {n} * x\n",
        f"tests/test_times{n}.py": f"import unittest\nfrom times{n} import times{n}\n\n{check}",
    }


def library(path, commits):
    """Each commit adds a function in a module of its own, and its test."""
    repo = Repo.create(path, {"AGENTS.md": AGENTS, "README.md": "Sums.\n"})
    for n in range(1, commits + 1):
        commit(repo, f"Add times{n}, which multiplies by {n}", function_files(n))
    return repo


def config(**tables):
    own = {"tasks": {"file": "evals/tasks.jsonl"}, "score": {"kind": "verify"}, "search": {"rounds": 1}}
    own["replay"] = {"cli": "codex", "repeats": 1, "backoff": 0, "retries": 1}
    return toml({name: own.get(name, {}) | tables.get(name, {}) for name in own | tables})


def case_files(files, verify="sh check.sh", row=None, **tables):
    """A task in each split, whose folder has these files with SPLIT spelled out."""
    splits = ("optimization", "validation", "test")
    rows = [
        {"id": split, "split": split, "input": "Mend it.", "workspace": f"cases/{split}", "verify": verify}
        | (row or {})
        for split in splits
    ]
    cases = {f"cases/{s}/{path}": text.replace("SPLIT", s) for s in splits for path, text in files.items()}
    return {"AGENTS.md": AGENTS, "sgpo.toml": config(**tables), "evals/tasks.jsonl": jsonl(rows), **cases}


def recorded(cli, name):
    """The exit status and events of the real program, against tests/support/agent_model.py."""
    lines = (Path(__file__).parents[1] / f"replay/recorded/{cli}.jsonl").read_text().splitlines()
    return next(
        {"events": row["events"], "status": row["status"]} for row in map(json.loads, lines) if row["name"] == name
    )
