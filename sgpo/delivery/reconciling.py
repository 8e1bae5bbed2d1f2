"""Catching up with what people did since the last run: merged, closed, reverted."""

from __future__ import annotations

import re

from sgpo.delivery.changes import by_trailers, ends_of, holds, lost_edits, trailer, undone_edits
from sgpo.errors import InputError, SgpoError
from sgpo.forge.api import PullRequest
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Allowed, Delivered, Pull, Vetoed
from sgpo.ledger.standing.vetoes import update_standing
from sgpo.state import State
from sgpo.text import one_line
from sgpo_archive import Remote, RepositoryError, Snapshot

_RECENT = 20
_REMARKS, _LINE_REMARKS = 3, 10
_REMARKS_LENGTH = 1400
_REMEMBERED = 100
_OURS = "^Sgpo-(Delivery|Edit|Reverts): "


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
    # A pull request may be opened again and merged after it was seen closed.
    for pull in [pull for pull in journal.pulls.values() if pull.state in ("closed", "withdrawn")][-_RECENT:]:
        _look_on_main(state, pull, branch, main)
    _notice_merges(state, branch, main)
    latest = {id: delivery for delivery in journal.deliveries for id in delivery.edits}
    for delivery in journal.deliveries[-_RECENT:]:
        own = [id for id in delivery.edits if latest[id] is delivery]
        reset = [id for id in own if journal.vetoes.get(id) == _reset_reason(delivery)]
        if not reset and not any(_is_open(journal, id) for id in own):
            continue
        if state.repository.is_ancestor(delivery.commit, main.commit):
            if reset:  # It had only not been pushed yet.
                journal.add(Allowed(edits=tuple(reset)), delivery)
            _notice_revert(state, delivery, main)
        elif delivery.branch == branch:
            _notice_reset(state, delivery, main)
    _notice_unrecorded_reverts(state, main)
    if journal.vetoes:
        update_standing(journal, main, state.progress)  # A veto may have come from another clone.
    journal.write("Catch up with main and the forge")
    _require_current(state, branch, main)


def _require_current(state: State, branch: str, main: Snapshot) -> None:
    """On a main that lacks what the ledger knows to be there, a search would drop edits and a rollback miss its aim."""
    repository, journal, remote = state.repository, state.journal, state.workspace.settings.git.remote
    there = Remote(repository, remote).fetched(branch)
    known = [delivery.commit for delivery in journal.deliveries[-1:]]
    for commit in known + ([journal.standing.base.commit] if journal.standing else []):
        if there and repository.is_ancestor(commit, there.commit) and not repository.is_ancestor(commit, main.commit):
            raise InputError(
                f"Your {branch} lacks {commit[:8]}, which {remote} has and sgpo has built on. Pull it first."
            )


def _ask_forge(state: State, pull: Pull, branch: str, main: Snapshot) -> None:
    journal = state.journal
    seen = state.forge.get(pull.number) if pull.number else state.forge.find(pull.branch)
    if not (seen and seen.merged):
        _look_on_main(state, pull, branch, main)  # It may have been merged with git.
    if seen is None or (seen.open and pull.number):
        return
    ending = "open" if seen.open else "merged" if seen.merged else "closed"
    if pull.subject != "revert" and seen.merged:
        delivery = _merged(state, pull, seen, branch)
        journal.add(delivery)
        if taken_out := [id for id in pull.edits if id not in delivery.edits]:
            state.veto(taken_out, _with_remarks(state, seen, "A reviewer took it out of its pull request"), main)
        state.progress.note(f"{seen.url} was merged.")
    elif pull.subject != "revert" and not seen.open and state.forge.closed_by_bot(seen.number):
        state.progress.note(f"{seen.url} was closed by a bot, which is no veto. Its edits can be offered again.")
    elif pull.subject != "revert" and not seen.open:
        reason = _with_remarks(state, seen, "Its pull request was closed", " with no comment.")
        landed = journal.delivered(pull.edits, main.commit)
        refused = [id for id in pull.edits if id not in landed]
        state.veto(refused, reason, main)
        state.progress.note(f"{seen.url} was closed{', so its edits are vetoed' if refused else ''}.")
    journal.add(pull.later(state=ending, number=seen.number, url=seen.url))


