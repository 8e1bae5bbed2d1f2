"""Reading deep agents. A subagent may be a dict, changed by key or written inside its parent's list."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from ...declaration import Claim, Declaration, Part, Route
from ...formats.yaml_entries import YamlEntry
from ...instruction import Instruction
from ...project import Project
from ...python.agents.reading import Reading
from ...python.agents.routes import RouteElement
from ...python.analysis.profiles import Profile, profile_in
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ..constructors.signature import ConfiguredProgram
from .sites import FRAMEWORK, GRAPH_KEYS, DeepSites
from .stored import loop_fills_list


class DeepReading(Reading):
    sites: DeepSites

    def __init__(self, project: Project) -> None:
        # Many projects keep a copy of the library in the repository, where it is no installed package.
        program = ConfiguredProgram(project, sorted(FRAMEWORK.constructors))
        super().__init__(project, FRAMEWORK, DeepSites(program))

    def inline_link(self, site: AgentSite) -> RouteElement | None:
        """The route in which the subagent is written, if it can be taken out of that list."""
        links = (link for lists in self.lists.values() for link in lists.links if link.element.node is site.call.node)
        return next((link for link in links if _is_listed(link)), None) if site.direct else None

    def profile(self, site: AgentSite) -> Profile | None:
        """The list in a data file that picks the agent's tools, also for a subagent that a loop builds."""
        stored = self.sites.stored.get(site)
        if stored is None:
            return super().profile(site)

        def locate(names: Ref) -> YamlEntry | None:
            match names.node:
                case (
                    ast.Subscript(value=ast.Name(), slice=ast.Constant(value="tools"))
                    | ast.Call(func=ast.Attribute(value=ast.Name(), attr="get"), args=[ast.Constant("tools"), *_])
                ):
                    return YamlEntry(self.project, stored.piece.span.file, (*stored.keys, "tools"))
            return None

        choices = (stored.loop.at(node) for node in ast.walk(stored.loop.node) if isinstance(node, ast.ListComp))
        return next(filter(None, (profile_in(self.program, choice, locate) for choice in choices)), None)

    def declaration(self, site: AgentSite, dialect: str) -> Declaration:
        agent = super().declaration(site, dialect)
        if stored := self.sites.stored.get(site):
            claims = (*agent.claims, Claim(Part.INSTRUCTION, stored.piece.span))
            return replace(agent, instruction=Instruction((stored.piece,)), reason=None, claims=claims)
        looped = {other.key for other in self.sites.stored}
        links = [link for link in self.lists[site].links if link.route.target not in looped]
        inline = [link for link in links if (to := self.site.get(link.route.target or "")) and self.inline_link(to)]
        written = (link.element for link in links if self.sites.holds_agent(link.element))
        return replace(
            agent,
            claims=(*agent.claims, *(Claim(Part.NESTED, element.span) for element in written)),
            routes=(*(replace(link.route, holds_target=link in inline) for link in links), *self._loaded(site)),
            tools=tuple(tool.strip("'") for tool in agent.tools),
            reason=self._built_elsewhere(site) or self._changed_later(site) or agent.reason,
        )

    def _loaded(self, site: AgentSite) -> Iterator[Route]:
        listed = site.arguments.get("subagents")
        for other, stored in self.sites.stored.items():
            if listed and loop_fills_list(self.program, stored.loop, listed):
                yield Route(other.name, other.key, listed.span, fixed=f"It is set up by code at {stored.loop.where}.")

    def _built_elsewhere(self, site: AgentSite) -> str | None:
        graph = next((site.arguments[key] for key in GRAPH_KEYS if key in site.arguments), None)
        if graph is None:
            return None
        return f"It runs a graph that is built elsewhere ({graph.where}). Edit that graph's agents."

    def _changed_later(self, site: AgentSite) -> str | None:
        key = self.instruction_key(site)
        for use in self.program.references(site.target) if site.target and site.variable else ():
            match use.parent.node:
                case ast.Subscript(slice=ast.Constant(value=name), ctx=ast.Store()):
                    augmented = isinstance(use.parent.parent.node, ast.AugAssign)
                    overwrites = name == key and not augmented
                case ast.Attribute(attr="update") | ast.AugAssign(target=use.node):
                    overwrites = key in use.statement.source
                case _:
                    overwrites = False
            if overwrites:
                return f"Its {key} is overwritten at {use.where}, so an edit would do nothing. Set it in one place."
        return None


def _is_listed(link: RouteElement) -> bool:
    return link.holder.editable and link.element.parent.node is link.holder.value.node
