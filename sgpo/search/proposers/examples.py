"""Choosing worked examples from the optimization tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from sgpo.config import Config
from sgpo.digests import derive_random
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agent_of, agents_in
from sgpo.search.brief import Brief
from sgpo.search.proposers.evidence import in_turns
from sgpo.text import as_text
from sgpo_compiler import Request

_SETS = 6
_FREE_FORM = 4
"""How many examples to show when the answers are not a small set of labels."""


def example_sets(request: Request, brief: Brief, config: Config) -> Iterator[list[dict[str, str]]]:
    """Different selections that fit the caps. Each covers as many different answers as it can, failures first."""
    answered = [
        (rollout, answer)
        for rollout in (*brief.failures, *brief.successes)
        if (answer := _answer(rollout, request.targets[0], brief, config)) and as_text(rollout.task.input).strip()
    ]
    kinds = len({answer for _, answer in answered})
    labelled = kinds * 2 <= len(answered)
    failed = {rollout.task.id for rollout in brief.failures}
    for number in range(_SETS):
        rng = derive_random("examples", number)
        rng.shuffle(answered)
        by_answer = defaultdict(list)
        for rollout, answer in sorted(answered, key=lambda pair: pair[0].task.id not in failed):
            by_answer[answer].append({"input": as_text(rollout.task.input), "output": answer})
        ordered = in_turns(by_answer.values())
        wanted = (kinds if labelled else _FREE_FORM) * (2 - number % 2 if labelled else 1)
        if chosen := _within_caps(ordered, wanted, config):
            rng.shuffle(chosen)
            yield chosen


def _answer(rollout: Rollout, target: str, brief: Brief, config: Config) -> str | None:
    """What the target should have said: the expected answer if it speaks last, else what it said when all went well."""
    graph, expected = brief.graph, rollout.task.expected
    passed = rollout.grade.score >= config.score.passing
    acted = agents_in(rollout.trace, graph)
    if acted and acted[-1] != target:
        said = [step.output for step in rollout.trace if step.output and agent_of(step, graph) == target]
        return as_text(said[-1]).strip() if passed and said else None
    # Under a regex or a Python scorer, `expected` may describe the answer without being one.
    literal = {"regex": False, "python": isinstance(expected, str), "contains": not isinstance(expected, list)}
    if expected is not None and literal.get(config.score.kind, True):
        return as_text(expected).strip()
    return as_text(rollout.outcome.answer.output).strip() if passed else None


def _within_caps(examples: list[dict[str, str]], wanted: int, config: Config) -> list[dict[str, str]]:
    """Half the line cap is left for removing an earlier block, and part of the other for quotes and indentation."""
    lines, characters = config.search.max_changed_lines // 2 - 6, config.search.max_added_characters * 0.6
    chosen: list[dict[str, str]] = []
    for example in examples:
        text = example["input"] + example["output"]
        if len(chosen) < wanted and text.count("\n") + 3 <= lines and len(text) + 30 <= characters:
            lines, characters = lines - text.count("\n") - 3, characters - len(text) - 30
            chosen.append(example)
    return chosen
