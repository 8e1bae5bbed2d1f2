"""Following an instruction from the expression that is passed to the places where its text lives."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from dataclasses import replace

from ...declaration import Claim, Part
from ...formats.yaml_text import scalar_piece
from ...instruction import Piece, plain_piece
from ...project import Span
from ..analysis.constants import constant, file_read
from ..analysis.module import FUNCTIONS, bound_name
from ..analysis.overwrites import overwrite_of
from ..analysis.program import Program, assigned_value, sole_return
from ..analysis.ref import Ref
from .joins import joined_piece
from .literals import literal_piece, new_literal
from .strings import Slots
from .wrappers import dedented, formatted, interpolated, numbered

DEDENTS = {"textwrap.dedent": False, "inspect.cleandoc": True}
"""For each, whether the first line is exempt from the margin."""
STRIPS = {"strip": (True, True), "lstrip": (True, False), "rstrip": (False, True)}
_LOADERS = {"yaml.safe_load", "yaml.load", "yaml.full_load", "json.load", "json.loads"}
_PROMPT_PARAMETER = re.compile(r"prompt|instruction|text|body", re.I)


class NotFollowed(Exception):
    """The expression is of a shape that is not understood. The message says why, as a sentence."""


class Follower:
    """Follows an expression to the pieces of source that hold its text.

    `instruction` returns the pieces, and `claims` collects the spans that an edit of them may
    change.
    """

    def __init__(self, program: Program, helpers: Collection[str] = (), separator: str | None = None) -> None:
        """`separator` is what the framework joins a sequence of strings with, if it takes one."""
        self.program = program
        self.helpers = helpers
        self.separator = separator
        self.claims: list[Claim] = []
        self._slots = Slots()
        self._steps = 0
        self._padded = False

    def instruction(self, ref: Ref) -> list[Piece]:
        """The pieces of a whole instruction. The blank lines around a file's or a dedented text are only layout."""
        pieces = self.follow(ref)
        return [pieces[0].stripped()] if self._padded and len(pieces) == 1 else pieces

    def follow(self, ref: Ref) -> list[Piece]:
        self._steps += 1
        if self._steps > 150:
            raise _unclear(ref, "refers to itself, or is built in too many steps")
        if place := overwrite_of(self.program, ref):
            raise NotFollowed(f"Its text is overwritten at {place.where}, so an edit would do nothing. Set it once.")
        match ref.node:
            case ast.Constant(value=str()) | ast.JoinedStr():
                piece = literal_piece(ref)
                if piece is None:
                    raise _unclear(ref, "is a string that sgpo cannot rewrite safely")
                self.claims.append(Claim(Part.INSTRUCTION, ref.grouped))
                return [piece]
            case ast.BinOp(op=ast.Add()):
                return self._sum(ref)
            case ast.BinOp(left=template, op=ast.Mod(), right=values):
                return self._interpolated(ref.at(template), ref.at(values))
            case ast.List() | ast.Tuple() if self.separator is not None:
                return self._joined(ref, self.separator)
            case ast.Name() | ast.Attribute():
                return self._named(ref)
            case ast.Await(value=inner):
                return self.follow(ref.at(inner))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                returned = sole_return(ref)
                if returned is None:
                    raise _unclear(ref, "comes from a function without exactly one return")
                return self.follow(returned)
            case ast.Call() | ast.Subscript():
                return self._stored(ref) or self._computed(ref)
        raise _unclear(ref, "is decided at run time")

    def _named(self, ref: Ref) -> list[Piece]:
        found = self.program.definition(ref)
        if isinstance(found, str):
            raise _unclear(ref, f"is {found}, which is outside this repository")
        if not isinstance(found, Ref):
            raise _unclear(ref, f"is {ref.source}, which has no one definition that sgpo can find")
        return [replace(piece, label=self._label(ref)) if piece.write else piece for piece in self._bound(found)]

    def _bound(self, binding: Ref) -> list[Piece]:
        statement = binding.parent.node
        if isinstance(binding.node, FUNCTIONS):
            return self.follow(binding)
        if isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Add):
            earlier = binding.module.binding(bound_name(binding.node) or "", binding.node)
            if earlier is not None:
                return self._bound(binding.at(earlier)) + self.follow(binding.at(statement.value))
        value = assigned_value(binding)
        if value is None:
            raise _unclear(binding, f"is {binding.source.partition(':')[0]}, which gets its value at run time")
        return self.follow(value)

    def _sum(self, ref: Ref) -> list[Piece]:
        self.claims.append(Claim(Part.INSTRUCTION, ref.grouped))
        pieces: list[Piece] = []
        for operand in _operands(ref):
            if isinstance(operand.node, ast.Constant | ast.JoinedStr):
                pieces += self.follow(operand)
                continue
            span = operand.grouped
            self.claims.append(Claim(Part.DECLARATION, span))
            inner = [] if self._used_elsewhere(operand) else self._attempt(operand)
            name = self._label(operand)
            fixed = Piece(span, f"{{{name}}}", None, {name: name}, name)
            pieces += [
                insertion_piece(operand, span.start, "{} + "),
                *(inner or [fixed]),
                insertion_piece(operand, span.end, " + {}"),
            ]
        return pieces

    def _interpolated(self, template: Ref, values: Ref) -> list[Piece]:
        nodes = values.node.elts if isinstance(values.node, ast.Tuple) else [values.node]
        pieces = self.follow(template)
        piece = interpolated(pieces[0], [self._label(values.at(node)) for node in nodes]) if len(pieces) == 1 else None
        if piece is None:
            raise _unclear(template, "is built by a % that sgpo cannot undo")
        return [piece]

    def _joined(self, ref: Ref, separator: str) -> list[Piece]:
        listed = self.program.expression(ref)
        if listed is None or not isinstance(listed.node, ast.List | ast.Tuple) or self._is_changed(ref):
            raise _unclear(ref, "is joined from parts that are collected at run time")
        if not separator and listed.node.elts:
            return [piece for node in listed.node.elts for piece in self.follow(listed.at(node))]
        piece = joined_piece(listed, separator)
        if piece is None:
            raise _unclear(listed, "is joined from a list that holds more than string literals")
        self.claims.append(Claim(Part.INSTRUCTION, listed.span))
        return [piece]

    def _is_changed(self, listed: Ref) -> bool:
        """Whether code may add to a named list. Any use but as the argument of `join` could."""
        found = self.program.definition(listed)
        uses = self.program.references(found) if isinstance(found, Ref) else ()
        return any(
            not isinstance(use.node, ast.alias) and getattr(getattr(use.parent.node, "func", 0), "attr", "") != "join"
            for use in uses
        )

    def _attempt(self, ref: Ref) -> list[Piece]:
        claims = len(self.claims)
        try:
            return self.follow(ref)
        except NotFollowed:
            del self.claims[claims:]
            return []

    def _used_elsewhere(self, ref: Ref) -> bool:
        """Whether other code uses this constant too.

        If so, as with a company's name, the instruction may not rewrite it.
        """
        found = self.program.definition(ref)
        if not isinstance(found, Ref) or not isinstance(found.node, ast.Name):
            return False
        return sum(not isinstance(use.node, ast.alias) for use in self.program.references(found)) > 1

    def _label(self, ref: Ref) -> str:
        return self._slots.name(f"{{{ref.source}}}")

    def _stored(self, ref: Ref) -> list[Piece]:
        """The text of a prompt file, or of a value in a YAML or JSON file."""
        project = self.program.project
        path, keys = document_keys(self.program, ref) or (file_read(self.program, ref), None)
        if path is None:
            return []
        if not project.has(path):
            raise _unclear(ref, f"is read from {path}, which is a link")
        whole = Span(path, int(project.text(path).startswith("\ufeff")), len(project.text(path)))
        piece = plain_piece(whole, project.source(whole)) if keys is None else scalar_piece(project, path, keys)
        self._padded = True
        if piece is None:
            raise _unclear(ref, f"is read from {path}, where sgpo finds no such text")
        self.claims.append(Claim(Part.INSTRUCTION, replace(piece.span, start=0) if keys is None else piece.span))
        return [piece]

    def _computed(self, ref: Ref) -> list[Piece]:
        node, callee = ref.node, self.program.callee(ref)
        if not isinstance(node, ast.Call):
            found = self.program.expression(ref)
            if found is None or found.node is node:
                raise _unclear(ref, "is looked up at run time")
            return self.follow(found)
        passed = [*node.args, *(keyword.value for keyword in node.keywords)]
        if (len(passed) == 1 and callee in DEDENTS) or (callee in self.helpers and (node.args or len(passed) == 1)):
            pieces = self.follow(ref.at(passed[0]))
            self._padded |= callee in DEDENTS
            return (
                [dedented(pieces[0], skip_first=DEDENTS[callee])] if callee in DEDENTS and len(pieces) == 1 else pieces
            )
        if isinstance(node.func, ast.Attribute) and not callee and not self.program.returned(ref):
            return self._method(ref, ref.at(node.func.value), node.func.attr, bool(passed))
        returned = self.program.returned(ref)
        if returned is None:
            raise _unclear(ref, f"is computed by {ast.unparse(node.func)}()")
        return self._wrapped(returned) or self.follow(returned)

    def _wrapped(self, returned: Ref) -> list[Piece]:
        """The prompt that is passed to a helper which only frames it, as in `f"{PREFIX}{prompt}"`."""
        if not isinstance(returned.node, ast.JoinedStr):
            return []
        names = (part.value for part in returned.node.values if isinstance(part, ast.FormattedValue))
        prompts = [
            returned.at(name) for name in names if isinstance(name, ast.Name) and _PROMPT_PARAMETER.search(name.id)
        ]
        parameters = [
            ref for ref in prompts if isinstance(getattr(self.program.definition(ref), "node", None), ast.arg)
        ]
        return self._attempt(parameters[0]) if len(parameters) == 1 else []

    def _method(self, call: Ref, receiver: Ref, method: str, has_arguments: bool) -> list[Piece]:
        if method in STRIPS and not has_arguments:
            pieces = self.follow(receiver)
            left, right = STRIPS[method]
            return [pieces[0].stripped(left=left, right=right)] if len(pieces) == 1 else pieces
        if method in ("format", "format_map"):
            pieces = self.follow(receiver)
            wrapped = [formatted(numbered(piece) if len(pieces) == 1 else piece) for piece in pieces]
            if None not in wrapped:
                return list(filter(None, wrapped))
        separator, parts = constant(self.program, receiver), call.argument("iterable", 0)
        if method == "join" and separator is not None and parts:
            return self._joined(parts, separator)
        # Any other replacement could also hit words that an edit brings in.
        if method == "replace" and re.fullmatch(r"\{+\w+\}+", constant(self.program, call.argument("old", 0)) or ""):
            return self.follow(receiver)
        raise _unclear(call, f"is built by a .{method}() that sgpo cannot undo")


