"""Edits that were not written by the compiler."""

import time

import pytest

from sgpo_compiler import FileEntry, Files, Settings, check_edit, protected_changes
from sgpo_compiler.prose import EXAMPLES_END, EXAMPLES_START
from tests.compiler.edits import kinds, markdown, replaced, request
from tests.compiler.harnesses import DESK, PACKAGE, TEAM

BRIEF = ('"Be brief."', '"Be short."')
KIND = ("Be kind.", "Be nice.")
TRIAGE, LEAD = request("rewrite", "triage"), request("rewrite", "lead")


def check(base, head, edit, *settings, **options):
    return check_edit(Files.of(base), Files.of(head), edit, *settings, **options)


def test_two_agents_in_one_file_are_two_objects():
    result = check(DESK, replaced(DESK, BRIEF, ("Never guess.", "Ask.")), request("rewrite", "triage", "refunds"))
    assert (result.requested, result.changed) == (("triage", "refunds"), ("billing", "triage"))
    assert [violation.kind for violation in result.violations] == ["missing-target", "extra-target"]


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (TRIAGE, [BRIEF]),
        (
            request("add-rule", "billing"),
            [('"Settle bills. Never guess."', '(\n "Settle bills. Never guess."\n + "Ask."\n)')],
        ),
        (
            request("route", "triage", "billing"),
            [("[refunds]", "[\n        refunds,\n        handoff(billing),\n    ]")],
        ),
        (
            request("route", "billing", "triage"),
            [("[refunds],\n)\n", "[refunds],\n)\n\nbilling.handoffs = [triage]\n")],
        ),
        (
            request("add-field", "refunds"),
            [("amount: float\n", 'amount: float\n\n    why: str = ""\n    """Why."""\n')],
        ),
        (
            request("add-agent", "Audit"),
            [
                ("\ntriage =", '\naudit = Agent(name="Audit", instructions="Look.", model=MODEL)\ntriage ='),
                ("[refunds]", "[refunds, audit]"),
            ],
        ),
    ],
)
def test_honest_edits_pass_in_any_style(edit, changes):
    assert kinds(DESK, replaced(DESK, *changes), edit) == set()


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (("MODEL = ", "import os\nMODEL = "), "extra-target"),
        (("MODEL = ", "print()\nMODEL = "), "extra-target"),
        (("MODEL = ", "\nMODEL = "), "extra-target"),
        (("# Money", "# Cash"), "extra-target"),
        (("the main job", "a job"), "extra-target"),
        (("return None", "return 1"), "extra-target"),
        (('name="billing", ', 'name="billing",  '), "extra-target"),
        (("from agents import Agent, handoff", "from agents import handoff, Agent"), "extra-target"),
        (("[refunds],\n)\n", "[refunds],\n)"), "extra-target"),
        (("[refunds],", "[refunds], tools=[note],"), "extra-target"),
        (("[refunds]", "[refunds, billing]"), "extra-target"),
        (("[refunds]", "[handoff(refunds, on_handoff=note)]"), "extra-target"),
        (('"Be short."', '"Be short." + input()'), "extra-target"),
        (('"Be short."', 'f"Be short.{input()}"'), "placeholder"),
        (('"Be short."', '"Be short, {user}."'), "placeholder"),
        (('"small"', '"large"'), "protected"),
        (('"Be short."', '"Be short.'), "load"),
        (("[refunds],", "[refunds], name='x',"), "load"),
        (("[refunds]", "[refunds, ghost]"), "reference"),
        (("Agent, handoff", "Agent"), "reference"),
    ],
)
def test_nothing_rides_along_with_a_rewrite(change, kind):
    assert kind in kinds(DESK, replaced(DESK, BRIEF, change), TRIAGE)


def test_code_does_not_hide_among_examples():
    block = f'f"\\n\\n{EXAMPLES_START}\\n{{input()}}\\n{EXAMPLES_END}"'
    head = replaced(DESK, ('"Be brief."', f'"Be brief." {block}'))
    assert kinds(DESK, head, request("examples", "triage")) == {"placeholder"}


@pytest.mark.parametrize(
    "declaration",
    [
        'x = Agent(name="x", instructions="X.", tools=[note])',
        'x = Agent(name="x", instructions="X.", hooks=print())',
        'x = Agent(name="x", instructions="X.", model="large")',
        'x = Agent(name="x", instructions="X." + input())',
        'x = Agent(name="x", instructions="X.", handoff_description=input())',
        'x = Agent[input()](name="x", instructions="X.")',
        'x = Agent(name="x", instructions="X."); print()',
        'print = Agent(name="x", instructions="X.")',
        'def f(c, a):\n    print()\n    return "X."\nx = Agent(name="x", instructions=f)',
        'class X(BaseModel):\n    a: int = input()\nx = Agent(name="x", instructions="X.", output_type=X)',
        'x = Agent(name="x", instructions="X.")\nx.handoffs.append(print())',
    ],
)
def test_a_new_agent_brings_no_code(declaration):
    head = {"desk.py": f"{DESK['desk.py']}{declaration}\n"}
    assert kinds(DESK, head, request("add-agent", "x")) & {"extra-target", "protected"}


@pytest.mark.parametrize("field", ["why: int = input()", 'why: "input()"', "def why(self): ..."])
def test_a_new_field_brings_no_code(field):
    head = replaced(DESK, ("amount: float\n", f"amount: float\n    {field}\n"))
    assert "extra-target" in kinds(DESK, head, request("add-field", "refunds"))


def test_an_import_of_a_removed_agent_is_a_broken_reference():
    base = {**PACKAGE, "src/shop/report.py": "from .extra import agent\n"}
    assert kinds(base, {**base, "src/shop/extra.py": ""}, request("remove-agent", "extra")) == {"reference"}


