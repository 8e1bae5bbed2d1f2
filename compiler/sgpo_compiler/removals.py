"""The text that one snapshot has and another lacks, and how to put it back."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from .editing.draft import Draft
from .files import Patch
from .operations.base import only_adds
from .prose import examples_span, marker_of, plain, spans_of_text
from .reading.graph import Graph
from .reading.harness import DESCRIPTION, Harness

_SIMILAR = 0.6
LEAD_IN = re.compile(r"#{1,6}\s.*|.*[:\uff1a]\**|</?[\w -]+>|\*\*[^*]+\*\*")
_CONDITION = re.compile(r"\b(?:if|when|whenever|unless|in case)\b|[?\uff1f]\Z", re.I)
_DEPENDENT = re.compile(r"(?:then|otherwise|else|in that case|if so|if not)\b|\**\w[\w ]{0,24}\**:|\S+\Z", re.I)
_UNDERLINE = re.compile(r"[ \t]*\n[ \t]*[-=|][-=|: \t]{2,}(?=\n|\Z)")
_Key = tuple[str, str]
"""A unit's wording and, if the old text has that more than once, its lead-in and the case that it is said of."""


@dataclass(frozen=True)
class Passage:
    agent: str
    """The id of the agent, or of the tool, skill or memory file, whose text it is."""
    text: str


def removed_passages(before: Graph, after: Graph) -> tuple[Passage, ...]:
    """All that a text no longer says in the same words, even if another agent now does."""
    found = (
        Passage(name, text)
        for _, name, old, new in changed_texts(before, after)
        for text in (*Original(old).lacking_in(new or ""), *(e for e in _examples(old) if e not in (new or "")))
    )
    return tuple(dict.fromkeys(found))


def restorable(before: Graph, after: Graph) -> tuple[Passage, ...]:
    """The removed passages of texts that are still there, worked examples aside."""
    kept = ((name, old, new) for _, name, old, new in changed_texts(before, after) if new is not None)
    return tuple(Passage(name, text) for name, old, new in kept for text in Original(old).lacking_in(new))


def reworded(before: Graph, after: Graph, passages: Collection[Passage]) -> tuple[Passage, ...]:
    """Those of the removed passages for which `after` has another wording."""
    return tuple(
        passage
        for _, name, old, new in changed_texts(before, after)
        for passage in passages
        if passage.agent == name
        and (other := Original(old).rewording(passage.text, new or ""))
        and not only_adds(passage.text, other)
    )


def restore(before: Graph, after: Graph, passages: Collection[Passage], replace: Collection[Passage] = ()) -> Patch:
    """The patch to `after` that puts removed passages back where they were. Raises EditRefused if it cannot.

    A passage stands beside its rewording, unless it is among `replace` or the rewording only extends it.
    """
    draft = Draft(after.harness)
    for key, name, old, new in changed_texts(before, after):
        original, text = Original(old), new or ""
        for unit, (start, end) in original.units.items() if new is not None else ():
            passage = Passage(name, old[start:end])
            if passage not in passages or unit in original.units_of(text):
                continue
            other = original.rewording(passage.text, new or "")
            swapped = other and (passage in replace or only_adds(passage.text, other))
            if swapped and (place := original.units_of(text).get((plain(other), ""))):
                text = text[: place[0]] + passage.text + text[place[1] :]
            else:
                text = original.put_back(unit, text)
        if new is not None and text != new:
            _write(draft, key, text)
    return draft.finish()


