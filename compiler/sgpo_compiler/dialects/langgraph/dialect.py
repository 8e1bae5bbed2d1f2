"""The LangGraph dialect. Every node of a `StateGraph` is an agent."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...declaration import Declaration, Field, NewAgent, Route, Side
from ...dialect import Dialect
from ...files import Patch
from ...project import Project
from ...python.agents.removal import delete_statements, with_unused_definitions
from ...python.analysis.program import Program
from . import wiring
from .destinations import END
from .graphs import GraphEdge, GraphNode
from .reading import NAME, GraphReading


class LangGraph(Dialect):
    """Reads and edits the nodes of each `StateGraph`.

    The checker gets Python's syntax from the dialect of the prebuilt agents.
    """

    name = NAME
    wires_itself = True

    def read(self, project: Project) -> Iterable[Declaration]:
        return project.shared(GraphReading).declarations

    def reference(self, project: Project, agent: Declaration) -> str | None:
        return wiring.file_using(_node(project, agent))

    def places(self, project: Project, after: Declaration) -> Sequence[str | None]:
        return list(_openings(project, after))

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        return wiring.can_connect(_node(project, source), _node(project, target))

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        # LangGraph has refused a node that is named like a key of the state.
        keys = (other.field_names(side) for other in self.read(project) for side in other.contracts)
        return bool(self.places(project, neighbour)) and not any(name in names for names in keys)

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        return wiring.is_removable(_node(project, agent))

    def add_field(self, project: Project, agent: Declaration, side: Side, field: Field) -> Patch:
        record = project.shared(GraphReading).record(_node(project, agent))
        return project.spliced([record.with_field(field)] if record else [])

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        node = _node(project, source)
        if old:
            edges = (edge for edge in node.graph.leaving(node.name) if edge.target == old.name)
            return delete_statements(project.shared(Program), [edge.call.statement for edge in edges], [])
        return project.spliced([wiring.add_edge(node, _node(project, new))] if new else [])

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        edge = _openings(project, neighbour)[agent.before]
        return project.spliced(wiring.insert_node(project.shared(Program), _node(project, neighbour), edge, agent))

    def remove_agent(self, project: Project, agent: Declaration) -> Patch:
        # Two steps, so that an import such as END, whose use moves to another edge, is seen to be still needed.
        bypass = project.spliced(wiring.bypass_node(_node(project, agent)))
        rest = Project(project.files.patched(bypass), project.settings)
        node, reading = _node(rest, agent), rest.shared(GraphReading)
        statements = with_unused_definitions(
            reading.program, wiring.statements_of(node), reading.owned(node), reading.absorbed
        )
        return {**bypass, **delete_statements(reading.program, statements, [])}


def _node(project: Project, agent: Declaration) -> GraphNode:
    return project.shared(GraphReading).nodes[agent.key]


def _openings(project: Project, after: Declaration) -> dict[str | None, GraphEdge]:
    node = _node(project, after)
    edges = wiring.splittable_edges(project.shared(Program), node)
    return {None if edge.target == END else node.graph.nodes[edge.target].key: edge for edge in edges}
