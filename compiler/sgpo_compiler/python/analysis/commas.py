"""Adding to and removing from a comma-separated sequence with libcst, in the layout that it has.

Items are replaced by numbered stand-ins and parsed as the arguments of a call. One routine then serves calls,
lists and imports, and no item's own bytes pass through a parser that might not give them back.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import libcst as cst

Whitespace = cst.BaseParenthesizableWhitespace


class Commas:
    """The items between a pair of brackets, and their layout.

    `gaps` has one entry more than `items`: the text before, between and after them.
    """

    def __init__(self, items: Sequence[str], gaps: Sequence[str], newline: str) -> None:
        self._items = list(items)
        self._mark = "item"
        while self._mark in "".join(gaps):
            self._mark += "_"
        inside = gaps[0] + "".join(f"{self._mark}{i}{gap}" for i, gap in enumerate(gaps[1:]))
        config = cst.PartialParserConfig(default_newline=newline)
        call = cst.ensure_type(cst.parse_expression(f"f({inside})", config), cst.Call)
        self._module = cst.Module([], default_newline=newline)
        self._args = list(call.args)
        self._spaces = [call.whitespace_before_args, *map(_space_after, call.args)]
        self._trailing_comma = isinstance(call.args[-1].comma, cst.Comma)

    def append(self, item: str, indent: str) -> str:
        """The source with one more item. `indent` is that of the line on which the last item starts."""
        before, closing = self._spaces[-2:]
        line_break = cst.ParenthesizedWhitespace(last_line=cst.SimpleWhitespace(indent))
        one_per_line = _breaks(before) and (len(self._args) > 1 or self._trailing_comma or _breaks(closing))
        if isinstance(closing, cst.ParenthesizedWhitespace) and (one_per_line or _comments(closing)):
            # A comment stays with the item that it follows.
            moved = cst.ParenthesizedWhitespace(last_line=closing.last_line)
            self._spaces[-1:] = [closing.with_changes(last_line=line_break.last_line), moved]
        else:
            self._spaces[-1:] = [line_break if one_per_line else cst.SimpleWhitespace(" "), closing]
        self._args.append(cst.Arg(cst.Name(f"{self._mark}{len(self._items)}")))
        self._items.append(item)
        return self._code()

    def remove(self, indexes: Sequence[int], *, keep_comments: bool) -> str:
        """The source without these items.

        At least one item must remain. A comment on a line of its own always stays.
        """
        for index in sorted(indexes, reverse=True):
            before, after = self._spaces[index : index + 2]
            last = index == len(self._args) - 1
            if isinstance(before, cst.ParenthesizedWhitespace) and isinstance(after, cst.ParenthesizedWhitespace):
                comment = after.first_line.comment if keep_comments else None
                own_line = [cst.EmptyLine(whitespace=before.last_line, comment=comment)] if comment else []
                lines = [*before.empty_lines, *own_line, *after.empty_lines]
                before = before.with_changes(empty_lines=lines, last_line=after.last_line)
            elif (last and not _comments(before)) or _breaks(after):
                before = after
            self._spaces[index : index + 2] = [before]
            del self._args[index]
        return self._code()

    def _code(self) -> str:
        args = []
        for arg, space in zip(self._args, self._spaces[1:], strict=True):
            if arg is self._args[-1] and not self._trailing_comma:
                args.append(arg.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=space))
            else:
                comma = (arg.comma if isinstance(arg.comma, cst.Comma) else cst.Comma()).with_changes(
                    whitespace_after=space
                )
                args.append(arg.with_changes(comma=comma, whitespace_after_arg=cst.SimpleWhitespace("")))
        call = cst.Call(cst.Name("f"), args, whitespace_before_args=self._spaces[0])
        inside = self._module.code_for_node(call)[2:-1]
        return re.sub(rf"{self._mark}(\d+)", lambda stand_in: self._items[int(stand_in[1])], inside)


def _space_after(arg: cst.Arg) -> Whitespace:
    if isinstance(arg.comma, cst.Comma) and not arg.comma.whitespace_after.empty:
        return arg.comma.whitespace_after
    return arg.whitespace_after_arg


def _breaks(space: Whitespace) -> bool:
    return isinstance(space, cst.ParenthesizedWhitespace)


def _comments(space: Whitespace) -> bool:
    if not isinstance(space, cst.ParenthesizedWhitespace):
        return False
    return bool(space.first_line.comment or any(line.comment for line in space.empty_lines))
