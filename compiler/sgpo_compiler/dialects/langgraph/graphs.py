"""Each `StateGraph` with the nodes and edges that its builder is given."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...project import Project
from ...python.analysis.module import DEFINITIONS
from ...python.analysis.program import Program, sole_return
from ...python.analysis.ref import Ref
from ...python.analysis.syntax import items_of
from . import destinations
from .bodies import NodeBody, called_name, receiver, runnable
from .destinations import END, START, node_name

_BUILDERS = ("StateGraph", "MessageGraph", "Graph")
_NODE_METHODS = ("add_node", "add_sequence")
_METHODS = (
    *_NODE_METHODS,
    *("add_edge", "add_conditional_edges", "set_entry_point", "set_finish_point", "set_conditional_entry_point"),
)


@dataclass(eq=False)
class GraphNode:
    graph: StateGraph
    name: str
    call: Ref
    """Its `add_node` or `add_sequence`."""
    action: Ref | None
    body: NodeBody

    @property
    def key(self) -> str:
        return f"{self.graph.key}::{self.name}"


@dataclass(frozen=True)
class GraphEdge:
    source: str
    target: str
    call: Ref
    """The call that declares it."""
    written: Ref | None = None
    """The expression that names the target, if replacing that is all it takes to lead the edge elsewhere."""
    guessed: bool = False
    """The name is merely one that code returns, so it counts only if a node has it."""

    @property
    def is_plain(self) -> bool:
        """Whether it is an `add_edge` in a statement of its own."""
        return self.written is not None and called_name(self.call) == "add_edge"


@dataclass(eq=False)
class StateGraph:
    """One `StateGraph` of the user's, as far as its builder's calls show it."""

    key: str
    origin: Ref
    """The call of the constructor, or the parameter through which the builder arrives."""
    nodes: dict[str, GraphNode] = field(default_factory=dict)
    edges: list[GraphEdge] = field(default_factory=list)
    calls: list[Ref] = field(default_factory=list)
    is_known: bool = True
    """Whether every node and every edge was understood."""

    def leaving(self, name: str) -> list[GraphEdge]:
        return [edge for edge in self.edges if edge.source == name]

    def entering(self, name: str) -> list[GraphEdge]:
        return [edge for edge in self.edges if edge.target == name]


def stands_alone(call: Ref) -> bool:
    """Whether a call of a builder's method is a whole statement, on lines of its own."""
    builder = receiver(call)
    chained = builder is None or isinstance(builder.node, ast.Call)
    return isinstance(call.parent.node, ast.Expr) and call.parent.lines is not None and not chained


def read_graphs(project: Project) -> list[StateGraph]:
    program = project.shared(Program)
    graphs: dict[tuple[str, ast.AST], StateGraph] = {}
    seen: Counter[str] = Counter()
    paths = program.sources.importing(["langgraph"], holding=_METHODS)
    for root in filter(None, map(program.sources.module, filter(project.settings.searches, paths))):
        calls = (root.at(node) for node in sorted(root.module.calls, key=root.module.end))
        for call in (call for call in calls if called_name(call) in _METHODS):
            if (origin := _origin(program, receiver(call))) is None:
                continue
            if origin.place not in graphs:
                scopes = [
                    outer.name for outer in origin.module.ancestors(origin.node) if isinstance(outer, DEFINITIONS)
                ]
                key = f"{origin.path}::{'.'.join(reversed(scopes))}"
                seen[key] += 1
                graphs[origin.place] = StateGraph(f"{key}::graph {seen[key]}", origin)
            _BuilderCallReader(program, graphs[origin.place], call).read()
    for graph in graphs.values():
        graph.edges = [edge for edge in graph.edges if not edge.guessed or edge.target in (*graph.nodes, END)]
    return list(graphs.values())


def _origin(program: Program, ref: Ref | None, depth: int = 0) -> Ref | None:
    if ref is None or depth > 200:
        return None
    if called_name(ref) in _METHODS:
        return _origin(program, receiver(ref), depth + 1)
    found = program.result(ref)
    if found and called_name(found) in _METHODS:
        return _origin(program, found, depth + 20)
    if found:
        package, _, name = program.callee(found).rpartition(".")
        return found if package.startswith("langgraph") and name in _BUILDERS else None
    binding = program.definition(ref)
    if not isinstance(binding, Ref):
        return None
    annotation = getattr(binding.node, "annotation", None)
    return binding if annotation and "StateGraph" in ast.unparse(annotation) else None


