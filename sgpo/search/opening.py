"""Before the first round: is there anything to do, and where does the search stand on today's main?"""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime

from sgpo.budget import BudgetExhausted
from sgpo.delivery.savings import unmeasured
from sgpo.errors import InputError
from sgpo.ledger.amounts import amount
from sgpo.ledger.attempt import RESUMABLE_SECONDS, Attempt
from sgpo.ledger.journal import Journal
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Migration, Record, RunEnded, RunStarted, Standing, Version
from sgpo.ledger.standing.carrying import rebase_standing
from sgpo.project.project import Project
from sgpo.project.snapshots import require_named_objects
from sgpo.replay.checks import failed_checks
from sgpo.runtime import Runtime
from sgpo.scoring.identity import scorer_name
from sgpo.search.context import Search, conditions_of
from sgpo.search.crashes import require_main_to_run
from sgpo.search.diagnose.batches import first_batch
from sgpo.search.drift import renew_era, still_as_recorded
from sgpo.search.evaluate import determinism
from sgpo.search.interruptions import spend_to_resume_from
from sgpo.search.migration import on_new_model
from sgpo.search.propose.permissions import enabled
from sgpo.text import counted, listed
from sgpo_archive import TIE, refit, refs
from sgpo_compiler import feasible, suggest


def why_nothing_to_edit(project: Project) -> str:
    """Empty if some edit is possible."""
    graph = project.graph(project.base.tree)
    if not graph.agents:
        return (
            f"no agents were found in {', '.join(project.config.harness.paths) or 'the repository'} on "
            f"{project.branch}. Commit them, and check harness.paths with `sgpo inspect`."
        )
    if any(enabled(request, project.config.search) for request in feasible(graph)):
        return ""
    reasons = "; ".join(f"{agent.id}: {agent.reason}" for agent in graph.agents[:5] if agent.reason)
    return (
        f"no edit is possible ({reasons or 'none of search.operations applies to this harness'}). "
        "See `sgpo inspect`, harness.protected and search.operations."
    )


def require_something_to_edit(project: Project, progress: Progress, *, optional: bool = False) -> None:
    graph, config = project.graph(project.base.tree), project.config.search
    require_named_objects(project.source, graph)
    for skipped in graph.skipped:
        progress.warn(f"Skipped {skipped.file}: {skipped.reason}")
    if (why := why_nothing_to_edit(project)) and not optional:
        raise project.source.error(why)
    known = [agent.id for agent in graph.agents]
    if config.designated and config.designated not in known:
        raise project.source.error(
            f"search.designated is {config.designated!r}, which is no agent. {suggest(config.designated, known)}"
        )
    if refs.current_branch(project.repository) == project.branch:
        read_from_disk = {project.source.path, project.tasks.file}
        if dirty := [path for path in project.repository.uncommitted_paths() if path not in read_from_disk]:
            progress.note(f"Uncommitted changes to {listed(dirty, 3)} are left alone and not replayed.")


def open_run(
    runtime: Runtime, journal: Journal, rounds: int | None, seed: int | None, migration: Migration | None
) -> tuple[Search, int]:
    """The run to work on, which is in the ledger when this returns, and how many rounds it has in all."""
    project, config = runtime.project, runtime.project.config.search
    runtime.replayer.era = journal.era
    main = Version(commit=project.base.commit, tree=project.base.tree)
    fresh = Standing(
        base=main, conditions=conditions_of(runtime), incumbent=main, objective=config.objective, migration=migration
    )
    if (started := journal.unfinished) and (last := journal.milestone):
        same = _terms(last.standing) == _terms(fresh)
        search = Search(runtime, journal, started.run, started.seed)
        if same and seed in (None, started.seed) and (_is_recent(last) or still_as_recorded(search, last.standing)):
            runtime.meter.resume(spend_to_resume_from(search, last.spend))
            runtime.progress.note(f"Resuming run {started.run} after {counted(len(search.rounds_played()), 'round')}.")
            return search, started.rounds if rounds is None else rounds
        if last.standing.goal != fresh.goal:
            runtime.progress.note(
                f"Run {started.run} had another goal, and ends here. `{last.standing.command}` takes that up."
            )
        reason = "main, its scores, the tasks, the config, the objective or the seed changed before it was resumed"
        journal.add(RunEnded(run=started.run, reason=reason, standing=last.standing, spend=last.spend))
    number = len(journal.all(RunStarted)) + 1
    search = Search(runtime, journal, number, config.seed if seed is None else seed)
    runtime.meter.payer = f"run {number}"
    attempt = Attempt(project.repository.local_dir, "search")
    standing, dropped, drifted = _open_standing(search, fresh, attempt)
    planned, kind = config.rounds if rounds is None else rounds, project.config.proposer_kind
    journal.add(
        RunStarted(
            run=number,
            seed=search.seed,
            rounds=planned,
            proposer=kind,
            standing=standing,
            dropped=dropped,
            tasks=project.tasks.digest("validation"),
            scorer=scorer_name(project),
            drifted=drifted,
            spend=runtime.meter.spend,
        )
    )
    journal.write(f"Start run {number}")
    attempt.finish()
    runtime.progress.note(
        f"Run {number}: up to {counted(planned, 'round')} with the {kind} proposer. "
        f"{project.branch} scores {standing.base.score:.3f} on the validation tasks{_aim(search, standing)}."
    )
    if project.withheld and project.config.tasks.quote is None and planned and not config.unit:
        runtime.progress.warn(
            "No commit will quote a task, so worked examples, often the largest gain, are not tried, and the "
            f"ledger keeps no diagnosis.\nThat is because {project.withheld}"
        )
    return search, planned


