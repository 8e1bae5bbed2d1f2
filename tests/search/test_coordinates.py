"""Diagnosis, permissions, planning and the offline proposer, where a harness has objects beside its prompts."""

import random

import pytest

from sgpo.ledger.records import Finding
from sgpo.project.config import Config
from sgpo.project.config.schema import SearchConfig
from sgpo.search.propose.heuristic.controller import choose_requests
from sgpo.search.propose.heuristic.diagnosis import diagnose
from sgpo.search.propose.heuristic.offline import OfflineProposer
from sgpo.search.propose.heuristic.planner import intent_of
from sgpo.search.propose.heuristic.remedies import best_finding
from sgpo.search.propose.permissions import enabled, permits
from sgpo.search.propose.protocols import Intent
from sgpo_compiler import Files, Request, compile_edit, coordinated, discover, feasible
from tests.support.evidence import evidence_of, failure, rejected
from tests.support.repos import fixture_files

SOURCE = fixture_files("parcels")["parcels/desk.py"].decode()
SOURCE = SOURCE.replace("tools=[find_order, track_parcel]", "tools=[track_parcel]")
DESK = discover(Files.of({"desk.py": SOURCE}))
EVERYTHING = SearchConfig(operations=("default", "tools", "add-tool", "hook"))
CONFIG = Config.model_validate({"tasks": {"file": "tasks.jsonl"}, "replay": {"entrypoint": "run:run"}})
RULE = Request(operation="add-rule", targets=("clerk",))
HOOK = Request(operation="hook", targets=("hook:clip_record",))


def criteria_of(request, evidence):
    return intent_of(request, evidence).criteria


def markdown(**agents):
    return Files.of(
        {f"agents/{id}.md": f"---\nname: {id}\ndescription: A.\n{rest}\n---\nWork.\n" for id, rest in agents.items()}
    )


def weakness(criterion, *objects, agent="clerk", tasks=("t",), weight=0.9, graph=DESK):
    coordinates = tuple(graph.object(id).coordinate for id in objects) or ("instruction",)
    where = {"agents": (agent,), "coordinates": coordinates, "objects": objects}
    return Finding(kind="requirement", criterion=criterion, weight=weight, tasks=tasks, **where)


def draws(evidence, config=EVERYTHING, level=3, count=20, proposer=None):
    options = [
        r for r in feasible(evidence.graph) if enabled(r, config) and (not proposer or proposer.can_write(r, evidence))
    ]
    return [choose_requests(options, evidence, [level], config, random.Random(seed))[1] for seed in range(count)]


def diagnosed(graph, *failures):
    return evidence_of(graph, *diagnose(graph, failures, len(failures)).findings, failures=failures)


def call(name, result):
    return {"agent": "clerk", "kind": "tool", "name": name}, {"kind": "tool-result", "output": result}


def captured(name, result):
    return {"agent": "clerk", "kind": "model"}, {"agent": "clerk", "kind": "tool", "name": name, "output": result}


SAID = {"agent": "clerk", "kind": "message", "output": "No idea."}


@pytest.mark.parametrize(
    ("failed", "operation", "target"),
    [
        (failure(error="MaxTurnsExceeded: Max turns (6) exceeded"), "settings", "setting:max_turns"),
        (failure(error="GraphRecursionError: Recursion limit of 25 reached"), "settings", "setting:max_turns"),
        (failure(error="ModelBehaviorError: Tool find_order not found in agent clerk"), "tools", "clerk"),
        (failure("", *captured("find_order", "Error: find_order is not a valid tool")), "tools", "clerk"),
        (failure("", SAID, input="What is the number of my order?"), "tools", "clerk"),
        (failure(error="ModelBehaviorError: Tool refund not found in agent clerk"), "add-tool", "clerk"),
        (failure("It should call track_parcel.", SAID), "tool-doc", "tool:track_parcel"),
        (failure("clip_record cut the answer off"), "hook", "hook:clip_record"),
    ],
)
def test_errors_and_traces_lead_to_the_object_at_fault(failed, operation, target):
    (first, *_), *_ = draws(diagnosed(DESK, failed), count=1)
    assert (first.operation, first.targets) == (operation, (target,))


def test_a_run_whose_tools_worked_blames_none():
    findings = diagnosed(DESK, failure("Too wordy.", *call("track_parcel", "status: packed"))).diagnosis.findings
    assert [finding.coordinates for finding in findings] == [()]


def test_operations_that_grant_tools_or_write_code_are_off_until_named_also_as_steps():
    def on(*names):
        config = SearchConfig(operations=names)
        return {step.operation for r in feasible(DESK) if enabled(r, config) for step in r.steps}

    assert {"tool-doc", "settings", "rewrite"} <= on() == on("default")
    assert on("default", "tools", "add-tool", "single-hook") - on() == {"tools", "add-tool", "hook"}
    assert not enabled(coordinated([HOOK, RULE]), SearchConfig(operations=("coordinated", "add-rule")))
    evidence = evidence_of(DESK, weakness("a", "hook:clip_record"), weakness("b"))
    assert all(step.operation != "hook" for draw in draws(evidence, SearchConfig()) for r in draw for step in r.steps)


def test_level_one_covers_the_designated_agent_and_its_objects_and_holds_for_each_step():
    graph = discover(Files.of({"desk.py": SOURCE + 'other = Agent(name="other", instructions="Help.")\n'}))
    doc = Request(operation="tool-doc", targets=("tool:track_parcel",))
    theirs = Request(operation="add-rule", targets=("other",))
    route = Request(operation="route", targets=("other", "clerk"), content={"connect": True})
    assert [permits(1, doc, agent, graph) for agent in ("clerk", "other")] == [True, False]
    for step, lowest in ((RULE, 1), (theirs, 2), (route, 3)):
        assert min(level for level in (1, 2, 3) if permits(level, coordinated([doc, step]), "clerk", graph)) == lowest


