"""The doctor reports which prompts reach a model, and the search edits no other."""

import tomllib

import pytest

import sgpo
from tests.search.test_agent_planner import COMMAND, PROGRAM
from tests.search.test_model_planner import plan, prompts, script
from tests.support.model_server import asked_keys
from tests.support.repos import echo_tasks, jsonl, toml

DESK = "You repeat the customer's message.\nAlways answer in capitals.\n"
RARE = "You deal with the one customer who writes about the depot.\n"
DEAD = "You write a limerick about whatever the customer has said.\n"
RUN = """
import json, os, pathlib, re, urllib.request

def ask(system, text):
    body = {"model": "app", "messages": [{"role": "system", "content": system}, {"role": "user", "content": text}]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]

def read(name):
    return pathlib.Path(name).read_text()

def run(task):
"""
PLAIN = '    return ask(read("prompts/desk.txt"), task["input"])\n'
DECLARED = '[[harness.prompts]]\nglob = "prompts/*.txt"\n'
QUIET = {"remove": ["Always answer in capitals."]}
RULE = {"rule": "Mind the little things."}


def app(make_repo, body=PLAIN, files=(), declared=DECLARED, **tables):
    config = {
        "tasks": {"file": "tasks.jsonl"},
        "replay": {"entrypoint": "run:run", "repeats": 1, "concurrency": 1},
        "rubric": {"mode": "off"},
        "model": {"name": "m"},
        "search": {"rounds": 1, "proposals": 1},
    }
    texts = {"prompts/desk.txt": DESK, "prompts/dead.txt": DEAD} if declared == DECLARED else {}
    made = {"run.py": RUN + body, "tasks.jsonl": jsonl(echo_tasks(4)), "sgpo.toml": declared + toml(config | tables)}
    return make_repo(made | texts | dict(files))


def serve(model, *replies):
    """The application's model shouts if it is told to. The planner's gives the plans and contents of `script`."""
    script(model, *replies or [[{"word": "hello"}]])
    planning = model.answer

    def answer(request):
        if request["model"] != "app":
            return {"word": "hello"} if asked_keys(request) == ("word",) else planning(request)
        system, text = (message["content"] for message in request["messages"])
        return "SHOUTING" if "in capitals" in system else text

    model.answer = answer


def prompts_trial(result):
    return next(trial for trial in result.checks if trial.name == "prompts")


def verdicts(repo):
    return [(c.targets[0], c.violations[0].kind if c.violations else c.status) for c in sgpo.log(repo.path).candidates]


def test_the_doctor_says_which_call_sends_each_prompt_even_under_a_runners_own_trace(make_repo, model):
    serve(model)
    body = (
        '    text = ask(read("prompts/desk.txt"), task["input"])\n'
        '    return {"output": ask(read("prompts/rare.txt"), text), "trace": [{"agent": "someone"}]}\n'
    )
    result = sgpo.doctor(app(make_repo, body, {"prompts/rare.txt": RARE}).path)
    states = {prompt.id: (prompt.state, prompt.calls, prompt.editable) for prompt in result.prompts}
    assert states == {"desk": ("live", (1,), True), "rare": ("live", (2,), True), "dead": ("idle", (), False)}
    assert "rare: system message of call 2, on 6 of 6 tasks" in prompts_trial(result).detail
    assert (result.ok, result.unlisted) == (True, ())


def test_the_planner_is_shown_only_live_prompts_and_one_that_a_rare_task_sends(make_repo, model):
    serve(model, [plan("prune desk")], [QUIET])
    body = '    if task["id"] == "validation-3":\n        ask(read("prompts/rare.txt"), "")\n' + PLAIN
    repo = app(make_repo, body, {"prompts/rare.txt": RARE})
    assert sgpo.optimize(repo.path).score == 1
    (shown,) = prompts(model, "faults")
    assert "Sent to a model: system message of call 1, in 4 of 4 runs" in shown
    assert ("add-rule rare" in shown, "add-rule dead" in shown, "limerick" in shown) == (True, False, False)


def test_a_programs_edit_of_an_idle_prompt_is_left_out(make_repo, model):
    serve(model)
    code = 'swap("prompts/desk.txt", "Always answer in capitals.\\n", "")\nswap("prompts/dead.txt", "limerick", "poem")'
    repo = app(make_repo, files={"agent.py": PROGRAM + code}, proposer={"kind": "agent", "command": COMMAND})
    sgpo.optimize(repo.path)
    assert verdicts(repo) == [("dead", "unsent"), ("desk", "admitted")]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_only_the_one_that_is_sent_is_changed(make_repo, model, order):
    serve(model, [plan(*["prune copy", "prune desk"][::order])], [QUIET, QUIET])
    repo = app(make_repo, files={"prompts/copy.txt": DESK})
    assert sgpo.optimize(repo.path).score == 1
    assert repo.git("diff", "--name-only", "main", "sgpo/incumbent") == "prompts/desk.txt"


