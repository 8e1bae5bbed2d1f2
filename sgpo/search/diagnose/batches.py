"""Which optimization tasks a parent is replayed on for its diagnosis."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sgpo.digests import derive_random
from sgpo.ledger.records import Standing, Version
from sgpo.project.tasks import Task
from sgpo.replay.replayer import Plan, make_plan
from sgpo.replay.rollout import Rollout
from sgpo.search.context import Search
from sgpo.search.diagnose.experience import taught_by
from sgpo.text import one_line

_LABEL = "parent on optimization tasks"


def first_batch(search: Search, parent: Version) -> Plan:
    return _plan(_tasks(search, parent), search, _batch(search))


def replay_for_diagnosis(search: Search, standing: Standing, parent: Version) -> list[Rollout]:
    """A batch more for each earlier round on this parent, and further ones until half a batch has failed."""
    runtime, batch = search.runtime, _batch(search)
    # Replaying the parent is wasted unless one candidate can be scored after it.
    one_candidate = len(search.validation_plan(standing))
    tasks = _tasks(search, parent)
    plan = _plan(tasks, search, batch)
    runtime.meter.approve_rollouts(runtime.replayer.unpaid(parent.tree, plan) + one_candidate)
    least, passing = batch * (1 + _earlier_rounds(search, parent)), runtime.project.config.score.passing
    while True:
        failed = sum(rollout.grade.score < passing for rollout in runtime.replayer.replay(parent.tree, plan, _LABEL))
        longer = _plan(tasks, search, len(plan) + max(batch, len(plan) // 2 if len(plan) >= least else 0))
        enough = search.config.unit or (len(plan) >= least and failed * 2 >= batch)
        if enough or len(longer) == len(plan):
            break
        if not search.fits(runtime.replayer.unpaid(parent.tree, longer) + one_candidate):
            break
        plan = longer
    rollouts = search.scorebook.rollouts(parent.snapshot, plan, _LABEL)
    if parent.tree == runtime.project.base.tree and not search.rounds_played():
        _warn_of_crashes(search, rollouts)
    return rollouts


def untaught_plan(search: Search, version: Version, first: Sequence[Task], met: Collection[str], count: int) -> Plan:
    """Up to `count` tasks that are neither `met` nor among its worked examples, beginning with `first`."""
    taught = taught_by(search.runtime.project.graph(version.tree))
    tasks = {task.id: task for task in (*first, *_tasks(search, version)) if task.id not in met and not taught(task)}
    return _plan(list(tasks.values()), search, count)


def _batch(search: Search) -> int:
    """A judge's statistics need more traces than a diagnosis does."""
    config, own = search.runtime.project.config, search.config
    judged = config.model and config.rubric_mode != "off" and not search.frugal
    if judged and "diagnosis_batch" not in own.model_fields_set:
        return max(own.diagnosis_batch, config.rubric.traces)
    return own.diagnosis_batch or own.diagnosis_tasks


def _tasks(search: Search, parent: Version) -> list[Task]:
    """Every parent meets the same tasks in the same order, so coming back to one costs only what is new.

    Those that it has as worked examples come last: it passes them, which says nothing.
    """
    tasks = list(search.runtime.project.tasks.split("optimization"))
    drawn = derive_random("sample", search.seed, search.run).sample(
        tasks, min(len(tasks), search.config.diagnosis_tasks)
    )
    return sorted(drawn, key=taught_by(search.runtime.project.graph(parent.tree)))


def _plan(tasks: Sequence[Task], search: Search, count: int) -> Plan:
    chosen = {task.id for task in tasks[:count]}
    in_order = [task for task in search.runtime.project.tasks.split("optimization") if task.id in chosen]
    return make_plan(in_order, 1, "optimization", search.seed)


def _earlier_rounds(search: Search, parent: Version) -> int:
    """Those of this run that built on the parent, or found nothing to try."""
    parents = {c.round: c.parent.tree for c in reversed(search.candidates()) if c.author != "join"}
    return sum(parents.get(played.round, parent.tree) == parent.tree for played in search.rounds_played())


def _warn_of_crashes(search: Search, rollouts: Sequence[Rollout]) -> None:
    """A harness may crash on its tasks and be mended. Far more often the runner is wrong."""
    if errors := [rollout.outcome.error for rollout in rollouts if rollout.outcome.error]:
        search.runtime.progress.warn(
            f"The harness crashed on {len(errors)} of {len(rollouts)} optimization tasks, which get the lowest "
            f"score. The first error: {one_line(errors[0], 400)}"
        )
