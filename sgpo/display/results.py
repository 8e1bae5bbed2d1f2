"""What the commands that do something print when they are done."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sgpo.budget import Spend
from sgpo.display.writing import STYLES, diff, duration, say, spending, table
from sgpo.ledger.amounts import migration_table, steady_units, usage_change, usage_table
from sgpo.text import counted, listed, score, signed

if TYPE_CHECKING:
    from sgpo import CheckResult, Delivery, EditResult, GateResult, RunResult
    from sgpo.ledger.records import FamilyResult, Migration
    from sgpo.onboarding.demo import DemoResult
    from sgpo.search.advice import Advice
    from sgpo_compiler import Passage, Violation


def run(result: RunResult) -> None:
    if result.skipped:
        say(f"There was no search: {result.stopped}.")
        if result.delivery:
            delivery(result.delivery)
        return
    spent = spending(Spend(rollouts=result.rollouts, tokens=result.tokens, cost=result.cost))
    say(f"\nRun {result.run} ended after {counted(result.rounds, 'round')}: {result.stopped}.", "bold")
    tried = f"{counted(result.candidates, 'candidate')}, {result.valid} valid, {result.admitted} admitted"
    say(f"{tried}. Spent {spent} in {duration(result.seconds)}.")
    if result.migration:
        _migration(result, result.migration)
    elif not result.edits:
        found = "gain" if result.objective == "score" else "saving"
        say(
            f"No {found} was found: main stays the best harness, with a validation score of {score(result.base_score)}."
        )
        _advice(result.advice)
        return
    else:
        say(f"Validation score: {score(result.base_score)} on main, {score(result.score)} on sgpo/incumbent.")
        if change := usage_change(result.base_usage, result.usage, *steady_units(result.objective)):
            say(f"A rollout: {change}.")
    say("Its edits:")
    table([(edit.id, edit.title) for edit in result.edits], header=False, indent="  ")
    if result.elites:
        say("Elite branches:")
        table([(branch,) for branch in result.elites], header=False, indent="  ")
    _advice(result.advice)
    if result.delivery:
        say()
        delivery(result.delivery)
    elif not (result.migration and result.advice.next_steps):
        say(
            f"See it with `git diff {result.base[:8]} sgpo/incumbent`. `sgpo merge` or `sgpo pr` gates and delivers it."
        )


def _advice(advice: Advice) -> None:
    parts = (
        ("What it found:", advice.found),
        ("What stood in the way:", advice.obstacles),
        ("Next:", advice.next_steps),
    )
    for title, lines in parts:
        if lines:
            say(f"\n{title}", "bold")
            say("\n".join(f"  - {line}" for line in lines))


def _migration(result: RunResult, migration: Migration) -> None:
    say("On the validation tasks:")
    sides = (result.base_score, result.base_usage), (result.score, result.usage)
    table(migration_table(migration, *sides), indent="  ")
    if result.remaining:
        tasks = f"{counted(len(result.remaining), 'task')} ({listed(result.remaining)})"
        say(f"Worse there than on {migration.old}: {tasks}.")


def demo(result: DemoResult) -> None:
    run(result)
    folder = shlex.quote(result.directory)
    say("\nThese scores come from a deterministic stand-in for a model, so they are a simulation.")
    say(f"Look around with `sgpo -C {folder} log` and `git -C {folder} branch`.")


def delivery(result: Delivery) -> None:
    if result.gate is None:
        why = "its edits conflict with it" if result.dropped else "it already has everything"
        say(f"Nothing to deliver to {result.branch}: {why}.")
        return
    diff(result.diff)
    say()
    passing = result.commit or result.url
    _passages("This text leaves the harness:" if passing else "This text would leave the harness:", result.removed)
    _passages("Kept, because removing it gains nothing on the validation tasks:", result.restored)
    if result.idle and result.edits and result.idle != tuple(edit.id for edit in result.edits):
        say(f"Left out, because the validation tasks do not bear them out: {listed(result.idle, 20)}\n")
    gate(result.gate)
    if result.commit:
        size, commit = counted(result.changed_lines, "changed line"), result.commit[:8]
        say(f"Merged into {result.branch} as {commit} ({size}). Undo it with `git revert {commit}`.", "bold")
    elif result.url:
        say(f"{'Draft pull request' if result.draft else 'Pull request'}: {result.url}", "bold")
    else:
        say(
            f"Not delivered: {result.branch} is unchanged. What was gated is commit {result.gate.head[:8]}.",
            "bold",
        )


def _passages(title: str, passages: Sequence[Passage]) -> None:
    if passages:
        say(title, "bold")
        say("".join(f'  {passage.agent}: "{" ".join(passage.text.split())}"\n' for passage in passages))


def gate(result: GateResult) -> None:
    held_out = "Held-out" if result.split == "test" else result.split.capitalize()
    size = f"{counted(result.groups, 'task group')}, {counted(result.repeats, 'repeat')}"
    say(f"{held_out} scores ({result.split} split, {size}):")
    rows = [("", "before", "after", "gain", "90% interval")]
    parts: list[tuple[str, GateResult | FamilyResult]] = [("all", result), *((f.family, f) for f in result.families)]
    for name, part in parts:
        interval = " to ".join(map(signed, part.interval))
        rows.append((name, score(part.base_score), score(part.head_score), signed(part.gain), interval))
    table(rows, indent="  ")
    table(usage_table(result), indent="  ")
    worse = f" ({listed(result.broken, 5)})" if result.broken else ""
    spent = spending(Spend(rollouts=result.rollouts, tokens=result.tokens, cost=result.cost))
    say(f"Better on {counted(len(result.fixed), 'task')}, worse on {len(result.broken)}{worse}. Spent {spent}.")
    if result.protected_changes:
        say(f"Protected and changed, so review by hand: {listed(result.protected_changes, 20)}", "yellow")
    say(f"Gate: {result.verdict}, because {'; '.join(result.reasons)}.", f"bold {STYLES[result.verdict]}")
    if result.tasks_needed:
        say(f"About {result.tasks_needed:,} {result.split} task groups would settle it.")


def edit(result: EditResult) -> None:
    if result.commit is None:
        _refused(result.violations)
        return
    diff(result.diff)
    say(f"\nCommitted as {result.commit}, changing {listed(result.changed)}. No branch moved.", "bold")
    say(f"Gate and merge it with `sgpo merge {result.commit[:12]}`, or take it with `git cherry-pick`.")


def check(result: CheckResult) -> None:
    size = f"{counted(result.changed_lines, 'changed line')}, {counted(result.added_characters, 'added character')}"
    rows = [
        ("requested", listed(result.requested, 20)),
        ("changed", listed(result.changed, 20) or "nothing"),
        ("size", size),
    ]
    table(rows, header=False)
    if result.ok:
        say("The edit is exactly what was requested.", "bold green")
    else:
        _refused(result.violations)


def _refused(violations: Sequence[Violation]) -> None:
    say("The edit is refused:", "bold red")
    for violation in violations:
        say(f"  {violation.kind}: {violation.message}")
