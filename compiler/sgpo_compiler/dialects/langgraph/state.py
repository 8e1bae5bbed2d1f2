"""The keys of a graph's state that a node reads and writes."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...python.analysis.module import FUNCTIONS
from ...python.analysis.program import Program, dict_entries
from ...python.analysis.ref import Ref
from .bodies import called_name, own_nodes
from .graphs import StateGraph


def read_keys(function: Ref) -> Iterator[str]:
    assert isinstance(function.node, FUNCTIONS)
    state = next((arg.arg for arg in function.node.args.args if arg.arg not in ("self", "cls")), None)
    for ref in own_nodes(function):
        match ref.node:
            case (
                ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str(key)), ctx=ast.Load())
                | ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="get"), args=[ast.Constant(str(key)), *_])
            ) if name == state:
                yield key
            case ast.Attribute(value=ast.Name(id=name), attr=key, ctx=ast.Load()) if name == state:
                yield from [] if getattr(ref.parent.node, "func", None) is ref.node else [key]


def written_keys(program: Program, function: Ref) -> Iterator[str]:
    for ref in own_nodes(function):
        if isinstance(ref.node, ast.Return) and ref.node.value and ref.module.scope(ref.node) is function.node:
            update = program.expression(ref.at(ref.node.value))
            update = (
                program.expression(update.argument("update")) if update and called_name(update) == "Command" else update
            )
            yield from map(str, dict_entries(update) if update else ())


def messages_of(program: Program, graph: StateGraph) -> str | None:
    """The expression by which a node reads the conversation, if replies are appended to one in the state."""
    classes = list(filter(None, [graph.origin.argument("state_schema", 0)]))
    origins, appends = set(), None
    for named in classes:
        origins.add(program.origin(named).rpartition(".")[2])
        owner = program.expression(named)
        if owner and isinstance(owner.node, ast.ClassDef) and len(classes) < 16:
            classes += map(owner.at, owner.node.bases)
            for node in owner.node.body:
                if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == "messages" and appends is None:
                    appends = ast.unparse(node.annotation).endswith(("add_messages]", "add]"))
    if not (appends or (appends is None and "MessagesState" in origins)):
        return None
    return 'state["messages"]' if origins & {"MessagesState", "TypedDict"} else "state.messages"
