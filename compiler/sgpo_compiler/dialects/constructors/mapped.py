"""One table of `[[harness.constructors]]` as a Python framework. Routes may lead from one table to another."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ...declaration import Declaration, NewAgent, Route
from ...files import Patch
from ...formats.templates import escaped, shared_syntax, templated
from ...instruction import Piece
from ...project import Project
from ...python.agents.reading import Reading
from ...python.analysis import syntax
from ...python.analysis.module import DEFINITIONS
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite, AgentSites
from ...python.dialect import PythonDialect
from ...python.framework import Framework, ToolStyle
from ...python.prompts.follow import NotFollowed
from ...settings import Constructor, TemplateSyntax
from .signature import ConfiguredProgram, Signature, signature

NAME = "constructors"


class _ConfiguredSites(AgentSites):
    def __init__(self, program: ConfiguredProgram, framework: Framework, files: list[Ref]) -> None:
        self._files = files
        self.peers: list[_ConfiguredSites] = [self]
        super().__init__(program, framework)

    def _roots(self) -> list[Ref]:
        # A file that defines the class, or takes a method from it, need not import its name.
        roots = {root.path: root for root in (*super()._roots(), *self._files)}
        return [roots[path] for path in sorted(roots) if self.program.project.settings.searches(path)]

    def of(self, ref: Ref | None, depth: int = 0) -> AgentSite | None:
        peers = self.peers if depth == 0 else [self]
        return next(filter(None, (AgentSites.of(peer, ref, depth) for peer in peers)), None)

    def holds_agent(self, ref: Ref) -> bool:
        return any(AgentSites.holds_agent(peer, ref) for peer in self.peers)


class _ConfiguredReading(Reading):
    def __init__(self, sites: AgentSites, syntax: TemplateSyntax) -> None:
        super().__init__(sites.program.project, sites.framework, sites)
        # One class treats every instruction alike, also one that has no placeholder to show for it.
        self._syntax = shared_syntax(list(self._texts())) if syntax == "auto" else syntax

    def _texts(self) -> Iterator[str]:
        for prompt in filter(None, map(self.prompt, self.sites.all)):
            with suppress(NotFollowed):
                yield from (piece.text for piece in self.follower().instruction(prompt) if not piece.slots)

    def templated(self, site: AgentSite, pieces: list[Piece]) -> list[Piece]:
        return [templated(piece, self._syntax) if piece.write else piece for piece in pieces]

    def escaped(self, text: str) -> str:
        return escaped(text, self._syntax)


class TableDialect(PythonDialect):
    """The dialect for one table of `[[harness.constructors]]`."""

    name = NAME

    def __init__(self, project: Project, table: Constructor) -> None:
        self.table = table
        program = ConfiguredProgram(project, table.callables)
        names = "|".join(name.rpartition(".")[2] for name in table.callables)
        mention = re.compile(rf"\b(?:{names})\b")
        paths = (path for path in project.paths(".py") if mention.search(project.text(path)))
        files = list(filter(None, map(program.sources.module, paths)))
        defined = (root.at(node) for root in files for node in root.module.parent if isinstance(node, DEFINITIONS))
        definition = next(filter(program.configured, defined), None)
        known = signature(program, definition) if definition else Signature()
        self.sites = _ConfiguredSites(program, _framework(table, table.positional or known.positional), files)
        passed = [list(site.arguments) for site in self.sites.all]
        # Without a definition to read, what every agent passes is taken to be required.
        common = [key for key in passed[0] if all(key in keys for keys in passed)] if passed else []
        self.required = known.required if definition else tuple(common)
        framework = self.sites.framework
        own = (table.name, table.description, table.routes, table.input_type, table.output_type, *table.instruction)
        self.framework = self.sites.framework = replace(
            framework,
            name_key=framework.name_key if any(table.name in keys for keys in passed) else None,
            copied_keys=tuple(key for key in self.required if key not in (*own, *table.model)),
        )
        self._reading: Reading | None = None

    def reading(self, project: Project) -> Reading:
        if self._reading is None:
            self._reading = _ConfiguredReading(self.sites, self.table.syntax)
        return self._reading

    def read(self, project: Project) -> Iterable[Declaration]:
        """The agents of every table, since removing one must know all that may share its text."""
        return project.shared(declarations)

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        table, reading = self.table, self.reading(project)
        site = reading.site[neighbour.key]
        # The configured name need not be one that can be imported, so the neighbour's own spelling must serve.
        spelled = site.direct and reading.constructor(site) is not None
        unknown = {table.routes, table.input_type, table.output_type, "**"} & set(self.required)
        return spelled and not unknown and super().can_add_agent(project, neighbour, name)

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        if not agent.description and self.table.description in self.required:
            agent = replace(agent, description=agent.summary)
        return super().add_agent(project, neighbour, agent)

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        reading = self.reading(project)
        link = next((link for link in reading.lists[reading.site[source.key]].links if link.route == old), None)
        listed = link.holder.value if link and link.holder.kind == "argument" else None
        if listed and not new and self.table.routes in self.required and len(syntax.items_of(listed)) == 1:
            # The keyword would go with its last route, and this class cannot do without it.
            return project.spliced([(listed.span, "[]")]) if isinstance(listed.node, ast.List) else {}
        return super().reroute(project, source, old, new)


def _framework(table: Constructor, positional: tuple[str, ...]) -> Framework:
    named = {*table.instruction, table.description, table.routes, table.input_type, table.output_type}
    return Framework(
        constructors=frozenset(table.callables),
        instruction_keys=table.instruction,
        positional=positional,
        name_key=None if table.name in named else table.name,
        description_key=table.description,
        output_key=table.output_type,
        input_key=table.input_type,
        model_keys=tuple(key for key in table.model if key not in named),
        tools_key=None if table.tools in named else table.tools,
        tool_style=ToolStyle(defines=False),
        route_key=table.routes,
    )


def table_dialects(project: Project) -> list[TableDialect]:
    found = [TableDialect(project, table) for table in project.settings.constructors]
    for mapped in found:
        mapped.sites.peers = [mapped.sites, *(other.sites for other in found if other is not mapped)]
    readings = [mapped.reading(project) for mapped in found]
    for reading in readings:
        for other in readings:
            reading.site = other.site | reading.site
            reading.lists = other.lists | reading.lists
    return found


def declarations(project: Project) -> list[Declaration]:
    found = project.shared(table_dialects)
    return [mapped.reading(project).declaration(site, NAME) for mapped in found for site in mapped.sites.all]
