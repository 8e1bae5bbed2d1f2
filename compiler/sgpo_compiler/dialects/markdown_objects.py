"""The objects that are Markdown: skills, memory files, and the tools and turn limit in an agent's front matter."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from ..coordinates import Coordinate
from ..files import Patch
from ..formats.front_matter import Edit, FrontMatter, FrontMatterEntry, quote
from ..formats.yaml_text import compose
from ..instruction import Instruction, plain_piece
from ..objects import Kind, ObjectDeclaration, Tool, Toolset
from ..project import Project, Span, Splice, newline_of
from ..values import LIMIT

TURN_KEYS = ("maxTurns", "max_turns")


def _document(project: Project, kind: Kind, path: str, name: str, start: int) -> ObjectDeclaration:
    text = project.text(path)
    span = Span(path, start, len(text))
    piece = plain_piece(span, text[start:], newline_of(text))
    lead = "\n" if kind == "skill" else ""
    body = Instruction((piece.stripped() if piece.text.strip() else piece.through("", lambda new: f"{lead}{new}\n"),))
    coordinate: Coordinate = "resources" if kind == "skill" else "context"
    whole = Span(path, 0, len(text))
    return ObjectDeclaration(kind, f"{kind}::{path}", name, coordinate, whole, body.text, (), (span,), body.rewritten)


def memory(project: Project, path: str) -> ObjectDeclaration:
    name = path.rpartition("/")[2]
    if not project.has(path):
        reason = "It is a link, and links are never read. Name the file that it points to."
        return ObjectDeclaration("memory", f"memory::{path}", name, "context", Span(path, 0, 0), reason=reason)
    return _document(project, "memory", path, name, int(project.text(path).startswith("\ufeff")))


def skill(project: Project, path: str, name: str, matter: FrontMatter) -> ObjectDeclaration:
    found, text = _document(project, "skill", path, name, matter.body), project.text(path)
    entry = matter.entries.get("description")
    lines = Span(path, entry.start, entry.end) if entry else Span(path, matter.end, matter.end)

    def describe(new: str) -> list[Splice]:
        one_line = entry is not None and text.count("\n", entry.start, entry.end) == 1
        comment = "".join(f" {text[start:end]}" for start, end in entry.comments) if entry and one_line else ""
        return [(lines, f"description: {quote(new)}{comment}{matter.newline}")]

    return replace(found, spans=(lines, *found.spans), description=matter.scalar("description"), describe=describe)


def yaml_error(project: Project, path: str, matter: FrontMatter) -> str | None:
    found = compose(project.text(path)[: matter.end].partition("\n")[2])
    return found if isinstance(found, str) else None


def turn_limit(path: str, entry: FrontMatterEntry, agent: str, name: str) -> ObjectDeclaration:
    number = re.compile(r"[ \t]*(0|[1-9]\d{0,15})[ \t]*(?:#.*)?\s*").fullmatch(entry.text, entry.value_start, entry.end)
    span = Span(path, *number.span(1)) if number else Span(path, entry.start, entry.end)
    return ObjectDeclaration(
        kind="setting",
        key=f"setting::{agent}::{entry.key}",
        name=f"{name}.{entry.key}",
        coordinate="completion",
        extent=span,
        text=number[1] if number else "null",
        agents=(agent,),
        spans=(span,),
        write=lambda new: [(span, new)],
        reason=None if number else "Its value is not a whole number.",
        values=LIMIT,
    )


def tool_list(matter: FrontMatter) -> FrontMatterEntry | None:
    """A skill's bundle of tools is its `allowed-tools`."""
    return matter.entries.get("tools") or matter.entries.get("allowed-tools")


def _tools(entry: FrontMatterEntry | None) -> list[Tool]:
    return [Tool(f"tool::{item.name}", item.name) for item in entry.items] if entry else []


def _is_list(entry: FrontMatterEntry) -> bool:
    names = (re.sub(r"\(.*\)", "", item.name) for item in entry.items)
    return entry.style in ("flow", "commas", "block") and not any(name == "*" or " " in name for name in names)


class MarkdownToolset(Toolset):
    def __init__(self, project: Project, path: str, siblings: Mapping[str, FrontMatter]) -> None:
        self._project, self._path, self._siblings = project, path, siblings
        self._entry = tool_list(siblings[path])
        self.held = _tools(self._entry)
        if self._entry is None or not (self.held or self._entry.style == "flow"):
            self.reason = "It lists no tools, which commonly gives it all of them. List some under `tools`."
        elif not _is_list(self._entry):
            self.reason = f"Its `{self._entry.key}` is not a list of names. Write it as one."

    def known(self) -> Sequence[Tool]:
        entries = filter(None, map(tool_list, self._siblings.values()))
        return list(dict.fromkeys(tool for entry in entries if _is_list(entry) for tool in _tools(entry)))

    def attaching(self, tool: Tool) -> Callable[[], Patch] | str:
        entry = self._entry
        assert entry
        if any(item.name == tool.name for item in self._siblings[self._path].items("disallowedTools")):
            return f"Its `disallowedTools` names {tool.name}."
        if entry.style == "commas" and not re.fullmatch(r"[A-Za-z_][\w.-]*", tool.name):
            return f"{tool.name} needs quotes, so `{entry.key}` must be a list in brackets."
        return lambda: self._patch(entry.appended(tool.name, ""))

    def detaching(self, tool: Tool) -> Callable[[], Patch] | str:
        entry = self._entry
        assert entry
        if len(self.held) == 1 or self.held.count(tool) > 1:
            return f"{tool.name} is listed twice, or is its last tool, and an empty list commonly gives all tools."
        return lambda: self._patch(entry.without(entry.items[self.held.index(tool)]))

    def without(self, tools: Collection[Tool], other: Project, *, undefine: bool = False) -> Patch:
        entry, names = self._entry, {tool.name for tool in tools}
        assert entry
        kept = (quote(f"{item.name} {item.detail}".strip()) for item in entry.items if item.name not in names)
        return self._patch((entry.start, entry.end, f"{entry.key}: [{', '.join(kept)}]\n"))

    def _patch(self, edit: Edit) -> Patch:
        return self._project.spliced([(Span(self._path, edit[0], edit[1]), edit[2])])
