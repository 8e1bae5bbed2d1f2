import json
import sys

import pytest

import sgpo
from tests.support.ports import REFUSING
from tests.support.repos import ECHO, SHOUT, echo_tasks, shouting_files
from tests.support.teams import BACKWARDS, TWO_FAULTS, clone, two_fault_files, with_bare_remote


@pytest.fixture
def delivered(make_repo):
    repo = make_repo(two_fault_files(search={"rounds": 2, "archive": "category"}))
    repo.edits = [edit.id for edit in sgpo.optimize(repo.path, merge=True).edits]
    return repo


def on_state_branches(repo, line):
    names = repo.git(
        "for-each-ref", "--format=%(refname)", "refs/heads/sgpo/elite", "refs/heads/sgpo/incumbent"
    ).split()
    return {line in repo.git("show", f"{name}:agents/echo.md") + "\n" for name in names}


@pytest.mark.slow
def test_a_rollback_is_a_new_commit_past_later_ones_and_the_edits_do_not_return(delivered):
    later = delivered.commit({"agents/echo.md": delivered.read("agents/echo.md").replace("Repeats.", "Echoes.")})
    finished = delivered.sgpo("rollback", "--reason", "Customers complained.", "--json")
    assert delivered.git("rev-list", "--parents", "-1", "main").split() == [finished.json["commit"], later]
    assert delivered.read("agents/echo.md") == TWO_FAULTS.replace("Repeats.", "Echoes.")
    assert on_state_branches(delivered, SHOUT) == {True}
    assert sgpo.optimize(delivered.path, rounds=4).admitted == 0
    with pytest.raises(sgpo.InputError, match="no delivery on main to roll back"):
        sgpo.rollback(directory=delivered.path)


def test_one_edit_and_then_the_rest(delivered):
    sgpo.rollback(directory=delivered.path, edit=delivered.edits[0])
    assert delivered.read("agents/echo.md") == TWO_FAULTS.replace(SHOUT, "")
    assert [vetoed.edits for vetoed in sgpo.log(delivered.path).vetoes] == [(delivered.edits[0],)]
    sgpo.rollback(directory=delivered.path)
    assert delivered.read("agents/echo.md") == TWO_FAULTS


@pytest.mark.slow
def test_one_of_two_edits_on_neighbouring_lines(make_repo):
    adjacent = ECHO.replace(SHOUT, BACKWARDS + SHOUT)
    repo = make_repo(two_fault_files(search={"rounds": 2}) | {"agents/echo.md": adjacent})
    first, _ = sgpo.optimize(repo.path, merge=True).edits
    sgpo.rollback(directory=repo.path, edit=first.id)
    assert repo.read("agents/echo.md") == adjacent.replace(SHOUT, "")
    sgpo.rollback(directory=repo.path)
    assert repo.read("agents/echo.md") == adjacent


@pytest.mark.slow
def test_a_conflict_changes_nothing_and_names_the_files(delivered):
    delivered.commit({"agents/echo.md": delivered.read("agents/echo.md").replace("brief", "short")})
    refs = delivered.refs()
    finished = delivered.sgpo("rollback")
    assert (finished.status, "in agents/echo.md" in finished.err, delivered.refs()) == (2, True, refs)
    with pytest.raises(sgpo.InputError, match="is not a delivery"):
        sgpo.rollback("HEAD", delivered.path)


@pytest.mark.parametrize("reachable", [True, False])
@pytest.mark.slow
def test_a_depth_one_clone_is_deepened_or_refused_and_loses_no_file(delivered, reachable):
    shallow = clone(with_bare_remote(delivered).path.as_uri(), delivered.path.parent, "--depth=1")
    files = shallow.git("ls-files")
    if not reachable:
        shallow.git("remote", "set-url", "origin", f"http://{REFUSING}/app.git")
    finished = shallow.sgpo("rollback")
    assert (shallow.git("ls-files"), shallow.git("status", "--porcelain")) == (files, "")
    assert (finished.status, shallow.read("agents/echo.md") == TWO_FAULTS) == ((0, True) if reachable else (2, False))
    assert reachable or "git fetch --unshallow" in finished.err


@pytest.mark.slow
def test_a_revert_by_hand_is_a_veto(delivered):
    delivered.git("revert", "--no-edit", "HEAD")
    assert sgpo.optimize(delivered.path, rounds=4).admitted == 0
    assert all("This reverts commit" in sgpo.show(id, delivered.path).veto for id in delivered.edits)
    assert on_state_branches(delivered, BACKWARDS) == {True}


def test_reject_takes_descendants_and_elites_along_and_tells_the_proposer(make_repo, tmp_path):
    repo = make_repo(two_fault_files(search={"rounds": 2, "archive": "category"}))
    first, second = sgpo.optimize(repo.path).edits
    assert sgpo.reject(first.id, repo.path, reason="We like it backwards.").descendants == (second,)
    assert (repo.rev("sgpo/incumbent"), sgpo.elites(repo.path).elites) == (repo.rev("main"), ())
    with pytest.raises(sgpo.InputError, match="has the vetoed edit"):
        sgpo.merge(second.id, repo.path)

    stubborn = (
        f"import pathlib; p = pathlib.Path('agents/echo.md'); p.write_text(p.read_text().replace({BACKWARDS!r}, ''))"
    )
    command = f'cat > "$SCRATCH/order"; {sys.executable} propose.py'
    repo.commit(two_fault_files(proposer={"command": command}) | {"propose.py": stubborn})
    assert sgpo.optimize(repo.path).admitted == 0
    assert json.loads((tmp_path / "order").read_text())["experience"][0]["veto"] == "We like it backwards."
    assert [violation.kind for violation in sgpo.log(repo.path).candidates[-1].violations] == ["vetoed"]


@pytest.mark.slow
def test_verify_finds_no_harm_until_the_tasks_turn_against_a_delivery(shouting):
    (edit,) = sgpo.optimize(shouting.path, merge=True).edits
    assert shouting.sgpo("verify").status == 0
    assert sgpo.status(shouting.path).last_gate.verdict == "pass"
    shouting.commit(
        shouting_files(rows=[{**row, "expected": row["input"].upper()} for row in echo_tasks()])
        | {"agents/echo.md": shouting.read("agents/echo.md")}
    )
    finished = shouting.sgpo("verify")
    assert (finished.status, f"sgpo rollback --edit {edit.id}" in finished.out) == (1, True)


@pytest.mark.slow
def test_a_revert_by_hand_is_noticed_after_a_later_change_beside_it(shouting):
    (edit,) = sgpo.optimize(shouting.path, merge=True).edits
    shouting.git("revert", "--no-edit", "HEAD")
    shouting.commit({"agents/echo.md": ECHO + "- Smile.\n"})
    assert sgpo.optimize(shouting.path).admitted == 0
    assert sgpo.show(edit.id, shouting.path).veto


def test_a_veto_reaches_the_same_change_under_another_id(make_repo):
    proposer = {"command": "sed -i.bak /capitals/d agents/echo.md && rm agents/echo.md.bak"}
    repo = make_repo(shouting_files(proposer=proposer, search={"operations": ["rewrite", "prune"], "racing": False}))
    result = sgpo.optimize(repo.path)
    assert len(result.elites) == 2
    sgpo.reject(result.edits[0].id, repo.path, reason="No.")
    assert sgpo.elites(repo.path).elites == ()
