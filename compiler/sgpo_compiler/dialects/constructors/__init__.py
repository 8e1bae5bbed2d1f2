"""Home-made agents: calls of the classes and functions that `[[harness.constructors]]` describes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...declaration import Declaration, Field, Layout, NewAgent, Part, Route, Side
from ...dialect import Dialect
from ...errors import suggest
from ...files import Patch
from ...objects import Toolset
from ...project import Project, Span
from .mapped import NAME, TableDialect, declarations, table_dialects


class Constructors(Dialect):
    """The dialect of configured constructors.

    It passes each call on to the table that the agent comes from.
    """

    name = NAME

    def read(self, project: Project) -> Iterable[Declaration]:
        for mapped in project.shared(table_dialects):
            table, passed = mapped.table, {key for site in mapped.sites.all for key in site.arguments}
            place = f"harness.constructors:{table.callables[0]}"
            if not mapped.sites.all:
                project.skip(place, "Nothing in harness.paths calls it. Name it as it is imported: module.Class.")
            elif passed.isdisjoint({*table.instruction, "**"}):
                wanted = table.instruction[0]
                project.skip(place, f"No call passes {wanted}. Mend `instruction`. {suggest(wanted, sorted(passed))}")
        return project.shared(declarations)

    def reconcile(self, project: Project, found: list[Declaration]) -> list[Declaration]:
        """Drop other dialects' readings of a configured call.

        A wrapper around a known framework's class is read by that dialect too. The config has the
        last word.
        """
        own = {_place(agent) for agent in project.shared(declarations)}
        return [agent for agent in found if agent.dialect == self.name or not own or _place(agent) not in own]

    def layout(self, project: Project, path: str) -> Layout | None:
        layouts = list(filter(None, (mapped.layout(project, path) for mapped in project.shared(table_dialects))))
        imports = tuple(entry for layout in layouts for entry in layout.imports)
        return replace(layouts[0], imports=imports) if layouts else None

    def reference(self, project: Project, agent: Declaration) -> str | None:
        return _table(project, agent).reference(project, agent)

    def toolset(self, project: Project, agent: Declaration) -> Toolset | None:
        return _table(project, agent).toolset(project, agent)

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        return _table(project, source).can_route(project, source, target)

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        return _table(project, neighbour).can_add_agent(project, neighbour, name)

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        return _table(project, agent).can_remove_agent(project, agent)

    def add_field(self, project: Project, agent: Declaration, side: Side, field: Field) -> Patch:
        return _table(project, agent).add_field(project, agent, side, field)

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        return _table(project, source).reroute(project, source, old, new)

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        return _table(project, neighbour).add_agent(project, neighbour, agent)

    def remove_agent(self, project: Project, agent: Declaration) -> Patch:
        return _table(project, agent).remove_agent(project, agent)


def _table(project: Project, agent: Declaration) -> TableDialect:
    return next(
        mapped for mapped in project.shared(table_dialects) if any(s.key == agent.key for s in mapped.sites.all)
    )


def _place(agent: Declaration) -> Span | None:
    return next((claim.span for claim in agent.claims if claim.part == Part.DECLARATION), None)


DIALECT = Constructors()
