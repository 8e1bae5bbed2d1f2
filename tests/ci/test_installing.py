"""What the action installs, for real."""

import shutil
import subprocess
import zipfile

import pytest

import sgpo
from sgpo.onboarding.ci_prepare import prepare
from tests.ci.job import ACTION, Job
from tests.support.repos import ROOT, shouting_files

pytestmark = [pytest.mark.slow, pytest.mark.skipif(shutil.which("uv") is None, reason="needs uv")]

PROJECT = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["six"]\n'
WORKSPACE = '[tool.uv.workspace]\nmembers = ["app"]\n'


def uv(folder, *arguments):
    subprocess.run(["uv", "--quiet", *arguments], cwd=folder, check=True)


def test_the_action_installs_sgpo_from_its_own_repository_and_the_dependencies_beside_it(make_repo):
    repo = make_repo(shouting_files("import six") | {"requirements.txt": "six\n"})
    gate = Job(repo.path, install=True).action(command="gate", base="main")
    assert (gate.status, gate.outputs["verdict"]) == (0, "pass"), gate.log


def test_a_wheel_carries_the_action_and_a_copied_action_installs_that_wheel(make_repo):
    repo = make_repo(
        shouting_files("import six", replay={"python": ".venv/bin/python"}) | {"requirements.txt": "six\n"}
    )
    uv(ROOT, "build", "--wheel", "--out-dir", repo.path / "vendor")
    (wheel,) = (repo.path / "vendor").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("sgpo/onboarding/action.yml") == (ACTION / "action.yml").read_bytes()
    sgpo.init(repo.path, ci=True)
    copied, job = repo.path / ".github/actions/sgpo", Job(repo.path, install=True)
    for package in ("", "sgpo"):
        refused = job.action(copied, command="gate", base="main", package=package)
        assert (refused.status, "SGPO_PACKAGE" in refused.log) == (2, True)
    gate = job.action(copied, command="gate", base="main", package=f"./vendor/{wheel.name}")
    assert (gate.status, gate.outputs["verdict"]) == (0, "pass"), gate.log


@pytest.mark.parametrize(
    ("files", "locked_in"),
    [
        ({"app/pyproject.toml": PROJECT.format("app")}, None),
        ({"app/pyproject.toml": "[tool.ruff]\n", "requirements.txt": "six\n"}, None),
        ({"app/pyproject.toml": PROJECT.format("app")}, "app"),
        ({"app/pyproject.toml": PROJECT.format("app"), "pyproject.toml": WORKSPACE}, "."),
    ],
)
def test_replay_python_is_made_from_the_nearest_list_of_dependencies(make_repo, files, locked_in):
    repo = make_repo(shouting_files(replay={"python": "venv/bin/python", "cwd": "app"}) | files)
    if locked_in:
        uv(repo.path / locked_in, "lock", "--upgrade-package", "six==1.16.0")
    prepare(str(repo.path), dependencies=True)
    version = subprocess.check_output([repo.path / "venv/bin/python", "-c", "import six; print(six.__version__)"])
    assert (version == b"1.16.0\n") == bool(locked_in)
