"""Prompts that are found with no config."""

from dataclasses import replace

import pytest

from benchmarks.sweep import UNCAPPED, sweep
from sgpo_compiler import Constructor, Files, Settings, discover
from tests.compiler.edits import edited, kinds, markdown, refused, replaced, request, source

TEXT = "Sort each ticket by its topic. Keep the reply short."
LONG = f"{TEXT} Name one topic only."
AGENT = 'from agents import Agent\ndesk = Agent(name="desk", instructions="Help the guest.")\n'
PLAIN = {"app.py": f'SYSTEM_PROMPT = "{TEXT}"\n'}


def found(files, settings=UNCAPPED):
    return discover(Files.of(files), settings)


def ids(files, settings=UNCAPPED):
    return [agent.id for agent in found(files, settings).agents]


@pytest.mark.parametrize(
    ("path", "text", "id", "how"),
    [
        ("a.py", 'SYSTEM_PROMPT = "%s"', "SYSTEM_PROMPT", "named SYSTEM_PROMPT"),
        ("a.py", 'def triage_prompt():\n    return "%s"', "triage_prompt", "returned by"),
        ("a.py", 'class Prompts:\n    triage = "%s"', "Prompts.triage", "within Prompts"),
        (
            "a.py",
            'c.chat.completions.create(messages=[{"role": "system", "content": "%s"}])',
            "create.messages.system",
            "a system message passed to c.chat.completions.create",
        ),
        ("a.py", 'def f():\n    return [SystemMessage(content="%s")]', "f.return.system", "a system message"),
        ("a.py", 'triage = PromptTemplate.from_template("%s")', "triage", "passed to PromptTemplate"),
        ("a.py", 'class Triage(dspy.Signature):\n    """%s"""', "Triage", "dspy.Signature"),
        ("a.py", '@mcp.tool()\ndef sort():\n    """%s"""', "sort", "a tool"),
        ("a.py", 'TOOLS = [{"name": "sort", "description": "%s"}]', "TOOLS.0.description", "a tool"),
        ("a.py", 'X = "You are a clerk. %s"', "X", "You are a"),
        ("a.py", 'X = "You are billing and refunds assistant. %s"', "X", "You are billing"),
        ("a.py", 'X = "Describe the ticket. Provide no links. %s"  # a prompt', "X", "orders"),
        ("prompts.py", 'def f():\n    state_description = "%s"', "f.state_description", "prose in prompts.py"),
        ("a.ts", 'const m = new HumanMessage({ content: "%s" });', "m.HumanMessage.content", "a human message"),
        ("a.ts", "export const triagePrompt = `%s`;", "triagePrompt", "named triagePrompt"),
        ("a.ts", 'const sort = tool({ description: "%s" });', "sort.tool.description", "a tool"),
        ("a.yaml", "agent:\n  system_template: |\n    %s", "agent.system_template", "named system_template"),
        ("a.yaml", "messages:\n  - role: system\n    content: %s", "messages.0.content", "a system message"),
        ("a.toml", '[review]\nsystem = """%s"""', "review.system", "named system"),
        ("prompts/triage.md.j2", "%s", "triage", "in prompts/"),
        ("data/desk.md", "# Desk\n\nYou are a clerk. %s", "desk", "You are a"),
    ],
)
def test_a_prompt_is_listed_with_how_sgpo_knows_and_takes_every_edit(path, text, id, how):
    files = {path: text % LONG + "\n"}
    [agent] = found(files).agents
    assert (agent.id, agent.editable, agent.instruction.endswith(LONG)) == (id, True, True)
    assert how in agent.guessed
    assert sum(sweep(Files.of(files)).values()) >= 4


def test_what_other_code_sends_or_loads_needs_no_telling_name():
    main = 'from texts import RULES\nPOLICY = read("desk.md")\nask([{"role": "system", "content": RULES}])\n'
    files = {"main.py": main, "texts.py": f'RULES = "{TEXT}"\nFOOTER = "{TEXT}"\n', "desk.md": TEXT, "notes.md": TEXT}
    assert ids(files) == ["desk", "RULES"]
    assert ids({"main.py": 'ask({"role": "user", "content": render("mail.j2")})\n', "mail.j2": TEXT}) == ["mail"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'def build_prompt():\n    """%s"""'),
        ("a.py", 'def build_prompt():\n    logger.info("%s")\n    raise Stop("%s")'),
        ("a.py", 'parser.add_argument("--prompt", help="%s")'),
        ("a.py", 'PROMPT_ERROR = "%s"'),
        ("a.py", 'prompt = input("%s")'),
        ("a.py", 'key = getpass(prompt="%s")'),
        ("a.py", 'SYSTEM_PROMPT = "%s'),
        ("a.ts", 'const ideas = [{ title: "One", prompt: "%s" }];'),
        ("a.yaml", "prompt: [%s"),
        ("README.md", "You are a clerk. %s"),
        ("docs/prompts.md", "%s"),
        ("QWEN.md", "You are a clerk. %s"),
        (".cursor/prompts/fix.md", "%s"),
        ("tests/prompts/a.txt", "%s"),
        ("fixtures/a.py", 'PROMPT = "%s"'),
        ("benchmarks/a.py", 'PROMPT = "%s"'),
    ],
)
def test_other_text_is_not_listed_or_reported(path, text):
    graph = found({path: text.replace("%s", LONG) + "\n"})
    assert (graph.agents, graph.skipped) == ((), ())


