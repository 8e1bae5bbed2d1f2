"""The template tags and functions that strip a text's indentation, as `dedent` does."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher

from ..instruction import Piece
from .bindings import imported
from .source import Ref
from .tokens import LATE_NEWLINE, Escapes

Margin = Callable[[list[int | None]], int]
"""How much to take off each line, given each one's indentation. A blank line has none."""


@dataclass(frozen=True)
class Tag:
    margin: Margin | None = None
    escapes: Escapes = "cooked"
    one_line: bool = False

    def applied(self, piece: Piece) -> Piece:
        if self.one_line:
            piece = piece.stripped()
            return piece.through(re.sub(r"\n\s*", " ", piece.text), str)
        return _dedented(piece, self.margin) if self.margin else piece


def _least(indents: list[int | None]) -> int:
    return min((indent for indent in indents if indent is not None), default=0)


_USUAL = Tag(lambda indents: _least(indents[1:]))
_BY_PACKAGE = {
    "dedent": Tag(lambda indents: _least([indent or None for indent in indents]), "dedent"),
    "outdent": Tag(lambda indents: next((indent for indent in indents[1:] if indent is not None), 0)),
    "strip-indent": Tag(_least),
}
_BY_NAME = {
    "String.raw": Tag(escapes="raw"),
    "stripIndent": Tag(_least),
    "stripIndents": Tag(lambda _: 2**16),
    "oneLine": Tag(one_line=True),
    **dict.fromkeys(("dedent", "outdent", "undent", "unindent", "deindent", "endent", "codeBlock"), _USUAL),
}


def tag_of(call: Ref) -> Tag | None:
    """What a call does to the template or the one text that it gets, if that is known."""
    callee = call.callee
    if callee is None or call.type != "call_expression" or callee.type not in ("identifier", "member_expression"):
        return None
    package, name = imported(callee) or ("", callee.code)
    return _BY_PACKAGE.get(package) or _BY_NAME.get(callee.code if name == "default" else name)


def _dedented(piece: Piece, measure: Margin) -> Piece:
    indents = [len(line) - len(line.lstrip(" \t")) if line.strip() else None for line in piece.text.split("\n")]
    width = measure(indents)
    inner = piece.stripped()
    old = inner.text.split("\n")
    margins = [re.findall(rf"\A[ \t]{{0,{width}}}", line)[0] for line in old]
    shown = [line[len(margin) :] if line.strip() else "" for line, margin in zip(old, margins, strict=True)]
    # The first line has lost its indentation with the outer whitespace.
    first = re.findall(rf"\n([ \t]{{0,{width}}})[ \t]*\Z", piece.text[: len(piece.text) - len(piece.text.lstrip())])
    margin = max([*first, *(margin for margin, line in zip(margins, shown, strict=True) if line)], key=len, default="")

    def back(text: str) -> str:
        new = text.strip().split("\n")
        indented = [margin + line if line else line for line in new]
        opcodes = SequenceMatcher(None, shown[1:], new[1:], autojunk=False).get_opcodes()
        rest = (old[1:][a:b] if tag == "equal" else indented[1:][c:d] for tag, a, b, c, d in opcodes)
        return "\n".join([new[0], *(line for lines in rest for line in lines)])

    return inner.through("\n".join(shown).replace(LATE_NEWLINE, "\n"), back)