def _operands(ref: Ref) -> list[Ref]:
    if isinstance(ref.node, ast.BinOp) and isinstance(ref.node.op, ast.Add):
        return _operands(ref.at(ref.node.left)) + _operands(ref.at(ref.node.right))
    return [ref]


def insertion_piece(operand: Ref, offset: int, pattern: str) -> Piece:
    """An empty piece beside an operand, where a literal can be added."""
    module = operand.module
    span = Span(operand.path, offset, offset)
    return Piece(span, "", lambda text: pattern.format(new_literal(text, module, module.indent(offset))))


def document_keys(program: Program, ref: Ref | None, depth: int = 0) -> tuple[str, list[str | int]] | None:
    """The file and the keys of a value such as `yaml.safe_load(open(path))["triage"]["prompt"]`."""
    found = program.result(ref) if depth < 12 else None
    if found is None:
        return None
    match found.node:
        case (
            ast.Subscript(value=holder, slice=key)
            | ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[key, *_])
        ):
            outer = document_keys(program, found.at(holder), depth + 1)
            index = key.value if isinstance(key, ast.Constant) else constant(program, found.at(key))
            return (outer[0], [*outer[1], index]) if outer and isinstance(index, str | int) else None
        case ast.Call(args=[stream, *_]) if program.callee(found) in _LOADERS:
            path = file_read(program, found.at(stream))
            return (path, []) if path else None
    return None


def _unclear(ref: Ref, cause: str) -> NotFollowed:
    return NotFollowed(f"Its instruction {cause} ({ref.where}). To make it editable, pass a string or a constant.")
