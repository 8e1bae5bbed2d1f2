"""Adding an agent, with a task that runs right after the last task of its neighbour."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...declaration import NewAgent
from ...project import Span, Splice
from ...python.analysis import syntax
from ...python.analysis.imports import free_name
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ...python.analysis.statements import above
from ...python.prompts.literals import new_literal
from .context import can_name, context_names, separator, task_name, with_context
from .crews import Crew, CrewDefinition, CrewTask
from .interpolation import escape_inputs, instruction_source
from .options import Options
from .outputs import expected_output
from .reading import CrewReading

_SET_BY_CREWBASE = {"agents", "tasks", "agents_config", "tasks_config", "load_yaml", "base_directory"}


@dataclass(frozen=True)
class InsertionPoint:
    """Where in a crew a new agent's task would go."""

    crew: Crew
    anchor: CrewTask
    following: CrewTask | None
    takers: list[CrewTask]
    """The next agent's tasks that have tasks of the neighbour as context. The new task stands in for those."""
    displaced: list[CrewTask]
    """Those tasks of the neighbour, which become the context of the new task."""
    below: Ref
    """The statement below the anchor's definition."""


def insertion_point_after(reading: CrewReading, site: AgentSite) -> InsertionPoint | None:
    crew = reading.plain_crew(site)
    if crew is None or not crew.tasks_of(site):
        return None
    anchor = crew.tasks_of(site)[-1]
    assert anchor.definition is not None
    statement = anchor.definition.statement
    siblings = statement.module.block(statement.node)
    below = [node for node in siblings if statement.module.start(node) > statement.span.start]
    following = next(iter(crew.tasks[crew.tasks.index(anchor) + 1 :]), None)
    configs = [options for options in (reading.options[site], anchor.options) if "config" in options.arguments]
    if not below or not all(map(_is_keyed, configs)) or not _can_copy(reading, site):
        return None
    links = [link for link in crew.links if following and link.source.agent is site]
    links = [link for link in links if following and link.target.agent is following.agent]
    takers = list(dict.fromkeys(link.target for link in links if link.by_context))
    displaced = [task for task in takers[0].sources if task.agent is site] if takers else []
    # The route between the two agents must go, and removing the new agent must be able to bring it back as it was.
    if any(not link.by_context and link.source is not anchor for link in links):
        return None
    if not all(_takes_just(taker, site, displaced) and _follows(crew, taker, anchor) for taker in takers):
        return None
    return InsertionPoint(crew, anchor, following, takers, displaced, statement.at(below[0]))


def _takes_just(task: CrewTask, site: AgentSite, displaced: list[CrewTask]) -> bool:
    """Whether the tasks of `site` in the context are `displaced`, side by side."""
    indexes = [index for index, source in enumerate(task.sources) if source.agent is site]
    return task.sources[indexes[0] : indexes[-1] + 1] == displaced


def _follows(crew: Crew, task: CrewTask, anchor: CrewTask) -> bool:
    return crew.tasks.index(task) > crew.tasks.index(anchor) and can_name(task, anchor)


def _can_copy(reading: CrewReading, site: AgentSite) -> bool:
    """Whether the neighbour's arguments can be copied.

    A local variable of the neighbour's method means nothing in the new one.
    """
    module, definition = site.call.module, reading.definition(site)
    keys = ("config", *reading.framework.model_keys, *reading.framework.copied_keys)
    nodes = (node for key in keys if key in site.arguments for node in ast.walk(site.arguments[key].node))
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - {"self"}
    return definition is not None and not any(module.members(definition.statement.node, name) for name in names)


def is_name_free(site: AgentSite, name: str) -> bool:
    return name not in _SET_BY_CREWBASE and free_name(site.call.module, name) == name


