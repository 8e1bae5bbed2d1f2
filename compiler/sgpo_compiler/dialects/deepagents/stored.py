"""Subagents that a loop builds, one for each entry of a YAML or JSON file."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from ...instruction import Piece
from ...python.analysis.program import Program, with_bound_arguments
from ...python.analysis.ref import Ref
from ...python.prompts.follow import document_keys
from ..prompt_files.documents import Keys, strings


@dataclass(frozen=True)
class StoredSubagent:
    name: str
    piece: Piece
    loop: Ref
    keys: Keys
    """Those of its entry in the document."""


def stored_entries(program: Program, prompt: Ref) -> Iterator[StoredSubagent]:
    """The texts that `entry["system_prompt"]` stands for, in a loop over a document's entries."""
    match prompt.node:
        case (
            ast.Subscript(value=ast.Name() as entry, slice=ast.Constant(value=str(key)))
            | ast.Call(func=ast.Attribute(value=ast.Name() as entry, attr="get"), args=[ast.Constant(str(key)), *_])
        ):
            binding = program.definition(prompt.at(entry))
        case _:
            return
    if not isinstance(binding, Ref):
        return
    loop = binding.parent.parent if isinstance(binding.parent.node, ast.Tuple) else binding.parent
    if not isinstance(loop.node, ast.For | ast.comprehension):
        return
    source = loop.node.iter
    match source:
        case ast.Call(func=ast.Attribute(value=holder, attr="items" | "values")):
            source = holder
    found = document_keys(program, _as_called(program, loop).at(source))
    if found and program.project.has(found[0]):
        whole = loop.parent if isinstance(loop.node, ast.comprehension) else loop
        for keys, name, piece in strings(program.project, found[0], ".".join([*map(str, found[1]), "*", key])):
            yield StoredSubagent(name, piece, whole, keys[:-1])


def _as_called(program: Program, loop: Ref) -> Ref:
    """The loop with the arguments of its function's only call, since the path is often one of them."""
    function = _function(loop)
    uses = program.references(function) if function else ()
    calls = [use.parent for use in uses if getattr(use.parent.node, "func", None) is use.node]
    return with_bound_arguments(function, calls[0]) if function and len(calls) == 1 else loop


def _function(ref: Ref) -> Ref | None:
    outer = ref.module.ancestors(ref.node)
    return next((ref.at(node) for node in outer if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)), None)


def loop_fills_list(program: Program, loop: Ref, subagents: Ref) -> bool:
    """Whether a parent's list of subagents comes from the loop.

    It may be the loop itself, a list that the loop fills, or a call of its function.
    """
    function, inside = _function(loop), [node for node in ast.walk(loop.node) if isinstance(node, ast.Attribute)]
    appended = (program.definition(loop.at(node.value)) for node in inside if node.attr == "append")
    sources = {found.place for found in (loop, function, *appended) if isinstance(found, Ref)}
    written = (subagents, program.expression(subagents) or subagents)
    parts = [ref.at(node) for ref in written for node in ast.walk(ref.node) if isinstance(node, ast.expr)]
    meanings = (found for part in parts for found in (program.definition(part), program.expression(part)))
    return any(isinstance(found, Ref) and found.place in sources for found in meanings)
