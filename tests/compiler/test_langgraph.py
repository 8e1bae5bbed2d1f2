import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sweep import sweep
from sgpo_compiler import Files, discover, feasible
from tests.compiler.edits import edited, kinds, refused, replaced, request, source
from tests.compiler.graphs import GRAPH, HELPDESK, PROMPTS, SUPERVISED
from tests.compiler.test_properties import assert_quirks_kept, quick, quirks, texts, with_quirks

HEADER = source("""
    from dataclasses import dataclass, field
    from functools import partial
    from langchain.agents import create_agent
    from langchain_core.messages import HumanMessage, SystemMessage
    from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
    from langgraph.graph import END, START, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from langgraph.types import Command, Send
    g = StateGraph(dict)
""")


def read(files):
    return discover(Files.of(files))


def graph_of(code):
    return read({"m.py": HEADER + code + "\n"})


def test_nodes_are_agents_with_the_prompts_that_they_use():
    graph = read(HELPDESK)
    assert [(agent.id, agent.instruction, agent.instruction_file) for agent in graph.agents] == [
        ("sort", 'Sort the message for {team}.\nAnswer as {"queue": "..."}.', PROMPTS),
        ("answer", "Answer for {queue}. Be kind.", GRAPH),
        ("polish", "Polish the reply. Keep it short.", PROMPTS),
        ("log", None, None),
    ]
    assert graph.edges == (("sort", "log"), ("sort", "answer"), ("answer", "polish"))
    assert (graph.agent("sort").outputs, graph.agent("answer").inputs) == (("queue",), ("queue",))
    assert graph.faults == ()


@pytest.mark.parametrize("files", [HELPDESK, SUPERVISED])
@pytest.mark.slow
def test_every_feasible_request_works(files):
    assert {"structure-add-agent", "structure-remove-agent", "structure-route", "pair-align"} <= set(
        sweep(Files.of(files))
    )


@pytest.mark.parametrize(
    "code",
    [
        'def n(s): return llm.invoke("Say hi.")',
        'def n(s): return llm.invoke([HumanMessage(f"On {s}"), SystemMessage("Say hi.")])',
        'n = lambda s: llm.invoke([("system", "Say hi.")])',
        'n = PromptTemplate(template="Say hi.") | llm',
        'chain = ChatPromptTemplate.from_template("Say hi.") | llm\ndef n(s): return chain.invoke(s)',
        'def ask(p): return llm.invoke([SystemMessage(p)])\ndef n(s): return ask("Say hi.")',
        'def make(p):\n def run(s): return llm.invoke(p)\n return run\nn = make("Say hi.")',
        'def run(s, p): return llm.invoke(p)\nn = partial(run, p="Say hi.")',
        'class N:\n def __call__(self, s): return llm.invoke("Say hi.")\nn = N()',
        'class N:\n def run(self, s): return llm.invoke("Say hi.")\nn = N().run',
        'def n(s):\n p = "Say hi."\n if s: p += s\n return llm.invoke(p)',
        'def n(s):\n if s: p = s\n else: p = "Say hi."\n return llm.invoke(p)',
        'def n(s): return client.messages.create(system="Say hi.", messages=s)',
        '@dataclass\nclass C:\n p: str = field(default="Say hi.")\ndef n(s, c): return llm.invoke(C.of(c).p)',
        'class C:\n p: str = "Say hi."\ndef n(s, runtime: Runtime[C]): return llm.invoke(runtime.context.p)',
        'n = create_agent("m", system_prompt="Say hi.")',
        'inner = create_agent("m", system_prompt="Say hi.")\ndef n(s): return inner.invoke(s)',
    ],
)
def test_a_prompt_is_followed_to_where_it_lives(code):
    files = {"m.py": f'{HEADER}{code}\ng.add_node("n", n)\n'}
    assert [(agent.id, agent.instruction) for agent in read(files).agents] == [("n", "Say hi.")]
    assert edited(files, request("rewrite", "n", instructions={"n": "Bye."})) == replaced(files, ("Say hi.", "Bye."))


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ('def n(s): return search_tool.invoke("the news")', "no instruction"),
        ('def n(s):\n llm.invoke(s)\n return {"messages": [HumanMessage("Done.")]}', "no instruction"),
        ("n = StateGraph(dict).compile()", "another graph"),
        ('def n(s): return llm.invoke([SystemMessage(s["prompt"])])', "at run time"),
        ('n = PromptTemplate.from_template("{{ a }}", template_format="jinja2")', "jinja2"),
    ],
)
def test_a_node_without_an_editable_prompt_says_why(code, reason):
    [agent] = graph_of(f'{code}\ng.add_node("n", n)').agents
    assert not agent.editable
    assert reason in agent.reason


