"""The middle of a round: from a plan to validated candidates."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from sgpo.budget import BudgetExhausted
from sgpo.ledger.records import Candidate, Standing
from sgpo.search.context import Search
from sgpo.search.diagnose.gathering import Gathered
from sgpo.search.evaluate.race import Race
from sgpo.search.evaluate.rehearsal import revision
from sgpo.search.evaluate.saving_race import SavingRace
from sgpo.search.evaluate.screening import already_judged, has_free_slot, screening_rejection, slot_mark
from sgpo.search.evaluate.stacking import Stacker, Written
from sgpo.search.evaluate.writing import Writing, written, written_ahead
from sgpo.search.propose.protocols import Bundle, Plan, Proposal, Reviser, Writer
from sgpo.search.propose.recombine import best_join
from sgpo_compiler import OPERATIONS


@dataclass(frozen=True)
class Measured:
    standing: Standing
    """With any elite that had to be rescored."""
    candidates: list[Candidate]
    finishers: set[str]
    """Those that met every validation task. No other may be admitted."""
    exhausted: BudgetExhausted | None


def evaluate(search: Search, standing: Standing, number: int, plan: Plan, gathered: Gathered) -> Measured:
    """Write, build and race the plan's bundles. If the budget runs out, those already entered get what is left."""
    return _Trials(search, standing, number, gathered).run(plan)


class _Trials:
    def __init__(self, search: Search, standing: Standing, number: int, gathered: Gathered) -> None:
        self._search, self._runtime = search, search.runtime
        self._standing, self._number, self._evidence = standing, number, gathered.evidence
        self._stacker = Stacker(search, number, gathered)
        self._race = (SavingRace if search.config.unit else Race)(search, standing, number)
        self._entered: list[Candidate] = []
        self._exhausted: BudgetExhausted | None = None

    def run(self, plan: Plan) -> Measured:
        seed = partial(self._search.proposer_seed, self._number)
        kind = self._runtime.project.config.proposer_kind
        writings = [partial(written, bundle, self._evidence, seed(n), kind) for n, bundle in enumerate(plan.bundles)]
        for dropped in plan.dropped:
            self._stacker.record(dropped, kind)
        with self._while_budget_lasts(), written_ahead(self._runtime, writings) as ahead:
            self._join(plan.level)
            for place, (bundle, writing) in enumerate(zip(plan.bundles, ahead, strict=True)):
                self._attempt(bundle, writing, first=place == 0)
        with self._while_budget_lasts():
            self._race.run()
        for result in self._race.results():
            self._stacker.update(result)
        return Measured(self._standing, self._stacker.candidates, self._race.finishers(), self._exhausted)

    @contextmanager
    def _while_budget_lasts(self) -> Iterator[None]:
        try:
            yield
        except BudgetExhausted as exhausted:
            self._exhausted = exhausted

    def _join(self, level: int) -> None:
        if self._search.config.join and (join := best_join(self._search, self._standing, level)):
            self._runtime.meter.approve_rollouts(self._race.room_needed)
            self._enter(self._stacker.joined(join), (), screened=False)

    def _attempt(self, bundle: Bundle, writing: Writing, *, first: bool) -> None:
        """The `first` bundle is the planner's best, and its revision races beside it.

        If the budget is ample, each of its edits also races by itself, so that a harmful one cannot sink the rest.
        """
        self._runtime.meter.approve_rollouts(self._race.room_needed)
        requests = [intent.request for intent in bundle.intents]
        self._runtime.progress.working(f"writing {'; '.join(f'{r.category} for {r.targets[0]}' for r in requests)}")
        steps = self._stacker.stack(bundle, self._written(writing))
        if not steps:
            return
        self._enter_together(steps)
        if first and (revised := self._revised(bundle.writer, steps)):
            self._enter_together(revised)
        for step in steps if first and not self._evidence.frugal and len(steps) > 1 else ():
            self._runtime.meter.approve_rollouts(self._race.room_needed)
            if alone := self._stacker.alone(step):
                self._enter(alone, step.intent.tasks, screened=not _quotes_tasks(step))

    def _revised(self, writer: Writer, steps: Sequence[Written]) -> list[Written]:
        """Only with what the budget has to spare."""
        search = self._search
        if isinstance(writer, Reviser) and search.config.racing and not search.config.unit:
            with suppress(BudgetExhausted), self._runtime.meter.reserving(self._race.room_needed):
                if proposals := revision(search, writer, steps, self._evidence, self._stacker.failures):
                    return self._stacker.stack(Bundle(tuple(step.intent for step in steps), writer), proposals)
        return []

    def _enter_together(self, steps: Sequence[Written]) -> None:
        cited = [task for step in steps for task in step.intent.tasks]
        self._enter(steps[-1].candidate, cited, screened=not any(map(_quotes_tasks, steps)))

    def _written(self, writing: Writing) -> list[Proposal]:
        """If it would use up what those already entered need, they are validated first."""
        try:
            with self._runtime.meter.reserving(self._race.owed):
                return writing()
        except BudgetExhausted:
            self._race.run()
            self._runtime.meter.approve_rollouts(self._race.room_needed)
            return writing()

    def _enter(self, candidate: Candidate, cited: Sequence[str], *, screened: bool) -> None:
        """Race a valid candidate, unless it is known or mends none of its parent's failures."""
        if not candidate.valid:
            return
        search, racing = self._search, self._search.config.racing
        free = has_free_slot(search, self._standing, candidate)
        reason = already_judged(search, self._standing, candidate, self._entered) if racing else ""
        self._entered.append(candidate)
        if racing and screened and not free and not reason:
            reason = screening_rejection(search, self._standing, candidate, self._stacker.failures, cited)
        if reason:
            self._stacker.update(candidate.model_copy(update={"status": "rejected", "raced_out": reason}))
            return
        self._standing = search.rescored(self._standing, candidate.category)
        mark = -math.inf if free else slot_mark(search, self._standing, candidate)
        self._race.enter(candidate, mark, start=racing and candidate.author == "model")


def _quotes_tasks(step: Written) -> bool:
    """Worked examples quote the very tasks that would screen them."""
    return OPERATIONS[step.candidate.operation].quotes_tasks
