"""A string in a YAML or JSON file as a piece of an instruction. Only that scalar is rewritten, in its own style."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from .alignment import changes
from .errors import refusal
from .instruction import LITERAL_BRACE, Piece, plain_piece
from .project import Project, Span, newline_of

Keys = Sequence[str | int]


@lru_cache(maxsize=64)
def compose(text: str) -> Any:
    """The root node, with positions, or the reason as a `str` if the text does not parse."""
    # Imported here because most harnesses have no YAML.
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return YAML(typ="safe", pure=True).compose(text)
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
        source = project.source(span)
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
    elif source[:1] != '"' and not re.search(r"[,\[\]{}]", new[:1]) and new.lower() not in ("yes", "no", "on", "off"):
        yield new
    quoted = json.dumps(new, ensure_ascii=False)
    yield "".join(char if char.isprintable() or char > "\uffff" else json.dumps(char)[1:-1] for char in quoted)


def _indented(body: str, text: str, indent: str, newline: str) -> str:
    lines = "\n".join(indent + line if line else "" for line in text.split("\n"))
    write = plain_piece(Span("", 0, 0), body, newline).write
    return write(lines) if write else lines


def _refolded(body: str, old: str, new: str, indent: str, newline: str) -> str:
    """A folded block with only the changed words replaced, so that its line breaks stay where they are."""
    offsets: dict[int, int] = {}
    for shown, written in zip(re.finditer(r"\S+", old), re.finditer(r"\S+", body), strict=False):
        offsets |= {shown.start(): written.start(), shown.end(): written.end()}
    for a, b, c, d in reversed(changes(old, new)):
        if a not in offsets or b not in offsets:
            return _refolded(indent + "x", "x", new, indent, newline) if old != "x" else body
        folded = re.sub(r"\n+", lambda breaks: newline * (len(breaks[0]) + 1) + indent, new[c:d])
        body = body[: offsets[a]] + folded + body[offsets[b] :]
    return body