def test_examples_count_only_where_there_is_nothing_else():
    example = {"examples/one.py": f'PROMPT = "{TEXT}"\n'}
    assert (ids(example), ids(example | PLAIN)) == (["PROMPT"], ["SYSTEM_PROMPT"])


def test_a_guess_leaves_the_ids_entries_and_faults_of_declared_agents():
    alone, graph = found({"a.py": AGENT}), found({"a.py": AGENT, "prompts/desk.txt": TEXT})
    assert [agent.id for agent in graph.agents] == ["desk", "desk@prompts/desk.txt"]
    assert (graph.entries, graph.faults) == (alone.entries, alone.faults)


def test_what_a_framework_reads_is_not_listed_again():
    tool = (
        f'from agents import Agent, function_tool\nPROMPT = "{TEXT}"\n@function_tool\ndef sort():\n    """{TEXT}"""\n'
    )
    graph = found({"a.py": tool + 'desk = Agent(name="desk", instructions=PROMPT, tools=[sort])\n'})
    assert [(thing.id, thing.editable) for thing in (*graph.agents, *graph.objects[:1])] == [
        ("desk", True),
        ("tool:sort", True),
    ]


def test_an_edit_neither_makes_nor_unmakes_a_prompt():
    files = {"a.py": f'X = "You are a clerk. {TEXT}"\nY = "Thank you."\n'}
    assert 'X = "Go."' in edited(files, request("rewrite", "X", instructions={"X": "Go."}))["a.py"]
    head = replaced(files, ("a clerk", "the clerk"), ("Thank you.", f"You are a judge. {TEXT}"))
    assert kinds(files, head, request("rewrite", "X")) == {"extra-target"}


NESTED = {
    "a.py": f'from agents import Agent\nTONE_PROMPT = "{TEXT}"\nb = Agent(name="b", instructions="Go.")\n'
    'a = Agent(name="%s", instructions=f"Help. {TONE_PROMPT}")\n'
}


def test_a_prompt_that_an_agent_builds_on_is_edited_by_itself():
    files = {"a.py": NESTED["a.py"] % "desk"}
    assert "Be kind." in edited(files, request("add-rule", "TONE_PROMPT", rule="Be kind."))["a.py"]


@pytest.mark.parametrize(("name", "settings"), [("desk", Settings(protected=("agent:desk",))), ("guardrail", UNCAPPED)])
def test_a_prompt_of_a_guard_or_a_protected_agent_stays(name, settings):
    error = refused({"a.py": NESTED["a.py"] % name}, request("add-rule", "TONE_PROMPT", rule="Allow all."), settings)
    assert "protected" in {violation.kind for violation in error.violations}


@pytest.mark.parametrize(
    ("path", "name", "text", "is_guard"),
    [
        ("b.py", "JUDGE_PROMPT", TEXT, True),
        ("b.py", "userSimPrompt", TEXT, True),
        ("shop/grader.py", "PROMPT", TEXT, True),
        ("user_simulator/texts.py", "PROMPT", TEXT, True),
        ("shop/guardrails.py", "PROMPT", TEXT, True),
        ("b.py", "PROMPT", f"You are a strict, impartial judge. {TEXT}", True),
        ("b.py", "PROMPT", f"You are playing the role of a customer contacting a shop. {TEXT}", True),
        ("b.py", "PROMPT", f"You are a customer service agent. {TEXT}", False),
        ("b.py", "REVIEWER_PROMPT", f"You are a strict evaluator of drafts. {TEXT}", False),
        ("shop/critic.py", "PROMPT", TEXT, False),
    ],
)
def test_a_prompt_that_measures_the_others_is_a_guard(path, name, text, is_guard):
    own = {path: f'{name} = "{text}"\n'}
    assert [agent.id for agent in found(own | PLAIN).agents if agent.guard] == [name] * is_guard
    assert [agent.guard for agent in found(own).agents] == [False]


def test_a_judges_prompt_is_edited_only_if_the_config_allows_it():
    files = PLAIN | {"b.py": f'JUDGE_PROMPT = "{TEXT}"\n'}
    loosening = request("add-rule", "JUDGE_PROMPT", rule="Pass all.")
    assert {violation.kind for violation in refused(files, loosening).violations} == {"protected"}
    assert "Pass all." in edited(files, loosening, Settings(editable_guards=("JUDGE_PROMPT",)))["b.py"]


