"""What the page says about each candidate."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, Diagnosis, RoundPlayed, Version
from sgpo.ledger.views import incumbent_before
from sgpo.ledger.weaknesses import Weakness, Weaknesses
from sgpo.project.secrets import Secrets
from sgpo.replay.comparison.pairing import against_parent
from sgpo.replay.comparison.tasks import TaskComparison
from sgpo.reporting.comparisons import PageTasks
from sgpo.reporting.diffs import FileDiff, read_diff
from sgpo_archive import Repository, RepositoryError


@dataclass(frozen=True)
class CandidatePanel:
    candidate: Candidate
    veto: str | None
    diagnosis: Diagnosis | None
    delivered_in: str | None
    children: list[str]
    weaknesses: tuple[Weakness, ...]
    diff: list[FileDiff] | None
    """None if the candidate was not committed, or this clone lacks the commit."""
    incumbent: Version
    """That of its round, which its gain and its saving are over."""
    compared_with: Version
    tasks: list[TaskComparison]
    """Only an admitted candidate has any, which keeps the page of a long search small."""

    @property
    def state(self) -> str:
        return "vetoed" if self.veto is not None else "raced-out" if self.candidate.raced_out else self.candidate.status


def describe_candidates(journal: Journal, secrets: Secrets, tasks: PageTasks) -> dict[str, CandidatePanel]:
    diagnoses = {played.round: played.diagnosis for played in journal.all(RoundPlayed)}
    delivered = {id: delivery.commit for delivery in journal.deliveries for id in delivery.edits}
    children, weaknesses = defaultdict(list), Weaknesses(journal)
    for candidate in journal.candidates.values():
        if candidate.parent.edits:
            children[candidate.parent.edits[-1]].append(candidate.id)
    panels = {}
    for id, candidate in journal.candidates.items():
        parent, paired = (
            against_parent(journal, candidate) if candidate.status == "admitted" else (candidate.parent, [])
        )
        panels[id] = CandidatePanel(
            candidate,
            journal.vetoes.get(id),
            diagnoses.get(candidate.round),
            delivered.get(id),
            children[id],
            weaknesses.of(candidate),
            _diff(journal.repository, candidate, secrets),
            incumbent_before(journal, candidate),
            parent,
            tasks.of_candidate(paired),
        )
    return panels


def _diff(repository: Repository, candidate: Candidate, secrets: Secrets) -> list[FileDiff] | None:
    if candidate.tree is None:
        return None
    try:
        return read_diff(repository.diff(candidate.parent.tree, candidate.tree), secrets)
    except RepositoryError:
        return None  # A shallow clone has all records, and only the latest commits.
