"""ADK's agents, with the session state among their contracts."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import cached_property

from ...declaration import Claim, Declaration, Field, NewAgent, Part, Route, Side
from ...instruction import Piece
from ...project import Project
from ...python.agents.delegation import delegations
from ...python.agents.reading import Reading
from ...python.agents.routes import AttributeWrite, RouteElement
from ...python.analysis.module import FUNCTIONS
from ...python.analysis.program import sole_return
from ...python.analysis.sites import AgentSite
from ...python.framework import Framework, ToolStyle
from . import template
from .flow import SUB_AGENTS, Flow, is_llm
from .state import OUTPUT_KEY, SessionState

_MODULES = {
    "Agent": "llm_agent",
    "LlmAgent": "llm_agent",
    "BaseAgent": "base_agent",
    "LoopAgent": "loop_agent",
    "ParallelAgent": "parallel_agent",
    "RemoteA2aAgent": "remote_a2a_agent",
    "SequentialAgent": "sequential_agent",
}
AGENT_TOOL = "google.adk.tools.agent_tool.AgentTool"

FRAMEWORK = Framework(
    constructors=frozenset(
        {
            *("google.adk.Agent", "google.adk.Workflow", "google.adk.workflow.Workflow"),
            *(f"google.adk.agents.{name}" for name in _MODULES),
            *(f"google.adk.agents.{module}.{name}" for name, module in _MODULES.items()),
        }
    ),
    instruction_keys=("instruction", "static_instruction", "global_instruction"),
    description_key="description",
    output_key="output_schema",
    input_key="input_schema",
    label_keys=(OUTPUT_KEY,),
    copied_keys=("generate_content_config",),
    tool_style=ToolStyle(frozenset(f"google.adk.tools.{module}FunctionTool" for module in ("", "function_tool."))),
    route_key=SUB_AGENTS,
    route_wrappers={AGENT_TOOL: "agent", "google.adk.tools.AgentTool": "agent"},
    run_methods=("run_async",),
    copy_methods=("clone",),
    prompt_helpers=frozenset({"google.adk.utils.instructions_utils.inject_session_state"}),
)


class AdkReading(Reading):
    def __init__(self, project: Project) -> None:
        super().__init__(project, FRAMEWORK)
        for site, lists in self.lists.items():
            lists.links += [*delegations(self.sites, lists), *self._nodes(site)]
        self.flow = Flow(self.lists)

    @cached_property
    def state(self) -> SessionState:
        return SessionState(self.program, self.flow, {site: self.text_of(site) for site in self.sites.all})

    def fills_state(self, site: AgentSite) -> bool:
        """Whether ADK fills the agent's placeholders from the session state.

        ADK leaves alone a static instruction, and the result of a function that does not ask for
        the state.
        """
        prompt = self.program.expression(self.prompt(site))
        if prompt and isinstance(prompt.node, FUNCTIONS):
            returned = self.program.expression(sole_return(prompt))
            return returned is not None and self.program.callee(returned) in FRAMEWORK.prompt_helpers
        return self.instruction_key(site) != "static_instruction"

    def templated(self, site: AgentSite, pieces: list[Piece]) -> list[Piece]:
        return template.templated(pieces) if self.fills_state(site) else pieces

    def escaped(self, text: str) -> str:
        return template.escaped(text)

    def examples(self, neighbour: AgentSite) -> list[AgentSite]:
        """The agents to model a new one on. A workflow has no model, so its steps serve instead."""
        if is_llm(neighbour):
            return [neighbour]
        steps = filter(is_llm, self.flow.below(neighbour))
        return sorted(steps, key=lambda step: step.call.path != neighbour.call.path)

    def new_arguments(self, like: AgentSite, agent: NewAgent, arguments: dict[str, str]) -> dict[str, str]:
        key = self.instruction_key(like)
        arguments = {"instruction" if name == key else name: value for name, value in arguments.items()}
        if OUTPUT_KEY in like.arguments:
            quote = arguments["name"][0] if "name" in arguments else '"'
            arguments[OUTPUT_KEY] = quote + self.free_key(f"{agent.name}_output") + quote
        return arguments

    def free_key(self, *wanted: str) -> str:
        taken = set(self.state.writes.values())
        numbered = (f"{wanted[-1]}_{number}" for number in range(2, len(taken) + 3))
        return next(key for key in (*wanted, *numbered) if key not in taken and key.isidentifier())

    def declaration(self, site: AgentSite, dialect: str) -> Declaration:
        found, state = super().declaration(site, dialect), self.state
        keys: dict[Side, list[str | None]] = {
            "inputs": [key.text for key in state.reads[site].values()],
            "outputs": [state.writes[site]],
        }
        contracts = {
            side: replace(own, fields=(*own.fields, *(Field(key) for key in dict.fromkeys(keys[side]) if key)))
            for side, own in found.contracts.items()
        }
        passed = site.arguments.get(OUTPUT_KEY)
        plain = passed and isinstance(passed.node, ast.Constant) and isinstance(passed.parent.node, ast.keyword)
        others = {key for other, key in state.writes.items() if other is not site}
        modelless = not is_llm(site) and found.instruction is None
        return replace(
            found,
            claims=(*found.claims, *([Claim(Part.FIELDS, passed.parent.span)] if passed and plain else [])),
            reason="It has no model of its own, and so no instruction." if modelless else found.reason,
            contracts=contracts,
            routes=tuple(map(self._guarded, found.routes)),
            follows=tuple(dict.fromkeys(step.key for step in self.flow.follows[site])),
            supplied=frozenset(name for name, key in state.reads[site].items() if key.text in others),
            unmet=tuple(state.unmet(site)),
        )

    def _guarded(self, route: Route) -> Route:
        target = self.site.get(route.target or "")
        needed = self.state.dependant(self.flow.below(target)) if target and not route.fixed else None
        return (
            replace(route, fixed=f"{needed[0].name} would fail without the state key {needed[1]}.") if needed else route
        )

    def _nodes(self, site: AgentSite) -> list[RouteElement]:
        """The agents in the edges of a graph workflow."""
        edges = self.program.expression(site.arguments.get("edges"))
        if edges is None:
            return []
        holder, fixed = AttributeWrite("edges", "argument", edges), f"It is a node of the graph at {edges.where}."
        named = (edges.at(node) for node in ast.walk(edges.node) if isinstance(node, ast.Name | ast.Attribute))
        return [
            RouteElement(Route(target.name, target.key, ref.span, fixed=fixed), holder, ref, ref, None)
            for ref in named
            if (target := self.sites.of(ref))
        ]
