"""Declaring a new agent right above its neighbour, where every name that the neighbour uses is defined."""

from __future__ import annotations

import ast
import re

from ...declaration import Field, NewAgent
from ...project import Splice
from ..analysis import syntax
from ..analysis.constants import constant
from ..analysis.imports import Spelling, free_name, spell_installed
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite
from ..analysis.statements import above
from ..prompts.literals import new_literal
from .contracts import MODEL, checked_name
from .reading import Reading
from .wiring import takes_routes


def can_declare_beside(reading: Reading, neighbour: AgentSite) -> bool:
    """Whether a statement can go above the neighbour's, and there is an agent to model it on."""
    call, module = neighbour.call, neighbour.call.module
    statement, scope = call.statement, module.scope(call.node)
    simple = isinstance(statement.node, ast.Assign | ast.AnnAssign | ast.Return) and statement.lines is not None
    if not simple or scope is not module.scope(statement.node) or isinstance(scope, ast.ClassDef):
        return False
    return _agent_to_imitate(reading, neighbour) is not None


def can_add_beside(reading: Reading, neighbour: AgentSite, key: str | None = None) -> bool:
    """Whether a new agent can be declared, and be named in the neighbour's routes or its list under `key`."""
    call, statement = neighbour.call, neighbour.call.statement
    if not can_declare_beside(reading, neighbour) or not takes_routes(reading, neighbour, key):
        return False
    if not neighbour.direct and not reading.framework.appendable:
        return False
    # Each of the neighbour's lists must come after the new agent, and be able to name it.
    values = (holder.value for holder in reading.lists[neighbour].holders if holder.editable)
    return all(
        statement.span.start <= value.span.start and call.module.certain(statement.node, value.node)
        if value.path == call.path
        else neighbour.is_global
        for value in values
    )


def declare_agent(reading: Reading, neighbour: AgentSite, agent: NewAgent) -> list[Splice]:
    """The splices that declare a new agent above its neighbour, in the style of an existing one."""
    framework, statement, module = reading.framework, neighbour.call.statement, neighbour.call.module
    like = _agent_to_imitate(reading, neighbour) or neighbour
    indent = module.indent(statement.span.start)
    inner = indent + module.step
    named = like.arguments.get(framework.name_key or "") or like.arguments.get(reading.instruction_key(like))
    quote = "'" if named and named.source.startswith("'") else '"'
    blocks: list[str] = []
    constructor = _constructor(reading, like, statement)
    splices = constructor.splices()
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
            blocks.append(_model_class_source(statement, f"class {arguments[key]}({base.text}):", fields))
    splices += base.splices() if blocks else []

    key, text = reading.instruction_key(like), reading.escaped(agent.instruction)
    prompt = like.arguments.get(key)
    if prompt and isinstance(prompt.node, ast.Name) and prompt.node.id.isupper():
        ending = re.search(r"INSTRUCTIONS?$", prompt.node.id)
        arguments[key] = free_name(module, f"{agent.name.upper()}_{ending[0] if ending else 'PROMPT'}")
        blocks.append(f"{indent}{arguments[key]} = {new_literal(text, module, indent, quote)}")
    else:
        arguments[key] = new_literal(text, module, inner, quote)
    for key in (*framework.model_keys, *framework.copied_keys):
        if key in like.arguments and (copy := _source_at(reading, like.arguments[key], statement, quote)):
            arguments[key] = copy

    # Where agents go unnamed, the variable is the name.
    unnamed = framework.name_key not in like.arguments and "**" not in like.arguments
    suffixed = not unnamed and (like.variable or "").endswith("_agent") and not agent.name.endswith("agent")
    variable = free_name(module, *([] if suffixed else [agent.name]), f"{agent.name}_agent")
    if unnamed and variable == agent.name:
        del arguments[framework.name_key]
    order = dict.fromkeys([framework.name_key, *like.arguments, *arguments])
    final = reading.new_arguments(like, agent, {key: arguments[key] for key in order if key and key in arguments})
    passed = [f"{key}={value}" for key, value in final.items()]
    first = next(iter(final))
    if first in framework.model_keys and like.arguments[first].parent.node is like.call.node:
        passed[0] = final[first]
    lines = [f"{indent}{variable} = {constructor.text}("]
    blocks.append(module.newline.join([*lines, *(f"{inner}{argument}," for argument in passed), f"{indent})"]))
    return [*splices, above(statement, blocks)]


def _agent_to_imitate(reading: Reading, neighbour: AgentSite) -> AgentSite | None:
    """The agent that the new one is modelled on. Its model must be one that can be named at the new place."""
    for like in reading.examples(neighbour):
        models = [like.arguments[key] for key in reading.framework.model_keys if key in like.arguments]
        if like.origin and all(_source_at(reading, model, neighbour.call.statement) for model in models):
            return like
    return None


def _constructor(reading: Reading, like: AgentSite, at: Ref) -> Spelling:
    """How to spell a new agent's constructor.

    It is always the framework's own, since a subclass or a factory may need or do anything.
    """
    own = reading.constructor(like)
    if own and _is_visible(own, at):
        return Spelling(own.source)
    name = like.origin.rpartition(".")[2]
    aliases = [dotted for dotted in reading.framework.constructors if dotted.endswith(f".{name}")]
    # Where the file imports from a module that has the class too, that import is extended.
    imported = {getattr(node, "module", None) for node in at.module.tree.body}
    origin = next((dotted for dotted in sorted(aliases) if dotted.rpartition(".")[0] in imported), like.origin)
    return spell_installed(reading.program, origin, at, aliases)


def _source_at(reading: Reading, value: Ref, at: Ref, quote: str = '"') -> str | None:
    """Source that means at `at` what `value` means where it is."""
    if _is_visible(value, at):
        return at.module.text[value.grouped.start : value.grouped.end]
    if (text := constant(reading.program, value)) is not None:
        return new_literal(text, at.module, "", quote)
    return None


def _is_visible(value: Ref, at: Ref) -> bool:
    module = at.module
    names = [node for node in ast.walk(value.node) if isinstance(node, ast.Name)]
    return value.path == at.path and (
        at.span.holds(value.span) or all(module.earlier(n.id, n) == module.earlier(n.id, at.node) for n in names)
    )


def _model_class_source(statement: Ref, heading: str, fields: tuple[Field, ...]) -> str:
    module = statement.module
    indent = module.indent(statement.span.start)
    lines = [indent + heading]
    for field in fields:
        lines.append(indent + module.step + syntax.annotated(checked_name(field), field.type, ""))
        if field.description:
            lines.append(indent + module.step + new_literal(field.description, module, indent, '"""'))
    return module.newline.join(lines)
