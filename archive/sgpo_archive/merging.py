"""Carrying a change onto another tree, by a three-way merge of each file that it touched."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from sgpo_archive.repository import Repository, TreeEntry
from sgpo_archive.snapshots import write_blob, write_entries


@dataclass(frozen=True)
class Merged:
    tree: str
    """The result. With conflicts, the target tree as it was."""
    conflicts: tuple[str, ...] = ()


def carry_change(repository: Repository, before: str, after: str, onto: str) -> Merged:
    """Apply the change from tree `before` to tree `after` to the tree `onto`, whole or not at all."""
    if before == onto:
        return Merged(after)
    old, new, target = (repository.entries(tree) for tree in (before, after, onto))
    changes: dict[str, TreeEntry | None] = {}
    conflicts = []
    for path in repository.changed_paths(before, after):
        base, theirs, ours = old.get(path), new.get(path), target.get(path)
        if ours in (base, theirs):
            changes[path] = theirs
        elif base and theirs and ours and (merged := _merge_file(repository, ours, base, theirs)):
            changes[path] = merged
        else:
            conflicts.append(path)
    return Merged(onto, tuple(conflicts)) if conflicts else Merged(write_entries(repository, onto, changes))


def _merge_file(repository: Repository, ours: TreeEntry, base: TreeEntry, theirs: TreeEntry) -> TreeEntry | None:
    versions = (ours, base, theirs)
    if not all(version.is_file for version in versions):
        return None
    with tempfile.TemporaryDirectory(prefix="sgpo-merge-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, version in zip(paths, versions, strict=True):
            path.write_bytes(repository.blob(version.id))
        merged = repository.git.attempt("merge-file", "--stdout", *map(str, paths))
    if merged.status:
        return None
    return TreeEntry(theirs.mode if ours.mode == base.mode else ours.mode, write_blob(repository, merged.stdout))
