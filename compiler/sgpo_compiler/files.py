"""The compiler's only view of a repository: named files that are read on demand."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"

MAX_SOURCE_BYTES = 32 * 2**20
OVERSIZED = b"\0oversized "
"""A reader gives this, and then the file's content id, in place of more than MAX_SOURCE_BYTES."""
LFS_POINTER = b"version https://git-lfs"

Patch = Mapping[str, bytes | None]
"""The new bytes of each changed path; None deletes the file."""


class FileEntryLike(Protocol):
    """Anything with the fields of a `FileEntry`, so that a large tree's listing need not be copied."""

    @property
    def mode(self) -> str: ...

    @property
    def id(self) -> str: ...


@dataclass(frozen=True)
class FileEntry:
    """A file's git mode and a content id. Equal ids mean equal bytes; unequal ids prove nothing."""

    mode: str
    id: str


@dataclass(frozen=True, eq=False)
class Files:
    """An immutable set of files. Paths are relative and use forward slashes."""

    entries: Mapping[str, FileEntryLike]
    read: Callable[[str], bytes]
    read_many: Callable[[Sequence[str]], Iterable[bytes]] | None = None
    """A faster way to read many files in turn, if there is one."""

    @classmethod
    def of(cls, contents: Mapping[str, bytes | str]) -> Files:
        """Regular files held in memory."""
        stored = {path: data.encode() if isinstance(data, str) else data for path, data in contents.items()}
        return cls({path: FileEntry(REGULAR, _content_id(data)) for path, data in stored.items()}, stored.__getitem__)

    def patched(self, patch: Patch) -> Files:
        """These files with `patch` applied. Modes are kept."""
        written = {path: data for path, data in patch.items() if data is not None}
        entries = dict(self.entries.items())
        for path in patch.keys() - written:
            entries.pop(path, None)
        for path, data in written.items():
            old = self.entries.get(path)
            entries[path] = FileEntry(old.mode if old else REGULAR, _content_id(data))
        return Files(entries, lambda path: written[path] if path in written else self.read(path))


def _content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
