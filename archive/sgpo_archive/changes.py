"""What each commit of a history changed."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass

from sgpo_archive.repository import Repository


@dataclass(frozen=True)
class Change:
    commit: str
    parent: str
    message: str
    paths: tuple[str, ...]
    removed: frozenset[str]
    """Those of the paths that it deleted."""


def changes(repository: Repository, revision: str, most: int) -> list[Change]:
    """The newest commits that have one parent, each before its ancestors."""
    flags = ["-z", "--date-order", "--min-parents=1", "--max-parents=1", "--no-notes", "--no-renames", "--name-status"]
    listing = repository.git.run("log", *flags, f"--max-count={most}", "--format=%x00%x00%H %P %B", revision, "--")
    found = []
    for entry in filter(None, listing.split(b"\0\0")):
        head, *fields = entry.strip(b"\0").split(b"\0")
        commit, parent, message = head.decode(errors="replace").split(" ", 2)
        kinds = dict(zip(map(os.fsdecode, fields[1::2]), map(bytes.strip, fields[::2]), strict=False))
        removed = frozenset(path for path, kind in kinds.items() if kind == b"D")
        found.append(Change(commit, parent, message.strip(), tuple(kinds), removed))
    return found


def trees_of(repository: Repository, revisions: Collection[str]) -> dict[str, str]:
    """The tree of each revision that names a commit here, in one call."""
    names = [name for name in revisions if name and name.isprintable()]
    asked = "".join(f"{name}^{{commit}}^{{tree}}\n" for name in names).encode()
    lines = repository.git.text("cat-file", "--batch-check", stdin=asked).splitlines() if names else []
    answers = zip(names, map(str.split, lines), strict=True)
    return {name: words[0] for name, words in answers if words[-2] == "tree"}
