"""One round of the search."""

from __future__ import annotations

from dataclasses import replace

from sgpo.budget import BudgetExhausted
from sgpo.digests import derive_random, derive_seed
from sgpo.history.records import Candidate, Diagnosis, RoundPlayed, Standing, Version
from sgpo.messages import admission_message
from sgpo.search.admission import admit, parent_slot
from sgpo.search.brief import Brief
from sgpo.search.candidates import blank_candidate, build, judged, snapshot_of, vet
from sgpo.search.context import Search
from sgpo.search.controller import best_finding, choose_requests
from sgpo.search.diagnosis import diagnose
from sgpo.search.permissions import enabled, level_of, levels_from
from sgpo.search.proposers import NothingWritten, Proposal
from sgpo.text import one_line
from sgpo_archive import TIE, Elite, commit_tree, retain
from sgpo_compiler import Graph, Request, Violation, feasible

_INVOCATION_TASKS = 8


class Round:
    def __init__(self, search: Search, number: int, standing: Standing) -> None:
        self._search = search
        self._runtime = search.runtime
        self._number = number
        self._standing = standing
        self._candidates: list[Candidate] = []
        self.exhausted: BudgetExhausted | None = None
        """Set if the budget ran out part of the way. What was scored by then still counts."""

    def play(self) -> tuple[RoundPlayed, list[Candidate]]:
        slot, parent = self._choose_parent()
        brief = self._diagnose(parent)
        level, requests = self._choose_requests(brief)
        try:
            for request in requests:
                self._attempt(request, brief)
            self._transplant(brief)
        except BudgetExhausted as exhausted:
            self.exhausted = exhausted
        self._retain()
        winner = self._admit()
        return self._record(level, slot, brief.diagnosis, winner), self._candidates

    def _choose_parent(self) -> tuple[str | None, Version]:
        rng = derive_random("parent", self._search.seed, self._number)
        slot = parent_slot(self._number, self._standing.elites, rng, self._half_mended())
        if slot is None:
            return None, self._standing.incumbent
        self._standing = self._search.rescored(self._standing, slot)
        return slot, Version.of(self._standing.elites.slots[slot])

    def _half_mended(self) -> list[str]:
        """Elites that mend a fault of the graph at no loss. A repair that takes two edits gains nothing by one."""
        search, incumbent, graph = self._search, self._standing.incumbent, self._runtime.project.graph
        if search.config.sampling == "uniform":
            return []
        level = level_of(self._number, search.config, search.seed)
        levels = {played.round: played.level for played in search.journal.all(RoundPlayed)}
        tried = {c.parent.tree for c in search.journal.all(Candidate) if levels.get(c.round, 0) >= level}
        return [
            slot
            for slot, elite in self._standing.elites.slots.items()
            if elite.tree not in tried
            and (elite.score is None or elite.score >= (incumbent.score or 0) - search.config.epsilon)
            and not elite.category.endswith("remove-agent")
            and _loose_ends(graph(elite.tree)) < _loose_ends(graph(incumbent.tree))
        ]

    def _diagnose(self, parent: Version) -> Brief:
        search, project, plan = self._search, self._runtime.project, self._search.optimization_plan()
        # Replaying the parent is wasted unless one candidate can be scored after it.
        one_candidate = len(search.validation_plan(self._standing.epoch))
        self._runtime.meter.approve_rollouts(self._runtime.replayer.unpaid(parent.tree, plan) + one_candidate)
        rollouts = search.scorebook.rollouts(parent.snapshot, plan, "parent on optimization tasks")
        failures = [rollout for rollout in rollouts if rollout.grade.score < project.config.score.passing]
        successes = [rollout for rollout in rollouts if rollout.grade.score >= project.config.score.passing]
        errors = [rollout.outcome.error for rollout in rollouts if rollout.outcome.error]
        if errors and parent.tree == project.base.tree and not search.rounds_played():
            # A harness may crash on its tasks and be mended. Far more often the runner is wrong.
            self._runtime.progress.warn(
                f"The harness crashed on {len(errors)} of {len(rollouts)} optimization tasks, which get the lowest "
                f"score. The first error: {one_line(errors[0], 400)}"
            )
        graph = project.graph(parent.tree)
        evidence = diagnose(graph, failures, len(rollouts))
        brief = Brief(
            parent, graph, failures, successes, evidence, tuple(search.journal.all(Candidate)), search.journal.vetoes
        )
        self._runtime.progress.working("diagnosing")
        return replace(brief, diagnosis=search.proposer.diagnose(brief, self._seed("diagnosis")))

    def _choose_requests(self, brief: Brief) -> tuple[int, list[Request]]:
        search = self._search
        options = [
            r for r in feasible(brief.graph) if enabled(r, search.config) and search.proposer.can_write(r, brief)
        ]
        levels = levels_from(self._number, search.config, search.seed)
        return choose_requests(
            options, brief, levels, search.config, derive_random("requests", search.seed, self._number)
        )

    def _attempt(self, request: Request, brief: Brief) -> None:
        self._runtime.meter.approve_rollouts(len(self._search.validation_plan(self._standing.epoch)))
        self._runtime.progress.working(f"writing {request.category} for {', '.join(request.targets)}")
        try:
            proposal = self._search.proposer.write(request, brief, self._seed(len(self._candidates)))
        except NothingWritten as nothing:
            blank = self._blank(Proposal(request, self._runtime.project.config.proposer_kind), brief.parent, brief)
            self._candidates.append(judged(blank, "write", [Violation("unwritten", str(nothing))], status="unwritten"))
        else:
            self._evaluate(proposal, brief.parent, brief)

    def _evaluate(self, proposal: Proposal, parent: Version, brief: Brief) -> None:
        """Compile, check, commit, vet and score. The candidate is on the list before anything is spent on it."""
        search, standing = self._search, self._standing
        candidate = build(self._runtime, search.journal, self._blank(proposal, parent, brief), proposal)
        self._candidates.append(candidate)
        if candidate.valid:
            finding = best_finding(proposal.request, brief.diagnosis.findings)
            cited = finding.tasks if finding else ()
            prompts = sorted(brief.failures or brief.successes, key=lambda rollout: rollout.task.id not in cited)
            plan = [(rollout.task, rollout.seed) for rollout in prompts[:_INVOCATION_TASKS]]
            self._candidates[-1] = candidate = vet(self._runtime, search.scorebook, candidate, plan)
        if candidate.valid:
            self._standing = search.rescored(standing, candidate.category)
            score = search.validate(snapshot_of(candidate), standing.epoch, candidate.id)
            gain = score - (standing.incumbent.score or 0)
            self._candidates[-1] = candidate.model_copy(update={"status": "rejected", "score": score, "gain": gain})

    def _transplant(self, brief: Brief) -> None:
        """Try an edit that helped an elite on the incumbent too.

        Otherwise a good edit is lost with a weak parent, or wins and brings its parent's idle edits to main.
        """
        config, incumbent = self._search.config, self._standing.incumbent
        best = max(self._candidates, key=lambda candidate: candidate.improvement, default=None)
        helped = best and best.improvement > config.epsilon + TIE and best.author != "command"
        held = [self._search.journal.candidates[id] for id in incumbent.edits]
        new = best and all((c.content_digest, c.targets[0]) != (best.content_digest, best.targets[0]) for c in held)
        if best and helped and new and config.transplant and brief.parent.tree != incumbent.tree:
            request = Request(operation=best.operation, targets=best.targets, content=best.content)
            self._evaluate(Proposal(request, best.author), incumbent, brief)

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
        winner = admit(self._candidates, self._search.config.epsilon, incumbent.tree)
        if winner is None:
            return None
        self._candidates[self._candidates.index(winner)] = winner.model_copy(update={"status": "admitted"})
        brought = [known[id] for id in winner.parent.edits if id not in incumbent.edits]
        undone = [known[id] for id in incumbent.edits if id not in winner.edits]
        message = admission_message(winner, brought, undone)
        head = commit_tree(self._runtime.project.repository, snapshot_of(winner).tree, [incumbent.commit], message)
        admitted = Version(commit=head.commit, tree=head.tree, edits=winner.edits, score=winner.score)
        epoch = self._standing.epoch + self._search.config.rescore
        self._standing = self._standing.model_copy(update={"incumbent": admitted, "epoch": epoch})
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
        finding = best_finding(proposal.request, brief.diagnosis.findings)
        return blank_candidate(
            proposal.request,
            parent,
            run=self._search.run,
            round=self._number,
            place=len(self._candidates),
            author=proposal.author,
            reason=finding.text if finding and self._runtime.project.config.ledger.text else "",
        )

    def _seed(self, purpose: object) -> int:
        return derive_seed("proposer", self._search.seed, self._number, purpose)


def _loose_ends(graph: Graph) -> int:
    """Its faults, and the agents beside the first that no route leads to."""
    called = {target for _, target in graph.edges}
    return len(graph.faults) + max(0, sum(agent.id not in called for agent in graph.agents) - 1)
