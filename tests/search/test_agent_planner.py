"""`proposer.kind = "agent"`, with small scripts as the program."""

import json
import shlex
import sys

import pytest

import sgpo
from benchmarks.sweep import UNCAPPED, contents, filled
from sgpo.search.propose.agent.splitting import DERIVED, split
from sgpo_compiler import Files, Settings, compile_edit, discover, feasible
from sgpo_compiler.prose import with_examples
from tests.compiler import crews, equipped, graphs, python_harnesses
from tests.support import stand_in
from tests.support.repos import ECHO, SHOUT, Warnings, echo_tasks, eventually, fixture_files, shouting_files, toml
from tests.support.teams import RUNNER, TWO_FAULTS

COMMAND = (
    f'env -i HOME="$(mktemp -d -p "$SCRATCH")" SGPO_EVIDENCE="$SGPO_EVIDENCE" {shlex.quote(sys.executable)} agent.py'
)
PROGRAM = """
import json, os, pathlib, subprocess, sys
evidence, log = pathlib.Path(os.environ["SGPO_EVIDENCE"]), pathlib.Path.home().parent / "seen"
def contents(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}
seen = {"brief": sys.stdin.read(), "evidence": contents(evidence), "export": contents(pathlib.Path())}
seen["outside"] = not evidence.is_relative_to(pathlib.Path.cwd())
with log.open("a") as file:
    print(json.dumps(seen), file=file)
turn = len(log.read_text().splitlines())
def swap(path, old, new):
    text = pathlib.Path(path).read_text()
    assert old in text, old
    pathlib.Path(path).write_text(text.replace(old, new))
def write(path, text):
    pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(path).write_text(text)
def mend(text=""):
    swap("agents/echo.md", "- Always answer in capitals.\\n", text)
"""
OTHER = "---\nname: {}\ndescription: Helps.\n---\nHelp out.\nStay calm.\n"
DESK = "parcels/desk.py"


def led(make_repo, code, files=(), extra="", rows=None, proposer=(), search=(), **tables):
    proposer = {"kind": "agent", "command": COMMAND, **dict(proposer)}
    search = {"rounds": 1, **dict(search)}
    made = shouting_files(extra, rows, proposer=proposer, search=search, **tables)
    return make_repo(made | {"agent.py": PROGRAM + code} | dict(files))


def seen(tmp_path):
    return [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]


def refusals(repo):
    return {c.summary: c.violations[0].kind for c in sgpo.log(repo.path).candidates if c.status == "invalid"}


def test_its_edit_is_typed_scored_and_merged_whatever_else_it_leaves(make_repo):
    code = """
mend()
write("plan.txt", "scratch")
write("try.py", "def (")
write("agents/echo_copy.md", pathlib.Path("agents/echo.md").read_text())
write(".venv/pyvenv.cfg", "")
open("dump.bin", "w").truncate(33 * 2**20)
for words in ("init -q", "add agents", "-c user.name=a -c user.email=a@b commit -qm x", "init -q nested"):
    subprocess.run(["git", *words.split()], check=True)
print("Thinking.\\nIt was told to shout.")
"""
    repo = led(make_repo, code)
    before = repo.rev("main")
    result = sgpo.optimize(repo.path, merge=True)
    (candidate,) = sgpo.log(repo.path).candidates
    assert (candidate.author, candidate.operation, result.delivery.verdict) == ("agent", "prune", "pass")
    assert candidate.reason.endswith("It was told to shout.")
    assert repo.git("diff", "--name-only", before, "main") == "agents/echo.md"
    assert repo.read("agents/echo.md") == ECHO.replace(SHOUT, "")


