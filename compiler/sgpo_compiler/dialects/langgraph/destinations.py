"""Finding the nodes to which a routing function or a `Command` can send the run."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...python.analysis.constants import constant
from ...python.analysis.module import FUNCTIONS
from ...python.analysis.program import Program, assigned_value, with_bound_arguments
from ...python.analysis.ref import Ref
from .bodies import called_name, own_nodes, runnable

START, END = "__start__", "__end__"


def node_name(program: Program, ref: Ref | None, depth: int = 0) -> str | None:
    if ref is None or depth > 8:
        return None
    origin = program.origin(ref)
    if origin.startswith("langgraph.") and origin.endswith((".START", ".END")):
        return START if origin.endswith("START") else END
    match ref.node:
        case ast.Attribute(value=value, attr="value"):
            return constant(program, ref) or node_name(program, ref.at(value), depth + 1)
        case ast.Attribute(value=value, attr="__name__"):
            return getattr(getattr(program.expression(ref.at(value)), "node", None), "name", None)
    return constant(program, ref)


def returned_nodes(program: Program, path: Ref | None) -> list[str]:
    """What a routing function can return, going by its annotation and its `return` statements."""
    if path and program.origin(path).endswith(".tools_condition"):
        return ["tools", END]
    function = runnable(program, path)
    if function is None or not isinstance(function.node, FUNCTIONS):
        return []
    return [*_annotated(program, function), *_results(program, function, 0)]


def command_targets(program: Program, function: Ref) -> list[str]:
    """Where a node sends the run by returning a `Command`."""
    annotation = getattr(function.node, "returns", None)
    names = list(_annotated(program, function)) if annotation and "Command" in ast.unparse(annotation) else []
    for command in own_nodes(function):
        if called_name(command) == "Command" and not command.argument("graph") and (goto := command.argument("goto")):
            names += _values(program, goto, 0)
    return names


def send_targets(program: Program, path: Ref | None) -> list[str]:
    """The nodes that a routing function reaches with `Send`, which no path map limits."""
    function = runnable(program, path)
    sends = (ref for ref in own_nodes(function) if called_name(ref) == "Send") if function else ()
    return [name for send in sends for name in _values(program, send, 0)]


def _annotated(program: Program, function: Ref) -> Iterator[str]:
    annotation = getattr(function.node, "returns", None)
    found = program.expression(function.at(annotation)) if annotation else None
    for ref in own_nodes(found) if found and isinstance(found.node, ast.expr) else ():
        if isinstance(ref.node, ast.Subscript) and ast.unparse(ref.node.value).endswith("Literal"):
            yield from _values(program, ref.at(ref.node.slice), 0)


def _results(program: Program, function: Ref, depth: int) -> Iterator[str]:
    if isinstance(function.node, ast.Lambda):
        yield from _values(program, function.at(function.node.body), depth)
    for ref in own_nodes(function):
        if isinstance(ref.node, ast.Return) and ref.node.value and ref.module.scope(ref.node) is function.node:
            yield from _values(program, ref.at(ref.node.value), depth)


def _values(program: Program, ref: Ref, depth: int) -> Iterator[str]:
    if depth > 6:
        return
    if name := node_name(program, ref):
        yield name
        return
    inner: list[Ref | None] = []
    match ref.node:
        case ast.IfExp(body=left, orelse=right) | ast.BinOp(left=left, right=right):
            inner = [ref.at(left), ref.at(right)]
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.BoolOp(values=parts) | ast.Dict(values=parts):
            inner = [ref.at(part) for part in parts]
        case ast.ListComp(elt=part) | ast.Subscript(value=part) | ast.Await(value=part) | ast.Starred(value=part):
            inner = [ref.at(part)]
        case ast.Call() if called_name(ref) == "Send":
            inner = [ref.argument("node", 0)]
        case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[_, *defaults]):
            inner = [ref.at(part) for part in (table, *defaults)]
        case ast.Call(func=func) if (found := program.expression(ref.at(func))) and isinstance(found.node, FUNCTIONS):
            yield from _results(program, with_bound_arguments(found, ref), depth + 2)
        case ast.Name(id=variable):
            inner = [assigned_value(ref.at(binding)) for binding in ref.module.bindings(variable, ref.node)]
            uses = (ref.at(use).parent for use in ref.module.uses[variable])
            appends = (use.parent for use in uses if getattr(use.node, "attr", "") in ("append", "extend"))
            scope = ref.module.scope(ref.node)
            inner += [call.argument("item", 0) for call in appends if ref.module.scope(call.node) is scope]
    for value in filter(None, inner):
        yield from _values(program, value, depth + 1)
