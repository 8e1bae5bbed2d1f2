import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from benchmarks.sweep import sweep
from sgpo_compiler import Files, discover, feasible
from tests.compiler.crews import AGENTS, CREW, NEWSROOM, SCRIPT, TASKS
from tests.compiler.edits import edited, kinds, refused, replaced, request, source
from tests.compiler.test_properties import assert_quirks_kept, quick, quirks, texts, with_quirks


def read(files):
    return discover(Files.of(files))


def loaded(files, path):
    return YAML(typ="safe").load(files[path])


def test_agents_take_their_method_names_and_their_backstories():
    graph = read(NEWSROOM)
    assert [(agent.id, agent.file, agent.instruction_file) for agent in graph.agents] == [
        (name, CREW, AGENTS) for name in ("reporter", "writer", "editor")
    ]
    reporter = graph.agent("reporter")
    assert reporter.instruction == "You cover {topic} for a daily paper and check every claim. You never guess."
    assert reporter.description == "Reporter: Find the facts"
    assert graph.edges == (("reporter", "writer"), ("writer", "editor"))
    assert graph.agent("writer").outputs == ("title",)
    assert graph.faults == ()


@pytest.mark.parametrize("files", [NEWSROOM, SCRIPT])
@pytest.mark.slow
def test_every_feasible_request_works(files):
    assert {"structure-add-agent", "structure-remove-agent", "structure-route", "pair-align"} <= set(
        sweep(Files.of(files))
    )


def test_a_rewrite_changes_only_the_words_that_differ():
    text = "You cover {topic} for a weekly paper and check every claim. You never guess."
    result = edited(NEWSROOM, request("rewrite", "reporter", instructions={"reporter": text}))
    assert result == replaced(NEWSROOM, ("daily", "weekly"))


def test_long_text_in_a_folded_block_is_wrapped():
    result = edited(NEWSROOM, request("add-rule", "reporter", rule="Name your source. " * 20))
    assert max(map(len, result[AGENTS].splitlines())) <= 100
    assert "backstory: >" in result[AGENTS]


def test_inputs_stay_inputs_and_other_braces_become_none():
    assert read(NEWSROOM).agent("writer").placeholders == ("due_date",)
    result = edited(NEWSROOM, request("rewrite", "writer", instructions={"writer": "By {due_date}, write {a-b}."}))
    result = edited(result, request("examples", "writer", examples=[{"input": "{due_date}", "output": "{x}"}]))
    backstory = loaded(result, AGENTS)["writer"]["backstory"]
    assert backstory.startswith("By {due-date}, write { a-b}.")
    assert "Input: { due_date}\nReply: { x}" in backstory


def test_a_keyword_beats_the_yaml_entry():
    files = replaced(NEWSROOM, ('["writer"])', '["writer"], backstory="In code.")'))
    writer = read(files).agent("writer")
    assert (writer.instruction, writer.instruction_file) == ("In code.", CREW)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (('["writer"])', '["author"])'), "no YAML entry"),
        (("  backstory: |\n", "  story: |\n"), "no backstory"),
        (('return Agent(config=self.agents_config["writer"])',
          'w = Agent(config=self.agents_config["writer"])\n        w.backstory = "x"'), "overwritten"),
    ],
)  # fmt: skip
def test_what_cannot_be_edited_says_why(change, reason):
    writer = read(replaced(NEWSROOM, change)).agent("writer")
    assert not writer.editable
    assert reason in writer.reason


def test_yaml_that_does_not_parse_is_reported():
    graph = read({**NEWSROOM, AGENTS: "writer: [\n"})
    assert [skipped.file for skipped in graph.skipped] == [AGENTS]
    assert not any(agent.editable for agent in graph.agents)


def test_align_extends_the_expected_output_or_the_class():
    fields = [{"name": "source", "description": "Who said it"}]
    prose = edited(NEWSROOM, request("align", "reporter", "writer", fields=fields))
    assert loaded(prose, TASKS)["research_task"]["expected_output"].endswith("State `source` (str): Who said it.\n")
    assert read(prose).agent("reporter").outputs == ("source",)
    typed = edited(NEWSROOM, request("align", "writer", "editor", fields=fields))
    assert "    title: str\n    source: str\n" in typed[CREW]
    assert typed[TASKS] == NEWSROOM[TASKS]


def test_a_route_is_a_context_entry():
    joined = edited(NEWSROOM, request("route", "reporter", "editor", connect=True))
    assert joined == replaced(NEWSROOM, ("    - write\n", "    - write\n    - research\n"))
    assert edited(joined, request("route", "reporter", "editor", connect=False)) == NEWSROOM
    assert "context=[look, choose]" in edited(SCRIPT, request("route", "scout", "clerk", connect=True))["script.py"]


def test_the_order_of_tasks_is_no_route_to_change():
    assert "order of the crew's tasks" in str(refused(NEWSROOM, request("route", "reporter", "writer", connect=False)))
    assert "cannot be routed" in str(refused(NEWSROOM, request("route", "editor", "reporter", connect=True)))


