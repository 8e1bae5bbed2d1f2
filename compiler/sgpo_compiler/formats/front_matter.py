"""Reading and editing front matter.

It is read key by key, so one invalid line spoils no other, and lists keep their style.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..project import newline_of
from .yaml_text import double_quoted

_BLOCK = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*(?=\r?$)", re.S | re.M)
_CONTINUATION = r"(?:[ \t]*(?:#.*)?\r?\n)*(?:[ \t]+[^#\s]|-[ \t]|\]).*\n"
_ENTRY = re.compile(rf"^([A-Za-z_][\w-]*)[ \t]*:(?=\s)(.*\n(?:{_CONTINUATION})*)", re.M)
_QUOTED = r"\"(?:[^\"\\\n]|\\.)*\"|'(?:[^'\n]|'')*'"
_COMMENT = re.compile(rf"{_QUOTED}|(?<=\s)(#[^\r\n]*)")
_INLINE_ITEM = re.compile(rf"{_QUOTED}|(?:\([^()\n]*\)|[^,\s])(?:[ \t]*(?:\([^()\n]*\)|[^,\s]))*")
_PAIR = re.compile(r"([\w-]+):(?:\s+|$)")
_PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off)$)[A-Za-z_](?:[\w .-]*[\w.])?", re.I)

Edit = tuple[int, int, str]
Style = Literal["flow", "commas", "block", "mapping"]


@dataclass(frozen=True)
class ListItem:
    name: str
    start: int
    end: int
    """`start` and `end` bound the name as written."""
    lines: tuple[int, int] = (0, 0)
    """The whole lines of a block item."""
    detail: str = ""


@dataclass(frozen=True)
class FrontMatterEntry:
    """One top-level key. `start` and `end` bound its whole lines."""

    key: str
    start: int
    value_start: int
    end: int
    text: str
    """The file, up to the end of the front matter."""

    @property
    def scalar(self) -> str:
        written = self.text[self.value_start : self.end].strip()
        if written[:1] in ("|", ">"):
            return " ".join(written.partition("\n")[2].split())
        bare = " ".join(self._masked[self.value_start :].split())
        return _unquote(bare)

    @cached_property
    def comments(self) -> list[tuple[int, int]]:
        return [match.span(1) for match in _COMMENT.finditer(self.text, self.value_start, self.end) if match[1]]

    @cached_property
    def _masked(self) -> str:
        text = self.text[: self.end]
        for start, end in self.comments:
            text = text[:start] + " " * (end - start) + text[end:]
        return text

    @cached_property
    def style(self) -> Style | None:
        """How the value lists its items, or None if it is no list that can be edited."""
        value = self._masked[self.value_start :]
        first, bare = value.partition("\n")[0].strip(), value.strip()
        if bare.startswith("["):
            return "flow" if bare.endswith("]") and not re.search(r"[\[\]{}]", bare[1:-1]) else None
        if first or not bare:
            return None if first.startswith(("{", "|", ">", "&", "*", "!")) or first != bare else "commas"
        return "block" if bare.startswith("-") else "mapping" if _PAIR.match(bare) else None

    @cached_property
    def _inside(self) -> tuple[int, int]:
        """The bounds of an inline list, within its brackets or the quotes around all of it."""
        value = self._masked[self.value_start :]
        bare = value.strip()
        start = self.value_start + (value.index(bare) if bare else 0)
        wrapped = self.style == "flow" or re.fullmatch(_QUOTED, bare)
        return (start + 1, start + len(bare) - 1) if wrapped else (start, start + len(bare))

    @cached_property
    def items(self) -> tuple[ListItem, ...]:
        if self.style in ("flow", "commas"):
            matches = _INLINE_ITEM.finditer(self._masked, *self._inside)
            return tuple(ListItem(_unquote(m[0]), *m.span()) for m in matches if m[0] not in ("null", "~"))
        return tuple(self._block_items()) if self.style else ()

    def _block_items(self) -> list[ListItem]:
        lines = list(re.compile(r"^([ \t]*)\S.*\n", re.M).finditer(self._masked, self.value_start))
        heads = [line for line in lines if len(line[1]) <= len(lines[0][1])]
        items = []
        for head, limit in zip(heads, [*(line.start() for line in heads[1:]), self.end], strict=True):
            end = max(line.end() for line in lines if line.start() < limit)
            body = self._masked[head.start() : end]
            match = (
                (self.style == "block" and re.search(r"(?<![\w-])(?:agent|name):[ \t]+(\S.*?)\s*$", body, re.M))
                or re.match(r"\s*(?:-\s+)?([\w-]+):\s", body)
                or re.match(r"\s*-?\s*(.*?)\s*$", body, re.M)
            )
            if match:
                rest = re.sub(r"^\s*-?\s*(?:(?:agent|name):)?", "", body[: match.start(1)]) + body[match.end(1) :]
                start, stop = head.start() + match.start(1), head.start() + match.end(1)
                items.append(ListItem(_unquote(match[1]), start, stop, (head.start(), end), " ".join(rest.split())))
        return items

    def appended(self, name: str, value: str) -> Edit:
        """The edit that adds an item to the list. `value` is used only where the list is a mapping."""
        if not self.items:
            start, end = self._inside
            lead = " " if start == self.value_start else ""
            return start, start if self.style == "flow" else end, lead + quote(name)
        last = self.items[-1]
        written = self._spelled(name, last)
        if self.style in ("block", "mapping"):
            dash = re.match(r"[ \t]*(?:-[ \t]+)?", self.text[last.lines[0] :])
            label = re.search(r"(?:agent|name):[ \t]+$", self.text[last.lines[0] : last.start])
            line = (dash[0] if dash else "") + (label[0] if label else "") + written
            line += f": {quote(value)}" if self.style == "mapping" else ""
            return last.lines[1], last.lines[1], line + newline_of(self.text)
        before = self._masked[self.items[-2].end if len(self.items) > 1 else self._inside[0] : last.start]
        if "\n" in before:
            return last.end, last.end, "," + newline_of(self.text) + before.rpartition("\n")[2] + written
        return last.end, last.end, (before if "," in before else ", ") + written

    def renamed(self, item: ListItem, name: str) -> Edit:
        return item.start, item.end, self._spelled(name, item)

    def without(self, item: ListItem) -> Edit:
        """The edit that removes an item. It exactly undoes `appended` or `FrontMatter.added`."""
        index = self.items.index(item)
        if self.style in ("block", "mapping"):
            start, end = item.lines if len(self.items) > 1 else (self.start, self.end)
        elif index:
            start, end = self.items[index - 1].end, item.end
        elif len(self.items) > 1:
            start, end = item.start, self.items[1].start
        else:
            start = self.value_start if self._inside[0] == item.start and self._bare else item.start
            comma = re.match(r"\s*,", self._masked[item.end :])
            end = item.end + (comma.end() if comma else 0)
        kept = [self.text[a:b] for a, b in self.comments if start <= a < end and self.style == "flow"]
        return start, end, "".join(f" {comment}{newline_of(self.text)}  " for comment in kept)

    @property
    def _bare(self) -> bool:
        return not self.text[self.value_start : self._inside[0]].strip()

    def _spelled(self, name: str, like: ListItem) -> str:
        if self.style == "commas" and not self._bare:
            return name
        mark = self.text[like.start]
        return mark + name + mark if mark in "\"'" and _PLAIN.fullmatch(name) else quote(name)


@dataclass(frozen=True)
class FrontMatter:
    entries: dict[str, FrontMatterEntry]
    end: int
    """Where the closing fence starts."""
    body: int
    """Where the closing fence ends."""
    newline: str

    def scalar(self, key: str) -> str:
        return self.entries[key].scalar if key in self.entries else ""

    def items(self, key: str) -> tuple[ListItem, ...]:
        return self.entries[key].items if key in self.entries else ()

    def can_add(self, key: str) -> bool:
        return key not in self.entries or self.entries[key].style is not None

    def added(self, key: str, name: str, value: str = "") -> Edit:
        if key in self.entries:
            return self.entries[key].appended(name, value)
        # A block, because it vanishes with its last item, whereas a flow list must become [] again.
        return self.end, self.end, f"{key}:{self.newline}  - {quote(name)}{self.newline}"


def parse(text: str) -> FrontMatter | None:
    block = _BLOCK.match(text)
    if block is None:
        return None
    head = text[: block.end(1)]
    entries = {
        m[1]: FrontMatterEntry(m[1], m.start(), m.start(2), m.end(), head)
        for m in _ENTRY.finditer(head, block.start(1))
    }
    return FrontMatter(entries, block.end(1), block.end(), newline_of(head))


def quote(text: str) -> str:
    """`text` as a YAML scalar on one line."""
    return text if _PLAIN.fullmatch(text) else double_quoted(text)


def _unquote(written: str) -> str:
    if not re.fullmatch(_QUOTED, written):
        return written
    if written[0] == "'":
        return written[1:-1].replace("''", "'")
    try:
        return str(json.loads(written))
    except ValueError:
        return written[1:-1]
