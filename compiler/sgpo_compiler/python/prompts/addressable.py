"""The strings of a Python file that a key can name, each as one piece."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from ...instruction import Instruction, Piece
from ...literals import LazyInstruction, Literal, LiteralKind
from ...project import PerFile, Project
from ..analysis.program import Program
from ..analysis.ref import Ref
from .docstrings import docstring_piece
from .filling import templated_by_use, trimmed
from .follow import insertion_piece
from .joins import joined_piece
from .literals import literal_piece
from .places import AddressedString, bounds_of, is_string, strings_of, terms
from .strings import Slots

_strings = PerFile(strings_of, 5000)


def literals(project: Project, path: str) -> Iterator[Literal]:
    strings = _strings(project, path)
    if isinstance(strings, str):
        project.skip(path, f"It does not parse: {strings}")
        return

    @cache
    def texts() -> dict[tuple[int | None, ...], Ref]:
        root = project.shared(Program).sources.module(path)
        kinds = ast.Constant | ast.JoinedStr | ast.BinOp | ast.Call
        # In reverse, since the parts of an f-string may have the bounds of the whole.
        nodes = (node for node in reversed(root.module.parent) if isinstance(node, kinds)) if root else ()
        return {bounds_of(node): root.at(node) for node in nodes if root}

    def read(found: AddressedString, fill: bool) -> Piece | None:
        ref = texts().get(found.bounds)
        if ref and found.place.shape == LiteralKind.DOCSTRING:
            return docstring_piece(ref, found.sketch)
        piece = _piece(ref) if ref else None
        if ref is None or piece is None:
            return None
        piece, whole = trimmed(piece, ref)
        return templated_by_use(project.shared(Program), piece, whole) if fill else piece

    for found in strings:
        place = found.place
        text, unfilled = (LazyInstruction(found.sketch, partial(read, found, fill)) for fill in (True, False))
        yield Literal(place.address, place.shape or LiteralKind.LOCAL, text, place.names, place.role, unfilled)


def _piece(ref: Ref) -> Piece | None:
    match ref.node:
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(separator))), args=[listed]):
            return joined_piece(ref.at(listed), separator) if separator else _sum(ref.at(listed))
        case ast.BinOp():
            return _sum(ref)
    piece = literal_piece(ref)
    # A text that grows to several tokens gains brackets, which must count as its own.
    return piece and _merged(ref, [piece])


def _sum(ref: Ref) -> Piece | None:
    """The terms of a sum, or the items of a list that is joined with nothing between. Code shows as placeholders."""
    assert isinstance(ref.node, ast.expr)
    operands = [ref.at(node) for node in getattr(ref.node, "elts", None) or terms(ref.node)]
    written = {operand: literal_piece(operand) for operand in operands if is_string(operand.node)}
    slots = Slots({name: code for piece in written.values() if piece for name, code in piece.slots.items()})
    pieces: list[Piece] = []
    for operand in operands:
        if operand in written:
            if (piece := written[operand]) is None:
                return None
            pieces.append(piece)
            continue
        span, name = operand.grouped, slots.name(f"{{{ast.unparse(operand.node)}}}")
        code = Piece(span, f"{{{name}}}", None, {name: slots.fields[name]}, name)
        pieces += [insertion_piece(operand, span.start, "{} + "), code, insertion_piece(operand, span.end, " + {}")]
    return replace(_merged(ref, pieces), slots=slots.fields)


def _merged(ref: Ref, pieces: list[Piece]) -> Piece:
    """One piece for all of an expression, with the brackets around it."""
    whole, text = ref.grouped, ref.module.text
    parts = Instruction(tuple(pieces))

    def write(new: str) -> str:
        source = text[whole.start : whole.end]
        for span, code in sorted(parts.rewritten(new), reverse=True):
            source = source[: span.start - whole.start] + code + source[span.end - whole.start :]
        return source

    return Piece(whole, parts.text, write, parts.slots)
