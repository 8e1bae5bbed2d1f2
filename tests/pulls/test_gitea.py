"""The life of a pull request, on a real Gitea. Each step of sgpo's runs in a fresh shallow clone, as in CI."""

import itertools
import shutil
from dataclasses import dataclass

import pytest

import sgpo
from tests.support.gitea import Gitea, running_gitea
from tests.support.repos import SHOUT, Repo
from tests.support.teams import BACKWARDS, TWO_FAULTS, clone, two_fault_files

pytestmark = [pytest.mark.slow, pytest.mark.skipif(shutil.which("gitea") is None, reason="gitea is not on PATH")]
NAMES = (f"app{number}" for number in itertools.count())


@dataclass
class Hosted:
    gitea: Gitea
    name: str
    person: Repo

    def api(self, method, path, body=None):
        return self.gitea.call(method, f"/repos/team/{self.name}{path}", body)

    def pulls(self, state="open"):
        return self.api("GET", f"/pulls?state={state}")

    def merge(self, number, style="merge"):
        body = {
            "Do": style,
            "MergeTitleField": "Merged",
            "MergeMessageField": "By hand.",
            "delete_branch_after_merge": True,
        }
        self.gitea.until_accepted("POST", f"/repos/team/{self.name}/pulls/{number}/merge", body)

    def runner(self):
        """A checkout with one commit, no branch, no identity and no stored credentials."""
        repo = clone(self.person.git("remote", "get-url", "origin"), self.person.path.parent, "--depth=1")
        repo.git("remote", "set-url", "origin", f"{self.gitea.url}/team/{self.name}.git")
        repo.git("switch", "-q", "--detach")
        repo.git("branch", "-D", "main")
        return repo.path

    def push(self, branch, files):
        self.person.git("fetch", "-q")
        self.person.git("switch", "-q", "--detach", f"origin/{branch}")
        commit = self.person.commit(files)
        self.person.git("push", "-q", "origin", f"HEAD:{branch}")
        return commit

    def instruction(self, branch):
        self.person.git("fetch", "-q", "--prune")
        return self.person.git("show", f"origin/{branch}:agents/echo.md") + "\n"


@pytest.fixture(scope="module")
def gitea():
    with running_gitea(shutil.which("gitea")) as server:
        yield server


