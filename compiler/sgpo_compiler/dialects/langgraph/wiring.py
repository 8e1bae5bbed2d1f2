"""Writing edges, and putting a node on an edge or taking it off again."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...declaration import NewAgent
from ...project import Splice
from ...python.analysis.imports import free_name
from ...python.analysis.program import Program
from ...python.analysis.ref import Ref
from ...python.analysis.statements import above, below
from .bodies import called_name, receiver
from .chat_node import ChatNode, chat_node_like
from .destinations import END, START
from .graphs import GraphEdge, GraphNode, StateGraph, stands_alone


def is_built_in_one_block(graph: StateGraph) -> bool:
    """Whether the whole graph is known and built in one block, so that every statement of it always runs."""
    return graph.is_known and len({call.statement.parent.place for call in graph.calls}) == 1


def can_connect(source: GraphNode, target: GraphNode) -> bool:
    graph = source.graph
    if graph is not target.graph or _last_statement(source, target) is None:
        return False
    # A cycle of edges that are always taken never ends.
    reached = [target.name]
    for name in reached:
        always = (edge for edge in graph.leaving(name) if called_name(edge.call) in ("add_edge", "add_sequence"))
        reached += [edge.target for edge in always if not edge.guessed and edge.target not in reached]
    return source.name not in reached and not _runs_tools(target)


def add_edge(source: GraphNode, target: GraphNode) -> Splice:
    anchor = _last_statement(source, target)
    assert anchor is not None
    return _builder_call_below(anchor, "add_edge", _spelled(source.name, anchor), _spelled(target.name, anchor))


def _last_statement(source: GraphNode, target: GraphNode) -> Ref | None:
    """The builder's call below which a new edge goes: in the block that adds both nodes, among the source's edges."""
    block = source.call.statement.parent.place
    calls = [call for call in source.graph.calls if stands_alone(call) and call.statement.parent.place == block]
    own = [edge.call for edge in source.graph.leaving(source.name) if edge.call in calls and not edge.guessed]
    looped = isinstance(source.call.statement.parent.node, ast.For)
    return (own or calls)[-1] if calls and target.call.statement.parent.place == block and not looped else None


def splittable_edges(program: Program, node: GraphNode) -> list[GraphEdge]:
    """The edges from `node` that a new node can be put on."""
    graph, leaving = node.graph, node.graph.leaving(node.name)
    if not is_built_in_one_block(graph) or not stands_alone(node.call) or _chat_node(program, node) is None:
        return []
    single = [edge for edge in leaving if edge.written and sum(other.target == edge.target for other in leaving) == 1]
    # A model's tool calls must be answered before any other message follows them.
    return [
        edge
        for edge in sorted(single, key=lambda edge: (not edge.is_plain, edge.target == END))
        if edge.target == END or (edge.target != node.name and not _runs_tools(graph.nodes.get(edge.target)))
    ]


def insert_node(program: Program, node: GraphNode, edge: GraphEdge, agent: NewAgent) -> list[Splice]:
    """The splices that put a new chat node on `edge`."""
    chat = _chat_node(program, node)
    assert chat is not None and edge.written is not None
    function = free_name(node.call.module, agent.name, f"{agent.name}_node")
    name = _spelled(agent.name, edge.call)
    return [
        above(chat.beside, [chat.source(function, agent.instruction)]),
        _builder_call_below(node.call, "add_node", name, function),
        (edge.written.span, name),
        _builder_call_below(edge.call, "add_edge", name, edge.written.source),
    ]


def file_using(node: GraphNode) -> str | None:
    """A file that starts the graph at this node, or names the node where no edit can follow."""
    graph = node.graph
    if not graph.is_known or any(edge.source == START or not edge.written for edge in graph.entering(node.name)):
        return node.call.path
    for call in map(node.call.at, node.call.module.calls):
        keywords = (passed for passed in getattr(call.node, "keywords", ()) if passed.arg)
        naming = (passed for passed in keywords if passed.arg.startswith("interrupt_") or passed.arg == "as_node")
        if any(getattr(part, "value", None) == node.name for passed in naming for part in ast.walk(passed)):
            return node.call.path
    return None


def is_removable(node: GraphNode) -> bool:
    graph = node.graph
    leaving, entering = graph.leaving(node.name), graph.entering(node.name)
    if (
        not is_built_in_one_block(graph)
        or called_name(node.call) != "add_node"
        or not stands_alone(node.call)
        or _runs_tools(node)
    ):
        return False
    branches = [edge for edge in entering if not edge.is_plain]
    # A branch leads to one place, and one that led back to its own node might never end.
    redirectable = len(leaving) == 1 and all(edge.source != leaving[0].target for edge in branches)
    return all(edge.is_plain and edge.target != node.name for edge in leaving) and (not branches or redirectable)


def bypass_node(node: GraphNode) -> Iterator[Splice]:
    """Point the edges that enter the node at where it led.

    Those with no such place left are deleted with the node.
    """
    graph = node.graph
    for edge in graph.entering(node.name):
        known = {edge.source, *(other.target for other in graph.leaving(edge.source))} if edge.is_plain else set()
        onward = {out.target: out.written for out in graph.leaving(node.name) if out.target not in known}
        first, *rest = [written.source for written in onward.values() if written] or [""]
        if first and edge.written:
            yield edge.written.span, first
        if rest:
            source = _spelled(edge.source, edge.call)
            lines = [_builder_call_below(edge.call, "add_edge", source, target) for target in rest]
            yield lines[0][0], "".join(text for _, text in lines)


def statements_of(node: GraphNode) -> list[Ref]:
    """The statements that add the node and its edges."""
    edges = (*node.graph.entering(node.name), *node.graph.leaving(node.name))
    return [node.call.statement, *(edge.call.statement for edge in edges)]


def _chat_node(program: Program, node: GraphNode) -> ChatNode | None:
    donors = (node, *node.graph.nodes.values())
    return next(filter(None, (chat_node_like(program, donor) for donor in donors)), None)


def _runs_tools(node: GraphNode | None) -> bool:
    if node is None:
        return True
    return "tool" in node.name.lower() or (node.body.root is not None and called_name(node.body.root) == "ToolNode")


def _spelled(name: str, beside: Ref) -> str:
    """A node's name in the quotes that the call `beside` uses."""
    single = "'" in beside.source and '"' not in beside.source
    written = repr(name)
    return written if single or '"' in name or "'" in name else f'"{written[1:-1]}"'


def _builder_call_below(call: Ref, method: str, *arguments: str) -> Splice:
    """A further call of the same builder, below `call`."""
    builder = receiver(call)
    assert builder is not None
    indent = call.module.indent(call.span.start)
    return below(call.statement, f"{indent}{builder.source}.{method}({', '.join(arguments)})")
