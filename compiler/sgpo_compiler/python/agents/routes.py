"""The lists that hold an agent's routes and tools, in its constructor and in the statements that follow."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from ...declaration import Route
from ..analysis.program import Program
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite, AgentSites
from ..analysis.sources import stem

Kind = Literal["argument", "assignment", "extension", "item", "copy", "unknown"]
_KINDS: dict[str, Kind] = {"append": "item", "insert": "item", "extend": "extension"}
_REMOVALS = ("remove", "pop", "clear")
_CHANGE = rf"[+|]?=(?!=)|[(\[]|:[^=\n]+=|,[^=\n(]*\s=\s|\.(?:{'|'.join((*_KINDS, *_REMOVALS))})\b"
"""What follows an attribute that is assigned, called or changed in place."""


@dataclass(frozen=True)
class AttributeWrite:
    """One place that gives a value to an attribute of an agent."""

    key: str
    kind: Kind
    value: Ref
    """A list, or for kind "item" one element."""
    statement: Ref | None = None
    """The later statement that does this and nothing else."""
    editable: bool = False


@dataclass(frozen=True)
class RouteElement:
    """A route, with the list element that declares it."""

    route: Route
    holder: AttributeWrite
    element: Ref
    agent: Ref
    """The part of the element that names the target."""
    input_type: Ref | None


@dataclass
class AgentLists:
    """An agent's lists of routes and tools."""

    holders: list[AttributeWrite] = field(default_factory=list)
    """Those that take effect, in order."""
    links: list[RouteElement] = field(default_factory=list)
    others: list[tuple[AttributeWrite, Ref]] = field(default_factory=list)
    """Elements that are not routes."""


def later_writes(sites: AgentSites) -> dict[AgentSite, list[AttributeWrite]]:
    """The places where code sets or changes an attribute of each agent after it is made."""
    framework, sources = sites.framework, sites.program.sources
    keys = (*framework.list_keys, *framework.instruction_keys, *framework.model_keys)
    needles = [f".{name}" for name in (*keys, *framework.copy_methods)]
    changed = rf"(?:{'|'.join(map(re.escape, needles))})\b\s*(?:{_CHANGE})|\bdel\s"
    words = {word for site in sites.all for word in (site.variable or "", stem(site.call.path))}
    paths = {*(site.call.path for site in sites.all), *sources.importing(words, holding=needles, matching=changed)}
    found: defaultdict[AgentSite, list[AttributeWrite]] = defaultdict(list)
    for root in filter(None, map(sources.module, sorted(paths))):
        if sites.program.project.settings.is_test(root.path):
            continue
        nodes = [node for name in (*keys, *framework.copy_methods) for node in root.module.attributes.get(name, ())]
        for node in sorted(nodes, key=root.module.start):
            holders = list(_holders(root.at(node), node.attr, sites))
            if holders and (site := sites.of(root.at(node.value))):
                found[site] += holders
    return found


def _holders(attribute: Ref, key: str, sites: AgentSites) -> Iterator[AttributeWrite]:
    parent = attribute.parent
    match parent.node:
        case ast.Call(func=attribute.node) if key in sites.framework.copy_methods:
            for name in sites.framework.list_keys:
                if value := parent.argument(name):
                    yield AttributeWrite(name, "copy", value)
        case (
            ast.Assign(targets=[attribute.node], value=node)
            | ast.AnnAssign(target=attribute.node, value=ast.expr() as node)
        ):
            yield AttributeWrite(key, "assignment", parent.at(node), parent)
        case ast.AugAssign(target=attribute.node, op=ast.Add(), value=node):
            yield AttributeWrite(key, "extension", parent.at(node), parent)
        case ast.Attribute(attr=method) if (
            isinstance(call := parent.parent.node, ast.Call) and call.func is parent.node
        ):
            alone = isinstance(parent.parent.parent.node, ast.Expr)
            if method in _KINDS and call.args:
                yield AttributeWrite(key, _KINDS[method], parent.at(call.args[-1]), parent.statement if alone else None)
            elif method in _REMOVALS:
                yield AttributeWrite(key, "unknown", parent)
        case node if not isinstance(
            getattr(node if isinstance(node, ast.Subscript) else attribute.node, "ctx", None), ast.Load
        ):
            yield AttributeWrite(key, "unknown", attribute)


def read_lists(sites: AgentSites, site: AgentSite, later: list[AttributeWrite]) -> AgentLists:
    lists = AgentLists()
    for key in sites.framework.list_keys:
        holders = [AttributeWrite(key, "argument", site.arguments[key])] if key in site.arguments else []
        # The agent's own file runs first.
        for holder in sorted((h for h in later if h.key == key), key=lambda h: h.value.path != site.call.path):
            replaces = holder.kind == "assignment" and not _mentions(holder.value, key)
            if replaces and always_runs(holder, site):
                holders = [kept for kept in holders if kept.kind == "copy"]
            holders.append(holder)
        unclear = any(h.kind == "unknown" or (h.kind == "assignment" and not always_runs(h, site)) for h in holders)
        for holder in holders:
            lists.holders.append(holder if unclear else _marked_editable(sites.program, site, holder))
    for holder in lists.holders:
        for element in [holder.value] if holder.kind == "item" else list_elements(sites.program, holder.value):
            if link := _link(sites, holder, element):
                lists.links.append(link)
            elif holder.kind != "unknown":
                lists.others.append((holder, element))
    return lists


