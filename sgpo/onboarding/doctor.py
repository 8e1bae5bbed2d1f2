"""Trying everything that a run needs, and estimating what the run will cost."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import BaseModel

from sgpo.budget import BudgetExhausted, Limits
from sgpo.delivery.gating import gate_power
from sgpo.delivery.offers import delivery_rollouts
from sgpo.errors import SgpoError
from sgpo.ledger.journal import Journal
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Frozen
from sgpo.model.replies import UnusableReply
from sgpo.model.thinking import without_thinking
from sgpo.onboarding.prompt_check import PromptUse, UnlistedPrompt, check_prompts
from sgpo.onboarding.rollout_check import check_repeat, describe_crashes, replay_in_turn, varied_tasks
from sgpo.onboarding.scorer_check import check_scorer
from sgpo.project.project import Directory, Project, Workspace
from sgpo.project.tasks import SPLITS
from sgpo.replay.agents.calling import CodingAgent
from sgpo.replay.checks import failed_checks
from sgpo.replay.replayer import make_plan
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agents_in
from sgpo.runtime import Runtime, running
from sgpo.scoring.kinds import read_options
from sgpo.search.opening import require_something_to_edit
from sgpo.text import as_text, counted, one_line
from sgpo_archive import refs


class Trial(Frozen):
    name: str
    ok: bool
    detail: str


class Estimate(Frozen):
    """For a run with an admission in every round, from a few rollouts. The proposer's share is not in it."""

    rounds: int
    rollouts: int
    gate_rollouts: int
    tokens: int | None
    cost: float | None
    minutes: float
    detectable_gain: float | None
    """The smallest gain that the gate confirms four times in five. None if it has too few tasks to confirm any."""


class DoctorResult(Frozen):
    ok: bool
    status: int
    """The exit status: 1 if a trial failed, 2 for bad input, 3 for an outage."""
    checks: tuple[Trial, ...]
    estimate: Estimate | None = None
    prompts: tuple[PromptUse, ...] = ()
    unlisted: tuple[UnlistedPrompt, ...] = ()
    """Prompts that were sent, and that `inspect` does not list."""


class _Greeting(BaseModel):
    word: str


def doctor(directory: Directory = ".", *, progress: Progress | None = None) -> DoctorResult:
    """Costs two rollouts on each of a few tasks, and a few calls of the judge and the model. It moves no branch."""
    progress = progress or Progress()
    project = Project.on_main(Workspace.at(directory))
    read_options(project.source)
    refs.ensure_state_can_move(project.repository)
    journal = Journal(project.repository, project.config.git.state_remote)
    project = replace(project, edited_prompts=lambda: journal.edited_prompts)
    graph = project.graph(project.base.tree)
    # Where nothing was found and the config is not to blame, the rollouts may show what to declare.
    if graph.agents or graph.skipped or project.config.harness.paths:
        require_something_to_edit(project, progress)
    trials, estimate, status = list(_read(project)), None, 0
    limits = Limits(max_tokens=project.config.search.max_tokens, max_cost=project.config.search.max_cost)
    name, found = "scorer", None
    try:
        with running(project, progress, limits) as runtime:
            name = "rollout"
            runtime.require_base_to_load()
            # A seed of the moment, because an answer from the cache would prove nothing about the endpoint today.
            plan = make_plan(varied_tasks(project.tasks), 1, "doctor", time.time())
            first = replay_in_turn(runtime, plan)
            trials.append(_first_pass(project, first))
            estimate = _estimate(runtime, journal, len(first))
            if trials[-1].ok:
                found = check_prompts(project, first)
                trials.append(Trial(name="prompts", ok=found.ok, detail=found.detail))
            # A coding agent starts afresh each time, so a second pass would only cost.
            if trials[-1].name == "prompts" and not project.config.replay.cli:
                name = "repeat"
                ok, detail = check_repeat(runtime, first)
                trials.append(Trial(name=name, ok=ok, detail=detail))
            name = "scorer"
            ok, detail = check_scorer(runtime, first)
            trials.append(Trial(name=name, ok=ok, detail=detail))
            if commands := project.config.checks.commands:
                failures = failed_checks(project, runtime.exports, project.base.tree)
                detail = " ".join(failures) or f"{counted(len(commands), 'command')} passed"
                trials.append(Trial(name="checks", ok=not failures, detail=detail))
            name = "proposer"
            trials.append(_greet(runtime))
    except SgpoError as error:
        trials.append(Trial(name=name, ok=False, detail=str(error)))
        status = error.status
    except BudgetExhausted as limit:
        detail = f"search.{limit} does not even cover this trial, and a run takes far more. Raise it."
        trials.append(Trial(name=name, ok=False, detail=detail))
    ok = all(trial.ok for trial in trials)
    result = DoctorResult(ok=ok, status=status or int(not ok), checks=tuple(trials), estimate=estimate)
    return result.model_copy(update={"prompts": found.prompts, "unlisted": found.unlisted}) if found else result