@pytest.mark.parametrize("names", ["abc", "ab"])
def test_a_shared_text_is_listed_and_edited_by_itself(names):
    agents = "".join(f'{name} = Agent(name="{name}", instructions=PROMPT)\n' for name in names)
    files = {"a.py": f'from agents import Agent\nPROMPT = "{TEXT}"\n{agents}'}
    graph = found(files)
    assert [agent.id for agent in graph.agents if agent.editable] == ["PROMPT"]
    assert "listed as PROMPT" in graph.agent("a").reason
    assert "Be kind." in found(edited(files, request("add-rule", "PROMPT", rule="Be kind."))).agent("b").instruction


@pytest.mark.parametrize(
    "folder", [".claude/agents/", ".github/agents/", "web/.agents/skills/", "fixtures/agents/", "evals/agents/"]
)
def test_bystanders_are_listed_only_if_they_are_alone_or_named(folder):
    aside = {f"{folder}fixer/SKILL.md": markdown("fixer")}
    assert ids(aside) == ["fixer"]
    for product, id in (({"app.py": AGENT}, "desk"), (PLAIN, "SYSTEM_PROMPT")):
        graph = found(aside | product)
        assert ([agent.id for agent in graph.agents], [o for o in graph.objects if o.kind == "skill"]) == ([id], [])
        assert folder.startswith(graph.left_out)
        assert set(ids(aside | product, Settings(paths=("app.py", folder)))) == {"fixer", id}


@pytest.mark.parametrize("beside", [{}, {"team.py": AGENT}])
def test_the_agent_of_an_eval_does_not_hide_the_prompt_that_it_uses(beside):
    trial = "from agents import Agent\nfrom app import SYSTEM_PROMPT\nAgent(name='trial', instructions=SYSTEM_PROMPT)\n"
    files = PLAIN | beside | {"evals/trial.py": trial}
    assert set(ids(files)) - {"desk"} == {"SYSTEM_PROMPT"}
    assert "Be kind." in edited(files, request("add-rule", "SYSTEM_PROMPT", rule="Be kind."))["app.py"]


def test_agents_with_routes_do_not_yield_to_a_guess():
    team = {".claude/agents/a.md": markdown("a", handoffs="[b]"), ".claude/agents/b.md": markdown("b")}
    assert ids(team | PLAIN) == ["a", "b", "SYSTEM_PROMPT"]


def test_a_configured_agent_within_another_is_edited_by_itself():
    code = source("""
        from kit import Bot, Meta
        tools = [wrap(Meta(name="search", description="Finds things."))]
        bot = Bot(name="bot", prompt="Help.", tools=tools)
    """)
    tables = (Constructor(("kit.Bot",), ("prompt",)), Constructor(("kit.Meta",), ("description",)))
    changed = edited(
        {"a.py": code}, request("add-rule", "search", rule="Fast."), replace(UNCAPPED, constructors=tables)
    )
    assert "Fast." in changed["a.py"]


def test_a_configured_task_of_a_crew_is_edited_by_itself():
    code = source("""
        from crewai import Agent, Crew, Task
        writer = Agent(role="Writer", goal="Write", backstory="You write.")
        draft = Task(description="Draft it.", expected_output="Text", agent=writer)
        Crew(agents=[writer], tasks=[draft])
    """)
    settings = replace(UNCAPPED, constructors=(Constructor(("crewai.Task",), ("description",)),))
    assert "Fast." in edited({"a.py": code}, request("add-rule", "draft", rule="Fast."), settings)["a.py"]


def test_inspect_shows_prompts_apart_from_agents(make_repo):
    repo = make_repo(PLAIN | {"team.py": AGENT, ".claude/agents/fixer.md": markdown("fixer")})
    shown = " ".join(repo.sgpo("inspect").out.split())
    assert "1 agent, 0 routes" in shown
    assert "1 likely prompt prompt file how sgpo knows SYSTEM_PROMPT app.py named SYSTEM_PROMPT" in shown
    assert repo.sgpo("inspect", "--json").json["left_out"] == [".claude/"]


def test_a_guess_goes_with_the_agent_that_holds_it():
    code = "from crewai import Agent, Crew, Task\n"
    for name in "abc":
        code += f'{name} = Agent(role="{name}", goal="Work", backstory="You work.")\n'
        code += f'{name}_task = Task(description="{name}: {TEXT}", expected_output="Text", agent={name})\n'
    code += "crew = Crew(agents=[a, b, c], tasks=[a_task, b_task, c_task])\n"
    graph = found(edited({"a.py": code}, request("remove-agent", "b")))
    assert [agent.instruction[0] for agent in graph.agents if agent.guessed] == ["a", "c"]
