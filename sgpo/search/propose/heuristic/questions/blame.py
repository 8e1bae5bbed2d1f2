"""The model's diagnosis: what is wrong, and which agent or object is at fault."""

from __future__ import annotations

from typing import Any

from sgpo.ledger.records import Finding
from sgpo.model.forms import one_of
from sgpo.project.config.schema import SearchConfig
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.questions.asking import Ask, Words
from sgpo.search.propose.heuristic.signs import LIKELY, failure_text, keywords
from sgpo.search.propose.permissions import is_on
from sgpo.text import as_text, one_line
from sgpo_compiler import Coordinate, HarnessObject, without_examples

_KINDS = ("requirement", "conflict", "order", "contract", "route", "harmful-route", "missing-step", "harmful-step")
_AGENTS, _OBJECTS = 20, 12
_EDITS = {
    "tool": ("tool-doc", "tools"),
    "skill": ("skill",),
    "memory": ("skill",),
    "hook": ("hook",),
    "setting": ("settings",),
}
_PLACES: dict[str, Coordinate] = {"instruction": "instruction", "new tool": "resources"}


def blamable_objects(evidence: Evidence, config: SearchConfig) -> dict[str, HarnessObject | None]:
    """The editable objects that the model may blame beside the instructions, the likeliest first."""
    blamed = {id for finding in evidence.diagnosis.findings for id in finding.objects}
    topic = keywords(" ".join(f"{as_text(r.task.input)[:500]} {failure_text(r)[:500]}" for r in evidence.failures))
    objects = [
        item for item in evidence.graph.objects if item.editable and any(is_on(o, config) for o in _EDITS[item.kind])
    ]
    objects.sort(key=lambda item: (item.id not in blamed, -len(topic & keywords(f"{item.name} {item.text[:500]}"))))
    found: dict[str, HarnessObject | None] = {item.id: item for item in objects[:_OBJECTS]}
    return found | ({"new tool": None} if is_on("add-tool", config) else {})


def ask_for_blame(ask: Ask, evidence: Evidence, suspects: dict[str, HarnessObject | None]) -> tuple[str, Finding]:
    """Ask the model what is at fault.

    Returns the problem in a sentence, and the finding. Raises UnusableReply.
    """
    agents = [agent.id for agent in evidence.graph.agents]
    fields: dict[str, Any] = {"problem": Words, "fix": Words}
    if len(agents) > 1:
        fields |= {"kind": one_of(_KINDS), "agent": one_of(agents), "other": one_of([*agents, ""])}
    if suspects:
        fields |= {"place": one_of(["instruction", *suspects]), "second_place": one_of(["", "instruction", *suspects])}
    shown = [(agent, without_examples(agent.instruction or "").strip()) for agent in evidence.graph.agents[:_AGENTS]]
    reply = ask("diagnose", fields, agents=shown, places=suspects)

    kind, blamed = reply.get("kind", "requirement"), [reply.get("agent", agents[0])]
    if kind in ("contract", "route", "harmful-route") and reply["other"] not in ("", *blamed):
        blamed.append(reply["other"])
    named = list(dict.fromkeys(filter(None, (reply.get("place"), reply.get("second_place")))))
    coordinates = [item.coordinate if (item := suspects.get(place)) else _PLACES[place] for place in named]
    problem, fix = one_line(reply["problem"], 400), one_line(reply["fix"], 400)
    return problem, Finding(
        kind=kind,
        agents=tuple(blamed),
        text=f"{problem} {fix}",
        weight=LIKELY,
        tasks=tuple(rollout.task.id for rollout in ask.failures),
        coordinates=() if named == ["instruction"] else tuple(dict.fromkeys(coordinates)),
        objects=tuple(place for place in named if place not in _PLACES),
    )
