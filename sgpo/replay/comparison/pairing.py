"""Which recorded rollouts are a task's "before" and "after"."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, Gated, Replayed, RolloutRow, RoundPlayed, RunEnded, RunStarted, Version
from sgpo.turns import in_turns
from sgpo_archive import TIE, Snapshot

Change = Literal["worse", "better", "same"]
CHANGES: tuple[Change, ...] = ("worse", "better", "same")


@dataclass(frozen=True)
class PairedTask:
    id: str
    splits: frozenset[str]
    """Those of the two replays that its rollouts are from."""
    commits: tuple[str, str]
    before: Sequence[RolloutRow]
    after: Sequence[RolloutRow]

    @property
    def scores(self) -> tuple[float, float]:
        return fmean(row.score for row in self.before), fmean(row.score for row in self.after)

    @property
    def gain(self) -> float:
        before, after = self.scores
        return after - before

    @property
    def change(self) -> Change:
        return _change(self.gain)

    @property
    def typical(self) -> tuple[RolloutRow, RolloutRow]:
        """A repeat of each side, on one seed if there is one, that changed as the task did."""
        by_seed, change = {row.seed: row for row in self.after}, self.change
        repeats = [(row, by_seed[row.seed]) for row in self.before if row.seed in by_seed]
        repeats += zip(self.before, self.after, strict=False)
        return min(repeats, key=lambda rows: _change(rows[1].score - rows[0].score) != change)


def by_task(replay: Replayed) -> dict[str, list[RolloutRow]]:
    rows = defaultdict(list)
    for row in replay.rollouts:
        rows[row.task].append(row)
    return dict(rows)


def paired_tasks(before: Iterable[Replayed], after: Iterable[Replayed]) -> list[PairedTask]:
    """Each task that both sides have, from the first replays that have it. A shared seed goes before that order."""
    earlier = defaultdict(list)
    for replay in before:
        for id, rows in by_task(replay).items():
            earlier[id].append((replay, rows))
    paired: dict[str, PairedTask] = {}
    for new in after:
        for id, rows in by_task(new).items():
            if id in earlier and id not in paired:
                seeds = {row.seed for row in rows}
                old, old_rows = min(earlier[id], key=lambda found: seeds.isdisjoint(row.seed for row in found[1]))
                splits = frozenset(f"{old.split}+{new.split}".split("+"))
                paired[id] = PairedTask(id, splits, (old.commit, new.commit), old_rows, rows)
    return list(paired.values())


def change_counts(tasks: Iterable[PairedTask]) -> dict[Change, int]:
    counts = Counter(task.change for task in tasks)
    return {change: counts[change] for change in CHANGES}


def largest_changes(tasks: Iterable[PairedTask], most: int) -> list[PairedTask]:
    """Taken from each kind of change in turn, so that many gains never crowd out a loss. Losses come first."""
    ranked = sorted(tasks, key=lambda task: (-round(abs(task.gain), 9), task.scores[1]))
    chosen = in_turns([task for task in ranked if task.change == change] for change in CHANGES)[:most]
    return sorted(chosen, key=lambda task: CHANGES.index(task.change))


def against_parent(journal: Journal, candidate: Candidate, *, gates: bool = False) -> tuple[Version, list[PairedTask]]:
    """What a candidate was made from, and the tasks that both met.

    The lower edits of a bundle may never have been replayed. Then it is what the bundle was made from.
    With `gates`, the commits that deliveries made and gated count too, which costs a call to git for each.
    """
    parent = candidate.parent
    if candidate.tree is None:
        return parent, []
    heads = {gated.result.head for gated in journal.all(Gated)} if gates else set()
    others = list(filter(None, map(journal.repository.find, heads)))
    own = _replays_near(journal, candidate, candidate.version, others)
    while not (tasks := paired_tasks(_replays_near(journal, candidate, parent, others), own)):
        if not parent.edits or parent.edits[-1] not in candidate.together:
            break
        parent = journal.candidates[parent.edits[-1]].parent
    return parent, tasks


def aliases(journal: Journal, version: Version, conditions: str | None) -> set[str]:
    """The commits under which a snapshot's replays may be recorded: each is under the first that had its content."""
    standings = [r.standing for r in journal.records if isinstance(r, RunStarted | RoundPlayed | RunEnded)]
    commits = {c.commit for c in journal.candidates.values() if c.commit and c.tree == version.tree}
    return commits | {
        other.commit
        for standing in standings
        for other in (standing.base, standing.incumbent)
        if other.tree == version.tree or (standing.conditions, other.edits) == (conditions, version.edits)
    }


def _replays_near(
    journal: Journal, candidate: Candidate, version: Version, others: Iterable[Snapshot]
) -> list[Replayed]:
    """A snapshot's replays, from the candidate's round backwards and then forwards: the scorer may since be another."""
    start = journal.start_of(candidate.run)
    commits = {version.commit, *aliases(journal, version, start.conditions if start else None)}
    commits |= {other.commit for other in others if other.tree == version.tree}
    place = next(number for number, record in enumerate(journal.records) if record is candidate)
    records = (*reversed(journal.records[:place]), *journal.records[place:])
    return [record for record in records if isinstance(record, Replayed) and record.commit in commits]


def _change(gain: float) -> Change:
    return "better" if gain > TIE else "worse" if gain < -TIE else "same"
