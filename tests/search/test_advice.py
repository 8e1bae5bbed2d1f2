"""What a run says when it has gained nothing."""

import sgpo
from tests.support.proposers import asking
from tests.support.repos import ECHO, MENDED, echo_tasks, shouting_files

DESK = "---\nname: desk\ndescription: Helps.\ntools: [look_up]\nhandoffs: [echo]\n---\nYou help.\nBe brief.\n"
NEEDS_A_TOOL = 'return {"output": "tool refund_order not found", "trace": [{"agent": "desk"}]}'


def test_it_names_a_tool_that_it_may_not_attach_and_a_prompt_that_it_cannot_edit(make_repo):
    files = shouting_files(NEEDS_A_TOOL, harness={"protected": ["agent:echo"]})
    agents = {"agents/desk.md": DESK, "agents/echo.md": ECHO.replace("---\nYou", "tools: [refund_order]\n---\nYou")}
    done = make_repo(files | agents).sgpo("run", "--rounds", "1")
    assert done.status == 0
    for said in (
        "6 of 6 optimization tasks fail.",
        "The tool refund_order seems to be needed, and desk cannot call it.",
        'operations = ["default", "tools"]',
        "echo cannot be edited.",
        "Add a [model] table",
    ):
        assert said in done.out


def test_it_names_tasks_that_no_harness_passes(make_repo):
    rows = echo_tasks(8)
    rows[0]["expected"] = rows[8]["expected"] = "a slip"
    wordy = {"agents/echo.md": MENDED["agents/echo.md"] + "- Be kind.\n- Be brief.\n"}
    result = sgpo.optimize(make_repo(shouting_files(rows=rows) | wordy).path)
    assert any(
        "No harness that was tried passes" in line and "validation-0" in line for line in result.advice.obstacles
    )


def test_it_passes_on_a_models_doubt_about_an_expected_answer(make_repo, model):
    fault = {"problem": "It expects small letters.", "tasks": ["optimization-1"], "expected_is_wrong": True}
    model.script({"faults": [fault]})
    advice = sgpo.optimize(asking(make_repo).path).advice
    assert advice.obstacles == ("The expected answer of optimization-1 looks wrong. It expects small letters.",)


def test_a_harness_that_passes_is_pointed_to_savings_and_a_gain_needs_no_advice(make_repo, shouting):
    assert "--objective tokens" in sgpo.optimize(make_repo(shouting_files() | MENDED).path).advice.next_steps[0]
    assert sgpo.optimize(shouting.path).advice.next_steps == ()
