"""A folder that tasks name, read whole: as main has it, or as it is on disk."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from sgpo.errors import InputError
from sgpo.project.limits import MAX_FILE_BYTES, too_large
from sgpo.project.snapshots import source_paths
from sgpo_archive import Repository
from sgpo_compiler.files import EXECUTABLE, REGULAR, SYMLINK


class Stored(NamedTuple):
    mode: str
    data: bytes
    """For a link, where it leads."""


Folder = Mapping[str, Stored]


class FolderReader:
    def __init__(self, root: Path, committed: tuple[Repository, str] | None = None) -> None:
        """With a repository and a tree, the disk is read only for a folder that the tree lacks."""
        self._root, self._committed = root, committed
        self._read: dict[str, Folder | None] = {}

    def read(self, path: str) -> Folder | None:
        """None if there is no such folder."""
        if path not in self._read:
            self._read[path] = self._from_git(path) or self._from_disk(self._root / path)
        return self._read[path]

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self._committed[0].entries(self._committed[1])) if self._committed else []

    def _from_git(self, path: str) -> Folder | None:
        if self._committed is None:
            return None
        (repository, tree), paths = self._committed, self._paths
        prefix, entries = f"{repository.follow(tree, path)}/", repository.entries(tree)
        below = takewhile(lambda name: name.startswith(prefix), islice(paths, bisect_left(paths, prefix), None))
        names = [name for name in below if not entries[name].is_submodule]
        files, size = {}, 0
        for name, data in zip(names, repository.blobs([entries[n].id for n in names], MAX_FILE_BYTES), strict=True):
            if data is None or (size := size + len(data)) > MAX_FILE_BYTES:
                raise too_large(path)
            files[name.removeprefix(prefix)] = Stored(entries[name].mode, data)
        return files

    @staticmethod
    def _from_disk(folder: Path) -> Folder | None:
        if not os.path.isdir(folder):  # noqa: PTH112 - Any text may be asked for, and pathlib raises on a long one.
            return None
        files, size = {}, 0
        try:
            for name in source_paths(folder):
                if (path := folder / name).is_symlink():
                    files[name] = Stored(SYMLINK, os.fsencode(path.readlink()))
                elif path.is_file() and "__pycache__" not in name:
                    if (size := size + (status := path.stat()).st_size) > MAX_FILE_BYTES:
                        raise too_large(folder)
                    files[name] = Stored(EXECUTABLE if status.st_mode & 0o100 else REGULAR, path.read_bytes())
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read ({error.strerror}). Check its permissions.") from None
        return files


def below(folder: Folder, name: str) -> Folder:
    """The files of a subfolder."""
    return {path.removeprefix(f"{name}/"): file for path, file in folder.items() if path.startswith(f"{name}/")}
