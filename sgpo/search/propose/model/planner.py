"""The planner that shows a model all the evidence, and lets it name the faults and choose the edits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, WithJsonSchema, create_model

from sgpo.ledger.records import Diagnosis, Finding
from sgpo.model.prompts import render
from sgpo.model.replies import UnusableReply
from sgpo.replay.traces import agents_in
from sgpo.runtime import Runtime
from sgpo.search.diagnose.dossier import Dossier
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.model.offers import Offers
from sgpo.search.propose.model.writer import ModelWriter
from sgpo.search.propose.permissions import Permitted, owners, permits
from sgpo.search.propose.protocols import Bundle, Intent, Plan, Planner, RoundSeed
from sgpo.text import one_line, sentences
from sgpo_compiler import OPERATIONS, Request, normalize_name

_TURNS = 4
"""Calls for one plan. All but the last may ask to read more."""
_READINGS, _EDITS, _LESSONS = 12, 12, 8
_LARGEST_ENUM = 200
_PATIENCE = 2
"""After so many rounds in a row with no plan, the model is not asked for one again in that run."""


class _Fault(BaseModel):
    problem: str
    tasks: list[str] = []
    criteria: list[str] = []
    expected_is_wrong: bool = False


class ModelPlanner:
    """`fallback` plans where the model cannot, and `explorer` adds a request that the model did not think of."""

    def __init__(self, runtime: Runtime, fallback: Planner, explorer: Planner) -> None:
        self._runtime, self._config = runtime, runtime.project.config.search
        self._asker = runtime.asker(roomy=True)
        self._writer = ModelWriter(runtime.project, self._asker)
        self._fallback, self._explorer = fallback, explorer

    def plan(self, evidence: Evidence, permitted: Permitted, seed: RoundSeed) -> Plan:
        if evidence.planners[-_PATIENCE:] != ("fallback",) * _PATIENCE:
            try:
                return self._planned(evidence, permitted, seed)
            except UnusableReply as error:
                self._runtime.progress.warn(f"The model gave no plan ({error}), so sgpo chooses this round's edits.")
        return replace(self._fallback.plan(evidence, permitted, seed), planner="fallback")

    def _planned(self, evidence: Evidence, permitted: Permitted, seed: RoundSeed) -> Plan:
        offers = Offers.of(permitted, evidence.graph, self._config.designated)
        unproven = evidence.stalled or not evidence.planners
        explores = self._config.proposals > 1 and (unproven or not evidence.frugal or bool(self._config.unit))
        most = max(1, self._config.proposals - 1)
        reply = self._ask(evidence, offers, most, seed)
        if evidence.failures and not reply.faults and not self._config.unit:
            raise UnusableReply("it names no fault")
        attempts = [self._intents(attempt.edits, reply.faults, offers, evidence) for attempt in reply.attempts]
        if any(attempt.edits for attempt in reply.attempts) and not any(attempts):
            raise UnusableReply("none of its edits is among those offered")
        bundles = [Bundle(tuple(intents), self._writer) for intents in attempts if intents][:most]
        if explores:
            bundles += self._exploration(evidence, replace(permitted, levels=(offers.level,)), seed, bundles)
        return Plan("model", offers.level, _diagnosis(evidence, reply, bundles), tuple(bundles))

    def _ask(self, evidence: Evidence, offers: Offers, attempts: int, seed: RoundSeed) -> Any:
        """The reply that holds a plan, after any that ask to read more or request what is not offered."""
        dossier, wanted, notes = Dossier(evidence, self._runtime.project), dict[str, None](), list[str]()
        suspects = _suspects(evidence)
        for turn in range(1, _TURNS + 1):

            def prompt(room: int, may_read: bool = turn < _TURNS) -> str:
                values = {
                    "readings": [dossier.read(name, room // 2 // len(wanted)) for name in wanted],
                    "runner": dossier.runner(room // 20),
                    "offers": offers.by_operation(room // 4, suspects),
                    "one_agent": offers.level == 1,
                    "naming": offers.names_a_target,
                    "caps": self._config,
                    "attempts": attempts,
                    "frugal": evidence.frugal,
                    "notes": notes,
                    "may_read": may_read,
                    "files": dossier.files(),
                    "most_lessons": _LESSONS,
                }
                rest = room - len(render("plan", dossier="", **values))
                return render("plan", dossier=dossier.text(rest, seed), **values)

            reply = self._asker.ask(prompt, _shape(offers), ("plan", *seed, turn))
            requests = [edit.request for attempt in reply.attempts for edit in attempt.edits]
            unread = [name for name in reply.read if name not in wanted][: _READINGS - len(wanted)]
            unknown = [label for label in requests if offers.named(label) is None]
            if unknown and not notes:
                notes.append(f"You asked for {one_line(unknown[0])!r}, which is not among the lines above.")
            elif requests or not unread:
                break
            wanted.update(dict.fromkeys(unread))
        return reply

    def _intents(
        self, edits: Sequence[Any], faults: Sequence[_Fault], offers: Offers, evidence: Evidence
    ) -> list[Intent]:
        intents: dict[tuple[Request, str], Intent] = {}
        for edit in edits:
            if (request := offers.named(edit.request)) is None:
                continue
            if OPERATIONS[request.operation].names_target and (name := one_line(edit.name, 60)):
                request = request.model_copy(update={"targets": (normalize_name(name) or request.targets[0],)})
            fault = faults[edit.fault - 1] if 0 < edit.fault <= len(faults) else _Fault(problem=edit.approach)
            own = _finding(fault, evidence, request.targets)
            cited = [found for found in evidence.diagnosis.findings if found.criterion in fault.criteria]
            intent = Intent(request, own.text, own.tasks, (own, *cited), edit.approach, edit.title)
            intents.setdefault((request, edit.approach), intent)
        # A whole text is written first, so that it overwrites no other edit of the bundle.
        ordered = sorted(intents.values(), key=lambda intent: not OPERATIONS[intent.request.operation].whole_text)
        graph = evidence.graph
        designated = self._config.designated or next((owners(r.targets[0], graph)[0] for r, _ in intents), None)
        return [intent for intent in ordered if permits(offers.level, intent.request, designated, graph)][:_EDITS]

    def _exploration(
        self, evidence: Evidence, permitted: Permitted, seed: RoundSeed, planned: Sequence[Bundle]
    ) -> list[Bundle]:
        """A request that the plan lacks. Examples are drawn even so, since the rules' draw may beat the model's."""
        requests = (intent.request for bundle in planned for intent in bundle.intents)
        taken = {(r.operation, r.targets) for r in requests if not OPERATIONS[r.operation].quotes_tasks}
        others = tuple(r for r in permitted.requests if (r.operation, r.targets) not in taken or self._config.unit)
        return list(self._explorer.plan(evidence, replace(permitted, requests=others), seed).bundles[:1])


def _suspects(evidence: Evidence) -> set[str]:
    """The agents that took part in a failure, and what they use."""
    graph = evidence.graph
    agents = {id for rollout in evidence.failures for id in agents_in(rollout.trace, graph)} or set(graph.entries)
    return agents | {item.id for item in graph.objects if agents.intersection(item.agents)}


def _shape(offers: Offers) -> Any:
    """A decoder holds `request` to the labels. Where there is none, a wrong label must not cost the whole reply."""
    listed = {"enum": list(offers.requests)} if 0 < len(offers.requests) <= _LARGEST_ENUM else {}
    fields: dict[str, Any] = {
        "request": (Annotated[str, WithJsonSchema({"type": "string", **listed})], ...),
        "fault": (int, 0),
        **({"name": (str, "")} if offers.names_a_target else {}),
        "approach": (str, ""),
        "title": (str, ""),
    }
    edit: Any = create_model("Edit", **fields)
    attempt: Any = create_model("Attempt", edits=(list[edit], []))
    lists: dict[str, Any] = {"read": str, "faults": _Fault, "attempts": attempt, "lessons": str}
    keys: dict[str, Any] = {name: (list[kind], []) for name, kind in lists.items()}  # type: ignore[valid-type]
    return create_model("Plan", **keys)


def _finding(fault: _Fault, evidence: Evidence, targets: Sequence[str]) -> Finding:
    known = {task.id for task in evidence.tasks}
    return Finding(
        kind="requirement",
        agents=tuple(agent.id for agent in evidence.graph.agents if agent.id in targets),
        objects=tuple(item.id for item in evidence.graph.objects if item.id in targets),
        text=sentences(fault.problem, 600),
        weight=1,
        blames_tasks=fault.expected_is_wrong,
        tasks=tuple(id for name in fault.tasks if (id := name.removeprefix("task ")) in known),
    )


def _diagnosis(evidence: Evidence, reply: Any, bundles: Sequence[Bundle]) -> Diagnosis:
    """Every fault that the model reported, with or without an edit, and then the rubric's frontier."""
    intents = [intent for bundle in bundles for intent in bundle.intents]

    def targets(fault: _Fault) -> list[str]:
        return [name for i in intents if i.reason == sentences(fault.problem, 600) for name in i.request.targets]

    findings = (*(_finding(fault, evidence, targets(fault)) for fault in reply.faults), *evidence.diagnosis.findings)
    lessons = tuple(one_line(lesson, 400) for lesson in reply.lessons if lesson.strip())[:_LESSONS]
    return evidence.diagnosis.model_copy(update={"findings": findings, "lessons": lessons})
