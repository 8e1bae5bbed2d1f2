"""The structure of an instruction's text: placeholders, passages and the block of examples."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from .errors import refusal, suggest

NAME = r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
_PLACEHOLDER = re.compile(rf"\{{({NAME})\}}|\{{\{{ +({NAME}) +\}}\}}")

EXAMPLES_START = "Examples of an input and the exact reply to it:"
EXAMPLES_END = "End of examples. Reply to each new input in the same form, and add nothing else."
# Greedy, because an example may itself hold the closing line.
_EXAMPLES = re.compile(rf"^[ \t]*{re.escape(EXAMPLES_START)}\n.*^[ \t]*{re.escape(EXAMPLES_END)}", re.M | re.S)

_MARKER = re.compile(r"[ \t]*(?:(?:[-*+•]|\d{1,3}[.)])[ \t]+)?")
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})")
_NOT_PROSE = re.compile(r"[ \t]*(?:#{1,6}(?:\s.*)?|[-=*_|: \t]*|</?[\w -]+>\s*|\*\*[^*]+\*\*:?\s*)")
_UNDERLINE = re.compile(r"\n[ \t]*(?:={3,}|-{3,})[ \t]*(?:\n|\Z)")
_STOP = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b\d)[.!?\u061f\u0964][\"')\u201d\u00bb]?(\s*)")
_WIDE_STOP = re.compile(r"[\u3002\uff01\uff1f]+[\u300d\u300f\u201d\uff09]?(\s*)")
_CODE = re.compile(r"`[^`\n]*`|\{[^{}\n]*\}|\S+://\S*|\S+@\S+")
_OPENING_WORD = re.compile(r"([^\W\d_]+)(?:[\s,:'\u2019]|-\w|[.!?](?![a-z]))")


def placeholders(text: str) -> tuple[str, ...]:
    """The names in braces, in order of first use. Braces in the block of examples are literal."""
    return tuple(_uses(text))


def _uses(text: str) -> Counter[str]:
    return Counter(match[1] or match[2] for match in _PLACEHOLDER.finditer(without_examples(text)))


def examples_span(text: str) -> tuple[int, int] | None:
    match = _EXAMPLES.search(text)
    return match.span() if match else None


def examples_in(text: str) -> str:
    """The block of worked examples, if there is one."""
    span = examples_span(text)
    return text[span[0] : span[1]] if span else ""


def without_examples(text: str) -> str:
    return _EXAMPLES.sub("", text)


def with_examples(text: str, examples: Iterable[tuple[str, str]]) -> str:
    pairs = (f"Input: {given.strip()}\nReply: {reply.strip()}" for given, reply in examples)
    block = "\n\n".join([EXAMPLES_START, *pairs, EXAMPLES_END])
    span = examples_span(text)
    if span:
        return text[: span[0]] + block + text[span[1] :]
    body = text.rstrip()
    return (f"{body}\n\n" if body else "") + block + text[len(body) :]


def with_rule(text: str, rule: str) -> str:
    """`text` with one more rule at its end, ahead of any examples. A closing list gets another item."""
    span = examples_span(text)
    body = text[: span[0] if span else len(text)].rstrip()
    rule = rule.strip()
    if not body:
        return rule + ("\n\n" if span else "") + text
    last = body[body.rfind("\n") + 1 :]
    lead = marker_of(last)
    if lead.strip():
        lead = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), lead)
        rule = rule[len(marker_of(rule)) :]
    elif "\n" not in body:
        lead = ""
    gap = "\n\n" if _FENCE.match(last) or last.lstrip().startswith(("|", ">")) else "\n"
    return body + gap + lead + rule + text[len(body) :]


def passages(instruction: str) -> tuple[str, ...]:
    """The units that can be pruned, reordered or moved: list items and lines, split into their sentences."""
    uses = _uses(instruction)
    units = (instruction[start:end] for start, end in _units(instruction))
    return tuple(dict.fromkeys(unit for unit in units if all(uses[name] > n for name, n in _uses(unit).items())))


def spans_of_text(text: str) -> list[tuple[int, int]]:
    """Everything that says something, the examples aside: the passages, headings, and each fenced block as one."""
    spans = list(_units(text))
    taken = [*spans, *filter(None, [examples_span(text)])]
    for match in re.finditer(r"^[ \t]*((`{3,}|~{3,})(?s:.*?)(?:^[ \t]*\2[`~]*|\Z)|\S(?:.*\S)?)", text, re.M):
        start, end = match.span(1)
        if re.search(r"[^\W\d_]", match[1]) and all(end <= a or b <= start for a, b in taken):
            spans.append((start, end))
    return sorted(spans)


def says_something(text: str) -> bool:
    """Whether there is a passage beside headings, placeholders and examples."""
    return any(re.search(r"[^\W_]", _PLACEHOLDER.sub("", text[start:end])) for start, end in _units(text))


def plain(passage: str) -> str:
    """A passage without what does not change its wording: wrapping, Unicode form and a final stop."""
    return _unwrapped(passage).rstrip(".\u3002")


def holds_passage(text: str, passage: str, *, like: str = "") -> bool:
    """Whether `text` has these words. If they end a sentence of `like`, they must end one of `text` too."""
    wanted, said = re.escape(plain(passage)), _unwrapped(text)

    def ends_a_unit(whole: str) -> bool:
        last = plain(passage)[-20:]
        return any(plain(whole[start:end]).rstrip("!?").endswith(last) for start, end in _units(whole))

    bounded = rf"(?<![A-Za-z0-9]){wanted}(?![A-Za-z0-9])"
    return bool(re.search(bounded, said)) and (not ends_a_unit(like) or ends_a_unit(text))


def _unwrapped(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def locate(text: str, wanted: Iterable[str]) -> list[tuple[int, int]]:
    """Where each passage is. Of a repeated passage the last is taken, so that pruning it keeps the first."""
    units = list(_units(text))
    found: list[tuple[int, int]] = []
    for passage in wanted:
        bare = passage.strip()[len(marker_of(passage.strip())) :]
        places = [unit for unit in reversed(units) if text[unit[0] : unit[1]] in (passage.strip(), bare)]
        places = places or [match.span() for match in re.finditer(rf"(?<!\w){re.escape(bare)}(?!\w)", text)]
        free = [(start, end) for start, end in places if all(end <= a or b <= start for a, b in found)]
        if not free:
            hint = "Name each passage once." if places else suggest(bare, passages(text))
            raise refusal("missing-target", f"The instruction has no passage {passage!r}. {hint}")
        found.append(free[0])
    return found


def without_passages(text: str, unwanted: Iterable[str]) -> str:
    for passage in unwanted:
        [(start, end)] = locate(text, [passage])
        text = cut(text, start, end)
    return text


def cut(text: str, start: int, end: int) -> str:
    """`text` without one passage, and without its list marker or line if nothing else is on that."""
    line_start = text.rfind("\n", 0, start) + 1
    head, tail = text[:start], text[end:]
    if tail.partition("\n")[0].strip():
        return head + tail.lstrip(" \t")
    if text[line_start:start] != marker_of(text[line_start:start]):
        return head.rstrip(" \t") + tail
    head, tail = text[:line_start], tail.lstrip(" \t")
    if not tail.strip():
        return head.rstrip() + tail
    tail = tail.removeprefix("\n")
    # A paragraph that goes takes one of its two blank lines along.
    return head + (tail.removeprefix("\n") if not head.strip() or head.endswith("\n\n") else tail)


def marker_of(line: str) -> str:
    match = _MARKER.match(line)
    return match[0] if match else ""


def _units(text: str) -> Iterator[tuple[int, int]]:
    for first, end in _lines(text):
        start = first
        for stop, onward in _sentence_breaks(text[first:end]):
            yield start, first + stop
            start = first + onward
        yield start, end


def _sentence_breaks(line: str) -> list[tuple[int, int]]:
    """Where each sentence but the last ends, and the next begins."""
    found = [match.span(1) for match in _WIDE_STOP.finditer(line) if match.end() < len(line)]
    for match in _STOP.finditer(line):
        following = line[match.end() : match.end() + 1]
        if match[1]:
            starts = following in tuple("`\"'{\u00bf\u00a1") or (following.isalpha() and not following.islower())
        else:
            starts = _runs_on(line, match.end())
        found += [match.span(1)] if starts else []
    return sorted(found)


def _runs_on(line: str, place: int) -> bool:
    """Whether a sentence starts right after a stop, as when string literals are joined with no space between."""
    word = _OPENING_WORD.match(line, place)
    if not word or not word[1][0].isupper() or any(code.start() < place < code.end() for code in _CODE.finditer(line)):
        return False
    after_initial = re.search(r"(?<!\w)[^\W\d]\.\Z", line[max(0, place - 3) : place])
    return not after_initial and (word[1].istitle() or len(word[1]) > 3 or word[1] == "DO")


def _lines(text: str) -> list[tuple[int, int]]:
    """Lines of prose without their list markers. A sentence that was wrapped counts as one line."""
    skip_from, skip_to = examples_span(text) or (0, 0)
    found: list[tuple[int, int]] = []
    fence = ""
    wrapped = False
    for match in re.finditer(r"^.*$", text, re.M):
        line, continues, wrapped = match[0], wrapped, False
        if skip_from <= match.start() < skip_to:
            continue
        if opening := _FENCE.match(line):
            fence = ("" if opening[1].startswith(fence) else fence) if fence else opening[1]
            continue
        marker = marker_of(line)
        if fence or _NOT_PROSE.fullmatch(line) or (not marker.strip() and _UNDERLINE.match(text, match.end())):
            continue
        start, end = match.start() + len(marker), match.start() + len(line.rstrip())
        if start >= end:
            continue
        if continues and not marker.strip() and text[start].islower():
            start = found.pop()[0]
        found.append((start, end))
        wrapped = text[end - 1] not in ".!?:"
    return found
