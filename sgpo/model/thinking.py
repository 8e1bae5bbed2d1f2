"""Taking a model's thinking out of what it wrote."""

from __future__ import annotations

import re
from typing import Any

_NAMES = "think|thinking|thought|thoughts|reasoning|scratchpad|seed:think"
# A tag in backticks or quotes is spoken of, not used.
_TAG = re.compile(
    rf"""(?P<quoted>[`'"]</?(?:{_NAMES})>[`'"])
    | (?P<open><(?:{_NAMES})>|(?-i:\[THINK\])|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis|<\|channel>thought)
    | </(?:{_NAMES})>|(?-i:\[/THINK\])|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|<channel\|>""",
    re.IGNORECASE | re.VERBOSE,
)
_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_MESSAGE_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "thinking", "thinking_blocks")


def without_thinking(value: Any, wanted: str = "") -> Any:
    """A text, a message or any other JSON value, less its thinking. Tags that the text `wanted` has are kept."""
    if isinstance(value, str):
        return _strip_thinking_tags(value, wanted)
    if isinstance(value, list):
        kept = [without_thinking(item, wanted) for item in value if not _is_thinking(item)]
        if len(kept) < len(value) and all(isinstance(item, dict) and "text" in item for item in kept):
            return "".join(str(item["text"]) for item in kept)
        return kept
    if isinstance(value, dict):
        dropped = _MESSAGE_KEYS if value.get("role") == "assistant" else ()
        return {key: without_thinking(item, wanted) for key, item in value.items() if key not in dropped}
    return value


def _is_thinking(part: object) -> bool:
    """Whether it is a content block of thinking, in the form of Anthropic, OpenAI, LangChain or Gemini."""
    if not isinstance(part, dict):
        return False
    has_content = part.keys() & {*_BLOCKS, "summary", "data", "encrypted_content", "text"}
    return bool(part.get("type") in _BLOCKS and has_content) or (part.get("thought") is True and "text" in part)


def _strip_thinking_tags(text: str, wanted: str) -> str:
    """The text without its tagged thinking.

    Some servers leave out the opening tag, and a reply that is cut off lacks the closing one.
    """
    pieces: list[str] = []
    position = 0
    opening: re.Match[str] | None = None
    for tag in _TAG.finditer(text):
        if tag["quoted"] or tag[0].replace("/", "") in wanted:
            continue
        if tag["open"]:
            opening = opening or tag
        elif opening is None:
            if not text.startswith('{"'):
                pieces, position = [], tag.end()
        elif _tag_name(tag[0]) == _tag_name(opening[0]):
            pieces.append(text[position : opening.start()])
            position, opening = tag.end(), None
    cut = opening and not text[position : opening.start()].rpartition("\n")[2].strip()
    if not (position or cut):
        return text
    return "".join([*pieces, text[position : opening.start() if opening and cut else None]]).strip()


def _tag_name(tag: str) -> str:
    """A name that an opening tag shares with the one that closes it."""
    return "channel" if "channel" in tag else re.sub(r"begin|end|\W", "", tag.lower())
