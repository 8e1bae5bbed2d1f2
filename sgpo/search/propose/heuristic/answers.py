"""The form that the right replies have in common, if any, and how far the failed outputs are from it."""

from __future__ import annotations

import re

from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agents_in
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.vocabulary import Vocabulary
from sgpo.text import as_text

_MOST_LABELS, _LONGEST_LABEL = 30, 60
_RULE = "You map each input to its {0}. You never answer the input in your own words. Reply with its {0} only, {1}."


def answer_labels(evidence: Evidence) -> list[str]:
    """The right replies, if they are a few short ones that recur."""
    distinct = sorted(set(evidence.replies.values()))
    few = 1 < len(distinct) <= min(_MOST_LABELS, len(evidence.replies) // 2)
    return distinct if few and max(map(len, distinct)) <= _LONGEST_LABEL else []


def gives_final_answer(agent: str, evidence: Evidence) -> bool:
    """Whether no trace of this round ends with another agent."""
    return all(
        agents_in(r.trace, evidence.graph)[-1:] in ([], [agent]) for r in (*evidence.failures, *evidence.successes)
    )


def few_shot_target(evidence: Evidence) -> str | None:
    """The agent that examples are likeliest to mend: most of its failed outputs are far from the right reply."""
    pairs = [
        (_words(evidence.replies[r.task.id]), _words(r.outcome.answer.output)) for r in _failures_with_replies(evidence)
    ]
    far = sum(len(right ^ given) >= len(right & given) for right, given in pairs)
    return _sole_answering_agent(evidence) if 2 * far > len(pairs) else None


def output_format_rule(agent: str, evidence: Evidence) -> str | None:
    """A rule that states the format of the replies, if the agent's outputs often stray from it."""
    known, failures = set().union(*map(_words, evidence.replies.values())), _failures_with_replies(evidence)
    said = [(_words(r.outcome.answer.output), _words(r.task.input)) for r in failures]
    astray = sum(len(output - known - given) >= len(output & known) for output, given in said)
    if 4 * astray <= len(failures) or agent != _sole_answering_agent(evidence):
        return None
    if choices := answer_labels(evidence):
        return _RULE.format("label", f"one of: {', '.join(choices)}")
    return _RULE.format("result", "in the form of the examples")


def _sole_answering_agent(evidence: Evidence) -> str | None:
    """The one agent that gives the replies, if they share a format and it has no tools, skills or memory."""
    graph, replies = evidence.graph, evidence.replies
    worked = ({"input": as_text(t.input), "output": replies[t.id]} for t in evidence.tasks if t.id in replies)
    if not (answer_labels(evidence) or Vocabulary.of(worked)):
        return None
    last = {id for r in (*evidence.failures, *evidence.successes) for id in agents_in(r.trace, graph)[-1:]}
    speakers = [agent for agent in graph.agents if agent.id in last or len(graph.agents) == 1]
    informed = {id for item in graph.objects if item.kind in ("skill", "memory") for id in item.agents}
    return speakers[0].id if len(speakers) == 1 and not speakers[0].tools and speakers[0].id not in informed else None


def _failures_with_replies(evidence: Evidence) -> list[Rollout]:
    return [r for r in evidence.failures if not r.outcome.error and r.task.id in evidence.replies]


def _words(value: object) -> set[str]:
    return set(re.findall(r"\w+", as_text(value).casefold()))
