"""A string literal, however many tokens it is written in, as a piece of an instruction."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from ...alignment import distribute, lines_of
from ...errors import refusal
from ...instruction import Piece
from ..analysis.module import Module
from ..analysis.ref import Ref
from .strings import TOKEN, Slots, StringToken

_GAP = re.compile(r"(?:\s|\\\r?\n|#.*)*")
_WIDTH = 100


def literal_piece(ref: Ref) -> Piece | None:
    scanned = _scan(ref.source)
    if scanned is None:
        return None
    tokens, gaps, slots = scanned
    module, span = ref.module, ref.span

    def write(text: str) -> str:
        texts = distribute([token.text for token in tokens], text)
        written = [
            [token.source] if new == token.text else _tokens(token, new, slots, module.newline, wrap=len(tokens) > 1)
            for token, new in zip(tokens, texts, strict=True)
        ]
        if not any(written):
            written[0] = [tokens[0].quote * 2]
        if len(tokens) > 1:
            return _rejoined(written, gaps, module.newline)
        indent = module.indent(span.start)
        starts_line = not module.text[module.line(span.start)[0] : span.start].strip()
        if starts_line and module.text[: span.start].rstrip().endswith("("):
            return (module.newline + indent).join(written[0])
        return _bracketed(written[0], module, indent)

    return Piece(span, "".join(token.text for token in tokens), write, slots)


def new_literal(
    text: str, module: Module, indent: str, quote: str = '"', slots: Mapping[str, str] | None = None
) -> str:
    """Source for `text`, to be placed on a line with this indentation. Its braces are literal, `slots` aside."""
    sources = _tokens(StringToken("", quote, ()), text, slots or {}, module.newline, wrap=True) or [quote * 2]
    return _bracketed(sources, module, indent)


@lru_cache(maxsize=1024)
def _scan(source: str) -> tuple[tuple[StringToken, ...], tuple[str, ...], Mapping[str, str]] | None:
    """The tokens, the gap before each, and their replacement fields."""
    tokens, gaps, slots, position = [], [], Slots(), 0
    while position < len(source):
        gap = _GAP.match(source, position)
        match = TOKEN.match(source, gap.end()) if gap else None
        token = StringToken.read(match[0], slots) if match else None
        if match is None or token is None:
            return None
        tokens.append(token)
        gaps.append(source[position : match.start()])
        position = match.end()
    return tuple(tokens), tuple(gaps), slots.fields


def _tokens(like: StringToken, text: str, slots: Mapping[str, str], newline: str, *, wrap: bool) -> list[str]:
    """Tokens in the style of `like`. One-line quotes get a token per line, so that later diffs stay small."""
    parts = [text] if text else []
    if len(like.quote) == 1 and "\n" not in like.text.rstrip("\n"):
        parts = lines_of(text)
        if wrap or len(parts) > 1:
            width = max(_WIDTH, len(like.text) + 20)
            parts = [part for line in parts for part in _wrapped(line, width)]
    sources = []
    for i, part in enumerate(parts):
        # A further token needs no "f" of its own: `rewritten` adds one where there is a field.
        source = (StringToken("", like.quote, ()) if i else like).rewritten(part, slots, newline)
        if source is None:
            raise refusal("not-editable", "No Python string can hold this text with its placeholders. Reword it.")
        sources.append(source)
    return sources


def _wrapped(line: str, width: int) -> list[str]:
    parts = [""]
    for word in re.findall(r"[^ ]+ *| +", line):
        if parts[-1] and word.strip() and len(parts[-1] + word) > width:
            parts.append("")
        parts[-1] += word
    return parts


def _rejoined(written: list[list[str]], gaps: tuple[str, ...], newline: str) -> str:
    """Tokens with the gaps that they had. A token that is gone takes its gap along, unless a comment is in it."""
    usual = gaps[1] if "#" not in gaps[1] else newline + gaps[1].rpartition("\n")[2]
    source = ""
    for gap, sources in zip(gaps, written, strict=True):
        if "#" in gap:
            source += gap + usual.join(sources)
        elif sources:
            source += (gap if source and not source[-1].isspace() else "") + usual.join(sources)
    return source


def _bracketed(sources: list[str], module: Module, indent: str) -> str:
    if len(sources) == 1:
        return sources[0]
    lines = "".join(module.newline + indent + module.step + source for source in sources)
    return f"({lines}{module.newline}{indent})"
