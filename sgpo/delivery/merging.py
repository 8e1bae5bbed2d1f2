"""A delivery straight to main: one commit, if the gate passes."""

from __future__ import annotations

from typing import Literal

from sgpo.budget import Limits, Spend
from sgpo.delivery.gating import announce_power
from sgpo.delivery.offers import Delivery, delivery_attempt, described, gate_against_main, on_main, set_terms
from sgpo.delivery.reconciling import reconcile
from sgpo.delivery.spending import limits_of, within_budget
from sgpo.errors import InputError
from sgpo.ledger.journal import Journal
from sgpo.ledger.messages import delivery_message
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Delivered, Delivering, Gated, RunEnded
from sgpo.project.project import Directory, Project
from sgpo.state import State, holding
from sgpo_archive import refs

_ATTEMPTS = 3


def merge(
    revision: str | None = None,
    directory: Directory = ".",
    *,
    push: bool = False,
    require: Literal["gain", "no-regression"] = "gain",
    objective: str | None = None,
    progress: Progress | None = None,
) -> Delivery:
    """Gate the incumbent, or any candidate or commit, against main, and merge it if it passes."""
    with holding(directory, "sgpo merge", progress, push=push) as state:
        set_terms(state, revision, require, objective)
        project, known = state.project(), len(state.journal.deliveries)
        reconcile(state, project.branch, project.base)
        for merged in state.journal.deliveries[known:] if revision is None else ():
            finished = merged.commit == project.base.commit and not merged.pull
            if finished and (delivery := _as_merged(state.journal, project, merged)):
                state.progress.note("This merge had been stopped after it moved main. Now it is recorded too.")
                delivery_attempt(state).finish()
                return delivery
        announce_power(project, state.journal, state.progress)
        with within_budget(project, "a delivery"):
            return merge_into_main(state, revision, limits_of(project))


def merge_into_main(state: State, revision: str | None, limits: Limits) -> Delivery:
    """If main moves during the gate, the edits are carried onto it and gated again."""
    repository, journal = state.repository, state.journal
    for _ in range(_ATTEMPTS):
        project = state.project()
        main, branch, carried = project.base, project.branch, on_main(state, project, revision)
        if carried.version.tree != main.tree:
            refs.ensure_can_advance(repository, branch, main.commit, carried.version.commit)
        delivery, offer = gate_against_main(state, project, carried, limits)
        if delivery.gate is None or delivery.verdict != "pass":
            delivery_attempt(state).finish()
            return delivery
        if state.main()[1] == main:
            break
        state.progress.note(f"{branch} moved during the gate, so the edits are gated again on top of it.")
        limits = limits.after(
            Spend(rollouts=delivery.gate.rollouts, tokens=delivery.gate.tokens, cost=delivery.gate.cost)
        )
    else:
        raise InputError(f"{branch} moved during each of {_ATTEMPTS} gates. Run `sgpo merge` when it is quieter.")
    head = offer.carried.version
    edits = [journal.candidates[id] for id in head.edits]
    message = delivery_message(edits, delivery.gate, delivery.changed_lines, delivery.removed, offer.trim)
    commit = state.commit(branch, main, head.tree, message, own=bool(edits)).commit
    refs.advance(repository, branch, main.commit, commit, hooks=state.hooks)
    dropped = tuple(carried.dropped)
    journal.add(
        Delivered(
            branch=branch,
            base=main.commit,
            head=commit,
            commit=commit,
            edits=head.edits,
            dropped=dropped,
            trim=offer.trim,
        )
    )
    journal.write(f"Deliver {commit[:8]} to {branch}")
    delivery_attempt(state).finish()
    return delivery.model_copy(update={"commit": commit})


def merged_but_unended(journal: Journal, project: Project) -> tuple[RunEnded, Delivery] | None:
    """The end and the delivery of a run that was stopped when only its last record was left to write."""
    since = journal.since_milestone()
    due = next((record for record in since if isinstance(record, Delivering)), None)
    merged = next((record for record in since if isinstance(record, Delivered) and not record.pull), None)
    if not (journal.unfinished and due and merged and journal.delivered(merged.edits, project.base.commit)):
        return None
    delivery = _as_merged(journal, project, merged)
    return (due.end, delivery) if delivery else None


def _as_merged(journal: Journal, project: Project, merged: Delivered) -> Delivery | None:
    """What the command that made a merge would have returned."""
    tree = project.repository.snapshot(merged.commit).tree
    for gate in (gated.result for gated in reversed(journal.all(Gated))):
        head = project.repository.find(gate.head) if (gate.verdict, gate.base) == ("pass", merged.base) else None
        if head and head.tree == tree:
            delivery = described(journal, project, gate, merged.edits, merged.dropped, merged.trim)
            return delivery.model_copy(update={"commit": merged.commit})
    return None
