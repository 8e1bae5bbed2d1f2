"""The merge gate: a paired replay of two commits, judged by the base's config, tasks and scorer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from sgpo.delivery import wear
from sgpo.delivery.asking import Asking, Question, other_must_pass
from sgpo.delivery.comparing import in_era, rule_of
from sgpo.delivery.looks import planned_looks
from sgpo.delivery.savings import too_few_tasks
from sgpo.delivery.spending import limits_of, within_budget
from sgpo.delivery.statistics import ALPHA, FEWEST_GROUPS, FIRST_LEVEL, detectable_gain
from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.ledger.journal import Journal
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Gated, GateResult, Requirement
from sgpo.project.project import Directory, Project, Workspace
from sgpo.project.tasks import Split, split_named
from sgpo.runtime import Runtime, running
from sgpo.scoring.objective import Objective
from sgpo.text import counted
from sgpo_archive import Snapshot, refs

EFFECT_LEVEL = 0.2
"""How often a change that does nothing may seem to help on the validation tasks."""
_WORN_USES, _WORN_REFUSALS = 10, 3


def gate(
    base: str,
    head: str,
    directory: Directory = ".",
    *,
    split: str | None = None,
    require: Literal["gain", "no-regression"] = "gain",
    objective: str | None = None,
    progress: Progress | None = None,
) -> GateResult:
    """Whether `head` may be merged over `base`. Asking again gives the same answer, and pays nothing."""
    check_requirement(require)
    chosen = split_named(split) if split else default_split(require)
    workspace = Workspace.at(directory)
    repository = workspace.repository
    old, new = repository.snapshot(base), repository.snapshot(head)
    project = Project.at(workspace, old).aiming_at(objective if require == "gain" else "score")
    refs.ensure_state_can_move(repository, [refs.LEDGER])
    journal = Journal(repository, project.config.git.state_remote, workspace.secrets().hide)
    with within_budget(project, "the gate"), running(project, progress, limits_of(project)) as runtime:
        gated = run_gate(runtime, journal, Question(new, chosen, require))
    record(journal, gated)
    journal.write(f"Gate {new.commit[:8]}: {gated.result.verdict}")
    return gated.result


def check_requirement(require: str) -> None:
    if require not in ("gain", "no-regression"):
        raise InputError(f"{require!r} is not a requirement. Use gain or no-regression.")


def delivery_rule(project: Project, require: str = "gain") -> Requirement:
    search = project.config.search
    if require == "no-regression":
        return "no-regression"
    return "admission" if search.preset == "paper" and not search.unit else "gain"


def delivery_split(rule: Requirement) -> Split:
    """A search was tuned on the validation tasks, so what it found is judged on others."""
    return "validation" if rule == "admission" else "test"


def default_split(require: Requirement) -> Split:
    return "test" if require == "gain" else "validation"


def gate_rollouts(project: Project, split: Split) -> int:
    """What a gate's first look costs. Further looks are taken only as far as the budget goes."""
    return project.config.replay.repeats * (2 * len(project.tasks.split(split)) + len(other_must_pass(project, split)))


def gate_power(project: Project, level: float = FIRST_LEVEL) -> tuple[int, float | None]:
    """The number of test groups, and the gain that they can confirm. None if they are too few to confirm any."""
    config, groups = project.config, len({task.group for task in project.tasks.split("test")})
    most = planned_looks(config.replay.repeats)[-1]
    enough = groups >= wear.fewest_groups(level)
    return groups, detectable_gain(groups, most, config.score.span, level) if enough else None


def announce_power(project: Project, journal: Journal, progress: Progress) -> None:
    """Say what the test split can show, before anything is spent on it."""
    if delivery_rule(project) != "gain":
        return
    saves = bool(project.config.search.unit)
    if saves and (why := too_few_tasks(len({t.group for t in project.tasks.tasks}), Objective.of(project.config))):
        progress.warn(f"No saving can be merged: {why}.")
    refusals = wear.refusals(journal.records, wear.sample_of(project.tasks.split("test")))
    groups, gain = gate_power(project, wear.level_after(refusals))
    if groups < FEWEST_GROUPS:
        progress.warn(
            f"The test split has {counted(groups, 'task group')}, and the gate cannot pass anything on fewer than "
            f"{FEWEST_GROUPS}. Add tasks to {project.tasks.file}."
        )
    elif gain is None or refusals >= _WORN_REFUSALS:
        progress.warn(_fresh_tasks_needed(project, refusals))
    elif not saves:
        progress.note(f"On {groups} test task groups the gate can be relied on to confirm a gain of about {gain:.2f}.")


