"""How long-running work tells its caller what is happening."""

from __future__ import annotations

from dataclasses import dataclass, field

from sgpo.budget import Spend
from sgpo.ledger.records import Candidate, MeanUsage


@dataclass(frozen=True)
class RoundStatus:
    round: int
    rounds: int
    base_score: float
    score: float
    spend: Spend
    seconds_left: float | None
    level: int
    parent: str
    candidates: tuple[Candidate, ...]
    unit: str = ""
    """The part of the usage that the search lowers, if it does."""
    base_usage: MeanUsage = field(default_factory=MeanUsage)
    usage: MeanUsage = field(default_factory=MeanUsage)


class Progress:
    """Ignores everything. Subclass it and pass it to `optimize`, `gate` or `merge` to follow their work."""

    def note(self, text: str) -> None:
        """Something happened that is worth a line."""

    def warn(self, text: str) -> None:
        """Something is probably not as the user wants it, and the work goes on."""

    def working(self, label: str, done: int = 0, total: int = 0) -> None:
        """What is being done now, and how many of its rollouts are finished."""

    def spent(self, spend: Spend) -> None:
        """The running total has grown."""

    def round_finished(self, status: RoundStatus) -> None:
        """A round is in the ledger."""
