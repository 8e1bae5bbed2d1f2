import pytest
from hypothesis import given, settings

from benchmarks.sweep import sweep
from sgpo_compiler import Files, discover, feasible
from tests.compiler.edits import edited, kinds, refused, replaced, request, source
from tests.compiler.test_properties import assert_quirks_kept, quick, quirks, texts, with_quirks

DEEP = {
    "prompts.py": source('''
        CRITIC_PROMPT = """Find faults.
        Be fair."""
        SCOUT_PROMPT = "Search as of {date}. Cite pages."
    '''),
    "agent.py": source("""
        from deepagents import create_deep_agent
        from langchain.agents.structured_output import ToolStrategy
        from pydantic import BaseModel

        from prompts import CRITIC_PROMPT, SCOUT_PROMPT


        class Finding(BaseModel):
            claim: str


        def search(query: str) -> str:
            \"""Search the web.\"""
            return query


        scout = {
            "name": "web-scout",
            "description": "Searches",
            "system_prompt": SCOUT_PROMPT.format(date="today"),
            "tools": [search],
            "response_format": ToolStrategy(Finding),
        }

        agent = create_deep_agent(
            model="anthropic:small",
            system_prompt="Plan the work. Delegate it.",
            subagents=[
                {"name": "critic", "description": "Criticizes", "system_prompt": CRITIC_PROMPT},
                scout,
            ],
        )
    """),
}
OLD = {
    "main.py": source("""
        from deepagents import SubAgent, create_deep_agent

        critic = SubAgent(name='critic', description='Criticizes', prompt='Find faults.', tools=['search'])
        team = [critic]
        agent = create_deep_agent([print], 'Plan. Delegate.', subagents=team).with_config({'recursion_limit': 9})
    """)
}
APART = {
    "team.py": source("""
        def make(name, prompt):
            return {"name": name, "description": "Helps", "system_prompt": prompt}


        reader = make("reader", "Read. Note.")
        writer = make("writer", "Write. Check.")
        editor = dict(name="editor", description="Edits", system_prompt="Edit. Cut.")
    """),
    "main.py": source("""
        from deepagents import create_deep_agent
        from langchain_core.messages import SystemMessage

        from team import editor, reader, writer


        def build():
            return create_deep_agent(
                name="lead", system_prompt=SystemMessage(content="Lead. Decide."), subagents=[reader, writer, editor]
            )
    """),
}
LISTED = {
    "main.py": source("""
        from deepagents import create_deep_agent

        subagents = [
            {"name": "a", "description": "A", "system_prompt": "One. Two."},
            {"name": "b", "description": "B", "system_prompt": "Three. Four."},
        ]
        agent = create_deep_agent(subagents=subagents)
    """)
}
IMPORT = "from deepagents import CompiledSubAgent, create_deep_agent\n"


def graph_of(files):
    return discover(Files.of(files))


def test_subagents_are_read_inline_and_by_variable():
    graph = graph_of(DEEP)
    assert graph.edges == (("agent", "critic"), ("agent", "web-scout"))
    scout = graph.agent("web-scout")
    assert (scout.instruction_file, scout.placeholders) == ("prompts.py", ("date",))
    assert (scout.tools, scout.outputs) == (("search",), ("claim",))


def test_the_first_releases_keywords_and_positions():
    graph = graph_of(OLD)
    assert [(a.id, a.instruction, a.tools) for a in graph.agents] == [
        ("critic", "Find faults.", ("search",)),
        ("agent", "Plan. Delegate.", ("print",)),
    ]


def test_subagents_in_a_file_that_does_not_import_the_framework():
    assert graph_of(APART).edges == (("lead", "reader"), ("lead", "writer"), ("lead", "editor"))
    assert graph_of({"team.py": APART["team.py"]}).agents == ()


@pytest.mark.parametrize(("files", "removable"), [(DEEP, 2), (OLD, 1), (APART, 3), (LISTED, 2)])
@pytest.mark.slow
def test_every_feasible_request_works(files, removable):
    tried = sweep(Files.of(files))
    assert (tried["structure-add-agent"], tried["structure-remove-agent"]) == (1, removable)


def test_a_new_subagent_is_written_as_its_sibling_is():
    grown = edited(OLD, request("add-agent", "checker", instruction="Check.", after="agent"))
    new = "checker = SubAgent(\n    name='checker',\n    description='Check.',\n    prompt='Check.',\n)\n"
    assert grown == replaced(OLD, ("team = [critic]", f"{new}team = [critic, checker]"))