class Original:
    """A text as it was, against which later versions of it are read."""

    def __init__(self, text: str) -> None:
        self.text = text
        counts = Counter(plain(text[start:end]) for start, end in spans_of_text(text))
        self._repeated = {wording for wording, count in counts.items() if count > 1}
        self.units = self.units_of(text)

    def units_of(self, text: str) -> dict[_Key, tuple[int, int]]:
        return dict(sorted(dict(self.keyed(text)).items(), key=lambda unit: unit[1]))

    def keyed(self, text: str) -> Iterator[tuple[_Key, tuple[int, int]]]:
        """Each unit in turn. Two with one key say the same of the same case."""
        lead_in, singles = "", list[tuple[int, int]]()
        for start, end in spans_of_text(text):
            wording = plain(text[start:end])
            if wording in self._repeated:
                yield (wording, f"{lead_in}\n{_case_of(text, start, end, singles)}"), (start, end)
            else:
                yield (wording, ""), (start, end)
                singles.append((start, end))
            lead_in = wording if LEAD_IN.fullmatch(text[start:end]) else lead_in

    def lacking_in(self, text: str) -> list[str]:
        present = self.units_of(text)
        return [
            *dict.fromkeys(self.text[start:end] for unit, (start, end) in self.units.items() if unit not in present)
        ]

    def rewording(self, passage: str, text: str) -> str:
        """The new unit that is most like the passage, or "". A lead-in has none: "Always:" is no form of "Never:"."""
        fresh = (text[start:end] for unit, (start, end) in self.units_of(text).items() if unit not in self.units)
        rivals = [unit for unit in fresh if not LEAD_IN.fullmatch(unit) and not LEAD_IN.fullmatch(passage)]
        ratios = {unit: SequenceMatcher(None, passage, unit).ratio() for unit in rivals}
        return max((unit for unit in ratios if ratios[unit] >= _SIMILAR), key=ratios.__getitem__, default="")

    def put_back(self, unit: _Key, text: str) -> str:
        """After the nearest unit that stood before it and is still there, with its own break and list marker."""
        old, present, (start, end) = self.text, self.units_of(text), self.units[unit]
        earlier = (other for other in reversed(self.units) if self.units[other][1] <= start and other in present)
        anchor = next(earlier, None)
        between = old[self.units[anchor][1] : start] if anchor else "\n"
        if anchor and "\n" not in between:
            return f"{text[: present[anchor][1]]} {old[start:end]}{text[present[anchor][1] :]}"
        place = _line_end(text, present[anchor][1]) if anchor else 0
        if LEAD_IN.fullmatch(old[start:end]):
            # New lines must not come to stand under it, so it goes after them.
            known = (span[0] for other, span in present.items() if other in self.units and span[0] >= place)
            limit = min([*known, (examples_span(text) or (len(text),))[0]])
            place = max(place, len(text[: limit if limit == len(text) else text.rfind("\n", 0, limit) + 1].rstrip()))
        underline = _UNDERLINE.match(old, end)
        line = (
            marker_of(old[old.rfind("\n", 0, start) + 1 : start]) + old[start : underline.end() if underline else end]
        )
        if place:
            return text[:place] + ("\n\n" if "\n\n" in between else "\n") + line + text[place:]
        blank = text[: len(text) - len(text.lstrip("\n"))]
        gap = "\n\n" if old[end:].lstrip(" \t").startswith("\n\n") else "\n"
        return blank + line + gap + text[len(blank) :]


def _case_of(text: str, start: int, end: int, singles: list[tuple[int, int]]) -> str:
    """The earlier passage that a repeated one completes: on its line, as its list's parent, or as its condition."""
    line = text.rfind("\n", 0, start) + 1
    depth = _depth(text, start)
    for before, after in reversed(singles):
        adjacent = (before, after) == singles[-1] and "\n\n" not in text[after:start]
        continued = _CONDITION.search(text[before:after]) or _DEPENDENT.match(text[start:end])
        if after > line or _depth(text, before) < depth or (adjacent and continued):
            return plain(text[before:after])
        if _depth(text, before) == 0:
            break
    return ""


def _depth(text: str, place: int) -> int:
    line = text[text.rfind("\n", 0, place) + 1 : place + 1]
    return len(line) - len(line.lstrip())


def _line_end(text: str, place: int) -> int:
    """The end of the line, or of the rule below it that makes it a heading or a table's head."""
    place += len(text[place:].partition("\n")[0])
    underline = _UNDERLINE.match(text, place)
    return underline.end() if underline else place


def changed_texts(before: Graph, after: Graph) -> Iterator[tuple[str, str, str, str | None]]:
    """For each text that differs: its key, its name, and its two versions. The second is None if it is gone."""
    for key, old in before.harness.prose.items():
        if old != (new := after.harness.prose.get(key)):
            yield key, _name(before.harness, key), old, new


def _name(harness: Harness, key: str) -> str:
    own = key.removesuffix(DESCRIPTION)
    return harness.ids.get(key) or harness.inventory.ids[own] + (" (description)" if own != key else "")


def _write(draft: Draft, key: str, text: str) -> None:
    if key in draft.base.agents:
        draft.set_text(key, text)
    elif key.endswith(DESCRIPTION):
        draft.set_description(key.removesuffix(DESCRIPTION), " ".join(text.split()))
    else:
        draft.set_prose(key, text)


def _examples(text: str) -> list[str]:
    start, end = examples_span(text) or (0, 0)
    return [example for example in text[start:end].split("\n\n") if example.strip()]
