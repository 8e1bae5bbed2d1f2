import shutil
import subprocess
import sys

import pytest

from tests.support.repos import ROOT, Repo


def assert_a_whole_demo(command, folder):
    done = subprocess.run([*command, "demo", "demo"], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    repo = Repo(folder / "demo")
    assert repo.git("rev-list", "--count", "main") == "2"
    assert "Sgpo-Verdict: pass" in repo.git("log", "-1", "main")
    assert repo.git("status", "--porcelain") == ""
    assert repo.refs().count("sgpo/elite/") >= 3
    assert "stand-in" in done.stderr
    for part in ("sgpo/elite/", "+++ b/agents/idea.md", "Held-out scores", "Merged into main", "simulation"):
        assert part in done.stdout


def test_the_demo(tmp_path):
    assert_a_whole_demo([sys.executable, "-m", "sgpo"], tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("uv") is None, reason="needs uv")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_installed_outside_the_checkout(tmp_path, source):
    def uv(*arguments):
        subprocess.run(["uv", "-q", *map(str, arguments)], cwd=tmp_path, check=True)

    if source == "wheel":
        uv("build", ROOT, "--out-dir", "dist")
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv/bin/python", package)
    assert_a_whole_demo([str(tmp_path / "venv/bin/sgpo")], tmp_path)
