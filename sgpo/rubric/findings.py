"""From criteria that failures violate to the findings that the planner works from.

A finding weighs by its criterion's rank and confidence. A named check weighs under half as much as another criterion,
because it does not say where the fault lies.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from sgpo.ledger.records import Criterion, Finding
from sgpo.replay.traces import agents_in
from sgpo.rubric.evidence import Trace
from sgpo.rubric.pool import FRONTIER, Member
from sgpo.text import counted, one_line
from sgpo_compiler import Graph

_JUDGED, _CHECK = 0.9, 0.4
"""The weight of the first place. A check says what is wrong and not where, so it weighs less."""
_UNRANKED = 0.7


def findings_of(
    members: Sequence[Member], violators: Mapping[str, Sequence[Trace]], graph: Graph, *, ranked: bool
) -> tuple[Finding, ...]:
    """A finding for each member that has `violators`, the weightiest first."""
    findings = []
    for place, member in enumerate(member for member in members if member.id in violators):
        criterion, traces = member.criterion, violators[member.id]
        objects = [item for item in graph.objects if item.id in criterion.objects] or [
            item for item in graph.objects if not member.judged and _mentions_name(criterion, traces, item.name)
        ]
        agents = [agent.id for agent in graph.agents if {agent.id, agent.name} & set(criterion.agents)]
        agents = agents or [id for item in objects for id in item.agents][:2] or _suspects(criterion, traces, graph)
        findings.append(
            Finding(
                kind="requirement",
                agents=tuple(dict.fromkeys(agents)),
                text=_text(criterion, traces),
                weight=round(
                    (_JUDGED if member.judged else _CHECK) * (_rank_weight(member, place) if ranked else _UNRANKED), 3
                ),
                tasks=tuple(dict.fromkeys(trace.rollout.task.id for trace in traces))[:20],
                criterion=criterion.id,
                coordinates=criterion.coordinates or tuple(dict.fromkeys(item.coordinate for item in objects)),
                objects=tuple(item.id for item in objects),
            )
        )
    return tuple(sorted(findings, key=lambda finding: -finding.weight))


def _rank_weight(member: Member, place: int) -> float:
    """Weigh a criterion by its rank and the confidence in its labels.

    The last place counts half as much as the first, and labels that may be luck a third as much as
    sure ones.
    """
    by_place = 1 - min(place, FRONTIER - 1) / (FRONTIER - 1) / 2
    if member.life.state != "active":
        return min(by_place, _UNRANKED)
    sure = 1 if member.pinned or not member.measure else member.measure.confidence
    return by_place * min(1, max(1 / 3, (sure - 0.3) / 0.6))


def _text(criterion: Criterion, traces: Sequence[Trace]) -> str:
    if criterion.origin != "check":
        return f"{criterion.pattern} Required: {criterion.text}".strip()
    closest = min(traces, key=lambda trace: len(trace.failed_checks))
    complaint = f": {one_line(closest.complaint)}" if closest.complaint else ""
    return f"{counted(len(traces), 'task')} failed the check {one_line(criterion.text, 80)!r}{complaint}"


def _suspects(criterion: Criterion, traces: Sequence[Trace], graph: Graph) -> list[str]:
    """The agent that the criterion or the feedback names, else the one that most of the traces end with."""
    named = [agent.id for agent in graph.agents if _mentions_name(criterion, traces, agent.name)]
    last = Counter(id for trace in traces for id in agents_in(trace.rollout.trace, graph)[-1:])
    return named[:1] or [id for id, _ in last.most_common(1)] or [*graph.entries, *(a.id for a in graph.agents)][:1]


def _mentions_name(criterion: Criterion, traces: Sequence[Trace], name: str) -> bool:
    """Whether the criterion has this name in it, or the feedback on every one of the traces has."""
    word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)
    return bool(word.search(criterion.text) or (traces and all(word.search(trace.complaint) for trace in traces)))
