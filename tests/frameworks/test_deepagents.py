"""Edited deep agents, loaded by the real library."""

import pytest

from tests.compiler.edits import request
from tests.compiler.test_deepagents import DEEP
from tests.frameworks.environment import run_with, write_variants

SCRIPT = """
import json, os, runpy, sys
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
import deepagents

class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        seen.update({tool.name: tool.description for tool in tools if tool.name == "task"})
        return self

    def _generate(self, messages, *arguments, **options):
        seen["prompts"].append(messages[0].text)
        return super()._generate(messages, *arguments, **options)

def create(model, **arguments):
    seen["fields"] = [list(s["response_format"].schema.model_fields) for s in arguments["subagents"] if "tools" in s]
    delegate = {"name": "task", "id": "1", "args": {"description": "Go", "subagent_type": subagent}}
    return real(model=Model(messages=iter([AIMessage("", tool_calls=[delegate]), "Done", "Done"])), **arguments)

real, deepagents.create_deep_agent = deepagents.create_deep_agent, create
results = {}
for variant in ("rewrite", "add", "remove", "route", "align"):
    subagent = "checker" if variant == "add" else "critic"
    results[variant] = seen = {"prompts": []}
    sys.path.insert(0, os.path.abspath(f"v_{variant}"))
    sys.modules.pop("prompts", None)
    runpy.run_path(f"v_{variant}/agent.py")["agent"].invoke({"messages": [("user", "Hi")]})
print(json.dumps(results))
"""
TEXT = 'Reply as {"ok": true}.\nQuote "all".'
EDITS = {
    "rewrite": request("rewrite", "agent", "critic", instructions={"agent": "Lead well.", "critic": TEXT}),
    "add": request("add-agent", "checker", instruction=TEXT, description="Checks facts", after="agent"),
    "remove": request("remove-agent", "critic"),
    "route": request("route", "agent", "web-scout", connect=False),
    "align": request("align", "web-scout", "agent", fields=["source"]),
}


@pytest.mark.slow
def test_edits_reach_the_model(tmp_path):
    write_variants(tmp_path, {name: (DEEP, edit) for name, edit in EDITS.items()})
    seen = run_with("frameworks", SCRIPT, tmp_path)
    assert seen["rewrite"]["prompts"][0].startswith("Lead well.")
    assert seen["rewrite"]["prompts"][1].startswith(TEXT)
    assert "checker: Checks facts" in seen["add"]["task"]
    assert seen["add"]["prompts"][1].startswith(TEXT)
    assert [name in seen["remove"]["task"] for name in ("- critic:", "- web-scout:")] == [False, True]
    assert [name in seen["route"]["task"] for name in ("- critic:", "- web-scout:")] == [True, False]
    assert seen["align"]["fields"] == [["claim", "source"]]
    assert "`source` from web-scout" in seen["align"]["prompts"][0]
