"""Do the recent deliveries still help, on today's tasks?"""

from __future__ import annotations

from sgpo.delivery.asking import Question
from sgpo.delivery.changes import deliveries_on, is_undone
from sgpo.delivery.gating import record, run_gate
from sgpo.delivery.reconciling import reconcile
from sgpo.delivery.rollback import revert, reverted_tree
from sgpo.delivery.spending import limits_of, within_budget
from sgpo.delivery.statistics import ALPHA
from sgpo.ledger.attempt import Attempt
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Delivered, Frozen
from sgpo.project.project import Directory, Project
from sgpo.project.tasks import Split, split_named
from sgpo.runtime import Runtime, running
from sgpo.scoring.objective import Objective
from sgpo.state import State, holding
from sgpo_archive import TIE, commit_tree


class Effect(Frozen):
    """What a delivery, or one edit of it, does to main's score today."""

    delivery: str
    edit: str | None
    summary: str
    harmful: bool = False
    score: float | None = None
    score_without: float | None = None
    p_value: float | None = None
    conflicts: tuple[str, ...] = ()
    """Where later changes keep it from being taken out."""
    url: str | None = None


class Verification(Frozen):
    ok: bool
    harmful: tuple[Effect, ...]
    effects: tuple[Effect, ...]
    rollouts: int


def verify(
    directory: Directory = ".",
    *,
    last: int = 5,
    split: str = "test",
    pr: bool = False,
    progress: Progress | None = None,
) -> Verification:
    """Replay main with and without each recent delivery and each of its edits. With `pr`, offer reverts of harm."""
    chosen = split_named(split)
    with holding(directory, "sgpo verify", progress, pulls=pr) as state:
        project = state.project().aiming_at("score")
        reconcile(state, project.branch, project.base)
        deliveries = deliveries_on(state.journal, project.branch, project.base)
        standing = [d for d in deliveries if not is_undone(state.repository, d, project.base)][:last]
        if not standing:
            return Verification(ok=True, harmful=(), effects=(), rollouts=0)
        effects: list[Effect] = []
        harmful, attempt = [], Attempt(state.repository.local_dir, "verify")
        with (
            within_budget(project, "verifying so many deliveries (see --last)"),
            running(project, state.progress, limits_of(project)) as runtime,
        ):
            for delivery in standing:
                known = [id for id in delivery.edits if id in state.journal.candidates]
                parts = known if known == list(delivery.edits) and len(known) == 1 else [None, *known]
                measured = (_measure(state, runtime, delivery, part, chosen, attempt.token) for part in parts)
                own = [effect for effect in measured if effect]
                effects += own
                # The whole delivery is blamed only if no single edit of it is.
                for effect in [e for e in own if e.harmful and e.edit] or [e for e in own if e.harmful]:
                    url = _offer_revert(state, project, delivery, effect) if pr and not effect.conflicts else None
                    harmful.append(effect.model_copy(update={"url": url}))
        attempt.finish()
    rollouts = runtime.meter.spend.rollouts
    return Verification(ok=not harmful, harmful=tuple(harmful), effects=tuple(effects), rollouts=rollouts)


def _measure(
    state: State, runtime: Runtime, delivery: Delivered, edit: str | None, split: Split, attempt: str
) -> Effect | None:
    """The effect, or None for an edit that is gone already."""
    project, main, journal = runtime.project, runtime.project.base, state.journal
    merged = reverted_tree(state, main, delivery, edit)
    summary = journal.candidates[edit].summary if edit else "the whole delivery"
    effect = Effect(delivery=delivery.commit, edit=edit, summary=summary, conflicts=merged.conflicts)
    if merged.conflicts and edit and len(delivery.edits) > 1:
        return effect
    if merged.conflicts:
        other = state.repository.snapshot(delivery.base)  # Main as it was is the nearest thing that can be had.
    elif merged.tree == main.tree:
        return None
    else:
        other = commit_tree(state.repository, merged.tree, [main.commit], f"Without {edit or delivery.commit}\n")
    gated = run_gate(runtime, journal, Question(other, split, "gain", "verify"), attempt)
    record(journal, gated)
    journal.write(f"Verify {edit or delivery.commit[:8]}")
    gate = gated.result
    harmful = gate.gain > Objective.of(project.config).least_gain(gate.base_score) + TIE and gate.p_value <= ALPHA
    measures = {"harmful": harmful, "score": gate.base_score, "score_without": gate.head_score, "p_value": gate.p_value}
    return effect.model_copy(update=measures)


def _offer_revert(state: State, project: Project, delivery: Delivered, effect: Effect) -> str | None:
    reason = (
        f"On today's tasks, main scores {effect.score:.3f} with it and {effect.score_without:.3f} without it "
        f"(p = {effect.p_value:.2g})."
    )
    return revert(state, project.branch, project.base, delivery, effect.edit, reason).url
