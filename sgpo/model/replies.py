"""From what an endpoint sent to a value that can be trusted, or to the reason why there is none."""

from __future__ import annotations

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sgpo.text import embedded_json, one_line

Shape = TypeVar("Shape", bound=BaseModel)


class UnusableReply(Exception):
    """The model answered, and not with what was asked for."""


def read_reply(completion: dict[str, Any], shape: type[Shape]) -> Shape:
    choice = completion["choices"][0]
    message = choice.get("message") or {}
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        raise UnusableReply(f"the model refused: {one_line(str(message.get('refusal') or 'content filter'))}")
    if choice.get("finish_reason") == "length":
        raise UnusableReply("it was cut off at the output limit (model.max_output_tokens)")
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
    text = content if content.lstrip().startswith("{") else content.rpartition("</think>")[2]
    try:
        # A stray tab or line break in a string is the commonest flaw, and loses nothing.
        data = embedded_json(text, strict=False)
    except (ValueError, RecursionError):
        raise UnusableReply(f"it is not JSON: {one_line(text, 80)!r}") from None
    if re.search(r"</?think>", text):
        raise UnusableReply("it mixes the model's thinking into the answer")
    if not isinstance(data, dict):
        raise UnusableReply(f"it is not a JSON object: {one_line(text, 80)!r}")
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UnusableReply(f"`{'.'.join(map(str, problem['loc']))}` is wrong: {problem['msg']}") from None


def strict_schema(shape: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema of a flat model, cut down to what every constrained decoder takes."""
    unsupported = ("title", "default", "minLength", "maxLength", "minimum", "maximum", "pattern")
    properties = {
        name: {key: value for key, value in field.items() if key not in unsupported}
        for name, field in shape.model_json_schema()["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
