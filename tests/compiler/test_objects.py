"""Finding tools, skills, memory files, hooks and settings, and what protects them."""

import pytest

import sgpo
from sgpo.errors import InputError
from sgpo_compiler import Files, Hook, Settings, discover, feasible, protected_changes
from tests.compiler.edits import DEFAULTS, markdown, refused, replaced, request, source
from tests.compiler.equipped import LAB, SHOP


def objects(files, settings=DEFAULTS):
    return {found.id: found for found in discover(Files.of(files), settings).objects}


def placed(files):
    return {id: (found.coordinate, *found.agents) for id, found in objects(files).items()}


def test_the_agents_sdk_has_objects_on_five_coordinates():
    assert placed(SHOP) == {
        "tool:lookup": ("resources", "triage"),
        "tool:stock": ("resources", "triage"),
        "tool:refund": ("resources",),
        "hook:on_topic": ("action", "triage"),
        "setting:triage.tool_choice": ("action", "triage"),
        "setting:triage.temperature": ("action", "triage"),
        "hook:Audit.on_tool_end": ("observation", "triage"),
        "hook:forget": ("context", "triage"),
        "hook:trim": ("context", "triage"),
        "hook:polite": ("completion", "triage"),
        "setting:max_turns": ("completion", "triage"),
    }
    found = objects(SHOP)
    assert [found[id].text for id in ("tool:stock", "setting:max_turns")] == ["Counts stock.", "2"]
    assert found["setting:triage.tool_choice"].choices == ("auto", "required", "none", "lookup", "stock")


def test_so_has_deepagents():
    assert placed(LAB) == {
        "tool:fetch": ("resources", "lab"),
        "tool:count": ("resources", "editor"),
        "skill:write": ("resources", "lab"),
        "skill:search@skills/user/search/SKILL.md": ("resources", "lab"),
        "skill:search@skills/base/search/SKILL.md": ("resources",),
        "hook:Guard.wrap_tool_call": ("action", "lab"),
        "hook:shorten": ("observation", "lab"),
        "memory:AGENTS.md": ("context", "lab"),
        "hook:Guard.before_model": ("context", "lab"),
        "setting:lab.summary_trigger_tokens": ("context", "lab"),
        "setting:lab.summary_keep_messages": ("context", "lab"),
        "hook:Guard.after_agent": ("completion", "lab"),
        "setting:lab.model_run_limit": ("completion", "lab"),
        "setting:recursion_limit": ("completion", "lab"),
    }


def test_a_skill_that_a_later_source_overrides_is_never_edited():
    shadowed = "search@skills/base/search/SKILL.md"
    for edit in (request("skill", f"skill:{shadowed}", body="New."), request("add-rule", shadowed, rule="New.")):
        assert "skills/user/search/SKILL.md overrides" in str(refused(LAB, edit))


def test_markdown_agents_have_a_turn_limit_skills_and_memory():
    files = {
        ".claude/agents/a.md": markdown("a", maxTurns="4 # few"),
        ".claude/skills/pdf/SKILL.md": markdown("pdf"),
        "CLAUDE.md": "Notes.\n",
        "other/CLAUDE.md": "Notes.\n",
    }
    assert placed(files) == {
        "setting:a.maxTurns": ("completion", "a"),
        "skill:pdf": ("resources",),
        "memory:CLAUDE.md": ("context", "a"),
    }


AGENT = "import os\nfrom agents import *\nfrom agents.extensions import handoff_filters\n{}\na = Agent('a', {})\n{}\n"


