"""The strings of a file that a key can name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from ..instruction import Instruction, Piece
from ..literals import Literal
from ..project import Project
from .engines import templated_by_use
from .places import ExpressionAddress, addressed_children
from .source import Source, source_of
from .texts import text_piece

_QUOTE = re.compile(rb"""["'`]""")


def literals(project: Project, path: str) -> Iterator[Literal]:
    seen: Counter[str] = Counter()
    for place, piece in _texts(source_of(project, path)):
        *outer, last = place.address or ("default",)
        seen[key := ".".join((*outer, last))] += 1
        address = (*outer, last if seen[key] == 1 else f"{last}#{seen[key]}")
        if place.shape:
            text, unfilled = Instruction((templated_by_use(project, piece),)), Instruction((piece,))
            yield Literal(address, place.shape, text, place.names, place.role, unfilled)


@lru_cache(maxsize=512)
def _texts(source: Source) -> list[tuple[ExpressionAddress, Piece]]:
    """Every text of a file, with its address. Code within a text's placeholder is not searched."""
    found, pending = [], [(source.root, ExpressionAddress())]
    while pending:
        ref, place = pending.pop()
        if not _QUOTE.search(source.data, ref.node.start_byte, ref.node.end_byte):
            continue
        if place.shape and (piece := text_piece(ref)):
            found.append((place, piece))
        elif ref.type not in ("string", "template_string"):
            pending += reversed(list(addressed_children(ref, place)))
    return found
