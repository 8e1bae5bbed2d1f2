"""Declaring a subagent above the list that will hold it, as its siblings are declared."""

from __future__ import annotations

import ast
import re

from ...declaration import NewAgent
from ...project import Splice
from ...python.agents.wiring import route_list, takes_routes
from ...python.analysis.imports import free_name
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ...python.analysis.statements import above
from ...python.prompts.literals import new_literal
from .reading import DeepReading


def insertion_anchor(reading: DeepReading, parent: AgentSite) -> Ref | None:
    """The statement above which a subagent of `parent` can stand."""
    if not reading.sites.is_main(parent) or not parent.direct or not takes_routes(reading, parent):
        return None
    holder = route_list(reading, parent)
    place = holder.value if holder else parent.call
    statement, scope = place.statement, place.module.scope(place.node)
    simple = isinstance(statement.node, ast.Assign | ast.AnnAssign | ast.Return) and statement.lines is not None
    reachable = scope is place.module.scope(statement.node) and not isinstance(scope, ast.ClassDef)
    return statement if simple and reachable else None


def declare_subagent(reading: DeepReading, parent: AgentSite, statement: Ref, agent: NewAgent) -> Splice:
    """Write a new subagent above `statement`. It names no model and no tools, so it has its parent's."""
    module = statement.module
    indent = module.indent(statement.span.start)
    inner = indent + module.step
    routed = (reading.site.get(link.route.target or "") for link in reading.lists[parent].links)
    siblings = [site for site in routed if site and reading.instruction_key(site) in site.arguments]
    like = next((site for site in reversed(siblings) if not reading.sites.is_main(site)), None)
    key = reading.instruction_key(like or parent).replace("instructions", "prompt")
    named = like.arguments.get("name") if like else None
    quote = "'" if named and named.source.startswith("'") else '"'

    blocks: list[str] = []
    text = (like or parent).arguments.get(reading.instruction_key(like or parent))
    if text and (constant := re.match(r"[A-Z][A-Z0-9_]*\b", text.source)):
        ending = re.search(r"INSTRUCTIONS?$", constant[0])
        prompt = free_name(module, f"{agent.name.upper()}_{ending[0] if ending else 'PROMPT'}")
        blocks.append(f"{indent}{prompt} = {new_literal(agent.instruction, module, indent, quote)}")
    else:
        prompt = new_literal(agent.instruction, module, inner, quote)
    # The parent chooses a subagent by its description, so the framework demands one.
    description = agent.summary
    values = {
        "name": new_literal(agent.name, module, inner, quote),
        "description": new_literal(description, module, inner, quote),
        key: prompt,
    }

    suffix = re.search(r"_(?:sub_?)?agent$", like.variable or "") if like else None
    wanted = agent.name + (suffix[0] if suffix and not agent.name.endswith("agent") else "")
    variable = free_name(module, wanted, f"{agent.name}_subagent")
    local = like if like and like.direct and _sees_imports_of(statement, like.call) else None
    if local and isinstance(local.call.node, ast.Call):
        opening, closing, entry = f"{local.call.at(local.call.node.func).source}(", ")", "{}={},"
    else:
        opening, closing, entry = "{", "}", f"{quote}{{}}{quote}: {{}},"
    annotation = getattr(local.call.parent.node, "annotation", None) if local else None
    typed = f": {annotation.id}" if isinstance(annotation, ast.Name) else ""
    lines = [f"{indent}{variable}{typed} = {opening}", *(inner + entry.format(*pair) for pair in values.items())]
    return above(statement, [*blocks, module.newline.join([*lines, indent + closing])])


def _sees_imports_of(statement: Ref, sibling: Ref) -> bool:
    scopes = statement.module.ancestors(statement.node)
    return sibling.path == statement.path and sibling.module.scope(sibling.node) in scopes
