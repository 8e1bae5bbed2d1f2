"""The commands of the README and of the guides, taken from those pages and given as they stand."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import asked_keys
from tests.support.padded import padded_files
from tests.support.repos import ECHO, MENDED, ROOT, Repo, jsonl, shouting_files

README, TUTORIAL = (ROOT / "README.md").read_text(), (ROOT / "docs/improve.md").read_text()
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
ACTION = ".github/actions/sgpo/action.yml"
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


def follow(guide, repo, ending=""):
    """Give a guide's commands, and check that they print each line that it shows."""
    page = (ROOT / f"docs/{guide}.md").read_text()
    said = sh("".join(block.rstrip() + f"{ending}\n" for block in blocks(page, "sh")), repo.path, PATH=PATH)
    for line in "".join(blocks(page, "text")).splitlines():
        assert " ".join(line.split()) in " ".join(said.split())
    return said


@pytest.mark.slow
def test_improving_an_agent_ends_in_a_merge(desk):
    assert "Merged into main" in sh("".join(blocks(TUTORIAL, "sh")), desk.path, PATH=PATH)
    assert "team's name" in desk.read("agents/desk.md")


@pytest.mark.slow
def test_guarding_pull_requests_stops_a_harmful_change(make_repo):
    repo = make_repo(shouting_files() | MENDED)
    repo.branch("my-change", {"agents/echo.md": ECHO})
    assert follow("guard", repo, ending=" || echo status $?").count("status 1") == 1
    assert "no-regression" in repo.read(".github/workflows/sgpo-gate.yml") + repo.read(ACTION)


@pytest.mark.slow
def test_cutting_cost_ends_in_a_merge(make_repo):
    assert "Merged into main" in follow("cost", make_repo(padded_files()))


@pytest.mark.slow
def test_changing_models_ends_in_a_merge(make_repo):
    repo = make_repo(shouting_files('MODEL = "gpt-4o"\noutput = task["input"] if MODEL[-1] == "o" else output'))
    assert "Merged into main" in follow("migrate", repo)
    assert 'MODEL = "gpt-4.1-mini"' in repo.read("evals/run.py")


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
