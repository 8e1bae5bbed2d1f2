import ast
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sweep import UNCAPPED, filled, try_request
from sgpo_compiler import Files, discover, feasible
from tests.compiler.edits import edited, kinds, refused, replaced, request
from tests.compiler.python_harnesses import PRESS
from tests.compiler.test_properties import assert_quirks_kept, quick, quirks, texts, with_quirks

AGENT = "press/agent.py"
HEAD = "from google.adk.agents import Agent, BaseAgent, LoopAgent, ParallelAgent, SequentialAgent\n"


def graph(files):
    return discover(Files.of(files))


def single(expression, setup=""):
    return {"m.py": f'{HEAD}{setup}\na = Agent(name="a", instruction={expression})\n'}


def test_the_tree_and_its_contracts_are_read():
    found = graph(PRESS)
    steps = {("pipeline", step) for step in ("outline", "write", "review")}
    assert set(found.edges) == {("desk", "pipeline"), ("desk", "facts"), *steps}
    assert (found.agent("write").outputs, found.agent("review").inputs) == (("draft",), ("draft",))
    assert found.agent("desk").instruction == 'Run the desk for {user.name}.\nReply as {"to": "press"}.'
    assert "no model" in found.agent("pipeline").reason
    assert (found.entries, found.faults) == (("desk",), ())


@pytest.mark.slow
def test_every_structural_request_and_every_align_compiles():
    files = Files.of(PRESS)
    found = discover(files)
    offers = [offer for offer in feasible(found) if offer.operation in ("align", "route", "add-agent", "remove-agent")]
    for offer in offers:
        try_request(files, found, filled(found, offer), UNCAPPED)
    assert {offer.targets for offer in offers if offer.operation == "remove-agent"} == {
        ("outline",),
        ("review",),
        ("facts",),
    }


@pytest.mark.parametrize(
    ("expression", "text", "inputs"),
    [
        ('"{a} {{a}} { a } {b?} {temp:c}"', "{a} {a} {a} {b} {temp.c}", ("a", "b", "temp:c")),
        ('"{artifact.x.txt} {a b} ${c}"', "{artifact.x.txt} {a b} ${c}", ()),
        ('f"{{a}} {K} {{{K}}}"', "{a} {K} {state.K}", ("a", "key")),
        ('lambda context: "{{a}}"', "{{a}}", ()),
        ('lambda context: fill("{{a}}", context)', "{a}", ("a",)),
    ],
)
def test_state_placeholders_keep_their_spelling(expression, text, inputs):
    setup = 'from google.adk.utils.instructions_utils import inject_session_state as fill\nK = "key"'
    files = single(expression, setup)
    agent = graph(files).agent("a")
    assert (agent.instruction, agent.inputs) == (text, inputs)
    result = edited(files, request("rewrite", "a", instructions={"a": f"Go. {text}"}))
    assert graph(result).agent("a").inputs == inputs


def test_lines_that_stay_keep_their_bytes():
    files = single('"""{a}\n{{ a }}"""')
    assert (
        '"""Go.\n{a}\n{{ a }}"""' in edited(files, request("rewrite", "a", instructions={"a": "Go.\n{a}\n{a}"}))["m.py"]
    )


@settings(quick, max_examples=60)
@given(st.lists(st.sampled_from(["{", "}", "{x}", "x", "y", " ", "?", "\n", "user:", "artifact.", "é"]), max_size=9))
def test_no_example_becomes_a_state_key(parts):
    example = {"input": "a" + "".join(parts), "output": "b"}
    result = edited(single('"Use {x}."'), request("examples", "a", examples=[example]))
    written = ast.parse(result["m.py"]).body[-1].value.keywords[1].value.value
    keys = [found.strip("{}").strip().removesuffix("?") for found in re.findall(r"{+[^{}]*}+", written)]
    assert [key for key in keys if key.removeprefix("user:").isidentifier() or key.startswith("artifact.")] == ["x"]
    assert example["input"].strip() in written.replace("\u2060", "")


@pytest.mark.slow
@settings(quick, max_examples=10)
@given(texts, quirks, st.sampled_from([("outline", "write"), ("desk", "facts"), ("desk", "pipeline"), ("facts", None)]))
def test_adding_and_removing_an_agent_restores_the_bytes(text, chosen, place):
    files = with_quirks(PRESS, chosen)
    grown = edited(files, request("add-agent", "new", instruction=text, after=place[0], before=place[1]))
    assert_quirks_kept(files, grown)
    assert edited(grown, request("remove-agent", "new")) == files