def test_a_new_agent_gets_a_task_in_its_place_and_takes_over_the_context():
    result = edited(NEWSROOM, request("add-agent", "checker", instruction="Check it.", after="writer"))
    assert set(read(result).edges) == {("reporter", "writer"), ("writer", "checker"), ("checker", "editor")}
    assert loaded(result, AGENTS)["checker"]["backstory"] == "Check it.\n"
    assert loaded(result, TASKS)["edit"]["context"] == ["checker_task"]
    assert "agent=self.checker(),\n            context=[self.write()]," in result[CREW]


def test_a_crew_that_is_started_in_a_function_can_be_rewired():
    head, crew = SCRIPT["script.py"].split("crew = ")
    files = {"script.py": f"{head}def main():\n    return {crew}"}
    result = edited(files, request("add-agent", "checker", instruction="Check it.", before="clerk"))
    assert ("judge", "checker") in read(result).edges
    assert edited(result, request("remove-agent", "checker")) == files


def test_a_removed_agent_takes_its_task_entries_class_and_import_along():
    result = edited(NEWSROOM, request("remove-agent", "writer"))
    assert read(result).edges == (("reporter", "editor"),)
    assert not any(word in "".join(result.values()) for word in ("write", "Draft", "pydantic"))
    assert loaded(result, TASKS)["edit"]["context"] == ["research"]
    assert "# Has the last word." in result[AGENTS]


@pytest.mark.parametrize(
    "user",
    [
        {TASKS: NEWSROOM[TASKS] + "\nunused:\n  agent: writer\n"},
        {"news/main.py": "from news.crew import Newsroom\n\nNewsroom().writer()\n"},
    ],
)
def test_an_agent_that_is_named_elsewhere_stays(user):
    assert f"{next(iter(user))} uses it" in str(refused({**NEWSROOM, **user}, request("remove-agent", "writer")))


def test_the_checker_guards_the_model_the_tasks_and_a_new_agent():
    rule = request("rewrite", "reporter")
    reworded = replaced(NEWSROOM, ("daily", "weekly"))
    assert "protected" in kinds(NEWSROOM, replaced(reworded, ("gpt-4o-mini", "gpt-4o")), rule)
    assert kinds(NEWSROOM, replaced(reworded, ("Edit the story", "Skip the story")), rule) == {"extra-target"}
    add = request("add-agent", "checker", instruction="Check it.", after="editor")
    armed = replaced(edited(NEWSROOM, add), ("checker:\n", "checker:\n  allow_code_execution: true\n"))
    assert kinds(NEWSROOM, armed, add) == {"extra-target"}


FACTORIES = {
    "parts.py": source("""
        from crewai import Agent, Task

        class Parts:
            def guide(self):
                return Agent(role="Guide", goal="Show", backstory="You know the town.")

            def cook(self):
                return Agent(role="Cook", goal="Feed", backstory="You know the food.")

            def job(self, agent, what):
                return Task(description=what, expected_output="A list.", agent=agent)
    """),
    "main.py": source("""
        from crewai import Crew
        from parts import Parts

        parts = Parts()
        first = parts.job(parts.guide(), "Walk.")
        second = parts.job(parts.cook(), "Eat.")
        Crew(tasks=[first, second]).kickoff()
    """),
}


def test_a_crew_from_factories_is_read_and_keeps_its_structure():
    graph = read(FACTORIES)
    assert graph.edges == (("guide", "cook"),)
    assert not any(request.category.startswith("structure") for request in feasible(graph))
    assert sweep(Files.of(FACTORIES))["single-rewrite"] == 2


PLACES = [(NEWSROOM, "reporter"), (NEWSROOM, "writer"), (NEWSROOM, "editor"), (SCRIPT, "scout"), (SCRIPT, "clerk")]


@settings(quick, max_examples=8)
@given(texts, quirks, st.sampled_from(PLACES))
def test_any_text_makes_an_agent_whose_removal_restores_the_bytes(text, chosen, place):
    files = with_quirks(place[0], chosen - {"tabs"} if AGENTS in place[0] else chosen)
    grown = edited(files, request("add-agent", "new", instruction=text, description=text, after=place[1]))
    assert read(grown).agent("new").instruction == text.strip()
    assert_quirks_kept({path: old for path, old in files.items() if old.strip("\ufeff")}, grown)
    assert edited(grown, request("remove-agent", "new")) == files


@settings(quick, max_examples=8)
@given(texts, quirks, st.sampled_from(["reporter", "writer", "editor"]))
def test_any_text_is_one_backstory(text, chosen, agent):
    files = with_quirks(NEWSROOM, chosen - {"tabs"})
    text = "".join(f"{{{name}}} " for name in read(files).agent(agent).placeholders) + text
    result = edited(files, request("rewrite", agent, instructions={agent: text}))
    assert read(result).agent(agent).instruction == text.strip()
    assert_quirks_kept(files, result)