def test_weaknesses_of_the_same_tasks_are_planned_together_and_of_other_tasks_apart():
    together = evidence_of(DESK, weakness("a", "hook:clip_record"), weakness("b", "setting:max_turns", weight=0.8))
    for first, *_ in draws(together):
        assert [(step.operation, step.content) for step in first.steps] == [("hook", {}), ("settings", {})]
        assert criteria_of(first, together) == ("a", "b")
    apart = evidence_of(DESK, weakness("a", "hook:clip_record"), weakness("b", "setting:max_turns", tasks=("u",)))
    assert all({r.operation for r in draw[:2]} == {"hook", "settings"} for draw in draws(apart))


def test_at_most_three_plans_are_made():
    graph = discover(markdown(**dict.fromkeys("abcdefgh", "")))
    findings = [weakness(id, agent=id, tasks=(str(n // 2),)) for n, id in enumerate("abcdefgh")]
    (draw,) = draws(evidence_of(graph, *findings), SearchConfig(proposals=100), count=1)
    assert [set(r.targets) for r in draw if r.operation == "coordinated"] == [{"a", "b"}, {"c", "d"}, {"e", "f"}]


def test_one_prompt_leaves_nothing_to_coordinate():
    evidence = evidence_of(discover(markdown(clerk="")), weakness("a"), weakness("b"))
    assert all(r.operation != "coordinated" for draw in draws(evidence, SearchConfig(proposals=100)) for r in draw)


def test_a_tool_that_gained_nothing_alone_can_still_be_a_step():
    offline = OfflineProposer(CONFIG)
    (attach,) = [r for r in feasible(DESK) if "attach" in r.content]
    failures = [failure("It needs find_order.", output="Max turns exceeded")]
    evidence = evidence_of(DESK, *diagnose(DESK, failures, 1).findings, failures=failures, earlier=[rejected(attach)])
    assert not offline.can_write(attach, evidence)
    (plan, *_), *_ = draws(evidence, proposer=offline, count=1)
    patch = compile_edit(Files.of({"desk.py": SOURCE}), offline.write(Intent(plan), evidence, 0).request)
    assert b"MAX_TURNS = 12" in patch["desk.py"]
    assert b"tools=[track_parcel, find_order]" in patch["desk.py"]


def test_a_weakness_that_an_edit_failed_on_gives_way_to_the_next():
    findings = weakness("a"), weakness("b", weight=0.8)
    assert criteria_of(RULE, evidence_of(DESK, *findings)) == ("a",)
    assert criteria_of(RULE, evidence_of(DESK, *findings, earlier=[rejected(RULE, criteria=("a",))])) == ("b",)


def test_a_plan_s_object_is_also_tried_alone():
    spread = weakness("a", "hook:clip_record").model_copy(update={"coordinates": ("observation", "instruction")})
    assert all((plan.steps[0], alone) == (HOOK, HOOK) for plan, alone, _ in draws(evidence_of(DESK, spread)))


def test_a_failure_that_outlives_edits_of_the_prompt_suggests_a_new_agent():
    added = Request(operation="add-agent", targets=("new",), content={"after": "clerk"})
    finding = Finding(kind="requirement", agents=("clerk",), weight=0.4)
    assert best_finding(added, evidence_of(DESK, finding, earlier=[rejected(RULE)] * 3)) is None
    assert best_finding(added, evidence_of(DESK, finding, earlier=[rejected(RULE)] * 4)) == finding


@pytest.mark.slow
def test_dozens_of_objects_do_not_drown_the_prompts():
    tools = "".join(f'@function_tool\ndef tool_{n}() -> str:\n    """Does {n}."""\n    return ""\n' for n in range(40))
    agent = f'clerk = Agent(name="clerk", instructions="Help.", tools=[{", ".join(f"tool_{n}" for n in range(40))}])\n'
    graph = discover(Files.of({"desk.py": f"from agents import Agent, function_tool\n{tools}{agent}"}))
    prose = {"rewrite", "add-rule", "examples", "prune", "reorder", "add-field", "add-agent"}
    quiet = [r.operation in prose for draw in draws(diagnosed(graph, failure("Rude."))) for r in draw]
    assert sum(quiet) > 0.7 * len(quiet)
    broken = diagnosed(graph, failure(" ".join(f"tool_{n}" for n in range(40))))
    assert all([r.operation in prose for r in draw] == [False, False, True] for draw in draws(broken))


def test_the_offline_proposer_grants_no_tool_and_raises_no_limit_without_evidence():
    offline, evidence = OfflineProposer(CONFIG), diagnosed(DESK, failure("Too wordy."))
    assert not {"tools", "settings"} & {r.operation for r in feasible(DESK) if offline.can_write(r, evidence)}


def test_a_field_that_is_lost_on_the_way_is_aligned_along_the_path():
    files = markdown(
        a="outputs: [topic, tone]\nhandoffs: [b]",
        b="inputs: [topic]\noutputs: [draft]\nhandoffs: [c]",
        c="inputs: [draft, tone]\noutputs: [text]",
    )
    offline, evidence = OfflineProposer(CONFIG), diagnosed(discover(files), failure("c never got the field `tone`"))
    (first, *_), *_ = draws(evidence, proposer=offline, count=1)
    assert (first.category, first.targets) == ("group-align", ("a", "b", "c"))
    patch = compile_edit(files, offline.write(Intent(first), evidence, 0).request)
    assert b"inputs: [topic, tone]\noutputs: [draft, tone]" in patch["agents/b.md"]
