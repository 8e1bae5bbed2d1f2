"""Checking that main still scores as recorded. A model, a service or a variable can change without any commit."""

from __future__ import annotations

from uuid import uuid4

from sgpo.delivery.comparing import in_era
from sgpo.delivery.statistics import paired_test
from sgpo.digests import derive_random
from sgpo.ledger.attempt import Attempt
from sgpo.ledger.records import Standing
from sgpo.replay.replayer import Plan, make_plan
from sgpo.search.context import Search, conditions_of
from sgpo_archive import TIE, Snapshot

_MOST_TASKS = 100
_CLEARLY = 0.01
_UNCHANGED = "unchanged"


def renew_era(search: Search, standing: Standing, attempt: Attempt) -> bool:
    """Start a new era unless the record is borne out. Returns whether the scores have moved beyond their noise.

    The check's rollouts belong to the new era, so those of a noisy harness, which never repeats itself, are not lost.
    """
    runtime = search.runtime
    if attempt.token == _UNCHANGED:
        return False
    differences = _differences(search, standing, attempt.token)
    # With nothing to replay, the elites' recorded scores could not be vouched for.
    unchecked = (
        not differences and standing.goal in search.journal.standings and standing.conditions == conditions_of(runtime)
    )
    if not unchecked and not any(differences):
        attempt.keep(_UNCHANGED)
        return False
    runtime.replayer.era = attempt.token
    test = paired_test(differences or [0], runtime.project.config.score.span)
    drifted = any(differences) and (bool(standing.deterministic) or min(test.p_gain, test.p_harm) <= _CLEARLY)
    if drifted:
        runtime.progress.note(
            "The harness no longer scores as recorded, so something outside the repository has changed. "
            "Earlier scores and verdicts are set aside."
        )
    return drifted


def still_as_recorded(search: Search, standing: Standing) -> bool:
    differences = _differences(search, standing, uuid4().hex)
    return bool(differences) and not any(differences)


def _differences(search: Search, standing: Standing, era: str) -> list[float]:
    """Today's score less the recorded one, for one rollout of some validation tasks on main and on the incumbent."""
    runtime, meter = search.runtime, search.runtime.meter
    tasks = list(runtime.project.tasks.split("validation"))
    tasks = derive_random("drift", search.run).sample(tasks, min(len(tasks), _MOST_TASKS))
    plan, found = make_plan(tasks, 1, *search.validation_salt(standing)), []
    for snapshot in {side.tree: side for side in (standing.incumbent.snapshot, runtime.project.base)}.values():
        payer, meter.payer = meter.payer, "the record"  # Whoever paid for them, they are not this run's.
        try:
            known, recorded = _recorded(search, standing, snapshot, plan)
        finally:
            meter.payer = payer
        with in_era(runtime, era):
            fresh = runtime.replayer.replay_many([(snapshot.tree, known)], "does it score as recorded?", traces=False)
        found += [rollout.grade.score - score for rollout, score in zip(fresh[0], recorded, strict=True)]
        if any(abs(difference) > TIE for difference in found):
            break
    return [difference if abs(difference) > TIE else 0 for difference in found]


def _recorded(search: Search, standing: Standing, snapshot: Snapshot, plan: Plan) -> tuple[Plan, list[float]]:
    """The entries of the plan that the ledger or the cache has, and their scores."""
    whole, replayer = search.validation_plan(standing), search.runtime.replayer
    if search.scorebook.holds(snapshot, whole):
        scores = search.scorebook.scores(snapshot, whole, "")
        return plan, [scores[task.id][0] for task, _ in plan]
    known = [entry for entry, cached in zip(plan, replayer.cached(snapshot.tree, plan), strict=True) if cached]
    return known, [rollout.grade.score for rollout in replayer.replay(snapshot.tree, known, "")]
