"""Whole entries of a YAML block mapping: where they are, and adding or deleting one with every other byte kept."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..declaration import Layout
from ..project import Project, Span, Splice, newline_of
from .yaml_text import compose, node_at, scalar_in

_LINE = re.compile(r"^\ufeff?( *)([^\r\n]*)\r?\n?", re.M)


@dataclass(frozen=True)
class YamlEntry:
    """A path of keys into a YAML file. The value need not exist."""

    project: Project
    path: str
    keys: tuple[str | int, ...] = ()

    def __truediv__(self, key: str | int) -> YamlEntry:
        return YamlEntry(self.project, self.path, (*self.keys, key))

    @property
    def text(self) -> str:
        return self.project.text(self.path)

    @property
    def parent(self) -> YamlEntry:
        return YamlEntry(self.project, self.path, self.keys[:-1])

    @property
    def node(self) -> Any:
        return node_at(self.text, self.keys)

    @property
    def scalar(self) -> str:
        value = getattr(self.node, "value", None)
        return value.strip() if isinstance(value, str) else ""

    @property
    def children(self) -> list[YamlEntry]:
        node = self.node
        if getattr(node, "id", None) == "sequence":
            return [self / index for index in range(len(node.value))]
        return [self / str(key.value) for key, _ in node.value] if getattr(node, "id", None) == "mapping" else []

    @property
    def value(self) -> Span:
        return Span(self.path, self.node.start_mark.index, self.node.end_mark.index)

    @property
    def key(self) -> Span | None:
        """The span of its key, or None unless this is an entry of a block mapping."""
        outer: Any = self.parent.node if self.keys else None
        if getattr(outer, "id", None) != "mapping" or outer.flow_style:
            return None
        key = next((key for key, _ in reversed(outer.value) if key.value == str(self.keys[-1])), None)
        return Span(self.path, key.start_mark.index, key.end_mark.index) if key else None

    @property
    def indent(self) -> str:
        key = self.key
        return " " * len(self.text[: key.start].rpartition("\n")[2].removeprefix("\ufeff")) if key else ""

    @property
    def lines(self) -> Span | None:
        """The whole lines of its key and value. A last line without a line end counts as if it had one."""
        key, text, depth = self.key, self.text + _padding(self.text), len(self.indent)
        if key is None:
            return None
        end = text.index("\n", key.start) + 1
        for line in _LINE.finditer(text, end):
            if not line[2].strip():
                continue
            if len(line[1]) > depth or (len(line[1]) == depth and line[2].startswith("- ")):
                end = line.end()
            elif not line[2].startswith("#"):
                break
        return Span(self.path, key.start - depth, end)

    @property
    def source(self) -> str:
        """The entry as written, without the comments of its own lines."""
        lines = self.lines
        return re.sub(r"(?m)^\s*#.*", "", self.project.source(lines)).strip() if lines else ""

    @property
    def is_removable(self) -> bool:
        """Whether it can be deleted.

        Not if it has an anchor, which may be in use, or is its mapping's last entry.
        """

        return self.lines is not None and self.is_plain and len(self.parent.children) > 1

    @property
    def is_plain(self) -> bool:
        return not getattr(self.node, "anchor", None) and all(child.is_plain for child in self.children)

    def free_key(self, wanted: str) -> str:
        """A key like `wanted` that no sibling has."""
        while (self.parent / wanted).node is not None or wanted in ("yes", "no", "on", "off", "null", "true", "false"):
            wanted += "_2"
        return wanted

    def sibling(self, key: str, texts: Mapping[str, str], verbatim: Iterable[str] = ()) -> Splice:
        """The splice that adds a mapping below this one, with each text in this one's style."""
        newline, inner = newline_of(self.text), self.children[0].indent
        step = inner[len(self.indent) :]
        written = [f"{self.indent}{key}:"]
        for name, text in texts.items():
            style = getattr((self / name).node, "style", None)
            blank = f"{style}{newline}{inner}{step}x" if style in (">", "|") else f"{style or ''}x{style or ''}"
            draft = f"{inner}{name}: {blank}{newline}"
            piece = scalar_in(draft, self.path, [name])
            assert piece is not None and piece.write is not None
            written.append(draft[: piece.span.start] + piece.write(text))
        written += [inner + line for line in verbatim]
        return self.below(newline + newline.join(written))

    def below(self, source: str) -> Splice:
        """The splice that adds lines right below this entry. A missing final newline stays missing."""
        lines, newline = self.lines, newline_of(self.text)
        assert lines is not None
        if lines.end > len(self.text):
            return Span(self.path, len(self.text), len(self.text)), newline + source
        return Span(self.path, lines.end, lines.end), source + newline


def deletions(entries: Iterable[YamlEntry]) -> Iterator[Splice]:
    """Delete entries, each run of them with the blank line that sets it off."""
    runs: list[tuple[str, Span]] = []
    for lines, text in sorted({(lines, entry.text) for entry in entries if (lines := entry.lines)}):
        joins = runs and runs[-1][1].file == lines.file and not text[runs[-1][1].end : lines.start].strip()
        runs.append((text, Span(lines.file, runs.pop()[1].start if joins else lines.start, lines.end)))
    for text, run in runs:
        blank = re.search(r"(?<=\n)\r?\n\Z", text[: run.start])
        start, end = blank.start() if blank else run.start, run.end
        if end > len(text):
            start, end = len(text[:start].removesuffix("\n").removesuffix("\r")), len(text)
        elif not blank and not text[:start].strip("\ufeff-\r\n"):
            end = len(text) - len(text[end:].lstrip("\r\n"))
        yield Span(run.file, start, end), ""


def layout(project: Project, path: str) -> Layout:
    text = project.text(path)
    blank = re.finditer(r"(?m)^[ \t]*\r?\n", text + _padding(text))
    return Layout(glue=tuple(Span(path, *line.span()) for line in blank), padding=_padding(text))


def syntax_error(project: Project, path: str) -> str | None:
    root = compose(project.text(path))
    return root if isinstance(root, str) else None


def _padding(text: str) -> str:
    return "" if text.endswith("\n") or not text else newline_of(text)