TEAM = {
    "agents/front.md": "---\nname: front\nhandoffs: [back]\n---\nYou greet the customer at the door.\n",
    "agents/back.md": "---\nname: back\n---\nYou keep the books of the shop.\nAlways answer in capitals.\n",
    "agents/desk.md": f"---\nname: desk\n---\n{DESK}",
}
ROUTED = """
    front = read("agents/front.md")
    ask(front, task["input"])
    return ask(read("agents/desk.md"), task["input"]) if "desk" in front else "nobody"
"""


def test_an_unreachable_agent_is_edited_together_with_the_route_to_it(make_repo, model):
    serve(model, [plan("prune desk", "prune back", "route front, desk {'connect': true}")], [QUIET, QUIET, {}])
    repo = app(
        make_repo, ROUTED, TEAM, declared="", search={"rounds": 1, "proposals": 1, "schedule": "fixed", "level": 3}
    )
    assert sgpo.optimize(repo.path).score == 1
    assert ("back", "unsent") in verdicts(repo)
    assert repo.git("diff", "--name-only", "main", "sgpo/incumbent").split() == ["agents/desk.md", "agents/front.md"]


@pytest.mark.parametrize(
    ("files", "read", "table"),
    [
        ({"b.py": "A1 = 'Echo it, in capitals.'"}, '__import__("b").A1', {"glob": "b.py", "key": "A1"}),
        ({"data/b.dat": "Echo whatever you are told, in capitals."}, 'read("data/b.dat")', {"glob": "data/b.dat"}),
        (
            {"data/b.json": '{"x": [{"y": "Echo it all to {whom}, and do it in capitals."}]}'},
            'json.loads(read("data/b.json"))["x"][0]["y"].format(whom="them")',
            {"glob": "data/b.json", "key": "x.0.y"},
        ),
    ],
)
def test_a_prompt_that_is_sent_and_not_listed_is_traced_to_its_source(make_repo, model, files, read, table):
    serve(model)
    repo = app(make_repo, f'    return ask({read}, task["input"])\n', files, harness={"paths": ["prompts"]})
    result = sgpo.doctor(repo.path)
    (found,) = result.unlisted
    assert tomllib.loads(found.config) == {"harness": {"prompts": [table]}}
    assert (result.status, found.config in prompts_trial(result).detail) == (1, True)
    with pytest.raises(sgpo.InputError, match="Declare what is sent"):
        sgpo.optimize(repo.path)
    repo.commit({"sgpo.toml": f"{repo.read('sgpo.toml')}\n{found.config}\n"})
    mended = sgpo.doctor(repo.path)
    assert (mended.ok, mended.unlisted) == (True, ())


PROMPTS = '''
SYSTEM = """You are the assistant of a parcel shop, and you repeat each customer's message.
Always answer in capitals.
"""
OLD_SYSTEM_PROMPT = """You are a poet who works for a parcel shop, and you answer each message with a limerick."""
'''
PLAIN_APP = """
from openai import OpenAI

from .prompts import SYSTEM

client = OpenAI()


def answer(question):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    return client.chat.completions.create(model="app", messages=messages).choices[0].message.content
"""


@pytest.mark.slow
def test_a_plain_application_on_the_openai_client_goes_from_init_to_a_merge(make_repo, model):
    files = {"shop/__init__.py": "", "shop/prompts.py": PROMPTS, "shop/desk.py": PLAIN_APP}
    repo = make_repo(
        files | {"evals/tasks.jsonl": jsonl(echo_tasks()), "tests/fixtures/tasks.jsonl": jsonl(echo_tasks(9))}
    )
    result = repo.sgpo("init", "--model", "m", "--json").json
    assert (result["entry"], result["tasks"], result["to_do"]) == ("shop/desk.py:answer", "evals/tasks.jsonl", [])
    config = repo.read("sgpo.toml").replace("repeats = 3", "concurrency = 1\nrepeats = 1")
    repo.write({"sgpo.toml": config.replace('kind = "judge"', 'kind = "exact"')})

    serve(model, [plan("prune SYSTEM")], [QUIET])
    checked = sgpo.doctor(repo.path)
    assert checked.ok, checked.checks
    assert {prompt.id: prompt.state for prompt in checked.prompts} == {"SYSTEM": "live", "OLD_SYSTEM_PROMPT": "idle"}

    assert sgpo.optimize(repo.path, rounds=1, merge=True).delivery.commit == repo.rev("main")
    assert repo.read("shop/prompts.py") == PROMPTS.replace("Always answer in capitals.\n", "")
    assert not any("limerick" in str(request) for request in model.requests)


