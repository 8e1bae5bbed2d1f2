"""The commits of a pull request: through the user's hooks, and signed by the user or else by the forge."""

from __future__ import annotations

from collections.abc import Collection

from sgpo.state import State
from sgpo_archive import Commit, ancestors, commit_skipping_ci, commits, recommit_for_user

UNSIGNED = "sgpo/unsigned"
"""Holds the files on the remote while the forge signs their commits."""


def for_review(state: State, head: str, published: Collection[str], base: str) -> str:
    """`head`, with those of sgpo's commits that `published` lack made fit to be merged into the branch `base`."""
    repository, new = state.repository, dict[str, str]()
    for commit in _own(state, head, published):
        parents, message = [new.get(id, id) for id in commit.parents], state.journal.hide(commit.message)
        new[commit.id] = recommit_for_user(repository, commit, parents, message, hooks=state.hooks)
    head = new.get(head, head)
    if new and not repository.git.is_set("commit.gpgSign") and state.forge.wants_signatures(base):
        return _signed_by_forge(state, head, published, base)
    return head


def _own(state: State, head: str, published: Collection[str]) -> list[Commit]:
    """Parents first. What a person has built on stays as it is."""
    found = commits(state.repository, [head], published)
    fixed = ancestors(found, [commit.id for commit in found.values() if not commit.by_sgpo])
    return [commit for commit in found.values() if commit.id not in fixed]


def _signed_by_forge(state: State, head: str, published: Collection[str], base: str) -> str:
    repository, remote, new = state.repository, state.remote, dict[str, str]()
    remote.push({UNSIGNED: commit_skipping_ci(repository, head, None)})
    try:
        for commit in _own(state, head, published):
            signed = state.forge.signed_commit(commit.tree, [new.get(id, id) for id in commit.parents], commit.message)
            if signed:
                remote.fetch_commit(signed)
            found = repository.find(signed) if signed else None
            if found is None or found.tree != commit.tree:
                state.progress.warn(
                    f"{base} seems to require signed commits, and the forge signs none for this token. The token's "
                    "owner can squash the pull request; or set commit.gpgsign, or use the token of a job or an app."
                )
                return head
            new[commit.id] = found.commit
        return new[head]
    finally:
        remote.push({UNSIGNED: None})
