"""CrewAI's `{input}` syntax. It has no escape, so a name in braces that must stay literal gets a space: `{ name}`."""

from __future__ import annotations

import re
from dataclasses import replace

from ...instruction import LITERAL_BRACE, Piece
from ...prose import examples_span

_BRACED = re.compile(rf"([{{{LITERAL_BRACE}])( *)([A-Za-z_][A-Za-z0-9_-]*)\}}")


def show_inputs(piece: Piece) -> Piece:
    """The piece with an input such as `{due-date}` shown as `{due_date}`, and with literal braces kept literal."""
    aliases: dict[str, str] = {}

    def show(match: re.Match[str]) -> str:
        _, spaces, name = match.groups()
        if spaces:
            return match[0] if _is_placeholder(match) else f"{{{spaces[1:]}{name}}}"
        alias = name.replace("-", "_")
        while alias != name and f"{{{alias}}}" in piece.text:
            alias += "_"
        aliases.update({alias: match[0]} if alias != name else {})
        return f"{{{alias}}}"

    def write(match: re.Match[str]) -> str:
        if not _is_placeholder(match):
            return f"{{ {match[2]}{match[3]}}}"
        return match[0] if match[2] else aliases.get(match[3], match[0])

    shown = piece.through(_BRACED.sub(show, piece.text), lambda new: _BRACED.sub(write, new))
    return replace(shown, slots={**piece.slots, **aliases})


def escape_inputs(text: str) -> str:
    """Escape a text so that CrewAI finds no input in it."""
    return _BRACED.sub(r"{ \2\3}", text)


def instruction_source(text: str) -> str:
    """What to write for the instruction of a new agent."""
    return _BRACED.sub(lambda match: match[0] if _is_placeholder(match) else escape_inputs(match[0]), text)


def _is_placeholder(match: re.Match[str]) -> bool:
    """Whether the rest of sgpo would take this for a placeholder, were there no space in it."""
    start, end = examples_span(match.string) or (0, 0)
    return match[1] == "{" and "-" not in match[3] and not start <= match.start() < end
