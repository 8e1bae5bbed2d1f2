"""The texts of one file, whatever its kind, and the declaration of one of them as a prompt."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from ...declaration import Claim, Declaration, Part
from ...formats import front_matter
from ...formats.engines import Engines
from ...formats.templates import templated
from ...instruction import Instruction, Piece, plain_piece
from ...project import Project, Span, newline_of
from ...settings import TemplateSyntax
from .layers import JINJA_EXTENSIONS

DIALECT_NAME = "prompt-files"
_SYNTAX_BY_EXTENSION: dict[str, TemplateSyntax] = {
    **dict.fromkeys((*JINJA_EXTENSIONS, ".njk"), "jinja"),
    **dict.fromkeys((".hbs", ".handlebars", ".mustache"), "mustache"),
}


def key_of(path: str, address: Iterable[str | int]) -> str:
    return "::".join([path, DIALECT_NAME, *map(str, address)])


def prompt_declaration(key: str, name: str, group: str, instruction: Instruction, guessed: str = "") -> Declaration:
    claims = tuple(Claim(Part.INSTRUCTION, piece.span) for piece in instruction.pieces)
    return Declaration(key, name, claims[0].span.file, DIALECT_NAME, group, claims, instruction, guessed=guessed)


def templated_piece(project: Project, piece: Piece, syntax: TemplateSyntax = "auto") -> Piece:
    """A file, or a string in a document, as its template engine reads it."""
    if syntax == "auto":
        syntax = _SYNTAX_BY_EXTENSION.get(posixpath.splitext(piece.span.file)[1], syntax)
    return templated(piece, syntax, project.shared(Engines).detect)


def is_text(text: str) -> bool:
    return "\0" not in text and text == text.encode(errors="replace").decode()


def file_body(project: Project, path: str) -> Piece:
    """All of a file but its front matter, which may name a model."""
    text = project.text(path)
    matter = front_matter.parse(text)
    headed = matter is not None and bool(matter.entries)
    start = matter.body if matter and headed else int(text.startswith("\ufeff"))
    piece = plain_piece(Span(path, start, len(text)), text[start:], newline_of(text))
    return piece.stripped() if piece.text.strip() else piece.through("", lambda new: "\n" * headed + f"{new.strip()}\n")