@pytest.mark.parametrize(
    "code",
    [
        'g.add_node(a); g.add_node(node="b", action=b); g.add_edge(["a"], "b")',
        'g.add_sequence([a, ("b", b)])',
        'h = StateGraph(dict).add_node(a).add_node(b).add_edge("a", "b").compile()',
        'for name, f in {"a": a, "b": b}.items():\n g.add_node(name, f)\ng.add_edge(a.__name__, "b")',
        'B = "b"\ng.add_node(a); g.add_node(B, b); g.add_conditional_edges("a", f, [B, END])',
        'def f(s) -> Literal["b", END]: ...\ng.add_node(a); g.add_node(b); g.add_conditional_edges("a", f)',
        'g.add_node(a); g.add_node(b); g.add_conditional_edges("a", lambda s: "b" if s else END)',
        'def f(s): return [Send("b", x) for x in s]\ng.add_node(a); g.add_node(b); g.add_conditional_edges("a", f)',
        'def c(s): return Command(goto="b")\ng.add_node("a", c); g.add_node(b)',
        'def c(s) -> Command[Literal["b"]]: ...\ng.add_node("a", c); g.add_node(b)',
        'g.add_node("a", a, destinations=("b",)); g.add_node(b)',
        'def fill(h: StateGraph):\n h.add_node(a); h.add_node(b); h.add_edge("a", "b")',
    ],
)
def test_every_way_to_declare_nodes_and_an_edge(code):
    graph = graph_of(f"def a(s): ...\ndef b(s): ...\n{code}")
    assert ([agent.id for agent in graph.agents], graph.edges) == (["a", "b"], (("a", "b"),))


def test_the_prebuilt_tool_loop_is_read_and_never_split():
    code = 'def a(s): ...\ng.add_node(a)\ng.add_node(ToolNode([clock]))\ng.add_conditional_edges("a", tools_condition)'
    graph = graph_of(code)
    assert (graph.edges, graph.agent("tools").tools) == ((("a", "tools"),), ("clock",))
    assert not any(request.operation.endswith("-agent") for request in feasible(graph))


def test_an_edge_to_no_node_is_a_fault_and_another_library_is_no_graph():
    assert [fault.kind for fault in graph_of('g.add_node("a", f)\ng.add_edge("a", "b")').faults] == ["dangling-route"]
    assert graph_of('import networkx\nother = networkx.Graph()\nother.add_node("a")').agents == ()


def test_braces_are_escaped_as_each_template_needs():
    for agent, written in (("sort", '{{"a": 1}}'), ("answer", '{{\\"a\\": 1}}'), ("polish", 'Use {\\"a\\": 1}.')):
        assert written in "".join(edited(HELPDESK, request("add-rule", agent, rule='Use {"a": 1}.')).values())


def test_a_field_joins_the_structured_output():
    result = edited(HELPDESK, request("add-field", "sort", fields=["why"]))
    assert "class Sorted(BaseModel):\n    queue: str\n    why: str\n" in result[GRAPH]


def test_a_route_is_an_edge_that_closes_no_endless_loop():
    joined = edited(HELPDESK, request("route", "polish", "log", connect=True))
    assert joined == replaced(HELPDESK, ('"polish", END)\n', '"polish", END)\nbuilder.add_edge("polish", "log")\n'))
    assert edited(joined, request("route", "polish", "log", connect=False)) == HELPDESK
    assert "cannot be routed" in str(refused(HELPDESK, request("route", "polish", "answer", connect=True)))
    assert "no add_edge" in str(refused(HELPDESK, request("route", "sort", "log", connect=False)))


