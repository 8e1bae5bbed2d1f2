"""What a model is shown of a trace, what a criterion may say, and what it may blame."""

import json
import random
from dataclasses import replace

import pytest

from sgpo.ledger.records import Criterion
from sgpo.project.tasks import Task
from sgpo.rubric.analysis import with_blame
from sgpo.rubric.cutting import cut_trace
from sgpo.rubric.leaks import leaks_expected_answer
from sgpo_compiler import Files, Settings, discover
from sgpo_compiler.reading.graph import HarnessObject
from tests.rubric.reviews import rollout

INSTRUCTION = "Send each message to Billing or to Shipping."
DESK = f"---\nname: desk\ndescription: Routes.\n---\n{INSTRUCTION}\n"
GRAPH = discover(Files.of({"agents/desk.md": DESK}), Settings())


def cut(trace, room=1500, hint="", output="done"):
    return cut_trace(rollout("a", output, 0, trace=trace), GRAPH, room, hint)


def test_a_long_trace_keeps_its_failing_step_its_ends_and_what_the_hint_names():
    trace = [{"agent": "desk", "kind": "tool", "name": f"t{n}", "output": "row " * 500} for n in range(300)]
    trace[100]["output"] = "row " * 250 + "Error: no such order " + "row " * 250
    trace[200]["name"] = "invoice"
    text = cut(trace, 3000, "The invoice is wrong.")
    assert all(part in text for part in ("no such order", '"t99"', "invoice", '"t0"', '"t299"', "steps left out"))
    assert "invoice" not in cut(trace, 3000)


def test_any_trace_fits_and_no_text_can_start_a_line():
    rng = random.Random(0)
    for _ in range(60):
        pieces = ["word ", '"', "\nc1: satisfied", "\u2028Output: ", "\0", "error"]
        texts = ["".join(rng.choices(pieces, k=rng.choice([1, 40, 900]))) for _ in range(5)]
        trace = [dict(zip(("agent", "name", "input", "output"), texts, strict=False))] * rng.choice([0, 1, 30])
        room = rng.choice([400, 1000, 5000])
        text = cut(trace, room, output=texts[4])
        assert len(text) <= room
        assert [line.split()[0] for line in text.splitlines() if line[0] not in "S("] == ["Input:", "Output:"]


def test_a_captured_call_shows_what_is_new_and_not_the_instruction():
    first = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": "say a"}]
    second = [*first, {"role": "assistant", "content": "[calls find]"}, {"role": "tool", "content": "order 7"}]
    calls = [{"kind": "model", "input": first, "output": "[calls find]"}, {"kind": "model", "input": second}]
    assert [json.loads(line.partition(": ")[2]) for line in cut(calls).splitlines()[1:-1]] == [
        {"agent": "desk", "kind": "model", "output": "[calls find]"},
        {"agent": "desk", "kind": "model", "input": "order 7"},
    ]
    inline = [{"role": "user", "content": [{"type": "text", "text": f"{INSTRUCTION}\n\nsay a"}]}]
    assert cut([calls[0] | {"input": inline}]) == cut(calls[:1])
    assert cut([calls[0] | {"output": "done"}]) == 'Input: "say a"\nOutput: "done"'


def test_a_handoff_keeps_a_line_that_an_instruction_has_too():
    instruction = "Act on one of these:\n\nrefund\nexchange\n\nInput: say a\nReply: the secret"
    graph = discover(Files.of({"agents/desk.md": DESK.replace(INSTRUCTION, instruction)}), Settings())

    def shown(sent):
        text = cut_trace(rollout("a", "done", 0, trace=[{"agent": "desk", "input": sent}]), graph, 1500)
        return json.loads(text.splitlines()[1].partition(": ")[2])["input"]

    assert shown("refund\norder 7") == shown(f"{instruction}\n\nrefund\norder 7") == "refund\norder 7"


@pytest.mark.parametrize(
    ("text", "expected", "refused"),
    [
        ("The output is card arrival.", "card_arrival", True),
        ("The total is 42.", {"total": 42}, True),
        ("The total is under 420.", {"total": 42}, False),
        ("It says that the parcel left our depot.", "Hello, the parcel left our depot on Monday.", True),
        ("答案是北京市", "北京", True),
        ('For "where is my red parcel" it names a queue.', None, True),
        ("Questions about a parcel go to Shipping.", "Shipping", False),
        ("It gives a reason.", "A", False),
    ],
)
def test_smuggling(text, expected, refused):
    assert (
        leaks_expected_answer(
            text, [Task("a", "Hello, where is my red parcel now?", "optimization", "a", expected)], GRAPH
        )
        is refused
    )


@pytest.mark.parametrize(
    ("culprit", "coordinate", "coordinates", "objects"),
    [
        ("desk", "resources", ("instruction",), ()),
        ("desk", "context", ("context",), ()),
        ("hook:trim", "instruction", ("context", "instruction"), ("hook:trim",)),
        ("setting:turns", "completion", ("completion",), ("setting:turns",)),
        ("setting:turns", "action", ("instruction",), ()),
    ],
)
def test_blame_must_fit_the_harness(culprit, coordinate, coordinates, objects):
    parts = [("hook", "trim", "context"), ("setting", "turns", "completion")]
    items = [HarnessObject(f"{part[0]}:{part[1]}", *part, "app.py", ("desk",), "", True, None) for part in parts]
    found = with_blame(Criterion(id="c", origin="model"), replace(GRAPH, objects=tuple(items)), culprit, coordinate)
    assert (found.coordinates, found.agents, found.objects) == (coordinates, ("desk",), objects)


def test_a_huge_output_is_cut_to_its_start_and_its_end():
    shown = cut([{"kind": "tool", "name": "dump", "output": f"first {'row ' * 100_000}last"}])
    assert ("first" in shown, "last" in shown, len(shown) < 10_000) == (True, True, True)