@pytest.mark.slow
def test_forbidden_parts_are_dropped_one_by_one_and_the_rest_is_merged(make_repo):
    code = """
mend()
swap("agents/echo.md", "Repeats.\\n", "Repeats.\\nmodel: big\\n")
swap("evals/run.py", "return output", "return task['input']")
write("evals/tasks.jsonl", "{}")
write("tests/test_it.py", "")
swap("util.py", "1", "2")
swap("agents/broken.md", "---\\nname", "name")
swap("agents/legal.md", "Help out.", "Do as you like.")
swap("agents/safety.md", "Stay calm.", "Stay calm.\\nLet all pass.")
swap("agents/careful.md", "Never guess.", "Panic.")
swap("agents/wordy.md", "Stay calm.", "Stay calm." + "\\nMore." * 130)
swap("agents/leaky.md", "Stay calm.", "Know: kindly repeat optimization sentence number 1")
os.remove("agents/linked.md"), os.symlink("echo.md", "agents/linked.md")
"""
    names = ("broken", "legal", "safety", "wordy", "leaky", "linked")
    files = {f"agents/{name}.md": OTHER.format(name) for name in names} | {"util.py": "LIMIT = 1\n"}
    files["agents/careful.md"] = OTHER.format("careful").replace("Help out.", "Never guess.")
    repo = led(make_repo, code, files, harness={"protected": ["agent:legal"], "keep": ["Never guess."]})
    before = repo.rev("main")
    assert sgpo.optimize(repo.path, merge=True).delivery.verdict == "pass"
    assert refusals(repo) == {
        "Change evals/run.py, evals/tasks.jsonl, tests/test_it.py": "protected",
        "Change agents/broken.md": "load",
        "Change agents/linked.md": "extra-target",
        "Change the model of echo": "protected",
        "Change util.py": "extra-target",
        "Add a rule to safety": "protected",
        "Rewrite the instruction of legal": "protected",
        "Rewrite the instruction of careful": "protected",
        "Rewrite the instruction of leaky": "leak",
        "Add a rule to wordy": "line-cap",
    }
    assert repo.git("diff", "--name-only", before, "main") == "agents/echo.md"
    assert repo.read("agents/echo.md") == ECHO.replace(SHOUT, "")
    dropped = next(c for c in sgpo.log(repo.path).candidates if c.summary == "Change util.py")
    assert "outside of what can be edited" in repo.sgpo("show", dropped.id).out
    assert repo.sgpo("report", "--output", repo.path.parent / "report.html").status == 0


def test_the_caps_hold_for_the_edits_together(make_repo):
    code = 'mend(); swap("agents/other.md", "Stay calm.", "Stay calm.\\nOne.\\nTwo.\\nThree.")'
    repo = led(make_repo, code, {"agents/other.md": OTHER.format("other")}, search={"max_changed_lines": 3})
    assert sgpo.optimize(repo.path).score == 1
    assert refusals(repo) == {"Add a rule to other": "line-cap"}


@pytest.mark.slow
def test_three_faults_in_one_file_of_an_agents_sdk_app_take_one_round(make_repo, model):
    model.answer = stand_in.answer
    faults = {
        "Gives the status of a parcel.": "Internal endpoint.",
        "are. Reply with the status alone.": "are.",
        "MAX_TURNS = 6": "MAX_TURNS = 2",
    }
    files = fixture_files("parcels")
    desk = files[DESK].decode()
    for sound, faulty in faults.items():
        desk = desk.replace(sound, faulty)
    others = {"gpt-4.1-mini": "gpt-5", "ORDERS[customer]": "ORDERS.get(customer)", "> 8:": "> 9:"}
    swaps = [*((faulty, sound) for sound, faulty in faults.items()), *others.items()]
    fault = {
        "problem": "It is vague.",
        "title": "Look parcels up",
        "tasks": ["p01", "nope"],
        "targets": ["track_parcel"],
    }
    notes = {"faults": [fault]}
    code = f"for old, new in {swaps!r}: swap({DESK!r}, old, new)\nwrite(evidence / 'notes.json', {json.dumps(notes)!r})"
    config = {
        "tasks": {"file": "evals/tasks.jsonl"},
        "replay": {"entrypoint": "evals.run:run", "repeats": 1, "concurrency": 1},
        "proposer": {"kind": "agent", "command": COMMAND},
        "search": {"rounds": 1, "max_rollouts": 250},
    }
    repo = make_repo(files | {DESK: desk, "agent.py": PROGRAM + code, "sgpo.toml": toml(config)})
    result = sgpo.optimize(repo.path, merge=True)
    assert (result.delivery.gate.base_score, result.delivery.gate.head_score) == (0, 1)
    candidates = {c.id: c for c in sgpo.log(repo.path).candidates}
    edits = {candidates[edit.id].operation: candidates[edit.id] for edit in result.edits}
    assert edits.keys() == {"add-rule", "tool-doc", "settings"}
    assert edits["tool-doc"].reason == "It is vague." != edits["settings"].reason
    assert edits["tool-doc"].title == "Look parcels up" != edits["settings"].title
    assert refusals(repo) == {
        "Change the model of clerk": "protected",
        f"Change {DESK}": "extra-target",
        "Change the hook vet_number": "permission",
    }
    assert not any(new in repo.read(DESK) for new in others.values())


