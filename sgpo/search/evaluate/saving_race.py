"""The race under an objective that saves: the cheapest candidate that holds main's score wins."""

from __future__ import annotations

from dataclasses import replace
from statistics import fmean

from sgpo.delivery.comparing import paired, rule_of
from sgpo.delivery.gating import EFFECT_LEVEL
from sgpo.delivery.looks import examine, planned_looks
from sgpo.delivery.savings import Saving, measured_saving, why_no_saving
from sgpo.ledger.records import Candidate, Standing, Version
from sgpo.search.context import Search
from sgpo.search.evaluate.race import Entrant, Race


class SavingRace(Race):
    """Savings are over the incumbent. Losses are from main, so that they cannot add up from round to round."""

    def __init__(self, search: Search, standing: Standing, seed: object) -> None:
        super().__init__(search, standing, seed)
        self._standing = standing
        self._validation = search.runtime.project.tasks.split("validation")
        self._refusals: dict[str, str] = {}

    def finishers(self) -> set[str]:
        return {e.candidate.id for e in self._entrants if self._is_finished(e) and not self._obstacle(e)}

    def _yardstick(self, standing: Standing) -> Version:
        return standing.base

    def _obstacle(self, entrant: Entrant) -> str:
        return self._own_obstacle(entrant) or (f"{leader} saved more" if (leader := self._leader(entrant)) else "")

    def _leader(self, entrant: Entrant) -> str:
        ahead = (other for other in self._entrants if other.seen and self._rank(other) > self._rank(entrant))
        return next((other.candidate.id for other in ahead if not self._own_obstacle(other)), "")

    def _own_obstacle(self, entrant: Entrant) -> str:
        saving, margin = self._saving(entrant), self._objective.margin(fmean(self._marks))
        if self._is_finished(entrant):
            return why_no_saving(saving, self._objective) or self._refusal(entrant)
        if not entrant.odds.may_exceed(-margin):
            return "it had no real chance of holding the score"
        return "it saved nothing" if saving is None or saving.share <= 0 else ""

    def _refusal(self, entrant: Entrant) -> str:
        """Why a loss is not ruled out. A noisy harness gets more repeats while that is open."""
        search, candidate = self._search, entrant.candidate
        if candidate.id not in self._refusals:
            project = search.runtime.project
            rule = replace(rule_of(project, "gain"), require="effect", level=EFFECT_LEVEL)
            salt, label = search.validation_salt(self._standing), f"{candidate.id}: does it hold the score?"
            measure = paired(search.scorebook, project.base, candidate.snapshot, label, *salt)
            looks = (1,) if self._standing.deterministic else planned_looks(self._repeats)
            decision = examine(measure, self._validation, rule, looks).decision
            self._refusals[candidate.id] = "" if decision.verdict == "pass" else decision.reasons[0]
        return self._refusals[candidate.id]

    def _saving(self, entrant: Entrant) -> Saving | None:
        return measured_saving(self._validation, self._paired_rows(entrant), entrant.rows.values(), self._objective)

    def _rank(self, entrant: Entrant) -> tuple[float, ...]:
        multiple = getattr(entrant.relative_usage, self._objective.unit)
        return 0 if multiple is None else round(1 - multiple, 3), entrant.odds.gain

    def _result(self, entrant: Entrant) -> Candidate:
        candidate = super()._result(entrant)
        if entrant.seen and not self._own_obstacle(entrant):
            candidate = candidate.model_copy(update={"beaten_by": self._leader(entrant)})
        if not self._is_finished(entrant):
            return candidate
        saving, obstacle = self._saving(entrant), self._obstacle(entrant)
        why = f"On the validation tasks, {obstacle}." if obstacle else ""
        return candidate.model_copy(update={"saving": saving.share if saving else None, "unadmitted": why})