def test_an_inline_subagent_goes_with_its_constant_and_import():
    assert edited(DEEP, request("remove-agent", "critic")) == replaced(
        DEEP,
        ('CRITIC_PROMPT = """Find faults.\nBe fair."""\n', ""),
        ("import CRITIC_PROMPT, ", "import "),
        ('        {"name": "critic", "description": "Criticizes", "system_prompt": CRITIC_PROMPT},\n', ""),
    )


def test_a_subagent_has_no_routes_of_its_own():
    assert "cannot be routed" in str(refused(DEEP, request("route", "web-scout", "critic", connect=True)))
    routes = [r.targets for r in feasible(graph_of(DEEP)) if r.operation == "route"]
    assert routes == [("agent", "web-scout")]


def test_a_rewrite_leaves_each_placeholder_in_the_part_that_formats_it():
    code = 'A = "Plan.\\n"\nB = "Use {n} helpers."\nagent = create_deep_agent(system_prompt=A + B.format(n=3))\n'
    result = edited({"m.py": IMPORT + code}, request("rewrite", "agent", instructions={"agent": "At most {n}: go"}))
    assert 'B = "{n}: go"' in result["m.py"]


def test_a_copy_of_the_library_in_the_repository():
    library = {
        "src/deepagents/__init__.py": "from deepagents.graph import create_deep_agent\n",
        "src/deepagents/graph.py": "def create_deep_agent(**options): ...\n",
    }
    assert graph_of(LISTED | library).edges == (("agent", "a"), ("agent", "b"))


LOOP = """
def load(path):
    with open(path) as file:
        config = yaml.safe_load(file)
    found = []
    for name, spec in config.items():
        found.append({"name": name, "description": spec["about"], "system_prompt": spec["text"]})
    return found
agent = create_deep_agent(subagents=load("team.yaml"))
"""
COMPREHENSION = """
specs = yaml.safe_load(open("team.yaml"))
team = [{"name": name, "description": "", "system_prompt": spec.get("text")} for name, spec in specs.items()]
agent = create_deep_agent(subagents=team)
"""


@pytest.mark.parametrize("code", [LOOP, COMPREHENSION])
def test_subagents_that_a_loop_loads_from_yaml(code):
    team = "a:\n  about: A\n  text: One. Two.\nb:\n  about: B\n  text: |\n    Three.\n    Four.\n"
    files = {"m.py": f"import yaml\n{IMPORT}{code}", "team.yaml": team}
    graph = graph_of(files)
    assert (graph.edges, graph.agent("b").instruction_file) == ((("agent", "a"), ("agent", "b")), "team.yaml")
    assert sweep(Files.of(files))["single-rewrite"] == 2


def test_compiled_subagents():
    code = source("""
        inner = create_deep_agent(system_prompt="Dig.")
        deep = CompiledSubAgent(name="deep", description="Digs", runnable=inner)
        other = {"name": "other", "description": "Runs", "runnable": compile_it()}
        outer = create_deep_agent(system_prompt="Lead.", subagents=[deep, other])
    """)
    graph = graph_of({"m.py": IMPORT + code})
    assert graph.edges == (("outer", "inner"), ("outer", "other"))
    assert "built elsewhere" in graph.agent("other").reason


@pytest.mark.parametrize("line", ['scout["system_prompt"] = load()', "scout.update(system_prompt=load())"])
def test_an_overwritten_prompt_is_refused(line):
    files = replaced(DEEP, ("agent = create", f"{line}\nagent = create"))
    assert "overwritten at agent.py:25" in str(refused(files, request("add-rule", "web-scout", rule="Hurry.")))


def test_a_subagents_model_and_tools_cannot_ride_along():
    ruled = edited(DEEP, request("add-rule", "web-scout", rule="Hurry."))
    edit = request("add-rule", "web-scout")
    assert "protected" in kinds(DEEP, replaced(ruled, ('"tools"', '"model": "big",\n    "tools"')), edit)
    assert "extra-target" in kinds(DEEP, replaced(ruled, ("[search]", "[search, eval]")), edit)


@settings(quick, max_examples=20)
@given(texts, quirks)
@pytest.mark.slow
def test_any_subagent_comes_and_goes_without_a_trace(text, chosen):
    files = with_quirks(DEEP, chosen)
    grown = edited(files, request("add-agent", "new", instruction=text, description=text, after="agent"))
    assert graph_of(grown).agent("new").instruction == text
    assert_quirks_kept(files, grown)
    assert edited(grown, request("remove-agent", "new")) == files
