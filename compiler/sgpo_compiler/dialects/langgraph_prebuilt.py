"""LangGraph's and LangChain's ready-made agents, and the supervisors that route among them."""

from __future__ import annotations

from collections.abc import Iterable

from ..declaration import Declaration, NewAgent
from ..project import Project
from ..python.dialect import PythonDialect
from ..python.follow import Follower
from ..python.framework import Framework
from ..python.reading import Reading
from ..python.sites import Site
from .langgraph.prompts import PREBUILT, PROMPT_KEYS, PromptFollower
from .langgraph.reading import GraphReading

_SUPERVISORS = ("langgraph_supervisor.create_supervisor", "langgraph_supervisor.supervisor.create_supervisor")


class PrebuiltReading(Reading):
    def follower(self) -> Follower:
        return PromptFollower(self.program)

    def examples(self, neighbour: Site) -> list[Site]:
        """A supervisor's new agent is modelled on those that it has."""
        members = (self.site.get(link.route.target or "") for link in self.lists[neighbour].links)
        return [member for member in members if member and member.origin in PREBUILT]

    def new_arguments(self, like: Site, agent: NewAgent, arguments: dict[str, str]) -> dict[str, str]:
        model = {key: value for key, value in arguments.items() if key == "model"}
        return {**model, "tools": "[]", **arguments}


class LangGraphPrebuilt(PythonDialect):
    name = "langgraph-prebuilt"
    framework = Framework(
        constructors=PREBUILT | frozenset(_SUPERVISORS),
        positional=("model", "tools"),
        positional_of=dict.fromkeys(_SUPERVISORS, ("agents",)),
        instruction_keys=PROMPT_KEYS,
        output_key="response_format",
        route_key="agents",
        copy_methods=("compile", "with_config"),
    )

    def new_reading(self, project: Project) -> Reading:
        return PrebuiltReading(project, self.framework)

    def read(self, project: Project) -> Iterable[Declaration]:
        """An agent that a node runs is listed as that node, unless a supervisor has it too."""
        agents, sites = list(super().read(project)), self.reading(project).site
        routed = {route.target for agent in agents for route in agent.routes}
        absorbed = project.shared(GraphReading).absorbed
        return [agent for agent in agents if agent.key in routed or sites[agent.key].call.span not in absorbed]

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        """Only a supervisor routes, and only to an agent that has a name."""
        supervisor, member = (self.reading(project).site[agent.key] for agent in (source, target))
        fits = supervisor.origin in _SUPERVISORS and member.origin in PREBUILT and "name" in member.arguments
        return fits and super().can_route(project, source, target)

    def can_insert_agent(self, project: Project, after: Declaration, before: Declaration) -> bool:
        return False


DIALECT = LangGraphPrebuilt()
