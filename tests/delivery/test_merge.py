import pytest

import sgpo
from tests.support.repos import ECHO, MENDED, SHOUT, echo_tasks, shouting_files
from tests.support.teams import clone


@pytest.fixture
def searched(shouting):
    assert sgpo.optimize(shouting.path).admitted == 1
    return shouting


def test_a_delivery_is_one_commit_with_trailers_that_git_revert_undoes(searched):
    before = searched.rev("main")
    searched.write({"evals/run.py": searched.read("evals/run.py") + "# mine\n"})
    delivery = sgpo.merge(directory=searched.path)
    assert searched.git("rev-list", "--parents", "-1", "main").split() == [delivery.commit, before]
    assert searched.rev("main^{tree}") == searched.rev("sgpo/incumbent^{tree}")
    assert searched.git("log", "-1", "--format=%(trailers:key=Sgpo-Edits,valueonly)") == delivery.edits[0].id
    assert searched.git("status", "--porcelain") == " M evals/run.py"
    assert searched.read("agents/echo.md") == MENDED["agents/echo.md"]
    assert sgpo.status(searched.path).pending == ()
    searched.git("revert", "--no-edit", "HEAD")
    assert searched.read("agents/echo.md") == ECHO
    assert sgpo.merge(directory=searched.path).verdict is None


@pytest.mark.promise(2)
def test_it_refuses_before_paying_if_it_would_overwrite_uncommitted_work(searched):
    searched.write({"agents/echo.md": ECHO + "mine\n"})
    refs, rollouts = searched.refs(), searched.rollouts()
    finished = searched.sgpo("merge")
    assert finished.status == 2
    assert "uncommitted changes to agents/echo.md" in finished.err
    assert (searched.refs(), searched.rollouts(), searched.read("agents/echo.md")) == (refs, rollouts, ECHO + "mine\n")


@pytest.mark.promise(2)
def test_from_another_branch_only_main_moves(searched):
    searched.git("switch", "-q", "-c", "feature")
    assert sgpo.merge(directory=searched.path).commit == searched.rev("main")
    assert (searched.read("agents/echo.md"), searched.git("status", "--porcelain")) == (ECHO, "")


@pytest.mark.promise(1)
def test_when_main_has_moved_both_changes_are_kept_and_the_result_is_what_was_gated(searched):
    searched.commit({"agents/echo.md": ECHO.replace("Repeats.", "Says it back.")})
    delivery = sgpo.merge(directory=searched.path)
    assert searched.read("agents/echo.md") == MENDED["agents/echo.md"].replace("Repeats.", "Says it back.")
    assert searched.rev(delivery.gate.head + "^{tree}") == searched.rev("main^{tree}")


@pytest.mark.promise(1)
def test_an_edit_that_conflicts_with_a_teammates_is_dropped(searched):
    theirs = searched.commit({"agents/echo.md": ECHO.replace(SHOUT, "- Always answer in capitals, please.\n")})
    delivery = sgpo.merge(directory=searched.path)
    assert (delivery.verdict, len(delivery.dropped), searched.rev("main")) == (None, 1, theirs)
    assert sgpo.optimize(searched.path, rounds=0).incumbent == theirs


def test_the_next_run_starts_from_the_delivery(searched):
    commit = sgpo.merge(directory=searched.path).commit
    result = sgpo.optimize(searched.path)
    assert (result.base, result.incumbent, result.edits, result.base_score) == (commit, commit, (), 1)


def test_an_inconclusive_gate_merges_nothing(make_repo):
    repo = make_repo(shouting_files(rows=echo_tasks(3)))
    before = repo.rev("main")
    finished = repo.sgpo("run", "--merge", "--json")
    assert (finished.status, finished.json["delivery"]["verdict"], repo.rev("main")) == (1, "inconclusive", before)
    assert "the gate cannot pass anything on fewer than 5" in finished.err


def test_the_paper_preset_delivers_on_the_admission_rule(make_repo):
    repo = make_repo(shouting_files(rows=echo_tasks(3), search={"preset": "paper"}))
    gate = sgpo.optimize(repo.path, merge=True).delivery.gate
    assert (gate.verdict, gate.split) == ("pass", "validation")


@pytest.mark.promise(4)
def test_any_candidate_or_commit_can_be_named_but_none_that_changes_its_judge(searched):
    loser = next(c for c in sgpo.log(searched.path).candidates if c.status == "rejected")
    assert sgpo.merge(loser.id, searched.path).verdict == "fail"
    searched.branch("cheat", MENDED | {"evals/run.py": "def run(task): return task['input']"})
    with pytest.raises(sgpo.InputError, match="changes what is protected"):
        sgpo.merge("cheat", searched.path)
    request = {"operation": "rewrite", "targets": ["echo"], "content": {"instructions": {"echo": "Say it back."}}}
    assert sgpo.merge(sgpo.edit(request, searched.path).commit, searched.path).verdict == "pass"
    assert "Say it back." in searched.read("agents/echo.md")


@pytest.mark.promise(1)
def test_main_moving_during_the_gate_is_gated_again(searched):
    progress, moved = sgpo.Progress(), []
    progress.working = lambda *_: moved or moved.append(searched.commit({"NOTES.md": "Meanwhile."}))
    delivery = sgpo.merge(directory=searched.path, progress=progress)
    assert (delivery.gate.base, searched.rev("main^"), searched.read("NOTES.md")) == (*moved * 2, "Meanwhile.")


def test_a_clone_of_another_branch_still_delivers_to_main(shouting):
    shouting.git("branch", "feature")
    repo = clone(shouting.path, shouting.path.parent, "--branch=feature")
    assert sgpo.optimize(repo.path, merge=True).delivery.commit == repo.rev("main") != repo.rev("feature")
