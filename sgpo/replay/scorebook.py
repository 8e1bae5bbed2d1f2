"""Scores by way of the ledger: what it holds is never replayed again, on any machine, and what is replayed goes in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from sgpo.digests import digest
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Replayed, RolloutRow
from sgpo.project.config import Config
from sgpo.replay.replayer import Plan, Replayer
from sgpo.replay.rollout import Rollout
from sgpo.replay.usage import cost_of, tokens_of
from sgpo_archive import Snapshot

Scores = Mapping[str, Sequence[float]]
"""Each task's scores, one for each repeat."""


def mean_score(scores: Scores) -> float:
    return fmean(fmean(repeats) for repeats in scores.values())


def scores_of(rows: Iterable[RolloutRow]) -> Scores:
    scores = defaultdict(list)
    for row in rows:
        scores[row.task].append(row.score)
    return dict(scores)


class Scorebook:
    def __init__(self, journal: Journal, replayer: Replayer, config: Config) -> None:
        self._journal = journal
        self._replayer = replayer
        self._config = config
        self._prices = digest({name: p.model_dump() for name, p in self._config.prices.items()})[:8]

    def scores(self, snapshot: Snapshot, plan: Plan, label: str) -> Scores:
        return scores_of(self.rows(snapshot, plan, label))

    def rows(self, snapshot: Snapshot, plan: Plan, label: str) -> Sequence[RolloutRow]:
        """One for each entry of the plan, in its order."""
        self.replay_together([(snapshot, plan)], label)
        return self._recorded(self._key(snapshot, plan))

    def holds(self, snapshot: Snapshot, plan: Plan) -> bool:
        return self._holds(self._key(snapshot, plan))

    def unpaid(self, snapshot: Snapshot, plan: Plan) -> int:
        """How many rollouts `scores` would be charged."""
        return 0 if self.holds(snapshot, plan) else self._replayer.unpaid(snapshot.tree, plan)

    def rollouts(self, snapshot: Snapshot, plan: Plan, label: str) -> list[Rollout]:
        """With outputs and traces, which only the local cache has."""
        rollouts = self._replayer.replay(snapshot.tree, plan, label)
        self._record(snapshot, plan, rollouts)
        return rollouts

    def replay_together(self, batches: Sequence[tuple[Snapshot, Plan]], label: str) -> None:
        """Replay in one queue those that the ledger lacks, so that `scores` has them all."""
        lacking = [(snapshot, plan) for snapshot, plan in batches if plan and not self.holds(snapshot, plan)]
        trees = [(snapshot.tree, plan) for snapshot, plan in lacking]
        replayed = self._replayer.replay_many(trees, label, traces=False)
        for (snapshot, plan), rollouts in zip(lacking, replayed, strict=True):
            self._record(snapshot, plan, rollouts)

    def crash(self, snapshot: Snapshot, plan: Plan) -> str | None:
        """The first error of a replay that was just scored, if it had nothing but crashes."""
        if self.crashes(snapshot, plan) < len(plan):
            return None
        return self._replayer.replay(snapshot.tree, plan, "")[0].outcome.error

    def crashes(self, snapshot: Snapshot, plan: Plan) -> int:
        """How many rollouts crashed in a replay that was just scored."""
        return sum(row.crashed for row in self._recorded(self._key(snapshot, plan)))

    def row(self, rollout: Rollout) -> RolloutRow:
        """A crash has no usage, since what it did not get to would pass for a saving."""
        outcome = rollout.outcome
        crashed, cost = outcome.error is not None, cost_of(outcome, self._config.prices)
        return RolloutRow(
            task=rollout.task.id,
            family=rollout.task.family,
            seed=rollout.seed,
            score=rollout.grade.score,
            trace=rollout.key,
            crashed=crashed,
            checks=rollout.checks,
            prompt_hash=outcome.answer.prompt_hash,
            tokens=None if crashed else tokens_of(outcome),
            cost=None if crashed or cost is None else float(f"{cost:.6g}"),
            seconds=None if crashed else outcome.seconds,
        )

    def _record(self, snapshot: Snapshot, plan: Plan, rollouts: Sequence[Rollout]) -> None:
        key, rows = self._key(snapshot, plan), tuple(map(self.row, rollouts))
        if not self._holds(key) and self._recorded(key) != rows:
            split = "+".join(sorted({task.split for task, _ in plan}))
            self._journal.add(
                Replayed(key=key, commit=snapshot.commit, split=split, rollouts=rows, prices=self._prices)
            )

    def _recorded(self, key: str) -> tuple[RolloutRow, ...]:
        """A cost that was reckoned with other prices is unknown."""
        replay = self._journal.replays.get(key)
        if replay is None or replay.prices == self._prices:
            return replay.rollouts if replay else ()
        return tuple(row if row.cost is None else replace(row, cost=None) for row in replay.rollouts)

    def _holds(self, key: str) -> bool:
        """Whether the ledger has the replay, with what the objective needs.

        A replay of nothing but crashes is not relied on: it more often shows a broken machine than a bad harness.
        """
        unit = self._config.search.unit
        return any(not row.crashed and (not unit or getattr(row, unit) is not None) for row in self._recorded(key))

    def _key(self, snapshot: Snapshot, plan: Plan) -> str:
        return digest(self._replayer.conditions(snapshot.tree), [(task.digest, seed) for task, seed in plan])
