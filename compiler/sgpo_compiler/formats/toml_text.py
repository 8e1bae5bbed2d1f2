"""A string in a TOML file as a piece of an instruction. Only that string is rewritten, in its own quotes."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from ..errors import refusal
from ..instruction import LITERAL_BRACE, Piece, plain_piece
from ..project import Project, Span, newline_of

# Atomic groups, since Python 3.11.2 mismatches a possessive repeat that holds a lookahead.
_STRING = re.compile(
    r'''#[^\n]*|("""(?>(?:[^"\\]|\\.|"(?!""))*)"{3,5}|"(?:[^"\\\n]|\\.)*+"'''
    r"""|'''(?>(?:[^']|'(?!''))*)'{3,5}|'[^'\n]*')""",
    re.S,
)


@lru_cache(maxsize=64)
def load(text: str) -> dict[str, Any] | str:
    """The document, or why it does not parse."""
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        return str(error)


def string_piece(project: Project, path: str, keys: Sequence[str | int]) -> Piece | None:
    """The string under `keys`, without its outer whitespace. None if there is no such string."""
    text = project.text(path)
    value = _value(text, keys)

    def reads(token: re.Match[str], source: str) -> object:
        return _value(text[: token.start()] + source + text[token.end() :], keys)

    # tomllib gives no positions, so the right token is the one whose replacement shows under `keys`.
    equal = (token for token in _STRING.finditer(text) if token[1] and _value(f"x = {token[1]}", ["x"]) == value)
    token = next((token for token in equal if reads(token, '"\\u0000"') == "\0"), None)
    if token is None or not isinstance(value, str):
        return None

    def write(new: str) -> str:
        new = new.replace(LITERAL_BRACE, "{")
        for attempt in _spellings(token[1], new, newline_of(text)):
            if reads(token, attempt) == new:
                return attempt
        raise refusal("not-editable", f"{path} cannot hold this text. Reword it.")

    return Piece(Span(path, *token.span()), value, write).stripped()


def _value(text: str, keys: Sequence[str | int]) -> object:
    found: Any = load(text)
    try:
        for key in keys:
            found = found[key]
    except (LookupError, TypeError):
        return None
    return found


def _spellings(source: str, new: str, newline: str) -> Iterator[str]:
    """Ways to write `new`, the closest to the old source first."""
    quote = source[:3] if source[:3] in ('"""', "'''") else source[0]
    if len(quote) == 3 or "\n" in new:
        body = source[3:-3] if len(quote) == 3 else "\n"
        lead = "\n" if body.startswith(("\n", "\r\n")) else ""
        write = plain_piece(Span("", 0, 0), body, newline).write if len(quote) == 3 else None
        escaped = re.sub(r'"(?="")|"\Z', r'\\"', new.replace("\\", "\\\\"))
        for mark, text in [("'''", new)] * (quote[0] == "'") + [('"""', escaped)]:
            yield mark + (write(lead + text) if write else (lead + text).replace("\n", newline)) + mark
    elif quote == "'":
        yield f"'{new}'"
    yield json.dumps(new, ensure_ascii=False).replace("\x7f", "\\u007f")
