"""The dialect of any framework whose agents are calls in Python code."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable

from ..declaration import Declaration, Field, Layout, NewAgent, Route, Side
from ..dialect import Code, Dialect
from ..files import Patch
from ..objects import ObjectDeclaration, Toolset
from ..project import Project, Span, Splice
from . import checking
from .agents import creation, removal, wiring
from .agents.contracts import HARMLESS
from .agents.reading import Reading
from .agents.routes import RouteElement
from .analysis.functions import ProposedFunction
from .analysis.program import Program
from .analysis.ref import Ref
from .analysis.sites import AgentSite
from .framework import Framework
from .objects.controls import ControlFinder, Controls
from .objects.tools import ToolIndex
from .objects.toolsets import PythonToolset, ToolLists
from .prompts.follow import DEDENTS


class PythonDialect(Dialect):
    """The base class for Python frameworks.

    A subclass sets `name` and `framework`, and overrides whatever its framework does differently.
    """

    framework: Framework
    controls: Controls | None = None
    """Where the framework takes hooks and settings."""

    def reading(self, project: Project) -> Reading:
        return project.shared(self.new_reading)

    def new_reading(self, project: Project) -> Reading:
        """Override this to describe the framework from the settings, or to use a subclass of `Reading`."""
        return Reading(project, self.framework)

    def read(self, project: Project) -> Iterable[Declaration]:
        return project.shared(self._declarations)

    def _declarations(self, project: Project) -> list[Declaration]:
        reading = self.reading(project)
        return [reading.declaration(site, self.name) for site in reading.sites.all]

    def _tools(self, project: Project) -> ToolIndex | None:
        reading = self.reading(project)
        return ToolIndex(reading, reading.framework.tool_style) if reading.framework.tool_style else None

    def _bundles(self, project: Project) -> ToolLists | None:
        tools = project.shared(self._tools)
        return ToolLists(tools) if tools else None

    def search(self, project: Project) -> ControlFinder | None:
        tools = project.shared(self._tools)
        return ControlFinder(tools, self.controls) if tools and self.controls else None

    def objects(self, project: Project) -> Iterable[ObjectDeclaration]:
        return [found for part in map(project.shared, (self._tools, self.search)) if part for found in part.objects()]

    def toolset(self, project: Project, agent: Declaration) -> Toolset | None:
        bundles, site = project.shared(self._bundles), self.reading(project).site[agent.key]
        if bundles is None:
            return None
        optional = self.tools_are_optional(project, site)
        return bundles.tools.profile_toolset(site) or PythonToolset(bundles, site, optional=optional)

    def tools_are_optional(self, project: Project, site: AgentSite) -> bool:
        """Whether the agent takes the argument, and has no tools without it."""
        return False

    def layout(self, project: Project, path: str) -> Layout | None:
        if not path.endswith(".py"):
            return None
        reading = self.reading(project)
        root, framework = reading.program.sources.module(path), reading.framework
        known = {*HARMLESS, *DEDENTS, *framework.constructors, *framework.route_wrappers, *framework.prompt_helpers}
        known |= framework.harmless

        sites = reading.sites.all
        owned = {site.call.statement.place for site in sites} | {r.place for s in sites for _, r in reading.owned(s)}

        def harmless(alias: Ref) -> bool:
            found = reading.program.definition(alias)
            return found.statement.place in owned if isinstance(found, Ref) else found in known

        return checking.layout(root, harmless) if root else None

    def syntax_error(self, project: Project, path: str) -> str | None:
        return checking.syntax_error(project.shared(Program), path) if path.endswith(".py") else None

    def strings(self, project: Project, span: Span) -> Iterable[str]:
        return checking.strings_in(project, span)

    def function(self, path: str, source: str) -> Code | None:
        if not path.endswith(".py"):
            return None
        node = ProposedFunction.read(source).node
        return Code(node.name, [ast.dump(statement) for statement in node.body])

    def broken_names(self, project: Project, paths: Collection[str]) -> Iterable[str]:
        return checking.broken_names(project.shared(Program), paths)

    def reference(self, project: Project, agent: Declaration) -> str | None:
        reading = self.reading(project)
        return removal.file_using(reading, reading.site[agent.key])

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        reading = self.reading(project)
        return self.route_plan(project, reading.site[source.key], reading.site[target.key]) is not None

    def route_plan(self, project: Project, source: AgentSite, target: AgentSite) -> wiring.DeferredEdit | None:
        """How to write a new route, if there is a way."""
        return wiring.plan_route(self.reading(project), source, target)

    def redirection(
        self, project: Project, source: AgentSite, link: RouteElement, target: AgentSite
    ) -> list[Splice] | None:
        """How to point a route at another agent in its place, if there is a way."""
        return wiring.retarget_route(self.reading(project), link, target)

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        reading = self.reading(project)
        return creation.can_add_beside(reading, reading.site[neighbour.key])

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        reading = self.reading(project)
        return removal.is_removable(reading, reading.site[agent.key])

    def add_field(self, project: Project, agent: Declaration, side: Side, field: Field) -> Patch:
        reading = self.reading(project)
        return project.spliced([reading.records(reading.site[agent.key], side)[0].with_field(field)])

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        reading = self.reading(project)
        site, target = reading.site[source.key], reading.site[new.key] if new else None
        link = next((link for link in reading.lists[site].links if link.route == old), None)
        if link:
            moved = self.redirection(project, site, link, target) if target else None
            return project.spliced(moved or wiring.remove_route(reading, link))
        plan = self.route_plan(project, site, target) if target else None
        return project.spliced(plan() if plan else [])

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        reading = self.reading(project)
        return project.spliced(creation.declare_agent(reading, reading.site[neighbour.key], agent))

    def remove_agent(self, project: Project, agent: Declaration) -> Patch:
        reading = self.reading(project)
        others = [other for other in self.read(project) if other.key != agent.key]
        return removal.remove_agent(reading, reading.site[agent.key], agent, others)