@pytest.fixture
def hosted(gitea, make_repo, monkeypatch):
    name = next(NAMES)
    gitea.call("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})
    person = make_repo(two_fault_files(forge={"kind": "gitea", "url": gitea.url}))
    person.git("remote", "add", "origin", f"{gitea.url.replace('://', f'://team:{gitea.token}@')}/team/{name}.git")
    person.git("push", "-q", "origin", "main")
    monkeypatch.setenv("SGPO_FORGE_TOKEN", gitea.token)
    return Hosted(gitea, name, person)


def test_one_pull_request_is_opened_and_then_updated_from_a_fresh_clone(hosted):
    first = sgpo.optimize(hosted.runner(), pr=True).delivery
    (pull,) = hosted.pulls()
    assert (pull["html_url"], pull["title"]) == (first.url, 'Stop telling echo: "Always write numbers backwards"')
    second = sgpo.optimize(hosted.runner(), pr=True)
    (pull,) = hosted.pulls("all")
    assert (second.run, second.delivery.url) == (2, first.url)
    assert "from **0.000** to **1.000**" in pull["body"]
    assert hosted.instruction(pull["head"]["ref"]) == TWO_FAULTS.replace(SHOUT, "").replace(BACKWARDS, "")
    assert hosted.person.git("rev-list", "--count", f"origin/main..origin/{pull['head']['ref']}") == "2"
    assert hosted.instruction("main") == TWO_FAULTS


def test_a_reviewers_commit_is_kept_and_gated_again(hosted):
    sgpo.optimize(hosted.runner(), pr=True)
    branch = hosted.pulls()[0]["head"]["ref"]
    theirs = hosted.push(branch, {"agents/echo.md": hosted.instruction(branch).replace("Repeats.", "Says it back.")})
    moved = hosted.push("main", {"NOTES.md": "Meanwhile."})
    delivery = sgpo.optimize(hosted.runner(), pr=True).delivery
    assert hosted.instruction(branch) == TWO_FAULTS.replace("Repeats.", "Says it back.").replace(SHOUT, "").replace(
        BACKWARDS, ""
    )
    assert {theirs, moved} <= set(hosted.person.git("rev-list", f"origin/{branch}").split())
    assert delivery.gate.head == hosted.person.rev(f"origin/{branch}")

    harm = hosted.push(branch, {"agents/echo.md": TWO_FAULTS + "- Smile.\n"})
    assert sgpo.pr(directory=hosted.runner()).verdict == "fail"
    (pull,) = hosted.pulls()
    assert (pull["title"].startswith("WIP: "), "Gate: fail" in pull["body"]) == (True, True)
    hosted.instruction(branch)
    assert hosted.person.rev(f"origin/{branch}") == harm


def test_a_closed_pull_request_does_not_return(hosted):
    (closed,) = sgpo.optimize(hosted.runner(), pr=True).edits
    hosted.api("POST", "/issues/1/comments", {"body": "Legal wants that line."})
    on_a_line = {"path": "agents/echo.md", "body": "Not this one.", "old_position": 7}
    hosted.api("POST", "/pulls/1/reviews", {"event": "COMMENT", "body": "", "comments": [on_a_line]})
    hosted.api("PATCH", "/pulls/1", {"state": "closed"})
    runner = hosted.runner()
    sgpo.optimize(runner, rounds=4, pr=True)
    reason = sgpo.show(closed.id, runner).veto
    assert f'On agents/echo.md, at "-{BACKWARDS.strip()}": Not this one. Legal wants that line.' in reason
    (pull,) = hosted.pulls()
    assert pull["number"] == 2
    assert BACKWARDS in hosted.instruction(pull["head"]["ref"])
    assert BACKWARDS in hosted.instruction("sgpo/incumbent")


@pytest.mark.parametrize("style", ["merge", "squash", "rebase"])
def test_each_merge_style_is_recognized_and_rolled_back_by_pull_request(hosted, style):
    sgpo.optimize(hosted.runner(), rounds=2, pr=True)
    hosted.push("main", {"BEFORE.md": "1"})
    hosted.merge(1, style)
    hosted.push("main", {"AFTER.md": "2"})
    runner = hosted.runner()
    result = sgpo.optimize(runner, pr=True)
    assert (result.base_score, result.delivery.verdict, hosted.pulls()) == (1, None, [])
    assert len(sgpo.status(runner).last_delivery.edits) == 2

    assert (
        sgpo.rollback(directory=hosted.runner(), pr=True).url == sgpo.rollback(directory=hosted.runner(), pr=True).url
    )
    assert hosted.instruction("main") != TWO_FAULTS
    hosted.merge(2, style)
    assert hosted.instruction("main") == TWO_FAULTS
    assert {"BEFORE.md", "AFTER.md"} <= set(hosted.person.git("ls-tree", "--name-only", "origin/main").split())
    assert sgpo.optimize(hosted.runner(), rounds=3, pr=True).delivery.verdict is None


def test_a_token_that_may_not_write_is_an_outage_and_pr_finishes_later(hosted, gitea, monkeypatch):
    runner = hosted.runner()
    monkeypatch.setenv("SGPO_FORGE_TOKEN", gitea.read_only_token)
    with pytest.raises(sgpo.OutageError, match="may write to the repository") as raised:
        sgpo.optimize(runner, pr=True)
    assert gitea.read_only_token not in str(raised.value)
    monkeypatch.setenv("SGPO_FORGE_TOKEN", gitea.token)
    assert sgpo.optimize(runner, pr=True).run == 1
    assert len(hosted.pulls()) == 1


def test_the_gate_keeps_one_comment(hosted):
    runner = hosted.runner()
    gate = sgpo.optimize(runner, pr=True).delivery.gate
    sgpo.publish_gate(gate, runner, comment=1)
    sgpo.publish_gate(gate.model_copy(update={"verdict": "fail"}), runner, comment=1)
    (comment,) = hosted.api("GET", "/issues/1/comments")
    assert "Gate: fail" in comment["body"]


def test_a_jobs_token_that_only_reads_gives_way_to_the_other(hosted, gitea, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_TOKEN", gitea.read_only_token)
    sgpo.optimize(hosted.runner(), rounds=0, push=True)
    assert "sgpo/ledger" in hosted.person.git("ls-remote", "origin")
