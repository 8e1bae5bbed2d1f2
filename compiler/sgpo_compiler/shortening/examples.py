"""Finding the worked examples in a text, in the forms in which people and sgpo write them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from ..prose import EXAMPLES_END, examples_span

_ITEM = r"[ \t]*(?:(?:[-*+•]|\d{1,3}[.)])[ \t]+)?"
_LABEL = re.compile(rf"{_ITEM}\**([^\W\d][\w ]{{0,24}}?)\**:\**(?:\s+|$)")
_NUMBERED = re.compile(rf"{_ITEM}[#* \t]*examples? ?#?\d+\b[:.*) \t]*$", re.I)
_ONE_LINE = re.compile(rf"{_ITEM}\**example ?#?\d+\**:\** +(\S.*)", re.I)
_ARROW = re.compile(rf"{_ITEM}(?P<input>\S.*?)[ \t]+(?:-+>|=+>|\u2192)[ \t]+(?P<reply>\S.*)")
_TAGGED = re.compile(r"^[ \t]*<(example)\b[^>\n]*>(.*?)</\1>[ \t]*$", re.M | re.S | re.I)
_HEADING = re.compile(r"[ \t]*(?:#{1,6}\s.*|</?[\w -]+>|\*\*[^*]+\*\*:?)\s*")
_ANNOUNCEMENT = re.compile(r"\b(?:examples|an example|few-shot|demonstrations)\b|^\W*example\W*$", re.I)
_ASKING = {"input", "user", "customer", "message", "text", "query", "request", "human", "utterance", "sentence"}
_ANSWERING = {"output", "reply", "response", "assistant", "agent", "ai"}
_RULING = {"important", "note", "rule", "warning", "caution", "reminder", "tip", "step", "if", "when", "do", "don"}
_STOCK = {
    *(
        "a",
        "an",
        "and",
        "are",
        "below",
        "few",
        "following",
        "for",
        "here",
        "is",
        "it",
        "of",
        "see",
        "some",
        "the",
        "to",
    ),
    *("demonstrations", "exact", "example", "examples", "input", "output", "reply", "shot", "these", "worked"),
}
"""A line of these words alone says nothing but that examples follow."""
_CONDITION = re.compile(r"\W*(?:if|when|whenever|unless)\b", re.I)
_LABEL_WORDS = 4


@dataclass(frozen=True, order=True)
class WorkedExample:
    start: int
    end: int
    reply: str

    @property
    def label(self) -> str:
        """Its reply, if that is short enough to be one of a few kinds."""
        return self.reply.strip("\"'`*. ").casefold() if len(self.reply.split()) <= _LABEL_WORDS else ""


@dataclass(frozen=True)
class _Line:
    start: int
    text: str
    announced: bool
    """Whether it stands under a line that announces examples."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def label(self) -> str:
        return found[1].casefold() if (found := _LABEL.match(self.text)) else ""


def worked_examples(text: str) -> list[WorkedExample]:
    """Pairs of questions and answers count only where the text calls them examples, since they may be its facts."""
    found = [WorkedExample(*tag.span(), _last_reply(tag[2])) for tag in _TAGGED.finditer(text)]
    lines = [line for line in _lines(text) if not any(e.start <= line.start < e.end for e in found)]
    found += _labelled(lines, text)
    for line in lines:
        arrow = _ARROW.fullmatch(line.text.rstrip())
        free = not any(example.start <= line.start < example.end for example in found)
        if free and (whole := _ONE_LINE.fullmatch(line.text.rstrip())):
            found.append(WorkedExample(line.start, line.end, arrow["reply"] if arrow else whole[1]))
        elif arrow and free and line.announced and not _CONDITION.match(arrow["input"]):
            example = WorkedExample(line.start, line.end, arrow["reply"])
            # A rule has this form too, and goes on to say what to do.
            found += [example] * bool(example.label or example.reply[0] in "\"'`{[\u201c")
    return sorted(found)


def frames(text: str) -> list[tuple[int, int]]:
    """The lines that only announce or end examples."""
    lines, examples = [line for line in _lines(text) if line.text.strip()], worked_examples(text)
    starts = {example.start for example in examples}
    opening = [line for line, after in pairwise(lines) if after.start in starts and _is_stock(line.text)]
    closing = [line for line in lines if line.text.strip() in (EXAMPLES_END, "</examples>")]
    outside = (line for line in (*opening, *closing) if not any(e.start <= line.start < e.end for e in examples))
    return [(line.start, line.end) for line in outside]


def without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """`text` without these whole lines, and without the blank lines that would be left over."""
    for start, end in sorted(spans, reverse=True):
        head, tail = text[:start], text[end:]
        if not tail.strip():
            text = head.rstrip() + text[len(text.rstrip()) :]
        else:
            tail = tail.removeprefix("\n")
            text = head + (tail.lstrip("\n") if not head.strip() or head.endswith("\n\n") else tail)
    return text


