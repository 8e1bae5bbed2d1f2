"""Statements that replace a constant from outside, or an entry of a dict, so that an edit of it would do nothing."""

from __future__ import annotations

import ast

from .constants import constant
from .program import Program, dict_entries
from .ref import Ref


def overwrite_of(program: Program, ref: Ref) -> Ref | None:
    """Where code sets what a name, attribute or subscript reads, other than in its definition."""
    keys: list[str | None] = []
    while isinstance(ref.node, ast.Subscript):
        keys.insert(0, constant(program, ref.at(ref.node.slice)))
        ref = ref.at(ref.node.value)
    binding = program.definition(ref)
    if not isinstance(binding, Ref) or not isinstance(binding.node, ast.Name):
        return None
    uses = (use for use in program.references(binding) if not program.project.settings.is_test(use.path))
    return next((use for use in uses if _sets(program, use, keys)), None)


def _sets(program: Program, use: Ref, keys: list[str | None]) -> bool:
    if isinstance(getattr(use.node, "ctx", None), ast.Store):
        return not isinstance(use.parent.node, ast.AugAssign)
    if not keys or keys[0] is None:
        return False
    parent = use.parent
    match parent.node, parent.parent.node:
        case ast.Subscript(value=use.node, slice=key), _:
            return constant(program, use.at(key)) == keys[0] and _sets(program, parent, keys[1:])
        case ast.Attribute(attr="update"), ast.Call(args=given, keywords=named):
            listed = (key for node in given for key in dict_entries(use.at(node)))
            return keys[0] in (*listed, *(passed.arg for passed in named))
    return False
