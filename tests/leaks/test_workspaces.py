"""No proposer can read a held-out task's workspace or tests."""

import sys

import pytest

import sgpo
from sgpo.curation.history import derive_tasks_from_history
from tests.support.coding import case_files, config, library

pytestmark = pytest.mark.promise(5)

# The folder above a proposer's own has all that sgpo keeps on disk for a run: exports, their originals and evidence.
LOOK = (
    'echo "$prompt" >> $SCRATCH/read; find .. -type f >> $SCRATCH/read; find .. -type f -exec cat {} + >> $SCRATCH/read'
)
PROPOSERS = {
    "cli": {"cli": "codex"},
    "agent": {"kind": "agent", "command": "SGPO_EVIDENCE=1 codex"},
    "command": {"command": "SGPO_EVIDENCE=1 codex"},
}
CASE = {"app.py": "# code of the SPLIT task", "check.sh": "echo output of the SPLIT task; exit 1", "tests/SPLIT.py": ""}


def read_by_proposer(repo, install, tmp_path):
    install(f'if [ "$SGPO_EVIDENCE" ]; then {LOOK}; else cat app.py tests/* >&2; fi')
    sgpo.optimize(repo.path)
    return (tmp_path / "read").read_text(errors="replace")


@pytest.mark.parametrize("proposer", PROPOSERS)
def test_of_a_folder(make_repo, stand_in_agent, tmp_path, proposer):
    read = read_by_proposer(make_repo(case_files(CASE, proposer=PROPOSERS[proposer])), stand_in_agent, tmp_path)
    assert "Keep functions small" in read and "output of the optimization task" in read
    for split in ("validation", "test"):
        assert f"of the {split} task" not in read and f"{split}.py" not in read


@pytest.mark.slow
@pytest.mark.parametrize("proposer", PROPOSERS)
def test_of_a_commit_though_main_has_its_tests_and_its_solution(stand_in_agent, tmp_path, monkeypatch, proposer):
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    repo = library(tmp_path / "repo", 4)
    repo.commit({"sgpo.toml": config(proposer=PROPOSERS[proposer])})
    derive_tasks_from_history(repo.path, verify="python -m unittest {tests}")
    repo.commit({})
    read = read_by_proposer(repo, stand_in_agent, tmp_path)
    assert "Keep functions small" in read and "No module named 'times2'" in read
    assert "times3" not in read and "times4" not in read and "Sums." not in read


def test_where_a_runner_of_ones_own_uses_the_folder(make_repo, stand_in_agent, tmp_path):
    stand_in_agent("find . -type f > $SCRATCH/read")
    tables = {"replay": {"cli": None, "command": f"{sys.executable} -c 'print(1)'"}, "score": {"kind": "exact"}}
    files = case_files(CASE, row={"verify": None, "expected": "2"}, proposer=PROPOSERS["agent"], **tables)
    sgpo.optimize(make_repo(files).path)
    read = (tmp_path / "read").read_text()
    assert "cases/optimization/app.py" in read and "cases/validation" not in read and "cases/test" not in read