def without_examples_of_any_form(text: str) -> str:
    spans = [(example.start, example.end) for example in worked_examples(text)]
    return without(text, {*spans, *frames(text)}) if spans else text


def _announces(line: str) -> bool:
    leads_in = _HEADING.fullmatch(line) or line.rstrip(" *").endswith(":")
    return bool(_ANNOUNCEMENT.search(line) and (leads_in or _is_stock(line.rstrip(".").rpartition(". ")[2])))


def _is_stock(line: str) -> bool:
    return bool(_ANNOUNCEMENT.search(line)) and _STOCK.issuperset(re.findall(r"[^\W\d]+", line.casefold()))


def _lines(text: str) -> Iterator[_Line]:
    """An announcement holds until another heading or lead-in."""
    announced, (own_start, own_end) = False, examples_span(text) or (0, 0)
    for match in re.finditer(r"^.*$", text, re.M):
        line = match[0]
        if _announces(line) or _NUMBERED.match(line):
            announced = True
        elif (
            _HEADING.fullmatch(line)
            or line.strip() == EXAMPLES_END
            or (line.rstrip(" *").endswith(":") and line.strip("*: \t").casefold() not in _ASKING | _ANSWERING)
        ):
            announced = False
        yield _Line(match.start(), line, announced or own_start <= match.start() < own_end)


def _labelled(lines: list[_Line], text: str) -> list[WorkedExample]:
    """Runs of lines such as `Input:` and `Output:`, each from its first label to the end of its last one's text."""
    labels = Counter(line.label for line in lines if line.label)
    found, place = [], 0
    while place < len(lines):
        first = lines[place]
        if first.label in _RULING or not (first.label in _ASKING or (first.announced and labels[first.label] > 1)):
            place += 1
            continue
        rest = list(_rest_of_example(lines[place + 1 :], first.label, labels))
        following = next((line for line in lines[place + 1 + len(rest) :] if line.text.strip()), None)
        if not following or not (following.label == first.label or _NUMBERED.match(following.text)):
            rest = _without_trailing_prose(rest) if not following or following.text.strip() != EXAMPLES_END else rest
        answers = [line for line in rest if line.label]
        if answers:
            reply = _LABEL.sub("", text[answers[-1].start : rest[-1].end], count=1).strip()
            title = place > 0 and _NUMBERED.match(lines[place - 1].text)
            example = WorkedExample(lines[place - 1].start if title else first.start, rest[-1].end, reply)
            repeated = labels[first.label] > 2 and (example.label or answers[-1].label in _ANSWERING)
            # A line such as `Message: {text}` is where the real input goes.
            if reply and (first.announced or repeated) and not re.fullmatch(r"\W*\{+ ?[\w.]+ ?\}+\W*", _value(first)):
                found.append(example)
        place += 1 + len(rest) * bool(answers)
    return found


def _rest_of_example(lines: list[_Line], opening: str, labels: Counter[str]) -> Iterator[_Line]:
    """A reply that begins on its label's line and is a label or a sentence there ends with that line."""
    answered = closed = False
    for line in lines:
        own = line.label in _ANSWERING or (labels[line.label] > 1 and line.label not in _RULING)
        ends = _HEADING.fullmatch(line.text) or _NUMBERED.match(line.text) or line.text.strip() == EXAMPLES_END
        if ends or line.label == opening or (not line.text.strip() and answered) or (closed and not own):
            return
        if own:
            answered, closed = True, bool(_value(line)) and not _value(line).endswith(("{", "[", "(", ",", ":"))
        yield line if own else _unlabelled(line)


def _without_trailing_prose(lines: list[_Line]) -> list[_Line]:
    """Nothing marks the end of the last example's reply, so it is taken to end as early as it can."""
    last = max((place for place, line in enumerate(lines) if line.label), default=len(lines))
    reply = ""
    for place, line in enumerate(lines[last:], last):
        reply += _value(line) if place == last else line.text
        if (
            reply.strip()
            and not reply.count("```") % 2
            and sum(map(reply.count, "{[(")) <= sum(map(reply.count, "}])"))
        ):
            return lines[: place + 1]
    return lines


def _unlabelled(line: _Line) -> _Line:
    return _Line(line.start, line.text.replace(":", " "), line.announced)


def _value(line: _Line) -> str:
    return _LABEL.sub("", line.text, count=1).strip()


def _last_reply(body: str) -> str:
    last = re.sub(r"</?[\w -]+>", "\n", body).strip().rpartition("\n")[2]
    return _LABEL.sub("", last, count=1).strip()