def always_runs(holder: AttributeWrite, site: AgentSite) -> bool:
    """Whether a later statement runs whenever the agent is made and used."""
    statement = holder.statement
    if statement is None:
        return holder.kind == "argument"
    beside = statement.path == site.call.path and site.call.statement.node in statement.module.block(statement.node)
    return beside or statement.parent.node is statement.module.tree


def _mentions(ref: Ref, attribute: str) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == attribute for node in ast.walk(ref.node))


def _marked_editable(program: Program, site: AgentSite, holder: AttributeWrite) -> AttributeWrite:
    """The holder, marked editable if a change to it reaches this agent alone."""
    value, statement = holder.value, holder.statement
    if holder.kind == "argument":
        passed = program.assigned(value) if isinstance(value.node, ast.Name) else None
        alone = isinstance(value.node, ast.Name) and len(value.module.uses[value.node.id]) == 1
        value = passed if passed and alone and passed.path == value.path else value
        own = site.call.span.holds(value.span) or (site.direct and value is passed)
        return replace(holder, value=value, editable=isinstance(value.node, ast.List) and own)
    if holder.kind == "copy" or statement is None or statement.lines is None:
        return holder
    removable = len(statement.module.block(statement.node)) > 1
    return replace(holder, editable=removable and (holder.kind == "item" or isinstance(value.node, ast.List)))


def list_elements(program: Program, ref: Ref, depth: int = 0) -> Iterator[Ref]:
    """The elements of a list expression, through constants, spreads, sums and appends."""
    found = program.result(ref) if depth < 6 else None
    yield from _listed(program, found, depth)
    if found and isinstance(ref.node, ast.Name):
        yield from _appended_items(program, ref, ref.node.id, depth)


def _appended_items(program: Program, ref: Ref, name: str, depth: int) -> Iterator[Ref]:
    """What is added to a named list before it is passed."""
    module = ref.module
    for use in module.uses[name]:
        if module.start(use) < module.start(ref.node) and module.bindings(name, use) == module.bindings(name, ref.node):
            match module.parent[module.parent[use]]:
                case ast.Call(func=ast.Attribute(value=owner, attr=method), args=[*_, added]) if owner is use:
                    if _KINDS.get(method) == "item":
                        yield ref.at(added)
                    elif method in _KINDS:
                        yield from list_elements(program, ref.at(added), depth + 1)


def _listed(program: Program, found: Ref | None, depth: int) -> Iterator[Ref]:
    match found.node if found else None:
        case ast.List(elts=nodes) | ast.Tuple(elts=nodes) if found:
            for node in nodes:
                spread = isinstance(node, ast.Starred)
                yield from list_elements(program, found.at(node), depth + 1) if spread else [found.at(node)]
        case ast.Starred(value=inner) if found:
            yield from list_elements(program, found.at(inner), depth + 1)
        case ast.BinOp(left=left, op=ast.Add(), right=right) if found:
            yield from list_elements(program, found.at(left), depth + 1)
            yield from list_elements(program, found.at(right), depth + 1)


def _link(sites: AgentSites, holder: AttributeWrite, element: Ref) -> RouteElement | None:
    framework, program = sites.framework, sites.program
    wrapper, agent = program.result(element), None
    if wrapper and isinstance(wrapper.node, ast.Call):
        func, callee = wrapper.node.func, program.callee(wrapper)
        if callee in framework.route_wrappers:
            agent = wrapper.argument(framework.route_wrappers[callee], 0)
        elif isinstance(func, ast.Attribute) and func.attr in framework.route_methods:
            agent = wrapper.at(func.value)
    if agent is None:
        wrapper, agent = None, element
        if holder.key != framework.route_key:
            return None
    target = sites.of(agent)
    if target is None and not _is_undefined(program, agent):
        return None
    inline = (wrapper is None or wrapper.node is element.node) and _is_dotted(agent.node)
    listed = holder.kind == "item" or element.parent.node is holder.value.node
    fixed = None if holder.editable and inline and listed else f"It is set up by code at {element.where}."
    passed = [*wrapper.node.args, *wrapper.node.keywords] if wrapper and isinstance(wrapper.node, ast.Call) else []
    # A tool's name and description are prose. Anything else is behaviour.
    values = ((node, getattr(node, "value", node) if isinstance(node, ast.keyword) else node) for node in passed)
    detail = [ast.unparse(node) for node, value in values if value is not agent.node and not _is_text(value)]
    types = (wrapper.argument(key) for key in framework.route_input_keys if wrapper)
    name = target.name if target and not _is_dotted(agent.node) else agent.source
    route = Route(name, target.key if target else None, element.span, ", ".join(detail), fixed)
    return RouteElement(route, holder, element, agent, next(filter(None, types), None))


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_dotted(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_dotted(node.value))


def _is_undefined(program: Program, ref: Ref) -> bool:
    """Whether a name is certain to fail, as opposed to meaning something that sgpo cannot see."""
    if not isinstance(ref.node, ast.Name):
        return False
    bindings = ref.module.earlier(ref.node.id, ref.node)
    if len(bindings) == 1 and isinstance(bindings[0], ast.alias):
        return program.is_broken(ref.at(bindings[0]))
    return not bindings and program.definition(ref) is None
