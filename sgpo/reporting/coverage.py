"""Which kinds of edit were tried, how many were valid, and the elite of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate
from sgpo.ledger.weaknesses import coordinates
from sgpo_archive import Elite
from sgpo_compiler import Coordinate, categories

_SHADES = 4


@dataclass(frozen=True)
class Cell:
    tried: int
    valid: int
    elites: list[Elite]
    """Best first. More than one only under the `random` policy."""
    shade: int
    """0 without a scored elite, and the higher the better its score is among the elites."""


@dataclass(frozen=True)
class Grid:
    scopes: list[str]
    operations: list[str]
    cells: dict[str, Cell]
    """By category. Most pairs of a scope and an operation are none."""


@dataclass(frozen=True)
class Validity:
    tried: int
    valid: int
    covered: int
    categories: int
    violations: list[tuple[str, int]]
    """Each kind, with how many candidates had it, the most frequent first."""


@dataclass(frozen=True)
class CoordinateCount:
    coordinate: str
    tried: int
    valid: int
    admitted: int


def by_coordinate(candidates: Sequence[Candidate]) -> list[CoordinateCount]:
    """A coordinated edit counts on each of its coordinates."""
    edits = {name: [c for c in candidates if name in coordinates(c)] for name in get_args(Coordinate)}
    return [
        CoordinateCount(name, len(own), sum(c.valid for c in own), sum(c.status == "admitted" for c in own))
        for name, own in edits.items()
    ]


def elite_grid(journal: Journal) -> Grid:
    candidates = [candidate for candidate in journal.candidates.values() if not candidate.swaps_model]
    tried = Counter(candidate.category for candidate in candidates)
    valid = Counter(candidate.category for candidate in candidates if candidate.valid)
    slots = journal.standing.elites.slots.values() if journal.standing else ()
    elites = sorted(slots, key=lambda elite: (elite.score is None, -(elite.score or 0)))
    scores = [elite.score for elite in elites if elite.score is not None]
    cells = {}
    for category in dict.fromkeys((*categories(), *tried)):
        held = [elite for elite in elites if elite.category == category]
        cells[category] = Cell(tried[category], valid[category], held, _shade(held[0].score if held else None, scores))
    names = [category.partition("-") for category in cells]
    return Grid(list(dict.fromkeys(name[0] for name in names)), list(dict.fromkeys(name[2] for name in names)), cells)


def validity(candidates: Sequence[Candidate]) -> Validity:
    valid = [candidate for candidate in candidates if candidate.valid]
    kinds = Counter(kind for c in candidates for kind in dict.fromkeys(violation.kind for violation in c.violations))
    covered = len({candidate.category for candidate in valid})
    return Validity(len(candidates), len(valid), covered, len(categories()), kinds.most_common())


def _shade(score: float | None, scores: Sequence[float]) -> int:
    if score is None:
        return 0
    spread = max(scores) - min(scores)
    return 1 + round((_SHADES - 1) * (score - min(scores)) / spread) if spread else _SHADES
