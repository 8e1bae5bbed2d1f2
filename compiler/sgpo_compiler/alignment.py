"""Matching new text to old, so that only what differs is written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

Change = tuple[int, int, int, int]
"""old[a:b] became new[c:d]."""

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WORD = re.compile(r"\S+|\s")


def lines_of(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, this does not break at form feeds or U+2028."""
    return _LINE.findall(text)


def word_changes(old: str, new: str) -> list[Change]:
    """The differences between two texts, in order.

    They start and end between words, so none cuts a placeholder in two.
    """
    found = []
    for a, b, c, d in _differences(lines_of(old), lines_of(new)):
        before, after = _WORD.findall(old[a:b]), _WORD.findall(new[c:d])
        found += [(a + e, a + f, c + g, c + h) for e, f, g, h in _differences(before, after)]
    return found


def distribute(parts: Sequence[str], new: str) -> list[str]:
    """Cut `new` into as many parts as the old text had, each as close to its old self as possible."""
    if len(parts) == 1:
        return [new]
    found = word_changes("".join(parts), new)
    cuts = [_offset_after(cut, found) for cut in accumulate(map(len, parts[:-1]))]
    return [new[start:end] for start, end in pairwise([0, *cuts, len(new)])]


def split_like(old: list[str], text: str, separator: str) -> list[int | str]:
    """Split `text` at `separator`, reusing the `old` elements.

    Each result is the index of an old element that stays, or the text of a new one.
    """
    split = [element.split(separator) for element in old]
    new = text.split(separator)
    matcher = SequenceMatcher(None, [part for parts in split for part in parts], new, autojunk=False)
    starts = list(accumulate(map(len, split), initial=0))
    kept = {
        there + starts[index] - here: index
        for here, there, size in matcher.get_matching_blocks()
        for index in range(len(old))
        if here <= starts[index] and starts[index + 1] <= here + size
    }
    found: list[int | str] = []
    position = 0
    while position < len(new):
        if position in kept:
            found.append(kept[position])
        elif "\n" not in separator and found and isinstance(found[-1], str):
            found[-1] += separator + new[position]
        else:
            found.append(new[position])
        position += len(split[kept[position]]) if position in kept else 1
    return found


def _offset_after(offset: int, found: Sequence[Change]) -> int:
    shift = 0
    for a, b, c, d in found:
        if offset < a or offset == a < b:
            break
        if offset < b:
            return d
        shift += (d - c) - (b - a)
    return offset + shift


def _differences(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    # Blanks match anywhere, which would shred a replaced passage and take quadratic time.
    matcher = SequenceMatcher(str.isspace, old[head : len(old) - tail], new[head : len(new) - tail], autojunk=False)
    before, after = [0, *accumulate(map(len, old))], [0, *accumulate(map(len, new))]
    return [
        (before[head + a], before[head + b], after[head + c], after[head + d])
        for tag, a, b, c, d in matcher.get_opcodes()
        if tag != "equal"
    ]
