"""Pydantic AI's agents, with the prompts and tools that decorators give them."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...declaration import NewAgent, Route
from ...project import Project
from ...python.agents.delegation import FUNCTION, agents_run_by, delegations
from ...python.agents.reading import Reading
from ...python.agents.routes import AttributeWrite, RouteElement
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ...python.analysis.sources import stem
from ...python.framework import Framework, ToolStyle
from ...python.prompts.follow import Follower, NotFollowed
from .tools import RUN_CONTEXT, detail, only_delegates

FRAMEWORK = Framework(
    constructors=frozenset({"pydantic_ai.Agent", "pydantic_ai.agent.Agent"}),
    positional=("model",),
    instruction_keys=("system_prompt", "instructions"),
    description_key="description",
    output_key="output_type",
    renamed={"result_type": "output_type"},
    copied_keys=("model_settings", "deps_type"),
    tool_style=ToolStyle(frozenset({"pydantic_ai.Tool", "pydantic_ai.tools.Tool"})),
    run_methods=("run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter"),
    harmless=frozenset({RUN_CONTEXT}),
)
_TOOLS = ("tool", "tool_plain")
_DECORATORS = (*_TOOLS, *FRAMEWORK.instruction_keys)
_EARLY = re.compile(r"\bresult_type\s*=|result\.data\b")


class PydanticReading(Reading):
    def __init__(self, project: Project) -> None:
        super().__init__(project, FRAMEWORK)
        self.functions: defaultdict[AgentSite, list[tuple[str, Ref]]] = defaultdict(list)
        """What each agent's decorators are applied to, with the decorator's name."""
        for site, decorator, function in self._decorated() if self.site else ():
            self.functions[site].append((decorator, function))
        for site, lists in self.lists.items():
            for function in (function for decorator, function in self.functions[site] if decorator in _TOOLS):
                holder = AttributeWrite("tools", "item", function, function)
                if link := self._link(holder):
                    lists.holders.append(link.holder)
                    lists.links.append(link)
                else:
                    lists.others.append((holder, function))
            lists.links += delegations(self.sites, lists)

    def prompt(self, site: AgentSite) -> Ref | None:
        """The first of the agent's prompts that can be followed to its text."""
        prompts = list(self._prompts(site))
        return next(filter(self._is_followed, prompts), prompts[0] if prompts else None)

    def follower(self) -> Follower:
        return Follower(self.program, separator="\n\n")

    def constructor(self, like: AgentSite) -> Ref | None:
        """The neighbour's constructor without its type arguments, which name the neighbour's own output."""
        found = super().constructor(like)
        return found.at(found.node.value) if found and isinstance(found.node, ast.Subscript) else found

    def new_arguments(self, like: AgentSite, agent: NewAgent, arguments: dict[str, str]) -> dict[str, str]:
        """Keep only the arguments that the user's version is known to take.

        The model goes first, as it may be passed by position.
        """
        early = {"output_type": "result_type"} if self.uses_old_api(like) else {}
        known = [key for key in arguments if key != "description" or key in like.arguments]
        return {early.get(key, key): arguments[key] for key in sorted(known, key=lambda key: key != "model")}

    def uses_old_api(self, site: AgentSite) -> bool:
        """Whether the file is written for a version in which outputs were called results and data."""
        return _EARLY.search(site.call.module.text) is not None

    def needs_deps(self, site: AgentSite) -> bool:
        """Whether the agent has a type of dependencies and any function that could be handed them."""
        given = site.arguments.keys() & {"tools", "toolsets", "capabilities", "**"}
        dynamic = isinstance(getattr(self.program.expression(self.prompt(site)), "node", None), FUNCTION | ast.Lambda)
        takers = (decorator != "tool_plain" for decorator, _ in self.functions[site])
        return "deps_type" in site.arguments and (bool(given) or dynamic or any(takers))

    def _prompts(self, site: AgentSite) -> Iterator[Ref]:
        for passed in filter(None, map(site.arguments.get, FRAMEWORK.instruction_keys)):
            yield passed
            if listed := self.program.expression(passed):
                parts = getattr(listed.node, "elts", [])
                # Text that is written in place is the agent's own, whereas a constant may be everyone's.
                yield from map(
                    listed.at, sorted(parts, key=lambda part: not isinstance(part, ast.Constant | ast.JoinedStr))
                )
        yield from (function for decorator, function in self.functions[site] if decorator not in _TOOLS)

    def _is_followed(self, prompt: Ref) -> bool:
        try:
            return any(piece.write and piece.text.strip() for piece in self.follower().instruction(prompt))
        except NotFollowed:
            return False

    def _decorated(self) -> Iterator[tuple[AgentSite, str, Ref]]:
        sources, sites = self.program.sources, self.sites.all
        words = {word for site in sites for word in (site.variable or "", stem(site.call.path))}
        importers = sources.importing(words, holding=[f".{name}" for name in _DECORATORS])
        paths = sorted({*(site.call.path for site in sites), *importers})
        for root in filter(None, map(sources.module, paths)):
            if self.project.settings.is_test(root.path):
                continue
            nodes = (node for name in _DECORATORS for node in root.module.attributes.get(name, ()))
            for node in sorted(nodes, key=root.module.start):
                function = self._applied_to(root.at(node))
                if function and (site := self.sites.of(root.at(node.value))):
                    yield site, node.attr, function

    def _applied_to(self, decorator: Ref) -> Ref | None:
        outer = decorator.parent
        if isinstance(outer.node, ast.Call) and outer.node.func is decorator.node:
            if outer.node.args:
                found = self.program.expression(outer.at(outer.node.args[0]))
                return found if found and isinstance(found.node, FUNCTION) else None
            outer = outer.parent
        return outer if isinstance(outer.node, FUNCTION) else None

    def _link(self, holder: AttributeWrite) -> RouteElement | None:
        """The route that a tool is, if it does nothing but hand its request to one agent."""
        function = holder.value
        found = list(agents_run_by(self.sites, function))
        if len(found) != 1 or not function.span.holds(found[0][1].span) or not only_delegates(self.program, function):
            return None
        target, named = found[0]
        route = Route(target.name, target.key, function.extent, detail(function, named))
        return RouteElement(route, replace(holder, editable=True), function, named, None)
