"""The strings that a dotted key names in code. The dialects know the languages."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase

from ...formats.templates import templated
from ...instruction import Instruction
from ...literals import Literal, LiteralKind, Literals
from ...project import Project
from ...settings import TemplateSyntax

_IMPLIED = ("return", "__doc__")
"""A key may stop short of these, and so be the name of a function or a class."""


def strings(
    project: Project, path: str, key: str, syntax: TemplateSyntax
) -> Iterator[tuple[tuple[str, ...], str, Instruction]]:
    """Each string's address, what the wildcards stood for or else the key, and its text."""
    literals, wanted = project.shared(Literals).of(path), key.split(".")
    found = [literal for literal in literals if _fits(literal, wanted)]
    for ending in _IMPLIED if "*" not in wanted[-1] else ():
        found = found or [literal for literal in literals if _fits(literal, [*wanted, ending])]
    for literal in found:
        label = ".".join(part for part, pattern in zip(literal.address, wanted, strict=False) if "*" in pattern)
        if (instruction := _instruction(literal, syntax)).pieces:
            yield literal.address, label or key, instruction
        else:
            project.skip(f"{path}:{literal.key}", "sgpo cannot rewrite this string safely. Make it a plain literal.")


def _fits(literal: Literal, wanted: list[str]) -> bool:
    # A docstring is seldom for a model, so `Prompts.*` leaves it out.
    if len(literal.address) != len(wanted) or (literal.shape == LiteralKind.DOCSTRING and wanted[-1] != "__doc__"):
        return False
    return all(map(fnmatchcase, literal.address, wanted))


def _instruction(literal: Literal, syntax: TemplateSyntax) -> Instruction:
    if syntax == "auto":
        return literal.instruction
    return Instruction(tuple(templated(piece, syntax) for piece in (literal.unfilled or literal.instruction).pieces))
