"""A run: open or resume it, play its rounds, and deliver if asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields

from sgpo.budget import BudgetExhausted, Limits
from sgpo.delivery.gating import announce_power, default_split, gate_rollouts
from sgpo.delivery.merging import merge_into_main
from sgpo.delivery.offers import Delivery, delivery_rule
from sgpo.delivery.pulls import offer
from sgpo.delivery.reconciling import reconcile
from sgpo.digests import digest
from sgpo.errors import InputError, OutageError
from sgpo.forge.transport import ForgeError
from sgpo.history.journal import Journal
from sgpo.history.records import Frozen, RunEnded
from sgpo.history.views import Edit, edits_named
from sgpo.progress import Progress
from sgpo.project import Directory, Project
from sgpo.runtime import Runtime, running
from sgpo.search.context import Search
from sgpo.search.loop import play_rounds
from sgpo.search.opening import open_run, require_something_to_edit, too_small
from sgpo.search.proposers import Proposer
from sgpo.search.proposers.command import CommandProposer
from sgpo.search.proposers.model import ModelProposer
from sgpo.search.proposers.offline import OfflineProposer
from sgpo.state import State, holding
from sgpo.tasks import SPLITS
from sgpo_archive import RepositoryError

_PROPOSERS: dict[str, Callable[[Runtime], Proposer]] = {
    "model": ModelProposer,
    "offline": lambda runtime: OfflineProposer(runtime.project.config),
    "command": CommandProposer,
}
_Deliver = Callable[[State, None, Limits], Delivery]


class RunResult(Frozen):
    run: int
    base: str
    incumbent: str
    base_score: float
    score: float
    """The incumbent's validation score."""
    rounds: int = 0
    candidates: int = 0
    valid: int = 0
    admitted: int = 0
    edits: tuple[Edit, ...]
    """What the incumbent has that main lacked."""
    elites: tuple[str, ...]
    stopped: str
    skipped: bool = False
    """`if_changed` found nothing changed."""
    rollouts: int = 0
    """Of the search. The gate's are in `delivery`, as are its tokens and cost."""
    tokens: int = 0
    cost: float = 0
    seconds: float = 0
    delivery: Delivery | None = None


def optimize(
    directory: Directory = ".",
    *,
    rounds: int | None = None,
    seed: int | None = None,
    merge: bool = False,
    pr: bool = False,
    push: bool = False,
    if_changed: bool = False,
    progress: Progress | None = None,
) -> RunResult:
    """Search for a better harness, going on with an unfinished run if there is one. Deliver it with `merge` or `pr`."""
    if rounds is not None and rounds < 0:
        raise InputError(f"The number of rounds is {rounds}. It must be 0 or more.")
    if merge and pr:
        raise InputError("A run delivers by a merge or by a pull request. Give one of --merge and --pr.")
    deliver = merge_into_main if merge else offer if pr else None
    with holding(directory, "sgpo run", progress, push=push, pulls=pr) as state:
        project = state.project()
        require_something_to_edit(project, state.progress)
        reconcile(state, project.branch, project.base)
        limits = Limits(**{limit.name: getattr(project.config.search, limit.name) for limit in fields(Limits)})
        with _enough_budget(project), running(project, progress, limits) as runtime:
            last = state.journal.milestone
            if if_changed and isinstance(last, RunEnded) and last.inputs == _inputs(runtime, project.base.tree):
                state.publish()
                stale = any(
                    state.journal.vetoes.keys() & p.edits
                    for p in state.journal.open_pulls()
                    if p.subject == "incumbent"
                )
                idle = _idle(state.journal, last, project)
                return idle.model_copy(update={"delivery": offer(state, None, limits)}) if pr and stale else idle
            proposer = _PROPOSERS[project.config.proposer_kind](runtime)
            runtime.require_base_to_load()
            if delivery_rule(project) == "gain":
                announce_power(project, state.progress)
            if deliver:
                runtime.meter.reserved = gate_rollouts(project, default_split(delivery_rule(project)))
            search, planned = open_run(runtime, state.journal, proposer, rounds, seed)
            standing, stopped = play_rounds(search, planned)
            ended = RunEnded(run=search.run, reason=stopped, standing=standing, spend=runtime.meter.spend)
            delivery = _finish(state, search, ended, deliver)
    if failure := _proposer_failure(search):
        raise failure
    spend = ended.spend
    candidates = search.candidates()
    return RunResult(
        run=search.run,
        base=standing.base.commit,
        incumbent=standing.incumbent.commit,
        base_score=standing.base.score or 0,
        score=standing.incumbent.score or 0,
        rounds=len(search.rounds_played()),
        candidates=len(candidates),
        valid=sum(candidate.valid for candidate in candidates),
        admitted=sum(candidate.status == "admitted" for candidate in candidates),
        edits=edits_named(search.journal, standing.incumbent.edits),
        elites=tuple(standing.elites.branches()),
        stopped=stopped,
        rollouts=spend.rollouts,
        tokens=spend.tokens,
        cost=spend.cost,
        seconds=spend.seconds,
        delivery=delivery,
    )


