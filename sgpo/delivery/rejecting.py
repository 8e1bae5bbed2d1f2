"""Saying no to an edit that has not been delivered, or should not be again."""

from __future__ import annotations

from sgpo.errors import InputError
from sgpo.history.records import Frozen
from sgpo.history.views import Edit, edits_named, find_candidate
from sgpo.progress import Progress
from sgpo.project import Directory
from sgpo.state import holding


class Rejection(Frozen):
    edit: Edit
    descendants: tuple[Edit, ...]
    on_main: bool
    """A veto leaves main alone, so a delivered edit stays there until it is rolled back."""


def reject(
    id: str, directory: Directory = ".", *, reason: str, push: bool = False, progress: Progress | None = None
) -> Rejection:
    """Veto an edit and everything built on it, and tell the proposer why."""
    if not reason.strip():
        raise InputError("The reason is empty. The proposer learns from it, so say what is wrong with the edit.")
    with holding(directory, "sgpo reject", progress, push=push) as state:
        journal, (_, main) = state.journal, state.main()
        edit = find_candidate(journal, id)
        state.veto([edit.id], reason, main)
        journal.write(f"Veto {edit.id}")
        built_on = [c.id for c in journal.candidates.values() if edit.id in c.parent.edits and c.valid]
        return Rejection(
            edit=Edit(id=edit.id, summary=edit.summary),
            descendants=edits_named(journal, built_on),
            on_main=bool(journal.delivered([edit.id], main.commit)),
        )
