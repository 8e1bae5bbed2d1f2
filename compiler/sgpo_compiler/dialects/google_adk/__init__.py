"""Google's Agent Development Kit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ...declaration import Declaration, Field, NewAgent, Route
from ...files import Patch
from ...instruction import Instruction
from ...project import Project
from ...python import creation
from ...python.dialect import PythonDialect
from ...python.wiring import retargeted, unlinked
from . import sharing, wiring
from .flow import SUB_AGENTS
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

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        reading = self.reading(project)
        return wiring.plan_route(reading, reading.site[source.key], reading.site[target.key]) is not None

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        reading = self.reading(project)
        site = reading.site[neighbour.key]
        key = wiring.route_key(reading, site)
        # ADK keeps the name "user" for the person.
        return name != "user" and key is not None and creation.has_room(reading, site, key)

    def share_output(
        self, project: Project, producer: Declaration, consumer: Declaration, text: Instruction, fields: Sequence[Field]
    ) -> Patch:
        reading = self.reading(project)
        ends = reading.site[producer.key], reading.site[consumer.key]
        return project.spliced(sharing.shared(reading, *ends, text, fields))

    def insert_step(self, project: Project, sequence: Declaration, new: Declaration, before: Declaration) -> Patch:
        reading = self.reading(project)
        return project.spliced(wiring.inserted(reading, *(reading.site[a.key] for a in (sequence, new, before))))

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        reading = self.reading(project)
        site, target = reading.site[source.key], reading.site[new.key] if new else None
        link = next((link for link in reading.lists[site].links if link.route == old), None)
        if link is None:
            plan = wiring.plan_route(reading, site, target) if target else None
            return project.spliced(plan() if plan else [])
        # A child may take the place of its own parent, which is being removed.
        others = (
            [parent for parent in reading.flow.parents[target] if parent.key != link.route.target] if target else []
        )
        moved = retargeted(reading, link, target) if target and not (others and link.holder.key == SUB_AGENTS) else None
        return project.spliced(moved or unlinked(reading, link))

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        # An input schema binds only an agent that is called as a tool, so inputs are stated in prose.
        return super().add_agent(project, neighbour, replace(agent, inputs=()))


DIALECT = GoogleAdk()
