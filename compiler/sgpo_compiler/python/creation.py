"""Declaring a new agent right above its neighbour, where every name that the neighbour uses is defined."""

from __future__ import annotations

import ast
import re

from ..declaration import Field, NewAgent
from ..project import Splice
from . import syntax
from .contracts import MODEL, checked_name
from .imports import free_name, spell_installed
from .literals import new_literal
from .reading import Reading
from .ref import Ref
from .sites import Site
from .statements import above
from .wiring import takes_routes


def has_room(reading: Reading, neighbour: Site) -> bool:
    call, module = neighbour.call, neighbour.call.module
    statement, scope = call.statement, module.scope(call.node)
    simple = isinstance(statement.node, ast.Assign | ast.AnnAssign | ast.Return) and statement.lines is not None
    if not simple or scope is not module.scope(statement.node) or isinstance(scope, ast.ClassDef):
        return False
    if not neighbour.direct or not reading.program.callee(call) or not takes_routes(reading, neighbour):
        return False
    # Each of the neighbour's lists must come after the new agent, and be able to name it.
    values = (holder.value for holder in reading.lists[neighbour].holders if holder.editable)
    return all(
        statement.span.start <= value.span.start and module.certain(statement.node, value.node)
        if value.path == call.path
        else neighbour.is_global
        for value in values
    )


def declared(reading: Reading, neighbour: Site, agent: NewAgent) -> list[Splice]:
    framework, statement, module = reading.framework, neighbour.call.statement, neighbour.call.module
    indent = module.indent(statement.span.start)
    inner = indent + module.step
    named = neighbour.arguments.get(framework.name_key or "")
    quote = "'" if named and named.source.startswith("'") else '"'
    blocks: list[str] = []
    splices: list[Splice] = []
    arguments = {framework.name_key: new_literal(agent.name, module, inner, quote)}
    if agent.description:
        arguments[framework.description_key] = new_literal(agent.description, module, inner, quote)

    base = spell_installed(reading.program, MODEL, statement)
    for key, fields, suffix in (
        (framework.input_key, agent.inputs, "Input"),
        (framework.output_key, agent.outputs, "Output"),
    ):
        if key and fields:
            arguments[key] = free_name(module, agent.name.title().replace("_", "") + suffix)
            blocks.append(_model(statement, f"class {arguments[key]}({base.text}):", fields))
            splices = base.splices()

    key = reading.instruction_key(neighbour)
    like = neighbour.arguments.get(key)
    if like and isinstance(like.node, ast.Name) and like.node.id.isupper():
        ending = re.search(r"INSTRUCTIONS?$", like.node.id)
        arguments[key] = free_name(module, f"{agent.name.upper()}_{ending[0] if ending else 'PROMPT'}")
        blocks.append(f"{indent}{arguments[key]} = {new_literal(agent.instruction, module, indent, quote)}")
    else:
        arguments[key] = new_literal(agent.instruction, module, inner, quote)
    for key in (*framework.model_keys, *framework.copied_keys):
        if value := neighbour.arguments.get(key):
            arguments[key] = (
                module.text[value.grouped.start : value.grouped.end]
                if value.path == statement.path
                else ast.unparse(value.node)
            )

    order = [framework.name_key, *neighbour.arguments, *arguments]
    passed = [f"{key}={arguments[key]}" for key in dict.fromkeys(order) if key and key in arguments]
    # Where the framework has no names, the variable is the name.
    suffixed = framework.name_key and (neighbour.variable or "").endswith("_agent") and not agent.name.endswith("agent")
    variable = free_name(module, *([] if suffixed else [agent.name]), f"{agent.name}_agent")
    assert isinstance(neighbour.call.node, ast.Call)
    lines = [f"{indent}{variable} = {neighbour.call.at(neighbour.call.node.func).source}("]
    blocks.append(module.newline.join([*lines, *(f"{inner}{argument}," for argument in passed), f"{indent})"]))
    return [*splices, above(statement, blocks)]


def _model(statement: Ref, heading: str, fields: tuple[Field, ...]) -> str:
    module = statement.module
    indent = module.indent(statement.span.start)
    lines = [indent + heading]
    for field in fields:
        lines.append(indent + module.step + syntax.annotated(checked_name(field), field.type, ""))
        if field.description:
            lines.append(indent + module.step + new_literal(field.description, module, indent, '"""'))
    return module.newline.join(lines)
