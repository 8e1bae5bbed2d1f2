"""Crews: their tasks in order, the agent of each task, and the tasks that each takes as context."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from ...formats.yaml_entries import YamlEntry
from ...project import Span
from ...python.analysis.module import bound_name
from ...python.analysis.program import Program, sole_return, with_bound_arguments
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite, AgentSites
from ...python.analysis.syntax import items_of
from .options import Options, crew_class, is_decorated, method_around

_TASKS = {"crewai.Task", "crewai.task.Task", "crewai.tasks.conditional_task.ConditionalTask"}
_CREWS = {"crewai.Crew", "crewai.crew.Crew"}


@dataclass(frozen=True)
class CrewDefinition:
    """A decorated method or an assignment that does nothing but make one agent or task."""

    statement: Ref
    name: str

    @property
    def is_method(self) -> bool:
        return isinstance(self.statement.node, ast.FunctionDef)

    def spell(self, name: str = "") -> str:
        """This definition, or a sibling called `name`, as an expression."""
        return f"self.{name or self.name}()" if self.is_method else name or self.name


def definition_of(program: Program, call: Ref, decorator: str) -> CrewDefinition | None:
    method = method_around(program, call, decorator)
    if method and isinstance(method.node, ast.FunctionDef) and method.lines:
        return CrewDefinition(method, method.node.name)
    match call.parent.node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if call.parent.lines:
            return CrewDefinition(call.parent, name) if len(call.module.bindings(name, call.node)) == 1 else None
    return None


@dataclass(eq=False)
class CrewTask:
    options: Options
    definition: CrewDefinition | None
    agent: AgentSite | None = None
    context: list[tuple[Span, CrewTask | None]] | None = None
    """Each mention of another task. None: it names no context, so CrewAI gives it every earlier output."""
    context_is_plain: bool = True
    """Whether the context is absent, or one list that holds nothing but the crew's tasks."""

    @property
    def sources(self) -> list[CrewTask]:
        return [task for _, task in self.context or () if task]

    @property
    def context_entry(self) -> YamlEntry | None:
        return None if "context" in self.options.arguments else self.options.entry("context")


@dataclass(frozen=True)
class TaskLink:
    """The output of one task reaches another."""

    source: CrewTask
    target: CrewTask
    span: Span
    by_context: bool


@dataclass(eq=False)
class Crew:
    call: Ref
    members: list[AgentSite]
    tasks: list[CrewTask] = field(default_factory=list)
    lists: dict[str, Ref] = field(default_factory=dict)
    """The `agents` and `tasks` that are written out, as opposed to collected by `@CrewBase`."""
    is_plain: bool = True
    """Whether the order of its tasks is known in full, and each can be named wherever another is defined."""

    @cached_property
    def links(self) -> list[TaskLink]:
        """The links between tasks of different agents."""
        links = [TaskLink(a, b, b.options.call.span, by_context=False) for a, b in pairwise(self.tasks)]
        links += [TaskLink(a, b, span, by_context=True) for b in self.tasks for span, a in b.context or () if a]
        return [link for link in links if link.source.agent and link.target.agent not in (None, link.source.agent)]

    def tasks_of(self, site: AgentSite) -> list[CrewTask]:
        return [task for task in self.tasks if task.agent is site]


def read_crews(sites: AgentSites) -> Iterator[Crew]:
    program = sites.program
    paths = program.sources.importing(["crewai"], holding=["Crew"]) if sites.all else []
    for root in filter(None, map(program.sources.module, filter(program.project.settings.searches, paths))):
        for node in root.module.calls:
            if any(passed.arg == "tasks" for passed in node.keywords) and program.callee(root.at(node)) in _CREWS:
                yield _CrewReader(sites, root.at(node)).crew()


