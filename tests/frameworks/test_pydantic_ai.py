"""Edited harnesses, loaded and run in Pydantic AI itself. Its test model calls every tool."""

import pytest

from tests.compiler.edits import request
from tests.compiler.python_harnesses import BANK
from tests.frameworks.environment import run_with, write_variants

pytestmark = pytest.mark.slow

CARDS = 'Help {ctx.deps.name}. Reply {"blocked": true}.'
EDITS = {
    "rewrite": [
        request("rewrite", "cards", instructions={"cards": CARDS}),
        request("add-rule", "rates", rule="Name the {{#day}}."),
        request("add-rule", "support", rule="Sign off."),
        request("route", "support", "cards", connect=True),
    ],
    "add": [request("add-agent", "fraud", instruction="Check.", after="support", before="rates", outputs=["risk"])],
    "remove": [request("remove-agent", "rates")],
    "align": [request("align", "support", "rates", fields=["currency"])],
}
SCRIPT = """
import glob, importlib, json
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

class Watched(TestModel):
    async def request(self, messages, settings, parameters):
        first = messages[0]
        prompts = [part.content for part in first.parts if part.part_kind == "system-prompt"]
        seen[self.model_name] = {
            "text": "\\n".join([*prompts, first.instructions or ""]).strip(),
            "tools": [tool.name for tool in parameters.function_tools],
            "fields": [name for tool in parameters.output_tools for name in tool.parameters_json_schema["properties"]],
        }
        return await super().request(messages, settings, parameters)

found = {}
for variant in glob.glob("v_*"):
    module, seen = importlib.import_module(f"{variant}.bank"), found.setdefault(variant[2:], {})
    for name, agent in vars(module).items():
        if isinstance(agent, Agent):
            agent.model = Watched(model_name=name)
    module.support.run_sync("Hello.", deps=module.Deps("Ann"))
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pydantic")
    write_variants(folder, {name: (BANK, *edits) for name, edits in EDITS.items()})
    return run_with("frameworks", SCRIPT, folder)


def test_each_kind_of_prompt_reaches_the_model(ran):
    assert ran["rewrite"]["cards"]["text"] == 'Help Ann. Reply {"blocked": true}.'
    assert ran["rewrite"]["rates"]["text"].split() == [
        "Quote",
        "a",
        "rate.",
        "Be",
        "exact.",
        "Name",
        "the",
        "{{#day}}.",
    ]
    assert ran["rewrite"]["support"]["text"] == "Support the customer. Be kind.\nSign off."


def test_a_new_agent_runs_between_two_others(ran):
    assert list(ran["add"]) == ["support", "fraud", "rates"]
    assert ran["add"]["fraud"] == {"text": "Check.", "tools": ["ask_rates"], "fields": ["risk"]}


def test_a_removed_agent_takes_its_tool_along(ran):
    assert {name: seen["tools"] for name, seen in ran["remove"].items()} == {"support": ["balance"]}


def test_an_aligned_field_is_in_the_output_schema(ran):
    assert ran["align"]["support"]["fields"] == ["text", "currency"]
    assert "`currency`" in ran["align"]["rates"]["text"]
