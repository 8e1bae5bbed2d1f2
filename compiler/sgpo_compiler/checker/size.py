"""How large an edit is: changed lines and added characters."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from ..alignment import lines_of
from ..editing.changes import changed_paths, file_bytes
from ..files import Files
from ..project import decode


class Size(NamedTuple):
    lines: int
    characters: int


def edit_size(base: Files, head: Files, diff: bytes | None = None) -> Size:
    """Changed lines and added characters, as the caps count them. `diff` is git's, if the caller has it."""
    return measure_size(base, head, changed_paths(base, head), diff)


def measure_size(base: Files, head: Files, paths: Sequence[str], diff: bytes | None) -> Size:
    """The edit's size, read from `diff` unless that is absent or cannot be a true diff of these files."""
    pairs = [(lines_of(decode(file_bytes(base, path))), lines_of(decode(file_bytes(head, path)))) for path in paths]
    if diff is not None:
        # Any true diff holds the lines that one side has more often than the other.
        least = _size(
            [line for old, new in pairs for line in (Counter(new) - Counter(old)).elements()],
            sum((Counter(old) - Counter(new)).total() for old, new in pairs),
        )
        try:
            size = _read(re.split(r"(?m)^(?=diff --git )", decode(diff)))
        except UnidiffParseError:
            size = Size(0, 0)
        if size.lines >= max(least.lines, 1) and size.characters >= least.characters:
            return size
    return _read("".join(map(_terminated, difflib.unified_diff(old, new, n=0))) for old, new in pairs)


def _read(sections: Iterable[str]) -> Size:
    added: list[str] = []
    removed = 0
    for section in sections:
        _, found, hunks = section.partition("\n@@ ")
        if not found:
            continue
        # unidiff misreads some real paths, and only the hunks matter here.
        for file in PatchSet(lines_of(f"--- a/file\n+++ b/file\n@@ {hunks}")):
            removed += file.removed
            added += [line.value for hunk in file for line in hunk if line.is_added]
    return _size(added, removed)


def _size(added: Sequence[str], removed: int) -> Size:
    return Size(len(added) + removed, sum(len(line.removesuffix("\n").removesuffix("\r")) for line in added))


def _terminated(line: str) -> str:
    return line if line.endswith("\n") else line + "\n"