class _CrewReader:
    def __init__(self, sites: AgentSites, call: Ref) -> None:
        self.sites, self.program, self.call = sites, sites.program, call
        self.owner = crew_class(self.program, call)
        self.lists: dict[str, Ref] = {}
        self.is_plain = "hierarchical" not in getattr(call.argument("process"), "source", "")

    def crew(self) -> Crew:
        found = [self._task(ref) for ref in self._listed("tasks", "task")]
        tasks = [task for task in found if task]
        for task in tasks:
            task.agent = self._agent(task.options)
            self._read_context(task, tasks)
        listed = [self.sites.of(ref) for ref in self._listed("agents", "agent")]
        members = list(dict.fromkeys(filter(None, [*(task.agent for task in tasks), *listed])))
        agents = [definition_of(self.program, member.call, "agent") for member in members]
        at_hand = self._side_by_side(agents) and self._side_by_side([task.definition for task in tasks])
        known = all(found) and all(listed) and all(task.agent and task.context_is_plain for task in tasks)
        once = len({task.options.call.place for task in tasks}) == len(tasks)
        return Crew(self.call, members, tasks, self.lists, self.is_plain and known and once and at_hand)

    def _side_by_side(self, definitions: list[CrewDefinition | None]) -> bool:
        """Whether all are methods of the crew's class, or variables of one block around the crew."""
        homes = {found.statement.parent.place if found else None for found in definitions}
        around = [self.owner.node] if self.owner else self.call.module.ancestors(self.call.node)
        kinds = {found.is_method for found in definitions if found}
        return kinds == {self.owner is not None} and any(homes == {(self.call.path, node)} for node in around)

    def _listed(self, keyword: str, decorator: str) -> list[Ref | None]:
        given = self.call.argument(keyword)
        if given and self.owner and given.source == f"self.{keyword}":
            nodes = getattr(self.owner.node, "body", ())
            defined = [self.owner.at(node) for node in nodes if isinstance(node, ast.FunctionDef)]
            # A second method of the same name takes the place of the first.
            methods = {bound_name(method.node): method for method in defined}
            self.is_plain &= len(methods) == len(defined)
            return [sole_return(method) for method in methods.values() if is_decorated(self.program, method, decorator)]
        found = self.program.result(given)
        if given is None or found is None or not isinstance(found.node, ast.List):
            self.is_plain = False
            return []
        self.lists[keyword] = found
        self.is_plain &= found.node is given.node and all(map(_is_mention, items_of(found)))
        return list(items_of(found))

    def _task(self, ref: Ref | None) -> CrewTask | None:
        call = self.program.result(ref)
        if call is None or not isinstance(call.node, ast.Call) or self.program.callee(call) not in _TASKS:
            return None
        arguments = {passed.arg or "**": call.at(passed.value) for passed in call.node.keywords}
        self.is_plain &= "**" not in arguments
        return CrewTask(Options(self.program, call, arguments), definition_of(self.program, call, "task"))

    def _method(self, name: str) -> Ref | None:
        """What the method returns that a YAML value names."""
        methods = self.owner.module.members(self.owner.node, name) if self.owner else []
        return sole_return(with_bound_arguments(self.call.at(methods[-1]), self.call)) if methods else None

    def _agent(self, options: Options) -> AgentSite | None:
        if "agent" in options.arguments:
            return self.sites.of(options.arguments["agent"])
        entry = options.entry("agent")
        return self.sites.of(self._method(entry.scalar)) if entry else None

    def _read_context(self, task: CrewTask, tasks: list[CrewTask]) -> None:
        def named(ref: Ref | None) -> CrewTask | None:
            call = self.program.result(ref)
            return next((other for other in tasks if call and _same_task(other.options.call, call)), None)

        stores = (self.call.at(node) for node in self.call.module.attributes.get("context", ()))
        later = [ref for ref in stores if named(ref.at(getattr(ref.node, "value", ref.node))) is task]
        assigned = (ref.at(ref.parent.node.value) for ref in later if isinstance(ref.parent.node, ast.Assign))
        given = [task.options.arguments.get("context"), *assigned][-1]
        if given:
            found = self.program.expression(given)
            items = items_of(found) if found and isinstance(found.node, ast.List) else []
            task.context = [(item.span, named(item)) for item in items]
            task.context_is_plain = isinstance(given.node, ast.List) and all(map(_is_mention, items))
        elif entry := task.context_entry:
            task.context = [(item.value, named(self._method(item.scalar))) for item in entry.children]
            task.context_is_plain = entry.node.id == "sequence" and entry.is_plain and entry.lines is not None
        unread = "config" in task.options.arguments and task.options.config is None
        task.context_is_plain &= not later and not unread and len(task.sources) == len(task.context or ())


def _same_task(one: Ref, other: Ref) -> bool:
    """Whether two calls make the same task.

    A factory that takes arguments makes a different task at each of its calls.
    """
    if one.place != other.place:
        return False
    calls = [ref.frame.call for ref in (one, other) if ref.frame and items_of(ref.frame.call)]
    return len({call.place for call in calls}) < 2


def _is_mention(ref: Ref) -> bool:
    match ref.node:
        case ast.Name() | ast.Call(func=ast.Attribute(value=ast.Name(id="self")), args=[], keywords=[]):
            return ref.grouped == ref.span
    return False
