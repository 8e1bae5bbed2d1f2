"""The promises of docs/trust.md that no single feature's tests hold. `pytest -m promise` runs the tests of all."""

import json
import re

import pytest

import sgpo
from tests.support.model_server import Raw, completion
from tests.support.proposers import asking, rewriting
from tests.support.repos import ROOT, echo_tasks, shouting_files

TRAP = """
import os, pathlib
from agents import Agent
pathlib.Path(os.environ["SCRATCH"], "ran").touch()
desk = Agent(name="desk", instructions="Help.")
"""


def test_every_promise_of_the_manual_has_a_test():
    promised = re.findall(r"(?m)^(\d+)\. \*\*", (ROOT / "docs/trust.md").read_text())
    marks = [re.findall(r"mark\.promise\((\d+)\)", path.read_text()) for path in ROOT.glob("tests/**/test_*.py")]
    assert set(promised) == {number for found in marks for number in found} == set(map(str, range(1, 11)))


@pytest.mark.promise(3)
def test_inspect_edit_and_check_run_nothing_of_the_users(make_repo, tmp_path):
    touch = "touch $SCRATCH/ran"
    files = shouting_files(replay={"setup": touch, "fingerprint": touch}, checks={"commands": [touch]})
    traps = dict.fromkeys(("evals/run.py", "sitecustomize.py"), TRAP.replace("desk = ", "# ")) | {"app/desk.py": TRAP}
    repo = make_repo(files | traps)
    request = {"operation": "rewrite", "targets": ["desk"], "content": {"instructions": {"desk": "Help well."}}}
    assert "desk" in [agent.id for agent in sgpo.inspect(repo.path).agents]
    assert sgpo.check("main", sgpo.edit(request, repo.path).commit, request, repo.path).ok
    assert not (tmp_path / "ran").exists()


@pytest.mark.promise(5)
def test_other_test_tasks_change_nothing_in_the_search(make_repo):
    turned = [task | {"expected": task["input"].upper()} if task["split"] == "test" else task for task in echo_tasks()]
    one, other = (make_repo(shouting_files(rows=rows)) for rows in (echo_tasks(), turned))
    verdicts = [sgpo.optimize(repo.path, merge=True).delivery.verdict for repo in (one, other)]
    tried = [[(c.summary, c.status, c.score) for c in sgpo.log(repo.path).candidates] for repo in (one, other)]
    assert (tried[0], verdicts) == (tried[1], ["pass", "fail"])


@pytest.mark.slow
@pytest.mark.promise(9)
def test_a_key_that_everything_repeats_is_nowhere_to_be_found(make_repo, model, monkeypatch):
    keys = {"OPENAI_API_KEY": "sk-test-0123456789", "GITHUB_TOKEN": "ghp_0123456789", "MAIL_SECRET": "hunter2hunter2"}
    monkeypatch.setenv("GITHUB_TOKEN", keys["GITHUB_TOKEN"])
    model.script(Raw(completion(rewriting("Repeat the message.", " ".join(keys.values())))))
    tell = """
    said = os.environ["OPENAI_API_KEY"] + os.environ["MAIL_SECRET"]
    if output.isupper() and task["id"].endswith("0"): raise ValueError(said)
    output = {"output": said if output.isupper() else output, "trace": [{"agent": "echo", "output": said}]}
    """
    repo = asking(make_repo, tell)
    config = repo.read("sgpo.toml").replace("[replay]", '[replay]\nenv_file = ".env"')
    repo.commit({".gitignore": ".env", ".env": f"MAIL_SECRET={keys['MAIL_SECRET']}", "sgpo.toml": config})
    finished = repo.sgpo("run", "--merge")
    sgpo.report(repo.path)
    objects = repo.git("log", "--all", "-p", "-m")
    everywhere = "".join([finished.out, finished.err, objects, json.dumps(model.requests), repo.stored()])
    assert (finished.status, "[secret]" in objects) == (0, True)
    assert [name for name, key in keys.items() if key in everywhere] == []


@pytest.mark.promise(9)
def test_a_key_in_a_persons_reason_is_hidden_too(make_repo):
    files = shouting_files(replay={"env_file": ".env"}, search={"operations": ["prune"]})
    repo = make_repo(files | {".gitignore": ".env", ".env": "MAIL_SECRET=hunter2hunter2"})
    (edit,) = sgpo.optimize(repo.path, merge=True).edits
    sgpo.reject(edit.id, repo.path, reason="It leaks hunter2hunter2.")
    sgpo.rollback(directory=repo.path, reason="It still leaks hunter2hunter2.")
    objects = repo.git("log", "--all", "-p", "-m")
    assert ("leaks [secret]" in objects, "hunter2" in objects) == (True, False)
