"""Who becomes the incumbent, and who is the next parent. Pure."""

from __future__ import annotations

import random
from collections.abc import Sequence

from sgpo.ledger.records import Candidate, Version
from sgpo.scoring.objective import Measurement, Objective
from sgpo_archive import TIE, Elites


def admit(candidates: Sequence[Candidate], objective: Objective, incumbent: Version) -> Candidate | None:
    """The best candidate, if its gain over the incumbent is above epsilon. Under a saving, the cheapest.

    A dearer candidate must lead to be the better one. Of equals, it is the first by `precedence`.
    """
    if objective.unit:
        return max(candidates, key=lambda candidate: candidate.saving or 0, default=None)
    start = objective.lowest if incumbent.score is None else incumbent.score
    able = [c for c in candidates if c.gain is not None and c.gain > objective.least_gain(start) + TIE]
    worth = objective.worth([Measurement(start + (candidate.gain or 0), candidate.usage) for candidate in able])
    best = [candidate for candidate, own in zip(able, worth, strict=True) if own >= max(worth) - TIE]
    return max(best, key=lambda candidate: precedence(candidate, incumbent.tree), default=None)


def precedence(candidate: Candidate, incumbent: str) -> tuple[bool, int, int, int]:
    """The incumbent's own child and fewer changed objects, lest an idle change come along. Then the shorter harness."""
    return candidate.parent.tree == incumbent, -len(candidate.changed), -candidate.length, -candidate.added_characters


def parent_slot(round: int, elites: Elites, rng: random.Random, promising: Sequence[str] = ()) -> str | None:
    """Odd rounds build on the incumbent (None), and even rounds on an elite: a promising one, or else any."""
    return rng.choice(sorted(promising or elites.slots)) if round % 2 == 0 and elites.slots else None
