"""A string in code, in any language, as the dialect of that language reports it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from .instruction import Instruction, Piece
from .project import Project


class LiteralKind(StrEnum):
    """Where a string stands in the code. The examples give its address."""

    CONSTANT = "constant"  # SYSTEM
    ATTRIBUTE = "attribute"  # Prompts.main_system
    RETURN = "return"  # build_prompt.return
    LOCAL = "local"  # answer.prompt
    ENTRY = "entry"  # PROMPTS.triage
    ARGUMENT = "argument"  # answer.create.instructions
    MESSAGE = "message"  # answer.create.messages.system
    DOCSTRING = "docstring"  # Classify.__doc__


@dataclass(frozen=True, eq=False)
class Literal:
    """A string in code or in a document, with its address."""

    address: tuple[str, ...]
    """Its dotted key: unique in its file, and unchanged by an edit of any string's text."""
    shape: LiteralKind
    instruction: Instruction
    """Its text, with the placeholders of the language and of the template engine that really fills it."""
    names: tuple[str, ...] = ()
    """What it, its function, its keyword and its callee are called, the nearest first. A callee is dotted, and is
    followed by "()", as in ("instructions", "client.responses.create()", "answer"). For a docstring, also the
    decorators ("@tool") and the base classes ("dspy.Signature")."""
    role: str = ""
    """The role of the message that it is the content of, if any."""
    unfilled: Instruction | None = None
    """Its text before any template engine reads it, where that may differ."""

    @property
    def key(self) -> str:
        return ".".join(self.address)

    @property
    def sketch(self) -> str:
        """An approximation of its text that is cheap to get, and enough to judge what it is for."""
        return self.instruction.sketch if isinstance(self.instruction, LazyInstruction) else self.instruction.text


class LazyInstruction(Instruction):
    """An instruction that is read on first use, since few strings of a file are ever wanted.

    It has no pieces if it turns out that the string cannot be rewritten safely.
    """

    def __init__(self, sketch: str, read: Callable[[], Piece | None]) -> None:
        self.sketch, self._read = sketch, read

    @cached_property
    def pieces(self) -> tuple[Piece, ...]:
        piece = self._read()
        return (piece,) if piece else ()


class Literals:
    """The strings of a snapshot's files, from whichever dialect knows the language."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.readers: list[Callable[[Project, str], Iterable[Literal]]] = []

    def of(self, path: str) -> list[Literal]:
        return [literal for read in self.readers for literal in read(self._project, path)]
