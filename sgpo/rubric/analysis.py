"""Asking what some failures have in common, and for a criterion that would tell them from good traces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import create_model

from sgpo.history.records import Criterion
from sgpo.model.asker import Asker
from sgpo.model.prompts import render
from sgpo.rubric.evidence import Trace, patterns
from sgpo.rubric.pool import text_id
from sgpo.text import as_text, one_line, shorten
from sgpo_compiler import COORDINATES, Coordinate, Graph

_SHOWN, _CONTRAST, _PARTS = 4, 2, 24
_SMALLEST_TRACE = 400


def batches(failures: Sequence[Trace], count: int) -> list[list[Trace]]:
    """What each ask is shown: one recurring pattern, or else failures that resemble no other."""
    groups = patterns(failures)
    groups = [*(group for group in groups if len(group) > 1), [group[0] for group in groups if len(group) == 1]]
    firsts = [group[:_SHOWN] for group in groups if group]
    seconds = [group[_SHOWN : 2 * _SHOWN] for group in groups if len(group) > _SHOWN + 1]
    return [*firsts, *seconds][:count]


def propose(
    asker: Asker,
    graph: Graph,
    shown: Sequence[Trace],
    good: Sequence[Trace],
    known: Sequence[str],
    longest: int,
    seed: int,
) -> Criterion | None:
    """None if the model sees nothing new. `longest` is the most characters of one trace. May raise UnusableReply."""
    parts = _parts(graph, shown)

    def prompt(room: int) -> str:
        width, count = min(longest, room // (len(shown) + _CONTRAST + 2)), len(shown)
        while True:
            text = render(
                "rubric_analysis",
                parts={id: shorten(text, max(60, 2 * width // len(parts))) for id, text in parts.items()},
                good=[trace.conduct.cut(max(width, _SMALLEST_TRACE)) for trace in good[: min(count // 2, _CONTRAST)]],
                failures=[_failure(trace, max(width, _SMALLEST_TRACE)) for trace in shown[:count]],
                known=[shorten(text, max(60, width // 4)) for text in known],
            )
            if len(text) <= room or (count == 1 and width <= _SMALLEST_TRACE):
                return text
            width, count = (width * 2 // 3, count) if width > _SMALLEST_TRACE else (width, count - 1)

    kinds: dict[str, Any] = {"pattern": str, "criterion": str, "coordinate": Literal[COORDINATES]}
    kinds |= {"culprit": Literal[tuple(parts)]} if len(parts) > 1 else {}
    fields: dict[str, Any] = {name: (kind, ...) for name, kind in kinds.items()}
    reply = dict(asker.ask(prompt, create_model("Proposal", **fields), ("analysis", seed)))
    text, culprit = one_line(reply["criterion"], 300), reply.get("culprit") or next(iter(parts), "")
    if not text:
        return None
    proposed = Criterion(id=text_id(text), origin="model", text=text, pattern=one_line(reply["pattern"], 300))
    return located(proposed, graph, culprit, reply["coordinate"])


def located(criterion: Criterion, graph: Graph, culprit: str, coordinate: Coordinate) -> Criterion:
    """With as much of the model's blame as the harness bears out. A weak model picks from a list at random."""
    present = {"instruction", *(item.coordinate for item in graph.objects)}
    present |= {"action"} if len(graph.agents) > 1 else set()
    present |= {"resources"} if any(agent.tools for agent in graph.agents) else set()
    coordinates: list[Coordinate] = [coordinate] if coordinate in present else []
    agents: tuple[str, ...] = (culprit,)
    objects = []
    for item in (item for item in graph.objects if item.id == culprit):
        agents = item.agents
        # Nearly every agent has settings, and no trace shows them, so blaming one takes a coordinate that agrees.
        if item.kind != "setting" or item.coordinate == coordinate:
            objects, coordinates = [item.id], list(dict.fromkeys([item.coordinate, *coordinates]))
    place = {"coordinates": tuple(coordinates) or ("instruction",), "agents": agents, "objects": tuple(objects)}
    return criterion.model_copy(update=place)


def _parts(graph: Graph, shown: Sequence[Trace]) -> dict[str, str]:
    """Agents and objects with their texts. Of very many, those that the traces name."""
    parts = {agent.id: agent.instruction or agent.description for agent in graph.agents}
    parts |= {item.id: item.text for item in graph.objects if item.editable}
    names = {step.get(key) for trace in shown for step in trace.conduct.steps for key in ("agent", "name")}
    used = {agent.id for agent in graph.agents if names & {agent.id, agent.name}}
    used |= {item.id for item in graph.objects if item.name in names or used.intersection(item.agents)}
    kept = sorted(parts, key=lambda id: id not in used)[:_PARTS]
    return {id: text for id, text in parts.items() if id in kept}


def _failure(trace: Trace, width: int) -> dict[str, Any]:
    expected = trace.rollout.task.expected
    return {
        "trace": trace.conduct.cut(width, " ".join([trace.complaint, *trace.failed_checks])),
        "expected": None if expected is None else shorten(as_text(expected), width // 4),
        "feedback": shorten(trace.complaint, width // 4),
        "checks": [shorten(name, 60) for name in trace.failed_checks[:8]],
    }
