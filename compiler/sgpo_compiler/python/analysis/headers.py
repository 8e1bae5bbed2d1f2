"""A file's header: its comments, docstring and `__future__` imports. It belongs to a file's sole agent."""

from __future__ import annotations

import ast
import re

from ...project import Span
from .imports import exports
from .module import Module
from .ref import Ref

_COMMENTS = re.compile(r"#.*\n")


def header_spans(root: Ref) -> list[Span]:
    """The docstring, and the comments that are in no statement but an import."""
    module = root.module
    code = (root.at(node) for node in module.tree.body if not isinstance(node, ast.Import | ast.ImportFrom))
    statements = [statement.lines or statement.span for statement in code]
    comments = (Span(root.path, *match.span()) for match in _COMMENTS.finditer(module.text))
    docstring = root.at(module.tree.body[0]).lines if ast.get_docstring(module.tree) is not None else None
    free = (span for span in comments if not any(other.start < span.start < other.end for other in statements))
    return [*free, *filter(None, [docstring])]


def is_future(statement: ast.AST) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def code_statements(root: Ref) -> list[Ref]:
    """The statements that are neither docstring, import nor `__all__`."""
    listed = exports(root)
    return [
        root.at(node)
        for node in _below_docstring(root.module)
        if not isinstance(node, ast.Import | ast.ImportFrom) and not (listed and listed.parent.node is node)
    ]


def has_only_header(module: Module) -> bool:
    """Whether nothing but the header is left of a file."""
    return all(map(is_future, _below_docstring(module)))


def _below_docstring(module: Module) -> list[ast.stmt]:
    return module.tree.body[ast.get_docstring(module.tree) is not None :]
