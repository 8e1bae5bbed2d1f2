"""Two traces side by side: which steps belong together, and how they differ. Pure."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile, zip_longest
from typing import Any, Literal

from sgpo.replay.rollout import Step

Difference = Literal["step", "arguments", "result"]
"""Another step or none was taken, the same one with other arguments, or the same one with another result."""

_PROMPTED = ("model", "llm", "input", "message", "prompt", "system")
"""The kinds of step whose input is what a model was told."""
_HANDOFF_TOOL = "transfer_to_"
"""In the calls that sgpo observes, a handoff is a tool with such a name."""


@dataclass(frozen=True)
class Action:
    """What a step did. It lacks the prompt and the model's name, which are what an edit changes and not its effect."""

    agent: str | None
    kind: str | None
    name: str | None
    arguments: Any
    result: Any


@dataclass(frozen=True)
class AlignedStep:
    before: Action | None
    after: Action | None

    @property
    def difference(self) -> Difference | None:
        if self.before is None or self.after is None or _identity(self.before) != _identity(self.after):
            return "step"
        if self.before.arguments != self.after.arguments:
            return "arguments"
        return "result" if self.before.result != self.after.result else None


def align(before: Sequence[Step], after: Sequence[Step]) -> list[AlignedStep]:
    """Pair the steps of two traces in order, so that one added or dropped step does not shift all later ones."""
    old, new = _actions(before), _actions(after)
    # The matcher looks for the longest shared stretch, which need not be the one that both traces begin with.
    alike = list(takewhile(lambda step: step.difference is None, map(AlignedStep, old, new)))
    return [*alike, *_matched(old[len(alike) :], new[len(alike) :], (_call, _identity))]


def _matched(
    old: Sequence[Action], new: Sequence[Action], keys: Sequence[Callable[[Action], object]]
) -> Iterator[AlignedStep]:
    """Pair those with the same first key, those in between by the next key, and the rest by position."""
    if not keys:
        yield from (AlignedStep(*pair) for pair in zip_longest(old, new))
        return
    matcher = SequenceMatcher(None, list(map(keys[0], old)), list(map(keys[0], new)))
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        yield from _matched(old[old_start:old_end], new[new_start:new_end], () if tag == "equal" else keys[1:])


def _identity(action: Action) -> object:
    return action.agent, action.kind, action.name


def _call(action: Action) -> object:
    return _identity(action), json.dumps(action.arguments, sort_keys=True)


def _actions(trace: Sequence[Step]) -> list[Action]:
    """A model's turn that has no text and only calls tools is left to those calls."""
    return [
        _action(step)
        for step, following in zip_longest(trace, trace[1:])
        if not (step.kind == "model" and not step.output and following and following.kind == "tool")
    ]


def _action(step: Step) -> Action:
    result = (step.model_extra or {}).get("error") or step.output
    messages = isinstance(step.input, list) and any(isinstance(item, dict) and "role" in item for item in step.input)
    if step.kind in _PROMPTED or (messages and step.kind != "tool") or not (step.kind or step.name):
        return Action(step.agent, step.kind, None if step.kind in ("model", "llm") else step.name, None, result)
    arguments = None if step.input == {} else step.input
    if step.kind == "tool" and step.name and step.name.startswith(_HANDOFF_TOOL):
        return Action(step.agent, "handoff", step.name.removeprefix(_HANDOFF_TOOL), arguments, result)
    return Action(step.agent, step.kind, step.name, arguments, result)
