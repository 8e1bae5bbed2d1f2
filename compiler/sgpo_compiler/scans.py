"""Scanning every file of some kinds, rereading only those that differ from the last snapshot's."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from .files import FileEntryLike
from .project import Project

T = TypeVar("T")

_REMEMBERED = 100_000
_lock = threading.Lock()
_scans: list[Scan[Any]] = []


class Scan(Generic[T]):
    """A function of a file's text, applied to all files with one of `suffixes`.

    Fetching a file costs more than most scans of it, so a file that one scan fetches is shown to them all.
    """

    def __init__(self, compute: Callable[[str], T | None], *suffixes: str) -> None:
        self._compute = compute
        self._suffixes = suffixes
        self._by_content: dict[str, T | None] = {}
        self._listing: Mapping[str, FileEntryLike] = {}
        self._found: dict[str, T] = {}
        _scans.append(self)

    def __call__(self, project: Project) -> Mapping[str, T]:
        """The results other than None, in the order of their paths."""
        entries = project.files.entries
        with _lock:
            if entries is self._listing:
                return self._found
            before, changed = self._listing.get, _changed(self._listing, project)
            paths = [path for path in changed if path.endswith(self._suffixes) and project.has(path)]
            self._read(project, paths)
            results = {path: result for path in paths if (result := self._by_content[entries[path].id]) is not None}
            kept = {path: result for path, result in self._found.items() if before(path) is entries.get(path)}
            self._listing, self._found = entries, dict(sorted((kept | results).items())) if results else kept
            if len(self._by_content) > _REMEMBERED:
                self._by_content.clear()
            return self._found

    def _read(self, project: Project, paths: Sequence[str]) -> None:
        entries = project.files.entries
        unknown = [path for path in paths if entries[path].id not in self._by_content]
        for path, text in zip(unknown, project.read_many(unknown), strict=True):
            for scan in _scans:
                if path.endswith(scan._suffixes) and (scan is self or len(scan._by_content) < _REMEMBERED):
                    scan._by_content[entries[path].id] = scan._compute(text)


def any_word_matcher(words: Iterable[str]) -> Callable[[str], bool]:
    """A fast test of whether a text has any of many words.

    A pattern that starts with a fixed character is searched fast, so the words that share one are sought together.
    """
    endings = defaultdict(list)
    for word in words:
        anchor = next((char for char in "@mo" if char in word), word[0])
        endings[anchor].append(f"{re.escape(word.partition(anchor)[2])}(?<={re.escape(word)})")
    patterns = [re.compile(f"{re.escape(anchor)}(?:{'|'.join(own)})") for anchor, own in endings.items()]
    return lambda text: any(pattern.search(text) for pattern in patterns)


def _changed(earlier: Mapping[str, FileEntryLike], project: Project) -> list[str]:
    """The paths that may be new or different. Most scans last saw the same listing, and share the answer."""
    known = project.shared(_comparisons)
    if not known or known[0][0] is not earlier:
        before = earlier.get
        known[:] = [(earlier, [path for path, entry in project.files.entries.items() if before(path) is not entry])]
    return known[0][1]


def _comparisons(project: Project) -> list[tuple[Mapping[str, FileEntryLike], list[str]]]:
    return []
