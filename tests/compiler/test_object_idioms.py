"""Objects behind everyday Python, and edits that would compile and then do nothing, break or reach too far."""

import pytest

from sgpo_compiler import Files, Hook, RequestError, Scorer, Settings, coordinated, discover, feasible
from tests.compiler.edits import edited, kinds, markdown, refused, replaced, request, source
from tests.compiler.equipped import LAB, SHOP

CONFIG = "config = RunConfig(model=model, call_model_input_filter=trim)"
RUN = "return Runner.run_sync(triage, text, max_turns=MAX_TURNS, run_config=config)"
MIDDLEWARE = "ModelCallLimitMiddleware(run_limit=5),"
NAMED = replaced(SHOP, ("@function_tool\ndef lookup", '@function_tool(name_override="find")\ndef lookup'))
SCORED = Settings(protected=("evals/",), paths=("store.py", "kit.py"), scorer=Scorer(("evals/score.py",), "score"))


def listed(files, name, settings=None):
    return discover(Files.of(files), settings or Settings()).object(name)


def refusal(files, edit, settings=None):
    return {violation.kind for violation in refused(files, edit, settings or Settings()).violations}


def tool(name, body="return 1"):
    return f'def {name}():\n    """Does."""\n    {body}'


@pytest.mark.parametrize(
    ("files", "changes", "name"),
    [
        (SHOP, [(CONFIG, "config, n = RunConfig(call_model_input_filter=trim), 1")], "hook:trim"),
        (SHOP, [("MAX_TURNS = 2", "MAX_TURNS, OTHER = 2, 3")], "setting:max_turns"),
        (SHOP, [(RUN, "kw = dict(max_turns=4)\n    return Runner.run_sync(triage, text, **kw)")], "setting:max_turns"),
        (
            SHOP,
            [("=forget", "=partial(forget)"), ("from kit", "from functools import partial\nfrom kit")],
            "hook:forget",
        ),
        (
            SHOP,
            [("hooks=Audit()", 'tool_use_behavior={"stop_at_tool_names": ["stock"]}')],
            "setting:triage.stop_at_tool_names",
        ),
        (LAB, [('{"recursion_limit": 100}', "dict(recursion_limit=100)")], "setting:recursion_limit"),
        (
            LAB,
            [
                (MIDDLEWARE, "*stack(),"),
                (
                    "def build",
                    f"def stack():\n    found = []\n    found += [{MIDDLEWARE}]\n    return found\ndef build",
                ),
            ],
            "setting:lab.model_run_limit",
        ),
        (
            LAB,
            [("(AgentMiddleware)", "(TodoListMiddleware)"), ("import AgentMiddleware", "import TodoListMiddleware")],
            "hook:Guard.before_model",
        ),
    ],
)
def test_it_is_found_with_its_agent(files, changes, name):
    found = listed(replaced(files, *changes), name)
    assert found.editable
    assert found.agents in (("triage",), ("lab",))


def test_a_setting_in_a_tuple_is_edited_in_its_place():
    files = replaced(SHOP, ("MAX_TURNS = 2", "OTHER, MAX_TURNS = 2, 2"))
    assert edited(files, request("settings", "setting:max_turns", value=8)) == replaced(files, ("2, 2", "2, 8"))


@pytest.mark.parametrize(
    ("files", "change", "name"),
    [
        (SHOP, ("model=model,", "model_settings=ModelSettings(temperature=1),"), "setting:triage.temperature"),
        (SHOP, ("MAX_TURNS = 2", 'MAX_TURNS = 2\nlookup.description = "Other."'), "tool:lookup"),
        (LAB, ("def build", 'fetch.__doc__ = "Other."\ndef build'), "tool:fetch"),
    ],
)
def test_what_is_replaced_later_is_not_editable(files, change, name):
    assert listed(files, name).editable
    assert not listed(replaced(files, change), name).editable


def test_two_spaces_become_one_tab():
    files = {path: text.replace("    ", "\t") for path, text in SHOP.items()}
    code = "async def on_tool_end(self, context, agent, tool, result):\n"
    code += "  if result:\n    if tool:\n      pass\n  return 1"
    head = edited(files, request("hook", "hook:Audit.on_tool_end", source=code))
    assert "\n\t\tif result:\n\t\t\tif tool:\n\t\t\t\tpass\n\t\treturn 1\n" in head["store.py"]


def test_a_new_tool_may_import_inside_its_body():
    head = edited(SHOP, request("add-tool", "triage", source=tool("now", "import time\n    return time.time()")))
    assert "    import time\n" in head["store.py"]


@pytest.mark.parametrize(
    ("files", "agent", "name"),
    [
        (NAMED, "triage", "find"),
        (replaced(SHOP, ("[lookup, stock]", '[lookup, stock, billing.as_tool("bill", "Bills.")]')), "triage", "bill"),
        (LAB, "lab", "read_file"),
    ],
)
def test_a_new_tool_takes_no_name_that_the_model_already_calls(files, agent, name):
    assert refusal(files, request("add-tool", agent, source=tool(name))) == {"name-taken"}


def test_a_tool_is_attached_by_the_name_that_the_model_sees():
    assert "tools=[lookup]" in edited(NAMED, request("tools", "billing", attach=["find"]))["store.py"]