@pytest.mark.parametrize(
    ("before", "arguments", "after", "id", "cause"),
    [
        ("", "tools=[WebSearchTool()]", "", "tool:WebSearchTool", "not in this repository"),
        ("@function_tool(use_docstring_info=False)\ndef t():\n    'x'", "tools=[t]", "", "tool:t", "not used"),
        ("@function_tool\ndef t(): return 1", "tools=[t]", "", "tool:t", "one line"),
        ("", "tool_use_behavior=lambda c, r: r", "", "hook:lambda", "lambda"),
        ("@input_guardrail\ndef g(c, a, i):\n    pass", "", "", "hook:g", "Nothing uses"),
        ("", "", "Runner.run(a, '', max_turns=int(os.environ['N']))", "setting:max_turns", "plain literal"),
        (
            "",
            "model_settings=ModelSettings(top_p=1)",
            "a.model_settings.top_p = 0.5",
            "setting:a.top_p",
            "overwritten",
        ),
        (
            "N = 9",
            "model_settings=ModelSettings(max_tokens=N)",
            "Runner.run(a, '', max_turns=N)",
            "setting:max_tokens",
            "both",
        ),
        (
            "b = Agent('b')",
            "handoffs=[handoff(b, input_filter=handoff_filters.remove_all_tools)]",
            "",
            "hook:remove_all_tools",
            "outside",
        ),
        (
            "D = 'Does.'\n@function_tool(description_override=D)\ndef t():\n    pass",
            "instructions=D, tools=[t]",
            "",
            "tool:t",
            "same text",
        ),
    ],
)
def test_what_cannot_be_edited_safely_says_why(before, arguments, after, id, cause):
    found = objects({"app.py": AGENT.format(before, arguments, after)})[id]
    assert not found.editable
    assert cause in found.reason


def test_hooks_are_followed_through_branches_factories_and_later_statements():
    before = source("""
        def make():
            def stop(context, results):
                return results
            return stop
        def vet(c, a, i):
            pass
        if os.environ:
            behaviour = make()
        else:
            behaviour = "run_llm_again"
    """)
    after = "a.input_guardrails.append(InputGuardrail(guardrail_function=vet))"
    files = {"app.py": AGENT.format(before, "tool_use_behavior=behaviour", after)}
    assert placed(files) == {"hook:stop": ("completion", "a"), "hook:vet": ("action", "a")}


def test_models_and_endpoints_are_no_settings():
    arguments = "model='m', model_settings=ModelSettings(extra_body={'model': 'x', 'max_tokens': 1}, timeout=3)"
    assert objects({"app.py": AGENT.format("", arguments, "Runner.run(a, '', run_config=RunConfig(model='n'))")}) == {}


@pytest.mark.parametrize(
    ("files", "protected", "edit", "change"),
    [
        (SHOP, "tool:stock", request("tool-doc", "tool:stock", description="New."), ("Counts stock", "New")),
        (SHOP, "tool:stock", request("tools", "triage", detach=["stock"]), ("return 3", "return 4")),
        (SHOP, "hook:forget", request("hook", "hook:forget", source="def forget(data): 1"), ("return data\n", "1\n")),
        (SHOP, "setting:max_turns", request("settings", "setting:max_turns", value=3), ("TURNS = 2", "TURNS = 3")),
        (LAB, "memory:AGENTS.md", request("skill", "memory:AGENTS.md", body="New."), ("Cite", "Name")),
        (LAB, "skill:write", request("add-rule", "write", rule="New."), ("Write.", "Type.")),
    ],
)
def test_a_protected_object_is_refused_not_offered_and_reported(files, protected, edit, change):
    settings = Settings(protected=(protected,))
    assert {violation.kind for violation in refused(files, edit, settings).violations} == {"protected"}
    offers = feasible(discover(Files.of(files), settings))
    assert not any(protected in offer.targets or edit == offer for offer in offers)
    assert protected in protected_changes(Files.of(files), Files.of(replaced(files, change)), settings)


def test_the_objects_of_a_protected_agent_or_file_are_protected():
    assert [id for id, o in objects(SHOP, Settings(protected=("agent:triage",))).items() if o.editable] == [
        "tool:refund"
    ]
    assert {o.file for o in objects(SHOP, Settings(protected=("store.py",))).values() if o.editable} == {"kit.py"}


