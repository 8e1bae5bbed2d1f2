"""Replaying two snapshots side by side, and the rule that the config gives for comparing them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sgpo.delivery.labels import labels_of
from sgpo.delivery.looks import Measure
from sgpo.delivery.verdict import Rule
from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.ledger.records import Requirement
from sgpo.ledger.standing.vetoes import changed_lines
from sgpo.project.project import Project
from sgpo.project.tasks import Task
from sgpo.replay.replayer import make_plan
from sgpo.replay.scorebook import Scorebook, Scores
from sgpo.runtime import Runtime
from sgpo.scoring.objective import Objective
from sgpo_archive import Snapshot


def rule_of(project: Project, require: Requirement) -> Rule:
    """Only a gain can be one in something other than the score."""
    config = project.config if require == "gain" else project.config.aiming_at("score")
    labels = {id: [_shown(label, project) for label in own] for id, own in labels_of(project.tasks.tasks).items()}
    return Rule(require, Objective.of(config), margin=config.gate.margin, labels=labels, passing=config.score.passing)


def _shown(label: str, project: Project) -> str:
    """A gate's reasons name labels, and are published."""
    return f"#{digest(label)[:6]}" if project.withheld or project.secrets.found_in(label) else label


def change_name(project: Project, head: Snapshot) -> str:
    """Names the lines by which `head` differs from the base. Neither another commit nor the config has a part in it."""
    changes = changed_lines(project.repository, project.base.tree, head.tree)
    return digest(sorted((file, line.hex()) for file, line in changes if file != project.source.path))


def paired(scorebook: Scorebook, base: Snapshot, head: Snapshot, label: str, *salt: object) -> Measure:
    def measure(tasks: Sequence[Task], repeats: int) -> tuple[Scores, Scores]:
        plan = make_plan(tasks, repeats, *salt)
        scorebook.replay_together([(base, plan), (head, plan)], label)
        if scorebook.crash(base, plan) and (error := scorebook.crash(head, plan)):
            raise InputError(
                f"Both commits crash on every task, so there is nothing to compare. The first error: {error}"
            )
        return scorebook.scores(base, plan, label), scorebook.scores(head, plan, label)

    return measure


@contextmanager
def in_era(runtime: Runtime, era: str) -> Iterator[None]:
    """Within the block, only rollouts of this era are reused."""
    before, runtime.replayer.era = runtime.replayer.era, era
    try:
        yield
    finally:
        runtime.replayer.era = before
