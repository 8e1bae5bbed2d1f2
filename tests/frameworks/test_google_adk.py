"""Edited harnesses, loaded and run in Google ADK itself."""

import pytest

from tests.compiler.edits import request
from tests.compiler.python_harnesses import PRESS
from tests.frameworks.environment import run_with, write_variants

pytestmark = pytest.mark.slow

BRACES = '{draft} {{x}} { y } {user:z?} {artifact.a} {"a": {b}}'
EDITS = {
    "rewrite": request("rewrite", "review", instructions={"review": 'Rate {draft} as {"score": {draft}}, not { x }.'}),
    "examples": request("examples", "review", examples=[{"input": BRACES, "output": "no"}]),
    "step": request("add-agent", "sources", instruction="Cite as { url }.", after="outline", before="write"),
    "child": request("add-agent", "legal", instruction="Vet.", after="desk", before="facts", outputs=["risk"]),
    "remove": request("remove-agent", "facts"),
    "route": request("route", "desk", "outline", connect=True),
    "align": request("align", "outline", "write", fields=["plan"]),
    "schema": request("add-field", "review", fields=[{"name": "score", "type": "int"}]),
}
SCRIPT = """
import asyncio, importlib, json, os
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

class Scripted(BaseLlm):
    async def generate_content_async(self, request, stream=False):
        sent[self.model] = request.config.system_instruction
        text = '{"verdict": "ok", "score": 1}' if self.model == "review" else self.model.upper()
        yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text=text)]))

def describe(agent):
    schema = getattr(agent, "output_schema", None)
    return {
        "name": agent.name,
        "children": [describe(child) for child in agent.sub_agents],
        "tools": [describe(tool.agent) for tool in getattr(agent, "tools", [])],
        "fields": list(schema.model_fields) if schema else [],
    }

found = {}
for name in filter(lambda name: name.startswith("v_"), os.listdir()):
    module, sent = importlib.import_module(f"{name}.press.agent"), {}
    found[name[2:]] = {"root": describe(module.root_agent), "sent": sent}
    for step in module.pipeline.sub_agents:
        step.model = Scripted(model=step.name)
    module.pipeline.parent_agent = None
    asyncio.run(InMemoryRunner(module.pipeline).run_debug("Go.", quiet=True))
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adk")
    write_variants(folder, {name: (PRESS, edit) for name, edit in EDITS.items()})
    return run_with("frameworks", SCRIPT, folder)


def names(agents):
    return [agent["name"] for agent in agents]


def sent(loaded, edit, agent):
    return loaded[edit]["sent"][agent].replace("\u2060", "")


def test_placeholders_are_filled_and_other_braces_arrive_as_written(loaded):
    assert 'Rate WRITE as {"score": WRITE}, not { x }.' in sent(loaded, "rewrite", "review")
    assert "Judge WRITE." in sent(loaded, "examples", "review")
    assert BRACES in sent(loaded, "examples", "review")


def test_a_new_step_runs_in_its_place(loaded):
    assert list(loaded["step"]["sent"]) == ["outline", "sources", "write", "review"]
    assert "Cite as { url }." in sent(loaded, "step", "sources")


def test_agents_and_routes_come_and_go(loaded):
    [legal] = loaded["child"]["root"]["tools"]
    assert (legal["name"], legal["fields"], names(legal["children"])) == ("legal", ["risk"], ["facts"])
    assert loaded["remove"]["root"]["tools"] == []
    assert names(loaded["route"]["root"]["tools"]) == ["facts", "outline"]


def test_fields_arrive(loaded):
    assert "Output of outline: OUTLINE" in sent(loaded, "align", "write")
    assert loaded["schema"]["root"]["children"][0]["children"][-1]["fields"] == ["verdict", "score"]
