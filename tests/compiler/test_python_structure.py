import subprocess
import sys

import pytest

from benchmarks.sweep import sweep
from sgpo_compiler import Files, Settings, discover, feasible
from tests.compiler.edits import edited, kinds, refused, replaced, request, source
from tests.compiler.harnesses import DESK, PACKAGE

AB = "from agents import Agent, handoff\n"
AB += 'b = Agent(name="b", instructions="B.")\na = Agent(name="a", instructions="A."%s)\n'


def names(files):
    return [agent.id for agent in discover(Files.of(files)).agents]


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ('import agents as sdk\nx = sdk.Agent[int]("a")', ["a"]),
        ('from agents import Agent as A\ndef f():\n    return A(name="a")', ["a"]),
        ('from agents import Agent\nx = Agent(name=input())\ny = x.clone(name="y")', ["x"]),
        ('from agents import Agent\nK = {"name": "a"}\nx = Agent(**K)', ["a"]),
        ('from agents import Agent\nx = Agent(name="a")\ny = Agent(name="a")', ["a@m.py", "a@m.py#2"]),
        ('from agents import Agent\ndef f(n):\n    return Agent(name=n)\nx, y = f("a"), f(n="b")', ["a", "b"]),
        ('from base import Mine\nx = Mine(name="a")', ["a"]),
        ('from base import Agent\nx = Agent(name="a")', ["a"]),
        (
            'from base import Mine\nclass X(Mine):\n  def __init__(self):\n    super().__init__(name="a")\nx = X()',
            ["a"],
        ),
        ('from other import Agent\nimport agents\nx = Agent(name="a")', []),
        ('import agents\nclass Agent: ...\nx = Agent(name="a")', []),
    ],
)
def test_a_constructor_is_known_by_where_it_came_from(code, found):
    assert names({"m.py": code, "base.py": "from agents import Agent\nclass Mine(Agent): ...\n"}) == found


@pytest.mark.parametrize("path", ["app/agents.py", "agents/one.py"])
def test_a_file_or_folder_named_agents_does_not_hide_the_sdk(path):
    assert names({path: AB % "", "agents/__init__.py": ""}) == ["b", "a"]


def test_files_that_do_not_parse_are_reported_and_tests_are_passed_over():
    graph = discover(Files.of({"bad.py": "from agents import Agent\nAgent(", "test_m.py": AB % ""}))
    assert graph.agents == ()
    assert [(skipped.file, "line 2" in skipped.reason) for skipped in graph.skipped] == [("bad.py", True)]


@pytest.mark.parametrize(
    ("arguments", "later"),
    [
        (", handoffs=[b]", ""),
        (",\n    handoffs=[\n        b,  # why\n    ],  # routes\n", ""),
        (', tools=[print, b.as_tool("ask", tool_description="Ask b.")]', ""),
        (", handoffs=[]", "a.handoffs = [handoff(agent=b, on_handoff=print)]\n"),
        ("", "a.handoffs.append(b)"),
        ("", "a.handoffs.extend([b])\n"),
        ("", "a.handoffs.insert(0, b)\n"),
        ("", "a.handoffs += [b]\n"),
        ("", "def run():\n    tool = b.as_tool('x', 'y')\n    return a.clone(tools=[tool])\n"),
    ],
)
def test_routes_are_found_and_edited_wherever_they_are_set(arguments, later):
    files = Files.of({"m.py": AB % arguments + later})
    assert discover(files).edges == (("a", "b"),)
    assert sweep(files)["structure-route"]


def test_a_route_that_is_overwritten_is_none_and_new_ones_go_after_it():
    files = {"m.py": AB % ", handoffs=[b]" + "a.handoffs = []\n"}
    assert discover(Files.of(files)).edges == ()
    assert edited(files, request("route", "a", "b", connect=True))["m.py"].endswith("a.handoffs = [b]\n")


def test_routes_that_the_run_decides_are_left_alone():
    files = {"m.py": AB % ", handoffs=[b]" + "if input():\n    a.handoffs = []\n"}
    assert refused(files, request("route", "a", "b", connect=False)).violations[0].kind == "not-editable"


