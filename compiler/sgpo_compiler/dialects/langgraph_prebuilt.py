"""LangGraph's and LangChain's ready-made agents, and the supervisors that route among them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..declaration import Declaration, NewAgent, Route
from ..project import Project
from ..python.agents.reading import Reading
from ..python.analysis.constants import constant
from ..python.analysis.sites import AgentSite
from ..python.dialect import PythonDialect
from ..python.framework import LANGCHAIN_TOOLS, Framework
from ..python.prompts.follow import Follower
from .langgraph.bodies import called_name
from .langgraph.prompts import PREBUILT, PROMPT_KEYS, PromptFollower
from .langgraph.reading import GraphReading

_SUPERVISORS = ("langgraph_supervisor.create_supervisor", "langgraph_supervisor.supervisor.create_supervisor")


class PrebuiltReading(Reading):
    def follower(self) -> Follower:
        return PromptFollower(self.program)

    def declaration(self, site: AgentSite, dialect: str) -> Declaration:
        agent = super().declaration(site, dialect)
        return replace(agent, routes=(*agent.routes, *self._handoffs(site)))

    def _handoffs(self, site: AgentSite) -> Iterator[Route]:
        """The routes of a swarm, which are tools that name their agent."""
        for _, tool in self.lists[site].others:
            made = self.program.expression(tool)
            if made and called_name(made) == "create_handoff_tool":
                name = constant(self.program, made.argument("agent_name", 0))
                named = [other for other in self.sites.all if other.name == name]
                if target := next(
                    (other for other in named if other.call.path == site.call.path), next(iter(named), None)
                ):
                    yield Route(target.name, target.key, tool.span, fixed="It is a handoff tool. Change it by hand.")

    def examples(self, neighbour: AgentSite) -> list[AgentSite]:
        """A supervisor's new agent is modelled on those that it has."""
        members = (self.site.get(link.route.target or "") for link in self.lists[neighbour].links)
        return [member for member in members if member and member.origin in PREBUILT]

    def new_arguments(self, like: AgentSite, agent: NewAgent, arguments: dict[str, str]) -> dict[str, str]:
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
        tool_style=LANGCHAIN_TOOLS,
        route_key="agents",
        copy_methods=("compile", "with_config"),
    )

    def new_reading(self, project: Project) -> Reading:
        return PrebuiltReading(project, self.framework)

    def read(self, project: Project) -> Iterable[Declaration]:
        """The prebuilt agents, except those that are listed as the node that runs them.

        One that a supervisor has is always listed.
        """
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
