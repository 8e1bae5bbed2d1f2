"""Google's Agent Development Kit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ...declaration import Declaration, Field, NewAgent
from ...files import Patch
from ...instruction import Instruction
from ...project import Project, Splice
from ...python.agents import creation
from ...python.agents.routes import RouteElement
from ...python.agents.wiring import DeferredEdit, retarget_route
from ...python.analysis.sites import AgentSite
from ...python.dialect import PythonDialect
from . import sharing, wiring
from .flow import SUB_AGENTS, is_llm
from .reading import FRAMEWORK, AdkReading


class GoogleAdk(PythonDialect):
    name = "google-adk"
    framework = FRAMEWORK

    def reading(self, project: Project) -> AdkReading:
        return project.shared(AdkReading)

    def broken_names(self, project: Project, paths: Collection[str]) -> Iterable[str]:
        reading = self.reading(project)
        for site in reading.sites.all:
            if len(set(reading.flow.parents[site])) > 1:
                yield f"{site.name} is among the sub_agents of two agents, which ADK refuses."

    def reference(self, project: Project, agent: Declaration) -> str | None:
        reading = self.reading(project)
        site = reading.site[agent.key]
        if site.variable == "root_agent" and not reading.flow.callers[site]:
            return agent.file  # ADK's own commands look for this name.
        needed = reading.state.dependant([site])
        return super().reference(project, agent) or (needed[0].call.path if needed else None)

    def tools_are_optional(self, project: Project, site: AgentSite) -> bool:
        return is_llm(site)

    def route_plan(self, project: Project, source: AgentSite, target: AgentSite) -> DeferredEdit | None:
        return wiring.plan_route(self.reading(project), source, target)

    def redirection(
        self, project: Project, source: AgentSite, link: RouteElement, target: AgentSite
    ) -> list[Splice] | None:
        reading = self.reading(project)
        # A child may take the place of its own parent, which is being removed.
        adopted = any(parent.key != link.route.target for parent in reading.flow.parents[target])
        return None if adopted and link.holder.key == SUB_AGENTS else retarget_route(reading, link, target)

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        reading = self.reading(project)
        site = reading.site[neighbour.key]
        key = wiring.route_key(reading, site)
        # ADK keeps the name "user" for the person.
        return name != "user" and key is not None and creation.can_add_beside(reading, site, key)

    def share_output(
        self, project: Project, producer: Declaration, consumer: Declaration, text: Instruction, fields: Sequence[Field]
    ) -> Patch:
        reading = self.reading(project)
        ends = reading.site[producer.key], reading.site[consumer.key]
        return project.spliced(sharing.share_through_state(reading, *ends, text, fields))

    def insert_step(self, project: Project, sequence: Declaration, new: Declaration, before: Declaration) -> Patch:
        reading = self.reading(project)
        return project.spliced(wiring.insert_step(reading, *(reading.site[a.key] for a in (sequence, new, before))))

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        # An input schema binds only an agent that is called as a tool, so inputs are stated in prose.
        return super().add_agent(project, neighbour, replace(agent, inputs=()))


DIALECT = GoogleAdk()
