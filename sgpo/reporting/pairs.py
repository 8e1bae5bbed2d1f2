"""Which two replays in the ledger are "before" and "after"."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import GateResult, Replayed, Standing
from sgpo.replay.comparison.pairing import aliases, by_task
from sgpo.replay.scorebook import mean_score


@dataclass(frozen=True)
class Pair:
    title: str
    before: Replayed
    after: Replayed

    @property
    def same_seeds(self) -> bool:
        plans = [{(row.task, row.seed) for row in replay.rollouts} for replay in (self.before, self.after)]
        return plans[0] == plans[1]

    @property
    def shared_tasks(self) -> int:
        return len(by_task(self.before).keys() & by_task(self.after).keys())


def replay_pairs(journal: Journal) -> list[Pair]:
    """Main and the incumbent, unless the last gate judged just that, and the two sides of the last gate."""
    gate = journal.last_gate
    pairs = []
    if (standing := journal.standing) and standing.incumbent.edits:
        judged = gate and journal.repository.find(gate.head)
        if not judged or judged.tree != standing.incumbent.tree:
            pairs.append(_of_standing(journal, standing))
    if gate:
        pairs.append(_of_gate(journal, gate))
    return [pair for pair in pairs if pair]


def _of_gate(journal: Journal, gate: GateResult) -> Pair | None:
    before = _replays(journal, {gate.base}, gate.split, gate.base_score)
    after = _replays(journal, {gate.head}, gate.split, gate.head_score)
    return _best("The last gate", before, after)


def _of_standing(journal: Journal, standing: Standing) -> Pair | None:
    before, after = (
        _replays(journal, aliases(journal, version, standing.conditions), "validation", version.score)
        for version in (standing.base, standing.incumbent)
    )
    return _best("Main and the incumbent", before, after)


def _replays(journal: Journal, commits: Collection[str], split: str, score: float | None) -> list[Replayed]:
    """Latest first. One commit is replayed on several sets of seeds, and the score tells which is meant."""
    found = [r for r in reversed(journal.all(Replayed)) if r.commit in commits and r.split == split and r.rollouts]
    return [replay for replay in found if scored_as(replay, score)] or found


def scored_as(replay: Replayed, score: float | None) -> bool:
    scores = {task: [row.score for row in rows] for task, rows in by_task(replay).items()}
    return score is not None and math.isclose(mean_score(scores), score, abs_tol=1e-9)


def _best(title: str, before: list[Replayed], after: list[Replayed]) -> Pair | None:
    pairs = [Pair(title, *sides) for sides in product(before, after)]
    # A few tasks are replayed alone too, to see whether the harness repeats itself.
    return max(pairs, key=lambda pair: (pair.shared_tasks, pair.same_seeds), default=None)