def question_key(runtime: Runtime, question: Question, splits: Sequence[Split] = ()) -> str:
    """The same whenever the same question is asked. Nothing that a person can vary at no cost is part of it."""
    project, replayer = runtime.project, runtime.replayer
    with in_era(runtime, ""):
        sides = [replayer.conditions(side.tree) for side in (project.base, question.head)]
    tasks = [project.tasks.digest(split) for split in splits or [question.split]]
    search = project.config.search
    saving = (search.objective, project.config.gate.margin) if search.unit and question.require == "gain" else ()
    return digest(sides, tasks, project.config.replay.repeats, question.require, question.purpose, *saving)


def run_gate(runtime: Runtime, journal: Journal, question: Question, attempt: str | None = None) -> Gated:
    """Replay and decide. A recorded no stands; with an `attempt`, a yes must rest on that attempt's own rollouts."""
    project, head = runtime.project, question.head
    _require_like_exports(runtime, head)
    key, sample = question_key(runtime, question), wear.sample_of(project.tasks.split(question.split))
    asked = [gated for gated in journal.current_gates() if gated.result.key == key and gated.looks]
    earlier = asked[-1] if asked and question.purpose != "verify" else None
    spending = question.purpose == "gate" and question.require == "gain"
    refusals = wear.refusals(journal.records, sample) if spending else 0
    runtime.meter.payer = f"gate {key}" + (" again" if earlier else "")
    asking = Asking(runtime, journal, question, key, sample)

    rule, looks = rule_of(project, question.require), planned_looks(project.config.replay.repeats)
    if question.purpose == "confirm":
        weaker = replace(rule, require="effect", level=EFFECT_LEVEL)
        rule = weaker if question.require == "gain" else replace(rule, margin=None)
        looks = validation_looks(project, journal)
    elif question.purpose == "verify":
        rule = replace(rule, level=ALPHA)
    else:
        rule = replace(rule, level=wear.level_after(refusals))
    gated = None
    if earlier:
        rule = replace(rule, level=earlier.level, passed_above=earlier.passed_above)
        gated = asking.ask(rule, earlier.looks, earlier.era)
        rule = replace(rule, passed_above=gated.result.interval[0])
    if gated is None or (attempt and gated.era != attempt and gated.result.verdict == "pass"):
        gated = asking.ask(rule, looks, attempt or journal.era)
    if question.split == "test" and spending:
        _warn_of_wear(runtime, gated, wear.refusals([*journal.records, gated], sample))
    return gated


def validation_looks(project: Project, journal: Journal) -> tuple[int, ...]:
    """Of a harness that the search found deterministic, one rollout of each task will mostly do."""
    repeats = project.config.replay.repeats
    return (1, 2, 4 * repeats) if journal.standing and journal.standing.deterministic else planned_looks(repeats)


def record(journal: Journal, gated: Gated) -> None:
    """Add a gate to the journal, unless its last record of that question says the same."""

    def gist(one: Gated) -> tuple[object, ...]:
        return one.result.verdict, one.era, one.offer

    same = [other for other in journal.current_gates() if other.result.key == gated.result.key]
    if not same or gist(same[-1]) != gist(gated):
        journal.add(gated)


def _warn_of_wear(runtime: Runtime, gated: Gated, refusals: int) -> None:
    project, uses = runtime.project, gated.result.uses
    if gated.spent and (refusals >= _WORN_REFUSALS or gate_power(project, wear.level_after(refusals))[1] is None):
        runtime.progress.warn(_fresh_tasks_needed(project, refusals))
    elif uses >= _WORN_USES:
        runtime.progress.warn(f"These test tasks have now judged {uses} changes and are wearing out. Add fresh ones.")


def _fresh_tasks_needed(project: Project, refusals: int) -> str:
    gain = gate_power(project, wear.level_after(refusals))[1]
    left = "no gain" if gain is None else f"only a gain of about {gain:.2f}"
    return (
        f"Fresh test tasks are needed: these have turned away {counted(refusals, 'change')} since the last delivery, "
        f"and can now confirm {left}. Renew at least half of them in {project.tasks.file}."
    )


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
