from dataclasses import replace

import pytest
from hypothesis import given, settings

from benchmarks.sweep import UNCAPPED, sweep
from sgpo_compiler import Constructor, Files, discover
from tests.compiler.edits import edited, kinds, replaced, request, source
from tests.compiler.test_properties import assert_quirks_kept, quick, quirks, texts, with_quirks

HOME = {
    "kit/__init__.py": "from .bots import Bot, crew\n",
    "kit/bots.py": source("""
        from dataclasses import dataclass, field


        @dataclass
        class Bot:
            title: str
            brief: str
            retries: int
            llm: str = "small"
            skills: list = field(default_factory=list)
            helpers: list = field(default_factory=list)
            returns: type = str


        def crew(goal, *, members):
            return goal, members
    """),
    "app.py": source("""
        from dataclasses import dataclass

        from kit import Bot, crew


        @dataclass
        class Idea:
            text: str


        CHECK = "Check {topic}. Be strict."

        checker = Bot("checker", CHECK, retries=1, skills=[print])
        thinker = Bot(title="thinker", brief="Think. Write.", retries=2, llm="big", helpers=[checker], returns=Idea)
        team = crew("Lead them. Decide.", members=[thinker])
    """),
}
BOT = Constructor(
    ("kit.Bot",), ("brief",), name="title", routes="helpers", tools="skills", output_type="returns", model=("llm",)
)
MAPPED = replace(UNCAPPED, constructors=(BOT, Constructor(("crew",), ("goal",), routes="members")))


def graph_of(files, *tables):
    return discover(Files.of(files), replace(UNCAPPED, constructors=tables) if tables else MAPPED)


def test_parameters_are_mapped_and_routes_cross_tables():
    graph = graph_of(HOME)
    assert graph.edges == (("thinker", "checker"), ("team", "thinker"))
    assert (graph.agent("checker").tools, graph.agent("checker").placeholders) == (("print",), ("topic",))
    assert graph.agent("thinker").outputs == ("text",)
    assert discover(Files.of(HOME)).agents == ()


@pytest.mark.slow
def test_every_feasible_request_works():
    tried = sweep(Files.of(HOME), MAPPED)
    assert (tried["structure-add-agent"], tried["structure-remove-agent"], tried["pair-align"]) == (3, 2, 2)


def test_a_new_agent_gets_required_arguments_and_the_classs_escapes():
    grown = edited(HOME, request("add-agent", "judge", instruction='Say {"ok": 1}', after="thinker"), MAPPED)
    scope = {}
    exec(grown["kit/bots.py"] + grown["app.py"].replace("from kit import Bot, crew", ""), scope)
    judge = scope["thinker"].helpers[1]
    assert (judge.title, judge.brief.format(), judge.retries, judge.llm) == ("judge", 'Say {"ok": 1}', 2, "big")


def test_a_required_list_stays_when_its_last_route_goes():
    cut = edited(HOME, request("route", "team", "thinker", connect=False), MAPPED)
    assert cut == replaced(HOME, ("members=[thinker]", "members=[]"))


def test_the_model_is_protected():
    head = replaced(HOME, ("Think. Write.", "Think."), ('llm="big"', 'llm="huge"'))
    assert "protected" in kinds(HOME, head, request("rewrite", "thinker"), MAPPED)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("m.Bot", "class Bot:\n    def __init__(self, prompt): ...\na = Bot('Work.')"),
        ("Bot.make", "class Bot:\n    @classmethod\n    def make(cls, prompt): ...\na = Bot.make('Work.')"),
        ("Bot", "class Bot: ...\nclass Sub(Bot): ...\na = Sub(prompt='Work.')"),
        ("botkit.Bot", "from botkit.inner import Bot as B\na = B(prompt='Work.')"),
        ("botkit.Bot", "import botkit\nfrom other import Bot\na = botkit.Bot(prompt='Work.')\nb = Bot(prompt='No.')"),
        ("make", "from agents import Agent\ndef make(prompt):\n return Agent('a', prompt)\na = make('Work.')"),
    ],
)
def test_ways_to_name_and_call_a_constructor(name, code):
    graph = graph_of(
        {"m.py": code.replace("'a', prompt", "'a', instructions=prompt")}, Constructor((name,), ("prompt",))
    )
    assert [(a.id, a.instruction, a.dialect) for a in graph.agents] == [("a", "Work.", "constructors")]


def test_a_table_that_finds_nothing_is_reported():
    [absent] = graph_of(HOME, replace(BOT, callables=("other.Bot",))).skipped
    assert (absent.file, absent.reason[:7]) == ("harness.constructors:other.Bot", "Nothing")
    [misspelled] = graph_of(HOME, replace(BOT, instruction=("breif",))).skipped
    assert "Did you mean 'brief'" in misspelled.reason


@settings(quick, max_examples=20)
@given(texts, quirks)
@pytest.mark.slow
def test_any_agent_comes_and_goes_without_a_trace(text, chosen):
    files = with_quirks(HOME, chosen)
    grown = edited(files, request("add-agent", "new", instruction=text, after="thinker", before="checker"), MAPPED)
    assert_quirks_kept(files, grown)
    assert edited(grown, request("remove-agent", "new"), MAPPED) == files
