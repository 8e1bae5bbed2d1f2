"""Pydantic AI."""

from __future__ import annotations

from ...declaration import Declaration, Route
from ...files import Patch
from ...project import Project
from ...python import creation
from ...python.dialect import PythonDialect
from ...python.wiring import unlinked
from . import wiring
from .reading import FRAMEWORK, PydanticReading


class PydanticAi(PythonDialect):
    name = "pydantic-ai"
    framework = FRAMEWORK

    def reading(self, project: Project) -> PydanticReading:
        return project.shared(PydanticReading)

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        reading = self.reading(project)
        return wiring.plan_route(reading, reading.site[source.key], reading.site[target.key]) is not None

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        reading = self.reading(project)
        site = reading.site[neighbour.key]
        return wiring.takes_tools(reading, site) and creation.has_place(reading, site)

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        reading = self.reading(project)
        site, target = reading.site[source.key], reading.site[new.key] if new else None
        link = next((link for link in reading.lists[site].links if link.route == old), None)
        if link:
            moved = wiring.redirected(reading, site, link, target) if target else None
            return project.spliced(moved or unlinked(reading, link))
        plan = wiring.plan_route(reading, site, target) if target else None
        return project.spliced(plan() if plan else [])


DIALECT = PydanticAi()
