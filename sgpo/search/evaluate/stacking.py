"""Making a bundle's edits one on top of another. Each is a candidate of its own, so a delivery can take it back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.budget import BudgetExhausted
from sgpo.ledger.records import Candidate, Version
from sgpo.replay.rollout import Rollout
from sgpo.search.context import Search
from sgpo.search.diagnose.gathering import Gathered
from sgpo.search.evaluate.build import blank_candidate, build, dropped_candidate, judged, vet
from sgpo.search.evaluate.requirements import Requirements
from sgpo.search.evaluate.sending import doubted_texts, unsent_edits
from sgpo.search.propose.protocols import Bundle, Dropped, Intent, Proposal, Reviser, Writer
from sgpo.search.propose.recombine import Join
from sgpo.text import listed, title
from sgpo_compiler import Violation, coordinates_of

_INVOCATION_TASKS = 8
_MENDINGS = 2


@dataclass(frozen=True)
class Written:
    intent: Intent
    proposal: Proposal
    candidate: Candidate


class Stacker:
    """Builds and vets a round's candidates, and keeps the list of them."""

    def __init__(self, search: Search, number: int, gathered: Gathered) -> None:
        self._search, self._runtime, self._number = search, search.runtime, number
        passing = search.runtime.project.config.score.passing
        self._evidence, self._replayed, self._liveness = gathered.evidence, gathered.replayed, gathered.liveness
        self.failures = [rollout for rollout in self._replayed if rollout.grade.score < passing]
        self.candidates: list[Candidate] = []
        self._requirements = Requirements(search.runtime, gathered.evidence) if search.config.unit else None

    def update(self, candidate: Candidate) -> Candidate:
        """Put it in the place of the listed one with its id."""
        self.candidates = [candidate if known.id == candidate.id else known for known in self.candidates]
        return candidate

    def record(self, dropped: Dropped, author: str) -> None:
        parent, run, place = self._evidence.parent, self._search.run, len(self.candidates)
        self.candidates.append(
            dropped_candidate(dropped, parent, run=run, round=self._number, place=place, author=author)
        )

    def stack(self, bundle: Bundle, proposals: Sequence[Proposal]) -> list[Written]:
        """The valid edits, each made on the one before. The last has them all, and stays within the caps of one."""
        steps: list[Written] = []
        for intent, proposal in zip(bundle.intents, proposals, strict=True):
            step = self._mended(bundle.writer, self._made(intent, proposal, steps), steps)
            steps += [step] if step.candidate.valid else []
        steps = self._without_unsent(steps)
        for step in steps[:-1]:
            self.update(step.candidate.model_copy(update={"part_of": steps[-1].candidate.id}))
        return steps

    def alone(self, step: Written) -> Candidate | None:
        """An edit of a stack, made on the round's parent. None if only the others get its text sent."""
        if doubted_texts(self._search, self._liveness, step.candidate):
            return None
        if step.candidate.together:
            return self._made(step.intent, step.proposal, ()).candidate
        return self.update(step.candidate)

    def _without_unsent(self, steps: list[Written]) -> list[Written]:
        """An edit of a text that no model gets is refused, and those above it are made again without it."""
        if not steps:
            return steps
        rollouts = self._prompting([task for step in steps for task in step.intent.tasks])
        unsent = unsent_edits(self._search, self._liveness, [step.candidate for step in steps], rollouts)
        kept: list[Written] = []
        for place, step in enumerate(steps):
            if parts := unsent.get(step.candidate.id):
                self.update(judged(step.candidate, "invocation", [_unsent(parts)]))
            elif len(kept) == place:
                kept.append(step)
            else:
                message = "It was made on an edit that no model is sent, and is made again without that."
                self.update(judged(step.candidate, "invocation", [Violation("unsent", message)]))
                again = self._made(step.intent, step.proposal, kept)
                kept += [again] if again.candidate.valid else []
        return kept

    def _prompting(self, cited: Sequence[str]) -> list[Rollout]:
        """The parent's rollouts: its failures before its passes, and of each the cited ones first."""
        failed = {rollout.task.id for rollout in self.failures}
        return sorted(self._replayed, key=lambda one: (one.task.id not in failed, one.task.id not in cited))

    def joined(self, join: Join) -> Candidate:
        """It reuses its donor's digest and words: a ledger without text has not stored the content."""
        inherited = ("content_digest", "summary", "title", "reason", "criteria", "coordinates")
        blank = self._blank(join.proposal, join.host, "")
        blank = blank.model_copy(update={name: getattr(join.donor, name) for name in inherited})
        candidate = self._built(blank, join.proposal, join.host, ())
        # Its host may lack the route by which its donor's text was sent.
        if candidate.valid and (unsent := unsent_edits(self._search, self._liveness, [candidate], self._prompting(()))):
            return self.update(judged(candidate, "invocation", [_unsent(unsent[candidate.id])]))
        return candidate

    def _mended(self, writer: Writer, step: Written, below: Sequence[Written]) -> Written:
        """A refused edit goes back to its writer with the reason. A requirement that it lost is simply put back."""
        step = self._with_requirements(step, below)
        if not isinstance(writer, Reviser):
            return step
        for _ in range(_MENDINGS):
            refused = step.candidate
            if refused.status != "invalid" or any(violation.kind == "vetoed" for violation in refused.violations):
                break
            why = " ".join(violation.message for violation in refused.violations)
            seed = self._search.proposer_seed(self._number, refused.id)
            try:
                proposal = writer.mend(
                    step.intent, step.proposal, why, [s.proposal for s in below], self._evidence, seed
                )
            except BudgetExhausted:
                break  # What is left may still pay for the edits that passed.
            if proposal is None:
                break
            step = self._with_requirements(self._made(step.intent, proposal, below), below)
        return step

    def _with_requirements(self, step: Written, below: Sequence[Written]) -> Written:
        lost = self._requirements and step.candidate.verdicts.get("requirements") == "fail"
        proposal = self._requirements.restored(step.candidate) if self._requirements and lost else None
        return self._made(step.intent, proposal, below) if proposal else step

    def _made(self, intent: Intent, proposal: Proposal, below: Sequence[Written]) -> Written:
        project, start = self._runtime.project, self._evidence.parent
        parent = below[-1].candidate.version if below else start
        update = {
            "title": title(intent.title) if project.ledger_has_text else "",
            "criteria": intent.criteria,
            "coordinates": coordinates_of(proposal.request, project.graph(parent.tree)),
            "together": tuple(step.candidate.id for step in below),
        }
        blank = self._blank(proposal, parent, intent.reason if project.ledger_has_text else "")
        return Written(intent, proposal, self._built(blank.model_copy(update=update), proposal, start, intent.tasks))

    def _blank(self, proposal: Proposal, parent: Version, reason: str) -> Candidate:
        run, place = self._search.run, len(self.candidates)
        return blank_candidate(
            proposal.request, parent, run=run, round=self._number, place=place, author=proposal.author, reason=reason
        )

    def _built(self, blank: Candidate, proposal: Proposal, start: Version, cited: Sequence[str]) -> Candidate:
        """Compile, check, commit and vet. It is on the list before anything is spent on it."""
        candidate = build(self._runtime, self._search.journal, blank, proposal, start)
        self.candidates.append(candidate)
        if candidate.valid and self._requirements:
            candidate = self.update(judged(candidate, "requirements", self._requirements.violations(candidate)))
        if not candidate.valid:
            return candidate
        rollouts = sorted(self.failures or self._replayed, key=lambda rollout: rollout.task.id not in cited)
        prompts = [(rollout.task, rollout.seed) for rollout in rollouts[:_INVOCATION_TASKS]]
        return self.update(vet(self._runtime, self._search.scorebook, candidate, prompts))


def _unsent(parts: Sequence[str]) -> Violation:
    return Violation("unsent", f"No model is sent the text of {listed(parts)} on the tasks that prompted the edit.")
