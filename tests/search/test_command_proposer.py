import json

import pytest

import sgpo
from tests.support.proposers import proposing

NEW_AGENT = """
name = order["request"]["targets"][0]
pathlib.Path(f"agents/{name}.md").write_text(f"---\\nname: {name}\\ndescription: Helps.\\n---\\nHelp out.\\n")
echo.write_text(echo.read_text().replace("Repeats.\\n", f"Repeats.\\nhandoffs: [{name}]\\n"))
"""


def test_its_edit_is_checked_scored_and_merged(make_repo):
    result = sgpo.optimize(proposing(make_repo, "mend()").path, merge=True)
    assert (result.admitted, result.delivery.verdict) == (1, "pass")


@pytest.mark.promise(5)
def test_it_is_told_the_request_the_failures_and_its_experience_and_nothing_held_out(make_repo, tmp_path):
    sgpo.optimize(proposing(make_repo, "echo.write_text(echo.read_text() + '- Smile.\\n')", rounds=2).path)
    text = (tmp_path / "orders").read_text()
    first, second = map(json.loads, text.splitlines())
    assert first["request"] == {"scope": "single", "operation": "rewrite", "targets": ["echo"], "content": {}}
    assert first["diagnosis"]["failed"] == len(first["traces"]) == 6
    assert "+- Smile." in second["experience"][0]["patch"]
    assert second["experience"][0]["score"] == 0
    assert not {".git", "evals/tasks.jsonl"} & set(first["files"])
    assert "validation" not in text
    assert "test sentence" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("mend(); open('evals/run.py', 'a').write('#')", "protected"),
        ("mend(); open('evals/tasks.jsonl', 'w').write('{}')", "protected"),
        ("mend(); os.mkdir('.github'); open('.github/x.yml', 'w').write('1')", "protected"),
        ("mend(); os.symlink('echo.md', 'agents/link.txt')", "extra-target"),
        ("mend(); os.symlink(os.environ['SCRATCH'], 'agents/outside')", "extra-target"),
        (
            "mend(); echo.symlink_to(echo.rename(os.environ['SCRATCH'] + '/outside'))",
            "extra-target",
        ),
        ("mend(); open('evals/score.py', 'a').write('#')", "protected"),
        ("mend(); open('sgpo.toml', 'a').write('#')", "protected"),
        ("mend(); echo.write_text(echo.read_text().replace('Repeats.', 'Repeats.\\nmodel: big'))", "extra-target"),
        ("mend(); echo.chmod(0o755)", "extra-target"),
        ("mend('- More.\\n' * 130)", "line-cap"),
        ("mend('long ' * 1300)", "character-cap"),
        ("mend(order['traces'][0]['input'])", "leak"),
        ("mend(os.environ['PROVIDER_API_KEY'])", "leak"),
        ("", "no-change"),
    ],
)
@pytest.mark.promise(4)
def test_what_it_leaves_goes_through_the_checker(make_repo, monkeypatch, code, kind):
    monkeypatch.setenv("PROVIDER_API_KEY", "sk-very-secret")
    repo = proposing(make_repo, code)
    scorer = 'def score(task, result): return int(result["output"] == task["expected"])'
    repo.commit(
        {"evals/score.py": scorer, "sgpo.toml": repo.read("sgpo.toml") + '[score]\nentrypoint = "evals.score:score"'}
    )
    assert sgpo.optimize(repo.path).admitted == 0
    (candidate,) = sgpo.log(repo.path).candidates
    assert kind in {violation.kind for violation in candidate.violations}
    assert (candidate.status, candidate.commit) == ("invalid", None)
    assert "sk-very-secret" not in repo.git("log", "--all", "-p")


@pytest.mark.parametrize("code", ["os.system('git init -q nested')", "open('big.md', 'w').truncate(33 * 2**20)"])
def test_what_git_cannot_take_is_a_failed_proposal(make_repo, code):
    with pytest.raises(sgpo.OutageError, match="cannot be committed"):
        sgpo.optimize(proposing(make_repo, f"mend(); {code}").path)


def test_a_proposer_that_always_fails_is_no_search_without_a_gain(make_repo):
    finished = proposing(make_repo, "sys.exit('no licence')", rounds=30).sgpo("run")
    assert finished.status == 3
    assert "Every proposal failed (3 in all)" in finished.err
    assert "no licence" in finished.err


@pytest.mark.parametrize(
    ("agents", "verdict"),
    [("[path.stem for path in pathlib.Path('agents').iterdir()]", "pass"), ("['echo']", "fail"), ("[]", "unknown")],
)
def test_a_new_agent_must_be_invoked(make_repo, agents, verdict):
    extra = f"output = {{'output': output, 'trace': [{{'agent': name}} for name in {agents}]}}"
    repo = proposing(make_repo, NEW_AGENT, extra, "add-agent")
    sgpo.optimize(repo.path)
    (candidate,) = sgpo.log(repo.path).candidates
    assert (candidate.verdicts["invocation"], candidate.valid) == (verdict, verdict != "fail")


def test_a_candidate_that_does_not_load_is_not_scored(make_repo):
    repo = proposing(make_repo, "mend()")
    repo.commit({"evals/run.py": repo.read("evals/run.py") + "assert 'capitals' in open('agents/echo.md').read()\n"})
    sgpo.optimize(repo.path)
    (candidate,) = sgpo.log(repo.path).candidates
    assert (candidate.verdicts["check"], candidate.verdicts["load"], candidate.score) == ("pass", "fail", None)
