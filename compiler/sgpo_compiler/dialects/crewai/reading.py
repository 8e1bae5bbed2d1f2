"""From agents, tasks and crews to declarations."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from ...declaration import Claim, Declaration, Part, Route
from ...instruction import Instruction
from ...project import Project
from ...python.agents.dependencies import code_in, fingerprint, name_clashes
from ...python.agents.reading import Reading
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ...python.analysis.syntax import gaps_of
from ...python.framework import Framework
from ...python.prompts.follow import NotFollowed
from . import outputs
from .crews import Crew, CrewDefinition, CrewTask, definition_of, read_crews
from .options import Options, method_around

_PROSE = ("role", "goal", "backstory", "description", "expected_output")
_WIRING = ("config", "agent", "context")


class CrewReading(Reading):
    def __init__(self, project: Project, framework: Framework) -> None:
        super().__init__(project, framework)
        for site in self.sites.all:
            method = method_around(self.program, site.call, "agent")
            site.name = getattr(method.node, "name", site.name) if method else site.name
        self.options = {site: Options(self.program, site.call, site.arguments) for site in self.sites.all}
        self.crews = list(read_crews(self.sites))

    @cached_property
    def files(self) -> set[str]:
        """The YAML files of the crews."""
        every = [*self.options.values(), *(task.options for crew in self.crews for task in crew.tasks)]
        return {entry.path for options in every for entry in (options.config, *map(options.entry, _PROSE)) if entry}

    def crews_of(self, site: AgentSite) -> list[Crew]:
        return [crew for crew in self.crews if site in crew.members]

    def plain_crew(self, site: AgentSite) -> Crew | None:
        """The agent's crew, if it has just one and sgpo may change how that is wired."""
        crews = self.crews_of(site)
        if len(crews) != 1 or not crews[0].is_plain or any(len(self.crews_of(m)) > 1 for m in crews[0].members):
            return None
        every = [*(self.options[member] for member in crews[0].members), *(task.options for task in crews[0].tasks)]
        paths = {crews[0].call.path, *(options.config.path for options in every if options.config)}
        return None if any(map(self.project.settings.protects_file, paths)) else crews[0]

    def tasks_of(self, site: AgentSite) -> list[CrewTask]:
        return [task for crew in self.crews for task in crew.tasks_of(site)]

    def definition(self, site: AgentSite) -> CrewDefinition | None:
        return definition_of(self.program, site.call, "agent")

    def task_definitions(self, task: CrewTask) -> list[Ref]:
        """The constants and classes behind a task's texts and output."""
        given = (task.options.arguments.get(key) for key in (*_PROSE, *outputs.TYPE_KEYS))
        return [found for ref in given for found in self.definitions(ref)]

    def declaration(self, site: AgentSite, dialect: str) -> Declaration:
        agent, options, crews = super().declaration(site, dialect), self.options[site], self.crews_of(site)
        claims = [*self._holdings(options, self.definition(site)), *agent.claims]
        if options.entry("backstory") or ("config" in site.arguments and "backstory" not in site.arguments):
            overwritten = self._overwritten(site, "backstory")
            try:
                pieces, found = options.text("backstory", Part.INSTRUCTION)
                agent = replace(agent, instruction=Instruction(tuple(pieces)), reason=overwritten)
                claims += found
            except NotFollowed as error:
                agent = replace(agent, instruction=None, reason=str(error))
        models = [entry for key in self.framework.model_keys if (entry := options.entry(key))]
        claims += [Claim(Part.MODEL, lines) for entry in models if (lines := entry.lines)]
        claims += [claim for task in self.tasks_of(site) for claim in self._task_claims(task)]
        claims += [Claim(Part.ROUTES, ref.span) for crew in crews if crew.is_plain for ref in crew.lists.values()]
        tools = options.entry("tools")
        return replace(
            agent,
            group=f"{crews[0].call.path}::{self.crews.index(crews[0])}" if crews else agent.group,
            claims=tuple(dict.fromkeys(claims)),
            description=" ".join(": ".join(filter(None, map(options.shown, ("role", "goal")))).split()),
            contracts={"outputs": outputs.contract(self.tasks_of(site))},
            routes=tuple(self._routes(site)),
            tools=agent.tools or tuple(item.scalar for item in (tools.children if tools else ())),
            model="\n".join(filter(None, [agent.model, *(entry.scalar or entry.source for entry in models)])),
            extras=lambda: self._beyond_prose(site),
        )

    def _routes(self, site: AgentSite) -> Iterator[Route]:
        """One for each agent that gets the output of a task of this one, by however many links."""
        links = [link for crew in self.crews for link in crew.links if link.source.agent is site]
        for target in dict.fromkeys(link.target.agent for link in links if link.target.agent):
            own, fixed = [link for link in links if link.target.agent is target], None
            if not all(link.by_context for link in own):
                fixed = "It follows from the order of the crew's tasks."
            elif self.plain_crew(target) is None:
                fixed = "Its crew is put together in a way that sgpo does not edit."
            yield Route(target.name, target.key, own[0].span, fixed=fixed)

    def _holdings(self, options: Options, definition: CrewDefinition | None) -> Iterator[Claim]:
        yield Claim(Part.DECLARATION, (definition.statement.lines if definition else None) or options.call.span)
        if options.config and (lines := options.config.lines):
            yield Claim(Part.DECLARATION, lines)

    def _task_claims(self, task: CrewTask) -> Iterator[Claim]:
        yield from self._holdings(task.options, task.definition)
        yield from (Claim(Part.DECLARATION, found.lines or found.span) for found in self.task_definitions(task))
        yield from outputs.claims(task)
        if task.context_is_plain:
            yield from (Claim(Part.SPACING, gap) for gap in gaps_of(task.options.call) if gap.start < gap.end)
            if given := task.options.arguments.get("context"):
                yield Claim(Part.ROUTES, given.parent.span)
            elif task.context_entry and (lines := task.context_entry.lines):
                yield Claim(Part.ROUTES, lines)

    def _beyond_prose(self, site: AgentSite) -> Iterator[str]:
        yield from self._code(self.options[site], self.definition(site))
        for task in self.tasks_of(site):
            yield from self._code(task.options, task.definition)
            yield from () if task.context_is_plain else [task.options.call.source]

    def _code(self, options: Options, definition: CrewDefinition | None) -> Iterator[str]:
        yield f"the constructor {self.program.callee(options.call) or options.call.source}"
        if definition is None:
            yield options.call.statement.source
        elif isinstance(node := definition.statement.node, ast.FunctionDef):
            yield from name_clashes(definition.statement)
            yield from map(ast.unparse, filter(None, [*node.decorator_list, node.args, node.returns]))
            yield from (ast.unparse(part) for part in node.body if getattr(part, "value", 0) is not options.call.node)
        else:
            targets = (part for part in ast.walk(node) if isinstance(getattr(part, "ctx", None), ast.Store))
            yield from (cause for target in targets for cause in name_clashes(options.call.at(target)))
        for key, value in options.arguments.items():
            if key in _PROSE:
                parts = (value, *self.definitions(value))
                yield from (code for part in parts for code in code_in(self.program, part, frozenset()))
            elif key in _WIRING:
                calls = (part for part in ast.walk(value.node) if isinstance(part, ast.Call))
                yield from (ast.unparse(call) for call in calls if call.args or call.keywords)
            elif key not in self.framework.model_keys:
                yield f"{key}={fingerprint(self.program, [value, *self.definitions(value)])}"
        for entry in options.config.children if options.config else ():
            if entry.keys[-1] not in (*_PROSE, *_WIRING, *self.framework.model_keys):
                yield entry.source
