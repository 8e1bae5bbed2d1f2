"""Finding a repository and reading from it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from types import MappingProxyType

from sgpo_archive.command import BlobReader, Git
from sgpo_archive.errors import RepositoryError


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """False for a symlink or a submodule."""
        return self.mode.startswith("100")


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
            shallow = self.git.answer("rev-parse", "--is-shallow-repository") == "true"
            fix = "This clone is shallow: run `git fetch --unshallow`." if shallow else "Check the name, or fetch it."
            raise RepositoryError(f"{revision!r} names no commit in {self.root}. {fix}")
        return found

    def has(self, id: str) -> bool:
        return self.git.answer("cat-file", "-e", id) is not None

    def entries(self, tree: str) -> MappingProxyType[str, TreeEntry]:
        """Every path of a tree, given by its id."""
        return _entries(self.git, tree)

    def blob(self, id: str) -> bytes:
        return self._blobs.read(id)

    @cached_property
    def _blobs(self) -> BlobReader:
        return BlobReader(self.git)

    def read(self, tree: str, path: str) -> bytes | None:
        """A regular file's bytes, or None if the tree has no such file."""
        entry = self.entries(tree).get(path)
        return self.blob(entry.id) if entry and entry.is_file else None

    def changed_paths(self, old: str, new: str) -> list[str]:
        """The paths that differ between two trees."""
        before, after = self.entries(old), self.entries(new)
        return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))

    def diff(self, old: str, new: str) -> bytes:
        """A unified diff that no setting or attribute of the user's can colour, reroute or hide."""
        return self.git.run("diff-tree", "-p", "--text", "--no-renames", "--no-ext-diff", "--no-textconv", old, new)

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git.answer("merge-base", one, other)

    def uncommitted_paths(self) -> list[str]:
        """Tracked files that differ from HEAD in the working tree or the index."""
        listing = self.git.text("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
        return [line[3:] for line in listing.split("\0") if line]


@lru_cache(maxsize=16)
def _entries(git: Git, tree: str) -> MappingProxyType[str, TreeEntry]:
    entries = {}
    for line in git.run("ls-tree", "-r", "-z", "--full-tree", tree).split(b"\0")[:-1]:
        details, _, path = line.partition(b"\t")
        mode, _, id = details.decode().split()
        entries[os.fsdecode(path)] = TreeEntry(mode, id)
    return MappingProxyType(entries)


def visible_paths(folder: Path) -> list[str]:
    """The files below a folder that git tracks or would offer to add. Empty outside a repository."""
    listing = Git(folder).answer("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return (listing or "").split("\0")[:-1]
