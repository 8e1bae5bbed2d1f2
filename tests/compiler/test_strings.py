"""Strings in Python code that a key names."""

import inspect
from dataclasses import replace
from string import Template

import jinja2
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from benchmarks.sweep import UNCAPPED, sweep
from sgpo_compiler import Files, Prompts, discover
from tests.compiler.edits import edited, kinds, replaced, request, source
from tests.compiler.test_properties import assert_quirks_kept, quick, quirks, with_quirks

APP = source('''
    from string import Template
    from textwrap import dedent

    import jinja2

    PLAIN = "Old text. Be brief."
    FORMATTED = "Old text for {name}. Be brief."
    PERCENT = "Old text for %(name)s. Be brief."
    DOLLAR = Template("Old text for $name. Be brief.")
    JINJA = jinja2.Template("Old text for {{ name }}. Be brief.")
    TABLE = {"triage": r"Old text. Be brief.", "other": "Stays."}
    JOINED = "\\n".join(["Old text.", "Be brief."])


    class Prompts:
        main_system = """Old text. Be brief."""


    class Classify:
        """Old text.

        Be brief.
        """


    def build(name):
        return dedent(f"""
            Old text for {name}.
            Be brief.
        """)


    def answer(name, create=dict):
        prompt = "Old text for " + name + ". Be brief."
        reply = create(
            instructions="Old text. Be brief.",
            messages=[{"role": "system", "content": "Old text. Be brief."}, {"role": "user", "content": prompt}],
        )
        return reply
''')
NAME = "{name}"
SENT = {
    "PLAIN": "PLAIN",
    "FORMATTED": "FORMATTED.format(name=name)",
    "PERCENT": "PERCENT % {'name': name}",
    "DOLLAR": "DOLLAR.substitute(name=name)",
    "JINJA": "JINJA.render(name=name)",
    "TABLE.triage": "TABLE['triage']",
    "JOINED": "JOINED",
    "Prompts.main_system": "Prompts.main_system",
    "Classify": "inspect.getdoc(Classify)",
    "build": "build(name)",
    "answer.prompt": "answer(name)['messages'][1]['content']",
    "answer.create.instructions": "answer(name)['instructions']",
    "answer.create.messages.system": "answer(name)['messages'][0]['content']",
}
FILES = {"app.py": APP + "\n\ndef uses(name):\n" + "".join(f"    yield {code}\n" for code in list(SENT.values())[:5])}
awkward = st.lists(
    st.sampled_from(['"', "'", '"""', "'''", "\\", "\n", "{", "}", "`", "${}", "$", "%", "%s", "\\N", "#", " a", "é"]),
    max_size=10,
).map("".join)


def naming(key, glob="app.py", **keys):
    return replace(UNCAPPED, prompts=(Prompts((glob,), key=key, **keys),), guesses=frozenset())


def sent(files, code):
    scope = {"inspect": inspect, "name": NAME}
    exec(files["app.py"].removeprefix("\ufeff"), scope)
    return eval(code, scope)


@pytest.mark.parametrize("key", SENT)
def test_a_key_names_a_string_that_takes_every_edit_of_prose(key):
    [agent] = discover(Files.of(FILES), naming(key)).agents
    assert (agent.id, agent.instruction, agent.guessed) == (key, sent(FILES, SENT[key]).strip(), "")
    assert sum(sweep(Files.of(FILES), naming(key)).values()) >= 4


@pytest.mark.slow
@settings(quick, max_examples=130)
@given(st.sampled_from(list(SENT)), awkward, awkward, quirks)
def test_the_model_is_sent_any_text_as_it_was_requested(key, before, after, chosen):
    files = with_quirks(FILES, chosen)
    text = f"New{before} {NAME if NAME in sent(FILES, SENT[key]) else 'text'} {after}."
    assume(not any(line.isspace() for line in text.split("\n")) and not (key == "Classify" and "\n " in text))
    changed = edited(files, request("rewrite", key, instructions={key: text}), naming(key))
    assert sent(changed, SENT[key]).strip() == text
    assert all(sent(changed, code) == sent(files, code) for other, code in SENT.items() if other != key)
    assert_quirks_kept(files, changed)


