"""From the nodes of every graph to declarations."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from ...declaration import Claim, Contract, Declaration, Field, Part, Route
from ...project import Project, Span
from ...python.agents.contracts import Record
from ...python.agents.dependencies import name_clashes
from ...python.analysis.module import DEFINITIONS
from ...python.analysis.program import Program
from ...python.analysis.ref import Ref
from ...python.analysis.syntax import items_of
from . import state
from .bodies import called_name, is_chat_model
from .chat_node import is_chat_node
from .destinations import END
from .graphs import GraphEdge, GraphNode, read_graphs, stands_alone
from .ownership import needed_only_by
from .prompts import PREBUILT, Prompt, prompts_of

NAME = "langgraph"


class GraphReading:
    """Every node of one snapshot."""

    def __init__(self, project: Project) -> None:
        self.project, self.program = project, project.shared(Program)
        self.nodes = {node.key: node for graph in read_graphs(project) for node in graph.nodes.values()}
        self._found = {node: prompts_of(node.body) for node in self.nodes.values()}
        self.prompts = {node: self._choose(node) for node in self.nodes.values()}

    @cached_property
    def declarations(self) -> list[Declaration]:
        return [self._declaration(node) for node in self.nodes.values()]

    @cached_property
    def absorbed(self) -> set[Span]:
        """The calls of prebuilt agents that are listed as the node that runs them."""
        carriers = (prompt.candidate.carrier for prompt in self.prompts.values() if prompt)
        roots = (node.body.root for node in self.nodes.values())
        return {ref.span for ref in (*carriers, *roots) if ref and self.program.callee(ref) in PREBUILT}

    def record(self, node: GraphNode) -> Record | None:
        """The class that the node's model must answer with."""
        schemas = (
            call.argument("schema", 0)
            if called_name(call) == "with_structured_output"
            else call.argument("response_format")
            for call in node.body.calls
        )
        return next(filter(None, (Record.find(self.program, schema) for schema in schemas if schema)), None)

    def owned(self, node: GraphNode) -> list[Ref]:
        """The definitions that serve this node alone, as far as the files that use them show."""
        mine = own.spans if (own := self.prompts[node]) else set()
        foreign = [span for prompt in self.prompts.values() if prompt for span in prompt.spans - mine]
        alone = called_name(node.call) == "add_node" and stands_alone(node.call) and node.graph.is_known
        return needed_only_by(self.program, node.call.statement, foreign) if alone else []

    def _choose(self, node: GraphNode) -> Prompt | None:
        """The likeliest prompt. One that a helper sends for several nodes is only a frame around their own."""
        prompts = self._found[node][0]
        others = (found for other, (found, _) in self._found.items() if other.body.root != node.body.root)
        shared = [(p.candidate.carrier.place, p.spans) for found in others for p in found] if len(prompts) > 1 else []
        own = (prompt for prompt in prompts if (prompt.candidate.carrier.place, prompt.spans) not in shared)
        return next(own, prompts[0] if prompts else None)

    def _declaration(self, node: GraphNode) -> Declaration:
        prompt, record, function = self.prompts[node], self.record(node), node.body.function
        typed = record.contract() if record else Contract()
        written = state.written_keys(self.program, function) if function else ()
        targets = dict.fromkeys(edge.target for edge in node.graph.leaving(node.name) if edge.target not in ("", END))
        routes = (self._route(node, target) for target in targets)
        return Declaration(
            key=node.key,
            name=node.name,
            file=node.call.path,
            dialect=NAME,
            group=node.graph.key,
            claims=tuple(dict.fromkeys([*self._claims(node), *(record.claims() if record else ())])),
            instruction=prompt.instruction if prompt else None,
            reason=None if prompt else self._reason(node),
            description=_summary(function),
            contracts={
                "inputs": Contract(tuple(map(Field, state.read_keys(function) if function else ()))),
                "outputs": Contract((*typed.fields, *map(Field, written)), typed.site),
            },
            routes=tuple(route for route in routes if route.target or node.graph.is_known),
            tools=tuple(self._tools(node)),
            model="\n".join(sorted({ast.unparse(c.node) for c in node.body.calls if is_chat_model(self.program, c)})),
            extras=lambda: self._code(node),
            # Whoever starts the graph may supply any key of its state.
            unmet=(),
        )

    def _reason(self, node: GraphNode) -> str:
        root = node.body.root
        if root is None:
            return f"Its name or its code is decided at run time ({node.call.where}). Give add_node both outright."
        if called_name(root) == "compile":
            return "It has no instruction: it runs another graph, whose nodes are listed by themselves."
        return self._found[node][1]

    def _route(self, node: GraphNode, name: str) -> Route:
        target, fixed = node.graph.nodes.get(name), None
        edges = [edge for edge in node.graph.leaving(node.name) if edge.target == name]
        for edge in edges:
            if not _is_claimed(edge) or len(edge.call.module.block(edge.call.statement.node)) <= len(edges):
                fixed = f"It is no add_edge between two nodes that can be deleted by itself ({edge.call.where})."
        return Route(name, target.key if target else None, edges[0].call.span, fixed=fixed)

    def _claims(self, node: GraphNode) -> Iterator[Claim]:
        if called_name(node.call) == "add_node" and stands_alone(node.call) and node.graph.is_known:
            yield Claim(Part.DECLARATION, node.call.statement.lines or node.call.span)
        yield from (Claim(Part.DECLARATION, found.lines or found.span) for found in self.owned(node))
        for edge in node.graph.leaving(node.name):
            if edge.written and _is_a_name(edge.written):
                whole = edge.call.statement.lines if _is_claimed(edge) else None
                yield Claim(Part.ROUTES, whole or edge.written.span)
        if prompt := self.prompts[node]:
            yield from prompt.claims

    def _tools(self, node: GraphNode) -> Iterator[str]:
        for call in node.body.calls:
            position = 1 if self.program.callee(call) in PREBUILT else 0
            if position or called_name(call) in ("bind_tools", "ToolNode"):
                listed = self.program.expression(call.argument("tools", position))
                items = items_of(listed) if listed and isinstance(listed.node, ast.List) else []
                yield from (called_name(item) or item.source.rpartition(".")[2] for item in items)

    def _code(self, node: GraphNode) -> Iterator[str]:
        function = node.body.function
        named = node.action is not None and isinstance(node.action.node, ast.Name) and len(items_of(node.call)) <= 2
        if function and named and is_chat_node(self.program, node):
            yield from name_clashes(function)
            yield from (ast.unparse(found.node) for found in self.owned(node) if found.node is not function.node)
        else:
            yield ast.unparse(node.call.node)


def _is_claimed(edge: GraphEdge) -> bool:
    return edge.is_plain and all(map(_is_a_name, items_of(edge.call)))


def _is_a_name(ref: Ref) -> bool:
    node = ref.node.value if isinstance(ref.node, ast.keyword) else ref.node
    return all(isinstance(part, ast.Constant | ast.Name | ast.Attribute | ast.Load) for part in ast.walk(node))


def _summary(function: Ref | None) -> str:
    documented = function and isinstance(function.node, DEFINITIONS) and ast.get_docstring(function.node)
    return (documented or "").partition("\n")[0]
