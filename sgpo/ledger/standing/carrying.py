"""Bringing recorded edits onto a main that has moved, without those that were vetoed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from sgpo.ledger.journal import Journal
from sgpo.ledger.messages import edit_message
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Standing, Version
from sgpo_archive import Snapshot, carry_change, commit_tree


@dataclass(frozen=True)
class CarriedEdits:
    """The version that results from reapplying edits, and the edits that were left out."""

    version: Version
    dropped: dict[str, str]
    """Why each dropped edit was dropped."""


Guard = Callable[[str, str], Sequence[str]]
"""Given two trees, what differs between them and may not."""


def _unguarded(old: str, new: str) -> Sequence[str]:
    return ()


def carry_edits(
    journal: Journal, edits: Sequence[str], onto: Snapshot, skip: Collection[str], guard: Guard = _unguarded
) -> CarriedEdits:
    """Reapply edits onto a snapshot by three-way merge, one commit each.

    An edit that conflicts is dropped: main's side always wins.
    """
    repository, head = journal.repository, onto
    kept, dropped = [], {}
    for candidate in (journal.candidates[id] for id in edits if id not in skip):
        merged = carry_change(repository, candidate.parent.tree, candidate.tree or candidate.parent.tree, head.tree)
        if merged.conflicts:
            dropped[candidate.id] = f"it conflicts with later changes in {', '.join(merged.conflicts)}"
        elif not candidate.swaps_model and (touched := guard(head.tree, merged.tree)):
            dropped[candidate.id] = f"it changes {', '.join(touched)}, which is now protected"
        elif merged.tree != head.tree:
            own = candidate.commit if candidate.parent.commit == head.commit else None
            head = (
                Snapshot(own, merged.tree)
                if own
                else commit_tree(repository, merged.tree, [head.commit], edit_message(candidate))
            )
            kept.append(candidate.id)
    return CarriedEdits(Version(commit=head.commit, tree=head.tree, edits=tuple(kept)), dropped)


def report_dropped(journal: Journal, carried: CarriedEdits, progress: Progress) -> None:
    for id, why in carried.dropped.items():
        progress.warn(f"Dropped {id} ({journal.candidates[id].summary}): {why}.")


def until_veto(journal: Journal, edits: Sequence[str]) -> tuple[str, ...]:
    """The edits up to the first vetoed one, since all later ones were built on it."""
    return tuple(takewhile(lambda id: id not in journal.vetoes, edits))


def rebase_standing(
    journal: Journal, standing: Standing, main: Snapshot, progress: Progress, guard: Guard = _unguarded
) -> tuple[Standing, tuple[str, ...]]:
    """Move the incumbent and the elites onto today's main, without vetoed edits.

    Returns the new standing, and the incumbent's edits that were dropped on the way.
    """
    elites, incumbent = standing.elites, standing.incumbent
    for slot, elite in elites.slots.items():
        if not journal.vetoes.keys().isdisjoint((elite.candidate, *elite.edits)):
            elites = elites.with_slot(slot, None)
    allowed, moved = until_veto(journal, incumbent.edits), standing.base.commit != main.commit
    trees = {incumbent.tree, *(elite.tree for elite in elites.slots.values())}
    moved = moved or any(guard(main.tree, tree) for tree in trees)
    if not moved and allowed == incumbent.edits:
        return standing.model_copy(update={"elites": elites}), ()
    delivered = journal.settled({*allowed, *(id for elite in elites.slots.values() for id in elite.edits)}, main.commit)
    carried = carry_edits(journal, allowed, main, delivered, guard)
    report_dropped(journal, carried, progress)
    for slot, elite in elites.slots.items() if moved else ():
        own = carry_edits(journal, elite.edits, main, delivered, guard)
        kept = replace(elite, commit=own.version.commit, tree=own.version.tree, edits=own.version.edits)
        if elite.candidate in own.dropped:
            progress.note(f"The elite {slot} is dropped: {own.dropped[elite.candidate]}.")
        elites = elites.with_slot(slot, None if elite.candidate in own.dropped else kept)
    base = Version(commit=main.commit, tree=main.tree) if moved else standing.base
    update = {"base": base, "incumbent": carried.version if carried.version.edits else base, "elites": elites}
    return standing.model_copy(update=update), tuple(carried.dropped)
