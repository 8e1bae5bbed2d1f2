"""Keeping the user's CI, which has their secrets, from running on snapshots that nobody has reviewed."""

from __future__ import annotations

from functools import lru_cache

from sgpo_archive.command import Git
from sgpo_archive.repository import Repository
from sgpo_archive.snapshots import commit_tree

SKIP_CI = "[ci skip]"
_MESSAGE = f"Start no CI for this snapshot\n\n{SKIP_CI}\n"
_CI_FILES = (
    *(".github/workflows", ".gitea/workflows", ".forgejo/workflows", ".gitlab-ci.yml", ".circleci", ".travis.yml"),
    *(".buildkite", ".drone.yml", ".woodpecker", ".woodpecker.yml", ".woodpecker.yaml", "azure-pipelines.yml"),
    *("bitbucket-pipelines.yml", "Jenkinsfile", "cloudbuild.yaml"),
)


def commit_skipping_ci(repository: Repository, commit: str, pushed: str | None) -> str:
    """What to push for `commit`: if it has CI files, an empty commit on top that says to skip them.

    The mark is not in the snapshot's own message, where it would also stop CI on a main that is merged with git.
    `pushed`, the branch's commit on the remote, is returned if it is already such a commit.
    """
    if not _has_ci(repository.git, commit):
        return commit
    if pushed and _commit_under_skip_mark(repository.git, pushed) == commit:
        return pushed
    return commit_tree(repository, repository.snapshot(commit).tree, [commit], _MESSAGE).commit


@lru_cache(maxsize=64)
def _has_ci(git: Git, commit: str) -> bool:
    return bool(git.run("ls-tree", "--full-tree", commit, "--", *_CI_FILES))


@lru_cache(maxsize=64)
def _commit_under_skip_mark(git: Git, commit: str) -> str | None:
    """The parent of `commit`, if `commit` says to skip CI."""
    parent, _, message = git.text("log", "-1", "--no-notes", "--format=%P%n%B", commit, "--").partition("\n")
    return parent if SKIP_CI in message else None
