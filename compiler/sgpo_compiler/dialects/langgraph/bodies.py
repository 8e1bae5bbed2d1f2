"""The code that a node runs: its function or runnable, and what that uses in turn."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...python.analysis.module import FUNCTIONS, bound_name
from ...python.analysis.program import Program, assigned_value, with_bound_arguments
from ...python.analysis.ref import Ref

_WRAPPERS = ("partial", "RunnableLambda", "RunnableCallable")
_CHAT_MODEL = re.compile(
    r"langchain\w*\.(?:\w+\.)*(?:init_chat_model|(?:Azure)?Chat(?!Prompt|Message)\w+|\w+ChatModel)"
)
_MOST_PARTS = 60
_DEEPEST = 5


def called_name(ref: Ref) -> str:
    """The last word of what a call calls, or "" for any other node."""
    func = ref.node.func if isinstance(ref.node, ast.Call) else None
    return str(getattr(func, "attr", getattr(func, "id", "")))


def receiver(ref: Ref) -> Ref | None:
    """The object whose method a call calls."""
    match ref.node:
        case ast.Call(func=ast.Attribute(value=value)):
            return ref.at(value)
    return None


def own_nodes(function: Ref) -> Iterator[Ref]:
    """The syntax nodes of a function's body, in source order, without annotations and decorators."""
    body = function.node.body if isinstance(function.node, FUNCTIONS) else function.node
    stack: list[ast.AST] = list(reversed(body)) if isinstance(body, list) else [body]
    while stack:
        node = stack.pop()
        yield function.at(node)
        stack += reversed(list(ast.iter_child_nodes(node)))


def runnable(program: Program, ref: Ref | None, depth: int = 0) -> Ref | None:
    """The function that an expression stands for, through factories and wrappers. Else the expression itself."""
    found = program.result(ref) if depth < 6 else None
    if found is None or not isinstance(found.node, ast.Call):
        return found
    if called_name(found) in _WRAPPERS and (inner := runnable(program, found.argument("func", 0), depth + 1)):
        return _with_keywords(inner, found) if isinstance(inner.node, FUNCTIONS) else inner
    made = program.expression(found.at(found.node.func))
    if made and isinstance(made.node, ast.ClassDef):
        return next(map(made.at, made.module.members(made.node, "__call__")), found)
    return found


def _with_keywords(function: Ref, wrapper: Ref) -> Ref:
    """The function with the parameters that `partial` binds by keyword."""
    assert isinstance(wrapper.node, ast.Call)
    return with_bound_arguments(function, wrapper.at(ast.Call(wrapper.node.func, [], wrapper.node.keywords)))


def _is_local(name: Ref) -> bool:
    """Whether a name is a variable of its function, other than a parameter."""
    bindings = name.module.members(name.module.scope(name.node), bound_name(name.node) or "")
    return bool(bindings) and all(isinstance(binding, ast.Name) for binding in bindings)


def is_chat_model(program: Program, ref: Ref | None) -> bool:
    return ref is not None and _CHAT_MODEL.fullmatch(program.callee(ref)) is not None


@dataclass(eq=False)
class NodeBody:
    """The function or runnable of a node, with the code that it reaches."""

    program: Program
    root: Ref | None

    @property
    def function(self) -> Ref | None:
        return self.root if self.root and isinstance(self.root.node, FUNCTIONS) else None

    @cached_property
    def reach(self) -> list[Ref]:
        """Every syntax node that the body runs or relies on, its own first. Other graphs and tools are left out."""
        parts = [(self.root, 0)] if self.root else []
        seen = {part.place for part, _ in parts}
        found: list[Ref] = []
        for part, depth in parts:
            if called_name(part) == "compile":
                continue
            own = list(own_nodes(part))
            found += own
            for used in filter(None, (self._used(ref, part) for ref in own if depth < _DEEPEST)):
                if used.place not in seen and len(parts) < _MOST_PARTS:
                    seen.add(used.place)
                    parts.append((used, depth + 1))
        return found

    @cached_property
    def calls(self) -> list[Ref]:
        return [ref for ref in self.reach if isinstance(ref.node, ast.Call)]

    def _used(self, ref: Ref, part: Ref) -> Ref | None:
        if isinstance(ref.node, ast.Call):
            function = self.program.expression(ref.at(ref.node.func))
            return with_bound_arguments(function, ref) if function and isinstance(function.node, FUNCTIONS) else None
        if not isinstance(ref.node, ast.Name | ast.Attribute) or not isinstance(ref.node.ctx, ast.Load):
            return None
        if isinstance(ref.node, ast.Name) and ref.module.scope(ref.node) is part.node and _is_local(ref):
            return None
        binding = self.program.definition(ref)
        value = assigned_value(binding) if isinstance(binding, Ref) else None
        return value if value and not part.span.holds(value.span) else None
