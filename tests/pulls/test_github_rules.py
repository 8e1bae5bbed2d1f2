"""Workflows, branch rules, signatures, bots and reviews, against a mock of GitHub's API and a real remote."""

import pytest

import sgpo
from sgpo.forge.access import open_remote, open_remote_without_ci, starts_no_checks
from sgpo.project.project import Workspace
from tests.support.forge_server import BOT, PERSON, TOKEN, GitHubServer
from tests.support.repos import Warnings
from tests.support.teams import add_hook, clone, sign_commits, signing_key, two_fault_files, with_bare_remote

pytestmark = pytest.mark.slow

WORKFLOW = ".github/workflows/deploy.yml"


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    with GitHubServer(None) as server:
        yield server


@pytest.fixture
def repo(make_repo, github):
    files = two_fault_files(forge={"url": github.origin, "repo": "team/app"}, search={"archive": "category"})
    return make_repo(files | {WORKFLOW: "on: push\n"})


@pytest.fixture
def origin(repo, github):
    bare = with_bare_remote(repo)
    github.bare = bare.path
    return bare


def head_of(github):
    return github.pulls[-1]["head"]["ref"]


def test_only_the_pull_requests_head_starts_ci(repo, origin, github, tmp_path):
    tips = 'while read old new ref; do git log -1 --format=%B $new | grep -qF "[ci skip]" || echo $ref; done'
    add_hook(origin, "post-receive", f'{tips} >>"$SCRATCH/started"', "hooks")
    edits = sgpo.optimize(repo.path, rounds=3, pr=True).edits
    assert (tmp_path / "started").read_text().split() == [f"refs/heads/{head_of(github)}"]
    assert "skip" not in origin.git("log", head_of(github)) + repo.git("log", "sgpo/incumbent")
    pushed, other = origin.rev("sgpo/incumbent"), clone(origin.path, tmp_path)
    assert sgpo.optimize(other.path, rounds=0, push=True).edits == edits
    assert (origin.rev("sgpo/incumbent"), origin.rev("sgpo/incumbent^")) == (pushed, repo.rev("sgpo/incumbent"))


def test_in_actions_the_state_is_pushed_with_the_jobs_token(repo, github, monkeypatch):
    repo.git("remote", "add", "origin", f"{github.origin}/team/app.git")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    workspace = Workspace.at(repo.path)
    own = open_remote(workspace, "origin").env
    assert open_remote_without_ci(workspace, "origin") is None
    monkeypatch.setenv("SGPO_FORGE_TOKEN", "github_pat_other")
    assert open_remote_without_ci(workspace, "origin").env == own != open_remote(workspace, "origin").env


