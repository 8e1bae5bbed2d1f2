"""One string token: its text, and the token that yields another text with the fewest changes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from ...alignment import word_changes
from ...instruction import LITERAL_BRACE
from ...prose import NAME
from ..analysis.module import STRING, parse_quietly

TOKEN = re.compile(rf"([A-Za-z]{{0,2}})({STRING})", re.S)
_ESCAPE = re.compile(r"\\(?:\r\n|[\n\\'\"abfnrtv]|[0-7]{1,3}|x\w\w|N\{[^}]*\}|u\w{4}|U\w{8})")
_FIELD_PART = re.compile(rf"{STRING}|[{{}}]", re.S)


@dataclass
class Slots:
    """The replacement fields of a template, each under a name that a model can keep."""

    fields: dict[str, str] = field(default_factory=dict)

    def name(self, written: str) -> str:
        """The name for a field such as `{user.name}` or `{price:.2f}`."""
        for name, known in self.fields.items():
            if known == written:
                return name
        inner = written[1:-1].strip()
        words = "_".join(re.findall(r"[A-Za-z_]\w*", re.split(r"[:!'\"]", inner)[0])[:3])
        name = inner if re.fullmatch(NAME, inner) else words or "_".join(["value", *re.findall(r"^\d+", inner)])
        while name in self.fields:
            name += "_"
        self.fields[name] = written
        return name


@dataclass(frozen=True)
class StringToken:
    prefix: str
    quote: str
    atoms: tuple[tuple[str, str], ...]
    """The smallest parts of the body: what each shows, and its source."""

    @classmethod
    def read(cls, source: str, slots: Slots) -> StringToken | None:
        """Parse one string token.

        None if `source` is anything else, or Python would read it differently.
        """
        match = TOKEN.fullmatch(source)
        if match is None or set(match[1].lower()) - set("rfu"):
            return None
        quote = match[2][:3] if match[2][:3] in ('"""', "'''") else match[2][0]
        try:
            node = parse_quietly(source, "eval")
            token = cls(match[1], quote, tuple(_atoms(match[2][len(quote) : -len(quote)], match[1].lower(), slots)))
        except (SyntaxError, ValueError):
            return None
        body = node.body if isinstance(node, ast.Expression) else node
        parts = body.values if isinstance(body, ast.JoinedStr) else [body]
        parsed = "".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
        ours = "".join(shown for shown, _ in token.atoms if len(shown) == 1)
        return token if parsed == ours or "=" in "".join(slots.fields.values()) else None

    @property
    def text(self) -> str:
        return "".join(shown for shown, _ in self.atoms)

    @property
    def source(self) -> str:
        return self.prefix + self.quote + "".join(source for _, source in self.atoms) + self.quote

    def rewritten(self, text: str, slots: Mapping[str, str], newline: str) -> str | None:
        """A token like this one that reads as `text`. Every attempt is parsed back, so text cannot become code."""
        live = "f" in self.prefix.lower() or any(f"{{{name}}}" in text for name in slots)
        plain = "f" if live else ""
        attempts = [(self.prefix, self.quote, False), (self.prefix, self.quote, True), (plain, self.quote, True)]
        # Before Python 3.12 a field cannot hold the quote of its own string.
        for prefix, quote, careful in [*attempts, (plain, '"""', True), (plain, "'''", True)]:
            if live and "f" not in prefix.lower():
                continue
            writer = _Writer(prefix.lower(), quote, careful, slots, newline)
            body = self._patched(text, writer) if (prefix, quote) == (self.prefix, self.quote) else writer.encode(text)
            seen = Slots(dict(slots))
            token = StringToken.read(prefix + quote + body + quote, seen)
            if token and token.text == text.replace(LITERAL_BRACE, "{") and seen.fields == slots:
                return token.source
        return None

    def _patched(self, text: str, writer: _Writer) -> str:
        shown = accumulate((len(part) for part, _ in self.atoms), initial=0)
        offsets = dict(zip(shown, accumulate((len(source) for _, source in self.atoms), initial=0), strict=True))
        body = "".join(source for _, source in self.atoms)
        for a, b, c, d in reversed(word_changes(self.text, text)):
            body = body[: offsets[a]] + writer.encode(text[c:d]) + body[offsets[b] :]
        return body


@dataclass(frozen=True)
class _Writer:
    prefix: str
    quote: str
    careful: bool
    slots: Mapping[str, str]
    newline: str

    def encode(self, text: str) -> str:
        parts = re.split(rf"\{{({NAME})\}}", text)
        return "".join(
            self.slots[part] if i % 2 and part in self.slots else self._literal(f"{{{part}}}" if i % 2 else part)
            for i, part in enumerate(parts)
        )

    def _literal(self, text: str) -> str:
        return "".join(map(self._character, text.replace(LITERAL_BRACE, "{")))

    def _character(self, char: str) -> str:
        triple = len(self.quote) == 3
        if char in "{}":
            return char * 2 if "f" in self.prefix else char
        if char == "\n" and triple:
            return self.newline
        if "r" in self.prefix or (char == "\t" and triple):
            return char
        if char == self.quote[0]:
            return char if triple and not self.careful else "\\" + char
        return char if char.isprintable() and char != "\\" else char.encode("unicode_escape").decode()


def _atoms(body: str, prefix: str, slots: Slots) -> Iterator[tuple[str, str]]:
    i = 0
    while i < len(body):
        shown = source = body[i]
        if shown == "\r":
            shown, source = "\n", "\r\n" if body.startswith("\r\n", i) else "\r"
        elif shown == "\\" and "r" not in prefix and (escape := _ESCAPE.match(body, i)):
            source = escape[0]
            shown = "" if source.endswith("\n") else source.encode().decode("unicode_escape")
        elif shown in "{}" and "f" in prefix:
            source = shown * 2 if body.startswith(shown * 2, i) else body[i : _field_end(body, i)]
            shown = shown if source == shown * 2 else f"{{{slots.name(source)}}}"
        yield shown, source
        i += len(source)


def _field_end(body: str, start: int) -> int:
    depth = 0
    for match in _FIELD_PART.finditer(body, start):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth <= 0:
            return match.end()
    raise ValueError("a replacement field is not closed")
