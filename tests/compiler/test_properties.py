"""Arbitrary text, in files with a BOM, CRLF, tabs or no final line end."""

import ast

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sgpo_compiler import Files, discover, placeholders
from tests.compiler.edits import edited, request
from tests.compiler.harnesses import DESK, PACKAGE, TEAM

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
tricky = st.sampled_from(
    ['"', "'", '"""', "'''", "\\", "\n", "\t", "{", "}", "\\N", "---", "#", ": ", "\u2028", "\x0c", " a"]
)
anything = st.characters(exclude_categories=["Cs"], exclude_characters="\0\r")
texts = (
    st.lists(tricky | anything, min_size=1, max_size=12)
    .map("".join)
    .filter(lambda t: t.strip() and not placeholders(t))
)
quirks = st.sets(st.sampled_from(["bom", "crlf", "tabs", "unterminated"]))


def with_quirks(files, chosen):
    def apply(text):
        text = text.replace("    ", "\t") if "tabs" in chosen else text
        text = text.removesuffix("\n") if "unterminated" in chosen else text
        text = text.replace("\n", "\r\n") if "crlf" in chosen else text
        return "\ufeff" + text if "bom" in chosen else text

    return {path: apply(text) for path, text in files.items()}


def assert_quirks_kept(before, after):
    for path, old in before.items():
        new = after[path]
        assert (new[:1] == "\ufeff", new.endswith("\n")) == (old[:1] == "\ufeff", old.endswith("\n"))
        assert new.count("\r\n") == (new.count("\n") if "\r\n" in old else 0)


@pytest.mark.slow
@settings(quick, max_examples=200)
@given(texts, quirks, st.sampled_from(["", "r", "f", "rf"]), st.sampled_from(['"', "'", '"""', "'''"]))
def test_python_reads_any_text_as_it_was_requested(text, chosen, prefix, quote):
    code = f'from agents import Agent\nP = {prefix}{quote}Old text.{quote}\na = Agent(name="a", instructions=P)\n'
    files = with_quirks({"m.py": code}, chosen)
    result = edited(files, request("rewrite", "a", instructions={"a": text}))
    _, constant, _ = ast.parse(result["m.py"].encode()).body
    parts = getattr(constant.value, "values", [constant.value])
    assert "".join(ast.literal_eval(part) for part in parts) == text
    assert_quirks_kept(files, result)


@pytest.mark.slow
@quick
@given(texts, quirks, st.sampled_from([(TEAM, "lead"), (DESK, "refunds"), (DESK, "triage"), (PACKAGE, "front")]))
def test_any_rule_reads_back(rule, chosen, case):
    assume(not rule.lstrip().startswith(("-", "*", "+")))
    files, agent = with_quirks(case[0], chosen), case[1]
    result = edited(files, request("add-rule", agent, rule=rule))
    assert discover(Files.of(result)).agent(agent).instruction.endswith(rule.strip())
    assert_quirks_kept(files, result)


PLACES = [
    (TEAM, "idea", "validate"),
    (TEAM, "validate", None),
    (DESK, "refunds", "billing"),
    (DESK, "billing", None),
    (PACKAGE, "front", "stock"),
    (PACKAGE, "extra", None),
]


@pytest.mark.slow
@quick
@given(texts, quirks, st.sampled_from(PLACES), st.booleans())
def test_adding_and_removing_an_agent_restores_the_bytes(text, chosen, place, typed):
    files = with_quirks(place[0], chosen)
    outputs = [{"name": "why", "description": text}] * typed
    edit = request(
        "add-agent", "new", instruction=text, description=text, after=place[1], before=place[2], outputs=outputs
    )
    grown = edited(files, edit)
    assert_quirks_kept(files, grown)
    assert edited(grown, request("remove-agent", "new")) == files


@quick
@given(texts, st.sampled_from(["|\n  Old.\n", ">\n  Old.\n", "Old.\n", "'Old.'\n", '"Old."\n']), st.booleans())
def test_any_text_stays_one_yaml_value(text, scalar, crlf):
    code = 'import yaml\nfrom agents import Agent\na = Agent("a", instructions=yaml.safe_load(open("p.yaml"))["a"])\n'
    files = with_quirks({"m.py": code, "p.yaml": f"a: {scalar}b: 1\n"}, {"crlf"} if crlf else set())
    result = edited(files, request("rewrite", "a", instructions={"a": text}))
    assert discover(Files.of(result)).agent("a").instruction == text.strip()
