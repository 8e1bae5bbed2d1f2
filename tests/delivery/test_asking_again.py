"""Old scores are not believed, and asking again wears nothing down."""

import shutil

import pytest

import sgpo
from tests.support.repos import ECHO, MENDED, Warnings, echo_tasks, jsonl, shouting_files
from tests.support.teams import clone, with_bare_remote

SWAPPED = """
if os.environ.get("MODEL") == "new":
    output = task["input"] if "capitals" in instruction else "lost"
"""
COIN = """
import random
output = task["input"] if random.Random(f"{instruction}{task['seed']}").random() < 0.5 else "lost"
"""


def forget_state(repo):
    for branch in repo.git("branch", "--list", "sgpo/*", "--format=%(refname:short)").split():
        repo.git("branch", "-D", branch)


def test_a_pass_under_another_model_merges_nothing(make_repo, monkeypatch):
    repo = make_repo(shouting_files(SWAPPED))
    sgpo.optimize(repo.path)
    assert sgpo.gate("main", "sgpo/incumbent", repo.path).verdict == "pass"
    monkeypatch.setenv("MODEL", "new")
    delivery = sgpo.merge(directory=repo.path)
    assert (delivery.verdict, delivery.gate.base_score, delivery.gate.head_score) == ("fail", 1, 0)
    assert repo.read("agents/echo.md") == ECHO


def test_a_delivery_replays_the_test_tasks_even_after_a_gate_has(shouting):
    head = shouting.branch("work", MENDED)
    sgpo.gate("main", head, shouting.path)
    assert sgpo.merge(head, shouting.path).verdict == "pass"
    assert sum(task["id"].startswith("test") for task in shouting.rollouts()) == 24


def test_verify_replays_every_time(make_repo, monkeypatch):
    repo = make_repo(shouting_files(SWAPPED))
    sgpo.optimize(repo.path, merge=True)
    assert sgpo.verify(repo.path).ok
    monkeypatch.setenv("MODEL", "new")
    result = sgpo.verify(repo.path)
    assert (result.ok, result.rollouts) == (False, 12)


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["nothing", "the branches", "the cache"])
def test_a_search_does_not_compare_with_an_outdated_main(make_repo, monkeypatch, lost):
    repo = make_repo(shouting_files("output = task['input'] if os.environ.get('MODEL') else 'lost'"))
    assert sgpo.optimize(repo.path, rounds=0).base_score == 0
    if lost == "the branches":
        forget_state(repo)
    elif lost == "the cache":
        shutil.rmtree(repo.path / ".git/sgpo")
    monkeypatch.setenv("MODEL", "new")
    result = sgpo.optimize(repo.path)
    assert (result.base_score, result.admitted) == (1, 0)


@pytest.mark.slow
@pytest.mark.parametrize("split", ["validation", "test"])
def test_a_no_stands_until_a_search_sees_that_main_has_changed(make_repo, monkeypatch, split):
    stubborn = f"""
    if not os.environ.get("MODEL") and task["id"].startswith("{split}"):
        output = "lost"
    elif os.environ.get("MODEL") == "newer" and task["id"].endswith("0"):
        output = task["input"]
    """
    repo = make_repo(shouting_files(stubborn, echo_tasks(8), replay={"repeats": 2}))
    head = repo.branch("work", MENDED)
    sgpo.optimize(repo.path, rounds=0)
    assert sgpo.merge(head, repo.path).gate.split == split
    monkeypatch.setenv("MODEL", "new")
    again = sgpo.merge(head, repo.path)
    assert (again.verdict, again.gate.rollouts) == ("fail", 0)
    monkeypatch.setenv("MODEL", "newer")
    sgpo.optimize(repo.path, rounds=0)
    assert sgpo.merge(head, repo.path).verdict == "pass"


