"""The CrewAI dialect. An agent's instruction is its backstory, which is in the system prompt of each of its tasks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ...declaration import Declaration, Field, Layout, NewAgent, Route, Side
from ...files import Patch
from ...formats import yaml_entries
from ...project import Project
from ...python.analysis.sites import AgentSite
from ...python.dialect import PythonDialect
from ...python.framework import Framework
from . import context, insertion, outputs, removal
from .interpolation import show_inputs
from .reading import CrewReading


class CrewAI(PythonDialect):
    name = "crewai"
    wires_itself = True
    framework = Framework(
        constructors=frozenset({"crewai.Agent", "crewai.agent.Agent", "crewai.agent.core.Agent"}),
        instruction_keys=("backstory",),
        name_key=None,
        description_key="goal",
        model_keys=("llm", "function_calling_llm"),
        copied_keys=("verbose",),
        template=show_inputs,
    )

    def new_reading(self, project: Project) -> CrewReading:
        return CrewReading(project, self.framework)

    def reading(self, project: Project) -> CrewReading:
        return cast(CrewReading, super().reading(project))

    def layout(self, project: Project, path: str) -> Layout | None:
        if path in self.reading(project).files:
            return yaml_entries.layout(project, path)
        return super().layout(project, path)

    def syntax_error(self, project: Project, path: str) -> str | None:
        if path.endswith(("agents.yaml", "tasks.yaml")) or path in self.reading(project).files:
            return yaml_entries.syntax_error(project, path)
        return super().syntax_error(project, path)

    def reference(self, project: Project, agent: Declaration) -> str | None:
        return removal.file_using(*self._find(project, agent))

    def places(self, project: Project, after: Declaration) -> Sequence[str | None]:
        place = insertion.insertion_point_after(*self._find(project, after))
        if place is None:
            return ()
        return [place.following.agent.key if place.following and place.following.agent else None]

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        reading, site = self._find(project, source)
        crew = reading.plain_crew(site)
        return crew is not None and context.context_for_route(crew, site, reading.site[target.key]) is not None

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        return bool(self.places(project, neighbour)) and insertion.is_name_free(self._find(project, neighbour)[1], name)

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        return removal.is_removable(*self._find(project, agent))

    def add_field(self, project: Project, agent: Declaration, side: Side, field: Field) -> Patch:
        reading, site = self._find(project, agent)
        return project.spliced(outputs.with_field(reading.tasks_of(site)[-1], field))

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        reading, site = self._find(project, source)
        crew = reading.crews_of(site)[0]
        if old:
            return project.spliced(context.disconnect(crew, site, reading.site[old.target or ""]))
        joined = context.context_for_route(crew, site, reading.site[new.key]) if new else None
        return project.spliced([context.with_context(*joined)] if joined else [])

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        return project.spliced(insertion.insert_agent(*self._find(project, neighbour), agent))

    def remove_agent(self, project: Project, agent: Declaration) -> Patch:
        def patched() -> Project:
            return Project(project.files.patched(patch), project.settings)

        reading, site = self._find(project, agent)
        patch = dict(project.spliced(removal.remove_from_contexts(reading, site)))
        patch.update(removal.remove_definitions(*self._find(patched(), agent)))
        rest = patched()
        crew = self.reading(rest).crews[reading.crews.index(reading.crews_of(site)[0])]
        return {**patch, **rest.spliced(removal.remove_from_crew_lists(reading, site, crew))}

    def _find(self, project: Project, agent: Declaration) -> tuple[CrewReading, AgentSite]:
        reading = self.reading(project)
        return reading, reading.site[agent.key]
