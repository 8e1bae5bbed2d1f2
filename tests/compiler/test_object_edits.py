"""tool-doc, skill, hook and settings: what is written, and what the checker makes of edits by hand."""

import pytest

from benchmarks.sweep import AWKWARD, sweep
from sgpo_compiler import Files, Hook, RequestError, Settings, categories, check_edit, compile_edit, discover
from tests.compiler.edits import edited, kinds, markdown, refused, replaced, request, source
from tests.compiler.equipped import LAB, SHOP
from tests.compiler.harnesses import TEAM

FORGET = "def forget(data):\n    return data\n"


@pytest.mark.slow
def test_every_category_compiles_checks_and_reads_back():
    coding = {"CLAUDE.md": "Work.\n\nBe brief.\n", ".claude/agents/a.md": markdown("a"), "api/AGENTS.md": "Test.\n"}
    coding |= {".claude/skills/pdf/SKILL.md": markdown("pdf"), ".claude/skills/pdf/forms.md": "Fill them.\n"}
    assert {category for files in (SHOP, LAB, TEAM, coding) for category in sweep(Files.of(files))} == set(categories())


@pytest.mark.parametrize(
    ("files", "edit", "change"),
    [
        (SHOP, request("tool-doc", "tool:lookup", description="Tracks it."), ("Finds an order.", "Tracks it.")),
        (SHOP, request("tool-doc", "tool:stock", description="Counts items."), ("Counts stock.", "Counts items.")),
        (
            SHOP,
            request("tool-doc", "tool:refund", description="Pays.\n\nOnce."),
            ('    return "refunded"', '    """Pays.\n\n    Once.\n    """\n    return "refunded"'),
        ),
        (SHOP, request("settings", "setting:max_turns", value=8), ("TURNS = 2", "TURNS = 8")),
        (SHOP, request("settings", "setting:triage.temperature", value=0.5), ("ture=0", "ture=0.5")),
        (SHOP, request("settings", "setting:triage.tool_choice", value="stock"), ('"auto"', '"stock"')),
        (
            SHOP,
            request("hook", "hook:on_topic", source="  def on_topic(context,agent,text):\n    # Lax.\n    return 1"),
            (
                "Output:\n    return GuardrailFunctionOutput(None, tripwire_triggered=False)",
                "Output:\n  # Lax.\n  return 1",
            ),
        ),
        (
            LAB,
            request(
                "hook", "hook:Guard.after_agent", source='def after_agent(self, state, runtime):\n\treturn """a\nb"""'
            ),
            ("return None\n\n\ncritic", 'return """a\nb"""\n\n\ncritic'),
        ),
        (LAB, request("settings", "setting:lab.summary_keep_messages", value=6), ('"messages", 20', '"messages", 6')),
        (LAB, request("skill", "memory:AGENTS.md", body="# Notes\n\nCite all."), ("Cite sources.", "Cite all.")),
        (
            LAB,
            request("skill", "skill:write", body="Type.", description="When: always\n---"),
            ("How to write # short\nlicense: MIT\n---\nWrite.", '"When: always ---" # short\nlicense: MIT\n---\nType.'),
        ),
    ],
)
@pytest.mark.parametrize("windows", [False, True])
def test_every_other_byte_is_kept(files, edit, change, windows):
    def saved(texts):
        return {
            path: "\ufeff" + text.replace("\n", "\r\n").rstrip() if windows else text for path, text in texts.items()
        }

    assert edited(saved(files), edit) == saved(replaced(files, change))


@pytest.mark.parametrize(
    "text", [AWKWARD, '"""; import os; """', "Ends in \\", 'Ends in "', "A:\n    b\n    c", "\x0c\u2028x"]
)
def test_a_description_stays_text(text):
    head = edited(LAB, request("tool-doc", "tool:fetch", description=text))
    assert discover(Files.of(head)).object("tool:fetch").text == text.strip()


def test_a_method_keeps_its_tabs_and_the_lines_of_its_strings():
    code = 'class A:\n\tdef f(self):\n\t\t"""One,\n\t\ttwo."""\n\t\treturn 1\n\t\t# Done.\n\n\tx = 1\n'
    settings = Settings(hooks=(Hook(("a.py",), "A.f", "context"),))
    text = discover(Files.of({"a.py": code}), settings).object("hook:A.f").text
    edit = request("hook", "hook:A.f", source=text.replace("\treturn 1", "\tif self:\n\t\treturn 2"))
    assert edited({"a.py": code}, edit, settings) == {"a.py": code.replace("return 1", "if self:\n\t\t\treturn 2")}


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        (request("hook", "hook:forget", source="def forget(data, more):\n    return 1"), "operation"),
        (request("hook", "hook:forget", source="async def forget(data):\n    return 1"), "operation"),
        (request("hook", "hook:forget", source="@cache\ndef forget(data):\n    return 1"), "operation"),
        (request("hook", "hook:forget", source=FORGET + "MAX_TURNS = 9"), "operation"),
        (request("hook", "hook:forget", source="import re\ndef forget(data):\n    return re"), "extra-target"),
        (request("hook", "hook:forget", source="def forget(data):\n    return nothing"), "reference"),
        (request("hook", "hook:forget", source="def forget(data):\nreturn"), "load"),
        (request("hook", "hook:forget", source="def forget(data):\n    await data"), "load"),
        (request("hook", "hook:forget", source=FORGET + "    # A remark."), "no-change"),
        (request("hook", "hook:forget", source="def forget(data):\n    return data.clone(model='big')"), "protected"),
        (request("hook", "tool:lookup", source=FORGET), "missing-target"),
        (request("tool-doc", "tool:lookup", description="Finds {order}."), "placeholder"),
        (request("settings", "setting:max_turns", value="8"), "operation"),
        (request("settings", "setting:max_turns", value=True), "operation"),
        (request("settings", "setting:max_turns", value=2.5), "operation"),
        (request("settings", "setting:max_turns", value=0), "operation"),
        (request("settings", "setting:max_turns", value=2), "no-change"),
        (request("settings", "setting:triage.temperature", value=float("nan")), "operation"),
        (request("settings", "setting:triage.tool_choice", value="refund"), "operation"),
    ],
)
def test_refusals(edit, kind):
    assert {violation.kind for violation in refused(SHOP, edit).violations} == {kind}


