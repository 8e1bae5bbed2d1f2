"""One string or template literal: its text, and the literal that yields another text with the fewest changes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from ..alignment import word_changes
from ..instruction import LITERAL_BRACE
from ..prose import NAME
from .source import Ref

Escapes = Literal["cooked", "raw", "dedent"]
"""Who reads the backslashes: the language, nobody (`String.raw`), or the package `dedent` in its own way."""
Atom = tuple[str, str]
"""The smallest part of a literal: what it shows, and its source."""

LATE_NEWLINE = "\ud801"
"""Stands for a `\\n` that `dedent` turns into a line end only after it has removed the margin."""
_CODE_POINT = r"x[\da-fA-F]{2}|u[\da-fA-F]{4}|u\{[\da-fA-F]+\}"
_PAIR = r"u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}"
_SPECIAL: dict[Escapes, re.Pattern[str]] = {
    "cooked": re.compile(rf"(\r\n?|\\(?:{_PAIR}|{_CODE_POINT}|\r\n|0\d|.))", re.S),
    "raw": re.compile(r"(\r\n?)"),
    "dedent": re.compile(rf"(\r\n?|\\(?:{_PAIR}|{_CODE_POINT}|\r?\n[ \t]*|[`${{ntrvbf0]))"),
}
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "v": "\v", "b": "\b", "f": "\f", "0": "\0"}
_SURROGATE = re.compile("[\ud800\ud802-\udfff]")


class Slots:
    """The code that fills a text, each expression under a name that a model can keep."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        """`taken` are the names that the text itself has in braces."""
        self.code: dict[str, str] = {}
        self._taken = taken

    def shown(self, code: str) -> str:
        name = next((name for name, known in self.code.items() if known == code), None)
        if name is None:
            words = re.findall(r"[A-Za-z_]\w*", re.split(r"""['"`]""", code)[0], re.A)[:3]
            name = code if re.fullmatch(NAME, code) else "_".join(words) or "value"
            while name in self.code or name in self._taken:
                name += "_"
            self.code[name] = code
        return f"{{{name}}}"


@dataclass(frozen=True)
class StringToken:
    quote: str
    parts: tuple[Atom, ...] = ()
    """Runs of plain text, which show as they are written, and escapes and substitutions, which do not."""
    escapes: Escapes = "cooked"

    @classmethod
    def read(cls, ref: Ref, slots: Slots, escapes: Escapes = "cooked") -> StringToken | None:
        """Parse a literal.

        None if the text is not valid Unicode, or has an escape that strict code may not have.
        """
        span, text = ref.span, ref.source.text
        parts: list[Atom] = []
        position = span.start + 1
        try:
            for child in ref.children if ref.type == "template_string" else ():
                if child.type == "template_substitution":
                    parts += _parts(text[position : child.span.start], escapes)
                    parts.append((slots.shown(child.code[2:-1].strip()), child.code))
                    position = child.span.end
            parts += _parts(text[position : span.end - 1], escapes)
        except (ValueError, OverflowError):
            return None
        token = cls(text[span.start], tuple(parts), escapes)
        return None if _SURROGATE.search(token.text) else token

    @property
    def text(self) -> str:
        return "".join(shown for shown, _ in self.parts)

    def rewritten(self, text: str, slots: Mapping[str, str], newline: str) -> str:
        """A literal like this one that reads as `text`. One in quotes becomes a template if it must hold code."""
        if self.quote != "`" and any(f"{{{name}}}" in text for name in slots):
            return StringToken("`").rewritten(text, slots, newline)
        atoms = [atom for shown, source in self.parts for atom in _split(shown, source)]
        index = {at: i for i, at in enumerate(accumulate((len(shown) for shown, _ in atoms), initial=0))}
        for a, b, c, d in reversed(word_changes(self.text, text)):
            atoms[index[a] : index[b]] = self._encoded(text[c:d], slots, newline)
        return self.quote + self._joined([source for _, source in atoms]) + self.quote

    def _encoded(self, text: str, slots: Mapping[str, str], newline: str) -> Iterator[Atom]:
        for part in re.split(rf"(\{{{NAME}\}})", text):
            if part.startswith("{") and part.endswith("}") and part[1:-1] in slots:
                code = slots[part[1:-1]]
                # A comment at the end of the code would swallow the brace.
                yield part, "${" + code + newline * bool(re.search(r"(?:^|\s)//.*\Z", code)) + "}"
            else:
                yield from ((char, self._character(char, newline)) for char in part.replace(LITERAL_BRACE, "{"))

    def _character(self, char: str, newline: str) -> str:
        if self.quote == "`" and char in "\n\t":
            return newline if char == "\n" else char
        if char == self.quote or (char == "\\" and self.escapes == "cooked"):
            return "\\" + char
        if char.isprintable():
            return char
        named = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}
        return named.get(char) or (f"\\u{ord(char):04x}" if ord(char) < 2**16 else f"\\u{{{ord(char):x}}}")

    def _joined(self, sources: list[str]) -> str:
        """Neighbours that were apart must not together make a substitution or another escape."""
        for i, (source, following) in enumerate(pairwise(sources)):
            if source == "$" and following == "{" and self.quote == "`":
                sources[i] = "\\$"
            elif source == "\\0" and following[:1].isdigit():
                sources[i] = "\\x00"
        return "".join(sources)


def _split(shown: str, source: str) -> list[Atom]:
    return [(char, char) for char in shown] if shown == source else [(shown, source)]


def _parts(body: str, escapes: Escapes) -> Iterator[Atom]:
    for i, part in enumerate(_SPECIAL[escapes].split(body)):
        if part:
            yield (_unescaped(part, escapes) if i % 2 else part), part


def _unescaped(source: str, escapes: Escapes) -> str:
    if source[0] == "\r":
        return "\n"
    escape = source[1:]
    if escape[0] in "\r\n\u2028\u2029":
        return ""
    if escape[0] in "xu":
        characters = "".join(chr(int(digits.strip("xu{}"), 16)) for digits in escape.split("\\"))
        return characters.encode("utf-16", "surrogatepass").decode("utf-16")
    if escape != "0" and escape.isdigit():
        raise ValueError("an octal escape")
    return LATE_NEWLINE if escape == "n" and escapes == "dedent" else _CONTROLS.get(escape, escape)