def _finish(state: State, search: Search, ended: RunEnded, deliver: _Deliver | None) -> Delivery | None:
    """Deliver within what is left of the budget, and then end the run, so that a kill or an outage resumes here."""
    runtime, delivery, refusal = search.runtime, None, None
    try:
        if deliver:
            delivery = deliver(state, None, runtime.meter.limits.after(ended.spend))
    except BudgetExhausted as exhausted:
        state.progress.warn(f"search.{exhausted} ran out during the gate. `sgpo merge` or `sgpo pr` finishes it.")
    except (InputError, RepositoryError, ForgeError) as error:
        refusal = error
    left = state.repository.snapshot(delivery.commit) if delivery and delivery.commit else runtime.project.base
    # A run that did not do its job must not make `--if-changed` skip the next.
    inputs = "" if refusal or _proposer_failure(search) else _inputs(runtime, left.tree)
    state.journal.add(ended.model_copy(update={"inputs": inputs}))
    state.journal.write(f"End run {ended.run}: {ended.reason}")
    if refusal:
        raise refusal
    return delivery


def _inputs(runtime: Runtime, tree: str) -> str:
    project, keys = runtime.project, runtime.replayer.keys
    scoring = project.config.score.model_dump(exclude_defaults=True)
    return digest(keys.content(tree), keys.runner, scoring, [project.tasks.digest(split) for split in SPLITS])


def _idle(journal: Journal, last: RunEnded, project: Project) -> RunResult:
    standing = journal.standing or last.standing
    delivered = journal.delivered(standing.incumbent.edits, project.base.commit)
    return RunResult(
        run=last.run,
        base=project.base.commit,
        incumbent=standing.incumbent.commit,
        base_score=last.standing.base.score or 0,
        score=last.standing.incumbent.score or 0,
        edits=edits_named(journal, (id for id in standing.incumbent.edits if id not in delivered)),
        elites=tuple(standing.elites.branches()),
        stopped=f"the harness, the tasks and the fingerprint are as run {last.run} left them",
        skipped=True,
    )


@contextmanager
def _enough_budget(project: Project) -> Iterator[None]:
    """Rounds and the gate stop by themselves when the budget is gone. Before them, there is nothing to show for it."""
    try:
        yield
    except BudgetExhausted as exhausted:
        raise too_small(project, exhausted) from None


def _proposer_failure(search: Search) -> OutageError | None:
    """A proposer that never delivered must not pass for a search that found no gain."""
    candidates = search.candidates()
    asked = [candidate for candidate in candidates if candidate.author not in ("offline", "join")]
    if not asked or any(c.status != "unwritten" for c in asked) or any(c.status == "admitted" for c in candidates):
        return None
    return OutageError(
        f"Every proposal failed ({len(asked)} in all). The last: {asked[-1].violations[-1].message}\n"
        "Check the proposer, then run again."
    )
