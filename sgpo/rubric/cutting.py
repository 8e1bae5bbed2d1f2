"""Shortening a trace for a prompt.

It shows what the harness was given and did, and nothing of how it was scored.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise
from typing import Any

from sgpo.replay.rollout import Rollout, Step
from sgpo.replay.traces import agent_of
from sgpo.text import as_text, counted, shorten
from sgpo_compiler import Graph

_GRADING = re.compile(r"(score|grade|check|eval|reward|feedback|verdict|assert|expect)\w*", re.IGNORECASE)
"""Kinds of step in which a runner may note the outcome."""
_TROUBLE = re.compile(
    r"error|exception|traceback|fail|invalid|denied|refus|timed? ?out|not found|no such|cannot|unable", re.IGNORECASE
)
_READABLE, _SHORTEST, _NAME = 240, 12, 80
_Parts = dict[str, str]
_Passage = tuple[str, ...]
_Search = Callable[[str], re.Match[str] | None]


@dataclass(frozen=True)
class Transcript:
    """A rollout's input, steps and output as text, without its grade."""

    input: str
    steps: tuple[_Parts, ...]
    output: str

    @classmethod
    def of(cls, rollout: Rollout, graph: Graph) -> Transcript:
        given, output = as_text(rollout.task.input), as_text(rollout.outcome.answer.output)
        told = {passage for agent in graph.agents for passage in _passages(agent.instruction or "")}
        steps = [
            _step_fields(step, graph, given, told) for step in rollout.trace if not _GRADING.fullmatch(step.kind or "")
        ]
        steps = [step for step in steps if step.get("kind") != "input" or "input" in step]
        if len(steps) == 1 and not steps[0].keys() & {"input", "error"} and steps[0].get("output") == output:
            steps = []
        return cls(given, tuple(steps), output)

    @cached_property
    def _find_error(self) -> _Search:
        """A cached search for signs of an error.

        A cut tries some thirty widths, and a tool's output may have megabytes.
        """
        return cache(_TROUBLE.search)

    def cut(self, room: int, hint: str = "") -> str:
        """Render it in at most `room` characters.

        Long texts are shortened first, and then the least informative steps are left out.
        """
        everything = range(len(self.steps))
        if len(whole := self._lines(everything, room)) <= room:
            return whole
        order = _steps_by_importance(self.steps, hint, self._find_error)
        width = min(_READABLE, room // 8)
        kept = order[: _largest(0, len(order), lambda count: len(self._lines(set(order[:count]), width)) <= room)]
        return self._lines(set(kept), _largest(_SHORTEST, room, lambda w: len(self._lines(set(kept), w)) <= room))

    def _lines(self, kept: Collection[int], width: int) -> str:
        lines = [f"Input: {_quoted(shorten(self.input, 2 * width))}"]
        for shown, numbers in groupby(range(len(self.steps)), kept.__contains__):
            if shown:
                lines += [
                    f"Step {n + 1}: {_quoted(_shortened_step(self.steps[n], width, self._find_error))}" for n in numbers
                ]
            else:
                lines.append(f"({counted(len(list(numbers)), 'step')} left out)")
        return "\n".join([*lines, f"Output: {_quoted(shorten(self.output, 2 * width))}"])


def cut_trace(rollout: Rollout, graph: Graph, room: int, hint: str = "") -> str:
    """Render a rollout in at most `room` characters.

    Steps that share words with `hint` are kept before others.
    """
    return Transcript.of(rollout, graph).cut(room, hint)


def _step_fields(step: Step, graph: Graph, given: str, told: Collection[_Passage]) -> _Parts:
    """The fields of a step that a model may see.

    The runner's own keys are left out, except `error`, since any of them could reveal the grade.
    """
    parts = {
        "agent": step.agent or agent_of(step, graph),
        "kind": step.kind,
        "name": None if step.kind == "model" else step.name,
        "input": step.input if step.kind == "tool" else _without_instruction_lines(_latest_messages(step.input), told),
        "output": step.output,
        "error": (step.model_extra or {}).get("error"),
    }
    texts = {key: as_text(value) for key, value in parts.items() if value not in (None, "")}
    return {key: text for key, text in texts.items() if (key, text.strip()) != ("input", given.strip())}


def _latest_messages(sent: Any) -> Any:
    """The chat messages since the model last spoke, without the instruction.

    Any other input is unchanged.
    """
    if not isinstance(sent, list) or not all(isinstance(item, dict) for item in sent):
        return sent
    if not any("role" in item for item in sent):
        return sent
    news: list[str] = []
    for item in sent:
        if item.get("role") == "assistant" or item.get("type") in ("function_call", "reasoning"):
            news = []
        elif item.get("role") not in ("system", "developer"):
            said = item.get("content", item.get("output", ""))
            pieces = said if isinstance(said, list) else [said]
            news += [as_text(piece.get("text", piece) if isinstance(piece, dict) else piece) for piece in pieces]
    return "\n".join(news)


def _passages(instruction: str) -> list[_Passage]:
    """Each line with the next, or its only line. One line of several may as well be a label that was handed over."""
    lines = [line.strip() for line in instruction.splitlines() if line.strip()]
    return [*pairwise(lines)] or [tuple(lines)]


def _without_instruction_lines(sent: Any, told: Collection[_Passage]) -> Any:
    """Remove the passages of instructions from an input, since their worked examples hold expected answers."""
    if isinstance(sent, dict):
        return {key: _without_instruction_lines(item, told) for key, item in sent.items()}
    if isinstance(sent, list):
        return [_without_instruction_lines(item, told) for item in sent]
    if isinstance(sent, str):
        lines = sent.splitlines()
        filled = [number for number, line in enumerate(lines) if line.strip()]
        spans = (*zip(filled), *pairwise(filled))
        quoted = {number for span in spans if tuple(lines[n].strip() for n in span) in told for number in span}
        return "\n".join(line for number, line in enumerate(lines) if number not in quoted).strip()
    return sent


def _steps_by_importance(steps: Sequence[_Parts], hint: str, search: _Search) -> list[int]:
    """Order the steps by how much they explain.

    First comes the first error of each kind, then steps that match the hint, then the rest from
    both ends inwards.
    """
    wanted, seen, ranks = _words(hint), set(), []
    for number, step in enumerate(steps):
        sign = search(step.get("output", ""))
        trouble = (step.get("name"), sign[0].lower() if sign else "error") if sign or "error" in step else None
        first = trouble is not None and trouble not in seen
        seen.add(trouble)
        ranks.append([first, len(wanted and wanted & _words(" ".join(step.values()))), trouble is not None])
        if first and number:
            ranks[number - 1][2] = True  # The call that led to it.
    last = len(steps) - 1
    return sorted(range(len(steps)), key=lambda n: (*ranks[n], -min(2 * n + 1, last - n)), reverse=True)


def _shortened_step(step: _Parts, width: int, search: _Search) -> _Parts:
    widths = dict.fromkeys(("input", "output", "error"), width)
    return {key: _excerpt(text, widths.get(key, _NAME), search) for key, text in step.items()}


def _excerpt(text: str, width: int, search: _Search) -> str:
    """Shorten a text to its two ends, or to the part around an error if the ends show none."""
    ends = shorten(text, width)
    if ends == text or _TROUBLE.search(ends) or not (sign := search(text)):
        return ends
    start = max(0, sign.start() - width // 4)
    return f"…{text[start : start + width - 2]}…"


def _largest(low: int, high: int, fits: Callable[[int], bool]) -> int:
    """The largest number in the range that fits, or else the lowest."""
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(middle) else (low, middle - 1)
    return low


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.casefold()))


def _quoted(value: object) -> str:
    """As JSON on one line, so that nothing in a trace can pose as part of the prompt."""
    return re.sub("[\x85\u2028\u2029]", " ", json.dumps(value, ensure_ascii=False))
