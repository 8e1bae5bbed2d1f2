"""Every test runs with no git config or identity, no key, no telemetry, and no endpoint beyond this machine."""

import os
import sys
import tempfile

import pytest

from tests.support.coding import stand_ins
from tests.support.model_server import ModelServer
from tests.support.ports import REFUSING
from tests.support.repos import Repo, shouting_files

MAIN = """
if __name__ == "__main__":
    print("noise")
    print(json.dumps(run(json.loads(input()))))
"""


def pytest_addoption(parser):
    parser.addoption(
        "--kills", type=int, default=24, help="At how many seeded points tests/faults/test_kills.py kills."
    )


def pytest_configure():
    for name in [name for name in os.environ if name.startswith(("GIT_", "OPENAI_", "GITHUB_", "GITEA_", "SGPO_"))]:
        del os.environ[name]
    # The tests start hundreds of interpreters, and each would compile every library again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    os.environ.update(
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
        OPENAI_AGENTS_DISABLE_TRACING="1",
        OPENAI_BASE_URL=f"http://{REFUSING}/v1",
        GITHUB_API_URL=f"http://{REFUSING}",
        NO_PROXY="127.0.0.1",
    )


@pytest.fixture
def make_repo(tmp_path, monkeypatch):
    """Makes a repository with one commit. Harnesses from `shouting_files` log their rollouts beside it."""
    monkeypatch.setenv("SCRATCH", str(tmp_path))

    def make(files, *init_flags):
        return Repo.create(tempfile.mkdtemp(dir=tmp_path), files, *init_flags)

    return make


@pytest.fixture
def shouting(make_repo):
    return make_repo(shouting_files())


@pytest.fixture(params=["entrypoint", "command"])
def harness(request, make_repo):
    """The same code behind either kind of runner."""

    def make(extra="", **replay):
        if request.param == "command":
            replay |= {"entrypoint": None, "command": f"{sys.executable} evals/run.py"}
        files = shouting_files(extra, replay=replay)
        return make_repo(files | {"evals/run.py": files["evals/run.py"] + MAIN})

    return make


@pytest.fixture
def model(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
        yield server


@pytest.fixture
def stand_in_agent(monkeypatch, tmp_path):
    return stand_ins(monkeypatch, tmp_path)