def _with_remarks(state: State, seen: PullRequest, what: str, silent: str = ".") -> str:
    """The reason for a veto. Long remarks are cut, so that one of them leaves room for the others."""
    said = [*state.forge.line_remarks(seen.number)[-_LINE_REMARKS:], *state.forge.remarks(seen.number)[-_REMARKS:]]
    said, room = [state.journal.hide(remark) for remark in said], _REMARKS_LENGTH
    for done, index in enumerate(sorted(range(len(said)), key=lambda index: len(said[index]))):
        said[index] = one_line(said[index], room // (len(said) - done))
        room -= len(said[index]) + 1
    return f"{what}: {' '.join(said)}" if said else what + silent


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
    last = state.journal.candidates[pull.edits[-1]].tree if pull.edits else None
    lost = lost_edits(state.journal, pull.edits, last, repository.snapshot(head).tree) if last else []
    edits = tuple(id for id in pull.edits if id not in lost)
    base = _fork(state, pull, head)
    return Delivered(branch=branch, base=base, head=head, commit=commit, edits=edits, pull=pull.branch, trim=pull.trim)


def _fork(state: State, pull: Pull, head: str) -> str:
    """The last commit of main that the pull request was built on, after any rebase of it or merge of main into it."""
    repository = state.repository
    line = [*reversed(repository.history(f"{pull.base}..{head}"))]
    own = [n for n, (_, message) in enumerate(line) if any(f"\nSgpo-Edit: {id}\n" in message for id in pull.edits)]
    start = own[0] if own else 0
    base = line[start - 1][0].commit if start else pull.base
    for snapshot, _ in line[start:]:
        merged = repository.find(f"{snapshot.commit}^2")
        if merged and not repository.is_ancestor(line[start][0].commit, merged.commit):
            base = merged.commit
    return base


def _look_on_main(state: State, pull: Pull, branch: str, main: Snapshot) -> None:
    journal = state.journal
    known = any(delivery.pull == pull.branch for delivery in journal.deliveries)
    if known or pull.subject == "revert" or journal.delivered(pull.edits, main.commit):
        return
    if not all(map(state.repository.has, (pull.base, pull.head))):
        return  # It was built on history that has since been purged.
    found = Delivered(
        branch=branch, base=pull.base, head=pull.head, commit="", edits=pull.edits, pull=pull.branch, trim=pull.trim
    )
    # For one that is not open, the tip alone says whether the history is worth walking.
    likely = pull.state == "open" or holds(state.repository, *ends_of(state.repository, found), main.tree)
    if likely and (commit := _landing(state, pull.base, pull.head, main)):
        journal.add(found.model_copy(update={"commit": commit}))


def _landing(state: State, base: str, head: str, main: Snapshot) -> str | None:
    """The first commit of main that has the whole change from `base` to `head`."""
    repository = state.repository
    before, after = repository.snapshot(base).tree, repository.snapshot(head).tree
    since = reversed(repository.history(f"{base}..{main.commit}"))
    return next((found.commit for found, _ in since if holds(repository, before, after, found.tree)), None)


def _notice_merges(state: State, branch: str, main: Snapshot) -> None:
    """A merge may have been killed after it moved main, and before it wrote the ledger."""
    journal, base = state.journal, state.journal.standing and state.journal.standing.base.commit
    if not base or base == main.commit or not state.repository.has(base):
        return
    known = {delivery.commit for delivery in journal.deliveries}
    own = journal.candidates.keys() - {id for pull in journal.pulls.values() for id in pull.edits}
    for delivery in reversed(list(by_trailers(state.repository, branch, f"{base}..{main.commit}", known))):
        if delivery.edits and own.issuperset(delivery.edits) and not journal.delivered(delivery.edits, main.commit):
            journal.add(delivery)


def _notice_revert(state: State, delivery: Delivered, main: Snapshot) -> None:
    """Reverts are looked at where they were made too, since a later change nearby can blur what main has lost."""
    journal, repository = state.journal, state.repository
    if holds(repository, *ends_of(repository, delivery), main.tree):
        return
    reverts = repository.history(f"{delivery.commit}..{main.commit}", matching="[Rr]evert", first_parent=False)
    later = [
        (found, f": {said}")
        for found, said in reverts[:_RECENT]
        if repository.is_ancestor(delivery.commit, found.commit)
    ]
    for snapshot, said in [*reversed(later), (main, ".")]:
        if lost := [id for id in undone_edits(journal, delivery, snapshot) if _is_open(journal, id)]:
            state.veto(lost, f"It was merged, and then taken out of main again{said}", main)
            state.progress.note(f"{', '.join(lost)} left main again, which counts as a veto.")


def _notice_reset(state: State, delivery: Delivered, main: Snapshot) -> None:
    """A delivery that main's history no longer has. It may also have been rebased, or be on its way from elsewhere."""
    journal, repository, remote = state.journal, state.repository, state.workspace.settings.git.remote
    tips = (repository.find(f"refs/{place}/{delivery.branch}") for place in ("heads", f"remotes/{remote}"))
    if any(tip and repository.is_ancestor(delivery.commit, tip.commit) for tip in tips):
        return
    if not all(map(repository.has, (delivery.base, delivery.head))):
        return
    gone = set(delivery.edits) - journal.delivered(delivery.edits, main.commit)
    if repository.history(main.commit, matching=f"^Sgpo-Edits?: {delivery.edits[0]}", first_parent=False):
        gone &= set(undone_edits(journal, delivery, main))
    lost = [id for id in delivery.edits if id in gone and _is_open(journal, id)]
    if lost and not holds(repository, *ends_of(repository, delivery), main.tree):
        state.veto(lost, _reset_reason(delivery), main)
        state.progress.note(
            f"{delivery.branch} lacks the delivery {delivery.commit[:8]}, which counts as a veto of "
            f"{', '.join(lost)}. `sgpo allow {lost[0]}` lifts it, as does pushing that commit."
        )


def _reset_reason(delivery: Delivered) -> str:
    return f"It was merged as {delivery.commit[:8]}, and then taken out of main's history."


def _notice_unrecorded_reverts(state: State, main: Snapshot) -> None:
    """What main's own history shows as delivered and taken back, for a ledger that has no candidates for it."""
    journal, repository = state.journal, state.repository
    seen = {record.change for record in journal.all(Vetoed)}
    for commit, message in repository.history(main.commit, matching=_OURS, first_parent=False)[:_REMEMBERED]:
        rollback = trailer(message, "Reverts")
        named = trailer(message, "Reverted-Edits" if rollback else "Edits?")
        ids = named or ((rollback[0] if rollback else commit.commit)[:8],)
        if not any(_is_open(journal, id) for id in ids) or _is_recorded(journal, named):
            continue
        if (parent := repository.find(f"{commit.commit}^")) is None or parent.tree == commit.tree:
            continue
        before, after = (commit, parent) if rollback else (parent, commit)
        if (before.commit, after.commit) in seen or holds(repository, before.tree, after.tree, main.tree):
            continue
        if rollback or holds(repository, after.tree, before.tree, main.tree):
            why = re.search(r"(?ms)^Why: (.*?)\n\n", message) if rollback else None
            reason = one_line(why[1], 1500) if why else "It was merged, and then taken out of main again."
            journal.add(Vetoed(edits=ids, reason=reason, change=(before.commit, after.commit)))
            state.progress.note(f"Main's history shows that {', '.join(ids)} was taken back, so it stays vetoed.")


def _is_open(journal: Journal, id: str) -> bool:
    """Whether nobody has decided on a veto of it, one way or the other."""
    return id not in journal.vetoes and id not in journal.allowed


def _is_recorded(journal: Journal, edits: tuple[str, ...]) -> bool:
    return any(set(edits) & set(delivery.edits) & journal.candidates.keys() for delivery in journal.deliveries)
