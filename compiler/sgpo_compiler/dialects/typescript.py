"""The language of TypeScript and JavaScript files: their strings and their syntax. It declares no agents."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..declaration import Declaration, Layout
from ..dialect import Dialect
from ..literals import Literal
from ..project import Project, Span
from ..typescript import SUFFIXES

if TYPE_CHECKING:
    from ..typescript.source import Source


class TypeScript(Dialect):
    """Reads the strings and the syntax of TypeScript files.

    The parser is imported only once there is a file for it.
    """

    name = "typescript"

    def read(self, project: Project) -> Iterable[Declaration]:
        return ()

    def literals(self, project: Project, path: str) -> Iterable[Literal]:
        if not path.endswith(SUFFIXES):
            return ()
        from ..typescript.literals import literals

        return list(literals(project, path))

    def layout(self, project: Project, path: str) -> Layout | None:
        if (source := _source(project, path)) is None:
            return None
        return Layout(comments=tuple({ref.span: None for ref in source.matching(r"/[/*]") if ref.type == "comment"}))

    def syntax_error(self, project: Project, path: str) -> str | None:
        source = _source(project, path)
        return source.error() if source else None

    def strings(self, project: Project, span: Span) -> Iterable[str]:
        pieces = (piece for literal in self.literals(project, span.file) for piece in literal.instruction.pieces)
        return [piece.text for piece in pieces if span.holds(piece.span)]


def _source(project: Project, path: str) -> Source | None:
    if not path.endswith(SUFFIXES):
        return None
    from ..typescript.source import source_of

    return source_of(project, path)


DIALECT = TypeScript()