def test_a_new_step_goes_between_two_steps():
    result = edited(PRESS, request("add-agent", "sources", instruction="Find.", after="outline", before="write"))
    assert "        outline,\n        sources,\n        # The long step.\n        write,\n" in result[AGENT]
    assert 'sources = LlmAgent(\n    name="sources",\n    model=MODEL,\n' in result[AGENT]


def test_a_step_takes_its_class_and_model_from_steps_in_other_files():
    flow = "from google.adk.agents import SequentialAgent\nfrom .facts import facts\n\n"
    files = {
        "p/facts.py": PRESS["press/facts.py"],
        "p/a.py": flow + 's = SequentialAgent(name="s", sub_agents=[facts])\n',
    }
    result = edited(files, request("add-agent", "new", instruction="Go.", after="s"))["p/a.py"]
    assert "import SequentialAgent, Agent\n" in result
    assert 'model="gemini-2.5-flash"' in result


def test_align_passes_an_output_through_the_state():
    result = edited(PRESS, request("align", "outline", "write", fields=["plan"]))
    assert 'output_key="plan"' in result[AGENT]
    assert "Output of outline: {plan}" in result[AGENT]
    assert graph(result).agent("write").inputs == ("plan",)


def test_an_output_that_may_be_absent_is_optional():
    assert (
        "Output of facts: {source?}"
        in edited(PRESS, request("align", "facts", "desk", fields=["source"]))["press/prompt.py"]
    )


def test_an_output_that_comes_too_late_is_left_to_prose():
    assert "output_key" not in edited(PRESS, request("align", "desk", "facts", fields=["claim"]))["press/facts.py"]
    assert graph(edited(PRESS, request("align", "review", "outline", fields=["x"]))).agent("outline").inputs == ()


@pytest.mark.parametrize(
    ("change", "missing"),
    [
        (('output_key="draft"', 'output_key="text"'), ["draft"]),
        (("Outline it.", "Outline {draft}."), ["draft"]),
        (("Outline it.", "Outline {topic?}."), []),
        (('"Outline it. Be brief."', '"Outline {topic}.".replace("{topic}", MODEL)'), []),
        (('"Outline it. Be brief.")', '"Outline {topic}.")\nSTATE = {"topic": 1}'), []),
    ],
)
def test_a_key_that_nothing_writes_in_time_is_a_fault(change, missing):
    assert [fault.name for fault in graph(replaced(PRESS, change)).faults] == missing


def test_align_supplies_the_key_that_is_missing():
    files = replaced(PRESS, ("Write the story.", "Write {plan}."))
    assert graph(edited(files, request("align", "outline", "write", fields=["plan"]))).faults == ()


def test_an_agent_whose_output_is_read_stays():
    assert refused(PRESS, request("remove-agent", "write")).violations[0].kind == "reference"
    assert "state key draft" in str(refused(PRESS, request("route", "pipeline", "write", connect=False)))


def test_an_agent_never_gets_two_parents():
    edit = request("route", "desk", "outline", connect=True)
    assert "AgentTool(agent=outline)" in edited(PRESS, edit)[AGENT]
    assert kinds(PRESS, replaced(PRESS, ("[pipeline]", "[pipeline, outline]")), edit) == {"reference"}


def test_the_file_of_a_removed_agent_goes_with_it():
    result = edited(PRESS, request("remove-agent", "facts"))
    assert "press/facts.py" not in result
    assert "AgentTool" not in result[AGENT]


@pytest.mark.parametrize("callback", ["reset", "[reset]"])
def test_an_instruction_that_a_callback_resets_is_refused(callback):
    setup = 'def reset(context):\n    context._invocation_context.agent.instruction = "y"'
    files = single(f'"x", before_agent_callback={callback}', setup)
    assert "overwritten at m.py:3" in str(refused(files, request("add-rule", "a", rule="Go.")))


@pytest.mark.parametrize(
    "code",
    [
        'b = LoopAgent(name="b", sub_agents=[a])',
        'subs = []\nif a:\n    subs.append(a)\nb = Agent(name="b", sub_agents=subs)',
        'class Own(BaseAgent): ...\nb = Own(name="b", sub_agents=[a])',
        'from google.adk import Workflow\nb = Workflow(name="b", edges=[("START", a)])',
        'from google.adk.tools import agent_tool\nb = Agent(name="b", tools=[agent_tool.AgentTool(a)])',
        'from google.adk.tools import AgentTool\ndef ask():\n    AgentTool(agent=a)\nb = Agent(name="b", tools=[ask])',
    ],
)
def test_other_routes_are_seen(code):
    assert graph({"m.py": single('"x"')["m.py"] + code}).edges == (("b", "a"),)
