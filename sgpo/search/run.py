"""A run: open or resume it, play its rounds, and deliver if asked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields

from sgpo.budget import BudgetExhausted, Limits, Spend
from sgpo.delivery.gating import announce_power, default_split, gate_rollouts
from sgpo.delivery.merging import Delivery, deliver, delivery_rule
from sgpo.errors import InputError, OutageError
from sgpo.history.journal import Journal
from sgpo.history.records import Frozen, RoundPlayed, RunEnded, RunStarted, Standing
from sgpo.history.views import Edit, edits_named
from sgpo.progress import Progress, RoundStatus
from sgpo.project import Directory, Project, Workspace
from sgpo.runtime import Runtime, running
from sgpo.search.context import Search, conditions_of
from sgpo.search.opening import open_standing, require_something_to_edit
from sgpo.search.proposers import Proposer
from sgpo.search.proposers.command import CommandProposer
from sgpo.search.proposers.model import ModelProposer
from sgpo.search.proposers.offline import OfflineProposer
from sgpo.search.round import Round
from sgpo.text import counted
from sgpo_archive import TIE, RepositoryError, locked, refs

_PROPOSERS: dict[str, Callable[[Runtime], Proposer]] = {
    "model": ModelProposer,
    "offline": lambda runtime: OfflineProposer(runtime.project.config),
    "command": CommandProposer,
}
_PATIENCE = 3
"""Rounds in a row with nothing to try, or nothing written, after which more are not paid for."""


class RunResult(Frozen):
    run: int
    base: str
    incumbent: str
    base_score: float
    score: float
    """The incumbent's validation score."""
    rounds: int
    candidates: int
    valid: int
    admitted: int
    edits: tuple[Edit, ...]
    """What the incumbent has that main lacked."""
    elites: tuple[str, ...]
    stopped: str
    rollouts: int
    """Of the search. The gate's are in `delivery`, as are its tokens and cost."""
    tokens: int
    cost: float
    seconds: float
    delivery: Delivery | None = None


def optimize(
    directory: Directory = ".",
    *,
    rounds: int | None = None,
    seed: int | None = None,
    merge: bool = False,
    progress: Progress | None = None,
) -> RunResult:
    """Search for a better harness, going on with an unfinished run if there is one. With `merge`, deliver it."""
    if rounds is not None and rounds < 0:
        raise InputError(f"The number of rounds is {rounds}. It must be 0 or more.")
    workspace, progress = Workspace.at(directory), progress or Progress()
    project = Project.on_main(workspace)
    refs.ensure_state_can_move(project.repository)
    require_something_to_edit(project, progress)
    limits = Limits(**{limit.name: getattr(project.config.search, limit.name) for limit in fields(Limits)})
    with locked(project.repository, "sgpo run"):
        journal = Journal(project.repository)
        with running(project, progress, limits) as runtime:
            proposer = _PROPOSERS[project.config.proposer_kind](runtime)
            runtime.require_base_to_load()
            if delivery_rule(project) == "gain":
                announce_power(project, progress)
            if merge:
                runtime.meter.reserved = gate_rollouts(project, default_split(delivery_rule(project)))
            search, planned = _open(runtime, journal, proposer, rounds, seed)
            standing, stopped = _play(search, planned)
            spend = runtime.meter.spend
        ended = RunEnded(run=search.run, reason=stopped, standing=standing, spend=spend)
        delivery = _finish(workspace, journal, ended, _left(limits, spend) if merge else None, progress)
    _require_a_proposal(search)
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
        edits=edits_named(journal, standing.incumbent.edits),
        elites=tuple(standing.elites.branches()),
        stopped=stopped,
        rollouts=spend.rollouts,
        tokens=spend.tokens,
        cost=spend.cost,
        seconds=spend.seconds,
        delivery=delivery,
    )


def _open(
    runtime: Runtime, journal: Journal, proposer: Proposer, rounds: int | None, seed: int | None
) -> tuple[Search, int]:
    """The run to work on, which is in the ledger when this returns, and how many rounds it has in all."""
    project, config = runtime.project, runtime.project.config.search
    if (started := journal.unfinished) and (last := journal.milestone):
        same = (last.standing.base.commit, last.standing.conditions) == (project.base.commit, conditions_of(runtime))
        if same and seed in (None, started.seed):
            search = Search(runtime, journal, proposer, started.run, started.seed)
            runtime.meter.resume(last.spend)
            runtime.progress.note(f"Resuming run {started.run} after {counted(len(search.rounds_played()), 'round')}.")
            return search, started.rounds if rounds is None else rounds
        reason = "main, the tasks, the config or the seed changed before it was resumed"
        journal.add(RunEnded(run=started.run, reason=reason, standing=last.standing, spend=last.spend))
    number = len(journal.all(RunStarted)) + 1
    search = Search(runtime, journal, proposer, number, config.seed if seed is None else seed)
    runtime.meter.payer = f"run {number}"
    try:
        standing, dropped = open_standing(search)
    except BudgetExhausted as exhausted:
        raise _too_small(project, exhausted) from None
    planned, kind = config.rounds if rounds is None else rounds, project.config.proposer_kind
    journal.add(
        RunStarted(
            run=number,
            seed=search.seed,
            rounds=planned,
            proposer=kind,
            standing=standing,
            dropped=dropped,
            spend=runtime.meter.spend,
        )
    )
    journal.write(f"Start run {number}")
    runtime.progress.note(
        f"Run {number}: up to {counted(planned, 'round')} with the {kind} proposer. "
        f"{project.branch} scores {standing.base.score:.3f} on the validation tasks."
    )
    return search, planned


