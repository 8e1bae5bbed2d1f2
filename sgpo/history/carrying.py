"""Bringing recorded edits onto a main that has moved."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sgpo.history.journal import Journal
from sgpo.history.records import Version
from sgpo.messages import edit_message
from sgpo_archive import Snapshot, carry_change, commit_tree


@dataclass(frozen=True)
class Carried:
    version: Version
    dropped: dict[str, tuple[str, ...]]
    """The files in which each dropped edit conflicts."""


def carry(journal: Journal, edits: Sequence[str], onto: Snapshot, skip: Collection[str]) -> Carried:
    """Three-way merge each edit in turn, as one commit each. One that conflicts is dropped: main's side always wins."""
    repository, head = journal.repository, onto
    kept, dropped = [], {}
    for candidate in (journal.candidates[id] for id in edits if id not in skip):
        if candidate.parent.commit == head.commit and candidate.commit and candidate.tree:
            head = Snapshot(candidate.commit, candidate.tree)
            kept.append(candidate.id)
            continue
        merged = carry_change(repository, candidate.parent.tree, candidate.tree or candidate.parent.tree, head.tree)
        if merged.conflicts:
            dropped[candidate.id] = merged.conflicts
        elif merged.tree != head.tree:
            head = commit_tree(repository, merged.tree, [head.commit], edit_message(candidate))
            kept.append(candidate.id)
    return Carried(Version(commit=head.commit, tree=head.tree, edits=tuple(kept)), dropped)


def dropped_notice(journal: Journal, id: str, files: Sequence[str]) -> str:
    return f"Dropped {id} ({journal.candidates[id].summary}): it conflicts with main in {', '.join(files)}."
