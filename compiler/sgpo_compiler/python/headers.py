"""What opens a file: a licence comment, a docstring and `__future__` imports. They belong to a file's sole agent."""

from __future__ import annotations

import ast
import re

from ..project import Span
from .imports import exports
from .module import Module
from .ref import Ref

_COMMENTS = re.compile(r"\ufeff?((?:#.*\n)+)")


def header(root: Ref) -> list[Span]:
    """The comment that opens the file and its docstring."""
    module = root.module
    comment = _COMMENTS.match(module.text)
    docstring = root.at(module.tree.body[0]).lines if ast.get_docstring(module.tree) is not None else None
    return [*([Span(root.path, *comment.span(1))] if comment else []), *filter(None, [docstring])]


def is_future(statement: ast.AST) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def content(root: Ref) -> list[Ref]:
    """The statements that are neither header, import nor `__all__`."""
    listed = exports(root)
    return [
        root.at(node)
        for node in _below_docstring(root.module)
        if not isinstance(node, ast.Import | ast.ImportFrom) and not (listed and listed.parent.node is node)
    ]


def is_hollow(root: Ref) -> bool:
    """Whether nothing but a header is left of the file."""
    module = root.module
    spans = [*header(root), *(root.at(node).span for node in module.tree.body if is_future(node))]
    rest = module.text
    for span in sorted(spans, reverse=True):
        rest = rest[: span.start] + rest[span.end :]
    return not rest.strip("\ufeff \t\r\n")


def _below_docstring(module: Module) -> list[ast.stmt]:
    return module.tree.body[ast.get_docstring(module.tree) is not None :]
