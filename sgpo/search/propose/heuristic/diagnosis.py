"""The diagnosis, as far as the graph and the optimization results show it with no model."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sgpo.ledger.records import Diagnosis, Finding
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agents_in
from sgpo.search.propose.heuristic.handoffs import Handoffs
from sgpo.search.propose.heuristic.malfunctions import find_malfunctions
from sgpo.search.propose.heuristic.signs import POSSIBLE, failure_text, mentions
from sgpo.text import counted, one_line
from sgpo_compiler import Graph

_PATTERNS_KEPT = 5


def diagnose(graph: Graph, failures: Sequence[Rollout], replayed: int) -> Diagnosis:
    """Find what may be wrong, by rules over the graph and the failed rollouts."""
    patterns = _patterns(failures)
    findings = [
        *Handoffs(graph, failures).findings(),
        *(finding for members in patterns for finding in _blame_for_pattern(graph, members, len(failures))),
        *find_malfunctions(graph, failures),
    ]
    strongest = {(f.kind, f.agents, f.subject, f.objects, f.text): f for f in sorted(findings, key=lambda f: f.weight)}
    examples = "; ".join(f"{one_line(failure_text(members[0]), 120)} (x{len(members)})" for members in patterns[:3])
    loss = f"{len(failures)} of {counted(replayed, 'optimization task')} fail" + (f": {examples}" if examples else ".")
    ranked = sorted(strongest.values(), key=lambda finding: (-finding.weight, finding.kind, finding.agents))
    return Diagnosis(loss=loss, failed=len(failures), replayed=replayed, findings=tuple(ranked[:40]))


def _patterns(failures: Sequence[Rollout]) -> list[list[Rollout]]:
    """Failures grouped by the checks that they fail, else by their feedback; the largest groups first."""
    groups = defaultdict(list)
    for rollout in failures:
        failed = sorted(name for name, passed in rollout.checks.items() if not passed)
        groups[", ".join(failed) or re.sub(r"\d+|:.*", "", failure_text(rollout))].append(rollout)
    return sorted(groups.values(), key=len, reverse=True)[:_PATTERNS_KEPT]


def _blame_for_pattern(graph: Graph, members: Sequence[Rollout], failed: int) -> Iterator[Finding]:
    """Findings for one pattern of failure.

    They blame the agents that its feedback names, and those that its traces end with.
    """
    blame: Counter[str] = Counter()
    for rollout in members:
        acted = agents_in(rollout.trace, graph) or [agent.id for agent in graph.agents]
        named = [agent.id for agent in graph.agents if mentions(failure_text(rollout), agent.name)]
        blame.update([*acted, *named, *named, *(acted[-1:] if rollout.trace else ())])
    text = f"{counted(len(members), 'task')} failed like this: {one_line(failure_text(members[0]))}"
    for id, count in blame.most_common(4):
        weight = POSSIBLE * (count / max(blame.values())) * (0.5 + 0.5 * len(members) / failed)
        tasks = tuple(rollout.task.id for rollout in members[:20])
        yield Finding(kind="requirement", agents=(id,), text=text, weight=round(weight, 3), tasks=tasks)