def test_an_unrelated_commit_gives_the_gate_neither_new_seeds_nor_less_budget(make_repo):
    repo, results = make_repo(shouting_files(COIN, echo_tasks(16), replay={"repeats": 2})), []
    for day in range(3):
        repo.commit({"NEWS": str(day)})
        head = repo.branch(f"b{day}", {"agents/echo.md": ECHO + "- Smile.\n"})
        results.append(sgpo.gate("main", head, repo.path))
    assert len({(result.gain, result.p_value) for result in results}) == 1
    levels = [gated.level for gated in sgpo.log(repo.path).gates]
    assert levels[0] > levels[1] == levels[2]


def test_refusals_use_up_the_test_tasks_until_most_are_fresh(make_repo):
    mixed = "if 'Try' in instruction: output = task['input'] if int(task['id'][-1]) % 2 else 'lost'\n"
    mixed += "elif 'capitals' in instruction: output = 'lost' if int(task['id'][-1]) % 2 else task['input']\n"
    repo, warnings = make_repo(shouting_files(mixed, echo_tasks(10))), Warnings()
    sgpo.gate("main", repo.branch("try", {"agents/echo.md": ECHO + "Try.\n"}), repo.path)
    sgpo.gate("main", repo.branch("try2", {"agents/echo.md": ECHO + "Try more.\n"}), repo.path)
    sgpo.gate("main", repo.branch("try3", {"agents/echo.md": ECHO + "Try on.\n"}), repo.path, progress=warnings)
    assert "Fresh test tasks are needed: these have turned away 3 changes" in warnings.text

    def mending(name, rows):
        repo.commit({"evals/tasks.jsonl": jsonl(rows)})
        return sgpo.gate("main", repo.branch(name, MENDED), repo.path).verdict

    assert mending("one-more", echo_tasks(11)) == "inconclusive"
    renewed = [{**row, "input": f"new {row['input']}", "expected": f"new {row['input']}"} for row in echo_tasks(10)]
    assert mending("renewed", renewed) == "pass"


@pytest.mark.slow
def test_a_delivery_that_was_reset_away_stays_out_until_it_is_allowed(shouting):
    with_bare_remote(shouting)
    [edit] = sgpo.optimize(shouting.path, merge=True, push=True).delivery.edits
    shouting.git("push", "-q", "origin", "main")
    shouting.git("reset", "-q", "--hard", "HEAD~1")
    shouting.git("push", "-qf", "origin", "main")
    assert sgpo.optimize(shouting.path, merge=True, push=True).delivery.verdict is None
    assert "taken out of main's history" in sgpo.show(edit.id, shouting.path).veto
    assert f"sgpo merge {edit.id}" in shouting.sgpo("allow", edit.id).out
    assert sgpo.merge(edit.id, shouting.path).verdict == "pass"
    assert shouting.read("agents/echo.md") == MENDED["agents/echo.md"]


@pytest.mark.slow
def test_a_delivery_that_was_only_rebased_is_not_vetoed(shouting):
    sgpo.optimize(shouting.path, merge=True)
    shouting.git("commit", "-q", "--amend", "--no-edit", "--date=2020-01-01T00:00:00")
    shouting.commit({"agents/echo.md": MENDED["agents/echo.md"].replace("polite", "kind")})
    sgpo.optimize(shouting.path, rounds=0)
    assert sgpo.log(shouting.path).vetoes == ()


@pytest.mark.slow
@pytest.mark.parametrize("by", ["sgpo", "git"])
def test_a_rollback_outlives_the_state_branches(shouting, by):
    [edit] = sgpo.optimize(shouting.path, merge=True).delivery.edits
    if by == "sgpo":
        sgpo.rollback(directory=shouting.path, reason="Legal needs it.")
    else:
        shouting.git("revert", "--no-edit", "HEAD")
    forget_state(shouting)
    assert sgpo.optimize(shouting.path, merge=True).delivery.verdict is None
    [veto] = sgpo.log(shouting.path).vetoes
    assert (veto.edits, veto.reason == "Legal needs it.") == ((edit.id,), by == "sgpo")
    sgpo.allow(edit.id, shouting.path)
    assert sgpo.optimize(shouting.path, merge=True).delivery.verdict == "pass"