def test_a_name_that_is_not_defined_yet_is_a_dangling_route():
    files = {"m.py": AB % ", handoffs=[b, c]" + 'c = Agent(name="c", instructions="C.")\n'}
    assert ("dangling-route", "c") in [(fault.kind, fault.name) for fault in discover(Files.of(files)).faults]
    assert "handoffs=[b])" in edited(files, request("route", "a", "c", connect=False))["m.py"]


@pytest.mark.parametrize("files", [DESK, PACKAGE], ids=["one file", "a package"])
@pytest.mark.slow
def test_every_feasible_request_compiles_checks_and_reads_back(files):
    assert sweep(Files.of(files))["structure-remove-agent"]


def test_agents_in_functions_factories_and_one_another():
    code = source("""
        from agents import Agent

        def make(name, text):
            return Agent(name=name, instructions=text)

        def build():
            inner = make("inner", "In. Side.")
            outer = Agent(name="outer", instructions="Out.", handoffs=[inner, Agent(name="nested", instructions="N.")])
            return outer
    """)
    assert discover(Files.of({"m.py": code})).edges == (("outer", "inner"), ("outer", "nested"))
    assert sweep(Files.of({"m.py": code}))["single-rewrite"] == 3


def test_a_new_agent_looks_like_its_neighbour():
    edit = request("add-agent", "Fact Check", instruction="Check.", description="Checks", after="billing")
    new = source("""
        FACT_CHECK_PROMPT = "Check."

        fact_check = Agent(
            name="fact_check",
            instructions=FACT_CHECK_PROMPT,
            model=MODEL,
            handoff_description="Checks",
        )


        billing = Agent(name="billing", instructions=BILLING, model=MODEL, handoffs=[fact_check])
    """)
    assert new in edited(DESK, edit)["desk.py"]


def test_removal_leaves_nothing_dead():
    files = {
        **PACKAGE,
        "src/shop/__init__.py": 'from .stock import stock_agent\n\n__all__ = ["other", "stock_agent"]\n',
    }
    result = edited(files, request("remove-agent", "stock"))
    assert result["src/shop/prompts.py"] == 'FRONT = """Greet.\nThen route."""\n'
    assert result["src/shop/__init__.py"] == '__all__ = ["other"]\n'
    assert "src/shop/stock.py" not in result
    assert "stock" not in result["src/shop/front.py"]


def test_a_comment_outlives_its_import():
    files = replaced(PACKAGE, ("import stock_agent\n", "import stock_agent  # a note\n"))
    result = edited(files, request("route", "front", "stock", connect=False))
    assert "from shop import prompts\n# a note\n\nagent =" in result["src/shop/front.py"]


def test_removal_deletes_a_prompt_file_that_only_the_agent_read():
    files = {"m.py": (AB % ", handoffs=[b]").replace('"B."', 'open("b.txt").read()'), "b.txt": "B."}
    assert list(edited(files, request("remove-agent", "b"))) == ["m.py"]


def test_removal_joins_callers_to_successors_and_keeps_comments():
    result = edited(DESK, request("remove-agent", "refunds"))
    assert discover(Files.of(result)).edges == (("triage", "billing"),)
    assert "class Refund" not in result["desk.py"]
    assert "# Money leaves" in result["desk.py"]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("run.py", "import desk\nprint(desk.billing)"),
        ("tests/t.py", "from desk import billing"),
        ("sgpo.toml", '"desk:billing"'),
    ],
)
def test_an_agent_that_other_code_uses_is_not_removed(path, code):
    files = {**DESK, path: code}
    assert request("remove-agent", "billing") not in feasible(discover(Files.of(files)))
    assert path in str(refused(files, request("remove-agent", "billing")))


@pytest.mark.parametrize(
    ("declaration", "added"),
    [
        ('class T(BaseModel):\n    x: int = Field(description="X")\n', '    y: list[str] = Field(description="Why")\n'),
        ('class T(TypedDict):\n\tx: int\n\t"""X"""\n', "\ty: list[str]\n"),
        ("@dataclass\nclass T:\n    x: int = 0\n", "    y: list[str] | None = None\n"),
    ],
)
def test_typed_fields_follow_their_class(declaration, added):
    imports = "from dataclasses import dataclass\nfrom typing import TypedDict\nfrom pydantic import BaseModel, Field\n"
    files = {"m.py": imports + declaration + AB % ", output_type=T"}
    result = edited(files, request("align", "a", "b", fields=[{"name": "y", "type": "List", "description": "Why"}]))
    assert declaration + added in result["m.py"]
    assert "Use `y` (list[str]) from a: Why." in discover(Files.of(result)).agent("b").instruction


