"""Whole commands with canaries in every place that a secret comes from, and a model that repeats all it is told."""

import base64
import json
import random
import re
import string
import subprocess
import sys

import pytest

import sgpo
from tests.support.forge_server import TOKEN, GitHubServer
from tests.support.model_server import asked_keys
from tests.support.proposers import rewriting
from tests.support.repos import ECHO, echo_tasks, shouting_files
from tests.support.teams import with_bare_remote

pytestmark = pytest.mark.promise(9)

FAILING = """
import base64, urllib.parse
if task["id"].endswith("-0"):
    told = [os.environ[name] for name in ("DATABASE_URL", "PGPASSWORD", "GH_PAT", "ALERT_WEBHOOK", "SEARCH_API_KEYS")]
    told += [base64.b64encode(b"shop:" + os.environ["DB_PASS"].encode()).decode()]
    told += [urllib.parse.quote(os.environ["DB_PASS"], safe="")]
    told += [pathlib.Path(os.environ["SCRATCH"], "vault").read_text()]
    raise RuntimeError("cannot connect: " + " ".join(told))
"""


def everything_in(repository):
    listing = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(listing, cwd=repository, capture_output=True, check=True).stdout.decode(errors="replace")


def parrot(request):
    """It judges by the case of the answer, and fills every other text with what its prompt says of the tasks."""
    prompt = request["messages"][0]["content"]
    if asked_keys(request) == ("reason", "score"):
        answer = prompt.partition("Answer to grade: ")[2].partition("\n")[0]
        return {"reason": f"It said {answer}", "score": int("kindly" in answer)}
    heard = " ".join(re.findall(r"(?m)^(?:Input|Output|Expected|Feedback)\b.*", prompt))[:1500] or "Take care."
    if "faults" in asked_keys(request):
        edits = [{"request": f"{name} echo", "fault": 1, "approach": heard} for name in ("prune", "add-rule")]
        return {"faults": [{"problem": heard}], "attempts": [{"edits": edits}], "lessons": [heard]}
    if "declined" in asked_keys(request):
        contents = {"remove": ["Always answer in capitals."], "rule": heard}
        forms = request["response_format"]["json_schema"]["schema"]["properties"]
        return {
            key: {name: contents[name] for name in forms[key]["anyOf"][0]["properties"]} for key in list(forms)[:-1]
        }
    fields = request["response_format"]["json_schema"]["schema"]["properties"]
    return {
        key: field.get("enum", [field.get("const", 1 if field.get("type") == "integer" else heard)])[-1]
        for key, field in fields.items()
    }


def left_over(canaries, texts):
    """Eight characters of a canary in a row give it away, in any case."""
    return sorted(
        (place, name)
        for place, text in texts.items()
        for name, canary in canaries.items()
        if re.search("|".join(re.escape(canary[n : n + 8]) for n in range(len(canary) - 7)), text, re.IGNORECASE)
    )


@pytest.mark.slow
@pytest.mark.parametrize("planner", ["model", "heuristic"])
@pytest.mark.parametrize(("seed", "tracked", "scorer"), [(1, True, "judge"), (2, False, "exact")])
def test_no_canary_is_pushed_sent_or_written(make_repo, model, monkeypatch, tmp_path, seed, tracked, scorer, planner):
    rng = random.Random(seed)
    names = ("url", "pg", "pat", "hook", "keys", "pass", "vault", "mailer", "task key", "task password")
    c = {name: "".join(rng.choices(string.ascii_letters, k=21)) + str(rng.randrange(10)) for name in names}
    rows = [
        row | {"input": text, "expected": row["input"] if scorer == "judge" and n % 4 else text}
        for n, row in enumerate(echo_tasks(8))
        for secret in [f"sk-proj-{c['task key']}" if n % 2 else f"password: {c['task password']}"]
        for text in [f"{row['input']} for card 4000 12{n:02} with {secret}"]
    ]
    dotenv = f"DATABASE_URL=postgres://shop:{c['url']}@127.0.0.1/shop\nDB_PASS={c['pass'][:6]}/{c['pass'][6:]}\n"
    dotenv += f"ALERT_WEBHOOK=http://127.0.0.1/T1/{c['hook']}\n"
    for name, value in (("PGPASSWORD", c["pg"]), ("GH_PAT", c["pat"]), ("SEARCH_API_KEYS", f"one1,{c['keys']}")):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    (tmp_path / "vault").write_text(f"ghp_{c['vault']} SG.{c['mailer']}.{c['mailer']}{c['mailer'][:21]}")
    c["encoded"] = base64.b64encode(f"shop:{c['pass'][:6]}/{c['pass'][6:]}".encode()).decode()[8:-4]
    model.answer = parrot
    with GitHubServer(None) as forge:
        files = shouting_files(
            FAILING,
            rows,
            replay={"env_file": ".env"},
            model={"name": "m"},
            proposer={"planner": planner},
            score={"kind": scorer},
            search={"operations": ["prune", "examples", "add-rule"], "rounds": 2},
            forge={"url": forge.origin, "repo": "team/app"},
        )
        repo = make_repo(files | {".env": dotenv, ".gitignore": ".env\n" + ("" if tracked else "evals/tasks.jsonl")})
        forge.bare = with_bare_remote(repo).path
        own = set(everything_in(forge.bare).split("\n"))
        commands = [["run", "--rounds", "1"], ["run", "--push", "--json"]]
        printed = [repo.sgpo(*command) for command in commands]
        printed += [repo.sgpo("pr"), repo.sgpo("log", "--json"), repo.sgpo("doctor")]
        printed += [repo.sgpo("report", "--held-out", "-o", tmp_path / "whole.html"), repo.sgpo("report")]
        pulls = forge.pulls

    candidates = sgpo.log(repo.path).candidates
    assert [finished.status for finished in printed[:2]] == [0, 0]
    assert {played.planner for played in sgpo.log(repo.path).rounds} == {planner}
    assert len(pulls) == 1
    assert ("examples" in {candidate.operation for candidate in candidates if candidate.commit}) == tracked
    pushed = "\n".join(line for line in everything_in(forge.bare).split("\n") if line not in own)
    published = {"pushed": pushed, "forge": repr(pulls), "report": repo.read(".git/sgpo/report.html")}
    requests, terminal = json.dumps(model.requests), "".join(f.out + f.err for f in printed)
    local = {"model": requests, "terminal": terminal, "whole report": (tmp_path / "whole.html").read_text()}
    assert ["cannot connect" in text for text in local.values()] == [True] * 3
    assert left_over(c, published | local) == []
    assert ("sgpo-edit" in pushed.lower(), "card 4000" in pushed.lower()) == (True, tracked)
    assert tracked or not re.search(r"(?i)4000 12|sentence number", "".join(published.values()))