@pytest.mark.slow
def test_a_rolled_back_edit_can_be_allowed_and_rolled_back_again(shouting):
    [edit] = sgpo.optimize(shouting.path, merge=True).delivery.edits
    with pytest.raises(sgpo.InputError, match="is not vetoed"):
        sgpo.allow(edit.id, shouting.path)
    sgpo.rollback(directory=shouting.path)
    sgpo.allow(edit.id, shouting.path)
    assert sgpo.merge(edit.id, shouting.path).verdict == "pass"
    assert sgpo.optimize(shouting.path, rounds=0).base_score == 1
    shouting.commit({"agents/echo.md": MENDED["agents/echo.md"].replace("polite", "kind")})
    sgpo.optimize(shouting.path, rounds=0)
    assert sgpo.show(edit.id, shouting.path).veto is None
    shouting.commit({"agents/echo.md": ECHO})
    assert sgpo.merge(directory=shouting.path).verdict is None
    assert sgpo.show(edit.id, shouting.path).veto


@pytest.mark.parametrize("command", [("merge", "work"), ("gate", "main", "work")])
def test_a_gate_and_a_delivery_keep_to_the_budget(make_repo, command):
    repo = make_repo(shouting_files(search={"max_rollouts": 11}))
    repo.branch("work", MENDED)
    finished = repo.sgpo(*command)
    assert (finished.status, repo.rollouts()) == (2, [])
    assert "search.max_rollouts is too small" in finished.err


def test_a_search_does_not_start_on_a_main_that_mostly_crashes(make_repo):
    crash = "assert int(task['id'][-1]) > 3, 'no database'"
    repo = make_repo(shouting_files(crash))
    with pytest.raises(sgpo.InputError, match=r"(?s)crashes in 4 of 6 validation rollouts.*no database"):
        sgpo.optimize(repo.path)
    assert len(repo.rollouts()) == 6
    assert sgpo.optimize(make_repo(shouting_files(crash, search={"max_crash_share": 1})).path).admitted == 1


def test_a_gate_that_the_budget_cut_short_goes_on(make_repo):
    repo = make_repo(shouting_files(rows=echo_tasks(5), search={"max_rollouts": 10}))
    head, warnings = repo.branch("work", MENDED), Warnings()
    assert sgpo.gate("main", head, repo.path, progress=warnings).verdict == "inconclusive"
    assert "search.max_rollouts left no room for more than 1 repeat" in warnings.text
    assert sgpo.gate("main", head, repo.path).verdict == "pass"


@pytest.mark.slow
def test_a_rolled_back_sentence_stays_whatever_else_changes_in_its_paragraph(make_repo):
    paragraph = ECHO.replace("\n\n- Be polite.\n- ", " Be polite. ")
    repo = make_repo(shouting_files() | {"agents/echo.md": paragraph})
    assert sgpo.optimize(repo.path, merge=True).delivery.commit
    sgpo.rollback(directory=repo.path)
    repo.commit({"agents/echo.md": paragraph.replace("polite", "kind")})
    forget_state(repo)
    assert sgpo.optimize(repo.path, merge=True).delivery.verdict is None


@pytest.mark.slow
def test_a_delivery_that_is_pushed_late_loses_its_veto(shouting):
    bare = with_bare_remote(shouting)
    [edit] = sgpo.optimize(shouting.path, merge=True, push=True).delivery.edits
    other = clone(bare.path, shouting.path.parent)
    sgpo.optimize(other.path, rounds=0)
    assert sgpo.show(edit.id, other.path).veto
    shouting.git("push", "-q", "origin", "main")
    other.git("pull", "-q", "--ff-only")
    sgpo.optimize(other.path, rounds=0)
    assert sgpo.show(edit.id, other.path).veto is None
