"""Snapshots as plain folders, and back.

An export is not a worktree, because in a worktree `git show` still reads the files that were left out.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from sgpo_archive.command import Git
from sgpo_archive.repository import Repository
from sgpo_archive.snapshots import private_index, stage

_SETTINGS = (
    # The user's sparse checkout says what they want to see, not what a snapshot holds.
    "core.sparseCheckout=false",
    # A large file that cannot be had stays a pointer, since most harnesses do not read it.
    "filter.lfs.required=false",
    "lfs.skipDownloadErrors=true",
    "core.safecrlf=false",
)


def export(repository: Repository, tree: str, directory: Path, omit: Collection[str] = ()) -> None:
    """Write a tree's files into `directory`, with no `.git` and without the paths in `omit`."""
    export_paths(repository, tree, directory, repository.entries(tree).keys() - set(omit))


def export_paths(repository: Repository, tree: str, directory: Path, paths: Collection[str]) -> None:
    """Write some of a tree's files into `directory`, as a checkout would. A submodule that is not here stays empty."""
    directory.mkdir(parents=True, exist_ok=True)
    listing = b"".join(os.fsencode(path) + b"\0" for path in sorted(paths))
    with private_index(repository, tree) as index:
        env = index | _work_tree_env(repository, directory)
        Git(directory).run("checkout-index", "--force", "-z", "--stdin", stdin=listing, env=env)
    for path, entry in repository.entries(tree).items():
        if entry.is_submodule and path in paths and (inner := repository.submodule(path, entry.id)):
            export(inner, entry.id, directory / path)


def capture(repository: Repository, tree: str, directory: Path, omit: Collection[str] = ()) -> str:
    """Write an export back to git after a program has worked in it, and return the new tree's id."""
    entries = repository.entries(tree)
    with private_index(repository, tree) as index:
        env = index | _work_tree_env(repository, directory)
        Git(directory).run("add", "--all", "--", ".", ":(exclude,glob)**/__pycache__/**", env=env)
        untouched = [path for path in omit if path in entries and not (directory / path).exists()]
        stage(repository, index, {path: entries[path] for path in untouched})
        return repository.git.text("write-tree", env=index)


def _work_tree_env(repository: Repository, directory: Path) -> dict[str, str]:
    """The environment in which git treats `directory` as the repository's working tree."""
    return {
        "GIT_DIR": str(repository.git_dir),
        "GIT_WORK_TREE": str(directory),
        "GIT_CONFIG_PARAMETERS": " ".join(f"'{setting}'" for setting in _SETTINGS),
    }