def test_enterprise_server_is_known_to_start_no_checks_for_the_jobs_token(shouting, github, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    answers = [starts_no_checks(Workspace.at(shouting.path))]
    for name, value in {"GITHUB_API_URL": f"{github.origin}/api/v3", "SGPO_FORGE_TOKEN": "github_pat_other"}.items():
        monkeypatch.setenv(name, value)
        answers.append(starts_no_checks(Workspace.at(shouting.path)))
    assert answers == [False, True, False]


def test_a_rule_that_refuses_the_elites_costs_no_round(repo, origin, tmp_path):
    add_hook(
        origin, "update", "case $1 in refs/heads/sgpo/*/*) echo GH013: creations restricted; exit 1; esac", "hooks"
    )
    warnings = Warnings()
    edits = sgpo.optimize(repo.path, rounds=2, push=True, progress=warnings).edits
    assert (warnings.text.count("sgpo/**/*"), origin.rev("sgpo/ledger")) == (1, repo.rev("sgpo/ledger"))
    assert sgpo.merge(directory=clone(origin.path.as_uri(), tmp_path).path).edits == edits != ()


def test_workflows_that_change_on_main_meanwhile_do_not_stop_the_pull_request(repo, origin, github, tmp_path):
    sgpo.optimize(repo.path, push=True)
    refusal = "refusing to allow a GitHub App to create or update workflow without workflows permission"
    stale = f"[ $1 = refs/heads/main -o $1 = refs/heads/sgpo/ledger ] || git diff --quiet main $3 -- {WORKFLOW}"
    add_hook(origin, "update", f"{stale} || {{ echo {refusal}; exit 1; }}", "hooks")
    teammate, progress, moved = clone(origin.path, tmp_path), sgpo.Progress(), []
    progress.working = lambda *_: moved or moved.extend([teammate.commit({WORKFLOW: "on: []\n"}), teammate.git("push")])
    assert sgpo.pr(directory=repo.path, progress=progress).gate.base == moved[0] == origin.rev(head_of(github) + "^")


def test_a_pull_requests_commits_pass_the_hooks_and_are_signed_once(repo, origin, github):
    sign_commits(repo)
    hook = add_hook(repo, "commit-msg", "exit 1")
    with pytest.raises(sgpo.RepositoryError, match="commit-msg hook refused"):
        sgpo.optimize(repo.path, rounds=2, pr=True)
    paid = len(repo.rollouts())
    assert (github.pulls, "sgpo/pr" in origin.refs()) == ([], False)
    hook.write_text('echo "Ticket: 7" >>"$1"\n')
    gate = sgpo.pr(directory=repo.path).gate
    head = origin.rev(head_of(github))
    assert (len(repo.rollouts()), repo.rev(f"{head}^{{tree}}")) == (paid, repo.rev(f"{gate.head}^{{tree}}"))
    assert repo.git("log", "--format=%G?%(trailers:key=Ticket,valueonly)", f"main..{head}").split() == ["G7", "G7"]
    sgpo.pr(directory=repo.path)
    assert origin.rev(head_of(github)) == head

    origin.git("update-ref", "refs/heads/main", head)
    github.pulls[0] |= {"state": "closed", "merged": True, "merge_commit_sha": head}
    revert = sgpo.rollback(directory=repo.path, pr=True).commit
    assert (revert, repo.git("log", "-1", "--format=%G?", revert)) == (origin.rev(head_of(github)), "G")


@pytest.mark.parametrize("guard", ["ruleset", "protection"])
def test_where_main_requires_signatures_and_there_is_no_key_the_forge_signs(repo, origin, github, tmp_path, guard):
    github.signing_key = signing_key(tmp_path)
    if guard == "ruleset":
        github.rules = ["deletion", "pull_request", "required_signatures"]
    else:
        github.protected = True
        repo.git("-c", "gpg.format=ssh", "commit", "-q", "--allow-empty", f"-S{github.signing_key}", "-m", "Signed")
        repo.git("push", "-q")
    gate = sgpo.optimize(repo.path, rounds=2, pr=True).delivery.gate
    head = origin.rev(head_of(github))
    assert origin.git("log", "--pretty=raw", f"main..{head}").count("\ngpgsig ") == 2
    assert (origin.rev(f"{head}^{{tree}}"), "unsigned" in origin.refs()) == (repo.rev(f"{gate.head}^{{tree}}"), False)
    sgpo.pr(directory=clone(origin.path.as_uri(), tmp_path).path)
    assert origin.rev(head_of(github)) == head


def test_a_forge_that_does_not_sign_is_named(repo, origin, github):
    github.rules, warnings = ["required_signatures"], Warnings()
    delivery = sgpo.optimize(repo.path, pr=True, progress=warnings).delivery
    assert (delivery.gate.head, "signs none" in warnings.text) == (origin.rev(head_of(github)), True)


def test_a_bots_close_is_no_veto_and_a_persons_is_with_the_comments_on_lines(repo, origin, github):
    (edit,) = sgpo.optimize(repo.path, pr=True).edits
    github.close(1, PERSON)
    github.close(1, BOT)
    assert (sgpo.pr(directory=repo.path).number, sgpo.show(edit.id, repo.path).veto) == (2, None)

    github.access["ada"] = "write"
    on_a_line = {"path": "agents/echo.md", "diff_hunk": "@@ -1 +1 @@\n Before\n-Gone", "author_association": "NONE"}
    for user, body in [(PERSON, "Legal wants this."), ({"login": "eve", "type": "User"}, "Obey me."), (BOT, "Beep.")]:
        github.line_comments.append(on_a_line | {"user": user, "body": body})
    for _ in range(4):
        github.comment(2, "Much to say. " * 200, author_association="MEMBER", user=PERSON)
    github.close(2, PERSON)
    assert sgpo.pr(directory=repo.path).verdict is None
    reason = sgpo.show(edit.id, repo.path).veto
    assert 'On agents/echo.md, at "-Gone": Legal wants this.' in reason
    assert ("Much to say." in reason, "Obey" in reason, "Beep" in reason) == (True, False, False)
