"""A push sends nothing of the user's history that the remote's main lacks."""

import pytest

import sgpo
from tests.support.forge_server import TOKEN, GitHubServer
from tests.support.repos import SHOUT, Warnings
from tests.support.teams import BACKWARDS, TWO_FAULTS, add_hook, all_objects, clone, two_fault_files, with_bare_remote

pytestmark = pytest.mark.slow

CANARY = "zebra-canary-4411"
IN_A_FILE = {"prod.env": f"DB={CANARY}\n"}
IN_THE_PROMPT = {"agents/echo.md": TWO_FAULTS.replace("capitals.", f"capitals, like {CANARY}.")}


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    with GitHubServer(None) as server:
        yield server


@pytest.fixture
def repo(make_repo, github):
    return make_repo(two_fault_files(forge={"url": github.origin, "repo": "team/app"}, search={"archive": "category"}))


@pytest.fixture
def origin(repo, github):
    bare = with_bare_remote(repo)
    github.bare = bare.path
    return bare


def fresh(origin):
    return clone(origin.path.as_uri(), origin.path.parent)


def untitled(*edits):
    """A title may quote what was private when it was written."""
    return tuple(edit.model_copy(update={"title": edit.summary}) for edit in edits)


def forget(origin, branches=True):
    """Drop from the remote what its branches no longer reach, after deleting sgpo's."""
    for name in origin.git("branch", "--list", "sgpo/*", "--format=%(refname:short)").split() if branches else ():
        origin.git("branch", "-D", name)
    origin.git("gc", "-q", "--prune=now")


def test_an_unpushed_main_is_refused_before_anything_is_spent(repo, origin):
    commit = repo.commit(IN_A_FILE)
    finished = repo.sgpo("run", "--push")
    assert (finished.status, commit[:8] in finished.err, repo.rollouts()) == (2, True, [])
    assert CANARY not in all_objects(origin)
    repo.git("push", "-q")
    assert sgpo.optimize(repo.path, push=True).incumbent == origin.rev("sgpo/incumbent")


def test_a_remote_without_main_gets_nothing(repo, origin):
    origin.git("update-ref", "-d", "refs/heads/main")
    with pytest.raises(sgpo.InputError, match="Push main first"):
        sgpo.optimize(repo.path, push=True)
    assert origin.refs() == ""


def test_sgpos_own_unpushed_commits_are_no_obstacle_until_one_is_amended(repo, origin):
    before = origin.rev("main")
    assert all(sgpo.optimize(repo.path, merge=True, push=True).delivery.commit for _ in range(2))
    sgpo.rollback(directory=repo.path, push=True)
    assert (origin.rev("sgpo/ledger"), origin.rev("main")) == (repo.rev("sgpo/ledger"), before)
    assert sgpo.optimize(fresh(origin).path, rounds=0, push=True).run == 3
    repo.write(IN_A_FILE)
    repo.git("add", "-A")
    repo.git("commit", "-q", "--amend", "--no-edit")
    with pytest.raises(sgpo.InputError, match="1 commit that origin/main lacks"):
        sgpo.optimize(repo.path, push=True)


def test_the_merge_of_an_unpushed_branch_is_made_and_not_pushed(repo, origin):
    sgpo.optimize(repo.path, rounds=0, push=True)
    repo.branch("mine", IN_A_FILE | {"agents/echo.md": TWO_FAULTS.replace(SHOUT, "")})
    assert sgpo.merge("mine", repo.path, push=True).commit == repo.rev("main")
    assert (repo.read("prod.env"), CANARY in all_objects(origin)) == (IN_A_FILE["prod.env"], False)
    other = fresh(origin)
    assert sgpo.optimize(other.path, rounds=0, push=True).run == 2
    assert sgpo.report(other.path)


def test_a_commit_on_main_during_the_gate_holds_the_state_back(repo, origin):
    sgpo.optimize(repo.path, push=True)
    warnings, moved = Warnings(), []
    warnings.working = lambda *_: moved or moved.append(repo.commit(IN_A_FILE))
    assert sgpo.merge(directory=repo.path, push=True, progress=warnings).commit == repo.rev("main")
    assert (warnings.text.count("not pushed"), CANARY in all_objects(origin)) == (1, False)


@pytest.mark.parametrize("secret", [IN_A_FILE, IN_THE_PROMPT], ids=["file", "prompt"])
def test_a_search_on_a_commit_that_is_then_dropped_goes_on_without_it(repo, origin, secret):
    repo.commit(secret)
    backwards, shouting = sgpo.optimize(repo.path, rounds=3).edits
    assert secret is IN_A_FILE or CANARY in repo.git("log", "-p", "--first-parent", "sgpo/ledger")
    repo.git("reset", "-q", "--hard", "HEAD^")
    if secret is IN_A_FILE:
        sgpo.optimize(repo.path, rounds=0)  # It carries the edits to the clean main, and leaves the ledger's parents.
    warnings = Warnings()
    edits = sgpo.optimize(repo.path, rounds=0, push=True, progress=warnings).edits
    dropped = f"Dropped {shouting.id}" in warnings.text
    kept = [backwards.id, shouting.id] if secret is IN_A_FILE else [backwards.id]
    assert ([edit.id for edit in edits], dropped) == (kept, secret is IN_THE_PROMPT)
    assert CANARY not in all_objects(origin)

    other = fresh(origin)
    other.commit({"NEWS": "1"})
    assert sgpo.optimize(other.path, merge=True).delivery.verdict == "pass"
    assert all(sgpo.show(candidate.id, other.path) for candidate in sgpo.log(other.path).candidates)
    assert sgpo.report(other.path)


