"""A run: open or resume it, play its rounds, and deliver if asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sgpo.budget import BudgetExhausted, Limits
from sgpo.delivery.gating import announce_power
from sgpo.delivery.looks import planned_looks
from sgpo.delivery.merging import merge_into_main, merged_but_unended
from sgpo.delivery.offers import Delivery, delivery_attempt, delivery_rollouts
from sgpo.delivery.pulls import offer
from sgpo.delivery.reconciling import reconcile
from sgpo.delivery.spending import limits_of
from sgpo.digests import digest
from sgpo.errors import InputError, OutageError
from sgpo.forge.transport import ForgeError
from sgpo.ledger.journal import Journal
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Delivering, Migration, RunEnded, Standing
from sgpo.project.limits import require_space
from sgpo.project.project import Directory, Project
from sgpo.project.tasks import SPLITS
from sgpo.runtime import Runtime, running
from sgpo.scoring.objective import Objective
from sgpo.search.advice import advise
from sgpo.search.interruptions import recording_interruptions
from sgpo.search.loop import play_rounds
from sgpo.search.migration import checked_migration, places_of
from sgpo.search.opening import open_run, require_something_to_edit, too_small, why_nothing_to_edit
from sgpo.search.planners import planner_of
from sgpo.search.result import RunResult, proposer_failure, result_of, skipped_result
from sgpo.state import State, holding
from sgpo_archive import RepositoryError

_Deliver = Callable[[State, None, Limits], Delivery]


def optimize(
    directory: Directory = ".",
    *,
    rounds: int | None = None,
    seed: int | None = None,
    merge: bool = False,
    pr: bool = False,
    push: bool = False,
    if_changed: bool = False,
    objective: str | None = None,
    progress: Progress | None = None,
) -> RunResult:
    """Search for a better harness, going on with an unfinished run if there is one. Deliver it with `merge` or `pr`."""
    deliver = _deliverer(rounds, merge=merge, pr=pr)
    with holding(directory, "sgpo run", progress, push=push, pulls=pr) as state:
        state.objective = objective
        return _run(state, rounds, seed, deliver, if_changed=if_changed)


def migrate(
    old: str,
    new: str,
    directory: Directory = ".",
    *,
    rounds: int | None = None,
    seed: int | None = None,
    merge: bool = False,
    pr: bool = False,
    push: bool = False,
    progress: Progress | None = None,
) -> RunResult:
    """Move the harness from one model to another, and repair it there until it is no worse than main."""
    migration, deliver = checked_migration(old, new), _deliverer(rounds, merge=merge, pr=pr)
    with holding(directory, "sgpo migrate", progress, push=push, pulls=pr) as state:
        state.objective = "score"
        return _run(state, rounds, seed, deliver, migration=migration)


def _deliverer(rounds: int | None, *, merge: bool, pr: bool) -> _Deliver | None:
    if rounds is not None and rounds < 0:
        raise InputError(f"The number of rounds is {rounds}. It must be 0 or more.")
    if merge and pr:
        raise InputError("A run delivers by a merge or by a pull request. Give one of --merge and --pr.")
    return merge_into_main if merge else offer if pr else None


def _run(
    state: State,
    rounds: int | None,
    seed: int | None,
    deliver: _Deliver | None,
    *,
    if_changed: bool = False,
    migration: Migration | None = None,
) -> RunResult:
    project, journal = state.project(), state.journal
    limits = limits_of(project)
    with _enough_budget(project), running(project, state.progress, limits) as runtime:
        require_something_to_edit(project, state.progress, optional=migration is not None)
        reconcile(state, project.branch, project.base)
        last = journal.milestone
        if if_changed and isinstance(last, RunEnded) and last.inputs == _inputs(runtime, project.base.tree):
            return _skip(state, project, last, limits)
        if landed := merged_but_unended(journal, project):
            state.progress.note(f"Run {landed[0].run} was stopped after its merge, so it only has to be ended.")
            delivery_attempt(state).finish()
            return _end(state, runtime, *landed)
        if migration:
            places_of(project, migration)  # If there are none, nothing should be paid for.
            if why := why_nothing_to_edit(project):
                state.progress.warn(f"The new model is measured, but nothing can be repaired: {why}")
                rounds = 0
        planner = planner_of(runtime)
        runtime.require_base_to_load()
        if not migration:
            announce_power(project, journal, state.progress)
        reserve = partial(_reserve, journal, runtime, deliver)
        runtime.meter.reserved = reserve(None)
        search, planned = open_run(runtime, journal, rounds, seed, migration)
        with recording_interruptions(search):
            standing, stopped = play_rounds(search, planner, planned, reserve)
        ended = RunEnded(run=search.run, reason=stopped, standing=standing, spend=runtime.meter.spend)
        return _deliver(state, runtime, ended, deliver) if deliver else _end(state, runtime, ended, None)


def _skip(state: State, project: Project, last: RunEnded, limits: Limits) -> RunResult:
    """There is no search, but an open pull request must not keep an edit that was vetoed since."""
    state.publish()
    journal = state.journal
    own = (pull for pull in journal.open_pulls() if pull.subject == last.standing.subject)
    stale = state.pulls and any(journal.vetoes.keys() & pull.edits for pull in own)
    idle = skipped_result(journal, last, project)
    return idle.model_copy(update={"delivery": offer(state, None, limits)}) if stale else idle


def _reserve(journal: Journal, runtime: Runtime, deliver: _Deliver | None, standing: Standing | None) -> int:
    """The delivery's first looks. For a noisy harness, also its further ones, as far as half of the budget goes."""
    if deliver is None:
        return 0
    edits = [journal.candidates[id] for id in standing.incumbent.edits] if standing else []
    first = delivery_rollouts(runtime.project, journal, edits)
    noisy = standing is not None and standing.deterministic is False and bool(edits)
    return max(first, int(min(planned_looks(first)[-1], runtime.meter.capacity() / 2))) if noisy else first


