"""The commands of the README and of the first run, taken from those pages and given as they stand."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import asked_keys
from tests.support.repos import ROOT, Repo, jsonl

README, TUTORIAL = (ROOT / "README.md").read_text(), (ROOT / "docs/first-run.md").read_text()
DESK = "---\nname: desk\ndescription: Sorts messages.\n---\nSay which team should get the message.\n"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page)


def sh(script, folder, **env):
    done = subprocess.run(
        ["sh", "-e"], input=script, cwd=folder, env=os.environ | env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def desk(tmp_path, model):
    """A newcomer's repository, with tasks like the tutorial's and a model that sorts well once it is told how."""

    def answer(request):
        if keys := asked_keys(request):
            return dict.fromkeys(keys, "Reply with the team's name.") | {"number": 1}
        system, message = (part["content"] for part in request["messages"])
        return ("shipping" if "parcel" in message else "billing") if "team's name" in system else "Sorry to hear it."

    model.answer = answer
    samples = [json.loads(line) for line in blocks(TUTORIAL, "json")[0].splitlines()]
    tasks = [task | {"input": f"{task['input']} (ticket {n})"} for task in samples for n in range(20)]
    return Repo.create(tmp_path / "your-repository", {"agents/desk.md": DESK, "evals/tasks.jsonl": jsonl(tasks)})


@pytest.mark.slow
def test_the_first_run_ends_in_a_merge(desk):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    said = sh("sgpo inspect\n" + "".join(blocks(TUTORIAL, "sh")), desk.path, PATH=path)
    assert "Merged into main" in said
    assert "team's name" in desk.read("agents/desk.md")


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("uv") is None, reason="needs uv")
def test_the_readmes_commands_in_a_fresh_clone(desk, tmp_path):
    """The tests are only collected there, since this is one of them."""
    Repo(tmp_path).git("clone", "-q", str(ROOT), "clone")
    (tmp_path / "clone/your-repository").symlink_to(desk.path)
    tools = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin"), "TMPDIR": str(tmp_path)}
    tools |= {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}", "UV_PYTHON": sys.executable}
    in_the_clone, on_your_own = blocks(README, "sh")

    said = sh(in_the_clone, tmp_path / "clone", **tools, PYTEST_ADDOPTS="--collect-only -q")
    assert "Merged into main" in said
    assert re.search(r"\d+ tests collected", said)
    assert "Merged into main" in sh(on_your_own, tmp_path / "clone", **tools)
