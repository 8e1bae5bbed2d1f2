"""Following an instruction from the expression that is passed to the places where its text lives."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection
from contextlib import suppress

from ..instruction import Piece, plain_piece
from ..project import Span
from . import SUFFIXES
from .bindings import imported, sole_return
from .engines import templated_by_use
from .modules import folders_above
from .program import Program
from .source import FUNCTIONS, Ref
from .tags import tag_of
from .texts import TRIMS, joined_piece, operands, text_piece

_MOST_STEPS = 100
_MARKER = re.compile(r"\{+ ?\w+ ?\}+")


class NotFollowed(Exception):
    """The expression is of a shape that is not understood. The message says why, as a sentence."""


class Follower:
    def __init__(self, program: Program, helpers: Collection[str] = (), what: str = "instruction") -> None:
        self._program, self._helpers, self._what = program, helpers, what
        self._steps = 0

    def follow(self, given: Ref) -> list[Piece]:
        program, ref = self._program, self._program.value(given)
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise self._unclear(ref, "refers to itself, or is built in too many steps")
        if piece := text_piece(ref):
            return [templated_by_use(program.project, piece)]
        if ref.type in FUNCTIONS:
            if (returned := sole_return(ref)) is None:
                raise self._unclear(ref, "comes from a function without exactly one return")
            return self.follow(returned)
        if ref.type == "call_expression":
            return self._computed(ref)
        if ref.type == "object" and (content := program.members(ref).get("content")):
            return self.follow(content)
        if ref.type == "array":
            # Each element is a system message of its own.
            plain = all(text_piece(item.bare) for item in ref.children)
            piece = joined_piece(ref, "\n\n") if plain else None
            return [piece] if piece else self._longest(ref, program.elements(ref))
        if len(terms := operands(ref)) > 1:
            with suppress(NotFollowed):
                return [piece for term in terms for piece in self.follow(term)]
            return self._longest(ref, terms)
        if passed := program.passed(ref):
            return self.follow(passed)
        if (taken := imported(ref)) and (path := program.modules.resolve(ref.source.path, taken[0])):
            return self._file(ref, path)
        raise self._unclear(ref, f"is {ref.code}, which is set at run time" if "ident" in ref.type else "is computed")

    def _longest(self, whole: Ref, parts: list[Ref]) -> list[Piece]:
        found = []
        for part in parts:
            with suppress(NotFollowed):
                found.append(self.follow(part))
        if not found:
            raise self._unclear(whole, "is made of parts that are set at run time")
        return max(found, key=lambda pieces: sum(len(piece.text) for piece in pieces))

    def _computed(self, call: Ref) -> list[Piece]:
        program, given, callee = self._program, call.arguments, call.callee or call
        receiver, method = call.method or (call, "")
        name = (imported(callee) or ("", callee.code))[1]
        if given and name in self._helpers:
            return self.follow(given[0])
        if len(given) == 1 and (tag := tag_of(call)):
            pieces = self.follow(given[0])
            return [tag.applied(pieces[0])] if len(pieces) == 1 else pieces
        if (function := program.value(callee)).type in FUNCTIONS:
            return self.follow(function)
        if method in TRIMS:
            pieces = self.follow(receiver)
            return [pieces[0].stripped(left=TRIMS[method][0], right=TRIMS[method][1])] if len(pieces) == 1 else pieces
        first = program.text(given[0]) if given else None
        # Any other replacement could also hit words that an edit brings in.
        if method == "toString" or (method in ("replace", "replaceAll") and _MARKER.fullmatch(first or "")):
            return self.follow(receiver)
        if method == "join" and first is not None and (piece := joined_piece(program.value(receiver), first)):
            return [piece]
        if given and name.rpartition(".")[2] in ("readFileSync", "readFile") and (path := self._path(given[0])):
            return self._file(call, path)
        raise self._unclear(call, f"is computed by {method or callee.code[:40]}()")

    def _path(self, given: Ref) -> str | None:
        """The file that a path such as `join(__dirname, "a.md")` names, from the nearest folder that has it."""
        program, ref = self._program, self._program.value(given)
        while len(ref.arguments) == 1:
            ref = ref.arguments[0].bare
        parts = [program.text(part) for part in ref.arguments or [ref]]
        # The start may be a folder that is known at run time, and the end the base of a URL.
        parts = parts[:1] if ref.type == "new_expression" else parts[parts[0] is None :]
        if not parts or None in parts:
            return None
        paths = (posixpath.join(folder, *filter(None, parts)) for folder in folders_above(ref.source.path))
        return next(filter(program.project.has, map(posixpath.normpath, paths)), None)

    def _file(self, ref: Ref, path: str) -> list[Piece]:
        text = self._program.project.text(path)
        if path.endswith((*SUFFIXES, ".json", ".yaml", ".yml", ".toml")) or not text.strip():
            raise self._unclear(ref, f"comes from {path}, where sgpo finds no one text")
        start = int(text.startswith("\ufeff"))
        return [
            templated_by_use(self._program.project, plain_piece(Span(path, start, len(text)), text[start:]).stripped())
        ]

    def _unclear(self, ref: Ref, cause: str) -> NotFollowed:
        fix = "To make it editable, pass a string or a constant."
        return NotFollowed(f"Its {self._what} {cause} ({ref.where}). {fix}")
