"""Edits of scope group: align along a path, and coordinated steps."""

from functools import reduce

import pytest

from sgpo_compiler import (
    Files,
    RequestError,
    Settings,
    check_edit,
    compile_edit,
    coordinated,
    coordinates_of,
    discover,
    feasible,
)
from tests.compiler.edits import edited, kinds, markdown, refused, replaced, request
from tests.compiler.equipped import LAB, SHOP

CHAIN = {f"agents/{a}.md": markdown(a, handoffs=f"[{b}]") for a, b in zip("abcd", [*"bcd", ""], strict=True)}
RULE = request("add-rule", "triage", rule="Be kind.")
LIMIT = request("settings", "setting:max_turns", value=6)
HOOK = request("hook", "hook:forget", source="def forget(data):\n    return None")


def test_align_carries_a_field_along_a_path():
    graph = discover(Files.of(edited(CHAIN, request("align", "a", "b", "c", fields=["source"]))))
    carried = ("source",)
    assert [(a.inputs, a.outputs) for a in graph.agents] == [((), carried), (carried, carried), (carried, ()), ((), ())]
    paths = ["".join(offer.targets) for offer in feasible(graph) if offer.category == "group-align"]
    assert paths == ["abc", "abcd", "bcd"]


def test_align_needs_a_path_and_changes_all_of_it():
    assert "a hands nothing to c" in str(refused(CHAIN, request("align", "a", "c", "d", fields=["source"])))
    short = edited(CHAIN, request("align", "a", "b", fields=["source"]))
    assert kinds(CHAIN, short, request("align", "a", "b", "c")) == {"missing-target"}


@pytest.mark.parametrize(
    ("files", "steps"),
    [
        (
            SHOP,
            [
                RULE,
                LIMIT,
                HOOK,
                request("tools", "triage", attach=["refund"]),
                request("settings", "setting:triage.tool_choice", value="refund"),
                request("add-tool", "triage", source='def wait() -> None:\n    """Waits."""'),
                request("route", "billing", "triage", connect=True),
            ],
        ),
        (
            SHOP,
            [
                request("settings", "setting:triage.temperature", value=1),
                request("add-agent", "audit", instruction="Check.", after="triage"),
            ],
        ),
        (LAB, [request("skill", "skill:write", body="Type."), request("remove-agent", "critic")]),
    ],
)
def test_coordinated_steps_give_what_they_give_one_by_one(files, steps):
    assert edited(files, coordinated(steps)) == reduce(edited, steps, files)


KIND, MORE = ("Help the customer.", "Help the customer. Be kind."), ("TURNS = 2", "TURNS = 6")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([KIND, MORE], set()),
        ([KIND], {"missing-target"}),
        ([MORE], {"missing-target"}),
        ([KIND, MORE, ("return data\n", "return 1\n")], {"extra-target"}),
        ([KIND, MORE, ("lookup, stock]", "lookup]")], {"extra-target"}),
        ([("Help the customer.", "Be kind."), MORE], {"operation"}),
    ],
)
def test_each_step_keeps_its_own_rules(changes, expected):
    assert kinds(SHOP, replaced(SHOP, *changes), coordinated([RULE, LIMIT])) == expected


def test_without_steps_each_target_has_its_own_kind_of_edit():
    assert kinds(SHOP, replaced(SHOP, KIND, MORE), request("coordinated", "triage", "setting:max_turns")) == set()


def test_the_caps_count_all_steps():
    head, small = replaced(SHOP, KIND, MORE), Settings(max_changed_lines=3)
    assert kinds(SHOP, head, coordinated([RULE, LIMIT]), small) == {"line-cap"}


def test_only_the_step_that_adds_examples_may_quote_a_task():
    task, base = "Where is my blue parcel going?", Files.of(SHOP)
    examples = request("examples", "triage", examples=[{"input": task, "output": "Home."}])
    for other, expected in ((LIMIT, []), (request("tool-doc", "tool:stock", description=task), ["leak"])):
        edit = coordinated([examples, other])
        head = base.patched(compile_edit(base, edit))
        result = check_edit(base, head, edit, task_texts=[task], allowed_texts=[task])
        assert [violation.kind for violation in result.violations] == expected


@pytest.mark.parametrize(
    ("targets", "steps", "message"),
    [
        (["triage"], [RULE], "at least 2"),
        (["triage"], [RULE, LIMIT], "setting:max_turns"),
        (["triage"], [RULE, request("prune", "triage")], "one step"),
        (["triage", "setting:max_turns"], [RULE, coordinated([RULE, LIMIT])], "Step 2"),
        (["a", "b"], [request("add-agent", "a"), request("remove-agent", "b")], "structure"),
    ],
)
def test_steps_that_do_not_go_together(targets, steps, message):
    with pytest.raises(RequestError, match=message):
        request("coordinated", *targets, steps=[step.model_dump() for step in steps])


def test_a_request_tells_its_steps_and_coordinates():
    graph, edit = discover(Files.of(SHOP)), coordinated([HOOK, request("tools", "billing"), LIMIT])
    assert (edit.category, edit.steps[0], RULE.steps) == ("group-coordinated", HOOK, (RULE,))
    assert coordinates_of(edit, graph) == ("context", "resources", "completion")
