"""What a model answered, whole or streamed, in the formats of OpenAI, Anthropic, Gemini, Bedrock and Ollama.

An event is known by its shape, not by the address: Bedrock and Vertex serve other providers' formats.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from sgpo.replay.calls.events import DONE
from sgpo.replay.calls.requests import text_of, tool_call_in

_DECLINED = {
    *("blocklist", "content_filter", "content_filtered", "guardrail_intervened", "image_safety"),
    *("prohibited_content", "recitation", "refusal", "safety", "spii"),
}
_FAILED = {"error", "insufficient_system_resource", "network_error"}
_INPUT = (
    *("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    *("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    *("promptTokenCount", "toolUsePromptTokenCount", "prompt_eval_count", "total_input_tokens"),
)
_OUTPUT = (
    *("output_tokens", "outputTokens", "candidatesTokenCount", "thoughtsTokenCount"),
    *("eval_count", "total_output_tokens"),
)
_TOTAL = ("total_tokens", "totalTokens", "totalTokenCount")
_CACHED = (
    *("cached_tokens", "cache_read_input_tokens", "cacheReadInputTokens", "cachedContentTokenCount"),
    *("prompt_cache_hit_tokens", "total_cached_tokens"),
)


class Response:
    def __init__(self, events: Iterable[dict[str, Any]]) -> None:
        self.model = ""
        self.error: Any = None
        self.refused = False
        self.is_completion = False
        self.finished = False
        self._text: list[str] = []
        self._tools: dict[object, dict[str, Any]] = {}
        self._usage: dict[str, int] = {}
        for event in events:
            with suppress(AttributeError, KeyError, TypeError, RecursionError):
                self._read(event)

    @property
    def text(self) -> str:
        """Without thinking."""
        return "".join(self._text).strip()

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        """Each with `id`, `name` and `arguments`, and with `output` if the provider ran it."""
        return [call for call in self._tools.values() if call["name"]]

    @property
    def tokens(self) -> tuple[int, int] | None:
        """Input and output, with cached and thinking tokens. Some endpoints count thinking only in the total."""
        usage = self._usage
        if not usage:
            return None
        read = usage.get("prompt_tokens") or sum(usage.get(key, 0) for key in _INPUT)
        written = usage.get("completion_tokens") or sum(usage.get(key, 0) for key in _OUTPUT)
        return read, max(written, *(usage.get(key, 0) - read for key in _TOTAL))

    @property
    def cached_tokens(self) -> int:
        return max(self._usage.get(key, 0) for key in _CACHED)

    def _read(self, event: dict[str, Any]) -> None:
        kind = str(event.get("type", ""))
        self._count(event.get("usage") or event.get("usageMetadata") or ("eval_count" in event and event))
        self.model = str(event.get("model") or event.get("modelVersion") or self.model)
        if event is DONE or kind in ("message_stop", "messageStop") or event.get("done") is True:
            self.finished = True
        if event.get("error") or "error" in (kind, event.get("object")):
            self.error = event.get("error") or event
        elif event.get("choices"):
            self._choice(event["choices"][0])
        elif kind.startswith("response."):
            self._responses_event(kind, event)
        elif isinstance(event.get("output"), list):
            self._responses_body(event)
        elif event.get("candidates") or (event.get("promptFeedback") or {}).get("blockReason"):
            candidate = (event.get("candidates") or [{"finishReason": "safety"}])[0]
            self._parts((candidate.get("content") or {}).get("parts"))
            self._stop(candidate.get("finishReason"))
        elif kind.startswith(("content_block", "contentBlock")):
            self._block_event(event)
        else:
            self._message(event)

    def _count(self, usage: Any) -> None:
        """A stream repeats its counts as they grow."""
        if not isinstance(usage, dict):
            return
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
        usage = usage | {"cached_tokens": details.get("cached_tokens")} if isinstance(details, dict) else usage
        for key in (*_INPUT, *_OUTPUT, *_TOTAL, *_CACHED, "prompt_tokens", "completion_tokens"):
            if isinstance(count := usage.get(key), int | float) and 0 <= count < 2**53:
                self._usage[key] = max(int(count), self._usage.get(key, 0))

    def _stop(self, reason: Any) -> None:
        if reason:
            self.finished = True
            self.refused |= str(reason).lower() in _DECLINED
            if str(reason).lower() in _FAILED:
                self.error = self.error or f"the reply ended with the reason {reason!r}"

    def _parts(self, content: Any) -> None:
        self.is_completion = True
        for part in content if isinstance(content, list) else [content]:
            if call := tool_call_in(part):
                self._tools[object()] = call | {"output": part.get("output")}
            elif not isinstance(part, dict) or "text" in part or "refusal" in part:
                self._text.append(text_of(part))
                self.refused |= isinstance(part, dict) and bool(part.get("refusal"))

    def _choice(self, choice: dict[str, Any]) -> None:
        """OpenAI's chat completions. A streamed call names its function once, and sends its arguments in pieces."""
        self.error = choice.get("error") or self.error
        if choice.get("index"):
            return
        self._stop(choice.get("finish_reason"))
        message = choice.get("message") or choice.get("delta") or {"content": choice.get("text")}
        self._parts(message.get("content") or {"refusal": message.get("refusal")})
        legacy = [{"function": message["function_call"]}] if message.get("function_call") else []
        for piece in message.get("tool_calls") or legacy:
            call = tool_call_in(piece) or {"id": piece.get("id"), "name": None, "arguments": None}
            key = piece.get("index") if "message" not in choice else object()
            known = self._tools.get(key)
            if known and call["name"] and known["name"] and (call["id"] != known["id"] or not call["id"]):
                self._tools[object()], known = self._tools.pop(key), None  # Some servers give all calls one index.
            if known:
                known.update(id=known["id"] or call["id"], name=known["name"] or call["name"])
                known["arguments"] = (known["arguments"] or "") + (call["arguments"] or "")
            else:
                self._tools[key] = call

    def _responses_event(self, kind: str, event: dict[str, Any]) -> None:
        self.is_completion = True
        if kind == "response.output_text.delta":
            self._text.append(str(event["delta"]))
        elif kind == "response.output_item.done" and tool_call_in(event["item"]):
            self._parts(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self.finished = True
            self._read({"output": [], **event["response"]})
            self.error = self.error or (kind if kind == "response.failed" else None)

    def _responses_body(self, body: dict[str, Any]) -> None:
        self.is_completion = True
        if body["output"]:
            self._text, self._tools = [], {}
        for item in body["output"]:
            if item.get("type") != "reasoning":
                self._parts(item if tool_call_in(item) else item.get("content"))
        self._stop((body.get("incomplete_details") or {}).get("reason"))
        if body.get("status") in ("failed", "cancelled"):
            self.error = f"the response has the status {body['status']!r}"

    def _block_event(self, event: dict[str, Any]) -> None:
        """The streams of Anthropic and Bedrock."""
        self.is_completion = True
        index, delta = event.get("index", event.get("contentBlockIndex")), event.get("delta") or {}
        start = event.get("content_block") or event.get("start") or {}
        if call := tool_call_in(start):
            self._tools[index] = call | {"arguments": call["arguments"] or ""}
        self._text.append(str(start.get("text") or delta.get("text") or ""))
        if piece := delta.get("partial_json") or (delta.get("toolUse") or {}).get("input"):
            self._tools[index]["arguments"] += piece

    def _message(self, event: dict[str, Any]) -> None:
        """A whole message of Anthropic, Bedrock or Ollama, or an event that starts or ends a streamed one."""
        message = event.get("message") or (event.get("output") or {}).get("message") or event
        self._stop(event.get("stopReason") or (event.get("delta") or message).get("stop_reason"))
        self._count(message.get("usage"))
        self.model = str(message.get("model") or self.model)
        if "content" in message or ("done" in event and "response" in event):
            self._parts(message.get("content", event.get("response")))
            self._parts(message.get("tool_calls"))
