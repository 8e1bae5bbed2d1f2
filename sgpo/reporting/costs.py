"""Score against what a rollout costs. Places are shares of the plot, from its top left."""

from __future__ import annotations

from dataclasses import dataclass

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, Version
from sgpo.reporting.scales import Scale


@dataclass(frozen=True)
class CostPoint:
    subject: Candidate | Version
    x: float
    y: float


@dataclass(frozen=True)
class CostChart:
    unit: str
    x: Scale
    y: Scale
    main: CostPoint | None
    incumbent: CostPoint | None
    """None too while it is main."""
    candidates: list[CostPoint]


def cost_chart(journal: Journal) -> CostChart | None:
    """Main, the incumbent and the candidates measured as they were, by cost or else by tokens. None without either.

    A search for latency is plotted by seconds.
    """
    standing = journal.standing
    if standing is None:
        return None
    rounds, swap = set(journal.rounds_like(standing)), journal.model_swap(standing.incumbent.edits)
    candidates = [c for c in journal.candidates.values() if c.round in rounds or c is swap]
    candidates.sort(key=lambda candidate: candidate.status == "admitted")  # These are drawn last, on top.
    subjects: list[Candidate | Version] = [standing.base, standing.incumbent, *candidates]
    scored = [subject for subject in subjects if subject.score is not None]
    units = ("seconds",) if standing.objective == "latency" else ("cost", "tokens")
    unit = next((unit for unit in units if any(getattr(subject.usage, unit) for subject in scored)), None)
    if unit is None:
        return None
    known = [subject for subject in scored if getattr(subject.usage, unit) is not None]
    amounts = {getattr(subject.usage, unit) for subject in known}
    x = Scale.around(amounts if len(amounts) > 1 else {0, *amounts}, whole=unit == "tokens")
    y = Scale.around([subject.score or 0 for subject in known])

    def point(subject: Candidate | Version) -> CostPoint | None:
        amount, score = getattr(subject.usage, unit), subject.score
        return None if amount is None or score is None else CostPoint(subject, x.share(amount), 1 - y.share(score))

    incumbent = point(standing.incumbent) if standing.incumbent.edits else None
    return CostChart(unit, x, y, point(standing.base), incumbent, list(filter(None, map(point, candidates))))
