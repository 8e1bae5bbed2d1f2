"""deepagents: `create_deep_agent`, and subagents as dicts or `SubAgent`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...declaration import Declaration, NewAgent, Route
from ...files import Patch
from ...objects import ObjectDeclaration
from ...project import Project
from ...python.analysis import syntax
from ...python.analysis.imports import free_name
from ...python.analysis.sites import AgentSite
from ...python.analysis.statements import above
from ...python.dialect import PythonDialect
from . import creation
from .folders import SkillFolders
from .middleware import CONTROLS
from .reading import DeepReading
from .sites import FRAMEWORK


class DeepAgents(PythonDialect):
    name = "deepagents"
    framework = FRAMEWORK
    controls = CONTROLS

    def reading(self, project: Project) -> DeepReading:
        return project.shared(DeepReading)

    def _folders(self, project: Project) -> SkillFolders:
        search = project.shared(self.search)
        assert search
        return SkillFolders(project, search)

    def objects(self, project: Project) -> Iterable[ObjectDeclaration]:
        return [*super().objects(project), *project.shared(self._folders).objects()]

    def reconcile(self, project: Project, found: list[Declaration]) -> list[Declaration]:
        """Lock the Markdown agent of a skill file that another file overrides."""
        skills = self.reading(project).site and any(agent.file.endswith("/SKILL.md") for agent in found)
        shadowed = project.shared(self._folders).shadowed if skills else {}
        return [replace(agent, reason=shadowed[agent.file]) if agent.file in shadowed else agent for agent in found]

    def tools_are_optional(self, project: Project, site: AgentSite) -> bool:
        """True for a main agent only: a subagent that lists no tools has its parent's."""
        return self.reading(project).sites.is_main(site)

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        reading = self.reading(project)
        parent, child = reading.site[source.key], reading.site[target.key]
        # The framework refuses two subagents of one name.
        taken = {reading.site[key].name for route in source.routes if (key := route.target) and key != child.key}
        fits = reading.sites.is_main(parent) and not reading.sites.is_main(child) and child.name not in taken
        return fits and super().can_route(project, source, target)

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        reading = self.reading(project)
        return creation.insertion_anchor(reading, reading.site[neighbour.key]) is not None

    def can_insert_agent(self, project: Project, after: Declaration, before: Declaration) -> bool:
        return False

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        reading = self.reading(project)
        if reading.site[agent.key] in reading.sites.stored:
            return False
        link = reading.inline_link(reading.site[agent.key])
        return link.element.statement.lines is not None if link else super().can_remove_agent(project, agent)

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        return super().reroute(project, source, old and replace(old, holds_target=False), new)

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        reading = self.reading(project)
        parent = reading.site[neighbour.key]
        statement = creation.insertion_anchor(reading, parent)
        assert statement is not None
        return project.spliced([creation.declare_subagent(reading, parent, statement, agent)])

    def remove_agent(self, project: Project, agent: Declaration) -> Patch:
        reading = self.reading(project)
        link = reading.inline_link(reading.site[agent.key])
        if link is None:
            return super().remove_agent(project, agent)
        # Given a statement of its own, it is removed like any other, with all that only it used.
        element, module = link.element, link.element.module
        variable = free_name(module, "removed")
        statement = f"{module.indent(element.statement.span.start)}{variable} = {element.source}"
        splices = [above(element.statement, [statement]), syntax.without_items(link.holder.value, [element.node])]
        moved = project.spliced(splices)
        after = Project(project.files.patched(moved), project.settings)
        site = next(s for s in self.reading(after).sites.all if (s.call.path, s.variable) == (element.path, variable))
        return {**moved, **super().remove_agent(after, next(a for a in self.read(after) if a.key == site.key))}


DIALECT = DeepAgents()
