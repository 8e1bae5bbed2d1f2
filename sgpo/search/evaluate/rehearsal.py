"""Trying a bundle on a few optimization tasks, so that its writer can revise it within the round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sgpo.ledger.records import Candidate
from sgpo.replay.rollout import Rollout
from sgpo.search.context import Search
from sgpo.search.diagnose.batches import untaught_plan
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.diagnose.experience import varied_failures
from sgpo.search.discretion import rollout_without_secrets
from sgpo.search.evaluate.stacking import Written
from sgpo.search.propose.protocols import Proposal, Reviser

_FEWEST_FAILURES = 2
"""One failure may be noise, and an edit for its sake would hardly fit other tasks."""


def revision(
    search: Search, writer: Reviser, steps: Sequence[Written], evidence: Evidence, failures: Sequence[Rollout]
) -> list[Proposal] | None:
    """Other content for the steps, if they fall short on the parent's `failures` and the writer sees how to mend that.

    A failure that became a worked example would show nothing, so a task that has not been run takes its place.
    """
    draft, cited = steps[-1].candidate, {task for step in steps for task in step.intent.tasks}
    failed = [failure.task for failure in varied_failures(failures, cited, search.seed)]
    passed = {rollout.task.id for rollout in evidence.successes}
    size = min(len(failed), search.config.diagnosis_batch or len(failed))
    plan = untaught_plan(search, draft.version, failed, passed, size)
    # The revision must be screened too.
    if len(plan) < _FEWEST_FAILURES or not search.fits(2 * len(plan)):
        return None
    replayed = search.scorebook.rollouts(draft.snapshot, plan, f"{draft.id} on optimization tasks")
    trial, left_alone = _trial(search, evidence, draft, replayed), {task.id for task in failed} - cited
    if sum(failure.task.id not in left_alone for failure in trial.failures) < _FEWEST_FAILURES:
        return None
    search.runtime.progress.working(f"revising {draft.id}")
    intents, drafts = [step.intent for step in steps], [step.proposal for step in steps]
    return writer.revise(intents, drafts, evidence, trial, search.proposer_seed(draft.round, draft.id))


def _trial(search: Search, evidence: Evidence, draft: Candidate, replayed: Sequence[Rollout]) -> Evidence:
    project = search.runtime.project
    rollouts = [rollout_without_secrets(rollout, project.secrets) for rollout in replayed]
    passing = project.config.score.passing
    return replace(
        evidence,
        parent=draft.version,
        graph=project.graph(draft.snapshot.tree),
        failures=[rollout for rollout in rollouts if rollout.grade.score < passing],
        successes=[rollout for rollout in rollouts if rollout.grade.score >= passing],
    )
