"""A list of string literals that is joined, as one piece of an instruction."""

from __future__ import annotations

from ...alignment import split_like
from ...instruction import Piece
from ...project import Span
from ..analysis.ref import Ref
from ..analysis.syntax import gaps_of, items_of
from .literals import literal_piece, new_literal


def joined_piece(listed: Ref, separator: str) -> Piece | None:
    """One piece for a joined list of literals.

    None if the list holds anything else, even a comment, which an edit could displace.
    """
    module, items = listed.module, items_of(listed)
    pieces = [piece for item in items if (piece := literal_piece(item))]
    if not items or len(pieces) < len(items) or listed.source[0] not in "[(":
        return None
    gaps = [module.text[gap.start : gap.end] for gap in gaps_of(listed)]
    slots = {name: code for piece in pieces for name, code in piece.slots.items()}
    if "#" in "".join(gaps) or any(slots[name] != code for piece in pieces for name, code in piece.slots.items()):
        return None
    sources = [module.text[item.grouped.start : item.grouped.end] for item in items]
    usual = gaps[1] if len(items) > 1 else "," + (gaps[0] or " ")
    indent, quote = module.indent(items[0].span.start), "'" if items[0].source.endswith("'") else '"'

    def write(text: str) -> str:
        written = [
            sources[part] if isinstance(part, int) else new_literal(part, module, indent, quote, slots)
            for part in split_like([piece.text for piece in pieces], text, separator)
        ]
        lone_tuple = len(written) == 1 and listed.source[0] == "(" and "," not in gaps[-1]
        return gaps[0] + usual.join(written) + "," * lone_tuple + gaps[-1]

    inside = Span(listed.path, listed.span.start + 1, listed.span.end - 1)
    return Piece(inside, separator.join(piece.text for piece in pieces), write, slots)