def test_a_limit_that_the_scorer_reads_is_not_editable_and_one_that_the_runner_passes_is():
    runner = (
        "from agents import Runner\nfrom store import MAX_TURNS, triage\nRunner.run(triage, '', max_turns=MAX_TURNS)\n"
    )
    scorer = "from store import MAX_TURNS\ndef score(task, result):\n    return result['turns'] < MAX_TURNS\n"
    settings = Settings(protected=("evals/",))
    assert objects({**SHOP, "evals/run.py": runner}, settings)["setting:max_turns"].editable
    assert "evals/score.py:3" in objects({**SHOP, "evals/score.py": scorer}, settings)["setting:max_turns"].reason


@pytest.mark.parametrize(
    ("use", "locked"),
    [
        ("Runner.run(store.triage, '', run_config=RunConfig(call_model_input_filter=store.trim))", []),
        ("recorder = store.Audit()", ["hook:Audit.on_tool_end"]),
        ("verdict = store.polite.guardrail_function(None, None, '')", ["hook:polite"]),
    ],
)
def test_a_hook_that_the_evaluation_runs_itself_is_not_editable(use, locked):
    files = {**SHOP, "evals/run.py": f"from agents import RunConfig, Runner\nimport store\n{use}\n"}
    assert [id for id, found in objects(files, Settings(protected=("evals/",))).items() if not found.editable] == locked


def test_code_outside_the_harness_is_editable_only_once_declared():
    files = {
        "app/a.py": AGENT.format("from lib import stop", "tool_use_behavior=stop", ""),
        "lib.py": "def stop(): ...",
    }
    assert "outside harness.paths" in objects(files, Settings(paths=("app",)))["hook:stop"].reason
    declared = Settings(paths=("app",), hooks=(Hook(("lib.py",), "stop", "completion"),))
    assert objects(files, declared)["hook:stop"].editable


def test_a_misspelt_protection_is_reported():
    [skipped] = discover(Files.of(SHOP), Settings(protected=("hook:polit", "tool:stock"))).skipped
    assert "Did you mean 'hook:polite'" in skipped.reason


def test_a_declared_hook_takes_the_coordinate_that_it_is_given():
    hooks = (Hook(("store.py",), "forget", "action"), Hook(("store.py",), "Audit.report", "context", "r", ("billing",)))
    found = objects(SHOP, Settings(hooks=hooks))
    assert [(found[id].coordinate, *found[id].agents) for id in ("hook:forget", "hook:r")] == [
        ("action", "triage"),
        ("context", "billing"),
    ]


HOOKS = '[[harness.hooks]]\ncoordinate = "context"\n'
LOOP = {"a.md": markdown("a"), "src/app/loop.py": "class Log:\n    def trim(self, items):\n        return items\n"}


def test_inspect_lists_a_hook_of_the_config(make_repo):
    repo = make_repo({**LOOP, "sgpo.toml": HOOKS + 'function = "app.loop:Log.trim"'})
    [found] = repo.sgpo("inspect", "--json").json["objects"]
    assert (found["id"], found["text"]) == ("hook:Log.trim", "def trim(self, items):\n    return items")
    assert "context hook:Log.trim src/app/loop.py" in " ".join(repo.sgpo("inspect").out.split())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('function = "app.loop:Log.trm"', "Did you mean 'Log.trim'"),
        ('function = "app.lop:Log.trim"', "no file app/lop.py.*src/app/loop.py"),
        ('function = "app.loop.trim"', "app.hooks:trim"),
        ('function = "src/app/loop.py:Log.trim"\nagents = "b"', "no agent 'b'"),
    ],
)
def test_a_wrong_hook_is_an_error(tmp_path, table, message):
    for path, text in {**LOOP, "sgpo.toml": HOOKS + table}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    with pytest.raises(InputError, match=message):
        sgpo.inspect(tmp_path)