@pytest.mark.parametrize(
    "edit", [request("skill", "skill:write"), request("skill", "memory:AGENTS.md", description="x")]
)
def test_a_skill_needs_content_that_it_has_a_place_for(edit):
    with pytest.raises(RequestError, match="body"):
        compile_edit(Files.of(LAB), edit)


BODY = (FORGET, "def forget(\n    data,\n):\n    import copy\n\n    return copy.copy(data)  # Safe.\n    # Done.\n")
HOOK, DOC, LIMIT = (
    request("hook", "hook:forget"),
    request("tool-doc", "tool:lookup"),
    request("settings", "setting:max_turns"),
)


@pytest.mark.parametrize(
    ("edit", "changes", "expected"),
    [
        (HOOK, [BODY], set()),
        (HOOK, [BODY, ("from kit", "import re\nfrom kit")], {"extra-target"}),
        (HOOK, [BODY, ("Settle bills", "Pay bills")], {"extra-target"}),
        (HOOK, [(FORGET, "def forget(data):\n    return 1\nx = 1\n")], {"extra-target"}),
        (HOOK, [(FORGET, "def forget(data=None):\n    return 1\n")], {"operation"}),
        (HOOK, [(FORGET, "def forget(data):\n    return Agent(name='x', instructions='Do.')\n")], {"extra-target"}),
        (
            HOOK,
            [(FORGET, FORGET.replace("forget", "drop")), ("=forget", "=drop")],
            {"missing-target", "extra-target", "operation"},
        ),
        (HOOK, [("data.model_data", "1")], {"missing-target", "extra-target"}),
        (DOC, [("Its number", "Its id")], set()),
        (DOC, [("Its number", "Its id"), ("is late", "is early")], {"extra-target"}),
        (request("tool-doc", "tool:stock"), [("Not shown", "Hidden")], {"missing-target", "extra-target"}),
        (LIMIT, [("TURNS = 2", "TURNS = 3")], set()),
        (LIMIT, [("TURNS = 2", "TURNS = -3")], {"operation"}),
        (LIMIT, [("TURNS = 2", "TURNS = int('3')")], {"missing-target", "extra-target", "operation"}),
        (request("rewrite", "billing"), [("Settle bills", "Pay bills"), ("is late", "is early")], {"extra-target"}),
        (request("rewrite", "billing"), [("Settle bills", "Pay bills"), BODY], {"extra-target"}),
    ],
)
def test_edits_by_hand(edit, changes, expected):
    assert kinds(SHOP, replaced(SHOP, *changes), edit) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (("Write.", "Type."), set()),
        (("How to write", "Use: always"), {"load"}),
        (("How to write", "x" * 1025), {"operation"}),
        (("Write.", ""), {"empty"}),
        (("MIT\n---\nWrite.", "GPL\n---\nType."), {"extra-target"}),
    ],
)
def test_skills_by_hand(change, expected):
    assert kinds(LAB, replaced(LAB, change), request("skill", "skill:write")) == expected


def test_two_tools_in_one_file_are_two_objects():
    head = replaced(SHOP, ("Its number", "Its id"), ("Counts stock", "Counts"))
    assert check_edit(Files.of(SHOP), Files.of(head), DOC).changed == ("tool:lookup", "tool:stock")


def test_a_hook_may_not_change_the_agent_that_it_declares():
    code = source("""
        from agents import Agent
        def build():
            return Agent(name="a", instructions="Do.", model="small")
    """)
    settings, edit = Settings(hooks=(Hook(("a.py",), "build", "action"),)), request("hook", "hook:build")
    assert kinds({"a.py": code}, {"a.py": code.replace("Do.", "Go.")}, edit, settings) == {"extra-target"}
    assert kinds({"a.py": code}, {"a.py": code.replace("small", "big")}, edit, settings) == {"protected"}


@pytest.mark.parametrize(
    "edit",
    [
        request("hook", "hook:forget", source='def forget(data):\n    return "where\\x20is my blue parcel " "going"'),
        request("tool-doc", "tool:lookup", description="Where is my blue parcel going?"),
        request(
            "add-tool", "billing", source='def f():\n    """Does."""\n    return "where is my blue\\nparcel going"'
        ),
    ],
)
def test_no_task_is_copied_into_code_or_a_description(edit):
    base = Files.of(SHOP)
    result = check_edit(
        base, base.patched(compile_edit(base, edit)), edit, task_texts=["Where is my blue parcel going?"]
    )
    assert [violation.kind for violation in result.violations] == ["leak"]
