"""A model on loopback for real coding agents. It speaks each one's protocol, and calls each one's own tools.

A conversation gets the `actions` in turn, one for each tool result so far, and then the text DONE. A reply reads 100
tokens and writes 50.
"""

import json
import re
from dataclasses import dataclass

from tests.support.model_server import LoopbackServer, Raw

DONE = "It is done."
_RESULT = re.compile(r'"role": "tool"|"type": "(?:function_call_output|tool_result)"|"functionResponse":')


@dataclass
class Shell:
    command: str

    def call(self, cli):
        return {
            "codex": ("exec_command", {"cmd": self.command}),
            "claude": ("Bash", {"command": self.command}),
            "gemini": ("run_shell_command", {"command": self.command}),
            "opencode": ("bash", {"command": self.command, "description": "Runs it"}),
        }[cli]


@dataclass
class Read:
    path: str

    def call(self, cli):
        return {
            "codex": ("exec_command", {"cmd": f"cat {self.path}"}),
            "claude": ("Read", {"file_path": self.path}),
            "gemini": ("read_file", {"file_path": self.path}),
            "opencode": ("read", {"filePath": self.path}),
        }[cli]


@dataclass
class Write:
    path: str
    text: str

    def call(self, cli):
        return {
            "codex": (
                "exec_command",
                {"cmd": f"mkdir -p $(dirname {self.path}); cat > {self.path} <<'.'\n{self.text}."},
            ),
            "claude": ("Write", {"file_path": self.path, "content": self.text}),
            "gemini": ("write_file", {"file_path": self.path, "content": self.text}),
            "opencode": ("write", {"filePath": self.path, "content": self.text}),
        }[cli]


@dataclass
class UseSkill:
    name: str

    def call(self, cli):
        return {
            "codex": ("exec_command", {"cmd": f"cat .agents/skills/{self.name}/SKILL.md"}),
            "claude": ("Skill", {"skill": self.name}),
            "gemini": ("activate_skill", {"name": self.name}),
            "opencode": ("skill", {"name": self.name}),
        }[cli]


def _responses(call, id):
    item = {"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    if call:
        item = {"type": "function_call", "id": id, "call_id": id, "name": call[0], "arguments": json.dumps(call[1])}
    usage = {"input_tokens": 100, "output_tokens": 50, "total_tokens": 150}
    usage |= {"input_tokens_details": {"cached_tokens": 60}}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": id, "status": "completed", "usage": usage}},
    ]


def _messages(call, id):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    if call:
        block = {"type": "tool_use", "id": id, "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}
    message = {"id": id, "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 50}},
        {"type": "message_stop"},
    ]


def _gemini(call, id):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": DONE}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 40, "totalTokenCount": 150}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage | {"cachedContentTokenCount": 60}}]


def _chat(call, id):
    delta = {"role": "assistant", "content": DONE}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}
    usage = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
    usage |= {"prompt_tokens_details": {"cached_tokens": 60}}
    head = {"id": id, "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    return [head | {"choices": [{"index": 0, "delta": delta}]}, head | {"choices": [ending], "usage": usage}]


_PROTOCOLS = {
    "/responses": ("codex", _responses),
    "/messages": ("claude", _messages),
    "GenerateContent": ("gemini", _gemini),
    "/chat/completions": ("opencode", _chat),
}


class AgentModel(LoopbackServer):
    """`actions` gets a request as text, and returns the conversation's actions, or a Raw to send in place of all."""

    def __init__(self):
        super().__init__()
        self.actions = lambda request: []
        self.requests = []

    def respond(self, method, target, headers, body):
        known = next((protocol for ending, protocol in _PROTOCOLS.items() if ending in target), None)
        if known is None or body is None or "count_tokens" in target:
            return Raw({"error": {"message": "Not found"}}, 404)
        cli, events = known
        self.requests.append(request := json.dumps(body))
        actions, done = self.actions(request), len(_RESULT.findall(request))
        if isinstance(actions, Raw):
            return actions
        call = actions[done].call(cli) if done < len(actions) and body.get("tools") else None
        frames = (
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events(call, f"call_{done}")
        )
        return Raw("".join(frames), headers={"content-type": "text/event-stream"})
