import json
import tomllib
from dataclasses import replace
from string import Template

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sweep import UNCAPPED, sweep
from sgpo_compiler import FileEntry, Files, Prompts, discover, placeholders
from tests.compiler.edits import edited, kinds, markdown, refused, replaced, request
from tests.compiler.test_properties import anything, assert_quirks_kept, quick, quirks, texts, tricky, with_quirks

LOOP = (
    "Hello {{ user.name }}. Be kind.\n{# why #}\n{% for d in docs %}\n- {{ d | upper }}\n{% endfor %}\nAnswer. Stop.\n"
)
CHILD = '{% extends "base" %}\n{% block rules %}\nBe brief. Be kind.\n{% endblock %}\n'
TEMPLATES = {
    "p/plain.txt": 'Reply as {"a": 1}. Be brief.\n',
    "p/format.txt": 'Answer {question} for {price:.2f}. Reply as {{"a": 1}}. Be brief.\n',
    "p/replace.txt": 'Answer {question}. Reply as {"a": 1}. Be brief.\n',
    "p/loop.md.j2": LOOP,
    "p/child.j2": CHILD,
    "p/bars.txt": "Hi {{name}}. Go.\n{{#if vip}}Bow to {{name}}.{{/if}}\nBe brief.\n",
    "p/dollar.txt": "Answer $question in ${unit}s for $$5. Be brief. Be kind.\n",
    "p/headed.prompty": "---\nmodel: big\n---\nAnswer. Be brief.\n",
}


def declaring(*globs, **keys):
    return replace(UNCAPPED, prompts=(Prompts(globs, **keys),))


ALL = declaring("p/*")


def graph_of(files, config=ALL):
    return discover(Files.of(files), config)


def rewritten(path, text, config=ALL):
    name = path[2:].partition(".")[0]
    return edited({path: TEMPLATES[path]}, request("rewrite", name, instructions={name: text}), config)[path]


def test_every_engines_tags_show_as_placeholders():
    assert {agent.id: agent.placeholders for agent in graph_of(TEMPLATES).agents} == {
        "plain": (),
        "format": ("question", "price"),
        "replace": ("question",),
        "loop": ("user.name", "comment", "for_d_in_docs", "d", "endfor"),
        "child": (),
        "bars": ("name", "if_vip", "name_2", "end_if"),
        "dollar": ("question", "unit"),
        "headed": (),
    }


def test_every_feasible_request_works():
    assert sweep(Files.of(TEMPLATES), ALL)["single-rewrite"] == len(TEMPLATES)


def test_new_text_may_spell_tags_as_the_file_does():
    assert rewritten("p/loop.md.j2", LOOP.replace("Hello", "Hi")) == LOOP.replace("Hello", "Hi")
    assert rewritten("p/dollar.txt", "${unit}: $question") == "${unit}: $question\n"


def test_template_logic_keeps_its_order():
    moved = request("rewrite", "loop", instructions={"loop": "{user.name}{comment}{d}{for_d_in_docs}{endfor}"})
    assert "in this order" in str(refused(TEMPLATES, moved, ALL))


@pytest.mark.parametrize(
    "change",
    [("Stop.", "{% include 'x' %}"), ("| upper", "| attr('a')"), ("{{ user.name }}", "you"), ("in docs", "in keys")],
)
def test_the_checker_sees_changed_template_code(change):
    assert "placeholder" in kinds(TEMPLATES, replaced(TEMPLATES, change), request("rewrite", "loop"), ALL)


def test_a_rule_lands_inside_the_block_of_a_child_template():
    result = edited(TEMPLATES, request("add-rule", "child", rule="Cite."), ALL)
    assert result["p/child.j2"] == CHILD.replace("kind.\n", "kind.\nCite.\n")


def test_text_that_would_become_code_in_an_unknown_engine_is_refused():
    assert "syntax" in str(refused(TEMPLATES, request("add-rule", "plain", rule="{% include 'x' %}"), ALL))
    assert "no way to write" in str(refused(TEMPLATES, request("add-rule", "bars", rule="{{> x}}"), ALL))
    assert rewritten("p/plain.txt", "Use $HOME.", declaring("p/*", syntax="plain")) == "Use $HOME.\n"


def test_front_matter_is_not_the_instruction():
    head = replaced(TEMPLATES, ("big\n---\nAnswer.", "huge\n---\nReply."))
    assert kinds(TEMPLATES, head, request("rewrite", "headed"), ALL) == {"extra-target"}


ENGINES = {
    "format": ("{x} old\n", lambda text: text.format(x="X")),
    "jinja": ("{{ x }} old\n", lambda text: jinja2.Template(text).render(x="X")),
    "dollar": ("$x old\n", lambda text: Template(text).substitute(x="X")),
}
code = st.lists(st.sampled_from(["{{", "}}", "{%", "%}", "{#", "$", "$y", "7*7"]) | tricky | anything, max_size=8)


@settings(quick, max_examples=100)
@given(code.map("".join), code.map("".join), st.sampled_from(sorted(ENGINES)), quirks)
def test_the_real_engine_renders_any_text_as_it_was_requested(before, after, syntax, chosen):
    text = f"A{before}{{x}}{after}Z"
    if placeholders(text) != ("x",) or f"{before[-1:]}{{x}}{after[:1]}" == "{{x}}" or "${" in text:
        text = f"A{before.replace('{', '{ ')} {{x}}Z".replace("}}", "} }")
    old, render = ENGINES[syntax]
    files = with_quirks({"p/a.txt": old + "more\n"}, chosen)
    result = edited(files, request("rewrite", "a", instructions={"a": text}), declaring("p/*", syntax=syntax))
    assert render(result["p/a.txt"]).replace("\r\n", "\n").strip("\ufeff\n") == text.replace("{x}", "X")
    assert_quirks_kept(files, result)


