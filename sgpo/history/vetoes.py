"""Edits that a person has said no to. They leave the incumbent and the elites, and do not come back."""

from __future__ import annotations

import os
from collections.abc import Iterable

from sgpo.history.carrying import settle
from sgpo.history.journal import Journal
from sgpo.history.records import Candidate, Settled, Vetoed
from sgpo.progress import Progress
from sgpo.secrets import Secrets
from sgpo.text import one_line
from sgpo_archive import Repository, Snapshot


def veto(journal: Journal, edits: Iterable[str], reason: str, main: Snapshot, progress: Progress) -> None:
    """Add the veto, and the standing that follows from it, to the journal."""
    if vetoed := tuple(edits):
        journal.add(Vetoed(edits=vetoed, reason=one_line(Secrets.of(os.environ).hide(reason), 1500)))
    resettle(journal, main, progress)


def resettle(journal: Journal, main: Snapshot, progress: Progress) -> None:
    """Add the standing that follows from today's main and the vetoes, if it is another than the recorded one."""
    if journal.standing:
        standing, _ = settle(journal, journal.standing, main, progress)
        if standing != journal.standing:
            journal.add(Settled(standing=standing))


def repeated_veto(journal: Journal, parent: str, tree: str) -> Candidate | None:
    """The vetoed edit that the change from `parent` to `tree` makes again, alone or as a part of more."""
    vetoed = [journal.candidates[id] for id in journal.vetoes if id in journal.candidates]
    lines = _changed_lines(journal.repository, parent, tree) if vetoed else set()
    for candidate in vetoed:
        if candidate.tree and _changed_lines(journal.repository, candidate.parent.tree, candidate.tree) <= lines:
            return candidate
    return None


def _changed_lines(repository: Repository, old: str, new: str) -> set[bytes]:
    """The file headers are among them, so that the same line in another file is another change."""
    return {line.rstrip() for line in repository.diff(old, new).split(b"\n") if line.startswith((b"+", b"-"))}
