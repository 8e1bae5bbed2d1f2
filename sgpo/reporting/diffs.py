"""A unified diff as rows with line numbers, cut to a length that a page can hold."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

from unidiff.patch import Hunk, PatchSet

from sgpo.project.secrets import Secrets
from sgpo.reporting.marks import Marked, mark, plain
from sgpo.text import shorten

_MOST_LINES = 400
_LONGEST_LINE = 2000
_KINDS = {"+": "added", "-": "removed", " ": "context"}


@dataclass
class DiffLine:
    kind: str
    old: int | None
    new: int | None
    text: Marked


@dataclass(frozen=True)
class FileDiff:
    path: str
    added: int
    removed: int
    hunks: list[list[DiffLine]]
    omitted: int


def read_diff(diff: bytes, secrets: Secrets) -> list[FileDiff]:
    files, room = [], _MOST_LINES
    for section in re.split(rb"(?m)^diff --git ", diff)[1:]:
        hunks = [_lines(hunk, secrets) for hunk in _hunks(section)]
        kinds = Counter(line.kind for lines in hunks for line in lines)
        shown = []
        for lines in hunks:
            if room > 0:
                shown.append(_marked(lines[:room]))
            room -= len(lines)
        omitted = kinds.total() - sum(map(len, shown))
        files.append(FileDiff(_path(section), kinds["added"], kinds["removed"], shown, omitted))
    return files


def _path(section: bytes) -> str:
    """Without renames the first line is `a/PATH b/PATH`, and git quotes both as C does if the path is unusual."""
    names = section.partition(b"\n")[0]
    name = names[len(names) // 2 + 1 :]
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return name.removeprefix(b"b/").decode(errors="replace")


def _hunks(section: bytes) -> list[Hunk]:
    # unidiff misreads some real paths, so it is given none.
    _, found, hunks = section.decode(errors="replace").partition("\n@@ ")
    return list(PatchSet(f"--- a/file\n+++ b/file\n@@ {hunks}")[0]) if found else []


def _lines(hunk: Hunk, secrets: Secrets) -> list[DiffLine]:
    # Secrets go first: one that was cut or marked in part would no longer be recognized.
    return [
        DiffLine(_KINDS[line.line_type], line.source_line_no, line.target_line_no, plain(text))
        for line in hunk
        if line.line_type in _KINDS
        for text in [shorten(secrets.hide(line.value.rstrip("\r\n")), _LONGEST_LINE)]
    ]


def _marked(lines: list[DiffLine]) -> list[DiffLine]:
    """Where lines were replaced one for one, with the words that changed in each."""
    blocks = [list(block) for _, block in groupby(lines, key=lambda line: line.kind)]
    for removed, added in pairwise(blocks):
        if (removed[0].kind, added[0].kind) == ("removed", "added") and len(removed) == len(added):
            for old, new in zip(removed, added, strict=True):
                old.text, new.text = mark(old.text[0][0], new.text[0][0])
    return lines
