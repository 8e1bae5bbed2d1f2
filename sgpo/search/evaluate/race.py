"""Validating a round's candidates side by side, each for as long as its result can matter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from sgpo.digests import derive_random
from sgpo.ledger.records import Candidate, MeanUsage, RolloutRow, Standing, Version
from sgpo.replay.scorebook import mean_score, scores_of
from sgpo.scoring.objective import Measurement
from sgpo.search.context import Search
from sgpo.search.evaluate.forecast import Forecast, checkpoints, forecast, running_order
from sgpo.search.select.admission import precedence


@dataclass
class Entrant:
    candidate: Candidate
    slot_mark: float
    """The score to beat for a place in the archive: minus infinity for a free one, and infinity for none."""
    odds: Forecast
    rows: dict[int, RolloutRow] = field(default_factory=dict)
    seen: dict[int, float] = field(default_factory=dict)
    """Both by place in the plan."""
    relative_usage: MeanUsage = field(default_factory=MeanUsage)
    """As a multiple of the incumbent's at the same places."""


class Race:
    """Without `search.racing`, every entrant is replayed on the whole plan."""

    def __init__(self, search: Search, standing: Standing, seed: object) -> None:
        self._search = search
        self._score = search.runtime.project.config.score
        self._incumbent = standing.incumbent
        self._epsilon = search.least_gain(standing)
        self._plan = search.validation_plan(standing)
        self._objective, scorebook, label = search.objective, search.scorebook, "incumbent on validation tasks"
        self._incumbent_rows = scorebook.rows(standing.incumbent.snapshot, self._plan, label)
        self._marks = [row.score for row in scorebook.rows(self._yardstick(standing).snapshot, self._plan, label)]
        self._tasks = len({task.id for task, _ in self._plan})
        self._repeats = len(self._plan) // self._tasks
        self._order = running_order(self._marks, self._repeats, self._score, derive_random("race", search.seed, seed))
        total = len(self._plan)
        self._checkpoints = checkpoints(total, self._tasks) if search.config.racing else [total]
        self._entrants: list[Entrant] = []

    @property
    def room_needed(self) -> int:
        """The rollouts that must fit for one more entrant to be worth writing."""
        return len(self._plan) + (0 if self._search.config.racing else self.owed)

    @property
    def owed(self) -> int:
        """The rollouts that would finish those entered, or with racing the best of them."""
        rests = [self._rest(entrant) for entrant in self._going()]
        return sum(rests[:1] if self._search.config.racing else rests)

    def enter(self, candidate: Candidate, slot_mark: float, *, start: bool = False) -> None:
        """With `start`, its first batch runs now, and so beside whatever is still being written."""
        entrant = Entrant(candidate, slot_mark, forecast(self._marks, {}, self._score))
        self._entrants.append(entrant)
        scorebook, snapshot = self._search.scorebook, candidate.snapshot
        if scorebook.holds(snapshot, self._plan):
            self._note(entrant, range(len(self._plan)), scorebook.rows(snapshot, self._plan, ""))
        elif start and self._search.fits(self._checkpoints[0] + len(self._plan)):
            self._advance([entrant])

    def run(self) -> None:
        """Raises BudgetExhausted when none of those left can be finished. `results` holds what was settled by then."""
        while going := self._going():
            going = [entrant for entrant in going if self._search.fits(self._rest(entrant))] or going[:1]
            finish = self._rest(going[0])
            self._search.runtime.meter.approve_rollouts(finish)
            while len(going) > 1 and not self._search.fits(finish + sum(len(self._next(e)) for e in going[1:])):
                going.pop()
            self._advance(going)

    def results(self) -> list[Candidate]:
        return [self._result(entrant) for entrant in self._entrants]

    def finishers(self) -> set[str]:
        """Those replayed on the whole plan. No other may be admitted."""
        return {entrant.candidate.id for entrant in self._entrants if self._is_finished(entrant)}

    def _yardstick(self, standing: Standing) -> Version:
        """What scores are held against."""
        return standing.incumbent

    def _is_finished(self, entrant: Entrant) -> bool:
        return len(entrant.seen) == len(self._plan)

    def _paired_rows(self, entrant: Entrant) -> list[RolloutRow]:
        """The incumbent's, at the places that the entrant has met."""
        return [self._incumbent_rows[place] for place in entrant.rows]

    def _going(self) -> list[Entrant]:
        return sorted((entrant for entrant in self._entrants if self._rest(entrant) > 0), key=self._rank, reverse=True)

    def _rest(self, entrant: Entrant) -> int:
        return self._goal(entrant) - len(entrant.seen)

    def _goal(self, entrant: Entrant) -> int:
        """How many rollouts it deserves as things stand. One that was behind goes on if the leader falls back."""
        if not entrant.seen or not self._obstacle(entrant):
            return len(self._plan)
        bar = entrant.slot_mark - fmean(self._marks) + self._epsilon
        return self._tasks if bar < math.inf and entrant.odds.may_exceed(bar) else 0

    def _obstacle(self, entrant: Entrant) -> str:
        epsilon = self._epsilon
        if not entrant.odds.may_exceed(epsilon):
            return "it had no real chance of a gain above epsilon"
        contenders = (other for other in self._entrants if other.seen and other.odds.may_exceed(epsilon))
        leader = max(contenders, key=self._rank)
        if leader is entrant or forecast(self._marks, entrant.seen, self._score, leader.seen).may_exceed(epsilon):
            return ""
        return f"it had no real chance of a clear lead over {leader.candidate.id}"

    def _rank(self, entrant: Entrant) -> tuple[float, ...]:
        rivals = [entrant, *(other for other in self._entrants if other.seen)]
        level = fmean(self._marks)
        worth = self._objective.worth([Measurement(level + rival.odds.gain, rival.relative_usage) for rival in rivals])
        return round(worth[0], 9), *precedence(entrant.candidate, self._incumbent.tree)

    def _next(self, entrant: Entrant) -> list[int]:
        done = len(entrant.seen)
        return self._order[done : next(count for count in self._checkpoints if count > done)]

    def _advance(self, entrants: Sequence[Entrant]) -> None:
        places = [self._next(entrant) for entrant in entrants]
        batches = [
            (entrant.candidate.snapshot.tree, [self._plan[place] for place in own])
            for entrant, own in zip(entrants, places, strict=True)
        ]
        label = f"{', '.join(entrant.candidate.id for entrant in entrants)} on validation tasks"
        replayed = self._search.runtime.replayer.replay_many(batches, label, traces=False)
        for entrant, own, rollouts in zip(entrants, places, replayed, strict=True):
            self._note(entrant, own, list(map(self._search.scorebook.row, rollouts)))

    def _note(self, entrant: Entrant, places: Sequence[int], rows: Sequence[RolloutRow]) -> None:
        entrant.rows.update(zip(places, rows, strict=True))
        entrant.seen = {place: row.score for place, row in entrant.rows.items()}
        entrant.relative_usage = MeanUsage.of(entrant.rows.values()).over(MeanUsage.of(self._paired_rows(entrant)))
        entrant.odds = forecast(self._marks, entrant.seen, self._score)

    def _result(self, entrant: Entrant) -> Candidate:
        candidate, seen = entrant.candidate, entrant.seen
        if not seen:
            return candidate
        snapshot, plan = candidate.snapshot, [self._plan[place] for place in sorted(seen)]
        scores = self._search.scorebook.scores(snapshot, plan, "")
        if len(scores) == self._tasks:
            score, usage = mean_score(scores), MeanUsage.of(entrant.rows.values())
            gain = score - mean_score(scores_of(self._incumbent_rows[place] for place in sorted(seen)))
            return candidate.model_copy(update={"status": "rejected", "score": score, "gain": gain, "usage": usage})
        if len(seen) < self._goal(entrant):
            return candidate
        why = f"After {len(seen)} of {len(self._plan)} validation rollouts, {self._obstacle(entrant)}."
        estimate = max(self._score.lowest, fmean(self._marks) + entrant.odds.gain)
        return candidate.model_copy(update={"status": "rejected", "raced_out": why, "estimate": estimate})