def test_a_new_node_goes_on_an_edge_and_may_hold_no_other_code():
    add = request("add-agent", "check", instruction="Check it.", after="polish")
    result = edited(HELPDESK, add)
    assert 'builder.add_edge("polish", "check")\nbuilder.add_edge("check", END)\n' in result[GRAPH]
    smuggled = replaced(result, ('"Check it."\n', '"Check it."\n    print(state)\n'))
    assert kinds(HELPDESK, smuggled, add) == {"extra-target"}


def test_no_node_is_written_for_a_state_without_messages():
    graph = read(replaced(HELPDESK, ("State(MessagesState)", "State(dict)")))
    assert "add-agent" not in {request.operation for request in feasible(graph)}


def test_a_removed_node_takes_its_function_prompt_and_imports_along():
    result = edited(HELPDESK, request("remove-agent", "polish"))
    assert "polish" not in "".join(result.values()).lower()
    assert 'builder.add_edge("answer", END)' in result[GRAPH]
    result = edited(HELPDESK, request("remove-agent", "answer"))
    assert 'False: "polish"' in result[GRAPH]
    assert "ChatPromptTemplate" not in result[GRAPH]


def test_a_node_that_the_run_stops_at_stays():
    files = replaced(HELPDESK, ("compile()", 'compile(interrupt_before=["polish"])'))
    assert "uses it" in str(refused(files, request("remove-agent", "polish")))


def test_a_prebuilt_agent_goes_with_the_node_that_runs_it():
    first = f'{HEADER}a = create_agent("m", system_prompt="Ask.")\ng.add_node("a", a)\ng.add_edge(START, "a")\n'
    second = 'b = create_agent("m", system_prompt="Reply.")\ng.add_node("b", b)\ng.add_edge("a", "b")\n'
    assert edited({"m.py": first + second}, request("remove-agent", "b")) == {"m.py": first}


def test_a_supervisor_routes_to_its_agents_and_they_to_none():
    graph = read(SUPERVISED)
    assert graph.edges == (("lead", "maths"), ("lead", "facts"))
    assert graph.agent("maths").instruction == "Do sums. Show your work."
    assert "[maths, facts, spare]" in edited(SUPERVISED, request("route", "lead", "spare", connect=True))["team.py"]
    assert "cannot be routed" in str(refused(SUPERVISED, request("route", "spare", "maths", connect=True)))
    grown = edited(SUPERVISED, request("add-agent", "poet", instruction="Rhyme.", after="lead"))
    assert "poet = create_react_agent(\n    MODEL,\n    tools=[],\n" in grown["team.py"]


def test_a_swarm_routes_by_its_handoff_tools_and_a_prompt_may_be_a_function():
    graph = graph_of(
        'def prompt(s): return [{"role": "system", "content": "Book it."}] + s["messages"]\n'
        'a = create_agent("m", [create_handoff_tool(agent_name="hotel")], prompt=prompt, name="flight")\n'
        'b = create_agent("m", name="hotel")'
    )
    assert (graph.edges, graph.agent("flight").instruction) == ((("flight", "hotel"),), "Book it.")


@settings(quick, max_examples=6)
@given(texts, quirks, st.sampled_from(["sort", "answer", "polish"]))
def test_any_text_is_a_rule_or_a_node_whose_removal_restores_the_bytes(text, chosen, agent):
    files = with_quirks(HELPDESK, chosen)
    ruled = edited(files, request("add-rule", agent, rule=f"So {text}"))
    assert read(ruled).agent(agent).instruction.endswith(f"So {text}".strip())
    grown = edited(files, request("add-agent", "new", instruction=text, after=agent))
    assert read(grown).agent("new").instruction == text
    assert_quirks_kept(files, grown)
    assert edited(grown, request("remove-agent", "new")) == files
