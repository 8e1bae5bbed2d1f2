"""Branches: their names, and the only two ways in which they move."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from sgpo_archive.command import Git, GitResult
from sgpo_archive.errors import RepositoryError
from sgpo_archive.lock import clear_stale_locks
from sgpo_archive.repository import Repository

INCUMBENT = "sgpo/incumbent"
LEDGER = "sgpo/ledger"
ELITES = "sgpo/elite/"
PULLS = "sgpo/pr/"


def is_state(branch: str) -> bool:
    return branch in (INCUMBENT, LEDGER) or branch.startswith(ELITES)


def branches(repository: Repository, prefix: str = "") -> dict[str, str]:
    """The commit of each local branch at or below `prefix`."""
    return refs_below(repository, "refs/heads/", prefix)


def refs_below(repository: Repository, namespace: str, prefix: str = "") -> dict[str, str]:
    """The commit of each ref below `prefix` in a namespace, by its name in that namespace."""
    listing = repository.git.text("for-each-ref", "--format=%(refname) %(objectname)", namespace + prefix)
    return dict(line.removeprefix(namespace).split(" ") for line in listing.split("\n") if line)


def current_branch(repository: Repository) -> str | None:
    ref = repository.git.answer("symbolic-ref", "--quiet", "HEAD")
    return ref and ref.removeprefix("refs/heads/")


def default_branch(repository: Repository, remote: str) -> str | None:
    """The branch that the repository treats as its main line, as far as git can tell. It may be a fetched one only."""
    local, fetched = branches(repository), refs_below(repository, f"refs/remotes/{remote}/")
    known = [name for name in local | fetched if name != "HEAD" and not name.startswith("sgpo/")]
    named = repository.git.answer("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD")
    usual = [
        named and named.removeprefix(f"refs/remotes/{remote}/"),
        "main",
        "master",
        repository.git.answer("config", "init.defaultBranch"),
        "trunk",
    ]
    return next((name for name in usual if name in known), known[0] if len(known) == 1 else None)


def ensure_state_can_move(repository: Repository, only: Collection[str] | None = None) -> None:
    """Raise if sgpo's branches are blocked or checked out, so that a search fails before it pays for a round."""
    local = branches(repository)
    for name in ("sgpo", ELITES.rstrip("/")):
        if name in local:
            raise RepositoryError(
                f"The branch {name!r} blocks the branches {name}/*, where sgpo keeps its state. "
                f"Rename it: git branch -m {name} {name.replace('/', '-')}-old"
            )
    for name, folder in _checkouts(repository).items():
        if is_state(name) and (only is None or name in only):
            raise RepositoryError(
                f"{name} is checked out in {folder}, and sgpo has to move it. "
                f"Switch that folder to another branch, or look at it with `git switch --detach {name}`."
            )


def move_state(repository: Repository, moves: Mapping[str, str | None], expected: Mapping[str, str | None]) -> bool:
    """Move state branches, all or none; None deletes one. False if a branch was not where `expected` says."""
    ensure_state_can_move(repository, moves)
    lines = []
    for name, commit in moves.items():
        if commit is None:
            lines.append(f"delete refs/heads/{name}\n")
        elif name in expected:
            lines.append(f"update refs/heads/{name} {commit} {expected[name] or '0' * len(commit)}\n")
        else:
            lines.append(f"update refs/heads/{name} {commit}\n")
    finished = transact(repository, lines)
    if finished.status and all(branches(repository, name).get(name) == old for name, old in expected.items()):
        raise RepositoryError(f"The sgpo/* branches could not be moved: {finished.stderr}")
    return not finished.status


def transact(repository: Repository, lines: Iterable[str]) -> GitResult:
    """Run commands of `git update-ref --stdin` as one transaction.

    If a kill cuts the list short, none of them takes effect.
    """
    clear_stale_locks(repository)
    script = "".join(["start\n", *lines, "commit\n"])
    return repository.git.run_to_completion("update-ref", "-m", "sgpo", "--stdin", stdin=os.fsencode(script))


def ensure_can_advance(repository: Repository, branch: str, old: str, new: str) -> None:
    """Raise if `advance` would refuse, so that nobody pays for a gate whose result could not land."""
    if branches(repository, branch).get(branch, old) != old:
        raise RepositoryError(f"{branch} moved while sgpo was working. Nothing changed; try again.")
    for git_dir in (repository.git_dir, *repository.git_dir.glob("worktrees/*")):
        for marker in git_dir.glob("rebase-*/head-name"):
            if marker.read_text().strip() == f"refs/heads/{branch}":
                raise RepositoryError(f"{branch} is being rebased. Finish or abort that, then try again.")
    folder = _checkouts(repository).get(branch)
    if folder is None:
        return
    checkout = Repository(folder, repository.git_dir)
    if checkout.find("MERGE_HEAD"):
        raise RepositoryError(f"A merge is under way in {folder}. Finish or abort it, then try again.")
    touched = repository.changed_paths(old, new)
    untracked = [path for path in touched if path not in repository.entries(old) and (folder / path).exists()]
    if blocking := sorted(set(touched) & {*checkout.uncommitted_paths(), *untracked}):
        raise RepositoryError(
            f"{branch} is checked out in {folder}, with uncommitted changes to {', '.join(blocking)}, which this "
            "would overwrite. Commit or stash them, then try again."
        )


def advance(repository: Repository, branch: str, old: str, new: str, *, hooks: bool = True) -> None:
    """Fast-forward a user's branch. Where it is checked out, its files follow as they would in `git merge`."""

    def require(finished: GitResult, cause: str = "") -> None:
        if finished.status:
            said = f"{cause} {finished.stderr}".strip()
            raise RepositoryError(f"git would not move {branch}: {said}\nMend that, then try again.")

    ensure_can_advance(repository, branch, old, new)
    folder, ref = _checkouts(repository).get(branch), f"refs/heads/{branch}"
    git = Git(folder or repository.root, hooks)
    expected = old if branch in branches(repository, branch) else "0" * len(old)
    if folder is None:
        if git.is_set("merge.verifySignatures"):
            require(git.attempt("verify-commit", new), "merge.verifySignatures is set, and there is no good signature.")
        require(git.run_to_completion("update-ref", "-m", "sgpo", ref, new, expected))
        return
    if git.hook("reference-transaction"):
        # A merge asks this hook only after it has changed the files, and leaves them so if the hook refuses.
        rehearsal = f"start\nupdate {ref} {new} {expected}\nprepare\nabort\n"
        require(git.run_to_completion("update-ref", "--stdin", stdin=os.fsencode(rehearsal)))
    flags = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
    require(git.run_to_completion("merge", "--quiet", *flags, new))


def start_branch(repository: Repository, commit: str) -> None:
    """Give a new repository's unborn branch its first commit, and check it out."""
    repository.git.run("reset", "--quiet", "--hard", commit)


def _checkouts(repository: Repository) -> dict[str, Path]:
    """Where each branch is checked out. A bare repository has a HEAD too, but no files."""
    found = {}
    for block in repository.git.text("worktree", "list", "--porcelain").split("\n\n"):
        facts = dict(line.partition(" ")[::2] for line in block.split("\n"))
        if "branch" in facts:
            # Where the git directory lies apart, git names that in place of the main working tree.
            folder = Path(facts["worktree"])
            apart = folder == repository.git_dir and repository.git.text("rev-parse", "--absolute-git-dir") == str(
                folder
            )
            found[facts["branch"].removeprefix("refs/heads/")] = repository.root if apart else folder
    return found
