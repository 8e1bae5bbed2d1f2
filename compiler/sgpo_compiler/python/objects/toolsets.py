"""Attaching and detaching tools, in the list that takes effect and that no other agent has."""

from __future__ import annotations

import ast
import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from ...errors import refusal
from ...files import Patch
from ...objects import Tool, Toolset
from ...project import Project, Span, Splice
from ..agents.routes import AttributeWrite, always_runs
from ..agents.wiring import append_to_list, route_list, without_element
from ..analysis import syntax
from ..analysis.constants import constant
from ..analysis.headers import has_only_header
from ..analysis.imports import Spelling, dropped, orphaned, spell_defined
from ..analysis.module import Module, parse
from ..analysis.program import Program
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite
from ..analysis.statements import deletions
from . import new_tools
from .tools import ToolIndex

_SPREADABLE = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Await, ast.BinOp, ast.Tuple, ast.ListComp)


class ToolLists:
    """The list displays that each agent's tools come from, through constants, profiles and helpers."""

    def __init__(self, tools: ToolIndex) -> None:
        self.tools, self._program = tools, tools.program
        reading, key = tools.reading, tools.reading.framework.tools_key
        self._reached = {
            site: [
                found
                for holder in lists.holders
                if holder.key == key and holder.kind in ("argument", "assignment", "extension")
                for found in self._displays(holder.value, 0)
            ]
            for site, lists in reading.lists.items()
        }
        self._users = Counter(found.place for reached in self._reached.values() for found in reached)

    def own(self, site: AgentSite) -> list[Ref]:
        """The lists that only this agent uses, the outermost first."""
        return [found for found in self._reached[site] if self._users[found.place] == 1 and self._is_free(found)]

    def _displays(self, ref: Ref, depth: int) -> Iterator[Ref]:
        found = self._program.result(ref) if depth < 6 else None
        match found.node if found else None:
            case ast.List(elts=nodes) if found:
                yield found
                for node in nodes:
                    yield from self._displays(found.at(node.value), depth + 1) if isinstance(node, ast.Starred) else ()
            case ast.BinOp(left=left, op=ast.Add(), right=right) if found:
                yield from self._displays(found.at(right), depth + 1)
                yield from self._displays(found.at(left), depth + 1)

    def _is_free(self, display: Ref) -> bool:
        settings = self._program.project.settings
        match display.parent.node:
            case ast.Assign(targets=[ast.Name() as name]) | ast.AnnAssign(target=ast.Name() as name):
                uses = (use for use in self._program.references(display.at(name)) if not settings.is_test(use.path))
                if sum(not isinstance(use.node, ast.alias) and not _grows(use) for use in uses) > 1:
                    return False
        return not settings.protects_file(display.path)


def _grows(use: Ref) -> bool:
    return getattr(use.parent.node, "attr", "") in ("append", "extend", "insert")


