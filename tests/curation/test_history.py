"""Tasks from a repository's own commits."""

import json

import pytest

from sgpo.curation.history import derive_tasks_from_history
from sgpo.errors import InputError
from tests.support.coding import AGENTS, commit, config, function_files, library

UNITTEST = "python -m unittest {tests}"


def rows_of(repo):
    return [json.loads(line) for line in repo.read("evals/tasks.jsonl").splitlines()]


@pytest.mark.slow
def test_only_commits_whose_tests_fail_before_and_pass_after_are_kept(stand_in_agent, tmp_path):
    repo = library(tmp_path / "repo", 3)
    commit(repo, "Tidy", {name: text + "\n" for name, text in function_files(1).items()})
    commit(repo, "Break", function_files(5) | {"times5.py": "def times5(x):\n    return 0\n"})
    commit(repo, "Describe", {"README.md": "More.\n", "tests/test_times2.py": "\n"})
    parent = repo.rev("HEAD")
    newest = commit(repo, "Add times4\n\nLike the others.\n\nSigned-off-by: A <a@example.invalid>", function_files(4))

    result = repo.sgpo("tasks", "derive", "--json").json
    assert (result["tasks"], result["omitted"]) == (4, {"untested": 1, "failing": 1, "passing": 1})
    assert [row["split"] for row in rows_of(repo)] == ["optimization", "optimization", "validation", "test"]
    assert rows_of(repo)[-1] == {
        "id": f"commit-{newest[:12]}",
        "split": "test",
        "input": "Add times4\n\nLike the others.",
        "workspace": f"git:{parent}",
        "tests": f"git:{newest}",
        "verify": "python -m pytest -q tests/test_times4.py",
    }


def test_the_workspace_is_the_parent_with_todays_harness_and_no_history(stand_in_agent, tmp_path):
    repo = library(tmp_path / "repo", 1)
    commit(repo, "Instruct", {"old/AGENTS.md": "Old.\n"})
    for n in (2, 3, 4):
        commit(repo, f"Add times{n}", function_files(n))
    repo.commit({"old/AGENTS.md": None, "AGENTS.md": AGENTS + "New.\n", "sgpo.toml": config()})
    assert derive_tasks_from_history(repo.path, verify=UNITTEST, limit=3).tasks == 3

    solve = "printf 'def times2(x):\\n    return x + x\\n' > times2.py"
    stand_in_agent(f"find . -type f > $SCRATCH/seen; git log >> $SCRATCH/seen; grep -q New AGENTS.md && {solve}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCRATCH", str(tmp_path))
        assert repo.replay()[0].grade.score == 1
    seen = set((tmp_path / "seen").read_text().split())
    assert seen == {"./AGENTS.md", "./README.md", "./times1.py", "./tests/test_times1.py"}


@pytest.mark.slow
def test_a_file_is_not_replaced_and_what_is_appended_is_newer_and_held_out(stand_in_agent, tmp_path):
    repo = library(tmp_path / "repo", 4)
    derive_tasks_from_history(repo.path, verify=UNITTEST, limit=3)
    before = rows_of(repo)
    commit(repo, "Add times5", function_files(5))
    with pytest.raises(InputError, match="--append"):
        derive_tasks_from_history(repo.path)
    assert derive_tasks_from_history(repo.path, verify=UNITTEST, append=True).tasks == 1
    assert rows_of(repo)[:3] == before
    assert [(row["input"], row["split"]) for row in rows_of(repo)[3:]] == [("Add times5", "test")]


def test_tests_that_never_pass_are_shown_and_nothing_is_written(stand_in_agent, tmp_path):
    repo = library(tmp_path / "repo", 1)
    with pytest.raises(InputError, match=r"(?s)1 whose own tests fail.*No module named absent.*replay.python"):
        derive_tasks_from_history(repo.path, verify="python -m absent")
    assert repo.git("status", "--porcelain") == ""
