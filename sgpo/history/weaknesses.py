"""What an edit was made against, and where it acts: for `show`, the report and a pull request."""

from __future__ import annotations

from collections.abc import Mapping

from sgpo.history.journal import Journal
from sgpo.history.records import Candidate, Criterion, Frozen, Reviewed
from sgpo_compiler import Coordinate


class Weakness(Frozen):
    criterion: str
    text: str
    """What a good trace satisfies. Empty if the ledger holds no text."""
    violated: int = 0
    failed: int = 0
    """Of the failed traces that were labelled in the edit's round, how many violated it, and how many there were."""


class Weaknesses:
    def __init__(self, journal: Journal) -> None:
        reviews = journal.all(Reviewed)
        self._criteria: Mapping[str, Criterion] = {one.id: one for review in reviews for one in review.born}
        self._tables = {
            (review.round, entry.id): entry.measure.table
            for review in reviews
            for entry in review.entries
            if entry.measure
        }

    def of(self, candidate: Candidate) -> tuple[Weakness, ...]:
        return tuple(self._one(id, candidate.round) for id in candidate.criteria)

    def _one(self, id: str, round: int) -> Weakness:
        criterion, table = self._criteria.get(id), self._tables.get((round, id))
        counts = {"violated": table.a, "failed": table.a + table.c + table.na_failed} if table else {}
        return Weakness(criterion=id, text=criterion_text(criterion) if criterion else "", **counts)


def criterion_text(criterion: Criterion) -> str:
    return f"The check `{criterion.text}` passes." if criterion.origin == "check" else criterion.text


def coordinates(candidate: Candidate) -> tuple[Coordinate, ...]:
    """Before the ledger held them, every edit changed either an instruction or the routing."""
    return candidate.coordinates or (("action",) if candidate.category.startswith("structure-") else ("instruction",))
