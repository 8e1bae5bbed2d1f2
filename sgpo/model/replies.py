"""Parsing and validating what an endpoint sent."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sgpo.model.embedded import find_json
from sgpo.project.limits import too_deep
from sgpo.text import as_text, one_line, strings_in

Shape = TypeVar("Shape", bound=BaseModel)
_THINK_TAG = re.compile("</?think>")
_THINKING = re.compile(r"\s*<(think|thinking|thought|reasoning)>")


class UnusableReply(Exception):
    """The model answered, and not with what was asked for."""


def parse_completion(text: str) -> dict[str, Any] | None:
    """The chat completion in a response body.

    None if the model wrote none, as with a proxy's page or an error with status 200.
    """
    try:
        completion = json.loads(text)
        choice = completion["choices"][0]
        whole = isinstance(choice.get("message") or {}, dict) and choice.get("finish_reason") != "error"
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    return dict(completion) if whole and not too_deep(completion) else None


def token_counts(completion: Mapping[str, Any]) -> tuple[int, int] | None:
    """The input and output tokens, if the endpoint reported them.

    Gemini counts its thinking in the total alone.
    """
    usage = _usage(completion)
    sent, received, total = (usage.get(f"{part}_tokens") for part in ("prompt", "completion", "total"))
    if not (isinstance(sent, int) and isinstance(received, int) and min(sent, received) >= 0):
        return None
    return sent, max(received, total - sent if isinstance(total, int) else 0)


def cached_tokens(completion: Mapping[str, Any]) -> int:
    details = _usage(completion).get("prompt_tokens_details")
    count = details.get("cached_tokens") if isinstance(details, dict) else None
    return max(count, 0) if isinstance(count, int) else 0


def is_cut_off(completion: Mapping[str, Any]) -> bool:
    return str(completion["choices"][0].get("finish_reason")).lower() in ("length", "max_tokens", "model_length")


def shows_thinking(completion: Mapping[str, Any]) -> bool:
    usage, message = _usage(completion), completion["choices"][0].get("message") or {}
    details, text = usage.get("completion_tokens_details"), _text_of(message.get("content") or "")
    counted = isinstance(details, dict) and details.get("reasoning_tokens")
    uncounted = (counts := token_counts(completion)) and counts[1] > usage["completion_tokens"]
    written = message.get("reasoning_content") or message.get("reasoning") or _THINKING.match(text)
    return bool(counted or uncounted or written or (is_cut_off(completion) and not text))


def _usage(completion: Mapping[str, Any]) -> Mapping[str, Any]:
    return completion["usage"] if isinstance(completion.get("usage"), dict) else {}


def read_reply(completion: dict[str, Any], shape: type[Shape], question: str = "") -> Shape:
    """The completion's answer as an instance of `shape`. Raises UnusableReply."""
    choice = completion["choices"][0]
    message, ending = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
    if message.get("refusal") or ending in ("content_filter", "refusal"):
        raise UnusableReply(f"the model refused: {one_line(str(message.get('refusal') or 'content filter'))}")
    if is_cut_off(completion):
        raise UnusableReply("it was cut off at the output limit (model.max_output_tokens)")
    text = _after_thinking(_text_of(message.get("content") or ""))
    try:
        # A stray tab or line break in a string is the commonest flaw, and loses nothing.
        data = find_json(text, dict.fromkeys(shape.model_fields), strict=False)
    except ValueError:
        raise UnusableReply(f"it is not JSON: {one_line(text, 80)!r}") from None
    # An answer may quote a tag that its question showed it.
    if _THINK_TAG.search(text) and (not _THINK_TAG.search(question) or any(map(_THINKING.match, strings_in(data)))):
        raise UnusableReply("it mixes the model's thinking into the answer")
    if not isinstance(data, dict):
        raise UnusableReply(f"it is not a JSON object: {one_line(text, 80)!r}")
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UnusableReply(f"`{'.'.join(map(str, problem['loc']))}` is wrong: {problem['msg']}") from None


def _text_of(content: object) -> str:
    if not isinstance(content, list):
        return as_text(content)
    parts = (part for part in content if isinstance(part, dict) and part.get("type") == "text")
    return "".join(as_text(part.get("text", "")) for part in parts)


def _after_thinking(text: str) -> str:
    """The text that follows the model's thinking. Some servers leave out the opening tag."""
    if text.lstrip().startswith("{"):
        return text
    opening = _THINKING.match(text)
    _, closed, answer = text.rpartition(f"</{opening[1] if opening else 'think'}>")
    if opening and not closed:
        raise UnusableReply("it never ends its thinking")
    return answer


def strict_schema(shape: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema of a model, with no references, cut down to what every constrained decoder takes."""
    whole = shape.model_json_schema()
    unsupported = ("title", "default", "minLength", "maxLength", "minimum", "maximum", "pattern", "$defs", "$ref")

    def strict(node: Any) -> Any:
        if not isinstance(node, dict):
            return [*map(strict, node)] if isinstance(node, list) else node
        node = whole["$defs"][node["$ref"].rpartition("/")[2]] | node if "$ref" in node else node
        if "properties" not in node:
            return {key: strict(value) for key, value in node.items() if key not in unsupported}
        properties = {name: strict(field) for name, field in node["properties"].items()}
        return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}

    return dict(strict(whole))
