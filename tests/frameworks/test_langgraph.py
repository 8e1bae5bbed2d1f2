"""Edited graphs, compiled and run by LangGraph itself, with a model that only records what it is told."""

import pytest

from tests.compiler.edits import request
from tests.compiler.graphs import HELPDESK
from tests.frameworks.environment import run_with, write_variants

pytestmark = pytest.mark.slow

RUN = """
import importlib, json, os, sys

import langchain.chat_models
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class Recorder(BaseChatModel):
    _llm_type = property(lambda self: "recorder")

    def _generate(self, messages, **_):
        told.append(messages[0].content)
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok"))])

    def with_structured_output(self, schema):
        fields.extend(schema.model_fields)
        return self | (lambda _: schema(**dict.fromkeys(schema.model_fields, "billing")))


langchain.chat_models.init_chat_model = lambda name: Recorder()
found = {}
for variant in sorted(name for name in os.listdir() if name.startswith("v_")):
    told, fields = [], []
    sys.path.insert(0, os.path.abspath(variant))
    graph = importlib.import_module("desk.graph").graph
    steps = [name for step in graph.stream({"messages": [("user", "Hi")]}) for name in step]
    found[variant[2:]] = {"steps": steps, "told": told, "fields": fields}
    sys.path.pop(0)
    for name in [name for name in sys.modules if name.split(".")[0] == "desk"]:
        del sys.modules[name]
print(json.dumps(found))
"""
PREBUILT = {
    "desk/graph.py": (
        "from langchain.agents import create_agent\nfrom langchain.chat_models import init_chat_model\n\n"
        'graph = create_agent(init_chat_model("m"), system_prompt="Help.")\n'
    )
}
TEXTS = {"sort": 'Sort for {team} as {"a": 1}.', "answer": 'Answer {queue} as {"b": {}}.'}
VARIANTS = {
    "rewrite": (HELPDESK, request("rewrite", "sort", "answer", instructions=TEXTS)),
    "add": (HELPDESK, request("add-agent", "check", instruction='Check {"c": 1}.', after="sort", before="answer")),
    "remove": (HELPDESK, request("remove-agent", "answer")),
    "route": (HELPDESK, request("route", "polish", "log", connect=True)),
    "align": (HELPDESK, request("align", "sort", "answer", fields=["why"])),
    "prebuilt": (PREBUILT, request("rewrite", "graph", instructions={"graph": 'Help as {"d": 1}.'})),
}


def test_langgraph_runs_every_edit(tmp_path):
    write_variants(tmp_path, VARIANTS)
    found = run_with("frameworks", RUN, tmp_path)

    assert found["rewrite"]["told"][:2] == ['Sort for support as {"a": 1}.', 'Answer billing as {"b": {}}.']
    assert found["add"]["steps"] == ["sort", "check", "answer", "polish"]
    assert found["add"]["told"][1] == 'Check {"c": 1}.'
    assert found["remove"]["steps"] == ["sort", "polish"]
    assert found["route"]["steps"] == ["sort", "answer", "polish", "log"]
    assert found["align"]["fields"] == ["queue", "why"]
    assert found["prebuilt"]["told"] == ['Help as {"d": 1}.']
