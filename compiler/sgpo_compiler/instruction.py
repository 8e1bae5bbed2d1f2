"""An instruction as the pieces of source that it is made of, each able to write itself back."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from .alignment import distribute, lines_of
from .errors import refusal
from .project import Span, Splice, newline_of
from .prose import examples_span

LITERAL_BRACE = "\ud800"
"""Stands for a "{" that must not open a placeholder. Requests cannot hold it: it is not valid Unicode."""


@dataclass(frozen=True)
class Piece:
    """A stretch of source that supplies part of an instruction."""

    span: Span
    text: str
    """What this piece adds to the instruction, with placeholders shown as `{name}`."""
    write: Callable[[str], str] | None
    """Gives the source for `span` that yields a new text. None: the piece is code, shown as one placeholder."""
    slots: Mapping[str, str] = field(default_factory=dict)
    """The code behind each placeholder that the language itself fills."""
    label: str = "text"
    """The placeholder to show if the piece turns out to be off limits."""
    respell: Callable[[str], str] | None = None
    """Turns placeholders that a new text spells as the source does, such as `{{ name }}`, into `{name}`."""

    def through(self, text: str, back: Callable[[str], str]) -> Piece:
        """This piece showing `text` instead. `back` turns a new text into the form that the piece had."""
        write = self.write
        return self if write is None else replace(self, text=text, write=lambda new: write(back(new)))

    def stripped(self, *, left: bool = True, right: bool = True) -> Piece:
        """This piece without its outer whitespace, which stays in the source."""
        start = len(self.text) - len(self.text.lstrip()) if left else 0
        end = max(start, len(self.text.rstrip())) if right else len(self.text)

        def back(new: str) -> str:
            new = new.lstrip() if left else new
            return self.text[:start] + (new.rstrip() if right else new) + self.text[end:]

        return self.through(self.text[start:end], back)

    def frozen(self) -> Piece:
        """This piece as a placeholder that cannot be edited."""
        return Piece(self.span, f"{{{self.label}}}", None, {self.label: self.label}, self.label)


@dataclass(frozen=True)
class Instruction:
    """An agent's instruction, as the pieces of source that make it up."""

    pieces: tuple[Piece, ...]

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @property
    def slots(self) -> dict[str, str]:
        return {name: code for piece in self.pieces for name, code in piece.slots.items()}

    @property
    def prose(self) -> tuple[Piece, ...]:
        """The pieces that are text in some file."""
        return tuple(piece for piece in self.pieces if piece.write and piece.span.start < piece.span.end)

    @property
    def file(self) -> str | None:
        """The file that holds most of the text."""
        return max(self.prose or self.pieces, key=lambda piece: len(piece.text)).span.file if self.pieces else None

    def respelled(self, new: str) -> str:
        for piece in self.pieces:
            new = piece.respell(new) if piece.respell else new
        return new

    def rewritten(self, new: str) -> list[Splice]:
        """The smallest changes to the source that make the instruction read `new`."""
        start, end = examples_span(new) or (0, 0)
        block = new[start:end]
        for name in self.slots:
            block = block.replace(f"{{{name}}}", f"{LITERAL_BRACE}{name}}}")
        rest = new[:start] + block + new[end:]
        splices: list[Splice] = []
        run: list[Piece] = []
        for piece in self.pieces:
            if piece.write:
                run.append(piece)
                continue
            before, found, rest = rest.partition(piece.text)
            if not found:
                raise refusal("placeholder", f"Code puts {piece.text} into the text. Keep it, in its original order.")
            splices += _fill(run, before, f"before {piece.text}")
            run = []
        return splices + _fill(run, rest, "at the end")


def _fill(run: list[Piece], text: str, where: str) -> list[Splice]:
    # Empty spans are places where a piece could be added. They serve only where there is no other.
    pieces = [piece for piece in run if piece.span.start < piece.span.end] or run[:1]
    if not pieces:
        if text.strip():
            raise refusal("placeholder", f"The source has no place for text {where}. Put the text elsewhere.")
        return []
    texts = _with_slots_in_place(pieces, distribute([piece.text for piece in pieces], text))
    return [
        (piece.span, piece.write(new))
        for piece, new in zip(pieces, texts, strict=True)
        if piece.write and new != piece.text
    ]


def _with_slots_in_place(pieces: list[Piece], texts: list[str]) -> list[str]:
    """The same text, cut so that each placeholder is in a piece that fills it. In any other it would be mere text."""
    whole, cuts = "".join(texts), list(accumulate(map(len, texts[:-1])))
    names = "|".join(re.escape(name) for piece in pieces for name in piece.slots)
    index = 0
    for match in re.finditer(rf"\{{({names})\}}", whole) if names and cuts else ():
        owners = [i for i, piece in enumerate(pieces) if i >= index and match[1] in piece.slots]
        if not owners:
            raise refusal("placeholder", f"Only one part of the source fills {match[0]}. Keep the original order.")
        current = sum(cut <= match.start() for cut in cuts)
        index = current if current in owners else owners[0]
        cuts = [min(cut, match.start()) if i < index else max(cut, match.end()) for i, cut in enumerate(cuts)]
    return [whole[start:end] for start, end in pairwise([0, *cuts, len(whole)])]


def plain_piece(span: Span, source: str, newline: str | None = None) -> Piece:
    """A piece for text that needs no escaping, such as a prompt file.

    Unchanged lines keep their line ends.
    """
    old = lines_of(source)
    shown = [line.replace("\r\n", "\n") for line in old]
    ending = newline or newline_of(source)

    def write(text: str) -> str:
        new = lines_of(text.replace(LITERAL_BRACE, "{"))
        opcodes = SequenceMatcher(None, shown, new, autojunk=False).get_opcodes()
        return "".join(
            "".join(old[a:b]) if tag == "equal" else "".join(new[c:d]).replace("\n", ending)
            for tag, a, b, c, d in opcodes
        )

    return Piece(span, "".join(shown), write)
