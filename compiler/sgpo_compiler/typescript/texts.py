"""An expression that spells a text, as one piece: a literal, a sum, a joined array, or these trimmed or dedented."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..alignment import distribute, lines_of, split_like
from ..errors import refusal
from ..instruction import LITERAL_BRACE, Piece
from ..project import Span
from ..prose import placeholders
from .source import Ref, Source
from .tags import Tag, tag_of
from .tokens import Escapes, Slots, StringToken

STRINGS = frozenset({"string", "template_string"})
TRIMS = {"trim": (True, True), "trimStart": (True, False), "trimEnd": (False, True)}
_MAX_DEPTH = 40
_ODD_SPACE = re.compile(r"[\r\u2028\u2029]|^[ \t]*(?:[^\S \t\n]|\ufeff)", re.M)
"""Tags differ in whether they take these for line ends or for indentation."""


def text_piece(ref: Ref) -> Piece | None:
    """The text of an expression, with the code in it as placeholders. None if the expression spells no text."""
    if ref.type not in (*STRINGS, "binary_expression", "call_expression") or ref.node.has_error:
        return None
    slots = Slots()
    piece = _TextReader(ref.source, slots).piece(ref)
    if piece and any(re.search(rf"(?<!\$)\{{{re.escape(name)}\}}", ref.code) for name in slots.code):
        # The text has a `{name}` of its own beside a `${name}`, and the two must not look alike.
        apart = _TextReader(ref.source, Slots(slots.code)).piece(ref)
        slots = Slots(slots.code.keys() & set(placeholders(apart.text if apart else "")))
        piece = _TextReader(ref.source, slots).piece(ref)
    return piece and replace(piece, slots=slots.code)


def constant(ref: Ref | None) -> str | None:
    """The value of a literal that holds no code."""
    slots = Slots()
    token = StringToken.read(ref, slots) if ref and ref.type in STRINGS else None
    return token.text if token and not slots.code else None


def operands(ref: Ref) -> list[Ref]:
    """The terms of a sum, from left to right. Any other expression is its own only term."""
    found = []
    while (
        ref.type == "binary_expression"
        and ref.word("operator") == "+"
        and (left := ref.field("left"))
        and (right := ref.field("right"))
    ):
        found.append(right)
        ref = left
    return [ref, *reversed(found)]


@dataclass(frozen=True)
class _Item:
    """A term of a sum or an element of an array."""

    ref: Ref
    text: str
    piece: Piece | None
    """None for code."""


class _TextReader:
    def __init__(self, source: Source, slots: Slots) -> None:
        self._source, self._slots = source, slots
        self._depth = 0

    def piece(self, ref: Ref) -> Piece | None:
        if ref.type in STRINGS:
            return self._literal(ref)
        if self._depth > _MAX_DEPTH or ref.type not in ("binary_expression", "call_expression"):
            return None
        known = dict(self._slots.code)
        self._depth += 1
        piece = self._sum(ref) if ref.type == "binary_expression" else self._call(ref)
        self._depth -= 1
        if piece is None:
            self._slots.code = known
        return piece

    def _literal(self, ref: Ref, escapes: Escapes = "cooked") -> Piece | None:
        token = StringToken.read(ref, self._slots, escapes)
        if token is None:
            return None

        def write(text: str) -> str:
            # A text that gains lines is easier to read, and to diff, in a template.
            like = StringToken("`") if token.quote != "`" and "\n" in text and "\n" not in token.text else token
            return self._written(like, text)

        return Piece(ref.span, token.text, write)

    def _call(self, ref: Ref) -> Piece | None:
        receiver, method = ref.method or (ref, "")
        given, template = ref.arguments, ref.field("arguments")
        if method in TRIMS and not given and (piece := self.piece(receiver.bare)):
            return self._widened(piece, ref).stripped(left=TRIMS[method][0], right=TRIMS[method][1])
        if method == "join":
            separator = constant(given[0]) if given else ","
            return None if separator is None else self._join(ref, receiver.bare, separator)
        if template and template.type == "template_string" and (tag := tag_of(ref)):
            return self._tagged(ref, tag, self._literal(template, tag.escapes))
        if len(given) == 1 and given[0].type in STRINGS and (tag := tag_of(ref)):
            return self._tagged(ref, tag, self._literal(given[0]))
        return None

    def _tagged(self, ref: Ref, tag: Tag, literal: Piece | None) -> Piece | None:
        if literal is None:
            return None
        piece = tag.applied(self._widened(literal, ref))
        tagged, span = piece.write, ref.span

        def write(text: str) -> str:
            code = tagged(text) if tagged else ""
            whole = self._source.text[: span.start] + code + self._source.text[span.end :]
            again = _at(Source(span.file, whole), ref.node.start_byte, replace(span, end=span.start + len(code)))
            slots = Slots()
            slots.code = dict(self._slots.code)
            read = again and _TextReader(again.source, slots).piece(again)
            same = read and _tidy(read.text) == _tidy(text.replace(LITERAL_BRACE, "{"))
            if same and slots.code == self._slots.code and not _ODD_SPACE.search(text):
                return code
            # Under this tag the text would read otherwise. A plain template can hold any.
            return self._written(StringToken("`"), text)

        return replace(piece, write=write)

    def _sum(self, ref: Ref) -> Piece | None:
        terms = operands(ref)
        pieces = [self.piece(term.bare) for term in terms] if len(terms) > 1 else []
        first = next((i for i, piece in enumerate(pieces) if piece), None)
        if first is None:
            return None
        if first > 1:
            # What comes before the first text may be a sum of numbers.
            terms[:first], pieces[:first] = [terms[first - 1].parent or terms[0]], [None]
        items = list(map(self._item, terms, pieces))

        def write(text: str) -> str:
            written = self._distributed(items, text)
            # One of the first two terms must be a string, or the others might be added as numbers.
            kept = [(item, code) for item, codes in zip(items, written, strict=True) for code in codes]
            if all(item.piece is None and code == item.ref.code for item, code in kept[:2]):
                next(filter(None, written), written[0]).insert(1, '""')
            return self._rejoined(items, written, "+")

        return Piece(ref.span, "".join(item.text for item in items), write)

    def _join(self, ref: Ref, listed: Ref, separator: str) -> Piece | None:
        receiver, method = listed.method or (listed, "")
        filtered = method == "filter" and [given.code for given in listed.arguments] == ["Boolean"]
        piece = self.joined(receiver.bare if filtered else listed, separator, filtered=filtered)
        return piece and self._widened(piece, ref)

    def joined(self, array: Ref, separator: str, *, filtered: bool = False) -> Piece | None:
        """One piece for a joined array. With `filtered`, empty elements are dropped before the join."""
        items = [self._item(ref, self.piece(ref.bare)) for ref in array.children] if array.type == "array" else []
        if not any(item.piece for item in items):
            return None
        shown = [item for item in items if item.text or not filtered]

        def write(text: str) -> str:
            written = self._split(shown, text, separator, filtered) if separator else self._distributed(shown, text)
            by_item = dict(zip((item.ref for item in shown), written, strict=True))
            if not shown:
                return self._new(items, text)
            return self._rejoined(items, [by_item.get(item.ref, [item.ref.code]) for item in items], ",")

        inside = Span(self._source.path, items[0].ref.span.start, items[-1].ref.span.end)
        return Piece(inside, separator.join(item.text for item in shown), write)

    def _item(self, ref: Ref, piece: Piece | None) -> _Item:
        return _Item(ref, piece.text if piece else self._slots.shown(ref.code), piece and self._widened(piece, ref))

    def _distributed(self, items: Sequence[_Item], text: str) -> list[list[str]]:
        """For each item of a text without separators, the expressions that take its place."""
        texts = distribute([item.text for item in items], text) if items else []
        return [self._replaced(items, item, new) for item, new in zip(items, texts, strict=True)]

    def _replaced(self, items: Sequence[_Item], item: _Item, text: str) -> list[str]:
        if text == item.text:
            return [item.ref.code]
        if item.ref.type == "template_string" and item.piece and item.piece.write:
            return [item.piece.write(text)] if text else []
        if (
            item.ref.type == "string"
            and "\n" in item.text.strip("\n")
            and (token := StringToken.read(item.ref, Slots()))
        ):
            return [self._written(token, text)] if text else []
        before, middle, after = text, [], ""
        if item.piece is None and item.text in text:
            (before, _, after), middle = text.partition(item.text), [item.ref.code]
            if before and item.ref.type == "binary_expression":
                return [self._new(items, text)]  # After a string, `a + b` would no longer be added first.
        elif item.ref.type != "string" and item.piece and item.piece.write and text.strip():
            # It may be trimmed, so the whitespace around it goes into literals of its own.
            (before, _, after), middle = text.partition(text.strip()), [item.piece.write(text.strip())]
            if item.text != item.text.strip():
                before, middle, after = text, [], ""
        first, last = ([self._new(items, line) for line in lines_of(part)] for part in (before, after))
        return [*first, *middle, *last]

    def _split(self, items: Sequence[_Item], text: str, separator: str, filtered: bool) -> list[list[str]]:
        """For each element of a joined array, the elements that take its place."""
        parts: list[int | str] = []
        for part in split_like([item.text for item in items], text, separator):
            if filtered and parts and "" in (part, parts[-1]):
                parts[-1] = separator.join(items[p].text if isinstance(p, int) else p for p in (parts[-1], part))
            else:
                parts.append(part)
        code = {item.text: item.ref.code for item in items if item.piece is None}
        written: list[list[str]] = [[] for _ in items]
        place = 0
        for part in parts if items else ():
            place = part if isinstance(part, int) else place
            new = items[part].ref.code if isinstance(part, int) else code.get(part) or self._new(items, part)
            written[place].append(new)
        return written

    def _new(self, items: Sequence[_Item], text: str) -> str:
        """A literal in the quotes of its neighbours."""
        quote = next((item.ref.code[0] for item in items if item.ref.type == "string"), "`")
        return self._written(StringToken(quote), text)

    def _written(self, like: StringToken, text: str) -> str:
        for name, code in self._slots.code.items():
            if code.startswith("...") and f"{{{name}}}" in text:
                raise refusal("placeholder", f"Code puts a list at {{{name}}}. Keep it on a line of its own.")
        return like.rewritten(text, self._slots.code, self._source.newline)

    def _rejoined(self, items: Sequence[_Item], written: Sequence[Sequence[str]], operator: str) -> str:
        """Expressions with the gaps that the items had. Of the gap before an item that is gone, comments stay."""
        text, spans = self._source.text, [item.ref.span for item in items]
        gaps = ["", *(text[before.end : after.start] for before, after in pairwise(spans))]
        plain = next((gap for gap in gaps if gap.strip() == operator), None)
        lead = text[: spans[0].start]
        broken = "\n" in "".join(gaps) or not lead[lead.rfind("\n") + 1 :].strip()
        space = self._source.newline + self._source.indent(spans[-1].start) if broken else " "
        usual = plain or " " * (operator == "+") + operator + space
        source, started = "", False
        for gap, codes in zip(gaps, written, strict=True):
            if started and codes:
                source += gap
            elif gap.strip() not in ("", operator):
                source += re.sub(rf"(//.*|/\*(?s:.*?)\*/)|[{operator}]", lambda match: match[1] or "", gap)
            source += usual.join(codes)
            started |= bool(codes)
        return source

    def _widened(self, piece: Piece, whole: Ref) -> Piece:
        """The piece with the code around it, up to the ends of an expression that holds it."""
        text, span = self._source.text, whole.span
        before, after = text[span.start : piece.span.start], text[piece.span.end : span.end]
        write: Callable[[str], str] = piece.write or str
        return replace(piece, span=span, write=lambda new: before + write(new) + after)


def joined_piece(array: Ref, separator: str) -> Piece | None:
    """The elements of an array that is joined elsewhere."""
    slots = Slots()
    piece = None if array.node.has_error else _TextReader(array.source, slots).joined(array, separator)
    return piece and replace(piece, slots=slots.code)


def _at(source: Source, byte: int, span: Span) -> Ref | None:
    """The expression that is exactly this span, which starts at this byte."""
    node = source.root.node.named_descendant_for_byte_range(byte, byte + 1)
    found = Ref(source, node).ancestors() if node else ()
    return next((ref for ref in found if ref.span == span and not ref.node.has_error), None)


def _tidy(text: str) -> str:
    return re.sub(r"(?m)^[ \t]+$", "", text).strip()
