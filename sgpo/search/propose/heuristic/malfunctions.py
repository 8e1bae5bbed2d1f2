"""Findings about tools, hooks and settings: a limit that was hit, a tool that is lacking, an object that is named."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sgpo.ledger.records import Finding
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agents_in
from sgpo.search.diagnose.limits import limits_hit
from sgpo.search.propose.heuristic.signs import CERTAIN, LIKELY, failure_text, keywords, mentions
from sgpo.text import as_text
from sgpo_compiler import Coordinate, Graph, HarnessObject

_KEPT = 8
_READ = 2000
"""Characters of any one text that are searched."""
_TOOL = r"[`'\"]?([A-Za-z_][\w.-]*\w)[`'\"]?"
_UNKNOWN_TOOL = re.compile(
    rf"\btool {_TOOL} (?:was |is )?(?:not found|not available|does not exist|unknown)|{_TOOL} is not a valid tool"
    rf"|(?:unknown|no such) tool(?: name)?:? {_TOOL}",
    re.IGNORECASE,
)
"""The errors that frameworks give."""


class _Symptom(NamedTuple):
    text: str
    coordinate: Coordinate
    weight: float
    objects: tuple[str, ...]
    tool: str = ""


def find_malfunctions(graph: Graph, failures: Sequence[Rollout]) -> list[Finding]:
    seen: defaultdict[_Symptom, list[Rollout]] = defaultdict(list)
    for rollout in failures:
        for sign in dict.fromkeys(
            [*_limits(graph, rollout), *_missing_tools(graph, rollout), *_objects_in_feedback(graph, rollout)]
        ):
            seen[sign].append(rollout)
    findings = [
        Finding(
            kind="requirement",
            agents=_blamed(graph, sign, rollouts[0]),
            text=sign.text,
            subject=sign.tool,
            weight=round(sign.weight * (0.5 + 0.5 * len(rollouts) / len(failures)), 3),
            tasks=tuple(rollout.task.id for rollout in rollouts[:20]),
            coordinates=(sign.coordinate,),
            objects=sign.objects,
        )
        for sign, rollouts in seen.items()
    ]
    strongest: dict[tuple[object, ...], Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.weight):
        strongest.setdefault((finding.objects, finding.subject), finding)
    return list(strongest.values())[:_KEPT]


def known_tools(graph: Graph) -> list[str]:
    listed = (name for agent in graph.agents for name in agent.tools)
    return list(dict.fromkeys([*listed, *(item.name for item in graph.objects if item.kind == "tool")]))


def _blamed(graph: Graph, sign: _Symptom, rollout: Rollout) -> tuple[str, ...]:
    """The agents to blame for a symptom.

    Those that acted and have the object; else the last that acted or is named in the error; else
    all that have it.
    """
    users = [id for item in graph.objects if item.id in sign.objects for id in item.agents]
    present = agents_in(rollout.trace, graph) or [a.id for a in graph.agents if mentions(failure_text(rollout), a.name)]
    return tuple(dict.fromkeys([id for id in present if id in users] or present[-1:] or users or graph.entries))


def _limits(graph: Graph, rollout: Rollout) -> Iterator[_Symptom]:
    if limits := limits_hit(graph, rollout):
        yield _Symptom("Runs stop at a limit on turns.", "completion", CERTAIN, tuple(limit.id for limit in limits))


def _missing_tools(graph: Graph, rollout: Rollout) -> Iterator[_Symptom]:
    """The tools that a framework refused to call, and those that the task speaks of and the agents lack."""

    def lacking(name: str, why: str, weight: float) -> _Symptom:
        ids = tuple(item.id for item in graph.objects if (item.kind, item.name) == ("tool", name))
        return _Symptom(f"The tool {name} {why}, and the agent lacks it.", "resources", weight, ids, name)

    steps = [part for step in rollout.trace for part in (step.output, (step.model_extra or {}).get("error")) if part]
    for text in (failure_text(rollout), rollout.outcome.answer.output, *steps):
        for match in _UNKNOWN_TOOL.finditer(as_text(text)[:_READ]):
            yield lacking(next(filter(None, match.groups())), "is called", CERTAIN)
    held = {name for id in agents_in(rollout.trace, graph) or graph.entries for name in graph.agent(id).tools}
    topic = keywords(f"{as_text(rollout.task.input)[:_READ]} {failure_text(rollout)[:_READ]}")
    for name in known_tools(graph):
        if name not in held and topic & keywords(name):
            yield lacking(name, "fits the task", LIKELY)


def _objects_in_feedback(graph: Graph, rollout: Rollout) -> Iterator[_Symptom]:
    for item in graph.objects:
        if _mentions_object(failure_text(rollout)[:_READ], item):
            text = f"The feedback names the {item.kind} {item.name}."
            yield _Symptom(text, item.coordinate, LIKELY, (item.id,), item.name if item.kind == "tool" else "")


def _mentions_object(text: str, item: HarnessObject) -> bool:
    """Whether the text names the object. A name that is a plain word counts only in quotes."""
    return (
        any(f"{mark}{item.name}{mark}" in text for mark in "`'\"") if item.name.isalpha() else mentions(text, item.name)
    )