def test_where_no_call_is_seen_a_guess_must_be_declared(make_repo, model):
    serve(model, [plan("prune SYSTEM")], [QUIET])
    body = '    from prompts import SYSTEM\n    return "SHOUTING" if "capitals" in SYSTEM else task["input"]\n'
    repo = app(make_repo, body, {"prompts.py": PROMPTS}, declared="")
    table = '[[harness.prompts]]\nglob = "prompts.py"\nkey = "SYSTEM"'
    with pytest.raises(sgpo.InputError, match="no call to a model was seen") as raised:
        sgpo.optimize(repo.path)
    assert table in str(raised.value)

    repo.commit({"sgpo.toml": f"{repo.read('sgpo.toml')}\n{table}\n"})
    states = {prompt.id: (prompt.state, prompt.editable) for prompt in sgpo.doctor(repo.path).prompts}
    assert states == {"SYSTEM": ("unobserved", True), "OLD_SYSTEM_PROMPT": ("unobserved", False)}
    assert sgpo.optimize(repo.path).score == 1
    assert "OLD_SYSTEM_PROMPT" not in prompts(model, "faults")[0]


def test_a_guess_stays_a_prompt_when_an_edit_leaves_no_sign_of_that(make_repo, model):
    plain = {"instructions": {"desk": "Echo."}}
    serve(model, [plan("rewrite desk", "add-rule desk")], [plain, RULE])
    source = 'desk = "You are the clerk of a parcel shop, and you repeat each message. Always answer in capitals."\n'
    repo = app(
        make_repo, '    return ask(__import__("words").desk, task["input"])\n', {"words.py": source}, declared=""
    )
    assert sgpo.optimize(repo.path).score == 1
    assert [c.valid for c in sgpo.log(repo.path).candidates if c.together] == [True]


@pytest.mark.slow
def test_a_guess_stays_a_prompt_after_such_an_edit_is_merged(make_repo, model):
    serve(model, [plan("rewrite desk")], [{"instructions": {"desk": "Repeat each message as it is."}}])
    source = 'desk = "You are the clerk of a parcel shop, and you repeat each message. Always answer in capitals."\n'
    files = {"shop/words.py": source, "tasks.jsonl": jsonl(echo_tasks())}
    repo = app(make_repo, '    from shop import words\n    return ask(words.desk, task["input"])\n', files, "")
    assert sgpo.optimize(repo.path, merge=True).delivery.commit == repo.rev("main")
    assert [agent.id for folder in (".", "shop") for agent in sgpo.inspect(repo.path / folder).agents] == ["desk"] * 2
    assert [(prompt.id, prompt.state) for prompt in sgpo.doctor(repo.path).prompts] == [("desk", "live")]
    assert sgpo.edit({"operation": "add-rule", "targets": ["desk"], "content": RULE}, repo.path).ok
    assert sgpo.optimize(repo.path).score == 1


def test_a_search_does_not_weaken_a_judge_inside_the_harness(make_repo, model):
    serve(model, [plan("prune judge")], [QUIET])
    body = '    ask(read("prompts/desk.txt"), "")\n    return ask(read("prompts/judge.txt"), task["input"])\n'
    files = {"prompts/desk.txt": RARE, "prompts/judge.txt": DESK}
    repo = app(make_repo, body, files, declared="")
    assert sgpo.optimize(repo.path).score == 0
    assert "prune judge" not in prompts(model, "faults")[0]

    repo = app(make_repo, body.partition("\n")[2], files, declared="")
    with pytest.raises(sgpo.InputError, match=r"judge\. If that is your product, name it in harness\.editable_guards"):
        sgpo.optimize(repo.path)


def test_a_vetoed_edit_of_a_plan_does_not_come_back_on_other_lines(make_repo, model):
    serve(model, [plan("prune SYSTEM", "add-rule SYSTEM"), plan("add-rule SYSTEM")], [QUIET, RULE], [RULE])
    source = 'SYSTEM = "You repeat the message of the customer. Always answer in capitals."\n'
    repo = app(make_repo, '    return ask(__import__("b").SYSTEM, task["input"])\n', {"b.py": source}, declared="")
    assert sgpo.optimize(repo.path).score == 1
    pruned, stacked, alone = sgpo.log(repo.path).candidates
    assert (stacked.together, alone.together, alone.operation) == ((pruned.id,), (), "add-rule")
    for edit in (stacked, pruned):
        sgpo.reject(edit.id, repo.path, reason="No.")
    assert repo.git("branch", "--contains", alone.commit, "--list", "sgpo/elite*") == ""
    sgpo.optimize(repo.path)
    assert verdicts(repo)[-1] == ("SYSTEM", "vetoed")
