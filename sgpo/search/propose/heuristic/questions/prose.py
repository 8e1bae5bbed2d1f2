"""The questions behind edits of instructions, contracts and agents."""

from __future__ import annotations

from typing import Any

from sgpo.model.forms import one_of
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.answers import answer_labels, gives_final_answer
from sgpo.search.propose.heuristic.questions.asking import Ask, Words
from sgpo.text import one_line
from sgpo_compiler import Request, examples_in, normalize_name, passages, without_examples

_FIELD_TYPES = ("str", "int", "float", "bool", "list[str]")


def rewrite(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    """Ask for a new instruction for each target.

    Worked examples are taken out for the question and put back after it: a model would retype them
    as prose.
    """
    written: dict[str, str] = {}
    for agent in map(evidence.graph.agent, request.targets):
        prose, examples = without_examples(agent.instruction or ""), examples_in(agent.instruction or "")
        shown = {"agent": agent, "instruction": prose.strip(), "labels": _labels(agent.id, evidence)}
        reply = ask("rewrite", {"instruction": Words}, written=dict(written), **shown)
        written[agent.id] = reply["instruction"] + (f"\n\n{examples}" if examples else "")
    return {"content": {"instructions": written}}


def add_rule(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    agent = evidence.graph.agent(request.targets[0])
    prose = without_examples(agent.instruction or "").strip()
    return {
        "content": ask("add_rule", {"rule": Words}, agent=agent, instruction=prose, labels=_labels(agent.id, evidence))
    }


def field(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    agents = [evidence.graph.agent(target) for target in request.targets]
    reply = ask("field", {"name": Words, "type": one_of(_FIELD_TYPES), "description": Words}, agents=agents)
    reply["name"] = "_".join(reply["name"].strip("`").split())
    return {"content": {"fields": [reply]}}


def passage(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    """Ask which passage to prune, bring forward or move.

    The model answers with a number, so that it cannot misquote.
    """
    agents = [evidence.graph.agent(target) for target in request.targets]
    units = passages(agents[0].instruction or "")
    numbers = range(2 if request.operation == "reorder" else 1, len(units) + 1)
    shown = {"agents": agents, "passages": units, "operation": request.operation}
    chosen = (numbers[0] if len(numbers) == 1 else ask("passage", {"number": one_of(numbers)}, **shown)["number"]) - 1
    contents = {
        "prune": {"remove": [units[chosen]]},
        "reorder": {"order": [units[chosen], *units[:chosen]]},
        "move-rule": {"rule": units[chosen]},
    }
    return {"content": contents[request.operation]}


def add_agent(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    agents = {agent.id: agent for agent in evidence.graph.agents}
    ends = {end: agents.get(request.content.get(end, "")) for end in ("after", "before")}
    reply = ask("add_agent", {"name": Words, "description": Words, "instruction": Words}, **ends)
    return {"targets": (normalize_name(one_line(reply.pop("name"), 60)),), "content": request.content | reply}


def _labels(agent: str, evidence: Evidence) -> list[str]:
    return answer_labels(evidence) if gives_final_answer(agent, evidence) else []
