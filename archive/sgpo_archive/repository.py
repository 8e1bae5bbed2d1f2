"""Finding a repository and reading from it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import NamedTuple

from sgpo_archive.command import BlobReader, Git
from sgpo_archive.errors import RepositoryError

_MOST_LINKS = 20


class TreeEntry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """False for a symlink or a submodule."""
        return self.mode.startswith("100")

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class Snapshot:
    """One version of the whole repository. Scores belong to the tree; history belongs to the commit."""

    commit: str
    tree: str


@dataclass(frozen=True)
class Repository:
    """A git repository with a working tree. Safe to share between threads."""

    root: Path
    git_dir: Path
    """The git directory that all linked worktrees share."""

    @classmethod
    def discover(cls, start: Path) -> Repository:
        found = Git(start).attempt("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        if found.status:
            raise RepositoryError(
                f"{start} is not in a git working tree ({found.stderr}). "
                "Run sgpo inside your repository, or point to it with `sgpo -C DIR`."
            )
        root, git_dir = os.fsdecode(found.stdout).rstrip("\n").split("\n")
        return cls(Path(root), Path(git_dir))

    @classmethod
    def create(cls, directory: Path, branch: str = "main") -> Repository:
        """Make a new, empty repository in an existing folder."""
        Git(directory).run("init", "--quiet", f"--initial-branch={branch}")
        return cls.discover(directory)

    @property
    def git(self) -> Git:
        return Git(self.root)

    @property
    def local_dir(self) -> Path:
        """Where sgpo keeps what is never pushed and may be lost."""
        return self.git_dir / "sgpo"

    def find(self, revision: str) -> Snapshot | None:
        commit = self.git.answer("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        peeled = commit and self.git.answer("rev-parse", f"{commit}^{{commit}}", f"{commit}^{{tree}}")
        return Snapshot(*peeled.split()) if peeled else None

    def snapshot(self, revision: str) -> Snapshot:
        found = self.find(revision)
        if found is None:
            shallow = self.is_shallow()
            fix = "This clone is shallow: run `git fetch --unshallow`." if shallow else "Check the name, or fetch it."
            raise RepositoryError(f"{revision!r} names no commit in {self.root}. {fix}")
        return found

    def is_shallow(self) -> bool:
        return self.git.answer("rev-parse", "--is-shallow-repository") == "true"

    def has(self, id: str) -> bool:
        return self.git.answer("cat-file", "-e", id) is not None

    def entries(self, tree: str) -> MappingProxyType[str, TreeEntry]:
        """Every path of a tree, given by its id."""
        return _entries(self.git, tree)

    def blob(self, id: str, most: int | None = None) -> bytes:
        """Read a blob. Raises TooLarge if it has more than `most` bytes."""
        return self._blobs.read(id, most)

    def blobs(self, ids: Sequence[str], most: int | None = None) -> Iterator[bytes | None]:
        """Read many blobs, much faster than one at a time. One of more than `most` bytes is None."""
        return self._blobs.read_many(ids, most)

    @cached_property
    def _blobs(self) -> BlobReader:
        return BlobReader(self.git)

    def read(self, tree: str, path: str, most: int | None = None) -> bytes | None:
        """A regular file's bytes, or None if the tree has no such file."""
        entry = self.entries(tree).get(path)
        return self.blob(entry.id, most) if entry and entry.is_file else None

    def submodule(self, path: str, commit: str) -> Repository | None:
        """The submodule at `path`, if this working tree or the main one has it checked out and it holds `commit`."""
        for folder in (self.root / path, self.git_dir.parent / path):
            if (folder / ".git").exists() and Git(folder).answer("cat-file", "-e", commit) is not None:
                return Repository.discover(folder)
        return None

    def follow(self, tree: str, path: str) -> str:
        """Where a path leads through the tree's own symlinks."""
        entries = self.entries(tree)
        for _ in range(_MOST_LINKS):
            steps = (str(step) for step in (*reversed(PurePosixPath(path).parents), path))
            link = next((step for step in steps if step in entries and entries[step].mode == "120000"), None)
            if link is None:
                break
            target = posixpath.join(posixpath.dirname(link), os.fsdecode(self.blob(entries[link].id)))
            path = posixpath.normpath(target + path[len(link) :])
        return path

    def changed_paths(self, old: str, new: str) -> list[str]:
        """The paths that differ between two trees."""
        before, after = self.entries(old), self.entries(new)
        return sorted({path for path, _ in before.items() ^ after.items()})

    def diff(self, old: str, new: str) -> bytes:
        """A unified diff that no setting or attribute of the user's can colour, reroute or hide."""
        ids = all(re.fullmatch("[0-9a-f]{40,64}", side) for side in (old, new))
        return (_diff if ids else _diff.__wrapped__)(self.git, old, new)  # A name may have moved.

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git.answer("merge-base", one, other)

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Whether `newer` is or descends from `older`. False if this clone lacks either."""
        return self.git.answer("merge-base", "--is-ancestor", older, newer) is not None

    def history(
        self, span: str, *, matching: str | None = None, first_parent: bool = True
    ) -> list[tuple[Snapshot, str]]:
        """The commits of a revision or a range, each with its message, newest first."""
        flags = [
            *(["--first-parent"] * first_parent),
            *([f"--grep={matching}", "--extended-regexp"] if matching else []),
        ]
        listing = self.git.run("log", "-z", "--no-notes", "--format=%H %T %B", *flags, span, "--")
        entries = (entry.split(" ", 2) for entry in listing.decode(errors="replace").split("\0") if entry)
        return [(Snapshot(commit, tree), message) for commit, tree, message in entries]

    def newest_first(self, commits: Collection[str]) -> list[str]:
        """Commits of one line of history, ordered by how much history each has."""
        return sorted(commits, key=lambda commit: -int(self.git.text("rev-list", "--count", commit)))

    def uncommitted_paths(self) -> list[str]:
        """Tracked files that differ from HEAD in the working tree or the index."""
        listing = self.git.text("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
        return [line[3:] for line in listing.split("\0") if line]


@lru_cache(maxsize=16)
def _entries(git: Git, tree: str) -> MappingProxyType[str, TreeEntry]:
    return MappingProxyType(dict(map(_entry, git.run("ls-tree", "-r", "-z", "--full-tree", tree).split(b"\0")[:-1])))


@lru_cache(maxsize=2**18)
def _entry(line: bytes) -> tuple[str, TreeEntry]:
    """Parse a line of `git ls-tree`.

    Cached, because the snapshots of a search share nearly all their lines.
    """
    details, _, path = line.partition(b"\t")
    mode, _, id = details.decode().split()
    return os.fsdecode(path), TreeEntry(mode, id)


@lru_cache(maxsize=8)
def _diff(git: Git, old: str, new: str) -> bytes:
    return git.run("diff-tree", "-p", "--text", "--no-renames", "--no-ext-diff", "--no-textconv", old, new)


def visible_paths(folder: Path) -> list[str]:
    """The files below a folder that git tracks or would offer to add. Empty outside a repository."""
    listing = Git(folder).answer("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return (listing or "").split("\0")[:-1]
