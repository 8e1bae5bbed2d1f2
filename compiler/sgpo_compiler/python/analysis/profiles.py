"""Tools that a profile picks by name: `[REGISTRY[name] for name in names]`, with the names in YAML or JSON."""

from __future__ import annotations

import ast
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ...files import Patch
from ...formats.front_matter import quote
from ...formats.yaml_entries import YamlEntry
from ...objects import Tool, Toolset
from ...project import Project, Span, newline_of
from .program import Program, dict_entries
from .ref import Ref


@dataclass(frozen=True)
class Profile:
    """A list of tool names in a data file, with the registry that they are looked up in."""

    entry: YamlEntry
    registry: Mapping[str, Ref]
    choice: Ref
    """The comprehension."""

    @property
    def names(self) -> list[str]:
        return [child.scalar for child in self.entry.children]


def profile_in(program: Program, ref: Ref | None, locate: Callable[[Ref], YamlEntry | None]) -> Profile | None:
    """`locate` finds the list that an expression reads."""
    found = program.result(ref)
    match found.node if found else None:
        case ast.ListComp(
            elt=ast.Subscript(value=holder, slice=ast.Name(id=key)),
            generators=[ast.comprehension(target=ast.Name(id=name), iter=names, ifs=[])],
        ) if found and key == name:
            registry, entry = program.result(found.at(holder)), locate(found.at(names))
            if registry and dict_entries(registry) and entry and getattr(entry.node, "id", None) == "sequence":
                return Profile(entry, {str(key): value for key, value in dict_entries(registry).items()}, found)
    return None


class ProfileToolset(Toolset):
    def __init__(self, entry: YamlEntry, registry: Mapping[str, Tool], *, shared: bool) -> None:
        self._entry, self._registry, self._text = entry, registry, entry.text
        self._items = entry.children
        self._is_block = not entry.node.flow_style
        self.held = [registry[item.scalar] for item in self._items if item.scalar in registry]
        outer = (YamlEntry(entry.project, entry.path, entry.keys[:depth]) for depth in range(len(entry.keys)))
        if shared or not entry.is_plain or any(getattr(part.node, "anchor", None) for part in outer):
            self.reason = f"Its profile in {entry.path} may serve other agents too. Give it one of its own."
        elif entry.project.settings.protects_file(entry.path):
            self.reason = f"Its profile is in {entry.path}, which is protected."

    def known(self) -> Sequence[Tool]:
        return list(self._registry.values())

    def attaching(self, tool: Tool) -> Callable[[], Patch] | str:
        name = next(name for name, known in self._registry.items() if known == tool)
        last = self._items[-1].value if self._items else None
        plain = last is not None and self._text[last.start] != '"' and name.isidentifier()
        written, newline = quote(name) if plain else json.dumps(name), newline_of(self._text)
        if last is None:
            inside = self._entry.value.start + 1
            return lambda: self._patch(inside, inside, written)
        lead = self._text[: last.start].rpartition("\n")[2]
        if self._is_block:
            return lambda: self._patch(self._line_end(last), self._line_end(last), newline + lead + written)
        return lambda: self._patch(last.end, last.end, (", " if lead.strip() else f",{newline}{lead}") + written)

    def detaching(self, tool: Tool) -> Callable[[], Patch] | str:
        places = [i for i, item in enumerate(self._items) if self._registry.get(item.scalar) == tool]
        spans, whole = [item.value for item in self._items], self._entry.value
        if len(places) > 1 or (self._is_block and len(spans) == 1):
            return f"{tool.name} is listed twice in {whole.file}, or is the last item of a list without brackets."
        index, span = places[0], spans[places[0]]
        if self._is_block:
            start, end = len(self._text[: span.start].rpartition("\n")[0].removesuffix("\r")), self._line_end(span)
        elif len(spans) == 1:
            start, end = whole.start + 1, whole.end - 1
        else:
            start, end = (spans[index - 1].end, span.end) if index else (span.start, spans[1].start)
        return lambda: self._patch(start, end, "")

    def without(self, tools: Collection[Tool], other: Project, *, undefine: bool = False) -> Patch:
        whole = self._entry.value
        kept = [json.dumps(item.scalar) for item in self._items if self._registry.get(item.scalar) not in tools]
        if self._is_block:
            return self._patch(whole.start, self._line_end(self._items[-1].value), f"- [{', '.join(kept)}]")
        return self._patch(whole.start, whole.end, f"[{', '.join(kept)}]")

    def _line_end(self, span: Span) -> int:
        return span.end + len(self._text[span.end :].partition("\n")[0].removesuffix("\r"))

    def _patch(self, start: int, end: int, text: str) -> Patch:
        return self._entry.project.spliced([(Span(self._entry.path, start, end), text)])
