"""What stays the same through one run, and the replays that its rounds share."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sgpo.budget import BudgetExhausted
from sgpo.digests import derive_seed, digest
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, MeanUsage, RoundPlayed, Standing, Version
from sgpo.project.config.schema import SearchConfig
from sgpo.replay.replayer import Plan, make_plan
from sgpo.replay.scorebook import Scorebook, mean_score, scores_of
from sgpo.runtime import Runtime
from sgpo.scoring.objective import Objective


def conditions_of(runtime: Runtime) -> str:
    """Names all that a validation score depends on, but for the edits and the seeds."""
    project = runtime.project
    margin = [project.config.gate.margin] if project.config.search.unit else []
    return digest(runtime.replayer.conditions(project.base.tree), project.tasks.digest("validation"), *margin)


@dataclass(frozen=True)
class Search:
    runtime: Runtime
    journal: Journal
    run: int
    seed: int

    @property
    def config(self) -> SearchConfig:
        """Elites and joins are of scores, so a search that saves has neither."""
        config = self.runtime.project.config.search
        return config.model_copy(update={"archive": "none", "join": False}) if config.unit else config

    @property
    def objective(self) -> Objective:
        return Objective.of(self.runtime.project.config)

    @property
    def scorebook(self) -> Scorebook:
        return self.runtime.scorebook(self.journal)

    def least_gain(self, standing: Standing) -> float:
        """What a gain over the incumbent must exceed."""
        objective, score = self.objective, standing.incumbent.score
        return objective.least_gain(objective.lowest if score is None else score)

    def rounds_played(self) -> list[RoundPlayed]:
        return self.journal.rounds_of(self.run)

    def candidates(self) -> list[Candidate]:
        return self.journal.candidates_of(self.run)

    def proposer_seed(self, round: int, purpose: object) -> int:
        return derive_seed("proposer", self.seed, round, purpose)

    def validation_salt(self, standing: Standing) -> tuple[object, ...]:
        return "validation", self.seed, standing.epoch

    def validation_plan(self, standing: Standing) -> Plan:
        project = self.runtime.project
        repeats = 1 if standing.deterministic else project.config.replay.repeats
        return make_plan(project.tasks.split("validation"), repeats, *self.validation_salt(standing))

    def measured(self, version: Version, standing: Standing, name: str) -> Version:
        """With its score and usage on the validation tasks."""
        rows = self.scorebook.rows(version.snapshot, self.validation_plan(standing), f"{name} on validation tasks")
        return version.model_copy(update={"score": mean_score(scores_of(rows)), "usage": MeanUsage.of(rows)})

    def fits(self, rollouts: int) -> bool:
        """Whether so many more are within every budget, if they are like the ones so far."""
        meter = self.runtime.meter
        spend = meter.spend
        try:
            meter.approve_rollouts(rollouts)
            meter.approve_usage(spend.dearest * rollouts)
        except BudgetExhausted:
            return False
        return rollouts * spend.replay_seconds / max(1, spend.rollouts) < meter.seconds_left()

    @property
    def frugal(self) -> bool:
        """Whether filling the archive would take over half of the budget, which is then better spent on admissions."""
        config, meter = self.config, self.runtime.meter
        rollouts = 2 * config.slots * len(self.runtime.project.tasks.split("validation")) + meter.reserved
        dearest = meter.spend.dearest
        shares = ((config.max_rollouts, 1), (config.max_tokens, dearest.tokens), (config.max_cost, dearest.cost))
        return config.racing and any(limit is not None and limit < rollouts * each for limit, each in shares)

    def marked(self, standing: Standing) -> Standing:
        """With the incumbent scored on this epoch's seeds. An admission renews them, so luck does not last."""
        incumbent, elites = self.measured(standing.incumbent, standing, "incumbent"), standing.elites
        base = (
            self.measured(standing.base, standing, self.runtime.project.branch) if self.config.unit else standing.base
        )
        for slot, elite in elites.slots.items():
            if elite.tree == incumbent.tree:
                elites = elites.with_slot(slot, replace(elite, score=incumbent.score))
        return standing.model_copy(update={"base": base, "incumbent": incumbent, "elites": elites})

    def rescored(self, standing: Standing, slot: str) -> Standing:
        """With a score for this slot's elite, if it has one and its score no longer applies."""
        elite = standing.elites.slots.get(slot)
        if elite is None or elite.score is not None:
            return standing
        score = self.measured(Version.of(elite), standing, f"elite {slot}").score
        return standing.model_copy(update={"elites": standing.elites.with_slot(slot, replace(elite, score=score))})
