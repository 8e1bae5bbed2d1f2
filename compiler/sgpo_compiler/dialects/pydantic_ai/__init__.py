"""Pydantic AI."""

from __future__ import annotations

from ...declaration import Declaration
from ...project import Project, Splice
from ...python.agents import creation
from ...python.agents.routes import RouteElement
from ...python.agents.wiring import DeferredEdit
from ...python.analysis.sites import AgentSite
from ...python.dialect import PythonDialect
from . import wiring
from .reading import FRAMEWORK, PydanticReading


class PydanticAi(PythonDialect):
    name = "pydantic-ai"
    framework = FRAMEWORK

    def reading(self, project: Project) -> PydanticReading:
        return project.shared(PydanticReading)

    def tools_are_optional(self, project: Project, site: AgentSite) -> bool:
        return True

    def route_plan(self, project: Project, source: AgentSite, target: AgentSite) -> DeferredEdit | None:
        return wiring.plan_route(self.reading(project), source, target)

    def redirection(
        self, project: Project, source: AgentSite, link: RouteElement, target: AgentSite
    ) -> list[Splice] | None:
        return wiring.redirect_tool(self.reading(project), source, link, target)

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        reading = self.reading(project)
        site = reading.site[neighbour.key]
        return wiring.takes_tools(reading, site) and creation.can_declare_beside(reading, site)


DIALECT = PydanticAi()