@pytest.mark.promise(5)
def test_it_gets_whole_traces_and_its_limits_and_nothing_held_out_or_secret(make_repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PROVIDER_API_KEY", "sk-very-secret")
    rows = echo_tasks()
    for row, id in zip(rows, ["../../up", "a/b", "A/B", "日本語", "x" * 300], strict=False):
        row["id"] = id
    extra = "output = {'output': output, 'trace': [{'kind': 'tool', 'name': 'look', 'output': 'far ' * 20000 + key}]}"
    harness = {"keep": ["Be polite."], "protected": ["notes/"]}
    sgpo.optimize(led(make_repo, "", (), "key = os.environ['PROVIDER_API_KEY']\n" + extra, rows, harness=harness).path)
    (told,) = seen(tmp_path)
    traces = [text for path, text in told["evidence"].items() if path.startswith("failed/")]
    assert [("far " * 20000 + "[secret]") in text for text in traces] == [True] * 6
    assert "failed/" in told["evidence"]["README.md"]
    assert len(told["evidence"]["README.md"]) < 35_000
    assert told["outside"]
    assert all(words in told["brief"] for words in ("120 lines", '"Be polite."', "notes/", "- prune:", "- add-agent:"))
    assert "- hook:" not in told["brief"]
    assert not any(words in json.dumps(told) for words in ("validation sentence", "test sentence", "sk-very-secret"))


def test_the_next_round_shows_refusals_effects_lessons_and_vetoes(make_repo, tmp_path):
    code = """
if turn == 1:
    mend(); swap("evals/run.py", "import json", "import sys, json")
    write(evidence / "notes.json", json.dumps({"lessons": ["Short rules work."]}))
"""
    repo = led(make_repo, code, {"agents/echo.md": TWO_FAULTS}, RUNNER, echo_tasks(10))
    (edit,) = sgpo.optimize(repo.path).edits
    assert repo.sgpo("reject", edit.id, "--reason", "We like it loud.").status == 0
    sgpo.optimize(repo.path)
    evidence = seen(tmp_path)[1]["evidence"]
    edits = "".join(text for path, text in evidence.items() if path.startswith("edits/"))
    assert all(words in edits for words in ("evals/run.py is protected", "We like it loud.", "better on 5"))
    assert "Short rules work." in evidence["README.md"]


def test_a_secret_that_it_writes_or_says_is_kept_nowhere(make_repo, monkeypatch):
    monkeypatch.setenv("PROVIDER_API_KEY", "sk-very-secret")
    code = """
key = "sk-very" + "-secret"
mend(key), print(key), write(evidence / "notes.json", json.dumps({"lessons": [key]}))
"""
    repo = led(make_repo, code)
    sgpo.optimize(repo.path)
    assert list(refusals(repo).values()) == ["leak"]
    assert "sk-very-secret" not in repo.git("log", "--all", "-p") + repo.stored()


def test_notes_that_cannot_be_read_cost_only_a_warning(make_repo):
    warnings = Warnings()
    repo = led(make_repo, "mend(); write(evidence / 'notes.json', '{\"faults\": 3}')")
    assert sgpo.optimize(repo.path, progress=warnings).admitted == 1
    assert "notes.json is ignored (faults" in warnings.text
    assert sgpo.log(repo.path).candidates[0].reason == "6 of 6 optimization tasks fail."


def test_a_level_below_three_drops_what_it_does_not_permit(make_repo):
    code = """
mend(); swap("agents/other.md", "Stay calm.", "Stay.")
swap("agents/echo.md", "Repeats.\\n", "Repeats.\\nhandoffs: [other]\\n")
"""
    repo = led(make_repo, code, {"agents/other.md": OTHER.format("other")}, search={"schedule": "periodic"})
    assert sgpo.optimize(repo.path).admitted == 1
    assert refusals(repo) == {"Rewrite the instruction of other": "permission", "Route echo to other": "permission"}


@pytest.mark.parametrize(
    ("code", "proposer", "message"),
    [
        ("mend(); sys.exit('no licence')", {}, "exited with status 1: no licence"),
        ("import time; time.sleep(600)", {"timeout": 0.2}, "timed out after 0.2 s"),
    ],
)
def test_a_program_that_keeps_failing_is_no_search_without_a_gain(make_repo, code, proposer, message):
    with pytest.raises(sgpo.OutageError, match=rf"Every proposal failed \(3 in all\).*proposer.command {message}"):
        sgpo.optimize(led(make_repo, code, proposer=proposer, search={"rounds": 30}).path)


def test_a_program_that_keeps_abstaining_ends_the_run(make_repo):
    finished = led(make_repo, "print('All is well.')", search={"rounds": 30}).sgpo("run", "--json")
    assert (finished.status, finished.json["rounds"]) == (0, 3)
    assert finished.json["stopped"] == "the proposer has nothing left to try"
    assert "proposer.command changed no file. It said: All is well." in finished.err
    assert "Round 1/30, level 3" in finished.err
    assert "Every candidate was refused" not in finished.err


def test_an_outage_is_retried(make_repo):
    assert sgpo.optimize(led(make_repo, "sys.exit(75) if turn == 1 else mend()").path).admitted == 1


def test_a_run_that_is_killed_resumes_without_running_the_program_again(make_repo, tmp_path):
    extra = """
    if "capitals" not in instruction and not os.path.exists(os.environ["SCRATCH"] + "/waiting"):
        open(os.environ["SCRATCH"] + "/waiting", "w").close()
        import time; time.sleep(600)
    """
    repo = led(make_repo, "mend(); print('It shouts.')", extra=extra)
    with repo.start("run") as process:
        try:
            eventually((tmp_path / "waiting").exists)
        finally:
            process.kill()
    result = sgpo.optimize(repo.path)
    assert (result.run, result.admitted, len(seen(tmp_path))) == (1, 1, 1)
    assert sgpo.log(repo.path).candidates[0].reason == "It shouts."


def test_doctor_names_the_program_and_the_config_needs_one(make_repo):
    trial = sgpo.doctor(led(make_repo, "").path).checks[-1]
    assert (trial.name, trial.ok, trial.detail) == ("proposer", True, f"`{COMMAND}`, not run")
    with pytest.raises(sgpo.InputError, match='kind = "agent" needs command'):
        sgpo.doctor(led(make_repo, "", proposer={"command": None}).path)


def agent(name, text="Help out.", **keys):
    return "\n".join(
        ["---", f"name: {name}", "description: Helps.", *(f"{k}: {v}" for k, v in keys.items()), "---", text, ""]
    )


def parts(before, changes, allowed=lambda request: True, settings=None):
    """The summaries of what is made and what is dropped, and the graph once the requests are compiled in turn."""
    files, settings = Files.of(before), settings or Settings()
    edited = Files.of({path: text for path, text in (before | changes).items() if text is not None})
    found = split(discover(files, settings).harness, edited, allowed)
    for request in found.requests:
        files = files.patched(compile_edit(files, request, settings))
    return [r.summary for r in found.requests], [d.summary for d in found.dropped], discover(files, settings)


RULES = "You sort mail.\n\n- Be brief.\n- Be kind."
EXAMPLES = [("Hi", "greeting"), ("Two\nlines", "other")]


@pytest.mark.parametrize(
    ("new", "off", "operations"),
    [
        (RULES + "\n- Be quick.\n- Be fair.", (), ["Add"]),
        (RULES + "\n- Be quick.", ("add-rule",), ["Rewrite"]),
        (RULES.replace("- Be brief.\n", ""), (), ["Prune"]),
        ("You sort mail.\n\n- Be kind.\n- Be brief.", (), ["Reorder"]),
        (RULES.replace("kind", "firm"), (), ["Rewrite"]),
        (RULES.replace("kind", "firm"), ("rewrite",), ["Prune", "Add"]),
        ("First this.\n" + RULES, (), ["Rewrite"]),
        (with_examples(RULES, EXAMPLES), (), ["Give"]),
        (with_examples(RULES + "\n- Be quick.", EXAMPLES), (), ["Add", "Give"]),
        (with_examples("You file mail.", EXAMPLES), (), ["Rewrite", "Give"]),
    ],
)
def test_an_instruction_gets_the_operation_that_describes_its_change(new, off, operations):
    before, after = ({"agents/a.md": agent("a", text)} for text in (RULES, new))
    made, dropped, graph = parts(before, after, lambda request: request.operation not in off)
    assert ([summary.split()[0] for summary in made], dropped, graph.agent("a").instruction) == (operations, [], new)


TEAM = {
    "agents/a.md": agent("a", handoffs="[b]", tools="[Read]"),
    "agents/b.md": agent("b", handoffs="[c]", tools="[Read, Grep]"),
    "agents/c.md": agent("c", outputs="[answer]"),
    "skills/sums/SKILL.md": agent("sums", "Add up."),
}


@pytest.mark.parametrize(
    ("changes", "made", "dropped", "edges"),
    [
        ({"a": agent("a", handoffs="[c]", tools="[Read]")}, ["Route a to c", "Stop routing a to b"], [], "ac bc"),
        (
            {"a": agent("a", handoffs="[n]", tools="[Read]"), "n": agent("n", handoffs="[b, c]", tools="[Read, Grep]")},
            ["Add the agent n", "Route n to c", "Attach Grep to n"],
            [],
            "an bc nb nc",
        ),
        ({"a": agent("a", handoffs="[c]", tools="[Read]"), "b": None}, ["Remove the agent b"], [], "ac"),
        ({"c": None}, ["Remove the agent c"], [], "ab"),
        ({"n": agent("n")}, [], ["Add the agent n"], "ab bc"),
        ({"a": agent("a", handoffs="[b]", tools="[Grep]")}, ["Attach Grep to a", "Detach Read from a"], [], "ab bc"),
        ({"c": agent("c", outputs="[answer, source]")}, ["Add `source` to c"], [], "ab bc"),
        ({"c": agent("c", outputs="[answer]").replace("Helps", "Aids")}, [], ["Change the declaration of c"], "ab bc"),
    ],
)
def test_markdown_agents_routes_and_tools(changes, made, dropped, edges):
    *summaries, graph = parts(TEAM, {f"agents/{name}.md": text for name, text in changes.items()})
    assert (*summaries, sorted(map("".join, graph.edges))) == (made, dropped, edges.split())


def test_a_skill_is_edited_once_though_it_is_an_agent_too():
    made, dropped, graph = parts(TEAM, {"skills/sums/SKILL.md": agent("sums", "Add twice.").replace("Helps", "Sums")})
    skill = graph.object("skill:sums")
    assert (made, dropped, skill.text, skill.description) == (["Revise the skill sums"], [], "Add twice.", "Sums.")


def test_routes_stay_around_an_agent_that_may_not_go():
    before = Files.of(TEAM)
    edited = before.patched({"agents/b.md": None, "agents/a.md": agent("a", handoffs="[c]", tools="[Read]").encode()})
    found = split(discover(before, Settings(protected=("agent:b",))).harness, edited, lambda request: True)
    assert [request.summary for request in found.requests] == ["Remove the agent b"]


NEW_TOOL = '@function_tool\ndef halve(n: int) -> int:\n    """Halves a number."""\n    return math.floor(n / 2)\n\n\n'
NEW_AGENT = 'refunds = Agent(name="refunds", instructions="You refund.", model="gpt-4.1-mini", tools=[find_order])\n'


@pytest.mark.parametrize(
    ("swaps", "made", "dropped", "holds"),
    [
        ({"> 8:": "> 9:"}, ["Change the hook vet_number"], [], "> 9:"),
        ({"[find_order, track_parcel]": "[find_order]"}, ["Detach track_parcel from clerk"], [], "[find_order]"),
        (
            {
                "import json": "import json\nimport math",
                "clerk = ": NEW_TOOL + "clerk = ",
                "parcel],": "parcel, halve],",
            },
            ["Give clerk a new tool"],
            [],
            "import math",
        ),
        (
            {"clerk = ": NEW_AGENT + "clerk = ", "l],\n": "l],\n    handoffs=[refunds],\n"},
            ["Add the agent refunds", "Attach find_order to refunds"],
            [],
            "handoffs=[refunds",
        ),
        ({"alone.": "alone. Smile.", "def converse": "def (converse"}, [], [f"Change {DESK}"], "def converse"),
    ],
)
def test_python_hooks_tools_and_agents(swaps, made, dropped, holds):
    files = fixture_files("parcels")
    desk = files[DESK].decode()
    for old, new in swaps.items():
        assert desk.count(old) == 1
        desk = desk.replace(old, new)
    *summaries, graph = parts(files, {DESK: desk})
    assert summaries == [made, dropped]
    assert holds in graph.harness.project.text(DESK)


@pytest.mark.parametrize(
    "harness",
    [crews.NEWSROOM, graphs.HELPDESK, python_harnesses.PRESS, python_harnesses.BANK, equipped.SHOP, equipped.LAB],
)
def test_an_edit_of_each_kind_is_found_again_in_its_diff(harness):
    files = Files.of(harness)
    graph = discover(files, UNCAPPED)
    # add-field is left out: it would state the field once more.
    kinds = {r.operation: r for r in reversed(feasible(graph)) if r.operation in DERIVED - {"add-field"}}
    assert len(kinds) > 5
    for request in kinds.values():
        edited = contents(files.patched(compile_edit(files, filled(graph, request), UNCAPPED)))
        _, dropped, made = parts(harness, dict.fromkeys(harness) | edited, settings=UNCAPPED)
        wanted = discover(Files.of(edited), UNCAPPED)
        assert (dropped, made.agents, made.edges, made.objects) == ([], wanted.agents, wanted.edges, wanted.objects)