def too_small(project: Project, exhausted: BudgetExhausted) -> InputError:
    return project.source.error(f"search.{exhausted} runs out before one proposal is scored. Raise it.")


def _terms(standing: Standing) -> tuple[object, ...]:
    return standing.base.commit, standing.conditions, standing.goal


def _aim(search: Search, standing: Standing) -> str:
    if migration := standing.migration:
        return f", and {migration.score:.3f} on {migration.new}"
    if unit := search.config.unit:
        margin = search.objective.margin(standing.base.score or 0)
        return f", at {amount(standing.base.usage, unit)} a rollout. A saving must rule out a loss of {margin:.3g}"
    return ""


def _is_recent(record: Record) -> bool:
    return (datetime.now(UTC) - datetime.fromisoformat(record.time)).total_seconds() < RESUMABLE_SECONDS


def _open_standing(search: Search, fresh: Standing, attempt: Attempt) -> tuple[Standing, tuple[str, ...], bool]:
    """The standing to start from, with main and the incumbent scored; the dropped edits; and whether main drifted."""
    runtime, project = search.runtime, search.runtime.project
    if failures := failed_checks(project, runtime.exports, project.base.tree):
        raise project.source.error(
            f"a check already fails on {project.branch}, so every candidate would fail it: {failures[0]}\n"
            "Mend it, or take it out of checks.commands."
        )
    _note_other_incumbent(search, fresh)
    earlier = search.journal.standings.get(fresh.goal, fresh)
    standing, dropped = rebase_standing(search.journal, earlier, project.base, runtime.progress, project.protected)
    drifted = renew_era(search, standing, attempt)
    standing, conditions = standing.model_copy(update={"era": runtime.replayer.era}), conditions_of(runtime)
    elites = refit(standing.elites, policy=search.config.archive, size=search.config.slots)
    if standing.conditions != conditions:
        for slot, elite in elites.slots.items():
            elites = elites.with_slot(slot, replace(elite, score=None))
    standing = _probed(search, standing, stale=standing.conditions != conditions)
    _require_room(search, standing)
    base = search.measured(fresh.base, standing, project.branch)
    require_main_to_run(search, standing)
    if search.config.unit and not getattr(base.usage, search.config.unit):
        raise project.source.error(unmeasured(search.objective))
    standing = standing.model_copy(update={"base": base, "conditions": conditions, "elites": elites})
    standing = search.marked(on_new_model(search, standing, fresh.migration) if fresh.migration else standing)
    if earlier.conditions != conditions and standing.incumbent.edits and _no_better(search, standing):
        runtime.progress.note(f"The incumbent no longer beats {project.branch}, so the search starts from there.")
        standing = standing.model_copy(update={"incumbent": base})
    return standing, dropped, drifted


def _probed(search: Search, standing: Standing, *, stale: bool) -> Standing:
    """Knowing whether the harness is deterministic. With one repeat, that saves nothing before an admission."""
    if stale or not search.config.detect_determinism:
        standing = standing.model_copy(update={"deterministic": None})
    repeated = search.runtime.project.config.replay.repeats > 1
    if not (search.config.detect_determinism and repeated and standing.deterministic is None):
        return standing
    tasks = len(search.runtime.project.tasks.split("validation"))
    _require_room(search, standing.model_copy(update={"deterministic": True}), min(tasks, determinism.FIRST_PROBE))
    steady = determinism.repeats_itself(search, standing, standing.incumbent.snapshot)
    if steady:
        search.runtime.progress.note("The harness gave the same answers on other seeds, so tasks are not repeated.")
    return standing.model_copy(update={"deterministic": steady})


def _note_other_incumbent(search: Search, fresh: Standing) -> None:
    journal, other = search.journal, search.journal.standing
    edits = other.incumbent.edits if other and other.goal != fresh.goal else ()
    if edits and edits[-1] not in journal.settled(edits, fresh.base.commit):
        search.runtime.progress.note(
            "The last search had another goal. Its edits are kept for the next such run, and "
            f"`sgpo merge {edits[-1]}` delivers them."
        )


def _no_better(search: Search, standing: Standing) -> bool:
    """Whether the incumbent has lost its lead over main. That of a migration needs none."""
    score, main = standing.incumbent.score or 0, standing.base.score or 0
    if search.config.unit:
        return score < main - search.objective.margin(main) - TIE
    return score <= main + TIE and not standing.migration


def _require_room(search: Search, standing: Standing, extra: int = 0) -> None:
    """Refuse a budget that cannot pay for a single proposal, before the validation tasks are paid for."""
    runtime, limit = search.runtime, search.config.max_rollouts
    if limit is None:
        return
    plan, incumbent = search.validation_plan(standing), standing.incumbent.snapshot
    scored = {snapshot.tree: snapshot for snapshot in (runtime.project.base, incumbent)}
    needed = sum(search.scorebook.unpaid(snapshot, plan) for snapshot in scored.values()) + len(plan)
    needed += (
        runtime.replayer.unpaid(incumbent.tree, first_batch(search, standing.incumbent))
        + runtime.meter.spend.rollouts
        + extra
    )
    if needed + runtime.meter.reserved > limit:
        gate = f", and the delivery {runtime.meter.reserved} more" if runtime.meter.reserved else ""
        raise runtime.project.source.error(
            f"search.max_rollouts is {limit}, and getting to one scored proposal takes {needed} rollouts{gate}. "
            f"Raise it to at least {needed + runtime.meter.reserved}, or lower replay.repeats."
        )
