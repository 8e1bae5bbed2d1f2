"""A round's traces, and which of them the model is asked about."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from sgpo.digests import digest
from sgpo.replay.rollout import Rollout
from sgpo.rubric.cutting import Transcript
from sgpo.rubric.statistics import Label, Labels
from sgpo.turns import in_turns
from sgpo_compiler import Graph

_FEW = 6


@dataclass(frozen=True)
class Trace:
    """A rollout as the rubric sees it: its transcript, and whether it failed."""

    place: int
    rollout: Rollout
    failed: bool
    conduct: Transcript
    name: str
    """The same wherever the harness was given the same and did the same, whatever its snapshot or score."""

    @property
    def failed_checks(self) -> list[str]:
        return sorted(name for name, passed in self.rollout.checks.items() if not passed)

    @property
    def complaint(self) -> str:
        return self.rollout.outcome.error or self.rollout.grade.feedback


def traces_of(rollouts: Sequence[Rollout], graph: Graph, passing: float) -> list[Trace]:
    if any(rollout.task.split != "optimization" for rollout in rollouts):
        raise ValueError("a held-out task must never reach the rubric")
    ordered = sorted(rollouts, key=lambda rollout: digest(rollout.task.id, rollout.seed))
    return [
        Trace(place, rollout, rollout.grade.score < passing, conduct, digest(astuple(conduct))[:12])
        for place, rollout in enumerate(ordered)
        for conduct in [Transcript.of(rollout, graph)]
    ]


def check_labels(name: str, traces: Iterable[Trace]) -> Labels:
    words: dict[bool | None, Label] = {True: "satisfied", False: "violated", None: "n/a"}
    return {trace.place: words[trace.rollout.checks.get(name)] for trace in traces}


def group_failures(failures: Iterable[Trace]) -> list[list[Trace]]:
    """Failures grouped by the checks that they fail, else by their feedback; the largest groups first."""
    groups = defaultdict(list)
    for trace in failures:
        groups[", ".join(trace.failed_checks) or re.sub(r"\d+|[:'\"].*", "", trace.complaint)].append(trace)
    return sorted(groups.values(), key=len, reverse=True)


def sample_traces(traces: Sequence[Trace], count: int) -> list[Trace]:
    """Choose up to `count` traces, alternating failed and passed ones.

    Every pattern of failure comes early, and the same tasks come first each round.
    """
    failed = in_turns(group_failures(trace for trace in traces if trace.failed))
    passed = [trace for trace in traces if not trace.failed]
    # The statistics compare the two sides, so more of one tells little while the other is small.
    most = max(_FEW, 3 * min(len(failed), len(passed)))
    return in_turns([failed[:most], passed[:most]])[:count]
