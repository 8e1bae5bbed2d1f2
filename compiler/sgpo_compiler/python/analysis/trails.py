"""Where a value comes from, and which definitions a piece of code reaches."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from ...project import Project, Span
from ...settings import Scorer
from .functions import Function
from .module import DEFINITIONS
from .program import Program, assigned_value
from .ref import Ref

_LONGEST = 24


def unpacked_value(binding: Ref) -> Ref | None:
    """Like `assigned_value`, and also for a target of `a, b = x, y`."""
    targets = binding.parent
    if not isinstance(targets.node, ast.Tuple | ast.List):
        return assigned_value(binding)
    values = unpacked_value(targets)
    if values is None or not isinstance(values.node, ast.Tuple | ast.List):
        return None
    left, right = targets.node.elts, values.node.elts
    if len(left) != len(right) or any(isinstance(node, ast.Starred) for node in (*left, *right)):
        return None
    return next(values.at(value) for target, value in zip(left, right, strict=True) if target is binding.node)


def value_chain(program: Program, ref: Ref) -> list[Ref]:
    """An expression, followed by each earlier one that it gets its value from."""
    found = [ref]
    while len(found) < _LONGEST and (earlier := _source(program, found[-1])):
        found.append(earlier)
    return found


def _source(program: Program, ref: Ref) -> Ref | None:
    match ref.node:
        case ast.Await(value=value):
            return ref.at(value)
        case ast.Name() | ast.Attribute():
            binding = program.definition(ref)
            variable = isinstance(binding, Ref) and isinstance(binding.node, ast.Name | ast.Attribute | ast.arg)
            return unpacked_value(binding) if isinstance(binding, Ref) and variable else None
        case ast.Subscript():
            entry = program.expression(ref)
            return entry if entry and entry.node is not ref.node else None
    return program.returned(ref)


def reached_by_code(project: Project, span: Span) -> list[Span]:
    """The definitions that the functions in `span` name, themselves or through other functions and classes."""
    program = project.shared(Program)
    root = program.sources.module(span.file) if span.file.endswith(".py") else None
    functions = [root.at(node) for node in root.module.parent if isinstance(node, Function)] if root else []
    return _reached(program, [function for function in functions if span.holds(function.span)], values=False)


def reached_by_scorer(project: Project, scorer: Scorer) -> list[Span]:
    """The scorer's own definition, then every one that it depends on."""
    program, path = project.shared(Program), next(filter(project.has, scorer.files), None)
    root = program.sources.module(path) if path else None
    bindings = map(root.at, root.module.members(root.node, scorer.function.partition(".")[0])) if root else ()
    found = (program.definition(ref) if isinstance(ref.node, ast.alias) else ref for ref in bindings)
    return _reached(program, [ref.statement for ref in found if isinstance(ref, Ref)], values=True)


def _reached(program: Program, starts: Iterable[Ref], *, values: bool) -> list[Span]:
    """The definitions that `starts` reach. With `values`, also through what variables are made of."""
    pending = list(starts)
    spans = {ref.place: ref.extent for ref in pending}
    for code in pending:
        for node in code.module.reads(code.node):
            named = program.definition(code.at(node))
            if isinstance(named, Ref) and not isinstance(named.node, ast.arg) and named.statement.place not in spans:
                spans[named.statement.place] = named.statement.extent
                pending += [named.statement] if values or isinstance(named.node, DEFINITIONS) else []
    return list(spans.values())
