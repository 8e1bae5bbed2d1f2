"""Who becomes the incumbent, and who is the next parent. Pure."""

from __future__ import annotations

import random
from collections.abc import Sequence

from sgpo.history.records import Candidate
from sgpo_archive import TIE, Elites


def admit(candidates: Sequence[Candidate], epsilon: float, incumbent: str) -> Candidate | None:
    """The best candidate, if its gain over the incumbent is above epsilon.

    Of equals, one made from the incumbent's tree goes before an elite's child, and then the shorter edit.
    """
    gains = {c.id: c.gain for c in candidates if c.gain is not None and c.gain > epsilon + TIE}
    best = [c for c in candidates if c.id in gains and gains[c.id] >= max(gains.values()) - TIE]
    return min(
        best, key=lambda candidate: (candidate.parent.tree != incumbent, candidate.added_characters), default=None
    )


def parent_slot(round: int, elites: Elites, rng: random.Random, promising: Sequence[str] = ()) -> str | None:
    """Odd rounds build on the incumbent (None), and even rounds on an elite: a promising one, or else any."""
    return rng.choice(sorted(promising or elites.slots)) if round % 2 == 0 and elites.slots else None