def _deliver(state: State, runtime: Runtime, ended: RunEnded, deliver: _Deliver) -> RunResult:
    """Deliver within what is left of the budget, and then end the run, so that a kill or an outage resumes here."""
    state.journal.add(Delivering(end=ended))
    try:
        delivery = deliver(state, None, runtime.meter.limits.after(ended.spend))
    except BudgetExhausted as exhausted:
        state.progress.warn(f"search.{exhausted} ran out during the delivery. `sgpo merge` or `sgpo pr` finishes it.")
        _record_end(state.journal, ended, "")
        return result_of(state.journal, ended, None)
    except (InputError, RepositoryError, ForgeError):
        require_space(runtime.supervisor.folder, state.repository.git_dir)
        _record_end(state.journal, ended, "")
        state.progress.warn(
            "The search is over and saved. To deliver it without another, use `sgpo merge` or `sgpo pr`."
        )
        raise
    return _end(state, runtime, ended, delivery)


def _end(state: State, runtime: Runtime, ended: RunEnded, delivery: Delivery | None) -> RunResult:
    """A proposer that never wrote anything must not pass for a search that found no gain."""
    result, failure = result_of(state.journal, ended, delivery), proposer_failure(state.journal, ended.run)
    if failure and not result.admitted:
        _record_end(state.journal, ended, "")
        if delivery and (where := delivery.commit or delivery.url):
            failure += f"\nThe edits of earlier runs were delivered all the same: {where}"
        raise OutageError(f"{failure}\nCheck the proposer, then run again.")
    if failure:
        state.progress.warn(f"{failure}\nThe gain comes from edits that sgpo made by itself.")
    reasons = {violation.kind for c in state.journal.candidates_of(ended.run) for violation in c.violations}
    if not result.valid and reasons - {"declined"}:
        state.progress.warn("Every candidate was refused before it could be scored. `sgpo log` says why.")
    if _fell_short(result, runtime):
        result = result.model_copy(update={"advice": advise(runtime.project, state.journal, ended)})
    left = state.repository.snapshot(delivery.commit) if delivery and delivery.commit else runtime.project.base
    _record_end(state.journal, ended, "" if ended.standing.migration else _inputs(runtime, left.tree))
    return result


def _fell_short(result: RunResult, runtime: Runtime) -> bool:
    if result.migration:
        return result.base_score - result.score > Objective.of(runtime.project.config).tolerated_loss(result.base_score)
    return not result.admitted and (not result.edits or result.rounds > 0)


def _record_end(journal: Journal, ended: RunEnded, inputs: str) -> None:
    """A run that did not do its job has no `inputs`, so that `--if-changed` does not skip the next."""
    journal.add(ended.model_copy(update={"inputs": inputs}))
    journal.write(f"End run {ended.run}: {ended.reason}")


def _inputs(runtime: Runtime, tree: str) -> str:
    project, keys = runtime.project, runtime.replayer.keys
    scoring = project.config.score.model_dump(exclude_defaults=True), runtime.grader.fingerprint
    aim = [project.config.search.objective] if project.config.search.unit else []
    return digest(keys.content(tree), keys.runner, scoring, [project.tasks.digest(split) for split in SPLITS], *aim)


@contextmanager
def _enough_budget(project: Project) -> Iterator[None]:
    """Rounds and the gate stop by themselves when the budget is gone. Before them, there is nothing to show for it."""
    try:
        yield
    except BudgetExhausted as exhausted:
        raise too_small(project, exhausted) from None
