"""What a contestant is given, and what it leaves: each harness that was its best for a while."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from benchmarks.contest.evals.run import Chain
from benchmarks.contest.work import Work
from benchmarks.contest.wrapper import Count, Wrapper
from benchmarks.measuring import commit

PROPOSER_TOKENS = 260
PROPOSER_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Entry:
    work: Work
    seed: int
    budget: int
    wrapper: Wrapper
    folder: Path


class Best(BaseModel):
    chain: Chain
    count: Count = Count()
    """What was spent when the contestant knew it for its best."""
    validation: float | None = None


class Trail(BaseModel):
    bests: list[Best]
    spent: Count = Count()
    proposals: int = 0
    commit: str = commit()

    def within(self, rollouts: int) -> Best:
        return [best for best in self.bests if best.count.rollouts <= rollouts][-1]
