"""Making trees and commits without the user's working tree or index."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from sgpo_archive.command import Git
from sgpo_archive.repository import Repository, Snapshot, TreeEntry

_NAME, EMAIL = "sgpo", "sgpo@localhost"


@contextmanager
def private_index(repository: Repository, tree: str | None) -> Iterator[dict[str, str]]:
    """Yield the environment that points git at a throwaway index holding the tree with this id."""
    with tempfile.TemporaryDirectory(prefix="sgpo-index-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        if tree:
            Path(env["GIT_INDEX_FILE"]).write_bytes(_index_of(repository.git, tree))
        yield env


@lru_cache(maxsize=8)
def _index_of(git: Git, tree: str) -> bytes:
    """The bytes of an index that holds `tree`. Cached, because a round makes many snapshots from one."""
    with tempfile.TemporaryDirectory(prefix="sgpo-index-") as folder:
        index = Path(folder, "index")
        git.run("read-tree", "--no-sparse-checkout", tree, env={"GIT_INDEX_FILE": str(index)})
        return index.read_bytes()


def stage(repository: Repository, index: Mapping[str, str], changes: Mapping[str, TreeEntry | None]) -> None:
    """Put entries into a private index; None removes the path."""
    removed = [os.fsencode(path) + b"\0" for path, entry in changes.items() if entry is None]
    added = [os.fsencode(f"{entry.mode} {entry.id}\t{path}\0") for path, entry in changes.items() if entry]
    if removed:
        repository.git.run("update-index", "--force-remove", "-z", "--stdin", stdin=b"".join(removed), env=index)
    if added:
        repository.git.run("update-index", "-z", "--index-info", stdin=b"".join(added), env=index)


def write_blob(repository: Repository, content: bytes) -> str:
    return repository.git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)


def write_entries(repository: Repository, tree: str | None, changes: Mapping[str, TreeEntry | None]) -> str:
    """The id of `tree` with some entries replaced."""
    with private_index(repository, tree) as index:
        stage(repository, index, changes)
        return repository.git.text("write-tree", env=index)


def write_tree(repository: Repository, tree: str | None, patch: Mapping[str, bytes | None]) -> str:
    """The id of `tree` with `patch` applied. A changed file keeps its mode; None deletes a file."""
    old = repository.entries(tree) if tree else {}
    changes: dict[str, TreeEntry | None] = {}
    for path, content in patch.items():
        mode = old[path].mode if path in old else "100644"
        changes[path] = None if content is None else TreeEntry(mode, write_blob(repository, content))
    return write_entries(repository, tree, changes)


def commit_tree(
    repository: Repository, tree: str, parents: Sequence[str], message: str, *, sign: bool = False
) -> Snapshot:
    """Commit a tree, moving no branch. sgpo is the author; the committer is the user, if git knows one."""
    identity = {"GIT_AUTHOR_NAME": _NAME, "GIT_AUTHOR_EMAIL": EMAIL}
    if not _has_identity(repository.git):
        identity |= {"GIT_COMMITTER_NAME": _NAME, "GIT_COMMITTER_EMAIL": EMAIL}
    flags = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    text = message.replace("\0", "").encode(errors="replace")
    signing = "--gpg-sign" if sign else "--no-gpg-sign"
    return Snapshot(repository.git.text("commit-tree", signing, tree, *flags, stdin=text, env=identity), tree)


@lru_cache(maxsize=8)
def _has_identity(git: Git) -> bool:
    return git.answer("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT") is not None
