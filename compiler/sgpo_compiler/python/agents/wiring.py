"""Writing routes, at a place where both agents exist and nothing overwrites the route later."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...project import Span, Splice
from ..analysis import syntax
from ..analysis.imports import Spelling, dropped, orphaned, spell_agent, swapped
from ..analysis.module import bound_name
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite
from ..analysis.statements import below, deletions
from .reading import Reading
from .routes import AttributeWrite, RouteElement, always_runs

DeferredEdit = Callable[[], list[Splice]]
"""An edit that is known to be possible. Writing it is put off, since `feasible` only asks whether it is."""
Wrap = Callable[[Spelling, Ref], Spelling]
"""Makes a list's element of an agent, as code at some place."""


def route_list(reading: Reading, site: AgentSite, key: str | None = None) -> AttributeWrite | None:
    """The last place that sets the agent's whole list of routes, or its list under another `key`."""
    holders, key = reading.lists[site].holders, key or reading.framework.route_key
    return next((h for h in reversed(holders) if h.key == key and h.kind in ("argument", "assignment")), None)


def takes_routes(reading: Reading, site: AgentSite, key: str | None = None) -> bool:
    """Whether an edit can add to the agent's routes, or to its list under `key`."""
    key, holder = key or reading.framework.route_key, route_list(reading, site, key)
    if key is None or any(h.key == key and h.kind == "unknown" for h in reading.lists[site].holders):
        return False
    if holder is None:
        return "**" not in site.arguments and (site.direct or site.variable is not None)
    return (
        holder.editable and always_runs(holder, site) and not reading.project.settings.protects_file(holder.value.path)
    )


def plan_route(reading: Reading, source: AgentSite, target: AgentSite) -> DeferredEdit | None:
    if not takes_routes(reading, source):
        return None
    return plan_list_entry(reading, source, target) or _plan_append_call(reading, source, target)


def plan_list_entry(
    reading: Reading, source: AgentSite, target: AgentSite, key: str | None = None, wrap: Wrap | None = None
) -> DeferredEdit | None:
    """Plan to add the target to the source's list, or None if it cannot be named there."""
    holder = route_list(reading, source, key)
    at = holder.value if holder else source.call
    agent = spell_agent(reading.program, target, at)
    if agent is None or (holder is None and not source.direct):
        return None
    spelled = wrap(agent, at) if wrap else agent
    if holder is None:
        argument = f"{key or reading.framework.route_key}=[{spelled.text}]"
        return lambda: [*spelled.splices(), syntax.with_item(source.call, argument)]
    return lambda: [*spelled.splices(), append_to_list(holder.value, spelled.text)]


def append_to_list(value: Ref, item: str) -> Splice:
    module = value.module
    if value.source == "[]" and isinstance(value.parent.node, ast.keyword):
        # The trailing comma tells this list from one that sgpo added, whose keyword goes with its last route.
        outer = module.newline + module.indent(value.span.start)
        return value.span, f"[{outer}{module.step}{item},{outer}]"
    return syntax.with_item(value, item)


def _plan_append_call(reading: Reading, source: AgentSite, target: AgentSite) -> DeferredEdit | None:
    """Plan `source.routes.append(target)` below a target that is made after the source."""
    holder, anchor, program = route_list(reading, source), target.call.statement, reading.program
    if not reading.framework.appendable or target.variable is None:
        return None
    setter = (holder.statement if holder else None) or source.call.statement
    if setter.path == anchor.path and setter.span.start > anchor.span.start:
        anchor = setter
    if setter.path == anchor.path:
        # In a function or a loop of its own, the statement would add the route again on every pass.
        in_order = setter.node in anchor.module.block(anchor.node)
    elif setter.path in program.sources.loaded_by(anchor.path):
        in_order = target.is_global
    else:
        anchor, in_order = setter, not source.direct
    ends = [spell_agent(program, site, anchor, following=True) for site in (source, target)]
    if not in_order or ends[0] is None or ends[1] is None or reading.project.settings.protects_file(anchor.path):
        return None
    first, second = ends[0], ends[1]
    line = f"{anchor.module.indent(anchor.span.start)}{first.text}.{reading.framework.route_key}.append({second.text})"
    return lambda: [*first.splices(), *second.splices(), below(anchor, line)]


def retarget_route(reading: Reading, link: RouteElement, target: AgentSite) -> list[Splice] | None:
    """Point a route at another agent, if that agent exists by then."""
    spelled = spell_agent(reading.program, target, link.agent)
    if spelled is None:
        return None
    return [*swap_imports(reading, link.agent, spelled), (link.agent.span, spelled.text)]


def swap_imports(reading: Reading, old: Ref, spelled: Spelling) -> list[Splice]:
    """The changes to a file's imports when `spelled` takes the place of `old`."""
    unused = unused_imports(reading, old, old.span)
    needed = spelled.text.partition(".")[0]
    alias = next((alias for alias in unused if bound_name(alias.node) != needed), None)
    return swapped(alias, spelled) if alias else spelled.splices()


def unused_imports(reading: Reading, ref: Ref, gone: Span) -> list[Ref]:
    aliases = orphaned(reading.program, ref.at(ref.module.tree), [gone])
    return [alias for alias in aliases if not _wires_others(reading, alias)]


def remove_route(reading: Reading, link: RouteElement) -> list[Splice]:
    return without_element(reading, link.holder, link.element)


def without_element(
    reading: Reading, holder: AttributeWrite, element: Ref, *, keep_keyword: bool = False
) -> list[Splice]:
    value = holder.value
    last = holder.kind == "item" or len(syntax.items_of(value)) == 1
    gone: Span = element.span
    splices: list[Splice] = []
    statements: list[Ref] = []
    if last and holder.statement and holder.kind != "assignment":
        gone, statements = holder.statement.extent, [holder.statement]
    elif last and not keep_keyword and _added_with_route(value):
        splices = [syntax.without_items(value.parent.parent, [value.parent.node])]
    else:
        splices = [syntax.without_items(value, [element.node])]
    shortened, imports = dropped(unused_imports(reading, value, gone))
    return [*splices, *shortened, *deletions([*statements, *imports])]


def _added_with_route(value: Ref) -> bool:
    if not isinstance(value.parent.node, ast.keyword):
        return False
    text, call = value.module.text, value.parent.parent
    gap = syntax.gaps_of(call)[[item.node for item in syntax.items_of(call)].index(value.parent.node) + 1]
    closing = syntax.gaps_of(value)[-1]
    return "," not in text[closing.start : closing.end] and "#" not in text[gap.start : gap.end]


def _wires_others(reading: Reading, alias: Ref) -> bool:
    """Whether the import runs a file that sets something on an agent of another file, which must go on happening."""
    found = reading.program.definition(alias)
    return isinstance(found, Ref) and any(
        holder.statement and holder.value.path == found.path != site.call.path
        for site, holders in reading.later.items()
        for holder in holders
    )
