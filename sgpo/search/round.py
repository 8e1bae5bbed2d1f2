"""One round of the search."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial

from sgpo.budget import BudgetExhausted
from sgpo.digests import derive_random, derive_seed
from sgpo.history.records import Candidate, Diagnosis, Reviewed, RoundPlayed, Standing, Version
from sgpo.messages import admission_message
from sgpo.replay.rollout import Rollout
from sgpo.rubric.critic import Critic, Review
from sgpo.search import determinism
from sgpo.search.admission import admit
from sgpo.search.batches import replay_for_diagnosis
from sgpo.search.brief import Brief
from sgpo.search.candidates import blank_candidate, build, judged, request_of, snapshot_of, vet
from sgpo.search.context import Search
from sgpo.search.controller import choose_requests
from sgpo.search.diagnosis import diagnose
from sgpo.search.joining import Join, best_join, same_edit
from sgpo.search.parents import choose_parent
from sgpo.search.permissions import enabled, levels_from
from sgpo.search.proposers import NothingWritten, Proposal
from sgpo.search.race import Race
from sgpo.search.remedies import criteria_of, weakness_of
from sgpo.search.screening import already_judged, has_free_slot, mends_nothing, slot_mark
from sgpo.search.writing import Writer, written_ahead
from sgpo_archive import TIE, Elite, commit_tree, retain
from sgpo_compiler import Graph, Request, Violation, coordinates_of, feasible

_INVOCATION_TASKS = 8


class Round:
    def __init__(self, search: Search, number: int, standing: Standing) -> None:
        self._search = search
        self._runtime = search.runtime
        self._number = number
        self._standing = standing
        self._candidates: list[Candidate] = []
        self._finishers: set[str] = set()
        self._review = Review()
        self.exhausted: BudgetExhausted | None = None
        """Set if the budget ran out part of the way. What was scored by then still counts."""

    def play(self) -> tuple[RoundPlayed, list[Candidate], Reviewed | None]:
        slot, parent = self._choose_parent()
        brief = self._diagnose(parent)
        level, requests = self._choose_requests(brief)
        with self._racing() as race, self._writing(requests, brief) as writers:
            self._join(level, brief, race)
            for request, write in zip(requests, writers, strict=True):
                self._attempt(request, write, brief, race)
        self._transplant(brief)
        self._retain()
        winner = self._admit()
        return self._record(level, slot, brief.diagnosis, winner), self._candidates, self._review.record

    def _choose_parent(self) -> tuple[str | None, Version]:
        slot = choose_parent(self._search, self._standing, self._number)
        if slot is None:
            return None, self._standing.incumbent
        self._standing = self._search.rescored(self._standing, slot)
        return slot, Version.of(self._standing.elites.slots[slot])

    def _diagnose(self, parent: Version) -> Brief:
        search, project = self._search, self._runtime.project
        rollouts = replay_for_diagnosis(search, self._standing, parent)
        failures = [rollout for rollout in rollouts if rollout.grade.score < project.config.score.passing]
        successes = [rollout for rollout in rollouts if rollout.grade.score >= project.config.score.passing]
        graph, earlier = project.graph(parent.tree), tuple(search.journal.all(Candidate))
        evidence, tasks = diagnose(graph, failures, len(rollouts)), project.tasks.split("optimization")
        self._review = self._reviewed(graph, rollouts)
        findings = sorted((*self._review.findings, *evidence.findings), key=lambda finding: -finding.weight)
        evidence = evidence.model_copy(update={"findings": tuple(findings)})
        brief = Brief(parent, graph, failures, successes, evidence, earlier, search.journal.vetoes, tasks)
        self._runtime.progress.working("diagnosing")
        return replace(brief, diagnosis=search.proposer.diagnose(brief, self._seed("diagnosis")))

    def _reviewed(self, graph: Graph, rollouts: Sequence[Rollout]) -> Review:
        """A review is wasted unless one candidate can be scored after it."""
        search, critic = self._search, Critic(self._runtime, self._search.journal)
        try:
            with search.sparing(len(search.validation_plan(self._standing))):
                return critic.review(graph, rollouts, run=search.run, round=self._number, seed=search.seed)
        except BudgetExhausted as exhausted:
            self._runtime.progress.note(f"search.{exhausted} leaves no room for the rubric in this round.")
            return Review()

    def _choose_requests(self, brief: Brief) -> tuple[int, list[Request]]:
        search = self._search
        options = [
            r for r in feasible(brief.graph) if enabled(r, search.config) and search.proposer.can_write(r, brief)
        ]
        levels = levels_from(self._number, search.config, search.seed)
        return choose_requests(
            options, brief, levels, search.config, derive_random("requests", search.seed, self._number)
        )

    @contextmanager
    def _racing(self) -> Iterator[Race]:
        """Validate what the block enters. If the budget runs out, those already entered get what is left."""
        race = Race(self._search, self._standing, self._number)
        with self._while_budget_lasts():
            yield race
        with self._while_budget_lasts():
            race.run()
        results = {candidate.id: candidate for candidate in race.results()}
        self._candidates = [results.get(candidate.id, candidate) for candidate in self._candidates]
        self._finishers |= race.finishers()

    @contextmanager
    def _while_budget_lasts(self) -> Iterator[None]:
        try:
            yield
        except BudgetExhausted as exhausted:
            self.exhausted = exhausted

    def _writing(self, requests: Sequence[Request], brief: Brief) -> AbstractContextManager[Sequence[Writer]]:
        write = self._search.proposer.write
        return written_ahead(self._runtime, [partial(write, r, brief, self._seed(n)) for n, r in enumerate(requests)])

    def _attempt(self, request: Request, write: Writer, brief: Brief, race: Race) -> None:
        self._runtime.meter.approve_rollouts(race.room_needed)
        self._runtime.progress.working(f"writing {request.category} for {', '.join(request.targets)}")
        try:
            proposal = self._written(write, race)
        except NothingWritten as nothing:
            blank = self._blank(Proposal(request, self._runtime.project.config.proposer_kind), brief.parent, brief)
            self._candidates.append(judged(blank, "write", [Violation("unwritten", str(nothing))], status="unwritten"))
        else:
            self._evaluate(self._blank(proposal, brief.parent, brief), proposal, brief, race)

    def _written(self, write: Writer, race: Race) -> Proposal:
        """If it would use up what those already entered need, they are validated first."""
        try:
            with self._search.sparing(race.owed):
                return write()
        except BudgetExhausted:
            race.run()
            self._runtime.meter.approve_rollouts(race.room_needed)
            return write()

    def _join(self, level: int, brief: Brief, race: Race) -> None:
        search = self._search
        if search.config.join and (join := best_join(search, self._standing, level)):
            self._runtime.meter.approve_rollouts(race.room_needed)
            self._evaluate(self._joined(join), join.proposal, brief, race)

    def _evaluate(self, blank: Candidate, proposal: Proposal, brief: Brief, race: Race) -> None:
        """Compile, check, commit, vet, screen and enter. It is on the list before anything is spent on it."""
        search, siblings = self._search, tuple(self._candidates)
        candidate = build(self._runtime, search.journal, blank, proposal)
        self._candidates.append(candidate)
        racing, joined = search.config.racing, blank.author == "join"
        if not candidate.valid or (racing and self._out(already_judged(search, self._standing, candidate, siblings))):
            return
        finding = None if joined else weakness_of(proposal.request, brief)
        cited = finding.tasks if finding else ()
        evidence = sorted(brief.failures or brief.successes, key=lambda rollout: rollout.task.id not in cited)
        prompts = [(rollout.task, rollout.seed) for rollout in evidence[:_INVOCATION_TASKS]]
        self._candidates[-1] = candidate = vet(self._runtime, search.scorebook, candidate, prompts)
        if not candidate.valid:
            return
        free = has_free_slot(search, self._standing, candidate)
        screened = racing and not free and blank.parent == brief.parent and not joined
        if screened and self._out(mends_nothing(search, self._standing, candidate, brief, cited)):
            return
        self._standing = search.rescored(self._standing, candidate.category)
        mark = -math.inf if free else slot_mark(search, self._standing, candidate)
        race.enter(candidate, mark, start=racing and proposal.author == "model")

    def _out(self, reason: str) -> bool:
        """Reject the latest candidate unscored, if there is a reason."""
        if reason:
            self._candidates[-1] = self._candidates[-1].model_copy(update={"status": "rejected", "raced_out": reason})
        return bool(reason)

    def _transplant(self, brief: Brief) -> None:
        """Try an edit that helped an elite on the incumbent too.

        Otherwise a good edit is lost with a weak parent, or wins and brings its parent's idle edits to main.
        """
        config, incumbent = self._search.config, self._standing.incumbent
        if self.exhausted or not config.transplant or brief.parent.tree == incumbent.tree:
            return
        children = [c for c in self._candidates if c.parent == brief.parent and c.author not in ("command", "join")]
        best = max(children, key=lambda candidate: candidate.improvement, default=None)
        held = [self._search.journal.candidates[id] for id in incumbent.edits]
        if best and best.improvement > config.epsilon + TIE and not any(same_edit(best, edit) for edit in held):
            proposal = Proposal(request_of(best), best.author)
            with self._racing() as race:
                self._evaluate(self._blank(proposal, incumbent, brief), proposal, brief, race)

    def _retain(self) -> None:
        config, elites = self._search.config, self._standing.elites
        # A tie keeps the holder, so the incumbent's children, which carry no idle edits, are offered first.
        for candidate in sorted(self._candidates, key=lambda candidate: candidate.parent != self._standing.incumbent):
            if candidate.score is not None:
                snapshot = snapshot_of(candidate)
                entrant = Elite(
                    candidate.id, candidate.category, snapshot.commit, snapshot.tree, candidate.score, candidate.edits
                )
                rng = derive_random("reservoir", self._search.seed, candidate.id)
                elites = retain(elites, entrant, policy=config.archive, size=config.slots, rng=rng)
        self._standing = self._standing.model_copy(update={"elites": elites})

    def _admit(self) -> Candidate | None:
        incumbent, known = self._standing.incumbent, self._search.journal.candidates
        finishers = [candidate for candidate in self._candidates if candidate.id in self._finishers]
        winner = admit(finishers, self._search.config.epsilon, incumbent.tree)
        if winner is None:
            return None
        self._candidates[self._candidates.index(winner)] = winner.model_copy(update={"status": "admitted"})
        brought = [known[id] for id in winner.parent.edits if id not in incumbent.edits]
        undone = [known[id] for id in incumbent.edits if id not in winner.edits]
        message = admission_message(winner, brought, undone)
        head = commit_tree(self._runtime.project.repository, snapshot_of(winner).tree, [incumbent.commit], message)
        admitted = Version(commit=head.commit, tree=head.tree, edits=winner.edits, score=winner.score)
        deterministic = self._standing.deterministic
        with self._while_budget_lasts():
            deterministic = determinism.after_admission(self._search, self._standing, admitted.snapshot)
        epoch = self._standing.epoch + (self._search.config.rescore and not deterministic)
        update = {"incumbent": admitted, "epoch": epoch, "deterministic": deterministic}
        self._standing = self._standing.model_copy(update=update)
        return winner

    def _record(self, level: int, slot: str | None, diagnosis: Diagnosis, winner: Candidate | None) -> RoundPlayed:
        if not self._runtime.project.config.ledger.text:
            bare = tuple(finding.model_copy(update={"text": "", "subject": ""}) for finding in diagnosis.findings)
            diagnosis = diagnosis.model_copy(update={"loss": "", "findings": bare})
            self._candidates = [candidate.model_copy(update={"content": {}}) for candidate in self._candidates]
        return RoundPlayed(
            run=self._search.run,
            round=self._number,
            level=level,
            parent=slot or "incumbent",
            diagnosis=diagnosis,
            admitted=winner and winner.id,
            standing=self._standing,
            spend=self._runtime.meter.spend,
        )

    def _blank(self, proposal: Proposal, parent: Version, brief: Brief) -> Candidate:
        finding = weakness_of(proposal.request, brief)
        blank = blank_candidate(
            proposal.request,
            parent,
            run=self._search.run,
            round=self._number,
            place=len(self._candidates),
            author=proposal.author,
            reason=finding.text if finding and self._runtime.project.config.ledger.text else "",
        )
        coordinates = coordinates_of(proposal.request, self._runtime.project.graph(parent.tree))
        return blank.model_copy(update={"criteria": criteria_of(proposal.request, brief), "coordinates": coordinates})

    def _joined(self, join: Join) -> Candidate:
        """It is known as its donor is, whose content a ledger without text has lost."""
        place, run = len(self._candidates), self._search.run
        blank = blank_candidate(
            join.proposal.request, join.host, run=run, round=self._number, place=place, author="join", reason=""
        )
        inherited = ("content_digest", "summary", "reason", "criteria", "coordinates")
        return blank.model_copy(update={name: getattr(join.donor, name) for name in inherited})

    def _seed(self, purpose: object) -> int:
        return derive_seed("proposer", self._search.seed, self._number, purpose)
