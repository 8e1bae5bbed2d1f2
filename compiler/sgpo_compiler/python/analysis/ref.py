"""A syntax node together with the file that it is in."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from ...project import Span
from .module import Module


@dataclass(frozen=True)
class Frame:
    """The call through which a function's body is being read, so that its parameters have values."""

    function: ast.AST
    call: Ref
    bound: bool
    """The first parameter is `self`, which the call does not pass."""


@dataclass(frozen=True, slots=True)
class Ref:
    path: str
    module: Module
    node: ast.AST
    frame: Frame | None = None

    def at(self, node: ast.AST) -> Ref:
        return Ref(self.path, self.module, node, self.frame)

    @property
    def place(self) -> tuple[str, ast.AST]:
        """The node's identity, which is equal for two refs to one node however each was reached."""
        return self.path, self.node

    @property
    def parent(self) -> Ref:
        return self.at(self.module.parent[self.node])

    @property
    def statement(self) -> Ref:
        return self.at(self.module.statement(self.node))

    @property
    def span(self) -> Span:
        return Span(self.path, self.module.start(self.node), self.module.end(self.node))

    @property
    def grouped(self) -> Span:
        return Span(self.path, *self.module.grouped(self.node))

    @property
    def lines(self) -> Span | None:
        bounds = self.module.lines(self.node)
        return Span(self.path, *bounds) if bounds else None

    @property
    def extent(self) -> Span:
        """The span with any decorators."""
        return (self.lines if getattr(self.node, "decorator_list", None) else None) or self.span

    @property
    def source(self) -> str:
        return self.module.text[self.module.start(self.node) : self.module.end(self.node)]

    @property
    def where(self) -> str:
        return f"{self.path}:{getattr(self.node, 'lineno', 1)}"

    def argument(self, keyword: str, position: int | None = None) -> Ref | None:
        """What this call passes for a parameter."""
        if not isinstance(self.node, ast.Call):
            return None
        for passed in self.node.keywords:
            if passed.arg == keyword:
                return self.at(passed.value)
        leading = self.node.args[: (position or 0) + 1]
        if position is None or position >= len(leading) or any(isinstance(arg, ast.Starred) for arg in leading):
            return None
        return self.at(leading[position])
