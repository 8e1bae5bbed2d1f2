"""The proposer that asks a model. Each question is small and bound to a flat schema, so that a weak model can serve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pydantic import StringConstraints, create_model

from sgpo.history.records import Diagnosis, Finding
from sgpo.model.asker import Asker
from sgpo.model.prompts import render
from sgpo.model.replies import UnusableReply
from sgpo.runtime import Runtime
from sgpo.search.brief import Brief
from sgpo.search.proposers import NothingWritten, Proposal
from sgpo.search.proposers.evidence import experience, telling_failures, trace_of
from sgpo.search.proposers.offline import OfflineProposer
from sgpo.search.remedies import weakness_of
from sgpo.search.signs import LIKELY, POSSIBLE
from sgpo.text import as_text, one_line, shorten
from sgpo_compiler import Request, normalize_name, passages, without_examples

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_KINDS = ("requirement", "conflict", "order", "contract", "route", "harmful-route", "missing-step", "harmful-step")
_FIELD_TYPES = ("str", "int", "float", "bool", "list[str]")
_FAILURES, _EXPERIENCE, _STEPS = 6, 2, 8

Ask = Callable[..., dict[str, Any]]


class ModelProposer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._asker = Asker(
            runtime.project, runtime.model(), runtime.cache, runtime.meter, runtime.supervisor.cancelled
        )
        self._offline = OfflineProposer(runtime.project.config)

    def diagnose(self, brief: Brief, seed: int) -> Diagnosis:
        agents = [agent.id for agent in brief.graph.agents]
        if not brief.failures:
            return brief.diagnosis
        fields: dict[str, Any] = {"problem": _Words, "fix": _Words}
        if len(agents) > 1:
            fields |= {
                "kind": _one_of(_KINDS),
                "agent": _one_of(agents),
                "other": _one_of([*agents, ""]),
            }
        try:
            reply = self._asking(brief, None, seed)("diagnose", fields)
        except UnusableReply as error:
            self._runtime.progress.warn(f"The model gave no diagnosis: {error}")
            return brief.diagnosis
        kind, blamed = reply.get("kind", "requirement"), [reply.get("agent", agents[0])]
        if kind in ("contract", "route", "harmful-route") and reply["other"] not in ("", *blamed):
            blamed.append(reply["other"])
        problem, fix = one_line(reply["problem"], 400), one_line(reply["fix"], 400)
        finding = Finding(kind=kind, agents=tuple(blamed), text=f"{problem} {fix}", weight=LIKELY)
        findings = sorted([finding, *brief.diagnosis.findings], key=lambda finding: -finding.weight)
        return brief.diagnosis.model_copy(
            update={"loss": f"{brief.diagnosis.loss} {problem}", "findings": tuple(findings)}
        )

    def can_write(self, request: Request, brief: Brief) -> bool:
        return request.operation in _WRITERS or self._offline.can_write(request, brief)

    def write(self, request: Request, brief: Brief, seed: int) -> Proposal:
        finding = weakness_of(request, brief)
        evident = finding is not None and finding.kind in ("contract", "input") and finding.weight > POSSIBLE
        if request.operation not in _WRITERS or (evident and self._offline.can_write(request, brief)):
            return self._offline.write(request, brief, seed)
        try:
            update = _WRITERS[request.operation](self._asking(brief, request, seed), request, brief)
        except UnusableReply as error:
            raise NothingWritten(f"the model's reply is unusable: {error}") from None
        return Proposal(request.model_copy(update=update), "model")

    def _asking(self, brief: Brief, request: Request | None, seed: int) -> Ask:
        """A function that puts one question about this request, with the evidence, and returns the reply's fields."""
        failures = [trace_of(rollout, brief.graph) for rollout in telling_failures(brief, request, seed)[:_FAILURES]]
        repository = self._runtime.project.repository
        shared = {
            "graph": brief.graph,
            "finding": weakness_of(request, brief) if request else None,
            "experience": experience(repository, brief, request, _EXPERIENCE) if request else (),
            "limit": self._runtime.project.config.search.max_added_characters,
        }

        def ask(template: str, fields: dict[str, Any], **values: object) -> dict[str, Any]:
            def prompt(room: int) -> str:
                """Shorten the evidence, and then drop some, until the question fits."""
                width, count = room // 12, len(failures)
                while True:
                    shown = [_cut(failure, width) for failure in failures[:count]]
                    text = render(template, failures=shown, cut=lambda v, w=width: _short(v, w * 2), **shared, **values)
                    if len(text) <= room or (count <= 1 and width <= 80):
                        return text
                    width, count = (width // 2, count) if width > 160 else (80, count - 1)

            definitions: dict[str, Any] = {name: (kind, ...) for name, kind in fields.items()}
            return dict(self._asker.ask(prompt, create_model("Reply", **definitions), (seed, template)))

        return ask


def _one_of(choices: Sequence[object]) -> Any:
    return Literal[tuple(choices)]


def _short(value: object, width: int) -> str:
    return shorten(as_text(value), width)


def _cut(failure: dict[str, Any], width: int) -> dict[str, Any]:
    steps = [step for step in failure["trace"] if step.get("agent")]
    several = len({step["agent"] for step in steps}) > 1
    return {
        **{key: _short(failure[key], width) for key in ("input", "output", "feedback")},
        "expected": None if failure["expected"] is None else _short(failure["expected"], width),
        "steps": [
            {"agent": step["agent"], "output": _short(step.get("output") or step.get("name") or "", width // 2)}
            for step in (steps[-_STEPS:] if several else ())
        ],
    }


def _rewrite(ask: Ask, request: Request, brief: Brief) -> dict[str, Any]:
    """Worked examples are taken out for the question and put back after it: a model would retype them as prose."""
    written: dict[str, str] = {}
    for agent in map(brief.graph.agent, request.targets):
        whole = agent.instruction or ""
        prose = without_examples(whole)
        start = next((n for n, letter in enumerate(prose) if letter != whole[n]), len(prose))
        examples = whole[start : start + len(whole) - len(prose)]
        reply = ask("rewrite", {"instruction": _Words}, agent=agent, instruction=prose.strip(), written=dict(written))
        written[agent.id] = reply["instruction"] + (f"\n\n{examples}" if examples else "")
    return {"content": {"instructions": written}}


def _add_rule(ask: Ask, request: Request, brief: Brief) -> dict[str, Any]:
    agent = brief.graph.agent(request.targets[0])
    instruction = without_examples(agent.instruction or "").strip()
    return {"content": ask("add_rule", {"rule": _Words}, agent=agent, instruction=instruction)}


def _field(ask: Ask, request: Request, brief: Brief) -> dict[str, Any]:
    agents = [brief.graph.agent(target) for target in request.targets]
    field = ask("field", {"name": _Words, "type": _one_of(_FIELD_TYPES), "description": _Words}, agents=agents)
    field["name"] = "_".join(field["name"].strip("`").split())
    return {"content": {"fields": [field]}}


def _passage(ask: Ask, request: Request, brief: Brief) -> dict[str, Any]:
    """The model picks a passage by its number, so that it cannot misquote it."""
    agents = [brief.graph.agent(target) for target in request.targets]
    units = passages(agents[0].instruction or "")
    first = 2 if request.operation == "reorder" else 1
    numbers = _one_of(range(first, len(units) + 1))
    chosen = (
        ask("passage", {"number": numbers}, agents=agents, passages=units, operation=request.operation)["number"] - 1
    )
    contents = {
        "prune": {"remove": [units[chosen]]},
        "reorder": {"order": [units[chosen], *units[:chosen]]},
        "move-rule": {"rule": units[chosen]},
    }
    return {"content": contents[request.operation]}


def _add_agent(ask: Ask, request: Request, brief: Brief) -> dict[str, Any]:
    agents = {agent.id: agent for agent in brief.graph.agents}
    ends = {end: agents.get(request.content.get(end, "")) for end in ("after", "before")}
    reply = ask("add_agent", {"name": _Words, "description": _Words, "instruction": _Words}, **ends)
    return {"targets": (normalize_name(one_line(reply.pop("name"), 60)),), "content": request.content | reply}


_WRITERS: dict[str, Callable[[Ask, Request, Brief], dict[str, Any]]] = {
    "rewrite": _rewrite,
    "add-rule": _add_rule,
    "add-field": _field,
    "align": _field,
    "prune": _passage,
    "reorder": _passage,
    "move-rule": _passage,
    "add-agent": _add_agent,
}
