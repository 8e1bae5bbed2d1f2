"""The dotted address of each string in a Python file. No edit of a string's text changes it."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ...literals import LiteralKind
from ..analysis.module import DEFINITIONS, STRING, parse_quietly

ROLES = ("system", "developer", "user", "human", "assistant", "ai")
_MESSAGE = re.compile(r"(system|developer|user|human|assistant|ai)_?(?:message|msg)(?:prompttemplate)?", re.I)
_WRAPPER = re.compile(r"dedent|cleandoc|str|_|from_template|from_string|\w*Template")
_TEXT_METHODS = ("format", "format_map", "strip", "lstrip", "rstrip", "replace")
_CONTENT = ("content", "parts")
_NO_VALUES = (ast.Name, ast.Import, ast.ImportFrom, ast.Compare, ast.pattern, ast.expr_context, ast.operator)


class StringAddress(NamedTuple):
    """Where a value stands in a file: its dotted address, the names around it, and its role."""

    address: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    shape: LiteralKind | None = None
    """None where a value goes nowhere that has a name."""
    role: str = ""
    variable: LiteralKind = LiteralKind.CONSTANT
    """What an assignment makes here."""

    def below(self, part: str, shape: LiteralKind | None, *names: str) -> StringAddress:
        address = (*self.address, re.sub(r"[.*\s]+", "_", part)) if part else self.address
        return StringAddress(address, (*names, *self.names), shape, self.role, self.variable)

    def spoken_by(self, role: str) -> StringAddress:
        return self.below(role, LiteralKind.MESSAGE)._replace(role=role)


@dataclass(frozen=True)
class AddressedString:
    place: StringAddress
    bounds: tuple[int | None, ...]
    sketch: str


def bounds_of(node: ast.expr) -> tuple[int | None, ...]:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def strings_of(text: str) -> list[AddressedString] | str:
    """Every string that has an address, in source order, or why the text does not parse."""
    try:
        tree = parse_quietly(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return f"{error}."
    lines = re.split(r"\r\n?|\n", text)
    quoting = [0, *accumulate('"' in line or "'" in line for line in lines)]
    found: list[AddressedString] = []
    seen: Counter[tuple[str, ...]] = Counter()
    pending: list[tuple[ast.AST, StringAddress]] = [(tree, StringAddress())]
    while pending:
        node, place = pending.pop()
        first, end = getattr(node, "lineno", 1), getattr(node, "end_lineno", -1)
        if isinstance(node, _NO_VALUES) or (quoting[first - 1] == quoting[end] and not isinstance(node, DEFINITIONS)):
            continue
        parts = _parts(node, lines) if place.shape else []
        if parts and place.address and isinstance(node, ast.expr):
            seen[place.address] += 1
            *outer, last = place.address
            address = (*outer, f"{last}#{seen[place.address]}" if seen[place.address] > 1 else last)
            found.append(
                AddressedString(place._replace(address=address), bounds_of(node), "".join(map(_sketch, parts)))
            )
            pending += [(part, place) for part in reversed(parts) if not is_string(part)]
        elif not isinstance(node, ast.Constant | ast.JoinedStr):
            pending += reversed(list(_inside(node, place)))
    return found


def is_string(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def terms(node: ast.expr) -> list[ast.expr]:
    """The terms of a sum, from left to right. Any other expression is its own only term."""
    found: list[ast.expr] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        found[:0] = terms(node.right)
        node = node.left
    return [node, *found]


def _parts(node: ast.AST, lines: list[str]) -> list[ast.expr]:
    """What spells the text, if the node is one: a literal, a sum that holds one, or a joined list of them."""
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr():
            return [node]
        case ast.BinOp(op=ast.Add()) if any(map(is_string, found := terms(node))):
            return found
        case ast.Call(
            func=ast.Attribute(value=ast.Constant(value=str()) as separator, attr="join"),
            args=[ast.List(elts=items) | ast.Tuple(elts=items)],
        ) if all(map(is_string, items)):
            code = re.sub(STRING, "", "\n".join(lines[node.lineno - 1 : node.end_lineno]), flags=re.S)
            return [] if "#" in code.rpartition("\n")[0] else [part for item in items for part in (item, separator)]
    return []


def _sketch(node: ast.AST) -> str:
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_sketch, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else "{}"


def _inside(node: ast.AST, place: StringAddress) -> Iterator[tuple[ast.AST, StringAddress]]:
    """The children that may hold a value, each with its place."""
    nowhere = place._replace(shape=None) if place.shape else place
    match node:
        case ast.Call():
            yield from _in_call(node, place)
        case ast.Assign(targets=[target, *_], value=value) | ast.AugAssign(target=target, value=value):
            yield value, _assigned(target, value, place)
        case ast.AnnAssign(target=target, value=value) | ast.NamedExpr(target=target, value=value):
            yield from [(value, _assigned(target, value, place))] if value else []
        case ast.Return(value=ast.expr() as value) | ast.Lambda(body=value):
            yield value, place.below("return", LiteralKind.RETURN)
        case ast.Dict():
            yield from _in_dict(node, place)
        case ast.List(elts=items) | ast.Tuple(elts=items) if _role(node):
            yield items[1], place.spoken_by(_role(node))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            shape = place.shape if place.shape in (LiteralKind.ARGUMENT, LiteralKind.MESSAGE) else LiteralKind.ENTRY
            yield from ((item, place if _role(item) else place.below(str(i), shape)) for i, item in enumerate(items))
        case ast.IfExp():
            yield from ((node.body, place), (node.test, nowhere), (node.orelse, place))
        case ast.BinOp(op=ast.Mod()):
            yield from ((node.left, place), (node.right, nowhere))
        case ast.BinOp(op=ast.Add() | ast.BitOr()) | ast.BoolOp() | ast.Await() | ast.Starred():
            yield from ((child, place) for child in ast.iter_child_nodes(node))
        case ast.Raise():
            yield from [(node.exc, place.below("", None, "raise"))] if node.exc else []
        case _ if isinstance(node, DEFINITIONS):
            yield from _in_definition(node, place)
        case _:
            yield from ((child, nowhere) for child in ast.iter_child_nodes(node))


def _in_definition(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, place: StringAddress
) -> Iterator[tuple[ast.AST, StringAddress]]:
    is_class = isinstance(node, ast.ClassDef)
    bases = [_dotted(base) for base in node.bases] if isinstance(node, ast.ClassDef) else []
    own = place.below(node.name, None, node.name, *bases)
    own = own._replace(role="", variable=LiteralKind.ATTRIBUTE if is_class else LiteralKind.LOCAL)
    yield from ((decorator, own) for decorator in node.decorator_list)
    if not isinstance(node, ast.ClassDef):
        given = node.args
        ordered = [*given.posonlyargs, *given.args]
        defaults = [None] * (len(ordered) - len(given.defaults)) + [*given.defaults, *given.kw_defaults]
        for parameter, default in zip([*ordered, *given.kwonlyargs], defaults, strict=True):
            yield from [(default, own.below(parameter.arg, LiteralKind.LOCAL, parameter.arg))] if default else []
    first = node.body[0]
    if isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant):
        names = (node.name, *(f"@{_dotted(decorator)}" for decorator in node.decorator_list), *bases)
        yield first.value, StringAddress((*own.address, "__doc__"), names, LiteralKind.DOCSTRING)
    yield from ((statement, own) for statement in node.body)


def _assigned(target: ast.expr, value: ast.expr, place: StringAddress) -> StringAddress:
    match target:
        case ast.Name(id=name):
            call = value.value if isinstance(value, ast.Await) else value
            # What a function calls a reply says nothing of the request.
            passed = place.variable == LiteralKind.LOCAL and isinstance(call, ast.Call) and not _holds_text(call)
            return place.below("" if passed else name, place.variable, name)
        case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name) if place.variable == LiteralKind.LOCAL:
            return place._replace(address=place.address[:-1]).below(name, LiteralKind.ATTRIBUTE, name)
        case ast.Attribute(value=owner, attr=name):
            return place.below(_last(owner), None).below(name, LiteralKind.ATTRIBUTE, name)
        case ast.Subscript(value=owner, slice=ast.Constant(value=key)):
            return place.below(_last(owner), None, _last(owner)).below(str(key), LiteralKind.ENTRY, str(key))
    return place.below("value", place.variable)


def _holds_text(call: ast.Call) -> bool:
    """Whether what the call gives is the text that it is given, or an object that keeps that text."""
    name = _last(call.func)
    return name in (*_TEXT_METHODS, "join", "from_messages") or name[:1].isupper() or bool(_WRAPPER.fullmatch(name))


def _in_call(call: ast.Call, place: StringAddress) -> Iterator[tuple[ast.AST, StringAddress]]:
    callee, name = _dotted(call.func), _last(call.func)
    if isinstance(call.func, ast.Attribute):
        keeps = name in _TEXT_METHODS or isinstance(call.func.value, ast.Call)
        yield call.func.value, place if keeps else place._replace(shape=None)
    # A variable that holds the result names the call better than its callee does.
    named = (
        place.shape in (LiteralKind.CONSTANT, LiteralKind.ATTRIBUTE, LiteralKind.LOCAL)
        and place.address[-1:] == place.names[:1]
    )
    role = _role(call)
    called = place.below(
        "" if role or (named and name not in _TEXT_METHODS) else name, LiteralKind.ARGUMENT, f"{callee}()"
    )
    for index, argument in enumerate(call.args):
        if role and index == 0:
            yield argument, called.spoken_by(role)
        elif index == 0 and place.shape and (_WRAPPER.fullmatch(name) or name == "join"):
            yield argument, place.below("", place.shape, *[f"{callee}()"] * ("emplate" in callee))
        else:
            holds_more = isinstance(argument, ast.Dict | ast.List) or _role(argument)
            yield argument, called if holds_more else called.below(str(index), LiteralKind.ARGUMENT)
    for keyword in call.keywords:
        key = keyword.arg or ""
        if role and key in (*_CONTENT, "template"):
            yield keyword.value, called.spoken_by(role)
        elif not (role and key == "role"):
            yield (
                keyword.value,
                called.below(key, LiteralKind.ARGUMENT, key)._replace(role=place.role * (key == "text")),
            )


def _in_dict(node: ast.Dict, place: StringAddress) -> Iterator[tuple[ast.AST, StringAddress]]:
    role, shape = _role(node), LiteralKind.ARGUMENT if place.shape == LiteralKind.ARGUMENT else LiteralKind.ENTRY
    for written, value in zip(node.keys, node.values, strict=True):
        key = str(written.value) if isinstance(written, ast.Constant) else _last(written) if written else ""
        if role and key in _CONTENT:
            yield value, place.spoken_by(role)
        elif not (role and key == "role"):
            yield value, place.below(key, shape, key)._replace(role=place.role * (key == "text"))


def _role(node: ast.AST) -> str:
    """The role of a message: a dict or a call with a role, a pair like `("system", text)`, or `SystemMessage(...)`."""
    stated: ast.AST | None = None
    match node:
        case ast.Tuple(elts=[stated, text]) | ast.List(elts=[stated, text]):
            stated = None if getattr(text, "value", None) in ROLES else stated
        case ast.Dict(keys=keys, values=values):
            stated = next((v for k, v in zip(keys, values, strict=True) if getattr(k, "value", "") == "role"), None)
        case ast.Call(func=callee, keywords=keywords):
            if found := next(filter(None, map(_MESSAGE.fullmatch, _dotted(callee).split(".")[-2:])), None):
                return found[1].lower()
            stated = next((keyword.value for keyword in keywords if keyword.arg == "role"), None)
    role = stated.value if isinstance(stated, ast.Constant) else getattr(stated, "attr", "")
    return role.lower() if isinstance(role, str) and role.lower() in ROLES else ""


def _dotted(node: ast.AST) -> str:
    """The names in `client.chat.create` or `Model().run`."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=owner, attr=name):
            return f"{_dotted(owner)}.{name}".lstrip(".")
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return _dotted(inner)
    return ""


def _last(node: ast.AST) -> str:
    return _dotted(node).rpartition(".")[2]