class _BuilderCallReader:
    """Reads one call of a builder's method into its graph."""

    def __init__(self, program: Program, graph: StateGraph, call: Ref) -> None:
        self.program, self.graph, self.call = program, graph, call

    def read(self) -> None:
        call = self.call
        self.graph.calls.append(call)
        match called_name(call):
            case "add_node":
                first, action = call.argument("node", 0) or call.argument("key"), call.argument("action", 1)
                for name, function in self._tabled(first, action) or self._looped(first, action):
                    self._node(name if function else None, function or name)
            case "add_sequence":
                self._sequence()
            case "add_edge":
                for start, end in self._looped(call.argument("start_key", 0), call.argument("end_key", 1)):
                    self._edge(start, end)
            case "set_entry_point":
                self.graph.edges.append(GraphEdge(START, self._name(call.argument("key", 0)), call))
            case "set_finish_point":
                self.graph.edges.append(GraphEdge(self._name(call.argument("key", 0)), END, call))
            case "set_conditional_entry_point":
                self._branch(START, call.argument("path", 0), call.argument("path_map", 1))
            case _:
                for source, _ in self._looped(call.argument("source", 0), None):
                    mapping = call.argument("path_map", 2) or call.argument("conditional_edge_mapping")
                    self._branch(self._name(source), call.argument("path", 1), mapping)

    def _name(self, ref: Ref | None) -> str:
        name = node_name(self.program, ref)
        self.graph.is_known &= name is not None
        return name or ""

    def _items(self, ref: Ref | None) -> list[Ref] | None:
        """The elements of a list, tuple or set, or the values of a dict."""
        found = self.program.expression(ref)
        if found and isinstance(found.node, ast.Dict):
            return [found.at(value) for value in found.node.values]
        return items_of(found) if found and isinstance(found.node, ast.List | ast.Tuple | ast.Set) else None

    def _looped(self, first: Ref | None, second: Ref | None) -> Iterator[tuple[Ref | None, Ref | None]]:
        """The two arguments, once for each pass of an enclosing loop over a list or dict that is written out."""
        loop = self.call.statement.parent
        rows = self._rows(loop.at(loop.node.iter)) if isinstance(loop.node, ast.For) else []
        if not rows or not isinstance(loop.node, ast.For):
            yield first, second
            return
        # The statement serves several nodes, so no edit may treat it as one node's.
        self.graph.is_known = False
        names = [ast.unparse(target) for target in getattr(loop.node.target, "elts", [loop.node.target])]
        for row in rows:
            bound = dict(zip(names, row, strict=False))
            yield first and bound.get(first.source, first), second and bound.get(second.source, second)

    def _tabled(self, name: Ref | None, action: Ref | None) -> list[tuple[Ref | None, Ref | None]]:
        """For `add_node(name, factories[kind]())` with a name that is not known: a node for each key of the dict."""
        match action.node if action and node_name(self.program, name) is None else None:
            case ast.Call(func=ast.Subscript(value=table)) | ast.Subscript(value=table) if action:
                rows = [row for row in self._rows(action.at(table)) if len(row) == 2]
                self.graph.is_known = False
                if isinstance(action.node, ast.Subscript):
                    return [(key, value) for key, value in rows]
                factories = ((key, self.program.expression(value)) for key, value in rows)
                return [(key, sole_return(factory)) for key, factory in factories if factory and sole_return(factory)]
        return []

    def _rows(self, iterable: Ref) -> list[list[Ref]]:
        table = self.program.expression(receiver(iterable) if called_name(iterable) in ("items", "keys") else iterable)
        if table and isinstance(table.node, ast.Dict):
            pairs = zip(table.node.keys, table.node.values, strict=True)
            return [[table.at(key), table.at(value)] for key, value in pairs if key]
        return [items_of(item) if isinstance(item.node, ast.Tuple) else [item] for item in self._items(table) or ()]

    def _node(self, named: Ref | None, action: Ref | None) -> str:
        body = NodeBody(self.program, runnable(self.program, action))
        name = self._name(named) if named else self._own_name(action, body)
        if not name:
            self.graph.is_known = False
            name, body = (named or action or self.call).source, NodeBody(self.program, None)
        self.graph.is_known &= name not in self.graph.nodes
        self.graph.nodes.setdefault(name, GraphNode(self.graph, name, self.call, action, body))
        ends = [node_name(self.program, item) or "" for item in self._items(self.call.argument("destinations")) or ()]
        table = self.program.expression(self.call.argument("destinations"))
        if table and isinstance(table.node, ast.Dict):
            ends = [node_name(self.program, table.at(key)) or "" for key in table.node.keys if key]
        self._guess(
            name, [*ends, *(destinations.command_targets(self.program, body.function) if body.function else ())]
        )
        return name

    def _own_name(self, action: Ref | None, body: NodeBody) -> str:
        """What LangGraph calls a node that is given no name."""
        made = self.program.result(action)
        if made and isinstance(made.node, ast.Call):
            given = node_name(self.program, made.argument("name"))
            return given or {"ToolNode": "tools"}.get(called_name(made), called_name(made) if body.function else "")
        return str(getattr(made.node, "name", "")) if made else action.source.rpartition(".")[2] if action else ""

    def _sequence(self) -> None:
        steps, previous = self._items(self.call.argument("nodes", 0)), None
        self.graph.is_known &= steps is not None
        for step in steps or ():
            pair = items_of(step) if isinstance(step.node, ast.Tuple) else []
            name = self._node(*pair) if len(pair) == 2 else self._node(None, step)
            self.graph.edges += [GraphEdge(previous, name, self.call)] if previous else []
            previous = name

    def _edge(self, start: Ref | None, end: Ref | None) -> None:
        joined = self._items(start)
        looped = isinstance(self.call.statement.parent.node, ast.For)
        written = end if joined is None and stands_alone(self.call) and not looped else None
        sources: list[Ref | None] = [*joined] if joined else [start]
        for source in sources:
            self.graph.edges.append(GraphEdge(self._name(source), self._name(end), self.call, written))

    def _branch(self, source: str, path: Ref | None, mapping: Ref | None) -> None:
        targets = self._items(mapping)
        for target in targets or ():
            inline = mapping and isinstance(mapping.node, ast.Dict) and stands_alone(self.call)
            self.graph.edges.append(GraphEdge(source, self._name(target), self.call, target if inline else None))
        named = {edge.target for edge in self.graph.leaving(source) if edge.call is self.call}
        names = destinations.send_targets(self.program, path)
        if targets is None or "" in named:
            names += destinations.returned_nodes(self.program, path)
            self.graph.is_known &= bool(names) and mapping is None
        self._guess(source, names)

    def _guess(self, source: str, names: list[str]) -> None:
        self.graph.edges += [GraphEdge(source, name, self.call, guessed=True) for name in dict.fromkeys(names)]
