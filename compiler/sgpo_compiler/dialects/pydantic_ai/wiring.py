"""Writing Pydantic AI's routes, each of which is a tool that runs another agent."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from ...names import normalize_name
from ...project import Span, Splice
from ...python.agents.routes import RouteElement
from ...python.agents.wiring import DeferredEdit, retarget_route, swap_imports
from ...python.analysis.constants import constant
from ...python.analysis.imports import Spelling, free_name, spell_agent, spell_installed
from ...python.analysis.module import DEFINITIONS
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ...python.analysis.statements import below
from .reading import PydanticReading
from .tools import RUN_CONTEXT, tool_source

_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n){0,2}")


def takes_tools(reading: PydanticReading, site: AgentSite) -> bool:
    """Whether a decorator below the agent can name it, and would apply to it alone."""
    return site.variable is not None and not reading.project.settings.protects_file(site.call.path)


def plan_route(reading: PydanticReading, source: AgentSite, target: AgentSite) -> DeferredEdit | None:
    """Plan a new delegating tool, below the source's last one or below a target that is made later."""
    own = source.call.statement
    block = own.module.block(own.node)
    later = [target.call.statement, *(function for _, function in reading.functions[source])]
    anchor = max([own, *(ref for ref in later if ref.path == own.path and ref.node in block)], key=lambda r: r.span.end)
    if not takes_tools(reading, source) or anchor.lines is None or _is_run_before(reading, source, anchor):
        return None
    tool = _tool(reading, source, target, anchor)
    if tool is None:
        return None
    module = anchor.module
    gap = 2 if source.is_global else 1
    if isinstance(anchor.node, DEFINITIONS) and anchor.lines.end < len(module.text):
        # No wider than the gap that is there, which is the one that a removal keeps.
        blank = _BLANK_LINES.match(module.text, anchor.lines.end)
        gap = min(gap, blank[0].count("\n")) if blank else gap
    write, agent, context = tool
    name = free_name(module, _tool_name(target))
    return lambda: [*context.splices(), *agent.splices(), below(anchor, module.newline * gap + write(name))]


def redirect_tool(
    reading: PydanticReading, source: AgentSite, link: RouteElement, target: AgentSite
) -> list[Splice] | None:
    """Point a delegating tool at another agent.

    One that sgpo wrote is written anew, so that its name stays true.
    """
    function, old = link.element, reading.site[link.route.target or ""]
    passes_deps = link.agent.parent.parent.argument("deps") is not None
    if reading.needs_deps(target) and not (passes_deps and _deps(reading, source, target)):
        return None
    before, after = (_tool(reading, source, end, function, passes_deps) for end in (old, target))
    lines = function.lines
    if before and after and lines:
        span = Span(lines.file, lines.start, function.span.end)
        if reading.project.source(span) == before[0](_tool_name(old)):
            written = after[0](free_name(function.module, _tool_name(target)))
            return [*swap_imports(reading, link.agent, after[1]), (span, written)]
    return retarget_route(reading, link, target)


def _tool(
    reading: PydanticReading, source: AgentSite, target: AgentSite, at: Ref, passes_deps: bool = False
) -> tuple[Callable[[str], str], Spelling, Spelling] | None:
    """The tool's source for a given name, and how it spells the target and the type of its context."""
    caller, agent = (spell_agent(reading.program, site, at, following=True) for site in (source, target))
    passes_deps = passes_deps or reading.needs_deps(target)
    deps = _deps(reading, source, target)
    if caller is None or agent is None or (passes_deps and deps is None):
        return None
    context = spell_installed(reading.program, RUN_CONTEXT, at) if passes_deps else Spelling("")
    typed = f"{context.text}[{deps}]" if passes_deps else None
    output = "data" if reading.uses_old_api(source) else "output"
    ends = caller.text, agent.text
    return lambda name: tool_source(at, name, _purpose(reading, target), ends, typed, output), agent, context


def _deps(reading: PydanticReading, source: AgentSite, target: AgentSite) -> str | None:
    """The type of the dependencies that both agents take, as the source spells it."""
    mine, theirs = (site.arguments.get("deps_type") for site in (source, target))
    if mine is None or theirs is None or mine.path != source.call.path or not re.fullmatch(r"[\w.]+", mine.source):
        return None
    first, second = (getattr(found, "place", found) for found in map(reading.program.value, (mine, theirs)))
    return mine.source if first is not None and first == second else None


def _is_run_before(reading: PydanticReading, source: AgentSite, anchor: Ref) -> bool:
    """Whether a script runs the agent above `anchor`, where a tool that is added later would come too late."""
    module = anchor.module
    uses = (use for use in module.uses.get(source.variable or "", ()) if module.scope(use) is module.scope(anchor.node))
    return any(
        module.start(use) < anchor.span.end
        and isinstance(parent := module.parent[use], ast.Attribute)
        and parent.attr in reading.framework.run_methods
        for use in uses
    )


def _tool_name(target: AgentSite) -> str:
    return f"ask_{normalize_name(target.name)}"


def _purpose(reading: PydanticReading, target: AgentSite) -> str:
    """What the calling model is told about the tool: the target's description, or how its instruction opens."""
    described = constant(reading.program, target.arguments.get("description"))
    instruction = reading.text_of(target)
    opening = re.split(r"(?<=[.!?])\s|\n\s*\n", instruction.text.strip())[0] if instruction else ""
    said = " ".join((described or opening).split())
    if not said or len(said) > 200:
        return f"Hand a request to {target.name}."
    return f"Hand a request to {target.name}{':' if described else ', which is told:'} {said}"
