"""Names and types that are safe to write into any dialect."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_SCALAR = r"(?:str|int|float|bool)"
_ELEMENT = rf"(?:{_SCALAR}|list\[{_SCALAR}\])"
FIELD_TYPE = re.compile(rf"(?:{_SCALAR}|list\[{_ELEMENT}\]|dict\[str, {_ELEMENT}\])(?: \| None)?")
_SPELLINGS = {"string": "str", "text": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list"}


def normalize_name(text: str) -> str:
    """A lower-case identifier that serves as an agent's name, its variable and its file name."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", letters)
    name = re.sub(r"[^a-z0-9]+", "_", spaced.lower())[:48].strip("_")
    if not name or name[0].isdigit():
        return f"agent_{name}"[:48].rstrip("_")
    return f"{name}_agent" if keyword.iskeyword(name) else name


def normalize_type(text: str) -> str | None:
    """The type in Python's spelling, or None if it is outside the small grammar that fields may use."""
    words = re.sub(r"[A-Za-z]+", lambda word: _SPELLINGS.get(word[0].lower(), word[0].lower()), text)
    spelled = re.sub(r"^optional\[(.*)\]$", r"\1|none", re.sub(r"\s+", "", words))
    spelled = re.sub(r"\blist(?!\[)", "list[str]", spelled).replace(",", ", ").replace("|none", " | None")
    return spelled if FIELD_TYPE.fullmatch(spelled) else None


def unique_ids(things: Sequence[tuple[str, str, str]]) -> dict[str, str]:
    """A unique id for each (key, name, file).

    It is `name`, or `name@file` where names repeat, or `name@file#2` within one file.
    """
    names = Counter(name for _, name, _ in things)
    seen: Counter[str] = Counter()
    ids = {}
    for key, name, file in things:
        label = name if names[name] == 1 else f"{name}@{file}"
        seen[label] += 1
        ids[key] = label if seen[label] == 1 else f"{label}#{seen[label]}"
    return ids