LAYERS = {
    "bundled/a.txt": "Bundled a.",
    "bundled/a.j2": "Bundled a in Jinja.",
    "bundled/b.j2": "Bundled b.",
    "bundled/c.md": markdown("c", tools="Read"),
    "bundled/notes.rst": "No template.",
    "user/b.txt": "Own b.",
    "user/c.txt": "Own c.",
}
LAYERED = {"folders": ("user", "bundled"), "extensions": (".j2", ".md", ".txt")}


def test_only_the_file_that_takes_effect_is_editable():
    config = declaring("*", **LAYERED)
    graph = graph_of(LAYERS, config)
    assert [a.file for a in graph.agents if a.editable] == ["bundled/a.j2", "user/b.txt", "user/c.txt"]
    assert "user/c.txt overrides" in graph.agent("c@bundled/c.md").reason
    assert edited(LAYERS, request("add-rule", "b", rule="Go."), config) == LAYERS | {"user/b.txt": "Own b.\nGo."}
    assert "extra-target" in kinds(LAYERS, replaced(LAYERS, ("Bundled b.", "B.")), request("rewrite", "b"), config)


def test_the_extension_may_count_for_more_than_the_folder():
    graph = graph_of(LAYERS, declaring("b", precedence="extension", **LAYERED))
    assert graph.agent("b").file == "bundled/b.j2"


def test_a_link_shadows_and_is_not_read():
    files = Files.of(LAYERS)
    linked = Files({**files.entries, "user/a.txt": FileEntry("120000", "link")}, files.read)
    graph = discover(linked, declaring("a", **LAYERED))
    assert "a" not in [agent.id for agent in graph.agents]
    assert [skipped.file for skipped in graph.skipped] == ["user/a.txt"]


def test_text_that_an_agent_owns_is_listed_once():
    code = 'from agents import Agent\na = Agent("reader", instructions=open("p/a.txt").read())\n'
    files = {"m.py": code, "p/a.txt": "Read.", "p/b.md": markdown("b", tools="Read"), "p/c.txt": "C."}
    graph = graph_of(files, declaring("p/*", "**/c.txt"))
    assert [(a.id, a.dialect) for a in graph.agents] == [
        ("reader", "openai-agents"),
        ("b", "markdown"),
        ("c", "prompt-files"),
    ]


@pytest.mark.parametrize(
    ("glob", "names"),
    [("*.txt", "a"), ("**/*.txt", "abc"), ("x/**", "bcd"), ("x/?.{txt,md}", "bd"), ("./x/[!b].*", "d")],
)
def test_globs(glob, names):
    files = dict.fromkeys(["a.txt", "x/b.txt", "x/y/c.txt", "x/d.md", "node_modules/e.txt"], "Work.")
    assert sorted(agent.id for agent in graph_of(files, declaring(glob)).agents) == list(names)


@pytest.mark.parametrize(
    ("files", "key", "place", "cause"),
    [
        ({}, None, "p/*", "No file"),
        ({"p/a.png": b"\x89\0"}, None, "p/a.png", "not UTF-8"),
        ({"p/a.json": "{}"}, None, "p/a.json", "`key`"),
        ({"p/a.txt": "A."}, "a", "p/a.txt", "A key needs"),
        ({"p/a.yaml": "a: 1"}, "a", "p/*", "has a string at a"),
        ({"p/a.toml": "a = "}, "a", "p/a.toml", "does not parse"),
    ],
)
def test_what_yields_no_instruction_is_reported(files, key, place, cause):
    graph = graph_of(files, declaring("p/*", key=key))
    assert graph.agents == ()
    assert cause in {skipped.file: skipped.reason for skipped in graph.skipped}[place]


DOCUMENTS = {
    "p/a.yaml": "bots:\n  one:  # first\n    model: big\n    prompt: |\n      Answer {q}. Go.\n      Be brief.\n",
    "p/b.json": json.dumps({"bots": [{"name": "two", "prompt": "Do. Go."}, {"prompt": "Do. Go."}]}, indent="\t"),
    "p/c.toml": '[bots.three]\nn = "Do. Go."\nprompt = "Do. Go." # why\n[bots."four"]\nprompt = """\nDo.\nGo.\n"""\n',
}


def test_strings_inside_documents():
    config = declaring("p/*", key="bots.*.prompt")
    assert [agent.id for agent in graph_of(DOCUMENTS, config).agents] == ["one", "two", "b.1", "three", "four"]
    assert sweep(Files.of(DOCUMENTS), config)["single-rewrite"] == 5
    result = edited(DOCUMENTS, request("rewrite", "three", instructions={"three": "Run."}), config)
    assert result == replaced(DOCUMENTS, ('"Do. Go." # why', '"Run." # why'))


def test_names():
    config = declaring("p/a.yaml", key="bots.*.prompt", name="{folder}-{stem}-{key}")
    assert graph_of(DOCUMENTS, config).agents[0].id == "p-a-one"


@quick
@given(texts, st.sampled_from(['"Old."', "'Old.'", '"""\nOld.\n"""', "'''\nOld.\n'''"]), quirks)
def test_any_text_stays_one_toml_value(text, string, chosen):
    files = with_quirks({"p/a.toml": f"a = {string}\nb = 1\n"}, chosen)
    result = edited(files, request("rewrite", "a", instructions={"a": text}), declaring("p/*", key="a", syntax="plain"))
    loaded = tomllib.loads(result["p/a.toml"].removeprefix("\ufeff"))
    assert (loaded["a"].strip(), loaded["b"]) == (text.strip(), 1)
    assert_quirks_kept(files, result)