def test_a_task_is_replayed_and_scored_with_its_credential(make_repo):
    key = "sk-" + "Tq8" * 8
    rows = [row | dict.fromkeys(("input", "expected"), f"{row['input']} {key}") for row in echo_tasks(8)]
    repo = make_repo(shouting_files(rows=rows, search={"operations": ["prune"]}))
    assert sgpo.optimize(repo.path).score == 1
    assert {key in rollout["input"] for rollout in repo.rollouts()} == {True}


def test_a_judge_can_tell_the_right_key_from_a_wrong_one_and_sees_neither(make_repo, model):
    right, wrong = "sk-" + "Tq8" * 8, "sk-" + "Vn5" * 8

    def compare(request):
        said = re.findall(r"(?m)^(?:Reference answer|Answer to grade): (.*)", request["messages"][0]["content"])
        return {"reason": "Compared.", "score": int(said[0] == said[1])}

    model.answer = compare
    rows = [row | {"expected": f"Use {right}"} for row in echo_tasks()]
    answering = f"output = 'Use ' + ({right!r} if task['id'].endswith('0') else {wrong!r})"
    repo = make_repo(shouting_files(answering, rows, score={"kind": "judge"}, model={"name": "m"}))
    assert [rollout.grade.score for rollout in repo.replay()] == [1, 0]
    assert not re.search("Tq8|Vn5", json.dumps(model.requests))
    assert "Tq8" not in repo.stored()
    assert "[secret 1]: 27 characters" in json.dumps(model.requests)


@pytest.mark.parametrize("planner", ["model", "heuristic"])
def test_a_rewrite_keeps_a_key_of_the_instruction_that_the_model_never_saw(make_repo, model, planner):
    line = f"- Sign with sk-{'Tq8' * 8}."

    def rewrite(request):
        shown = re.search(r"Sign with \[secret[^]]*]", request["messages"][0]["content"])
        return rewriting(f"Repeat the message.\n- {shown[0].replace('Sign', 'Then sign')}." if shown else "")

    model.answer = rewrite
    search = {"operations": ["rewrite"], "rounds": 1}
    files = shouting_files(model={"name": "m"}, proposer={"planner": planner}, search=search)
    repo = make_repo(files | {"agents/echo.md": f"{ECHO}{line}\n"})
    assert sgpo.optimize(repo.path).admitted == 1
    assert line.replace("Sign", "Then sign") in repo.git("show", "sgpo/incumbent:agents/echo.md")
    assert "Tq8" not in json.dumps(model.requests)


def test_a_command_proposer_is_told_no_credential_and_may_commit_none(make_repo, tmp_path):
    script = (
        "import os, sys; open(os.environ['SCRATCH'] + '/order', 'a').write(sys.stdin.read()); "
        "open('agents/echo.md', 'a').write('- Use ghp_' + 'Zr4' * 12)"
    )
    rows = [row | {"input": f"{row['input']}, my password is otter4217"} for row in echo_tasks()]
    trace = "output = {'output': 'otter4217', 'trace': [{'kind': 'tool', 'output': {'token': 'Vn5' * 5}}]}"
    tables = {"proposer": {"command": f"{sys.executable} edit.py"}, "search": {"operations": ["add-rule"], "rounds": 1}}
    repo = make_repo(shouting_files(trace, rows, **tables) | {"edit.py": script})
    sgpo.optimize(repo.path)
    order = (tmp_path / "order").read_text()
    assert ("my password is [secret]" in order, re.findall("otter|Vn5", order)) == (True, [])
    assert {candidate.violations[0].kind for candidate in sgpo.log(repo.path).candidates} == {"leak"}


def test_errors_and_json_hide_what_only_a_dotenv_file_knows(make_repo):
    repo = make_repo(
        shouting_files() | {".env.local": "a bad ' line\nDB_PASS=lighthouse", "agents/echo.md": f"{ECHO}- lighthouse\n"}
    )
    for arguments in (["inspect", "--json"], ["show", "lighthouse"], ["show", "lighthouse", "--json"]):
        finished = repo.sgpo(*arguments)
        assert ("[secret]" in finished.out + finished.err, "lighthouse" in finished.out + finished.err) == (True, False)
        assert "dotenv" not in finished.err
