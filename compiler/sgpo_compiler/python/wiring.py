"""Writing routes, at a place where both agents exist and nothing overwrites the route later."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ..project import Span, Splice
from . import syntax
from .imports import dropped, orphaned, spell_agent
from .reading import Reading
from .ref import Ref
from .routes import Holder, Link, always_runs
from .sites import Site
from .statements import below, deletions

Plan = Callable[[], list[Splice]]
"""An edit that is known to be possible. Writing it is put off, since `feasible` only asks whether it is."""


def route_list(reading: Reading, site: Site) -> Holder | None:
    """The last place that sets the agent's whole list of routes."""
    holders = reading.lists[site].holders
    setters = (
        h for h in reversed(holders) if h.key == reading.framework.route_key and h.kind in ("argument", "assignment")
    )
    return next(setters, None)


def takes_routes(reading: Reading, site: Site) -> bool:
    key, holder = reading.framework.route_key, route_list(reading, site)
    if key is None or any(h.key == key and h.kind == "unknown" for h in reading.lists[site].holders):
        return False
    if holder is None:
        return "**" not in site.arguments and (site.direct or site.variable is not None)
    return (
        holder.editable and always_runs(holder, site) and not reading.project.settings.protects_file(holder.value.path)
    )


def plan_route(reading: Reading, source: Site, target: Site) -> Plan | None:
    if not takes_routes(reading, source):
        return None
    return _in_list(reading, source, target) or _appended(reading, source, target)


def _in_list(reading: Reading, source: Site, target: Site) -> Plan | None:
    holder = route_list(reading, source)
    spelled = spell_agent(reading.program, target, holder.value if holder else source.call)
    if spelled is None or (holder is None and not source.direct):
        return None
    if holder is None:
        argument = f"{reading.framework.route_key}=[{spelled.text}]"
        return lambda: [*spelled.splices(), syntax.with_item(source.call, argument)]
    value, module = holder.value, holder.value.module
    if value.source == "[]" and isinstance(value.parent.node, ast.keyword):
        # The trailing comma tells this list from one that sgpo added, whose keyword goes with its last route.
        outer = module.newline + module.indent(value.span.start)
        return lambda: [*spelled.splices(), (value.span, f"[{outer}{module.step}{spelled.text},{outer}]")]
    return lambda: [*spelled.splices(), syntax.with_item(value, spelled.text)]


def _appended(reading: Reading, source: Site, target: Site) -> Plan | None:
    """`source.routes.append(target)` below the target, for a target that is made after the source."""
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


def retargeted(reading: Reading, link: Link, target: Site) -> list[Splice] | None:
    """The same route with another agent at its end, if that agent exists by then."""
    spelled = spell_agent(reading.program, target, link.agent)
    return [*spelled.splices(), (link.agent.span, spelled.text)] if spelled else None


def unlinked(reading: Reading, link: Link) -> list[Splice]:
    holder, value = link.holder, link.holder.value
    last = holder.kind == "item" or len(syntax.items_of(value)) == 1
    gone: Span = link.element.span
    splices: list[Splice] = []
    statements: list[Ref] = []
    if last and holder.statement and holder.kind != "assignment":
        gone, statements = holder.statement.span, [holder.statement]
    elif last and _added_with_route(value):
        splices = [syntax.without_items(value.parent.parent, [value.parent.node])]
    else:
        splices = [syntax.without_items(value, [link.element.node])]
    root = value.at(value.module.tree)
    unused = (alias for alias in orphaned(reading.program, root, [gone]) if not _wires_others(reading, alias))
    shortened, imports = dropped(unused)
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
