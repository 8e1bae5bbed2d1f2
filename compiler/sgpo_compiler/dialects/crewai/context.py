"""Writing a task's `context`, in Python or in YAML, wherever it takes effect."""

from __future__ import annotations

from collections.abc import Iterator

from ...project import Span, Splice, newline_of
from ...python.analysis import syntax
from ...python.analysis.sites import AgentSite
from .crews import Crew, CrewTask


def task_name(task: CrewTask) -> str:
    assert task.definition is not None
    return task.definition.name


def context_names(task: CrewTask) -> list[str]:
    return [task_name(source) for source in task.sources]


def context_for_route(crew: Crew, source: AgentSite, target: AgentSite) -> tuple[CrewTask, list[str]] | None:
    """The task and the new context that would route `source` to `target`.

    It is the first task of `target` that runs after one of `source`.
    """
    for index, task in enumerate(crew.tasks):
        earlier = [other for other in crew.tasks[:index] if other.agent is source]
        if task.agent is target and earlier:
            # Naming a context ends the default of seeing everything, so the previous task has to be named too.
            wanted = [earlier[-1], crew.tasks[index - 1]] if task.context is None else [*task.sources, earlier[-1]]
            if all(can_name(task, other) for other in wanted):
                return task, list(dict.fromkeys(map(task_name, wanted)))
    return None


def disconnect(crew: Crew, source: AgentSite, target: AgentSite) -> Iterator[Splice]:
    """Take the tasks of `source` out of the contexts of `target`."""
    for task in crew.tasks_of(target):
        kept = [task_name(other) for other in task.sources if other.agent is not source]
        if kept != context_names(task):
            yield with_context(task, kept)


def can_name(task: CrewTask, other: CrewTask) -> bool:
    """Whether the code of `task` can refer to `other`.

    A variable must be assigned before it is used, whereas a method can be called from any other.
    """
    assert task.definition is not None
    return task.definition.is_method or other.options.call.span < task.options.call.span


def with_context(task: CrewTask, names: list[str]) -> Splice:
    """The splice that sets a task's context to these names."""
    options, definition, entry = task.options, task.definition, task.context_entry
    assert definition is not None
    spelled = names if entry else [definition.spell(name) for name in names]
    listed = f"[{', '.join(spelled)}]"
    if task.context is None:
        wired = options.entry("agent")
        if wired and wired.lines and "agent" not in options.arguments:
            return wired.below(f"{wired.indent}context: [{', '.join(names)}]")
        return syntax.with_item(options.call, f"context={listed}")
    spans = [span for span, _ in task.context]
    if spans and names:
        return _replace_items(options.program.project.text(spans[0].file), spans, context_names(task), names, spelled)
    if entry is None or entry.key is None:
        return options.arguments["context"].span, listed
    end = entry.value.end if entry.node.flow_style else spans[-1].end
    return Span(entry.path, entry.key.end, end), f": {listed}"


def _replace_items(text: str, spans: list[Span], old: list[str], new: list[str], spelled: list[str]) -> Splice:
    """Replace the items that differ, and separate new ones as the first is laid out."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    gone, added = spans[head : len(old) - tail], spelled[head : len(new) - tail]
    path, gap = spans[0].file, separator(text, spans[0])
    if gone and added:
        return Span(path, gone[0].start, gone[-1].end), gap.join(added)
    if tail:
        return Span(path, spans[head].start, spans[-tail].start), "".join(item + gap for item in added)
    return Span(path, spans[head - 1].end, spans[-1].end), "".join(gap + item for item in added)


def separator(text: str, item: Span) -> str:
    """What goes between two items of a list that is laid out as `item` is."""
    lead = text[text.rfind("\n", 0, item.start) + 1 : item.start]
    if lead.strip() == "-":
        return newline_of(text) + lead
    return ", " if lead.strip() else f",{newline_of(text)}{lead}"
