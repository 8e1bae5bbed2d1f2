"""Writing files into a folder in which a program has been at work, and may have left links."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from sgpo.project.tasks.folders import Folder
from sgpo_archive import Repository, export_paths
from sgpo_compiler.files import EXECUTABLE, SYMLINK

_INSTALLED = ("node_modules", ".git", ".venv", "venv")


class Source(Protocol):
    @property
    def paths(self) -> Collection[str]: ...

    def write(self, paths: Collection[str], root: Path) -> None:
        """Write these of its files, whose folders exist and whose places are free."""


@dataclass(frozen=True)
class InMemory:
    paths: Folder

    def write(self, paths: Collection[str], root: Path) -> None:
        for path in paths:
            mode, data = self.paths[path]
            if mode == SYMLINK:
                (root / path).symlink_to(os.fsdecode(data))
            else:
                (root / path).write_bytes(data)
                (root / path).chmod(0o755 if mode == EXECUTABLE else 0o644)


@dataclass(frozen=True)
class InGit:
    repository: Repository
    tree: str

    @property
    def paths(self) -> Collection[str]:
        return self.repository.entries(self.tree).keys()

    def write(self, paths: Collection[str], root: Path) -> None:
        export_paths(self.repository, self.tree, root, paths)


@dataclass(frozen=True)
class OnDisk:
    paths: Mapping[str, str]
    """The original of each."""

    def write(self, paths: Collection[str], root: Path) -> None:
        for path in paths:
            if stat.S_ISDIR(os.lstat(self.paths[path]).st_mode):
                (root / path).mkdir()
            else:
                shutil.copy(self.paths[path], root / path, follow_symlinks=False)


def lay(source: Source, paths: Collection[str], root: Path) -> None:
    """Write files over whatever is in their way, and never through a link."""
    for folder in sorted({parent for path in paths for parent in PurePosixPath(path).parents}):
        if (root / folder).is_symlink() or not (root / folder).is_dir():
            remove(root / folder)
            (root / folder).mkdir()
    for path in paths:
        remove(root / path)
    if paths:
        source.write(paths, root)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def left_in(root: Path) -> Iterator[str]:
    """The files and links that a program left, installed packages aside. Folders that it locked are opened again."""
    for parent, folders, names in os.walk(root):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name not in (*links, *_INSTALLED)]
        for name in folders:
            with suppress(OSError):
                Path(parent, name).chmod(Path(parent, name).stat().st_mode | 0o700)
        yield from (Path(parent, name).relative_to(root).as_posix() for name in (*names, *links))
