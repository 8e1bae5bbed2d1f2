"""A function or method as an editable object. An edit replaces its body, and the header keeps its bytes."""

from __future__ import annotations

import ast
from dataclasses import replace

from ...coordinates import Coordinate
from ...errors import refusal, suggest
from ...instruction import plain_piece
from ...objects import ObjectDeclaration
from ...project import Project, Span, Splice
from ...settings import Hook
from ..analysis.functions import (
    Function,
    ProposedFunction,
    function_span,
    header_end,
    indented,
    key_of,
    model_choices,
    qualified_name,
    signature,
    unindented,
)
from ..analysis.module import bound_name
from ..analysis.program import Program
from ..analysis.ref import Ref


def hook_declaration(function: Ref, coordinate: Coordinate, name: str | None = None) -> ObjectDeclaration:
    node, module, span = function.node, function.module, function_span(function)
    assert isinstance(node, Function)
    owner = function.parent.node
    source = module.text[span.start : span.end].replace("\r\n", "\n")
    return ObjectDeclaration(
        kind="hook",
        key=key_of("hook", function, node.name),
        name=name or (f"{owner.name}.{node.name}" if isinstance(owner, ast.ClassDef) else node.name),
        coordinate=coordinate,
        extent=span,
        text=unindented(source, module.indent(function.span.start)),
        spans=(span,),
        write=lambda new: [_rewritten(function, node, ProposedFunction.read(new))],
        frame=signature(node),
        model=model_choices(node),
    )


def discovered_hook(program: Program, function: Ref, coordinate: Coordinate) -> ObjectDeclaration:
    """Declare a hook that the config does not name.

    It is locked if it may serve the evaluation and not the harness.
    """
    found, settings = hook_declaration(function, coordinate), program.project.settings
    fix = "To make it editable, declare it in [[harness.hooks]]."
    if not settings.searches(function.path):
        return replace(found, reason=f"It is outside harness.paths. {fix}")
    is_method = isinstance(function.parent.node, ast.ClassDef)
    for use in program.references(function.parent if is_method else function):
        # A runner may hand a function on to the framework. An object of its own may be what records the trace.
        runs = isinstance(use.parent.node, ast.Attribute) or getattr(use.parent.node, "func", None) is use.node
        if runs and settings.protects_file(use.path) and not settings.is_test(use.path):
            return replace(found, reason=f"{use.where}, which is protected, uses it too. {fix}")
    return found


def declared_hook(project: Project, declared: Hook) -> ObjectDeclaration | str:
    """The function that the config names, or why there is none."""
    sources, wanted = project.shared(Program).sources, declared.function
    path = next(filter(project.has, declared.files), None)
    if path is None:
        return f"There is no file {declared.files[0]} to hold {wanted}. {_nearest_file(project, declared.files[0])}"
    root = sources.module(path)
    if root is None:
        return f"{path}, which holds {wanted}, does not parse: {sources.error(path)}"
    functions = (root.at(node) for node in root.module.parent if isinstance(node, Function))
    # Of two definitions with one name, the later takes effect.
    named = {qualified_name(ref, bound_name(ref.node) or ""): ref for ref in sorted(functions, key=lambda r: r.span)}
    if wanted not in named:
        return f"{path} defines no function {wanted!r}. {suggest(wanted, named)}"
    return hook_declaration(named[wanted], declared.coordinate, declared.name)


def _nearest_file(project: Project, path: str) -> str:
    return suggest(path, (other for other in project.paths(".py") if not project.settings.is_vendored(other)))


def _rewritten(function: Ref, node: Function, written: ProposedFunction) -> Splice:
    module = function.module
    if not _same_signature(written.node, node):
        raise refusal("operation", f"{node.name} must keep its name, signature and decorators. Change only its body.")
    if imports := written.new_imports(module):
        raise refusal("extra-target", f"Nothing outside {node.name} may change. Move `{imports[0]}` into its body.")
    first, newline, rest = written.body.partition("\n")
    body = first + newline + indented(rest, module.indent(function.span.start), module, written.level)
    if first.strip() and not first.lstrip().startswith("#"):
        body = written.body
    span = Span(function.path, header_end(function), function_span(function).end)
    piece = plain_piece(span, module.text[span.start : span.end], module.newline)
    assert piece.write
    return span, piece.write(body)


def _same_signature(new: Function, old: Function) -> bool:
    """Whether a new function has the old one's signature.

    Decorators, annotations and defaults may be left out, since the old header stays, but may not
    differ.
    """

    def parameters(node: Function) -> list[ast.arg]:
        return [part for part in ast.walk(node.args) if isinstance(part, ast.arg)]

    def same(given: list[ast.expr | None], kept: list[ast.expr | None]) -> bool:
        return not any(given) or [a and ast.dump(a) for a in given] == [b and ast.dump(b) for b in kept]

    if (type(new), new.name, [p.arg for p in parameters(new)]) != (
        type(old),
        old.name,
        [p.arg for p in parameters(old)],
    ):
        return False
    return (
        same([*new.decorator_list], [*old.decorator_list])
        and same([new.returns], [old.returns])
        and same([*new.args.defaults, *new.args.kw_defaults], [*old.args.defaults, *old.args.kw_defaults])
        and all(same([a.annotation], [b.annotation]) for a, b in zip(parameters(new), parameters(old), strict=True))
    )
