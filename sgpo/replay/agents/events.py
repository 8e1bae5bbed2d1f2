"""What each coding agent prints, read into one transcript. A reader takes one event at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sgpo.model.outages import Call
from sgpo.text import as_text

Event = Mapping[str, Any]
_STATUS = re.compile(r'(?:status|API Error|"code")\W{1,3}([45]\d\d)\b')


@dataclass
class Transcript:
    model: str
    """What its calls are priced as, unless the program names a model."""
    steps: list[dict[str, Any]] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    cost: float | None = None
    finished: bool = False
    """Whether the program said that its turn is over."""
    problem: str | None = None
    """The last error of its model's provider, unless work went on after it."""
    status: int | None = None
    """That error's HTTP status."""
    counted: set[str] = field(default_factory=set)
    """The ids of the messages whose tokens are in `calls`."""
    _tools: dict[object, dict[str, Any]] = field(default_factory=dict)

    @property
    def output(self) -> str:
        return next((step["output"] for step in reversed(self.steps) if step["kind"] == "message"), "")

    def say(self, text: str, *, more: bool = False) -> None:
        """With `more`, the text may be the next piece of a message."""
        if more and self.steps and self.steps[-1]["kind"] == "message":
            self.steps[-1]["output"] += text
        else:
            self._add({"kind": "message", "output": text})

    def use(self, id: object, name: str, given: object) -> None:
        self._add(step := {"kind": "tool", "name": name, "input": given})
        self._tools[id] = step

    def answer(self, id: object, output: object) -> None:
        self._tools[id]["output"] = output

    def count(self, model: str | None, read: int, written: int, cached: int) -> None:
        if read or written:
            self.calls.append(
                Call(model=model or self.model, input_tokens=read, output_tokens=written, cached_tokens=cached)
            )

    def fail(self, problem: str, status: int | None = None) -> None:
        found = _STATUS.search(problem)
        self.problem, self.status = problem, status or (int(found[1]) if found else None)

    def _add(self, step: dict[str, Any]) -> None:
        self.steps.append(step)
        self.problem = self.status = None


def _codex(event: Event, into: Transcript) -> None:
    match event:
        case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
            into.say(text)
        case {"type": "item.completed", "item": {"type": "command_execution", "id": id} as item}:
            into.use(id, "shell", {"command": item["command"]})
            failure = f"\n[exit status {item['exit_code']}]" if item.get("exit_code") else ""
            into.answer(id, item.get("aggregated_output", "") + failure)
        case {"type": "item.completed", "item": {"type": "mcp_tool_call", "id": id} as item}:
            into.use(id, item["tool"], item.get("arguments"))
            into.answer(id, item.get("result") or item.get("error"))
        case {"type": "item.completed", "item": {"type": kind, "id": id, **rest}} if kind not in ("error", "reasoning"):
            into.use(id, kind, rest)
        case {"type": "turn.completed", "usage": usage}:
            into.count(None, usage["input_tokens"], usage["output_tokens"], usage.get("cached_input_tokens", 0))
            into.finished, into.problem = True, None
        case {"type": "error", "message": message} | {"type": "turn.failed", "error": {"message": message}}:
            into.fail(message)


def _claude(event: Event, into: Transcript) -> None:
    match event:
        case {"type": "assistant" | "user", "message": {"content": [*blocks]}} if not event.get("error"):
            _claude_message(event["message"], into)
            for block in blocks:
                if block["type"] == "tool_use":
                    into.use(block["id"], block["name"], block["input"])
                elif block["type"] == "tool_result":
                    into.answer(block["tool_use_id"], block.get("content"))
                elif block["type"] == "text" and event["type"] == "assistant":
                    into.say(block["text"])
        case {"type": "system", "subtype": "api_retry"}:
            into.fail(f"it was retrying after {event.get('error')}", event.get("error_status"))
        case {"type": "result"}:
            into.cost, into.calls, into.finished = event.get("total_cost_usd"), [], True
            for model, used in event.get("modelUsage", {}).items():
                cached = used.get("cacheReadInputTokens", 0)
                read = used["inputTokens"] + cached + used.get("cacheCreationInputTokens", 0)
                into.count(model, read, used["outputTokens"], cached)
            if event.get("is_error") and event.get("result"):
                into.fail(event["result"], event.get("api_error_status"))
            elif event.get("result") not in (None, "", into.output):
                into.say(event["result"])


def _claude_message(message: Event, into: Transcript) -> None:
    """The totals come only at the end, so these are all that a session which times out is known to have used."""
    if (used := message.get("usage")) and message["id"] not in into.counted:
        into.counted.add(message["id"])
        cached = used.get("cache_read_input_tokens") or 0
        read = used["input_tokens"] + cached + (used.get("cache_creation_input_tokens") or 0)
        into.count(message.get("model"), read, used["output_tokens"], cached)


def _gemini(event: Event, into: Transcript) -> None:
    match event:
        case {"type": "message", "role": "assistant", "content": text}:
            into.say(text, more=True)
        case {"type": "tool_use", "tool_id": id, "tool_name": name}:
            into.use(id, name, event.get("parameters"))
        case {"type": "tool_result", "tool_id": id}:
            into.answer(id, event.get("output") or event.get("error") or event.get("status"))
        case {"type": "result"}:
            for model, used in event.get("stats", {}).get("models", {}).items():
                # `output_tokens` leaves thinking out.
                written = max(used["output_tokens"], used["total_tokens"] - used["input_tokens"])
                into.count(model, used["input_tokens"], written, used.get("cached", 0))
            into.finished, error = True, event.get("error") or {}
            if error and error.get("type") != "FatalTurnLimitedError":
                into.fail(as_text(error.get("message")))


def _opencode(event: Event, into: Transcript) -> None:
    match event:
        case {"type": "text", "part": {"text": text}}:
            into.say(text)
        case {"type": "tool_use", "part": {"callID": id, "tool": name, "state": state}}:
            into.use(id, name, state.get("input"))
            into.answer(id, state.get("output") or state.get("error"))
        case {"type": "step_finish", "part": {"tokens": {"cache": cache} as used} as part}:
            read = used["input"] + cache["read"] + cache["write"]
            into.count(None, read, used["output"] + used["reasoning"], cache["read"])
            # It reports a cost of 0 for a model whose price it does not know.
            into.cost, into.finished = (into.cost or 0) + part.get("cost", 0) or None, True
        case {"type": "error", "error": error}:
            data = error.get("data", {})
            into.fail(f"{error.get('name')}: {data.get('message')}", data.get("statusCode"))


READERS: dict[str, Callable[[Event, Transcript], None]] = {
    "codex": _codex,
    "claude": _claude,
    "gemini": _gemini,
    "opencode": _opencode,
}


def read_transcript(cli: str, stdout: bytes, model: str) -> Transcript:
    """Lines that are no events, and events of an unknown form, are passed over."""
    transcript = Transcript(model)
    for line in stdout.splitlines():
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            READERS[cli](json.loads(line.decode(errors="replace")), transcript)
    return transcript
