"""Catching up with what people did since the last run: merged, closed, reverted."""

from __future__ import annotations

from sgpo.delivery.changes import holds, undone_edits
from sgpo.errors import SgpoError
from sgpo.forge.api import PullRequest
from sgpo.history.records import Delivered, Pull
from sgpo.history.vetoes import resettle, veto
from sgpo.state import State
from sgpo.text import one_line
from sgpo_archive import RepositoryError, Snapshot

_RECENT = 20
_REMARKS = 3


def reconcile(state: State, branch: str, main: Snapshot) -> None:
    """Record it all in the ledger. Without `--pr` the forge is asked too if it can be, and else content decides."""
    journal = state.journal
    for pull in journal.open_pulls():
        try:
            _ask_forge(state, pull, branch, main)
        except (SgpoError, RepositoryError) as error:
            if state.pulls:
                raise
            state.progress.warn(f"The forge was not asked about {pull.url or pull.branch}: {one_line(str(error), 300)}")
            _look_on_main(state, pull, branch, main)
    for delivery in journal.deliveries[-_RECENT:]:
        if set(delivery.edits) - journal.vetoes.keys() and state.repository.is_ancestor(delivery.commit, main.commit):
            _notice_revert(state, delivery, main)
    if journal.vetoes:
        resettle(journal, main, state.progress)  # A veto may have come from another clone.
    journal.write("Catch up with main and the forge")


def _ask_forge(state: State, pull: Pull, branch: str, main: Snapshot) -> None:
    journal = state.journal
    seen = state.forge.get(pull.number) if pull.number else state.forge.find(pull.branch)
    if seen is None or (seen.open and pull.number):
        return
    ending = "open" if seen.open else "merged" if seen.merged else "closed"
    if pull.subject != "revert" and seen.merged:
        journal.add(_merged(state, pull, seen, branch))
        state.progress.note(f"{seen.url} was merged.")
    elif pull.subject != "revert" and not seen.open:
        said = " ".join(state.forge.remarks(seen.number)[-_REMARKS:])
        reason = f"Its pull request was closed: {said}" if said else "Its pull request was closed with no comment."
        landed = journal.delivered(pull.edits, main.commit)
        refused = [id for id in pull.edits if id not in landed]
        veto(journal, refused, reason, main, state.progress)
        state.progress.note(f"{seen.url} was closed, so its edits are vetoed.")
    journal.add(pull.later(state=ending, number=seen.number, url=seen.url))


def _merged(state: State, pull: Pull, seen: PullRequest, branch: str) -> Delivered:
    """The change as it was merged, with any commits of reviewers and any merges of main."""
    repository, remote = state.repository, state.remote
    remote.fetch(branch)
    if seen.head and not repository.has(seen.head):
        remote.fetch_commit(f"refs/pull/{seen.number}/head")
    head = seen.head if seen.head and repository.has(seen.head) else pull.head
    tip = repository.snapshot(f"refs/remotes/{remote.name}/{branch}")
    named = seen.merge_commit if seen.merge_commit and repository.is_ancestor(seen.merge_commit, tip.commit) else None
    commit = named or _landing(state, pull.base, head, tip) or tip.commit
    fork = repository.merge_base(head, f"{commit}^") or pull.base
    # After a fast-forward the commit before the last is the pull request's own, and so is no fork point.
    own = [snapshot.commit for snapshot, _ in repository.history(f"{pull.base}..{pull.head}")]
    base = pull.base if any(repository.is_ancestor(first, fork) for first in own[-1:]) else fork
    return Delivered(branch=branch, base=base, head=head, commit=commit, edits=pull.edits, pull=pull.branch)


def _look_on_main(state: State, pull: Pull, branch: str, main: Snapshot) -> None:
    journal = state.journal
    fresh = pull.subject != "revert" and not journal.delivered(pull.edits, main.commit)
    if fresh and (commit := _landing(state, pull.base, pull.head, main)):
        journal.add(
            Delivered(branch=branch, base=pull.base, head=pull.head, commit=commit, edits=pull.edits, pull=pull.branch)
        )


def _landing(state: State, base: str, head: str, main: Snapshot) -> str | None:
    """The first commit of main that has the whole change from `base` to `head`."""
    repository = state.repository
    before, after = repository.snapshot(base).tree, repository.snapshot(head).tree
    since = reversed(repository.history(f"{base}..{main.commit}"))
    return next((found.commit for found, _ in since if holds(repository, before, after, found.tree)), None)


def _notice_revert(state: State, delivery: Delivered, main: Snapshot) -> None:
    journal = state.journal
    if lost := [id for id in undone_edits(journal, delivery, main) if id not in journal.vetoes]:
        reverts = state.repository.history(
            f"{delivery.commit}..{main.commit}", matching="[Rr]evert", first_parent=False
        )
        said = next((f": {message}" for _, message in reverts if delivery.commit[:7] in message), ".")
        veto(journal, lost, f"It was merged, and then taken out of main again{said}", main, state.progress)
        state.progress.note(f"{', '.join(lost)} left main again, which counts as a veto.")
