"""Edits of tools, skills, memory, hooks and settings, run by the real libraries on a scripted model."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.sweep import AWKWARD
from sgpo_compiler import coordinated
from tests.compiler.edits import request
from tests.compiler.equipped import LAB, SHOP
from tests.frameworks.environment import QUIET, providers, run_with, write_variants

DOUBLE = 'def double(n: int) -> int:\n    """Doubles."""\n    return 2 * n'

SDK_SCRIPT = """
import json, os, sys
from agents import MaxTurnsExceeded, Model, ModelResponse, OutputGuardrailTripwireTriggered, Usage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

class Scripted(Model):
    async def get_response(self, system_instructions, input, model_settings, tools, *rest, **options):
        seen.update(prompt=system_instructions, choice=seen.get("choice") or model_settings.tool_choice)
        seen["tools"] = {tool.name: [tool.description, tool.params_json_schema["properties"]] for tool in tools}
        seen["results"] = [item["output"] for item in input if "output" in item]
        turn = len(seen["results"])
        if turn < 2:
            name, given = ("double", {"n": 4}) if turn and "double" in seen["tools"] else ("lookup", {"order": "7"})
            call = {"call_id": f"c{turn}", "name": name, "arguments": json.dumps(given)}
            item = ResponseFunctionToolCall(type="function_call", **call)
        else:
            text = ResponseOutputText(type="output_text", text="Tough.", annotations=[])
            item = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])
        return ModelResponse([item], Usage(), None)

    def stream_response(self, *arguments, **options):
        raise NotImplementedError

results = {}
for variant in ("base", "edited"):
    results[variant] = seen = {}
    sys.path.insert(0, os.path.abspath(f"v_{variant}"))
    for name in ("store", "kit"):
        sys.modules.pop(name, None)
    import store
    try:
        store.answer("Hi", Scripted())
    except (MaxTurnsExceeded, OutputGuardrailTripwireTriggered) as error:
        seen["end"] = type(error).__name__
    seen["audit"] = store.Audit.seen
print(json.dumps(results))
"""
SDK_STEPS = [
    request("tools", "triage", attach=["refund"], detach=["stock"]),
    request("tool-doc", "tool:lookup", description=AWKWARD),
    request("add-tool", "triage", source=DOUBLE),
    request("settings", "setting:max_turns", value=3),
    request("settings", "setting:triage.tool_choice", value="lookup"),
    request(
        "hook",
        "hook:trim",
        source="def trim(data):\n    data.model_data.instructions += ' Briefly.'\n    return data.model_data",
    ),
    request(
        "hook",
        "hook:polite",
        source="async def polite(context, agent, output):\n    return GuardrailFunctionOutput(None, 'Tough' in output)",
    ),
    request(
        "hook",
        "hook:Audit.on_tool_end",
        source="async def on_tool_end(self, context, agent, tool, result):\n    self.seen.append(tool.name)",
    ),
]


@pytest.mark.slow
def test_edits_take_effect_in_the_agents_sdk(tmp_path, model):
    write_variants(tmp_path, {"base": (SHOP,), "edited": (SHOP, coordinated(SDK_STEPS))})
    environment = {"PATH": os.environ["PATH"], "OPENAI_AGENTS_DISABLE_TRACING": "1", **QUIET, **providers(model)}
    command = [sys.executable, "-c", SDK_SCRIPT]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    base, edited = json.loads(done.stdout).values()
    assert (list(base["tools"]), list(edited["tools"])) == (["lookup", "stock"], ["lookup", "refund", "double"])
    assert (base["tools"]["lookup"][0], edited["tools"]["lookup"][0]) == ("Finds an order.", AWKWARD)
    assert edited["tools"]["lookup"][1]["order"]["description"] == "Its number."
    assert edited["results"] == ["order 7 is late", "8"]
    assert (base["choice"], edited["choice"]) == ("auto", "lookup")
    assert (base["prompt"], edited["prompt"]) == ("Help the customer.", "Help the customer. Briefly.")
    assert (base["audit"], edited["audit"]) == (["order 7 is late"] * 2, ["lookup", "double"])
    assert (base["end"], edited["end"]) == ("MaxTurnsExceeded", "OutputGuardrailTripwireTriggered")


DEEP_SCRIPT = """
import json, runpy
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        seen["tools"] = {tool.name: tool.description for tool in tools if tool.name in ("fetch", "count", "double")}
        return self

    def _generate(self, messages, *arguments, **options):
        seen.update(prompt=messages[0].text, calls=seen.get("calls", 0) + 1)
        return super()._generate(messages, *arguments, **options)

results = {}
for variant in ("base", "edited"):
    results[variant] = seen = {}
    calls = [("fetch", {"url": "x"}), ("read_file", {"file_path": "/skills/user/search/SKILL.md"})]
    replies = [AIMessage("", tool_calls=[{"name": name, "id": name, "args": given}]) for name, given in calls]
    agent = runpy.run_path(f"v_{variant}/lab.py")["build"](Model(messages=iter([*replies, "Done"])))
    messages = agent.invoke({"messages": [("user", "Hi")]})["messages"]
    seen.update(results=[m.text for m in messages if m.type == "tool"], limit=agent.config["recursion_limit"])
print(json.dumps(results))
"""
DEEP_STEPS = [
    request("tools", "lab", attach=["count"]),
    request("tool-doc", "tool:fetch", description=AWKWARD),
    request("add-tool", "lab", source=DOUBLE),
    request("skill", "skill:search@skills/user/search/SKILL.md", body="Search thrice.", description='Use: "always"'),
    request("skill", "memory:AGENTS.md", body="Cite nothing."),
    request("settings", "setting:lab.model_run_limit", value=2),
    request("settings", "setting:recursion_limit", value=70),
    request(
        "hook",
        "hook:shorten",
        source="def shorten(request, handler):\n    result = handler(request)\n"
        "    return result.model_copy(update={'content': result.text.upper()})",
    ),
]


@pytest.mark.slow
def test_edits_take_effect_in_deepagents(tmp_path):
    write_variants(tmp_path, {"base": (LAB,), "edited": (LAB, coordinated(DEEP_STEPS))})
    base, edited = run_with("frameworks", DEEP_SCRIPT, tmp_path).values()
    assert base["tools"] == {"fetch": "Gets a page."}
    assert edited["tools"] == {"fetch": AWKWARD, "count": "Counts words.", "double": "Doubles."}
    texts = ("The bundled way", "The user's way", "Cite sources.", 'Use: "always"', "Cite nothing.")
    assert [text for text in texts if text in base["prompt"]] == ["The user's way", "Cite sources."]
    assert [text for text in texts if text in edited["prompt"]] == ['Use: "always"', "Cite nothing."]
    assert (base["results"][0], edited["results"][0]) == ("a long page", "A LONG PAGE")
    assert "SEARCH THRICE." in edited["results"][1]
    assert [(seen["calls"], seen["limit"]) for seen in (base, edited)] == [(3, 100), (2, 70)]
