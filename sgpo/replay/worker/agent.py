"""The runner behind `replay.agent`: an OpenAI Agents SDK agent on one message or a conversation."""

from __future__ import annotations

import importlib
import json
from collections.abc import Awaitable, Callable
from typing import Any


def agent_runner(target: Any) -> Callable[[dict[str, Any]], Awaitable[dict[str, Any]]]:
    """`target` is an agent, or a function without arguments that makes one."""
    sdk = importlib.import_module("agents")
    if not isinstance(target, sdk.Agent) and not callable(target):
        raise TypeError(f"replay.agent names a {type(target).__name__}, not an Agents SDK agent")

    async def run(task: dict[str, Any]) -> dict[str, Any]:
        agent = target if isinstance(target, sdk.Agent) else target()
        agent = await agent if hasattr(agent, "__await__") else agent
        history: list[Any] = []
        trace: list[dict[str, Any]] = []
        output, tokens = None, 0
        for number, (earlier, message) in enumerate(_turns(task["input"]), 1):
            result = await sdk.Runner.run(agent, [*history, *earlier, message])
            trace.append({"agent": agent.name, "kind": "input", "input": message["content"], "turn": number})
            trace += [{**step, "turn": number} for step in (_step(sdk, item) for item in result.new_items) if step]
            history, agent, output = result.to_input_list(), result.last_agent, result.final_output
            tokens += result.context_wrapper.usage.total_tokens
        return {"output": output, "trace": trace, "tokens": tokens or None}

    return run


def _turns(given: Any) -> list[tuple[list[Any], dict[str, Any]]]:
    """Each user message to answer, with the messages of other roles that stand before it."""
    turns: list[tuple[list[Any], dict[str, Any]]] = []
    earlier = []
    for turn in given["turns"] if isinstance(given, dict) and "turns" in given else [given]:
        if isinstance(turn, dict) and turn.get("role", "user") != "user":
            earlier.append(turn)
            continue
        if isinstance(turn, dict) and "role" in turn and "content" in turn:
            message = turn
        else:
            message = {"role": "user", "content": turn if isinstance(turn, str) else json.dumps(turn)}
        # A reply in the task's own script would stand beside the one that the agent has just given.
        turns.append(([item for item in earlier if not (turns and item["role"] == "assistant")], message))
        earlier = []
    return turns


def _step(sdk: Any, item: Any) -> dict[str, Any] | None:
    agent, raw = item.agent.name, item.raw_item
    if item.type == "message_output_item":
        return {"agent": agent, "kind": "message", "output": sdk.ItemHelpers.text_message_output(item)}
    if item.type == "handoff_output_item":
        return {"agent": item.source_agent.name, "kind": "handoff", "name": item.target_agent.name}
    if item.type == "tool_call_item":
        name, arguments = getattr(raw, "name", None), getattr(raw, "arguments", None)
        return {"agent": agent, "kind": "tool", "name": name, "input": arguments}
    if item.type == "tool_call_output_item":
        return {"agent": agent, "kind": "tool-result", "output": item.output}
    return None
