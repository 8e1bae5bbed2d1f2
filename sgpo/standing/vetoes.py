"""Edits that a person has said no to. They leave the incumbent and the elites, and do not come back."""

from __future__ import annotations

from collections.abc import Iterable

from sgpo.history.journal import Journal
from sgpo.history.records import Candidate, Settled, Standing, Vetoed
from sgpo.progress import Progress
from sgpo.standing.carrying import settle
from sgpo.text import one_line
from sgpo_archive import Repository, Snapshot


def veto(journal: Journal, edits: Iterable[str], reason: str, main: Snapshot, progress: Progress) -> None:
    """Add the veto, and the standing that follows from it, to the journal."""
    if vetoed := tuple(edits):
        journal.add(Vetoed(edits=vetoed, reason=one_line(reason, 1500)))
    resettle(journal, main, progress)


def resettle(journal: Journal, main: Snapshot, progress: Progress) -> None:
    """Add the standing that follows from today's main and the vetoes, if it is another than the recorded one."""
    if journal.standing is None:
        return
    base = journal.standing.base.snapshot
    if journal.repository.is_ancestor(main.commit, base.commit):
        main = base  # This clone's main is behind, and edits that build on the newer one must not be dropped.
    _veto_twins(journal, journal.standing, main)
    standing, _ = settle(journal, journal.standing, main, progress)
    if standing != journal.standing:
        journal.add(Settled(standing=standing))


def _veto_twins(journal: Journal, standing: Standing, main: Snapshot) -> None:
    """The same change may be held under another id: from another request, or on another parent."""
    held = {*standing.incumbent.edits, *(id for elite in standing.elites.slots.values() for id in elite.edits)}
    for id in sorted(held - journal.vetoes.keys() - journal.delivered(held, main.commit)):
        edit = journal.candidates[id]
        # A join that was compiled anew may change other lines than the edit that it repeats.
        donors = (other for other in _vetoed(journal) if edit.author == "join" and edit.repeats(other))
        if edit.tree and (original := repeated_veto(journal, edit.parent.tree, edit.tree) or next(donors, None)):
            journal.add(Vetoed(edits=(id,), reason=journal.vetoes[original.id]))


def repeated_veto(journal: Journal, parent: str, tree: str) -> Candidate | None:
    """The vetoed edit that the change from `parent` to `tree` makes again, alone or as a part of more."""
    vetoed = _vetoed(journal)
    lines = _changed_lines(journal.repository, parent, tree) if vetoed else set()
    for candidate in vetoed:
        if candidate.tree and _changed_lines(journal.repository, candidate.parent.tree, candidate.tree) <= lines:
            return candidate
    return None


def _vetoed(journal: Journal) -> list[Candidate]:
    return [journal.candidates[id] for id in journal.vetoes if id in journal.candidates]


def _changed_lines(repository: Repository, old: str, new: str) -> set[bytes]:
    """The file headers are among them, so that the same line in another file is another change."""
    return {line.rstrip() for line in repository.diff(old, new).split(b"\n") if line.startswith((b"+", b"-"))}
