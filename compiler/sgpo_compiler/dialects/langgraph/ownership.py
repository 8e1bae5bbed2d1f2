"""The definitions that one statement alone relies on, and that can therefore go with it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...project import Span
from ...python.analysis.module import DEFINITIONS
from ...python.analysis.program import Program
from ...python.analysis.ref import Ref

_MOST = 16
"""Beyond so many definitions, a node is the door to a library, which is not its own."""


def needed_only_by(program: Program, statement: Ref, foreign: list[Span]) -> list[Ref]:
    """The definitions that only `statement` uses, other than those that hold `foreign` text.

    It looks only at the files that use each definition, which is quick.
    """
    owned, extents = [statement], [statement.extent]
    pending: dict[tuple[str, ast.AST], tuple[Ref, list[Span]]] = {}

    def is_inside(span: Span) -> bool:
        return any(extent.holds(span) for extent in extents)

    for holder in owned:
        for use, definition in _needs(program, holder):
            if definition.place not in pending and not any(map(definition.span.holds, foreign)):
                pending[definition.place] = definition, [other.span for other in _uses_of_same_name(use)]
        for definition, uses in pending.values():
            if len(owned) <= _MOST and all(map(is_inside, uses)) and not is_inside(definition.span):
                owned.append(definition)
                extents.append(definition.extent)
    return owned[1:]


def _needs(program: Program, holder: Ref) -> Iterator[tuple[Ref, Ref]]:
    """Each name in a statement that is defined outside it, with the statement that defines it."""
    extent = holder.extent
    for use in map(holder.at, ast.walk(holder.node)):
        if isinstance(use.node, ast.Name | ast.Attribute) and isinstance(use.node.ctx, ast.Load):
            binding = program.definition(use)
            if isinstance(binding, Ref) and not isinstance(binding.node, ast.arg) and not extent.holds(binding.span):
                statement = binding.statement
                if isinstance(statement.node, (ast.Assign, ast.AnnAssign, *DEFINITIONS)) and statement.lines:
                    yield use, statement


def _uses_of_same_name(use: Ref) -> Iterator[Ref]:
    """Every use in the file of the same name."""
    module, node = use.module, use.node
    if isinstance(node, ast.Name):
        bindings = module.bindings(node.id, node)
        return (use.at(other) for other in module.uses[node.id] if module.bindings(node.id, other) == bindings)
    return map(use.at, module.attributes[getattr(node, "attr", "")])
