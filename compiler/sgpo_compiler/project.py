"""A snapshot as text, with work on each file remembered across snapshots."""

from __future__ import annotations

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from .files import EXECUTABLE, LFS_POINTER, MAX_SOURCE_BYTES, OVERSIZED, REGULAR, Files, Patch
from .settings import Settings

T = TypeVar("T")


@dataclass(frozen=True, order=True)
class Span:
    """Characters `start` to `end` of a file's text."""

    file: str
    start: int
    end: int

    def holds(self, other: Span) -> bool:
        return self.file == other.file and self.start <= other.start and other.end <= self.end

    def overlaps(self, other: Span) -> bool:
        return self == other or (self.file == other.file and self.start < other.end and other.start < self.end)


Splice = tuple[Span, str]


def decode(data: bytes) -> str:
    """Text from which `encode` restores every byte, a BOM and invalid UTF-8 included."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def newline_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


class Project:
    """The files of one snapshot and the settings that they are read under."""

    def __init__(self, files: Files, settings: Settings) -> None:
        self.files = files
        self.settings = settings
        self.skipped: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._paths: dict[tuple[str, ...], list[str]] = {}
        self._shared: dict[Hashable, Any] = {}

    def has(self, path: str) -> bool:
        """Whether `path` is an ordinary file. Symlinks and submodules are never read."""
        entry = self.files.entries.get(path)
        return entry is not None and entry.mode in (REGULAR, EXECUTABLE)

    def paths(self, *suffixes: str) -> Iterator[str]:
        if suffixes not in self._paths:
            named = [path for path in self.files.entries if path.endswith(suffixes)]
            self._paths[suffixes] = sorted(filter(self.has, named))
        return iter(self._paths[suffixes])

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = self.read(path)
        return self._texts[path]

    def read(self, path: str) -> str:
        """Like `text`, without caching the result."""
        return self._decoded(path, self.files.read(path))

    def read_many(self, paths: Sequence[str]) -> Iterator[str]:
        files = self.files
        return map(self._decoded, paths, files.read_many(paths) if files.read_many else map(files.read, paths))

    def _decoded(self, path: str, data: bytes) -> str:
        if data.startswith(OVERSIZED):
            self.skip(path, f"It is larger than {MAX_SOURCE_BYTES // 2**20} MiB.")
        return decode(data)

    def is_stand_in(self, path: str) -> bool:
        """Whether the file reads as a Git LFS pointer, or as the marker of an oversized file."""
        return self.has(path) and self.text(path).startswith((decode(OVERSIZED), decode(LFS_POINTER)))

    def source(self, span: Span) -> str:
        return self.text(span.file)[span.start : span.end]

    def skip(self, path: str, reason: str) -> None:
        """Report a file that should have been read and does not parse."""
        self.skipped.setdefault(path, reason)

    def shared(self, build: Callable[[Project], T]) -> T:
        """`build(self)`, computed once for this snapshot."""
        if build not in self._shared:
            self._shared[build] = build(self)
        return cast(T, self._shared[build])

    def spliced(self, splices: Iterable[Splice]) -> Patch:
        """The patch that replaces each span with its text. Spans must not overlap."""
        by_file: defaultdict[str, list[Splice]] = defaultdict(list)
        for splice in splices:
            by_file[splice[0].file].append(splice)
        patch = {}
        for path, changes in by_file.items():
            text = self.text(path)
            for span, replacement in sorted(changes, key=lambda change: change[0])[::-1]:
                text = text[: span.start] + replacement + text[span.end :]
            patch[path] = encode(text)
        return patch


class PerFile(Generic[T]):
    """Caches a function of a file's text by content id, since a search reads near-identical snapshots."""

    def __init__(self, compute: Callable[[str], T], size: int) -> None:
        self._compute = compute
        self._size = size
        self._results: OrderedDict[str, T] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, project: Project, path: str) -> T:
        content = project.files.entries[path].id
        with self._lock:
            if content in self._results:
                self._results.move_to_end(content)
                return self._results[content]
        result = self._compute(project.read(path))
        with self._lock:
            self._results[content] = result
            if len(self._results) > self._size:
                self._results.popitem(last=False)
        return result
