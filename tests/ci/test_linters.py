import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import sgpo
from tests.ci.job import ACTION, read_yaml
from tests.support.repos import ROOT, shouting_files


def lint(*command, folder=ROOT, stdin=""):
    program = shutil.which(command[0], path=Path(sys.executable).parent) or shutil.which(command[0])
    if program is None:
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run([program, *command[1:]], cwd=folder, input=stdin, capture_output=True, text=True, check=False)
    return (done.stdout + done.stderr or "failed") if done.returncode else ""


@pytest.fixture(params=["own", "generated", "generated for a folder"])
def repository(request, make_repo):
    if request.param == "own":
        return ROOT
    folder, package = ("", None) if request.param == "generated" else ("my app: #1/", "./vendor/sgpo.whl")
    repo = make_repo({folder + name: text for name, text in shouting_files().items()})
    sgpo.init(repo.path / folder, ci=True, package=package)
    return repo.path


def test_actionlint_passes_the_workflows(repository):
    assert lint("actionlint", folder=repository) == ""


def test_zizmor_passes_the_workflows_and_the_action(repository):
    assert lint("zizmor", "--offline", "--persona=pedantic", "--strict-collection", ".github", folder=repository) == ""


def test_actionlint_passes_the_steps_of_the_action(tmp_path):
    """It reads only an action's metadata, so the steps are handed to it as those of a workflow."""
    action = read_yaml(ACTION / "action.yml")
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    outputs = {name: output["value"] for name, output in action["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": action["runs"]["steps"]}
    YAML().dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}, tmp_path / "action.yml")
    assert lint("actionlint", "action.yml", folder=tmp_path) == ""


def test_the_scripts_of_the_action_hold_no_expression_and_pass_shellcheck():
    for script in (step["run"] for step in read_yaml(ACTION / "action.yml")["runs"]["steps"] if "run" in step):
        assert "${{" not in script
        assert lint("shellcheck", "--shell=bash", "-", stdin=script) == ""
