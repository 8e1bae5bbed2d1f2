"""Agents that a tool function runs. Such a tool is a route, though no list of agents declares it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...declaration import Route
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite, AgentSites
from .routes import AgentLists, RouteElement

FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef


def agents_run_by(sites: AgentSites, function: Ref, depth: int = 0) -> Iterator[tuple[AgentSite, Ref]]:
    """Each agent that the function or one of its helpers runs, with the expression that names it."""
    framework, program = sites.framework, sites.program
    for node in (node for statement in getattr(function.node, "body", ()) for node in ast.walk(statement)):
        if not isinstance(node, ast.Call):
            continue
        call, named = function.at(node), None
        if isinstance(node.func, ast.Attribute) and node.func.attr in framework.run_methods:
            named = call.at(node.func.value)
        elif keyword := framework.route_wrappers.get(program.callee(call)):
            named = call.argument(keyword, 0)
        if named and (site := sites.of(named)):
            yield site, named
        elif depth < 2 and (helper := tool_function(sites, call.at(node.func))):
            yield from agents_run_by(sites, helper, depth + 1)


def tool_function(sites: AgentSites, tool: Ref) -> Ref | None:
    """The function behind a tool, which may be wrapped as in `Tool(function)`."""
    found = sites.program.expression(tool)
    if found and isinstance(found.node, ast.Call):
        found = sites.program.expression(found.argument("function", 0) or found.argument("func"))
    return found if found and isinstance(found.node, FUNCTION) else None


def delegations(sites: AgentSites, lists: AgentLists) -> Iterator[RouteElement]:
    """The routes through an agent's tools. They are code, so they are shown and never changed."""
    for holder, tool in lists.others:
        function = tool_function(sites, tool)
        for target, named in dict(agents_run_by(sites, function)).items() if function else ():
            route = Route(target.name, target.key, tool.span, fixed=f"It is set up by code at {named.where}.")
            yield RouteElement(route, holder, tool, named, None)