def _play(search: Search, planned: int) -> tuple[Standing, str]:
    """Play rounds until there is a reason to stop, and return where the search stands and that reason."""
    journal, meter = search.journal, search.runtime.meter
    assert journal.standing is not None
    standing = journal.standing
    try:
        while len(search.rounds_played()) < planned:
            number = len(journal.all(RoundPlayed)) + 1
            meter.payer = f"round {number}"
            standing = search.marked(standing)
            if reason := _futile(search, standing):
                return standing, reason
            round = Round(search, number, standing)
            played, candidates = round.play()
            if candidates or not round.exhausted:
                standing = played.standing
                journal.add(*candidates, played)
                journal.write(f"Round {number}: " + (f"admit {played.admitted}" if played.admitted else "no admission"))
                _report(search, played, planned)
            if round.exhausted:
                raise round.exhausted
    except BudgetExhausted as exhausted:
        if all(candidate.status == "unscored" for candidate in search.candidates()):
            search.runtime.progress.warn(str(_too_small(search.runtime.project, exhausted)))
        return standing, f"search.{exhausted} leaves no room for more"
    return standing, "all rounds were played"


def _futile(search: Search, standing: Standing) -> str | None:
    if (standing.incumbent.score or 0) + search.config.epsilon + TIE >= search.runtime.project.config.score.highest:
        return "the validation score is within epsilon of the top of its range"
    recent = {played.round for played in search.rounds_played()[-_PATIENCE:]}
    statuses = {candidate.status for candidate in search.candidates() if candidate.round in recent}
    if len(recent) == _PATIENCE and statuses <= {"unwritten"}:
        return "the proposer keeps failing" if statuses else "the proposer has nothing left to try"
    return None


def _report(search: Search, played: RoundPlayed, planned: int) -> None:
    done, meter = len(search.rounds_played()), search.runtime.meter
    status = RoundStatus(
        round=done,
        rounds=planned,
        base_score=played.standing.base.score or 0,
        score=played.standing.incumbent.score or 0,
        spend=played.spend,
        seconds_left=max(0, min(played.spend.seconds / done * (planned - done), meter.seconds_left())),
        level=played.level,
        parent=played.parent,
        candidates=tuple(candidate for candidate in search.candidates() if candidate.round == played.round),
    )
    search.runtime.progress.round_finished(status)


def _finish(
    workspace: Workspace, journal: Journal, ended: RunEnded, left: Limits | None, progress: Progress
) -> Delivery | None:
    """Deliver within what is `left` of the budget, if asked, and only then end the run, so that a kill resumes here."""
    delivery, refusal = None, None
    try:
        if left is not None:
            delivery = deliver(Project.on_main(workspace), journal, None, left, progress)
    except BudgetExhausted as exhausted:
        progress.warn(f"search.{exhausted} ran out during the gate, so nothing was merged. `sgpo merge` finishes it.")
    except (InputError, RepositoryError) as error:
        refusal = error
    journal.add(ended)
    journal.write(f"End run {ended.run}: {ended.reason}")
    if refusal:
        raise refusal
    return delivery


def _left(limits: Limits, spend: Spend) -> Limits:
    return Limits(
        max_rollouts=limits.max_rollouts and limits.max_rollouts - spend.rollouts,
        max_tokens=limits.max_tokens and limits.max_tokens - spend.tokens,
        max_cost=limits.max_cost and limits.max_cost - spend.cost,
        max_minutes=limits.max_minutes and limits.max_minutes - spend.seconds / 60,
    )


def _too_small(project: Project, exhausted: BudgetExhausted) -> InputError:
    return project.source.error(f"search.{exhausted} runs out before one proposal is scored. Raise it.")


def _require_a_proposal(search: Search) -> None:
    """A proposer that never delivered must not pass for a search that found no gain."""
    candidates = search.candidates()
    asked = [candidate for candidate in candidates if candidate.author != "offline"]
    if asked and all(c.status == "unwritten" for c in asked) and all(c.status != "admitted" for c in candidates):
        raise OutageError(
            f"Every proposal failed ({len(asked)} in all). The last: {asked[-1].violations[-1].message}\n"
            "Check the proposer, then run again."
        )
