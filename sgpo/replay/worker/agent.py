"""The runner behind `replay.agent`: an OpenAI Agents SDK agent on one message or a conversation."""

from __future__ import annotations

import importlib
import inspect
import json
from typing import Any

_NO_SUCH_PATH = (404, 405, 501)


class AgentRunner:
    """`target` is an agent, or a function without arguments that makes one. `context` makes the run context."""

    def __init__(self, target: Any, context: Any) -> None:
        self._sdk = importlib.import_module("agents")
        if not isinstance(target, self._sdk.Agent) and not callable(target):
            raise TypeError(f"it is a {type(target).__name__}, not an Agents SDK agent")
        self._target = target
        self._context = context

    async def __call__(self, task: dict[str, Any]) -> dict[str, Any]:
        try:
            return await self._converse(task)
        except Exception as error:
            path = str(getattr(getattr(error, "request", None), "url", ""))
            if getattr(error, "status_code", None) not in _NO_SUCH_PATH or not path.endswith("/responses"):
                raise
        # Most servers other than OpenAI's have no Responses API, and the line that says so is often in a main script.
        self._sdk.set_default_openai_api("chat_completions")
        return await self._converse(task)

    async def _converse(self, task: dict[str, Any]) -> dict[str, Any]:
        agent = self._target if isinstance(self._target, self._sdk.Agent) else await _result(self._target())
        context = await self._new_context(task)
        history: list[Any] = []
        trace: list[dict[str, Any]] = []
        output, tokens = None, 0
        for number, (earlier, message) in enumerate(_turns(task["input"]), 1):
            result = await self._sdk.Runner.run(agent, [*history, *earlier, message], context=context)
            steps = [{"agent": agent.name, "kind": "input", "input": message["content"]}]
            steps += filter(None, (_step(self._sdk, item) for item in result.new_items))
            trace += [{**step, "turn": number} for step in steps]
            history, agent, output = result.to_input_list(), result.last_agent, result.final_output
            tokens += result.context_wrapper.usage.total_tokens
        return {"output": output, "trace": trace, "tokens": tokens or None}

    async def _new_context(self, task: dict[str, Any]) -> Any:
        """A class gets the task's metadata as keyword arguments, and a function the task if it takes one."""
        if self._context is None:
            return None
        if isinstance(self._context, type):
            return self._context(**task["metadata"])
        return await _result(self._context(task) if inspect.signature(self._context).parameters else self._context())


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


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
