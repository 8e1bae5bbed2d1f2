"""Writing ADK's routes. An agent has one parent at most, so any further caller uses it as a tool."""

from __future__ import annotations

import ast

from ...errors import refusal
from ...project import Span, Splice
from ...python.agents.wiring import DeferredEdit, plan_list_entry, route_list, takes_routes
from ...python.analysis.imports import Spelling, spell_agent, spell_installed
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from .flow import SUB_AGENTS, is_llm, is_workflow
from .reading import AGENT_TOOL, FRAMEWORK, AdkReading


def route_key(reading: AdkReading, source: AgentSite) -> str | None:
    """The list that a new child goes into: the source's tools if all its routes are there."""
    keys = {link.holder.key for link in reading.lists[source].links}
    if is_llm(source) and keys == {"tools"} and takes_routes(reading, source, "tools"):
        return "tools"
    return SUB_AGENTS if is_llm(source) or is_workflow(source) else None


def plan_route(reading: AdkReading, source: AgentSite, target: AgentSite) -> DeferredEdit | None:
    key = route_key(reading, source)
    if key and reading.flow.parents[target]:
        key = "tools" if is_llm(source) else None
    if key is None or not takes_routes(reading, source, key) or source in reading.flow.below(target):
        return None
    # Started from elsewhere, an agent could run ahead of the step whose output it must have.
    if not _has_state(reading, source, target, key):
        return None

    def as_tool(agent: Spelling, at: Ref) -> Spelling:
        calls = (link.element for link in reading.lists[source].links if link.element.path == at.path)
        like = next((call for call in calls if reading.program.callee(call) in FRAMEWORK.route_wrappers), None)
        tool, keyword = spell_installed(reading.program, AGENT_TOOL, at, FRAMEWORK.route_wrappers), "agent="
        if like and isinstance(like.node, ast.Call):
            tool, keyword = Spelling(like.at(like.node.func).source), "" if like.node.args else keyword
        # Of two imports at one place, the first here ends up above.
        return Spelling(f"{tool.text}({keyword}{agent.text})", lambda: [*tool.splices(), *agent.splices()])

    return plan_list_entry(reading, source, target, key, as_tool if key == "tools" else None)


def _has_state(reading: AdkReading, source: AgentSite, target: AgentSite, key: str) -> bool:
    flow, state = reading.flow, reading.state
    started = flow.below(target)
    required = {found.text for site in started for found in state.reads[site].values() if not found.optional}
    writers = (site for site, written in state.writes.items() if written in required and site not in started)
    return all(
        flow.precedes(writer, source) or (key == SUB_AGENTS and writer in flow.below(source))
        for writer in writers
        if flow.precedes(writer, target)
    )


def insert_step(reading: AdkReading, sequence: AgentSite, new: AgentSite, before: AgentSite) -> list[Splice]:
    """Insert `new` as the step ahead of `before`."""
    holder = route_list(reading, sequence)
    step = next(link.element for link in reading.lists[sequence].links if link.route.target == before.key)
    spelled = spell_agent(reading.program, new, step)
    if holder is None or spelled is None or step.parent.node is not holder.value.node:
        raise refusal("not-editable", f"The steps at {step.where} are put together by code. List them in one place.")
    module, start = step.module, step.grouped.start
    if module.text[module.line(start)[0] : start].strip():
        return [*spelled.splices(), (Span(step.path, start, start), f"{spelled.text}, ")]
    # The comments above a step are about that step.
    line = module.line(start)[0]
    while module.text[module.line(line - 1)[0] : line].lstrip().startswith("#"):
        line = module.line(line - 1)[0]
    return [*spelled.splices(), (Span(step.path, line, line), f"{module.indent(start)}{spelled.text},{module.newline}")]
