"""One round of the search."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sgpo.budget import BudgetExhausted
from sgpo.ledger.messages import admission_message
from sgpo.ledger.records import Candidate, Record, RoundPlayed, Standing, Version
from sgpo.search.context import Search
from sgpo.search.diagnose.gathering import gather
from sgpo.search.diagnose.memory import keep_lessons_locally
from sgpo.search.discretion import candidate_without_text, diagnosis_without_text
from sgpo.search.evaluate import determinism
from sgpo.search.evaluate.trials import Measured, evaluate
from sgpo.search.propose.permissions import permitted
from sgpo.search.propose.protocols import Plan, Planner
from sgpo.search.select.admission import admit
from sgpo.search.select.parents import choose_parent
from sgpo.search.select.retention import with_elites
from sgpo_archive import commit_tree


@dataclass(frozen=True)
class Round:
    played: RoundPlayed
    candidates: list[Candidate]
    review: Record | None
    exhausted: BudgetExhausted | None
    """Set if the budget ran out part of the way. What was scored by then still counts."""


def play_round(search: Search, standing: Standing, planner: Planner, number: int) -> Round:
    standing, parent = choose_parent(search, standing, number)
    gathered = gather(search, standing, parent.version, number)
    evidence = gathered.evidence
    plan = planner.plan(evidence, permitted(search, evidence, number), (search.seed, number))
    measured = evaluate(search, standing, number, plan, gathered)
    selected = _select(search, measured)
    played, candidates = _records(search, number, parent.name, plan, selected)
    return Round(played, candidates, gathered.review, selected.exhausted)


def _select(search: Search, measured: Measured) -> Measured:
    """Retain the elites, and admit the best candidate if it gains enough."""
    standing = with_elites(measured.standing, measured.candidates, search.config, search.seed)
    finished = [candidate for candidate in measured.candidates if candidate.id in measured.finishers]
    winner = admit(finished, search.objective, standing.incumbent)
    if winner is None:
        return replace(measured, standing=standing)
    incumbent = _committed(search, standing.incumbent, winner, measured.candidates)
    deterministic, exhausted = standing.deterministic, measured.exhausted
    try:
        deterministic = determinism.after_admission(search, standing, incumbent.snapshot)
    except BudgetExhausted as error:
        exhausted = error
    epoch = standing.epoch + (search.config.rescore and not deterministic)
    standing = standing.model_copy(update={"incumbent": incumbent, "epoch": epoch, "deterministic": deterministic})
    kept = (*winner.together, winner.id)
    candidates = [c.model_copy(update={"status": "admitted"}) if c.id in kept else c for c in measured.candidates]
    return Measured(standing, candidates, measured.finishers, exhausted)


def _committed(search: Search, incumbent: Version, winner: Candidate, siblings: list[Candidate]) -> Version:
    """The winner's snapshot as a commit on top of the incumbent."""
    project = search.runtime.project
    known = {**search.journal.candidates, **{candidate.id: candidate for candidate in siblings}}
    brought = [known[id] for id in winner.parent.edits if id not in incumbent.edits]
    undone = [known[id] for id in incumbent.edits if id not in winner.edits]
    message = project.secrets.hide(admission_message(winner, brought, undone))
    head = commit_tree(project.repository, winner.snapshot.tree, [incumbent.commit], message)
    return Version(commit=head.commit, tree=head.tree, edits=winner.edits, score=winner.score, usage=winner.usage)


def _records(
    search: Search, number: int, parent: str, plan: Plan, selected: Measured
) -> tuple[RoundPlayed, list[Candidate]]:
    project = search.runtime.project
    played = RoundPlayed(
        run=search.run,
        round=number,
        level=plan.level,
        parent=parent,
        planner=plan.planner,
        diagnosis=plan.diagnosis if project.ledger_has_text else diagnosis_without_text(plan.diagnosis),
        admitted=next((c.id for c in reversed(selected.candidates) if c.status == "admitted"), None),
        standing=selected.standing,
        spend=search.runtime.meter.spend,
    )
    if project.ledger_has_text:
        return played, selected.candidates
    if plan.diagnosis.lessons:
        keep_lessons_locally(search.runtime.cache, played, plan.diagnosis.lessons)
    return played, [candidate_without_text(candidate, project) for candidate in selected.candidates]