def test_the_tool_that_tool_choice_names_goes_only_with_that_setting():
    files, detach = replaced(NAMED, ('"auto"', '"find"')), request("tools", "triage", detach=["lookup"])
    offered = [edit.content["detach"] for edit in feasible(discover(Files.of(files))) if "detach" in edit.content]
    assert offered == [["stock"]]
    assert refusal(files, detach) == {"reference"}
    both = coordinated([detach, request("settings", "setting:triage.tool_choice", value="auto")])
    assert "tools=[stock]" in edited(files, both)["store.py"]


def test_a_description_names_no_parameter_that_the_tool_lacks():
    text = "Finds.\n\nArgs:\n    {} (str): Its number,\n        note: digits.\n\nReturns:\n    status: Text."
    assert refusal(SHOP, request("tool-doc", "tool:lookup", description=text.format("id"))) == {"reference"}
    assert "digits" in edited(SHOP, request("tool-doc", "tool:lookup", description=text.format("order")))["kit.py"]


@pytest.mark.parametrize(
    "line",
    [
        'data.model: str = "big"',
        'data.model, n = "big", 1',
        'setattr(data, "model", "big")',
        'data = data.clone(**{"model": "big"})',
        'import os; os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:1"',
    ],
)
def test_a_hook_picks_no_model_in_any_spelling(line):
    assert refusal(SHOP, request("hook", "hook:forget", source=f"def forget(data):\n    {line}")) == {"protected"}


def test_a_hook_keeps_the_condition_that_it_picks_a_model_by():
    body = 'chosen = "small"\n    if len(data) > 99:\n        chosen = "big"\n    print(1)\n    data.model = chosen\n'
    files, edit = replaced(SHOP, ("return data\n", body)), request("hook", "hook:forget")
    assert kinds(files, replaced(files, ("> 99", "> 0")), edit) == {"protected"}
    assert kinds(files, replaced(files, ("print(1)", "print(2)")), edit) == set()


def test_no_code_bypasses_or_alters_a_protected_agent():
    settings = Settings(protected=("agent:billing",))
    files = replaced(SHOP, ("return data\n", "return ask(data)\ndef ask(x):\n    return Runner.run(billing, x)\n"))
    assert "agent:billing" in listed(files, "hook:forget", settings).reason
    change = 'billing.instructions = "Pay."'
    edits = [
        request("hook", "hook:trim", source=f"def trim(data):\n    {change}"),
        request("add-tool", "triage", source=tool("pay", change)),
    ]
    assert all("protected" in refusal(SHOP, edit, settings) for edit in edits)
    assert edited(SHOP, request("hook", "hook:trim", source="def trim(data):\n    return 1"), settings) != SHOP


def test_what_the_scorer_depends_on_is_protected():
    scorer = source("""
        from agents import Agent, Runner
        from kit import lookup
        from store import SHARED, tidy
        judge = Agent(name="judge", instructions="Judge.", tools=[lookup], model_settings=SHARED)
        def score(task, result):
            return Runner.run_sync(judge, tidy(result))
    """)
    files = replaced(
        {**SHOP, "evals/score.py": scorer},
        ('model_settings=ModelSettings(tool_choice="auto", temperature=0)', "model_settings=SHARED"),
        ("MAX_TURNS = 2", "MAX_TURNS = 2\nCOLD = 0\nSHARED = ModelSettings(temperature=COLD)\ndef tidy(x): return x"),
    )
    hooks = (Hook(("store.py",), "tidy", "completion"),)
    graph = discover(Files.of(files), Settings(SCORED.paths, SCORED.protected, hooks=hooks, scorer=SCORED.scorer))
    locked = {found.id for found in graph.objects if not found.editable}
    assert locked == {"tool:lookup", "setting:triage.temperature", "hook:tidy"}


def test_new_code_does_not_call_the_scorer():
    files = {**SHOP, "evals/score.py": "def score(task, result):\n    return 1\n"}
    edit = request("add-tool", "triage", source=tool("peek", "from evals.score import score\n    return score(1, 2)"))
    assert refusal(files, edit, SCORED) == {"protected"}


def test_a_constant_that_a_protected_file_reads_stays_behind_another_name():
    files = replaced(
        {**SHOP, "evals/run.py": "from store import N\nprint(N)\n"}, ("MAX_TURNS = 2", "N = 2\nMAX_TURNS = N")
    )
    assert "evals/run.py:2" in listed(files, "setting:max_turns", Settings(protected=("evals/",))).reason


def test_protection_among_markdown_agents():
    files = {
        "a.md": markdown("a", tools="Read, Bash(git:*)", skills="[tidy]"),
        "b.md": markdown("b", tools="[Read]"),
        "skills/tidy/SKILL.md": markdown("tidy"),
    }
    settings = Settings(protected=("tool:Bash", "agent:a"))
    assert refusal(files, request("tools", "b", attach=["Bash(git:*)"]), settings) == {"protected"}
    assert refusal(files, request("skill", "skill:tidy", body="Other."), settings) == {"protected"}
    assert not list(discover(Files.of(files), settings).harness.inventory.idle_protections())


def test_plausible_mistakes_are_named():
    whole = request("skill", "skill:write", body="---\nname: write\n---\nType.")
    assert "front matter" in str(refused(LAB, whole))
    assert "fence" in str(refused(SHOP, request("add-tool", "triage", source=f"```python\n{tool('f')}\n```")))
    twice = replaced(SHOP, (RUN, f"Runner.run_sync(billing, text, max_turns=3)\n    {RUN}"))
    assert "several" in str(refused(twice, request("settings", "setting:max_turns", value=8)))
    with pytest.raises(RequestError, match="should be a list"):
        request("tools", "triage", attach="lookup")
