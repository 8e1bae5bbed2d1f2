"""The words in which two texts differ."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

Marked = list[tuple[str, bool]]
"""A text in pieces, each with whether the other text lacks it."""

_TOKEN = re.compile(r"\w+|\s+|.")
_ALIKE = 0.4
"""Below this share of common tokens nearly everything would be marked, which points at nothing."""


def plain(text: str) -> Marked:
    return [(text, False)]


def _visible(tokens: list[str]) -> list[str]:
    return [token for token in tokens if not token.isspace()]


def mark(before: str, after: str) -> tuple[Marked, Marked]:
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if before == after or SequenceMatcher(None, _visible(old), _visible(new)).ratio() < _ALIKE:
        return plain(before), plain(after)
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return (
        [("".join(old[start:end]), tag != "equal") for tag, start, end, _, _ in steps if end > start],
        [("".join(new[start:end]), tag != "equal") for tag, _, _, start, end in steps if end > start],
    )