def _read(project: Project) -> Iterator[Trial]:
    yield Trial(name="config", ok=True, detail=f"{project.source.path}, for the branch {project.branch}")
    sizes = ", ".join(f"{len(project.tasks.split(split))} {split}" for split in SPLITS)
    lines = [f"{project.tasks.file}: {sizes}", *project.tasks.notes]
    lines += [f"Worked examples will not be tried, because {project.withheld}"] if project.withheld else []
    yield Trial(name="tasks", ok=True, detail="\n".join(lines))
    graph = project.graph(project.base.tree)
    editable = sum(agent.editable for agent in graph.agents)
    faults = f", {counted(len(graph.faults), 'contract fault')} (see `sgpo inspect`)" if graph.faults else ""
    yield Trial(name="harness", ok=True, detail=f"{counted(len(graph.agents), 'agent')}, {editable} editable{faults}")


def _first_pass(project: Project, rollouts: Sequence[Rollout]) -> Trial:
    if crashes := describe_crashes(rollouts):
        return Trial(name="rollout", ok=False, detail=crashes)
    rollout = rollouts[0]
    acted = agents_in(rollout.trace, project.graph(project.base.tree))
    output = one_line(as_text(without_thinking(rollout.outcome.answer.output)), 80)
    trace = f"the trace shows {', '.join(acted)}" if acted else "there is no trace of the agents"
    detail = f"task {rollout.task.id!r} gave {output!r} and scored {rollout.grade.score:g}; {trace}"
    return Trial(name="rollout", ok=True, detail=detail)


def _estimate(runtime: Runtime, journal: Journal, tried: int) -> Estimate:
    project, spend = runtime.project, runtime.meter.spend
    replay, search = project.config.replay, project.config.search
    validation = len(project.tasks.split("validation")) * replay.repeats
    optimization = min(len(project.tasks.split("optimization")), search.diagnosis_tasks)
    rollouts = validation + search.rounds * (optimization + validation * (search.proposals + search.rescore))
    gate = delivery_rollouts(project, journal, [])
    rollouts = max(0, min(rollouts, search.max_rollouts - gate)) if search.max_rollouts else rollouts
    return Estimate(
        rounds=search.rounds,
        rollouts=rollouts,
        gate_rollouts=gate,
        tokens=round(spend.tokens / tried * (rollouts + gate)) or None,
        cost=spend.cost / tried * (rollouts + gate) or None,
        minutes=spend.replay_seconds / tried * (rollouts + gate) / replay.concurrency / 60,
        detectable_gain=gate_power(project)[1],
    )


def _greet(runtime: Runtime) -> Trial:
    config = runtime.project.config
    if cli := config.proposer.cli:
        CodingAgent(
            runtime.exports, "proposer", cli, config.proposer.cli_args, config.proposer.timeout
        ).require_program()
        return Trial(name="proposer", ok=True, detail=f"{cli} is on PATH, and was not run")
    if config.proposer_kind != "model":
        limits = "it needs no model, and makes only edits without new prose"
        detail = f"offline: {limits}" if config.proposer_kind == "offline" else f"`{config.proposer.command}`, not run"
        return Trial(name="proposer", ok=True, detail=detail)
    name, asker = runtime.model().config.name, runtime.asker()
    try:
        asker.ask(lambda room: 'Reply with a JSON object whose key "word" holds a greeting.', _Greeting, time.time())
    except UnusableReply as error:
        return Trial(name="proposer", ok=False, detail=f"the reply of {name} is unusable: {error}")
    return Trial(name="proposer", ok=True, detail=f"the model {name} answers in JSON")