class PythonToolset(Toolset):
    def __init__(self, bundles: ToolLists, site: AgentSite, *, optional: bool) -> None:
        """`optional`: an agent that passes no tools has none, so the argument may come and go."""
        self._optional = optional and site.direct and isinstance(site.call.node, ast.Call)
        self._bundles, self._site, self._tools = bundles, site, bundles.tools
        self._reading, self._program = self._tools.reading, self._tools.program
        self._project, self._key = self._reading.project, self._reading.framework.tools_key
        self._holder = route_list(self._reading, site, self._key)
        self.held = [found.tool for _, _, found in self._tools.held[site]]
        unknown = (h for h in self._reading.lists[site].holders if h.key == self._key and h.kind == "unknown")
        if changing := next(unknown, None if self._holder is None or always_runs(self._holder, site) else self._holder):
            self.reason = f"Its tools are changed at run time ({changing.value.where})."
        elif self._holder is None and not (self._optional and "**" not in site.arguments):
            self.reason = f"It has no list of tools of its own ({site.call.where}). Give it one."

    @cached_property
    def _own(self) -> list[Ref]:
        return self._bundles.own(self._site)

    def known(self) -> Sequence[Tool]:
        here = self._site.call.path
        tools = (found.tool for found in self._tools.all.values() if found.binding)
        return sorted(tools, key=lambda tool: -len(posixpath.commonpath([here, tool.file])))

    def called(self, tool: Tool) -> str:
        return self._tools.called(self._tools.all[tool.key])

    def reserved(self) -> Collection[str]:
        links = (link for link in self._reading.lists[self._site].links if link.holder.key == self._key)
        calls = filter(None, (self._program.result(link.element) for link in links))
        agents = (constant(self._program, call.argument("tool_name", 0)) for call in calls)
        return [*filter(None, agents), *self._tools.style.built_in]

    @cached_property
    def _opening(self) -> tuple[Ref, Callable[[str], Splice]] | None:
        """Where one more tool would be written, and how."""
        call, holder = self._site.call, self._holder
        if holder is None:
            return call, lambda name: syntax.with_item(call, f"{self._key}=[{name}]")
        if self._own:
            return self._own[0], lambda name: append_to_list(self._own[0], name)
        value = holder.value
        looped = sum(other.call.place == call.place for other in self._reading.sites.all) > 1
        exclusive = not looped and (holder.statement is not None or call.span.holds(value.span))
        optional = isinstance(getattr(self._program.definition(value), "node", None), ast.arg)
        if exclusive and isinstance(value.node, _SPREADABLE) and not optional and not self._is_protected(value):
            return value, lambda name: (value.span, f"[*{value.source}, {name}]")
        return None

    def _is_protected(self, ref: Ref) -> bool:
        return self._project.settings.protects_file(ref.path)

    def attaching(self, tool: Tool) -> Callable[[], Patch] | str:
        binding = self._tools.all[tool.key].binding
        if self._opening is None:
            return "Its tools are decided at run time, or by code that other agents share."
        at, write = self._opening
        spelled: Spelling | None = spell_defined(self._program, binding, at) if binding else None
        if spelled is None:
            return f"{tool.name} is defined after {at.where}, or cannot be imported there."
        return lambda: self._project.spliced([*spelled.splices(), write(spelled.text)])

    def _uses(self, tools: Collection[Tool]) -> list[tuple[AttributeWrite, Ref]]:
        return [(holder, element) for holder, element, found in self._tools.held[self._site] if found.tool in tools]

    def _is_own(self, holder: AttributeWrite, element: Ref) -> bool:
        if holder.kind == "item":
            return holder.editable and not self._is_protected(element)
        return any(element.parent.node is display.node for display in self._own)

    def detaching(self, tool: Tool) -> Callable[[], Patch] | str:
        (holder, element), *others = self._uses([tool])
        if others or not self._is_own(holder, element):
            return f"{tool.name} comes from {element.where}, which is shared, protected or no plain list."
        listed = holder if holder.kind == "item" else AttributeWrite(holder.key, "argument", element.parent)
        keep = not self._optional or element.parent.parent.parent.node is not self._site.call.node
        return lambda: self._project.spliced(without_element(self._reading, listed, element, keep_keyword=keep))

    def can_define(self) -> bool:
        return self._tools.style.defines and self._opening is not None and new_tools.can_define_above(self._opening[0])

    def defining(self, source: str) -> Patch:
        assert self._opening
        at, write = self._opening
        name, splices = new_tools.define_tool(self._tools, at, source)
        return self._project.spliced([*splices, write(name)])

    def without(self, tools: Collection[Tool], other: Project, *, undefine: bool = False) -> Patch:
        uses = [(holder, element) for holder, element in self._uses(tools) if self._is_own(holder, element)]
        if len(uses) < len(tools):
            raise refusal("extra-target", "The edit changes a list of tools that is not this agent's alone.")
        elements = [element for _, element in uses]
        statements = [holder.statement for holder, _ in uses if holder.kind == "item" and holder.statement]
        functions = [new_tools.checked_function(self._tools, self._tools.all[tool.key]) for tool in tools if undefine]
        splices = [splice for display in self._own for splice in _normalized_list(display, elements)]
        splices += [(new_tools.function_lines(function), "") for function in functions]
        gone = [*(ref.span for ref in (*elements, *statements)), *map(new_tools.function_lines, functions)]
        for root in {ref.path: ref.at(ref.module.tree) for ref in (*elements, *functions)}.values():
            kept = _imports(other.shared(Program).sources.module(root.path))
            outside = (a for a in orphaned(self._program, root, gone) if not any(s.holds(a.span) for s in gone))
            unused = (alias for alias in outside if _import(alias) not in kept)
            shortened, imports = dropped(unused)
            splices += [*shortened, *deletions([*imports, *(ref for ref in statements if ref.path == root.path)])]
        patch = self._project.spliced(splices)
        return {path: None if not other.has(path) and _is_hollow(data) else data for path, data in patch.items()}


def _normalized_list(display: Ref, unwanted: Collection[Ref]) -> Iterator[Splice]:
    """A list in one fixed layout, less some elements. `[*a]` and `a + []` become `a`."""
    gone = {ref.node for ref in unwanted}
    kept = [item for item in syntax.items_of(display) if item.node not in gone]
    span, outer = display.span, display.parent.node
    if not kept and isinstance(outer, ast.BinOp) and outer.right is display.node:
        yield Span(span.file, display.at(outer.left).grouped.end, span.end), ""
        return
    spread = kept[0].node.value if len(kept) == 1 and isinstance(kept[0].node, ast.Starred) else None
    items = [display.at(spread).grouped] if spread else [item.grouped for item in kept]
    texts = ["", ""] if spread else ["[", *[", "] * (len(kept) - 1), "]"] if kept else ["[]"]
    bounds = [span.start, *(bound for item in items for bound in (item.start, item.end)), span.end]
    for (start, end), text in zip(list(pairwise(bounds))[::2], texts, strict=True):
        yield Span(span.file, start, end), text


def _import(alias: Ref) -> tuple[object, ...]:
    return ast.dump(alias.node), getattr(alias.parent.node, "module", None), getattr(alias.parent.node, "level", 0)


def _imports(root: Ref | None) -> set[tuple[object, ...]]:
    return {_import(root.at(alias)) for alias in root.module.aliases} if root else set()


def _is_hollow(data: bytes | None) -> bool:
    module = parse((data or b"").decode())
    return isinstance(module, Module) and has_only_header(module)
