"""Text as people save it and as models write it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator

from sgpo.errors import InputError

_ENCODINGS = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)
"""Unicode, and the code pages in which Windows programs save."""
_ODDS: dict[str | None, float] = {"utf-8": 2.5, "Windows-1252": 2.5}
"""They are the most common by far. Without this, a few accents in English text pass for Greek."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?][\"')\u201d]?(?= )|[\u3002\uff01\uff1f]")
_TRIGGERS = re.compile(
    r"@(?=\w)|[#!](?=[\d[])|\bGH-(?=\d)|/(?:issues|pulls?)/(?=\d)|<(?=\S)|\[(?=(?:skip|no|ci|actions)\W)|:(?=:)",
    re.IGNORECASE,
)


def encoding_of(data: bytes) -> str:
    import chardet  # It is slow to load, and `--help` does without it.

    guesses = chardet.detect_all(data, ignore_threshold=True, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    best = max(guesses, key=lambda guess: guess["confidence"] * _ODDS.get(guess["encoding"], 1))["encoding"]
    return "utf-8" if best in (None, "ascii") else str(best)


def decode(data: bytes, name: str) -> str:
    """A user's file as text with plain line feeds, whatever its encoding and line ends."""
    try:
        return data.decode(encoding_of(data)).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not valid text in the file's encoding. Save it as UTF-8.") from None


def json_problem(error: json.JSONDecodeError) -> str:
    """What a person did that JSON does not allow, and what to do about it."""
    before, rest = error.doc[: error.pos][-200:].rstrip(), error.doc[error.pos : error.pos + 3]
    causes = (
        (rest == "```", "Remove the Markdown fence."),
        (rest.startswith(("#", "//", "/*")), "Remove the comment."),
        (rest.startswith(",") or (before.endswith(",") and rest.startswith(("]", "}"))), "Remove the extra comma."),
        (rest.startswith(("'", "\u201c", "\u201d")), "Use straight double quotes."),
        (before.endswith("0") and rest[:1].isdigit(), "Put a number with a leading zero in quotes."),
    )
    fix = next((fix for applies, fix in causes if applies), "Mend or remove the line; it may be cut short.")
    return f"this is not valid JSON ({error.msg}). {fix}"


def as_text(value: object) -> str:
    """A string as it is, any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, cut between words in the middle: a conclusion usually stands at the end."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{_whole_words(text, limit - tail - 3)} … {_whole_words(text[::-1][: tail + 1], tail)[::-1]}"


def sentences(text: str, limit: int) -> str:
    """One line of as many whole sentences as fit in `limit` characters, or else of as many words."""
    line = printable(" ".join(text.split()))
    ends = [found.end() for found in _SENTENCE_END.finditer(line, 0, limit + 1) if found.end() <= limit]
    if len(line) <= limit:
        return line if not line or _SENTENCE_END.search(f"{line[-3:]} ") else f"{line}."
    return line[: ends[-1]] if ends else f"{_whole_words(line, limit - 2)} …"


def _whole_words(text: str, count: int) -> str:
    """The first `count` characters, less a word that they end inside. Text without spaces is cut anywhere."""
    partial = re.search(r"\s+\S{0,40}\Z", text[max(0, count - 60) : count + 1])
    return text[: max(0, count - 60) + partial.start() if partial else count]


def printable(text: str) -> str:
    """Text with nothing left that a terminal would obey, nor in Actions, the runner that reads the log."""
    if "GITHUB_ACTIONS" in os.environ or "GITEA_ACTIONS" in os.environ:
        text = re.sub(r"(?m)^(\s*:)(?=:)|(#)(?=#\[)", r"\1\2 ", text)
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    return shorten(printable(" ".join(text.split())), limit)


def strings_in(value: object) -> list[str]:
    """Every string inside a JSON value, keys aside."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def leaves_in(value: object) -> Iterator[str]:
    """Every string and number inside a JSON value, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def inert(text: str, limit: int = 200) -> str:
    """One line that a forge will not act on: no mention, issue reference, CI directive or tag survives whole."""
    return _TRIGGERS.sub(lambda match: match[0] + "\N{ZERO WIDTH SPACE}", one_line(text, limit))


def title(text: str, limit: int = 100) -> str:
    """Inert, and fit for a commit's subject."""
    return inert(sentences(text, limit).removesuffix("."), 2 * limit)


def listed(names: Iterable[str], limit: int = 8) -> str:
    names = list(names)
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def signed(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 3) + 0.0:+.3f}"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:.2f}"


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"