def test_a_class_that_a_third_agent_uses_takes_no_field():
    files = replaced(DESK, ("instructions=BILLING,", "instructions=BILLING, output_type=Refund,"))
    assert request("add-field", "refunds") not in feasible(discover(Files.of(files)))
    assert "billing changed" in str(refused(files, request("add-field", "refunds", fields=["why"])))


def test_no_route_is_written_into_a_protected_file():
    offers = feasible(discover(Files.of(PACKAGE), Settings(protected=("front.py",))))
    routes = {found.targets for found in offers if found.operation == "route"}
    assert ("stock", "extra") in routes
    assert not routes & {("front", "stock"), ("front", "extra"), ("stock", "front")}


def test_discovery_does_not_pay_for_libcst():
    script = (
        "import sys, sgpo_compiler as c\n"
        f"assert c.feasible(c.discover(c.Files.of({PACKAGE!r})))\n"
        "print('libcst' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "False\n"
    )


SPLIT = {
    "a.py": 'from agents import Agent\n\na = Agent(name="a", instructions="A.")\n',
    "b.py": 'from agents import Agent\n\nb = Agent(name="b", instructions="B.")\n',
    "wire.py": "from a import a\nfrom b import b\n\na.handoffs = [b]\n",
}


def test_a_route_that_a_third_file_wires_leaves_no_unused_import():
    grown = edited(SPLIT, request("add-agent", "new", instruction="N.", after="a", before="b"))
    assert grown["wire.py"] == "from a import a\nfrom a import new\n\na.handoffs = [new]\n"
    assert edited(grown, request("remove-agent", "new")) == SPLIT


def test_a_new_agent_may_be_written_into_a_file_with_a_header():
    edit = request("add-agent", "new", after="a")
    opening = '# A licence.\n"""The new agent."""\n\nfrom __future__ import annotations\n\n'
    head = replaced(SPLIT, ("[b]", "[b, new]"), ("import b\n", "import b\nfrom new import new\n"))
    head["new.py"] = opening + 'from agents import Agent\n\nnew = Agent(name="new", instructions="N.")\n'
    assert kinds(SPLIT, head, edit) == set()
    assert kinds(SPLIT, {**head, "wire.py": opening + head["wire.py"]}, edit) == {"extra-target"}
    assert edited(head, request("remove-agent", "new")) == SPLIT


@pytest.mark.parametrize(
    "base",
    [
        "class Mine(Agent): ...",
        "class Mine(Agent):\n    def __init__(self, name, instructions, model):\n"
        "        super().__init__(name=name, instructions=instructions, model=model)",
    ],
)
def test_a_new_agent_beside_a_subclass_is_a_plain_one(base):
    code = 'from base import Mine\n\na = Mine(name="a", instructions="A.", model="m")\n'
    files = {"base.py": f"from agents import Agent\n{base}\n", "m.py": code}
    grown = edited(files, request("add-agent", "new", instruction="N.", after="a"))
    assert 'new = Agent(\n    name="new",\n    instructions="N.",\n    model="m",\n)' in grown["m.py"]
    assert edited(grown, request("remove-agent", "new")) == files


@pytest.mark.parametrize(
    ("paths", "skipped"), [((), ["app/adk.py", "run.py"]), (("app",), ["app/adk.py", "app/other.py"])]
)
def test_a_broken_file_that_may_hide_an_agent_is_reported(paths, skipped):
    files = {"run.py": "from agents import Runner\n(", "app/adk.py": "import google.adk\n(", "app/other.py": "("}
    assert [entry.file for entry in discover(Files.of(files), Settings(paths=paths)).skipped] == skipped


def test_an_agent_of_another_framework_outlives_its_only_user():
    other = 'import pydantic_ai\nwriter = pydantic_ai.Agent("test")\ndef text(c, a):\n    return f"B {writer.name}."\n'
    files = {"m.py": other + (AB % ", handoffs=[b]").replace('"B."', "text")}
    assert names(edited(files, request("remove-agent", "b"))) == ["a", "writer"]
