"""Commits that are meant for the user's own history, and so pass their hooks and carry their signature."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sgpo_archive.command import REPOSITORY_VARIABLES, Git
from sgpo_archive.commits import Commit
from sgpo_archive.errors import RepositoryError
from sgpo_archive.repository import Repository, Snapshot
from sgpo_archive.snapshots import commit_tree

_HOOKS = ("pre-merge-commit", "prepare-commit-msg", "commit-msg")
"""Those that `git merge` runs before it commits, in their order."""
_MOST_SHOWN = 4000


def commit_for_user(
    repository: Repository,
    tree: str,
    parents: Sequence[str],
    message: str,
    *,
    branch: str | None = None,
    hooks: bool = True,
) -> Snapshot:
    """Commit a tree as `git merge` would on `branch`, but move nothing. A hook may refuse it, or change the message."""
    return _commit_signed_if_configured(
        repository, tree, parents, _message_after_hooks(repository, tree, parents, message, branch, hooks)
    )


def recommit_for_user(
    repository: Repository, commit: Commit, parents: Sequence[str], message: str, *, hooks: bool = True
) -> str:
    """Like `commit_for_user`, for a commit that exists. It keeps its id if nothing about it changes."""
    message = _message_after_hooks(repository, commit.tree, parents, message, None, hooks)
    if (tuple(parents), message) == (commit.parents, commit.message) and not repository.git.is_set("commit.gpgSign"):
        return commit.id
    return _commit_signed_if_configured(repository, commit.tree, parents, message).commit


def _message_after_hooks(
    repository: Repository, tree: str, parents: Sequence[str], message: str, branch: str | None, hooks: bool
) -> str:
    """Run the user's commit hooks, if there are any, and return the message as they leave it."""
    git = Git(repository.root, hooks)
    if programs := {name: command for name in _HOOKS if (command := git.hook(name))}:
        with tempfile.TemporaryDirectory(prefix="sgpo-hooks-") as folder:
            on_branch = branch and git.answer("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}") == parents[0]
            head = f"ref: refs/heads/{branch}" if on_branch else parents[0]
            return _run_hooks(programs, _staged_checkout(repository, Path(folder), head, tree), message)
    return message


def _commit_signed_if_configured(repository: Repository, tree: str, parents: Sequence[str], message: str) -> Snapshot:
    if not repository.git.is_set("commit.gpgSign"):
        return commit_tree(repository, tree, parents, message)
    try:
        return commit_tree(repository, tree, parents, message, sign=True)
    except RepositoryError as error:
        raise RepositoryError(
            f"commit.gpgsign is set, and the commit could not be signed. {error}\n"
            "Nothing was changed. Unlock or mend your signing key, then try again."
        ) from None


def _staged_checkout(repository: Repository, folder: Path, head: str, tree: str) -> Path:
    """Make a temporary working tree with `tree` staged over `head`.

    It is not registered with the repository, so a kill leaves no stale worktree.
    """
    git_dir, checkout = folder / "git", folder / "checkout"
    git_dir.mkdir()
    checkout.mkdir()
    (git_dir / "commondir").write_bytes(os.fsencode(f"{repository.git_dir}\n"))
    (git_dir / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
    (checkout / ".git").write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))
    git = Git(checkout)
    if (repository.git_dir / "reftable").is_dir():  # There the file HEAD is only a placeholder.
        (git_dir / "reftable").mkdir()
        name = head.removeprefix("ref: ")
        git.run(*(("update-ref", "--no-deref") if name == head else ("symbolic-ref",)), "HEAD", name)
    flags = ("--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules")
    git.run("read-tree", *flags, tree, env={"GIT_LFS_SKIP_SMUDGE": "1"})
    # Hooks call tools that git ignores, such as those in .venv and node_modules.
    ignored = repository.git.text("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for name in ignored.split("\0")[:-1]:
        link = checkout / name
        if link.parent.is_dir() and not os.path.lexists(link):
            link.symlink_to(repository.root / name)
    return checkout


def _run_hooks(programs: Mapping[str, list[str]], checkout: Path, message: str) -> str:
    """Run the hooks and return the message as they leave it.

    Their changes to files are dropped, since those were not gated.
    """
    file = checkout.parent / "git" / "MERGE_MSG"
    file.write_bytes(message.encode(errors="replace"))
    arguments = {"pre-merge-commit": [], "prepare-commit-msg": [str(file), "merge"], "commit-msg": [str(file)]}
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    for name, program in programs.items():
        finished = subprocess.run(
            [*program, *arguments[name]],
            cwd=checkout,
            env=env | {"GIT_EDITOR": ":", "PWD": str(checkout)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        if finished.returncode:
            said = finished.stdout.decode(errors="replace").strip()[-_MOST_SHOWN:]
            raise RepositoryError(
                f"Your {name} hook refused the commit: {said or f'it ended with status {finished.returncode}.'}\n"
                "Nothing was changed. Mend what it names and try again, or skip your hooks with git.hooks = false."
            )
    return file.read_bytes().decode(errors="replace")
