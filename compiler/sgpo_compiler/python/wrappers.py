"""Pieces as seen through the functions that are commonly applied to a prompt."""

from __future__ import annotations

import re
from dataclasses import replace
from difflib import SequenceMatcher

from ..instruction import LITERAL_BRACE, Piece
from ..prose import NAME
from .strings import Slots

_FORMAT_PART = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]")


def formatted(piece: Piece) -> Piece | None:
    """The piece as the template of `str.format`. None if its fields depend on their order or are malformed."""
    if piece.write is None:
        return piece
    slots = Slots()
    parts = _FORMAT_PART.findall(piece.text)
    if piece.slots or any(len(part) == 1 or re.match(r"\{[}:!]", part) for part in parts):
        return None
    shown = _FORMAT_PART.sub(lambda m: m[0][0] if m[0] in ("{{", "}}") else f"{{{slots.name(m[0])}}}", piece.text)

    def escape(match: re.Match[str]) -> str:
        if match[1] in slots.fields:
            return slots.fields[match[1]]
        return match[0].replace(LITERAL_BRACE, "{").replace("{", "{{").replace("}", "}}")

    wrapped = piece.through(shown, lambda new: re.sub(rf"\{{({NAME})\}}|[{{}}{LITERAL_BRACE}]", escape, new))
    return replace(wrapped, slots=slots.fields)


def dedented(piece: Piece, *, skip_first: bool = False) -> Piece:
    """The piece without its margin. `skip_first` is how `inspect.cleandoc` differs."""
    old = piece.text.split("\n")
    indents = [line[: len(line) - len(line.lstrip(" \t"))] for line in old[skip_first:] if line.strip()]
    margin = min(indents, key=len, default="")
    while not all(indent.startswith(margin) for indent in indents):
        margin = margin[:-1]
    shown = [line.removeprefix(margin) if line.strip() else "" for line in old]

    def back(text: str) -> str:
        new = text.split("\n")
        indented = [margin + line if line and (i or not skip_first) else line for i, line in enumerate(new)]
        opcodes = SequenceMatcher(None, shown, new, autojunk=False).get_opcodes()
        return "\n".join(
            line for tag, a, b, c, d in opcodes for line in (old[a:b] if tag == "equal" else indented[c:d])
        )

    return piece.through("\n".join(shown), back)
