"""What a reviewer reads."""

import random

import pytest

import sgpo
from sgpo.text import sentences, shorten
from tests.support.forge_server import TOKEN, GitHubServer
from tests.support.padded import padded_files
from tests.support.proposers import GOOD
from tests.support.repos import echo_tasks, shouting_files, toml
from tests.support.teams import two_fault_files, with_bare_remote


@pytest.fixture
def offered(make_repo, monkeypatch):
    """Runs a search that ends in a pull request, and gives its title, its first screen and what is folded away."""
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)

    def offer(files, **options):
        with GitHubServer(None) as github:
            forge = toml({"forge": {"url": github.origin, "repo": "team/app"}})
            repo = make_repo(files | {"sgpo.toml": files["sgpo.toml"] + forge})
            github.bare = with_bare_remote(repo).path
            sgpo.optimize(repo.path, pr=True, **options)
        [pull] = github.pulls
        assert repo.git("log", "-1", "--format=%s", "sgpo/incumbent").removeprefix("Stop") in pull["body"]
        return pull["title"], *pull["body"].split("<details>", 1)

    return offer


def test_without_a_model_it_says_what_behaves_differently_and_what_still_fails(offered):
    rows = echo_tasks(8)
    rows[-1]["expected"] = "something else"
    title, screen, folded = offered(shouting_files(rows=rows))
    assert title == 'Stop telling echo: "Always answer in capitals"'
    assert "- **Removed from `echo`:** \u201cAlways answer in capitals.\u201d" in screen
    assert "- **Still failing:** 1 of the test tasks (`test-7`)." in screen
    assert "No `checks.commands` are set" in screen
    assert ("safety" in screen + folded, "r1-" in screen, "r1-" in folded) == (False, False, True)


def test_each_edit_has_its_own_measured_share(offered):
    _, screen, _ = offered(two_fault_files(), rounds=2)
    assert screen.count("- Its share: +0.500 of the validation score, measured by leaving it out.") == 2


def test_a_saving_is_named_with_its_cost_before_and_after(offered):
    title, screen, _ = offered(padded_files(), objective="tokens", rounds=1)
    assert title == "Spend 44% fewer tokens on each request"
    assert "**1. Drop 11 repeated sentences from desk**" in screen
    assert "tokens 248 to 138 (-44%)" in screen


def test_a_models_title_and_reason_stay_text_and_end_with_a_sentence(offered, model):
    problem = "It *shouts* at [you](http://example.invalid/x) and <b>@octocat</b>. " + "That is not wanted. " * 40
    edit = {"request": "rewrite echo", "fault": 1, "title": "Keep the case of the message."}
    model.script(GOOD | {"faults": [{"problem": problem}], "attempts": [{"edits": [edit]}]})
    tables = {"model": {"name": "m"}, "rubric": {"mode": "off"}, "search": {"operations": ["rewrite"], "rounds": 1}}
    title, screen, _ = offered(shouting_files(**tables))
    fault = next(line for line in screen.split("\n") if line.startswith("- Fault:"))
    assert title == "Keep the case of the message"
    assert fault.startswith(r"- Fault: It \*shouts\* at \[you\](http:/")
    assert fault.endswith("That is not wanted.")
    assert [part for part in ("http://", "<b>", "@octocat") if part in fault] == []


def test_no_text_is_cut_inside_a_word():
    rng = random.Random(0)
    for _ in range(300):
        words = ["".join(rng.choices("abcdefgh", k=rng.randint(1, 12))) for _ in range(60)]
        limit = rng.randint(50, 300)
        for cut in (shorten(" ".join(words), limit), sentences(" ".join(words), limit)):
            assert len(cut) <= limit
            assert set(cut.split()) <= {*words, "…"}
