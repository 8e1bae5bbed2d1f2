"""Saying no to an edit that has not been delivered, or should not be again, and taking that back."""

from __future__ import annotations

from sgpo.delivery.reconciling import reconcile
from sgpo.errors import InputError
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Allowed, Frozen, Vetoed
from sgpo.ledger.standing.vetoes import vetoed_duplicates
from sgpo.ledger.views import Edit, edits_named, find_candidate
from sgpo.project.project import Directory
from sgpo.state import holding
from sgpo_compiler import suggest


class Rejection(Frozen):
    edit: Edit
    descendants: tuple[Edit, ...]
    on_main: bool
    """A veto leaves main alone, so a delivered edit stays there until it is rolled back."""


class Allowance(Frozen):
    edits: tuple[str, ...]
    """The edit, and those that were vetoed for making the same change."""
    reason: str
    """That of the veto."""
    candidate: bool
    """The ledger has the edit, so that it can be delivered by its id."""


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
            edit=edits_named(journal, [edit.id])[0],
            descendants=edits_named(journal, built_on),
            on_main=bool(journal.delivered([edit.id], main.commit)),
        )


def allow(id: str, directory: Directory = ".", *, push: bool = False, progress: Progress | None = None) -> Allowance:
    """Lift the veto of an edit. It may then be proposed and delivered again, through the gate like any other."""
    with holding(directory, "sgpo allow", progress, push=push) as state:
        journal = state.journal
        reconcile(state, *state.main())
        if id not in journal.vetoes:
            hint = suggest(id, journal.vetoes) if journal.vetoes else "Nothing is."
            raise InputError(f"{id!r} is not vetoed (see `sgpo log`). {hint}")
        together = (other for veto in journal.all(Vetoed) if veto.change and id in veto.edits for other in veto.edits)
        edits, reason = tuple(dict.fromkeys([id, *together, *vetoed_duplicates(journal, id)])), journal.vetoes[id]
        journal.add(Allowed(edits=edits))
        journal.write(f"Allow {id}")
        return Allowance(
            edits=edits, reason=reason, candidate=id in journal.candidates and journal.candidates[id].valid
        )
