"""A parsed file, and references to its nodes."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from ..project import Project, Span, decode, encode, newline_of

FUNCTIONS = frozenset(
    {
        "arrow_function",
        "function_declaration",
        "function_expression",
        "generator_function",
        "generator_function_declaration",
        "method_definition",
    }
)
WRAPPERS = frozenset(
    {
        "as_expression",
        "await_expression",
        "jsx_expression",
        "non_null_expression",
        "parenthesized_expression",
        "satisfies_expression",
    }
)
"""Nodes whose value is that of their first child."""


@cache
def _language(*, jsx: bool) -> Language:
    return Language(tree_sitter_typescript.language_tsx() if jsx else tree_sitter_typescript.language_typescript())


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.data = path, text, encode(text)
        # JavaScript may hold JSX under any suffix. Plain TypeScript may not, as it has casts in angle brackets.
        self._tree = Parser(_language(jsx=not path.endswith((".ts", ".mts", ".cts")))).parse(self.data)

    @property
    def root(self) -> Ref:
        return Ref(self, self._tree.root_node)

    @cached_property
    def newline(self) -> str:
        return newline_of(self.text)

    def offset(self, byte: int) -> int:
        """Convert the parser's offset in bytes to one in characters."""
        ends, surplus = self._wide
        return byte - surplus[bisect_right(ends, byte) - 1]

    @cached_property
    def _wide(self) -> tuple[list[int], list[int]]:
        """The byte after each character that takes several, and how many more bytes than characters lie before it."""
        ends, surplus = [0], [0]
        for match in re.finditer(r"[^\0-\x7f]", self.text) if len(self.data) > len(self.text) else ():
            surplus.append(surplus[-1] + len(encode(match[0])) - 1)
            ends.append(match.end() + surplus[-1])
        return ends, surplus

    def indent(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def matching(self, pattern: str) -> Iterator[Ref]:
        """The smallest named node at each match of a pattern, which is much quicker than a walk of the tree."""
        for match in re.finditer(encode(pattern), self.data):
            if node := self._tree.root_node.named_descendant_for_byte_range(match.start(), match.end()):
                yield Ref(self, node)

    def named(self, name: str) -> Iterator[Ref]:
        """The identifiers and property names that are spelled so."""
        found = self.matching(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
        return (ref for ref in found if "identifier" in ref.type and ref.code == name)

    def error(self) -> str | None:
        node = self._tree.root_node
        if not node.has_error:
            return None
        while not node.is_error and (inner := next((child for child in node.children if child.has_error), None)):
            node = inner
        return f"line {Ref(self, node).line}: " + (f"{node.type} is missing" if node.is_missing else "invalid syntax")


_parsed = lru_cache(maxsize=512)(Source)


def source_of(project: Project, path: str) -> Source:
    return _parsed(path, project.text(path))


@dataclass(frozen=True)
class Ref:
    source: Source
    node: Node

    @property
    def type(self) -> str:
        return self.node.type

    @property
    def code(self) -> str:
        return decode(self.source.data[self.node.start_byte : self.node.end_byte])

    @property
    def span(self) -> Span:
        return Span(self.source.path, self.source.offset(self.node.start_byte), self.source.offset(self.node.end_byte))

    @property
    def line(self) -> int:
        return self.source.data.count(b"\n", 0, self.node.start_byte) + 1

    @property
    def where(self) -> str:
        return f"{self.source.path}:{self.line}"

    @property
    def parent(self) -> Ref | None:
        parent = self.node.parent
        return Ref(self.source, parent) if parent else None

    @property
    def children(self) -> list[Ref]:
        return [Ref(self.source, child) for child in self.node.named_children if child.type != "comment"]

    def field(self, name: str) -> Ref | None:
        child = self.node.child_by_field_name(name)
        return Ref(self.source, child) if child else None

    def word(self, field: str) -> str:
        """The name in a field, without quotes if it has them. Empty if there is no such field."""
        child = self.field(field)
        return "" if child is None else child.code[1:-1] if child.type == "string" else child.code

    @property
    def bare(self) -> Ref:
        """The expression without parentheses, casts and `await`."""
        ref = self
        while ref.type in WRAPPERS and (inner := ref.children):
            ref = inner[0]
        return ref

    @property
    def arguments(self) -> list[Ref]:
        """The arguments of a call or a `new`."""
        listed = self.field("arguments")
        return listed.children if listed and listed.type == "arguments" else []

    @property
    def callee(self) -> Ref | None:
        callee = self.field("function") or self.field("constructor")
        return callee.bare if callee else None

    @property
    def method(self) -> tuple[Ref, str] | None:
        """The receiver and the name, if this calls a method."""
        callee = self.callee
        receiver = callee.field("object") if callee and callee.type == "member_expression" else None
        return (receiver, callee.word("property")) if callee and receiver else None

    @property
    def key(self) -> str:
        """The name of an object's or a class's member."""
        if self.type == "shorthand_property_identifier":
            return self.code
        return self.word("key") or self.word("name")

    @property
    def wrapped(self) -> Ref:
        """The expression with the parentheses and casts around it."""
        ref = self
        while (parent := ref.parent) and parent.type in WRAPPERS:
            ref = parent
        return ref

    @property
    def nearest_call(self) -> Ref | None:
        """The innermost call that it is part of."""
        return next((outer for outer in self.ancestors() if outer.callee), None)

    def holds(self, other: Ref) -> bool:
        inside = self.node.start_byte <= other.node.start_byte and other.node.end_byte <= self.node.end_byte
        return inside and self.source.path == other.source.path

    def ancestors(self) -> Iterator[Ref]:
        ref = self.parent
        while ref:
            yield ref
            ref = ref.parent

    def walk(self, *, skipping: frozenset[str] = frozenset()) -> Iterator[Ref]:
        """This node and all named ones below it, in order. What lies below a node of a skipped type is left out."""
        pending = [self.node]
        while pending:
            node = pending.pop()
            yield Ref(self.source, node)
            if node.type not in skipping:
                pending += reversed(node.named_children)