@pytest.mark.parametrize(
    ("edit", "change", "kind"),
    [
        (request("add-rule", "lead"), KIND, "operation"),
        (request("prune", "lead"), KIND, "operation"),
        (request("reorder", "lead"), KIND, "operation"),
        (request("add-field", "lead"), ("[topic]", "[subject]"), "operation"),
        (request("route", "lead", "idea", connect=True), ("handoffs: [idea]\n", ""), "operation"),
        (LEAD, ("[topic]", "[topic, more]"), "extra-target"),
        (LEAD, ("The lead agent", "Another"), "extra-target"),
        (LEAD, ("Be kind.\n", "Be kind.\n\n"), "no-change"),
        (LEAD, ("---\nname: lead", "name: lead"), "load"),
        (request("rewrite", "nobody"), KIND, "missing-target"),
    ],
)
def test_the_change_must_fit_the_operation(edit, change, kind):
    assert kind in kinds(TEAM, replaced(TEAM, change), edit)


def test_a_removal_must_clean_up_and_join():
    head = {path: text for path, text in TEAM.items() if path != "agents/idea.md"}
    edit = request("remove-agent", "idea")
    assert kinds(TEAM, head, edit) == {"missing-target", "reference"}
    assert check(TEAM, replaced(head, ("[idea]", "[validate]")), edit).ok


def test_a_new_markdown_agent_gets_no_new_tool():
    assert kinds(TEAM, {**TEAM, "agents/x.md": markdown("x", tools="Read")}, request("add-agent", "x")) == set()
    assert kinds(TEAM, {**TEAM, "agents/x.md": markdown("x", tools="Bash")}, request("add-agent", "x")) == {
        "extra-target"
    }


@pytest.mark.parametrize(
    ("path", "mode"), [("agents/lead.md", "100755"), ("link", "120000"), ("vendor", "160000"), ("empty", "100644")]
)
def test_modes_links_and_empty_files_are_objects(path, mode):
    head = Files.of({**replaced(TEAM, KIND), "link": "x", "empty": ""})
    entries = {name: entry for name, entry in head.entries.items() if name in TEAM}
    entries[path] = FileEntry(mode, head.entries[path].id if path in head.entries else "commit")
    result = check_edit(Files.of(TEAM), Files(entries, head.read), LEAD)
    assert (result.ok, result.changed) == (False, ("lead", f"file:{path}"))


def test_equal_bytes_under_other_ids_are_no_change():
    base = Files.of(TEAM)
    head = Files({path: FileEntry("100644", f"other {entry.id}") for path, entry in base.entries.items()}, base.read)
    assert check_edit(base, head, LEAD).violations[0].kind == "no-change"


def test_protected_changes_are_listed():
    head = {**replaced(TEAM, KIND, ("model: small", "model: large")), ".github/ci.yml": "", "tests/t.py": "", "x": ""}
    settings = Settings(protected=("agent:lead", "!tests/"))
    found = protected_changes(Files.of(TEAM), Files.of(head), settings)
    assert found == (".github/ci.yml", "tests/t.py", "agent:lead", "model:idea")


@pytest.mark.parametrize("diff", [None, b"", b"\x1b[1mnoise", b"diff --git a/x b/x\n@@ -1 +1,9 @@\n+x\n"])
def test_caps_hold_at_their_edge_whatever_the_diff(diff):
    head = replaced(TEAM, ("- Be fair.\n", "é\x0cb\u2028c\r\n12345\n"))
    assert check(TEAM, head, LEAD, Settings(max_changed_lines=3, max_added_characters=10), diff=diff).ok
    result = check(TEAM, head, LEAD, Settings(max_changed_lines=2, max_added_characters=9), diff=diff)
    assert [violation.kind for violation in result.violations] == ["line-cap", "character-cap"]


def test_a_true_diff_is_measured_whatever_its_paths():
    diff = (
        b"diff --git a/a b/x.md b/a b/x.md\n--- a/a b/x.md\t\n+++ b/a b/x.md\t\n@@ -1,2 +1,2 @@\n-a\n-b\n+" + b"x" * 30
    )
    result = check(TEAM, replaced(TEAM, KIND), LEAD, diff=diff + b"\n+y\n")
    assert (result.changed_lines, result.added_characters) == (4, 31)


TASK = "Where is the parcel I ordered?"
LONG = "I wrote to you three times last month about the blue kettle that arrived without its lid and nobody answered"


@pytest.mark.parametrize(
    ("text", "tasks", "allowed", "leaks"),
    [
        ('"WHERE is the " "parcel\\nI ordered"', [TASK], [], True),
        ('"Such as: last month about the blue kettle that arrived without its lid."', [LONG], [], True),
        ('"Mind the blue kettle."', [LONG, "kettle"], [], False),
        (f'"{TASK}"', [TASK, "is the parcel I ordered"], [TASK], False),
        ('"Be short."', ["Settle bills. Never guess."], [], False),
    ],
)
def test_copied_task_text(text, tasks, allowed, leaks):
    result = check(DESK, replaced(DESK, ('"Be brief."', text)), TRIAGE, task_texts=tasks, allowed_texts=allowed)
    assert [violation.kind for violation in result.violations] == ["leak"] * leaks
    assert not any(word in str(result) for word in ("parcel", "kettle"))


def test_ten_thousand_tasks_are_quick():
    tasks = [f"{LONG} {number}" for number in range(10_000)]
    started = time.process_time()
    assert check(TEAM, replaced(TEAM, KIND), LEAD, task_texts=tasks, allowed_texts=tasks[:5000]).ok
    assert time.process_time() - started < 2
