"""The contest counts every contestant alike, and its figures follow from its rows."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from click.testing import CliRunner

from benchmarks.contest import capable_report, report
from benchmarks.contest.__main__ import main
from benchmarks.contest.cells import Contest, load_work
from benchmarks.contest.evals.run import complete, play
from benchmarks.contest.evals.score import score
from benchmarks.contest.evals.score_call import score as score_call
from benchmarks.contest.standings import Standings
from benchmarks.contest.tool_work import load_agent
from benchmarks.contest.wrapper import Count, Model, Proposer, wrapped
from benchmarks.measuring import Results, Row
from tests.support.model_server import asked_keys

LABELS = ("Call", "Pay")
TOO_LONG = "And so on."
DOCSTRING = "Does it.\n\nArgs:\n    amount: Always give it."
PARAMETERS = {
    "required": ["person"],
    "properties": {
        "amount": {"type": "integer", "default": 0, "description": "Published."},
        "person": {"type": "string", "enum": ["Ann", "Bo"], "description": "Published."},
    },
}


class Endpoint(ThreadingHTTPServer):
    """A stand-in for a model, which answers right once its instruction has examples or says `only`.

    A second agent repeats what it was handed. An agent with tools passes an amount once that argument is described.
    """

    request_queue_size = 64
    calls = 0
    proposes = True
    last: dict[str, Any]


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint

    def do_POST(self) -> None:
        self.server.calls += 1
        body = self.server.last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        first, *rest = body["messages"]
        if first["content"] == TOO_LONG:
            self.send_response(400)
            self.end_headers()
            self.wfile.write(b'{"error": {"message": "exceeds the context"}}')
            return
        calls = None
        if rest and body.get("tools"):
            text, calls = None, [_tool_call(rest[0]["content"], body["tools"])]
        elif "response_format" in body:
            text = json.dumps(dict.fromkeys(asked_keys(body), "Name the queue only."))
        elif "docstring of" in first["content"]:
            text = f"```\n{DOCSTRING}\n```"
        elif rest and rest[0]["content"].startswith("intent: "):
            text = rest[0]["content"].split()[1]
        elif rest:
            text = rest[0]["content"].split()[0] if re.search("only|Examples", first["content"]) else "Sorry"
        else:
            text = "```\nName the queue only.\n```"
        self.send_response(200 if rest or self.server.proposes else 500)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        message = {"role": "assistant", "content": text, "tool_calls": calls}
        usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
        self.wfile.write(json.dumps({"choices": [{"message": message}], "usage": usage}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def _tool_call(request: str, tools: list[Any]) -> dict[str, Any]:
    name, person, amount = request.split()
    [schema] = [tool["function"]["parameters"] for tool in tools if tool["function"]["name"] == name]
    arguments = {"person": person} | (
        {"amount": int(amount)} if "description" in schema["properties"]["amount"] else {}
    )
    return {"id": "1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


@contextmanager
def serving() -> Iterator[Endpoint]:
    with Endpoint(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def endpoint() -> Iterator[Endpoint]:
    with serving() as server:
        yield server


@pytest.fixture
def proposer() -> Iterator[Endpoint]:
    with serving() as server:
        yield server


@pytest.fixture
def capable(contest: Contest, proposer: Endpoint) -> Contest:
    model = replace(contest.model, proposer=Proposer(f"http://127.0.0.1:{proposer.server_port}/v1", "big"))
    return replace(contest, model=model)


@pytest.fixture
def contest(tmp_path: Path, endpoint: Endpoint) -> Contest:
    splits = ["optimization"] * 6 + ["validation"] * 8 + ["test"] * 4
    tasks = [
        {"id": f"t{n}", "split": split, "input": f"{LABELS[n % 2]} Ann {n}", "expected": LABELS[n % 2]}
        | {"slots": {"person": "Ann", "amount": str(n)}}
        for n, split in enumerate(splits)
    ]
    (tmp_path / "snips.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    calls = [
        task | {"expected": {"tool": task["expected"], "arguments": {"person": ["Ann"], "amount": [n]}}}
        for n, task in enumerate(tasks)
    ]
    (tmp_path / "tool-calls.jsonl").write_text("\n".join(map(json.dumps, calls)))
    tools = [{"name": name, "description": "Published.", "parameters": PARAMETERS} for name in LABELS]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    model = Model(f"http://127.0.0.1:{endpoint.server_port}/v1", "local", tmp_path / "replies.sqlite")
    return Contest(tmp_path, model, tmp_path / "runs", Results(tmp_path / "results.jsonl"), 24)


def test_a_remembered_reply_is_counted_and_two_agents_are_one_rollout(contest: Contest, endpoint: Endpoint) -> None:
    ask = {"messages": [{"role": "user", "content": "?"}], "temperature": 0.7}
    with wrapped(contest.model) as wrapper:
        for _ in range(2):
            play({"intent": "a", "slots": "b"}, "Pay Ann", wrapper.url)
            complete(wrapper.url, ask)
            complete(wrapper.url, ask | {"seed": 1})
    assert wrapper.count == Count(rollouts=2, tokens=80, proposer_calls=4, proposer_tokens=40)
    assert endpoint.calls == 2 + 2 + 1


def test_an_instruction_that_is_too_long_costs_a_rollout_and_stops_no_search(contest: Contest) -> None:
    with wrapped(contest.model) as wrapper:
        assert "exceeds the context" in play({"router": TOO_LONG}, "Pay Ann", wrapper.url)["output"]
    assert wrapper.count == Count(rollouts=1)


def test_gepa_keeps_only_what_it_validated_within_the_budget(contest: Contest, endpoint: Endpoint) -> None:
    final, half = contest.measure("snips", "gepa", 0, [24, 12])
    assert (final["test"], final["rollouts"], final["proposals"]) == (1, 8 + 3 + 3 + 8, 1)
    assert (half["test"], half["rollouts"]) == (0, 0)
    assert "Ann" not in contest.results.path.read_text()


@pytest.mark.parametrize(("budget", "spent"), [(22, 22), (35, 22), (36, 25)])
def test_gepa_stops_once_it_cannot_validate_another_candidate(contest: Contest, budget: int, spent: int) -> None:
    trail = replace(contest, budget=budget).trail("snips", "gepa", 0)
    assert (trail.bests[-1].validation, trail.spent.rollouts) == (1, spent)


def test_a_capable_proposer_is_asked_again_and_the_agents_are_not(
    capable: Contest, endpoint: Endpoint, proposer: Endpoint
) -> None:
    ask = {"messages": [{"role": "user", "content": "?"}], "seed": 1, "tools": [], "response_format": {"type": "text"}}
    with wrapped(capable.model) as wrapper:
        for _ in range(2):
            play({"router": "a"}, "Pay Ann", wrapper.url)
            complete(wrapper.url, ask)
    assert (endpoint.calls, proposer.calls, proposer.last) == (1, 2, ask | {"model": "big"})
    assert wrapper.count == Count(rollouts=2, tokens=40, proposer_calls=2, proposer_tokens=20)


def test_a_cell_that_is_started_twice_is_measured_once(capable: Contest, proposer: Endpoint) -> None:
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: capable.measure("snips", "gepa", 0, [24]), range(2))
    assert first == second == capable.results.rows(proposer="big", test=1)
    assert (proposer.calls, proposer.last["max_tokens"]) == (1, 4096)
    assert (capable.folder / "snips-gepa-0-24-big" / "trail.json").exists()


def test_no_test_prints_the_validation_scores_and_runs_no_test_task(
    capable: Contest, endpoint: Endpoint, proposer: Endpoint
) -> None:
    paths = ["--data", capable.data, "--folder", capable.folder, "--results", capable.results.path]
    models = ["--endpoint", capable.model.endpoint, "--proposer", capable.model.proposer.endpoint]
    cell = ["--work", "snips", "--tool", "gepa", "--seed", "0", "--budget", "24", "--no-test"]
    result = CliRunner().invoke(main, [*map(str, paths), *models, *cell])
    assert "validation 0.000 at 0, 1.000 at 22; spent 22 rollouts and 1 proposer calls" in result.output
    assert (endpoint.calls, proposer.calls, capable.results.rows()) == (22, 1, [])


def test_a_gepa_that_could_not_propose_has_no_result(contest: Contest, endpoint: Endpoint) -> None:
    endpoint.proposes = False
    with pytest.raises(RuntimeError, match="could not propose"):
        contest.measure("snips", "gepa", 0, [24])
    assert not contest.results.rows()


def test_gepa_mends_the_agents_of_a_pipeline(contest: Contest) -> None:
    trail = contest.trail("pipeline", "gepa-small-merge", 0)
    assert trail.bests[-1].harness == {**trail.bests[0].harness, "intent": "Name the queue only."}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "tool"), [("snips", "sgpo"), ("pipeline", "sgpo"), ("pipeline", "sgpo-paper"), ("tools", "sgpo")]
)
def test_the_wrapper_and_sgpo_count_the_same_rollouts(
    contest: Contest, monkeypatch: pytest.MonkeyPatch, work: str, tool: str
) -> None:
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "")
    [row] = replace(contest, budget=80).measure(work, tool, 0, [80])
    own = json.loads((contest.folder / f"{work}-{tool}-0-80" / "log.txt").read_text().splitlines()[-1])
    assert row["proposals"]
    assert row["test"] == 1 or work != "snips"
    assert row["rollouts"] <= row["spent"]["rollouts"] == own["rollouts"] <= 80


@pytest.mark.slow
def test_sgpo_asks_a_capable_proposer_with_its_own_defaults(
    capable: Contest, proposer: Endpoint, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "")
    trail = replace(capable, budget=80).trail("snips", "sgpo", 0)
    assert (trail.bests[0].validation, trail.bests[-1].validation) == (0, 1)
    assert trail.spent.proposer_calls == proposer.calls > 0
    assert proposer.last.get("max_completion_tokens", proposer.last.get("max_tokens")) >= 4096


def test_both_tools_start_from_the_same_harness(contest: Contest) -> None:
    work = load_work("pipeline", contest.data)
    assert list(work.read(work.files(work.start)).items()) == list(work.start.items())


@pytest.mark.parametrize(
    ("handed", "output", "wanted", "blames_handoff"),
    [
        ("Call", "Call; person=ann; amount=0.", 1, False),
        ("Call", "Call; person=Ann; amount=9", 0.75, False),
        ("To ring", "Call or Pay; person=Ann; amount=0", 0.5, True),
        ("To ring", "Sorry", 0, True),
    ],
)
def test_the_pipeline_scores_the_intent_and_the_slots(
    contest: Contest, handed: str, output: str, wanted: float, blames_handoff: bool
) -> None:
    grade = score(load_work("pipeline", contest.data).tasks[0], {"output": output, "trace": [{"output": handed}]})
    assert (grade["score"], "handoff" in grade["feedback"]) == (wanted, blames_handoff)


@pytest.mark.slow
def test_the_app_starts_without_descriptions_and_takes_any_text_as_a_docstring(contest: Contest) -> None:
    work = load_work("tools", contest.data)
    assert "Published" not in work.harness(work.start)["app.py"]
    awkward = 'Say """{so}""" \\n or "so"'
    agent = load_agent(work.harness({"instruction": awkward + "\n", "Call": awkward, "Pay": DOCSTRING}))
    assert [agent.instructions, *(tool.description for tool in agent.tools)] == [awkward + "\n", awkward, "Does it."]
    assert agent.tools[1].params_json_schema["properties"]["amount"]["description"] == "Always give it."
    assert agent.tools[1].params_json_schema["required"] == ["person"]


@pytest.mark.parametrize(
    ("tool", "arguments", "fault"),
    [
        ("Pay", {"city": "new york ny", "amount": 4}, None),
        ("Pay", {"city": "New York, NY"}, None),
        ("Pay", {"city": "New York"}, '`city` is "New York", and must be "New York, NY".'),
        ("Pay", {"city": "New York, NY", "amount": 40}, "`amount` is 40, and must be left out or 4.0."),
        ("Pay", {"city": "New York, NY", "day": 1}, "`day` must be left out."),
        ("Pay", {}, "`city` is missing."),
        ("Pay", "{city", "The arguments are not a JSON object."),
        ("Call", {"city": "New York, NY"}, "Call is the wrong tool."),
        (None, None, "No tool was called."),
    ],
)
def test_a_call_is_scored_and_its_fault_named(tool: str | None, arguments: Any, fault: str | None) -> None:
    right = {"tool": "Pay", "arguments": {"city": "New York, NY"}}
    task = {"expected": right, "accepted": {"city": ["New York, NY"], "amount": ["", 4.0]}}
    grade = score_call(task, {"output": {"tool": tool, "arguments": arguments} if tool else "Sorry"})
    feedback = f"{fault} The right call is {json.dumps(right)}" if fault else ""
    assert grade == {"score": int(not fault), "feedback": feedback}


def test_an_app_whose_request_is_refused_scores_nothing(contest: Contest) -> None:
    work = load_work("tools", contest.data)
    with wrapped(contest.model) as wrapper:
        [result] = work.replay(work.harness(work.start | {"instruction": TOO_LONG}), work.tasks[:1], wrapper.url)
    assert (result["score"], "exceeds the context" in result["output"], wrapper.count.rollouts) == (0, True, 1)


def test_gepa_describes_all_tools_at_once(capable: Contest, endpoint: Endpoint, proposer: Endpoint) -> None:
    final, half = capable.measure("tools", "gepa-all", 0, [24, 12])
    assert (half["test"], final["test"], final["rollouts"], proposer.calls) == (0, 1, 8 + 3 + 3 + 8, 3)
    assert (endpoint.last["temperature"], endpoint.last["max_tokens"]) == (0, 100)
    assert "`amount` is missing. The right call is" in proposer.last["messages"][0]["content"]


def _row(tool: str, seed: int, test: float, rollouts: int, within: int = 400) -> Row:
    spent: dict[str, Any] = {"rollouts": 400, "tokens": 9000, "proposer_tokens": 1000}
    cell = {"work": "snips", "tool": tool, "seed": seed, "budget": 400, "within": within}
    return cell | {"test": test, "rollouts": rollouts, "tokens": 9 * rollouts, "proposals": 2, "spent": spent}


def test_sgpo_is_held_against_the_best_gepa_and_a_score_that_is_lost_again_is_not_reached() -> None:
    gepa = [_row("gepa", 0, 0.3, 300), _row("gepa-small", 0, 0.5, 300)]
    halves = [_row("sgpo", seed, test, 150, within=200) for seed, test in enumerate([0.5, 0.4, 0.6])]
    finals = [_row("sgpo", seed, test, 350) for seed, test in enumerate([0.7, 0.6, 0.4])]
    text = report.aims(Standings([_row("start", 0, 0, 0), *gepa, *halves, *finals]))
    assert "| sgpo minus that, in points | +20.0 |" in text
    assert "| rollouts until sgpo has GEPA's final score | 150, 350, never |" in text
    assert "| sgpo minus the few-shot prompt | not run |" in text


def test_a_search_with_half_the_budget_has_a_line_of_its_own() -> None:
    standings = Standings([_row("sgpo", 0, 0.7, 350), _row("sgpo", 0, 0.5, 190, within=200) | {"budget": 200}])
    assert report.scores(standings).splitlines()[2:] == ["| sgpo | 70.0 |", "| sgpo, given 200 rollouts | 50.0 |"]
    assert [step["rollouts"] for step in standings.steps("snips", "sgpo", 0)] == [350]


def _capable_row(work: str, tool: str, seed: int, test: float, rollouts: int, share: int = 1) -> Row:
    budget = 200 if work == "tools" else 400
    row = _row(tool, seed, test, rollouts, budget // share)
    return row | {"work": work, "budget": budget, "spent": row["spent"] | {"proposer_calls": 5}}


def test_the_capable_tables_average_the_leads_only_once_all_work_is_run(tmp_path: Path) -> None:
    rows = [
        _capable_row("banking", "gepa", 0, 0.5, 300),
        _capable_row("banking", "gepa-small", 0, 0.6, 300),
        _capable_row("banking", "sgpo", 0, 0.8, 350),
        _capable_row("banking", "sgpo", 0, 0.6, 150, share=2),
        _capable_row("banking", "sgpo", 1, 0.7, 250),
        _capable_row("tools", "gepa-all", 0, 0.5, 100),
        _capable_row("tools", "sgpo", 0, 0.47, 120),
    ]
    page = tmp_path / "page.md"
    page.write_text("".join(f"<!-- capable-{name} -->\n<!-- end -->\n" for name in ("scores", "aims", "costs")))
    page.write_text(page.read_text() + "<!-- fallback -->\n<!-- end -->\n")
    report.write(page, Standings([_row("start", 0, 0, 0)]), rows, Standings([_row("sgpo", 0, 0.9, 100)]))
    assert {
        "| sgpo | 90.0 |",
        "| sgpo | 75.0 (80.0, 70.0) | not run | 47.0 |",
        "| sgpo minus that, in points | +15.0 | not run | -3.0 | not run |",
        "| rollouts until sgpo has GEPA's final score | 150, 250 | not run | never |  |",
        "| banking: sgpo | 400 | 9,000 | 1,000 | 5 | 2 | 300 |",
    } <= set(page.read_text().splitlines())
    rows += [_capable_row("pipeline", "gepa", 0, 0.4, 100), _capable_row("pipeline", "sgpo", 0, 0.46, 100)]
    assert "| +15.0 | +6.0 | -3.0 | +6.0 |" in capable_report.aims(rows)
    assert "| not run | not run | not run | not run |" in capable_report.aims([])


def test_merge_is_tried_only_where_there_are_two_agents(contest: Contest) -> None:
    paths = ["--data", contest.data, "--folder", contest.folder, "--results", contest.results.path]
    cells = ["--work", "snips", "--work", "pipeline", "--tool", "gepa-merge", "--seed", "0", "--quarter", "4"]
    result = CliRunner().invoke(
        main, [*map(str, paths), *cells, "--budget", "24", "--endpoint", contest.model.endpoint]
    )
    assert result.exit_code == 0, result.output
    assert [row["work"] for row in contest.results.rows()] == ["pipeline"]