@pytest.mark.parametrize(
    ("use", "render"),
    [
        ('ChatPromptTemplate.from_messages([("system", RULES)])', str.format),
        ("PromptTemplate(template=RULES)", str.format),
        ("string.Template(RULES)", lambda text: Template(text).substitute()),
        ("environment.from_string(RULES.strip())", lambda text: jinja2.Template(text).render()),
        ("send(RULES)", str),
    ],
)
def test_the_engine_is_the_one_that_another_file_fills_it_with(use, render):
    files = {"app.py": 'RULES = "Be brief."\n', "main.py": f"import string\nfrom app import RULES\n{use}\n"}
    text = 'Say {"a": {"b": 1}} {% or %} {{two words}} $5.'
    changed = edited(files, request("rewrite", "RULES", instructions={"RULES": text}), naming("RULES"))
    assert render(sent(changed, "RULES")) == text


def test_the_config_has_the_last_word_on_the_engine():
    files = {"app.py": 'P = "Greet {name}."\nP.format(name=1)\n'}
    assert "{{}}" in edited(files, request("add-rule", "P", rule="Say {}."), naming("P"))["app.py"]
    assert "Say {}." in edited(files, request("add-rule", "P", rule="Say {}."), naming("P", syntax="plain"))["app.py"]


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ('open("p.txt").read()', 'Say {"a": 1}.'),
        ('open("p.txt").read().replace("{name}", name)\n"{x}".format(**row)', 'Say {"a": 1}.'),
        ('open("p.txt").read()\n"{x}".format(x=1)', 'Say {"a": 1}.'),
        ('open("p.txt").read().format(name=name)', 'Say {{"a": 1}}.'),
    ],
)
def test_braces_are_doubled_only_where_code_can_format_the_file(code, written):
    files = {"p.txt": "Greet {name}.\n", "app.py": code}
    assert written in edited(files, request("add-rule", "p", rule='Say {"a": 1}.'), naming(None, "p.txt"))["p.txt"]


def test_a_wildcard_names_each_string_but_the_docstring():
    files = {"app.py": 'class P:\n    """Notes."""\n    a = "A."\n    b_system = "B."\n    n = 1\n'}
    assert [agent.id for agent in discover(Files.of(files), naming("P.*")).agents] == ["a", "b_system"]
    assert [agent.id for agent in discover(Files.of(files), naming("P.*_system")).agents] == ["b_system"]


def test_strings_in_one_place_are_numbered():
    files = {"app.py": 'def f(x):\n    if x:\n        return "One."\n    return "Two."\n'}
    assert discover(Files.of(files), naming("f.return#2")).agents[0].instruction == "Two."


def test_a_key_that_names_nothing_gets_the_nearest_one():
    [skipped] = discover(Files.of(FILES), naming("Prompts.main_sistem")).skipped
    assert "Prompts.main_system" in skipped.reason


@pytest.mark.parametrize(
    "change", [("+ name +", "+ name.upper() +"), ('". Be brief."', '". Be brief." + str(open("key"))'), ("=dict", "=1")]
)
def test_no_code_changes_along_with_a_string(change):
    head = replaced(FILES, ('"Old text for " ', '"New text for " '), change)
    assert kinds(FILES, head, request("rewrite", "answer.prompt"), naming("answer.prompt"))


def test_a_key_names_a_string_in_typescript():
    files = {"p.ts": "export const prompts = { triage: `Greet ${name}.` };\n"}
    changed = edited(files, request("add-rule", "triage", rule="Say `hi`."), naming("prompts.*", "p.ts"))
    assert changed["p.ts"].endswith("Say \\`hi\\`.` };\n")
