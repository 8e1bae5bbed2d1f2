"""The merge gate: a paired replay of two commits, judged by the base's config, tasks and scorer."""

from __future__ import annotations

from statistics import fmean
from typing import Literal

from sgpo.delivery.statistics import FEWEST_GROUPS, detectable_gain
from sgpo.delivery.verdict import Rule, decide
from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.history.journal import Journal
from sgpo.history.records import Gated, GateResult, Requirement
from sgpo.progress import Progress
from sgpo.project import Directory, Project, Workspace
from sgpo.replay.checks import failed_checks
from sgpo.replay.replayer import make_plan
from sgpo.runtime import Runtime, running
from sgpo.scorebook import Scorebook, Scores
from sgpo.tasks import Split, Task, split_named
from sgpo.text import counted
from sgpo_archive import TIE, Snapshot, refs

_WORN = 10


def gate(
    base: str,
    head: str,
    directory: Directory = ".",
    *,
    split: str | None = None,
    require: Literal["gain", "no-regression"] = "gain",
    progress: Progress | None = None,
) -> GateResult:
    """Whether `head` may be merged over `base`. Asking again gives the same answer, and pays nothing."""
    if require not in ("gain", "no-regression"):
        raise InputError(f"{require!r} is not a requirement. Use gain or no-regression.")
    chosen = split_named(split) if split else default_split(require)
    workspace = Workspace.at(directory)
    repository = workspace.repository
    old, new = repository.snapshot(base), repository.snapshot(head)
    project = Project.at(workspace, old)
    refs.ensure_state_can_move(repository, [refs.LEDGER])
    journal = Journal(repository, project.config.git.state_remote)
    with running(project, progress) as runtime:
        result = run_gate(runtime, journal, new, chosen, require)
    journal.write(f"Gate {new.commit[:8]}: {result.verdict}")
    return result


def delivery_rule(project: Project) -> Requirement:
    return "admission" if project.config.search.preset == "paper" else "gain"


def default_split(require: Requirement) -> Split:
    return "test" if require == "gain" else "validation"


def gate_rollouts(project: Project, split: Split) -> int:
    """The most that a gate can cost."""
    return project.config.replay.repeats * (2 * len(project.tasks.split(split)) + len(_guards(project, split)))


def gate_power(project: Project) -> tuple[int, float | None]:
    """The number of test groups, and the gain that they can confirm. None if they are too few to confirm any."""
    config, groups = project.config, len({task.group for task in project.tasks.split("test")})
    return groups, detectable_gain(
        groups, config.replay.repeats, config.score.span
    ) if groups >= FEWEST_GROUPS else None


def announce_power(project: Project, progress: Progress) -> None:
    """Say what the test split can show, before anything is spent on it."""
    if delivery_rule(project) != "gain":
        return
    groups, gain = gate_power(project)
    if gain is None:
        progress.warn(
            f"The test split has {counted(groups, 'task group')}, and the gate cannot pass anything on fewer than "
            f"{FEWEST_GROUPS}. Add tasks to {project.tasks.file}."
        )
    else:
        progress.note(f"On {groups} test task groups the gate can be relied on to confirm a gain of about {gain:.2f}.")


def run_gate(
    runtime: Runtime, journal: Journal, head: Snapshot, split: Split, require: Requirement, *, verifying: bool = False
) -> GateResult:
    """Replay and decide, and add the records to the journal."""
    project, replayer, config = runtime.project, runtime.replayer, runtime.project.config
    base, tasks, scorebook = project.base, project.tasks.split(split), Scorebook(journal, replayer)
    tasks_key = project.tasks.digest(split)
    _require_like_exports(runtime, head)
    # Nothing that a person can vary without changing the change itself goes into the seeds.
    pair = digest(replayer.keys.content(base.tree), replayer.keys.content(head.tree), tasks_key)
    key = digest(pair, replayer.conditions(base.tree), config.replay.repeats)
    asked_before = any(gated.result.key == key for gated in journal.all(Gated))
    runtime.meter.payer = f"gate {key}" + (" again" if asked_before else "")

    plan = make_plan(tasks, config.replay.repeats, "gate", pair)
    if replayer.load_failure(base.tree) and replayer.load_failure(head.tree):
        runtime.require_base_to_load()  # A head may mend a broken base. If neither loads, the config is at fault.
    blockers = []
    if reason := replayer.load_failure(head.tree):
        blockers.append(f"the harness does not load: {reason}")
    else:
        blockers += [f"a check fails: {failure}" for failure in failed_checks(project, runtime.exports, head.tree)]
    guards, label = make_plan(_guards(project, split), config.replay.repeats, "gate", pair), f"gate on {split} tasks"
    scorebook.replay_together([(base, plan), (head, plan), (head, guards)], label)
    before, after = (scorebook.scores(side, plan, label) for side in (base, head))
    if scorebook.crash(base, plan) and (error := scorebook.crash(head, plan)):
        raise InputError(f"Both commits crash on every task, so there is nothing to compare. The first error: {error}")
    guarded = {**after, **(scorebook.scores(head, guards, label) if guards else {})}

    passing = config.score.passing - TIE
    if missed := [task.id for task in project.tasks.tasks if task.must_pass and min(guarded[task.id]) < passing]:
        blockers.append(f"{counted(len(missed), 'must_pass task')} failed: {', '.join(missed[:10])}")
    rule = Rule(require, config.search.epsilon, config.gate.margin, config.score.span)
    decision = decide(tasks, before, after, rule, blockers)
    uses = len({key, *(gated.result.key for gated in journal.all(Gated) if gated.tasks == tasks_key)})
    if split == "test" and uses >= _WORN:
        runtime.progress.warn(f"These test tasks have now judged {uses} changes and are wearing out. Add fresh ones.")
    spend = runtime.meter.spend
    result = GateResult(
        key=key,
        verdict=decision.verdict,
        reasons=decision.reasons,
        base=base.commit,
        head=head.commit,
        split=split,
        require=require,
        base_score=decision.base_score,
        head_score=decision.head_score,
        gain=decision.test.gain,
        interval=decision.test.interval,
        p_value=decision.test.p_gain,
        groups=decision.groups,
        tasks_needed=decision.tasks_needed,
        families=decision.families,
        fixed=_better(after, before),
        broken=_better(before, after),
        protected_changes=tuple(project.protected(base.tree, head.tree)),
        rollouts=spend.rollouts,
        tokens=spend.tokens,
        cost=spend.cost,
        uses=uses,
    )
    answers = {(gated.result.key, gated.result.require): gated.result.verdict for gated in journal.all(Gated)}
    if answers.get((key, require)) != result.verdict:
        journal.add(Gated(tasks=tasks_key, result=result, verifying=verifying))
    return result


def _require_like_exports(runtime: Runtime, head: Snapshot) -> None:
    """A shallow submodule may hold one side's commit alone, and the gate would compare its files with nothing."""
    before, after = (runtime.replayer.keys.gaps(side.tree) for side in (runtime.project.base, head))
    for one, other in ((before, after), (after, before)):
        if lopsided := sorted(set(one.filled) & set(other.empty)):
            raise InputError(
                f"The submodule {lopsided[0]} has the commit of only one side of the gate. Fetch the other into it."
            )
    for warning in dict.fromkeys((*before.warnings(), *after.warnings())):
        runtime.progress.warn(warning)


def _guards(project: Project, split: Split) -> list[Task]:
    return [task for task in project.tasks.tasks if task.must_pass and task.split != split]


def _better(scores: Scores, than: Scores) -> tuple[str, ...]:
    return tuple(task for task in scores if fmean(scores[task]) > fmean(than[task]) + TIE)