def insert_agent(reading: CrewReading, site: AgentSite, agent: NewAgent) -> list[Splice]:
    """The splices that declare a new agent and its task, and wire them into the crew."""
    place, neighbour, options = insertion_point_after(reading, site), reading.definition(site), reading.options[site]
    assert place is not None and neighbour is not None and place.anchor.definition is not None
    anchor, name = place.anchor, agent.name
    role, task = name.replace("_", " ").title(), free_name(site.call.module, f"{name}_task")
    goal = escape_inputs(agent.description) or f"Do your part as {role} well."
    texts = {"role": role, "goal": goal, "backstory": instruction_source(agent.instruction)}
    copied = (*reading.framework.model_keys, *reading.framework.copied_keys)
    passed = {key: value.source for key, value in site.arguments.items() if key in copied}
    stored = [entry.source for key in copied if key not in passed and (entry := options.entry(key))]
    source, splices = _declare_like(options, neighbour, name, texts, passed, stored)
    splices.append(above(neighbour.statement, [source]))

    duty = f"Do your part as {role}, working from the results so far."
    texts = {
        "description": f"{duty} {escape_inputs(agent.description)}",
        "expected_output": expected_output(agent.outputs),
    }
    context = [task_name(displaced) for displaced in place.displaced]
    passed, stored = {}, []
    if "agent" in anchor.options.arguments:
        passed["agent"] = neighbour.spell(name)
        passed |= {"context": f"[{', '.join(map(neighbour.spell, context))}]"} if context else {}
    else:
        stored = [f"agent: {name}", *([f"context: [{', '.join(context)}]"] if context else [])]
    source, entries = _declare_like(anchor.options, place.anchor.definition, task, texts, passed, stored)
    splices += [*entries, above(place.below, [source]), *_add_to_crew_lists(reading, place, neighbour, name, task)]
    for taker in place.takers:
        names = [task if old in context else old for old in context_names(taker)]
        splices.append(with_context(taker, list(dict.fromkeys(names))))
    return splices


def _is_keyed(options: Options) -> bool:
    """Whether a sibling of the YAML entry can be written, and be named by changing the key in `config`."""
    node = options.arguments["config"].node
    keyed = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
    return keyed and options.config is not None and bool(options.config.lines and options.config.children[0].lines)


def _declare_like(
    like: Options,
    beside: CrewDefinition,
    name: str,
    texts: Mapping[str, str],
    passed: Mapping[str, str],
    stored: list[str],
) -> tuple[str, list[Splice]]:
    """The statement that makes an agent or a task as `like` does, and its YAML entry if `like` has one."""
    call, statement, module = like.call, beside.statement, like.call.module
    indent, body = module.indent(statement.span.start), module.indent(call.statement.span.start)
    inner = body + (body.removeprefix(indent) or module.step)
    texts = {key: text.strip() for key, text in texts.items()}
    splices = []
    if like.config and isinstance(given := like.arguments["config"].node, ast.Subscript):
        key, quote = like.config.free_key(name), call.at(given.slice).source[-1]
        splices.append(like.config.sibling(key, texts, stored))
        arguments = {"config": f"{call.at(given.value).source}[{quote}{key}{quote}]"}
    else:
        arguments = {key: new_literal(text, module, inner) for key, text in texts.items()}
    assert isinstance(call.node, ast.Call)
    heading, opening = [], f"{indent}{name} = "
    if isinstance(method := statement.node, ast.FunctionDef):
        returns = f" -> {call.at(method.returns).source}" if method.returns else ""
        decorator = call.at(method.decorator_list[0]).source
        heading, opening = [f"{indent}@{decorator}", f"{indent}def {name}(self){returns}:"], f"{body}return "
    lines = [f"{inner}{key}={value}," for key, value in {**arguments, **passed}.items()]
    return module.newline.join([*heading, f"{opening}{call.at(call.node.func).source}(", *lines, f"{body})"]), splices


def _add_to_crew_lists(
    reading: CrewReading, place: InsertionPoint, neighbour: CrewDefinition, agent: str, task: str
) -> Iterator[Splice]:
    for keyword, listed in place.crew.lists.items():
        items, spelled = syntax.items_of(listed), neighbour.spell(agent if keyword == "agents" else task)
        if keyword == "tasks" and place.following:
            span = items[place.crew.tasks.index(place.following)].span
            yield Span(span.file, span.start, span.start), spelled + separator(reading.project.text(span.file), span)
        else:
            yield syntax.with_item(listed, spelled)
