"""Pieces as seen through the functions that are commonly applied to a prompt."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import count

from ...errors import refusal
from ...instruction import LITERAL_BRACE, Piece
from ...prose import NAME
from .strings import Slots

_FORMAT_PART = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]")
_PERCENT_PART = re.compile(r"%%|%(?:\((\w+)\))?[-#0 +]*\d*(?:\.\d+)?[a-zA-Z]|%")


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


def numbered(piece: Piece) -> Piece:
    """The piece with each `{}` of `str.format` shown as `{0}`, `{1}`.

    The numbers are written back only if their order changes.
    """

    def number(text: str) -> str:
        numbers = count()
        return _FORMAT_PART.sub(lambda m: f"{{{next(numbers)}{m[0][1:]}" if re.match(r"\{[}:!]", m[0]) else m[0], text)

    def back(new: str) -> str:
        bare = _FORMAT_PART.sub(lambda match: re.sub(r"^\{\d+", "{", match[0]), new)
        return bare if number(bare) == new else new

    shown = number(piece.text)
    return piece if shown == piece.text else piece.through(shown, back)


def interpolated(piece: Piece, labels: Sequence[str]) -> Piece | None:
    """The piece as the left side of `%`. `labels` name the values on the right. None if they do not fit."""
    found = [match for match in _PERCENT_PART.finditer(piece.text) if match[0] != "%%"]
    ordered = [match for match in found if not match[1]]
    if piece.slots or any(match[0] == "%" for match in found) or len(ordered) not in (0, len(found)):
        return None
    if ordered and not len(ordered) == len(labels) == len(set(labels)):
        return None
    names = list(labels) if ordered else [match[1] for match in found]
    slots = {name: match[0] for name, match in zip(names, found, strict=True)}
    if any(not re.fullmatch(NAME, name) or f"{{{name}}}" in piece.text for name in names):
        return None
    remaining = iter(names)
    shown = _PERCENT_PART.sub(lambda match: "%" if match[0] == "%%" else f"{{{next(remaining)}}}", piece.text)

    def back(new: str) -> str:
        if ordered and [name for name in re.findall(rf"\{{({NAME})\}}", new) if name in slots] != names:
            listed = ", ".join(f"{{{name}}}" for name in names)
            raise refusal("placeholder", f"Code fills {listed} by position. Use each once, in this order.")
        return re.sub(rf"\{{({NAME})\}}", lambda match: slots.get(match[1], match[0]), new.replace("%", "%%"))

    return replace(piece.through(shown, back), slots=slots)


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
