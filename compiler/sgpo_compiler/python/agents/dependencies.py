"""The definitions that an expression relies on, and fingerprints of the code in them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator

from ..analysis.module import DEFINITIONS, FUNCTIONS, bound_name
from ..analysis.program import Program, assigned_value
from ..analysis.ref import Ref
from ..prompts.follow import DEDENTS, STRIPS


def dependencies(program: Program, start: Ref, excluded: Callable[[Ref], bool]) -> list[Ref]:
    """The assignments, functions and classes of the snapshot that `start` uses, directly or not."""
    found: dict[tuple[str, ast.AST], Ref] = {}
    queue = [start]
    for current in queue:
        for node in current.module.reads(current.node):
            binding = program.definition(current.at(node))
            for statement in _statements(binding) if isinstance(binding, Ref) else ():
                if statement.place not in found and not excluded(statement) and len(found) < 200:
                    found[statement.place] = statement
                    queue.append(statement)
            if isinstance(binding, Ref) and isinstance(binding.node, ast.arg) and len(queue) < 400:
                queue += filter(None, [assigned_value(binding)])
    return list(found.values())


def _statements(binding: Ref) -> Iterator[Ref]:
    if isinstance(binding.node, DEFINITIONS):
        yield binding
        return
    module, name = binding.module, bound_name(binding.node) or ""
    extended = isinstance(binding.parent.node, ast.AugAssign)
    for node in module.bindings(name, binding.node) if extended else [binding.node]:
        statement = module.statement(node)
        reads_only = isinstance(statement, ast.With) and len(statement.body) == 1
        if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) or reads_only:
            yield binding.at(statement)


def fingerprint(program: Program, parts: list[Ref]) -> str:
    """Text that is equal for two expressions, given with their dependencies, only if they mean the same."""
    meanings = (program.definition(part.at(node)) for part in parts for node in part.module.reads(part.node))
    origins = sorted({meaning for meaning in meanings if isinstance(meaning, str)})
    return "; ".join([*(ast.unparse(part.node) for part in parts), *origins])


def code_in(program: Program, ref: Ref, helpers: frozenset[str]) -> Iterator[str]:
    """The code in an expression or definition, with its strings left out. Plain text yields nothing."""
    node = ref.node
    match node:
        case ast.Constant() | ast.Name() | ast.Attribute(value=ast.Name()):
            return
        case ast.JoinedStr(values=parts) if all(isinstance(part, ast.Constant) for part in parts):
            return
        case (
            ast.Assign(targets=[ast.Name() as target], value=value)
            | ast.AnnAssign(target=ast.Name() as target, annotation=ast.Name(), value=ast.expr() as value)
        ):
            yield from name_clashes(ref.at(target))
            inner = [value]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            inner = [left, right]
        case ast.Call(args=[text], keywords=[]) if program.callee(ref) in DEDENTS.keys() | helpers:
            inner = [text]
        case ast.Call(func=ast.Attribute(value=text, attr=method), args=[], keywords=[]) if method in STRIPS:
            inner = [text]
        case _:
            written = ast.unparse(node)
            for part in ast.walk(node) if not isinstance(node, FUNCTIONS) and _is_file_read(node) else ():
                if isinstance(part, ast.Constant) and isinstance(part.value, str):
                    written = written.replace(repr(part.value), "'...'")
            yield written
            return
    for child in inner:
        yield from code_in(program, ref.at(child), helpers)


def _is_file_read(node: ast.AST) -> bool:
    """Whether the node reads a file.

    A new agent may read a prompt file as its neighbours do. Only the file's name will differ.
    """
    return (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in ("read", "read_text")
    )


def name_clashes(target: Ref) -> Iterator[str]:
    """Report a definition whose name is already in use, since it would change what other code does."""
    module, name = target.module, bound_name(target.node) or ""
    scopes = module.ancestors(target.node)
    if hasattr(builtins, name) or sum(len(module.members(scope, name)) for scope in scopes) > 1:
        yield f"a second meaning of {name} in {target.path}"
