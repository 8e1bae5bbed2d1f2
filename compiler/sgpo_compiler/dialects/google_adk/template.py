"""ADK's placeholders. It fills `{key}`, `{{key}}` and `{ key? }` from the session state, and has no escape for them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from ...alignment import lines_of
from ...instruction import LITERAL_BRACE, Instruction, Piece

JOINER = "\u2060"
"""Shows as nothing. After a brace it makes what follows no key, in every version of ADK."""
LIVE_BRACE = "\ud801"
"""Stands for a "{" that opens a new placeholder. Requests cannot hold it: it is not valid Unicode."""

_BRACED = re.compile(r"(\{+)([^{}]*)(\}+)")
_JOINED = re.compile(rf"(?<=\{{){JOINER}|(?<=\}}){JOINER}(?=\}})")
_STATE = "state:"


@dataclass(frozen=True)
class StateKey:
    text: str
    """The key, or the f-string field that supplies it."""
    optional: bool = False
    computed: bool = False

    @property
    def code(self) -> str:
        return _STATE + (f"{{{self.text}}}" if self.computed else self.text) + "?" * self.optional


def keys_of(instruction: Instruction | None) -> dict[str, StateKey]:
    """The keys that an instruction reads, by the name of their placeholder."""
    slots = instruction.slots if instruction else {}
    return {
        name: StateKey(code.removeprefix(_STATE).strip("{}?"), code.endswith("?"), "{" in code)
        for name, code in slots.items()
        if code.startswith(_STATE)
    }


def is_key(text: str) -> bool:
    return text.startswith("artifact.") or re.sub(r"^(app|user|temp):", "", text).isidentifier()


def templated(pieces: list[Piece]) -> list[Piece]:
    """The pieces with each key shown as `{name}`. They share their keys, so that text can move between them."""
    spellings: dict[StateKey, str] = {}
    for piece in pieces:
        for key, start, end in _uses(piece.text, piece.slots):
            spellings.setdefault(key, piece.text[start:end])
    taken = {name for piece in pieces for name in piece.slots}
    names: dict[StateKey, str] = {}
    for key in sorted(spellings, key=lambda key: (key.optional, key.text)):
        parts = (re.sub(r"^(?![A-Za-z_])|\W", "_", part) for part in re.split(r"[:.]", key.text))
        name = "state." * key.computed + ".".join(parts)
        while name in taken:
            name += "_optional" if key.optional else "_"
        taken.add(name)
        names[key] = name
    written = {names[key]: spelling for key, spelling in spellings.items()}
    return [_piece(piece, names, written) if piece.write else piece for piece in pieces]


def escaped(text: str, written: Mapping[str, str] | None = None, fields: Collection[str] = ()) -> str:
    """Escape a text so that ADK fills only the placeholders in `written`.

    Python fills `fields` before that.
    """

    def guard(match: re.Match[str]) -> str:
        opening, inner, closing = match.groups()
        outer = opening[1:] and opening[1:] + JOINER
        if written and inner in written:
            # ADK would take any further braces for the placeholder's own, and drop them.
            return outer + written[inner] + (closing[1:] and JOINER + closing[1:])
        if inner in fields:
            return f"{outer}{{{inner}{closing}"
        return opening + JOINER + inner + closing if is_key(inner.strip().removesuffix("?")) else match[0]

    return _BRACED.sub(guard, text).replace(LITERAL_BRACE, "{" + JOINER).replace(LIVE_BRACE, "{")


def _uses(text: str, fields: Collection[str]) -> Iterator[tuple[StateKey, int, int]]:
    for match in _BRACED.finditer(text):
        inner, depth = match[2].strip(), min(len(match[1]), len(match[3]))
        computed = match[2] in fields
        literal = text[match.start() - 1 : match.start()] in ("$", "\\")
        if not literal and (depth > 1 if computed else is_key(inner.removesuffix("?"))):
            key = StateKey(inner.removesuffix("?"), inner.endswith("?"), computed)
            yield key, match.start(2) - depth, match.end(2) + depth


def _piece(piece: Piece, names: Mapping[StateKey, str], written: Mapping[str, str]) -> Piece:
    def show(text: str) -> str:
        for key, start, end in reversed(list(_uses(text, piece.slots))):
            text = f"{text[:start]}{{{names[key]}}}{text[end:]}" if key in names else text
        return text

    def live(text: str) -> list[StateKey]:
        return [key for key, _, _ in _uses(text, piece.slots)]

    shown = _JOINED.sub("", show(piece.text))

    def back(new: str) -> str:
        whole = escaped(new, written, piece.slots)
        old, seen, wanted, lines = map(lines_of, (piece.text, shown, new, whole))
        if (len(old), len(wanted)) != (len(seen), len(lines)):
            return whole
        # Lines that stay keep their own spelling, unless that makes a key of something that spans lines.
        opcodes = SequenceMatcher(None, seen, wanted, autojunk=False).get_opcodes()
        kept = "".join("".join(old[a:b] if tag == "equal" else lines[c:d]) for tag, a, b, c, d in opcodes)
        return kept if live(kept) == live(whole) else whole

    slots = {**piece.slots, **{names[key]: key.code for key in live(piece.text)}}
    return replace(piece.through(shown, back), slots=slots, respell=show)
