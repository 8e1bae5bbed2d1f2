"""What stays the same through one run, and the replays that its rounds share."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sgpo.config.schema import SearchConfig
from sgpo.digests import derive_random, digest
from sgpo.history.journal import Journal
from sgpo.history.records import Candidate, RoundPlayed, Standing
from sgpo.history.scorebook import Scorebook, mean_score
from sgpo.replay.replayer import Plan, make_plan
from sgpo.runtime import Runtime
from sgpo.search.proposers import Proposer
from sgpo_archive import Snapshot


def conditions_of(runtime: Runtime) -> str:
    """Names all that a validation score depends on, but for the edits and the seeds."""
    project = runtime.project
    return digest(runtime.replayer.conditions(project.base.tree), project.tasks.digest("validation"))


@dataclass(frozen=True)
class Search:
    runtime: Runtime
    journal: Journal
    proposer: Proposer
    run: int
    seed: int

    @property
    def config(self) -> SearchConfig:
        return self.runtime.project.config.search

    @property
    def scorebook(self) -> Scorebook:
        return Scorebook(self.journal, self.runtime.replayer)

    def rounds_played(self) -> list[RoundPlayed]:
        return [played for played in self.journal.all(RoundPlayed) if played.run == self.run]

    def candidates(self) -> list[Candidate]:
        return [candidate for candidate in self.journal.all(Candidate) if candidate.run == self.run]

    def optimization_plan(self) -> Plan:
        """Every parent meets the same tasks and seeds, so coming back to one costs nothing."""
        tasks = list(self.runtime.project.tasks.split("optimization"))
        if len(tasks) > self.config.diagnosis_tasks:
            tasks = derive_random("sample", self.seed, self.run).sample(tasks, self.config.diagnosis_tasks)
        return make_plan(tasks, 1, "optimization", self.seed)

    def validation_plan(self, epoch: int) -> Plan:
        project = self.runtime.project
        return make_plan(
            project.tasks.split("validation"), project.config.replay.repeats, "validation", self.seed, epoch
        )

    def validate(self, snapshot: Snapshot, epoch: int, name: str) -> float:
        return mean_score(self.scorebook.scores(snapshot, self.validation_plan(epoch), f"{name} on validation tasks"))

    def marked(self, standing: Standing) -> Standing:
        """With the incumbent scored on this epoch's seeds. An admission renews them, so luck does not last."""
        incumbent, elites = standing.incumbent, standing.elites
        score = self.validate(incumbent.snapshot, standing.epoch, "incumbent")
        for slot, elite in elites.slots.items():
            if elite.tree == incumbent.tree:
                elites = elites.with_slot(slot, replace(elite, score=score))
        return standing.model_copy(
            update={"incumbent": incumbent.model_copy(update={"score": score}), "elites": elites}
        )

    def rescored(self, standing: Standing, slot: str) -> Standing:
        """With a score for this slot's elite, if it has one and its score no longer applies."""
        elite = standing.elites.slots.get(slot)
        if elite is None or elite.score is not None:
            return standing
        score = self.validate(Snapshot(elite.commit, elite.tree), standing.epoch, f"elite {slot}")
        return standing.model_copy(update={"elites": standing.elites.with_slot(slot, replace(elite, score=score))})
