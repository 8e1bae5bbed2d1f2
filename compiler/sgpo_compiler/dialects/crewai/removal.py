"""Taking an agent out with its tasks. A task that had one of those as context gets what that one worked from."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...files import Patch
from ...formats import yaml_entries
from ...formats.yaml_entries import YamlEntry
from ...project import Span, Splice
from ...python.agents.removal import delete_statements
from ...python.analysis import syntax
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ...python.analysis.sources import stem
from .context import can_name, task_name, with_context
from .crews import Crew, CrewDefinition, CrewTask
from .options import config_file
from .reading import CrewReading


def file_using(reading: CrewReading, site: AgentSite) -> str | None:
    """A file that uses the agent or one of its tasks, other than to wire up its crew."""
    crew = reading.plain_crew(site)
    if crew is None:
        return site.call.path
    definitions = _definitions(reading, site)
    wiring = [span for task in crew.tasks for span, _ in task.context or ()]
    wiring += [*(listed.span for listed in crew.lists.values()), *(own.statement.span for own in definitions)]
    for use in (use for own in definitions for use in _uses(reading, own)):
        if not any(span.holds(use.span) for span in wiring):
            return use.path
    return _yaml_user(reading, site, wiring)


def is_removable(reading: CrewReading, site: AgentSite) -> bool:
    crew = reading.plain_crew(site)
    if crew is None or len(crew.tasks_of(site)) == len(crew.tasks):
        return False
    # CrewAI has rules on where asynchronous and conditional tasks may stand, which a removal could break.
    special = ("async_execution", "condition")
    if any(task.options.entry(key) or key in task.options.arguments for task in crew.tasks for key in special):
        return False
    joinable = all(can_name(task, other) for task in crew.tasks for other in _inherited(crew, site, task.sources))
    return joinable and all(entry.is_removable for entry in _entries(reading, site))


def remove_from_contexts(reading: CrewReading, site: AgentSite) -> list[Splice]:
    """Replace the agent's tasks in every context with the tasks that they worked from."""
    crew = reading.crews_of(site)[0]
    takers = (task for task in crew.tasks if task.agent is not site and any(s.agent is site for s in task.sources))
    return [with_context(task, list(map(task_name, _inherited(crew, site, task.sources)))) for task in takers]


def remove_definitions(reading: CrewReading, site: AgentSite) -> Patch:
    """Delete the agent and its tasks, with their YAML entries and whatever only they used."""
    candidates = [found for _, found in reading.owned(site)]
    candidates += [found for task in reading.tasks_of(site) for found in reading.task_definitions(task)]
    code = delete_statements(reading.program, [own.statement for own in _definitions(reading, site)], candidates)
    return {**code, **reading.project.spliced(yaml_entries.deletions(_entries(reading, site)))}


def remove_from_crew_lists(reading: CrewReading, site: AgentSite, crew: Crew) -> Iterator[Splice]:
    """Take the agent and its tasks out of the lists of `crew`, which may be from a later snapshot."""
    spelled = {own.spell() for own in _definitions(reading, site)}
    for listed in crew.lists.values():
        if items := [item.node for item in syntax.items_of(listed) if ast.unparse(item.node) in spelled]:
            yield syntax.without_items(listed, items, keep_comments=True)


def _definitions(reading: CrewReading, site: AgentSite) -> list[CrewDefinition]:
    return list(filter(None, [reading.definition(site), *(task.definition for task in reading.tasks_of(site))]))


def _entries(reading: CrewReading, site: AgentSite) -> list[YamlEntry]:
    """The YAML entries of the agent and its tasks that no other uses."""
    configs = [(other, options.config) for other, options in reading.options.items()]
    configs += [(task.agent, task.options.config) for crew in reading.crews for task in crew.tasks if task.agent]
    shared = [entry for owner, entry in configs if owner is not site]
    return [entry for owner, entry in configs if owner is site and entry and entry not in shared]


def _inherited(crew: Crew, site: AgentSite, sources: list[CrewTask]) -> list[CrewTask]:
    """`sources` with each task of the agent replaced by the tasks that it worked from."""
    result: list[CrewTask] = []
    for source in sources:
        earlier = crew.tasks[: crew.tasks.index(source)]
        behind = earlier[-1:] if source.context is None else [task for task in source.sources if task in earlier]
        result += _inherited(crew, site, behind) if source.agent is site else [source]
    return list(dict.fromkeys(result))


def _uses(reading: CrewReading, definition: CrewDefinition) -> Iterator[Ref]:
    statement, sources = definition.statement, reading.program.sources
    if not definition.is_method:
        yield from reading.program.references(
            statement.at(statement.module.bindings(definition.name, statement.node)[0])
        )
        return
    paths = [statement.path, *sources.importing([stem(statement.path)], holding=[definition.name])]
    for root in filter(None, map(sources.module, paths)):
        yield from map(root.at, root.module.attributes.get(definition.name, ()))


def _yaml_user(reading: CrewReading, site: AgentSite, wiring: list[Span]) -> str | None:
    """The tasks file, if it names the agent or its tasks.

    `@CrewBase` resolves the names in every entry of tasks.yaml, even in one that no task uses.
    """
    tasks = config_file(reading.program, site.call, "tasks_config")
    names, going = {own.name for own in _definitions(reading, site)}, _entries(reading, site)
    for entry in tasks.children if tasks else ():
        mentions = [] if entry in going else [entry / "agent", *(entry / "context").children]
        if any(mention.scalar in names and mention.value not in wiring for mention in mentions):
            return entry.path
    return None
