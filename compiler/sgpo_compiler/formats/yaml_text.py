"""A string in a YAML or JSON file as a piece of an instruction. Only that scalar is rewritten, in its own style."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from ..alignment import word_changes
from ..errors import refusal
from ..instruction import LITERAL_BRACE, Piece, plain_piece
from ..project import Project, Span, newline_of
from .yaml_bounds import yaml_excess

Keys = Sequence[str | int]
_YAML_1_1_WORDS = ("yes", "no", "on", "off")
"""Most harnesses are loaded by PyYAML, which reads these as booleans, `1:30` as a number, and rejects a bare tab."""
_WIDTH = 100


@lru_cache(maxsize=64)
def compose(text: str) -> Any:
    """The root node, with positions, or the reason as a `str` if the text does not parse."""
    # Imported here because most harnesses have no YAML.
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            root = YAML(typ="safe", pure=True).compose(text)
        return yaml_excess([root]) or root
    except (YAMLError, RecursionError) as error:
        return " ".join(str(error).split())[:200]


def node_at(text: str, keys: Keys) -> Any:
    """The node under `keys`, or None."""
    node = compose(text)
    for key in keys:
        if getattr(node, "id", None) == "mapping":
            node = next((value for name, value in reversed(node.value) if name.value == str(key)), None)
        elif getattr(node, "id", None) == "sequence" and isinstance(key, int) and 0 <= key < len(node.value):
            node = node.value[key]
        else:
            return None
    return None if isinstance(node, str) else node


def scalar_piece(project: Project, path: str, keys: Keys) -> Piece | None:
    """The string under `keys`, without its outer whitespace. None if there is no such string."""
    text = project.text(path)
    if isinstance(error := compose(text), str):
        project.skip(path, f"It does not parse: {error}")
    return scalar_in(text, path, keys)


def scalar_in(text: str, path: str, keys: Keys) -> Piece | None:
    """Like `scalar_piece`, for text that is not in a snapshot yet."""
    node = node_at(text, keys)
    if node is None or not str(node.tag).endswith(":str"):
        return None
    written = text[node.start_mark.index : node.end_mark.index].rstrip()
    tags = re.match(r"(?:[&!]\S*\s+)*", written)
    start = node.start_mark.index + (tags.end() if tags else 0)
    span = Span(path, start, node.start_mark.index + len(written))
    line = text[text.rfind("\n", 0, start) + 1 : start]
    indent = " " * (len(line) - len(line.lstrip(" -")) + 2)

    def write(new: str) -> str:
        new = new.replace(LITERAL_BRACE, "{")
        source = text[span.start : span.end]
        for attempt in _spellings(source, node.value.strip(), new, indent, newline_of(text), path.endswith(".json")):
            found = node_at(text[: span.start] + attempt + text[span.end :], keys)
            if found is not None and str(found.tag).endswith(":str") and found.value.strip() == new.strip():
                return attempt
        raise refusal("not-editable", f"{path} cannot hold this text. Reword it.")

    return Piece(span, node.value.strip(), lambda new: write(new.strip()))


def _spellings(source: str, old: str, new: str, indent: str, newline: str, is_json: bool) -> Iterator[str]:
    """Ways to write `new`, the closest to the old source first. The caller keeps the first that reads back."""
    header, found, body = source.partition(newline)
    if source[:1] in ("|", ">") and found:
        indent = re.findall(r"(?m)^ *(?=\S)", body)[0]
        if source[0] == ">":
            yield header + newline + _refolded(body, old, new, indent, newline)
        else:
            yield header + newline + _indented(body, new, indent, newline)
        yield "|" + header[1:] + newline + _indented("", new, indent, newline)
    elif "\n" in new and not is_json and source[:1] not in "\"'":
        yield "|-" + newline + _indented("", new, indent, newline)
    elif source[:1] == "'" and "\n" not in new:
        yield "'" + new.replace("'", "''") + "'"
    elif source[:1] != '"' and new[:1].isalpha() and "\t" not in new and new.lower() not in _YAML_1_1_WORDS:
        yield new
    yield double_quoted(new)


def double_quoted(text: str) -> str:
    """The text in double quotes on one line, valid both as YAML and as JSON."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() or char > "\uffff" else json.dumps(char)[1:-1] for char in quoted)


def _indented(body: str, text: str, indent: str, newline: str) -> str:
    lines = "\n".join(indent + line if line else "" for line in text.split("\n"))
    write = plain_piece(Span("", 0, 0), body, newline).write
    return write(lines) if write else lines


def _refolded(body: str, old: str, new: str, indent: str, newline: str) -> str:
    """A folded block with only the changed words replaced, so that its line breaks stay where they are."""
    offsets: dict[int, int] = {}
    for shown, written in zip(re.finditer(r"\S+", old), re.finditer(r"\S+", body), strict=False):
        offsets |= {shown.start(): written.start(), shown.end(): written.end()}
    for a, b, c, d in reversed(word_changes(old, new)):
        if a not in offsets or b not in offsets:
            return _refolded(indent + "x", "x", new, indent, newline) if old != "x" else body
        column = offsets[a] - body.rfind("\n", 0, offsets[a]) - 1
        paragraphs = re.sub(r"\n+", lambda breaks: "\n" * (len(breaks[0]) + 1) + indent, new[c:d])
        folded = _wrapped(paragraphs, column, indent).replace("\n", newline)
        body = body[: offsets[a]] + folded + body[offsets[b] :]
    return body


def _wrapped(text: str, column: int, indent: str) -> str:
    """Long lines broken at single spaces, which a folded block reads back as spaces."""
    result = ""
    for word in re.split(r"(?<=\S) (?=\S)", text):
        used = len(result) - result.rfind("\n") - 1 + (0 if "\n" in result else column)
        gap = "\n" + indent if used + len(word.partition("\n")[0]) >= _WIDTH else " "
        result += (gap if result else "") + word
    return result
