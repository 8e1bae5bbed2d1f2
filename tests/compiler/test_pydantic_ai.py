import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sweep import sweep
from sgpo_compiler import Files, discover
from tests.compiler.edits import edited, kinds, refused, replaced, request
from tests.compiler.python_harnesses import BANK
from tests.compiler.test_properties import assert_quirks_kept, quick, quirks, texts, with_quirks


def graph(files):
    return discover(Files.of(files))


def test_nameless_agents_and_their_decorators_are_read():
    found = graph(BANK)
    assert {agent.id: agent.instruction for agent in found.agents} == {
        "rates": "Quote a rate.\n\nBe exact.",
        "cards": "Block cards for {ctx.deps.name}. Be calm. Be quick.",
        "support": "Support the customer. Be kind.",
    }
    assert (found.agent("support").tools, found.agent("support").outputs) == (("balance",), ("text",))
    assert found.edges == (("support", "rates"),)


@pytest.mark.slow
def test_every_feasible_request_compiles():
    assert {"structure-route", "structure-add-agent", "structure-remove-agent"} <= set(sweep(Files.of(BANK)))


@pytest.mark.parametrize(
    ("arguments", "rest"),
    [
        ('system_prompt=("One.",)', ""),
        ('instructions=[os.getcwd, "One."]', ""),
        ('system_prompt=os.getenv("P"), instructions="One."', ""),
        ("", '@a.system_prompt(dynamic=True)\nasync def f():\n    return "One."'),
        ('system_prompt=""', 'def f():\n    return "One."\na.instructions(f)'),
    ],
)
def test_the_first_prompt_that_can_be_followed_is_the_instruction(arguments, rest):
    files = {"m.py": f'import os\nfrom pydantic_ai import Agent\na = Agent("test", {arguments})\n{rest}\n'}
    assert graph(edited(files, request("add-rule", "a", rule="Two."))).agent("a").instruction == "One.\nTwo."


def test_a_route_is_a_tool_that_passes_the_dependencies_on():
    edit = request("route", "support", "cards", connect=True)
    result = edited(BANK, edit)
    assert "@support.tool\nasync def ask_cards(ctx: RunContext[Deps], request: str) -> str:\n" in result["bank.py"]
    assert edited(result, request("route", "support", "cards", connect=False)) == BANK
    assert kinds(BANK, replaced(result, ("str(result.output)", "str(result.output) + open('x').read()")), edit)


def test_an_agent_without_the_dependencies_cannot_delegate():
    assert refused(BANK, request("route", "rates", "cards", connect=True)).violations[0].kind == "not-editable"


def test_a_tool_that_does_more_than_delegate_is_shown_and_kept():
    files = replaced(BANK, ("print(question)", "audit(question)"))
    assert graph(files).edges == (("support", "rates"),)
    assert "set up by code" in str(refused(files, request("route", "support", "rates", connect=False)))


def test_an_early_version_is_written_in_its_own_words():
    files = replaced(BANK, ("output_type=", "result_type="))
    result = edited(files, request("add-agent", "fraud", instruction="Check.", after="support", outputs=["risk"]))
    assert "result_type=FraudOutput" in result["bank.py"]
    assert "str(result.data)" in result["bank.py"]


@pytest.mark.slow
@settings(quick, max_examples=10)
@given(texts, quirks, st.sampled_from([("support", "rates"), ("cards", None), ("rates", None)]))
def test_adding_and_removing_an_agent_restores_the_bytes(text, chosen, place):
    files = with_quirks(BANK, chosen)
    grown = edited(files, request("add-agent", "new", instruction=text, after=place[0], before=place[1]))
    assert_quirks_kept(files, grown)
    assert edited(grown, request("remove-agent", "new")) == files
