"""A function's docstring as a text that can be rewritten, or written for the first time."""

from __future__ import annotations

import ast
import inspect
import re

from ...errors import refusal
from ...instruction import Piece
from ...objects import Writer
from ...project import Span, Splice
from ..analysis.functions import Function, header_end
from ..analysis.ref import Ref
from .strings import Slots, StringToken

_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")


def docstring(function: Ref) -> tuple[str, Span, Writer] | None:
    """The text, the lines that hold it, and how to write it. None if it shares a line with code."""
    node, module = function.node, function.module
    assert isinstance(node, Function)
    first, raw = function.at(node.body[0]), ast.get_docstring(node, clean=False)
    top, indent = module.line(header_end(function))[1], module.indent(first.span.start)
    if first.span.start < top or (raw is not None and first.lines is None):
        return None
    lines = first.lines if raw is not None and first.lines else Span(function.path, top, top)
    # A first docstring may bring a blank line along, to set off the code below it.
    blank = _BLANK_LINES.match(module.text, lines.end) if raw is None or len(node.body) > 1 else None
    span = Span(function.path, lines.start, blank.end() if blank else lines.end)

    def write(text: str) -> list[Splice]:
        source = _written(text, first, raw)
        return [(first.span, source)] if raw is not None else [(lines, indent + source + module.newline)]

    return inspect.cleandoc(raw or "").strip(), span, write


def docstring_piece(string: Ref, raw: str) -> Piece:
    """The docstring of a class or function, as `inspect.getdoc` gives it."""
    return Piece(string.span, inspect.cleandoc(raw).strip(), lambda text: _written(text, string, raw))


def _written(text: str, first: Ref, raw: str | None) -> str:
    """`first` is the first statement of the body, and `raw` its value if it is a docstring."""
    old = StringToken.read(first.source, Slots()) if raw is not None else None
    token = old if old and len(old.quote) == 3 else StringToken("", '"""', ())
    indent = first.module.indent(first.span.start)
    source = token.rewritten(_laid_out(text, indent, like=raw or ""), {}, first.module.newline)
    if source is None:
        raise refusal("not-editable", "No docstring can hold this text. Reword it.")
    return source


def _laid_out(text: str, indent: str, like: str) -> str:
    lines = text.strip().split("\n")
    below = "".join(f"\n{indent}{line}" if line.strip() else "\n" for line in lines) + f"\n{indent}"
    beside = below.lstrip() if len(lines) > 1 else lines[0]
    # Starting beside the quotes, a text whose later lines are all indented would lose that indentation.
    faithful = inspect.cleandoc(beside).strip() == inspect.cleandoc(below).strip()
    return beside if faithful and not like.startswith("\n") else below
