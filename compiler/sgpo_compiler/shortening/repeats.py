"""Passages that a text has already said."""

from __future__ import annotations

import re

from ..prose import cut, marker_of, placeholders
from ..removals import LEAD_IN, Original
from .examples import worked_examples


def repeats(text: str) -> list[tuple[int, int]]:
    """Each later copy of a passage in the same place, and each repeated lead-in that has only such copies.

    Under another heading or after another sentence the same words may bind another case, and
    a numbered step may have to be taken twice.
    """
    examples = worked_examples(text)
    seen: set[tuple[str, str]] = set()
    sections: list[list[tuple[tuple[int, int], bool]]] = [[]]
    for unit, (start, end) in Original(text).keyed(text):
        passage, marker = text[start:end], marker_of(text[text.rfind("\n", 0, start) + 1 : start])
        leads = bool(LEAD_IN.fullmatch(passage))
        key = (unit[0], "") if leads else unit
        fixed = placeholders(passage) or re.search(r"\d", marker) or passage.startswith(("```", "~~~", "<", "|"))
        fixed = fixed or any(example.start <= start < example.end for example in examples)
        if leads:
            sections.append([])
        sections[-1].append(((start, end), key in seen and not fixed))
        seen.add(key)
    spare = [span for span, again in sections[0] if again]
    for (title, title_again), *body in sections[1:]:
        spare += [title] * (title_again and bool(body) and all(again for _, again in body))
        spare += [span for span, again in body if again]
    return spare


def without_repeats(text: str, spans: list[tuple[int, int]]) -> str:
    for start, end in sorted(spans, reverse=True):
        text = cut(text, start, end)
    return text
