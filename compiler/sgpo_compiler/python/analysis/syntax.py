"""Editing Python's lists, calls and imports.

`ast` finds the place, and libcst, imported on first use, writes.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from ...errors import refusal
from ...project import Span, Splice
from .ref import Ref

if TYPE_CHECKING:
    from .commas import Commas


def items_of(holder: Ref) -> list[Ref]:
    """The arguments of a call, the elements of a list or tuple, or the names of an import, as written."""
    node = holder.node
    nodes = [*node.args, *node.keywords] if isinstance(node, ast.Call) else getattr(node, "elts", None)
    nodes = getattr(node, "names", []) if nodes is None else nodes
    return [holder.at(item) for item in sorted(nodes, key=holder.module.start)]


def gaps_of(holder: Ref) -> list[Span]:
    """The text before, between and after the items of a sequence, within its brackets."""
    node, text, span = holder.node, holder.module.text, holder.span
    items = [item.span if isinstance(item.node, ast.alias | ast.keyword) else item.grouped for item in items_of(holder)]
    if isinstance(node, ast.Call):
        start, end = text.index("(", holder.module.end(node.func)) + 1, span.end - 1
    elif isinstance(node, ast.Import | ast.ImportFrom):
        bracketed = text[span.end - 1] == ")"
        start, end = text.index("(", span.start) + 1 if bracketed else items[0].start, span.end - bracketed
    else:
        start, end = span.start + 1, span.end - 1
    bounds = [start, *(bound for item in items for bound in (item.start, item.end)), end]
    return [Span(holder.path, a, b) for a, b in zip(bounds[::2], bounds[1::2], strict=True)]


def with_item(holder: Ref, item: str) -> Splice:
    """The splice that adds an item to a call, a list or an import."""
    gaps = gaps_of(holder)
    inside = Span(holder.path, gaps[0].start, gaps[-1].end)
    if len(gaps) == 1:
        rest = holder.module.text[inside.start : inside.end]
        return inside, item + (f",{rest}" if rest else "")
    return inside, _commas(holder, gaps).append(item, holder.module.indent(gaps[-2].end))


def without_items(holder: Ref, unwanted: Iterable[ast.AST], *, keep_comments: bool = False) -> Splice:
    """The splice that removes items from a call, a list or an import."""
    gaps, nodes = gaps_of(holder), [item.node for item in items_of(holder)]
    inside = Span(holder.path, gaps[0].start, gaps[-1].end)
    indexes = [nodes.index(node) for node in unwanted]
    if len(indexes) < len(nodes):
        return inside, _commas(holder, gaps).remove(indexes, keep_comments=keep_comments)
    hugged = gaps[0].start == gaps[0].end
    return inside, holder.module.text[gaps[-1].start : gaps[-1].end].removeprefix(",") if hugged else ""


def _commas(holder: Ref, gaps: Sequence[Span]) -> Commas:
    from libcst import ParserSyntaxError

    from .commas import Commas

    text = holder.module.text
    items = [text[left.end : right.start] for left, right in pairwise(gaps)]
    try:
        return Commas(items, [text[gap.start : gap.end] for gap in gaps], holder.module.newline)
    except ParserSyntaxError:
        raise refusal("not-editable", f"The brackets at {holder.where} are laid out too unusually to edit.") from None


def annotated(name: str, annotation: str, default: str) -> str:
    """The source `name: annotation = default`.

    Building it from nodes proves that each part is what it claims to be.
    """
    import libcst as cst

    value = cst.parse_expression(default) if default else None
    node = cst.AnnAssign(cst.Name(name), cst.Annotation(cst.parse_expression(annotation)), value)
    return cst.Module([], default_newline="\r\n" if "\r\n" in default else "\n").code_for_node(node)


def from_import(module: str, name: str, alias: str | None) -> str:
    import libcst as cst

    dotted = module.lstrip(".")
    node = cst.ImportFrom(
        module=cst.parse_expression(dotted) if dotted else None,  # type: ignore[arg-type]
        names=[cst.ImportAlias(cst.Name(name), cst.AsName(cst.Name(alias)) if alias else None)],
        relative=[cst.Dot()] * (len(module) - len(dotted)),
    )
    return cst.Module([]).code_for_node(node)