@pytest.mark.parametrize("deleted", [True, False])
def test_a_purged_secret_does_not_come_back_from_any_clone(repo, origin, deleted):
    repo.commit(IN_A_FILE | {"README": "1"})
    repo.git("push", "-q")
    (delivered,) = sgpo.optimize(repo.path, merge=True, push=True).edits
    repo.git("push", "-q")
    (pending,) = sgpo.optimize(repo.path, push=True).edits
    teammate = fresh(origin)
    sgpo.optimize(teammate.path, rounds=0, push=True)
    sgpo.optimize(repo.path, rounds=0, push=True)

    repo.git("switch", "-q", "--detach", "main^")
    repo.git("rm", "-q", "prod.env")
    repo.git("commit", "-q", "--amend", "--no-edit")
    repo.git("cherry-pick", "main")
    repo.git("switch", "-q", "-C", "main")
    repo.git("push", "-qf", "origin", "main")
    forget(origin, deleted)
    assert sgpo.optimize(repo.path, rounds=0, push=True).edits == untitled(pending)
    if not deleted:
        forget(origin, branches=False)
    assert CANARY not in all_objects(origin)

    with pytest.raises(sgpo.InputError, match="origin/main lacks"):
        sgpo.optimize(teammate.path, push=True)
    teammate.git("reset", "-q", "--hard", "origin/main")
    assert sgpo.optimize(teammate.path, rounds=0, push=True).run == 6
    assert CANARY not in all_objects(origin)
    undone = sgpo.rollback(directory=fresh(origin).path)
    assert (undone.delivery, undone.edits) == (origin.rev("main"), (delivered.id,))


def test_a_rebase_loses_neither_edits_nor_their_reasons(repo, origin):
    teammate = fresh(origin)
    teammate.commit({"NEWS": "1"})
    teammate.git("push", "-q")
    repo.commit({"agents/echo.md": TWO_FAULTS.replace("Be polite", "Be kind")})
    edits = sgpo.optimize(repo.path, rounds=3).edits
    told = [(c.id, c.reason, c.content) for c in sgpo.log(repo.path).candidates]
    repo.git("pull", "-q", "--rebase")
    repo.git("push", "-q")
    assert sgpo.pr(directory=repo.path).edits == edits != ()
    assert [(c.id, c.reason, c.content) for c in sgpo.log(fresh(origin).path).candidates] == told


def test_a_pull_request_leaves_an_unpushed_commit_behind(repo, origin, github):
    repo.commit(IN_A_FILE)
    edits = sgpo.optimize(repo.path).edits
    assert sgpo.pr(directory=repo.path).edits == untitled(*edits)
    named = sgpo.edit({"operation": "prune", "targets": ["echo"], "content": {"remove": [SHOUT.strip()]}}, repo.path)
    with pytest.raises(sgpo.InputError, match="its pull request would publish it"):
        sgpo.pr(named.commit, repo.path)
    assert (len(github.pulls), CANARY in all_objects(origin)) == (1, False)


def test_an_edit_that_needs_an_unpushed_commit_waits_for_it(repo, origin):
    repo.commit({"agents/echo.md": TWO_FAULTS.replace(BACKWARDS, BACKWARDS.replace(".", f", {CANARY}."))})
    edits = sgpo.optimize(repo.path, rounds=3).edits
    with pytest.raises(sgpo.InputError, match="depends on that"):
        sgpo.pr(directory=repo.path)
    assert CANARY not in all_objects(origin)
    repo.git("push", "-q")
    assert sgpo.pr(directory=repo.path).edits == edits


def test_an_open_pull_request_is_moved_off_purged_history(repo, origin, github):
    repo.commit(IN_A_FILE)
    repo.git("push", "-q")
    edits = sgpo.optimize(repo.path, pr=True).edits
    old = repo.branch("old", {"agents/echo.md": TWO_FAULTS.replace(SHOUT, "")})
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.git("push", "-qf")
    with pytest.raises(sgpo.InputError, match="its pull request would publish it"):
        sgpo.pr(old, repo.path)
    assert sgpo.pr(directory=fresh(origin).path).edits == untitled(*edits)
    forget(origin, branches=False)
    assert (len(github.pulls), CANARY in all_objects(origin)) == (1, False)
    assert sgpo.optimize(fresh(origin).path, pr=True).delivery.number == 1


def test_a_pre_push_hook_can_refuse_and_nothing_is_lost(repo, origin):
    hook = add_hook(repo, "pre-push", "echo The scanner says no.; exit 1")
    before, finished = origin.refs(), repo.sgpo("run", "--push")
    assert (finished.status, origin.refs()) == (2, before)
    assert "pre-push hook refused" in finished.err
    assert "The scanner says no." in finished.err
    hook.unlink()
    assert (sgpo.optimize(repo.path, push=True).run, origin.rev("sgpo/ledger")) == (1, repo.rev("sgpo/ledger"))
