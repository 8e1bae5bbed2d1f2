"""The scorer `json`: the output has the fields of `expected`."""

from __future__ import annotations

import json
from typing import Any

from sgpo.model.embedded import find_json
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Answer
from sgpo.scoring.equality import by_normal_key, normal, same
from sgpo.scoring.matching import MatchingScorer, Misses, PartOptions, shown


class JsonScorer(MatchingScorer[PartOptions]):
    """An expected object is compared key by key, and further keys in the output do no harm."""

    options_type = PartOptions

    def misses(self, expected: Any, answer: Answer, task: Task) -> Misses:
        expected = parsed(expected)
        output = parsed(answer.output, expected)
        if not (isinstance(expected, dict) and expected):
            right = same(expected, output, ignore_case=self.options.ignore_case)
            return {"": None if right else f"Expected this JSON: {shown(expected)}"}
        if not isinstance(output, dict):
            return {"": "The output is not a JSON object.", **{key: self._miss(key, None, {}) for key in expected}}
        return {key: self._miss(key, value, by_normal_key(output)) for key, value in expected.items()}

    def _miss(self, key: str, value: Any, output: dict[str, Any]) -> str | None:
        if normal(key) not in output:
            return f"The field `{key}` is missing."
        if same(value, output[normal(key)], ignore_case=self.options.ignore_case):
            return None
        return f"`{key}` should be {shown(json.dumps(value, ensure_ascii=False))}."


def parsed(value: Any, like: object = None) -> Any:
    """The JSON in a text, or else the value as it is.

    Citations, templates and other brackets are passed over. Of several values, the one with most of the keys of `like`
    is taken; among equals, one in a code fence, and then the last.
    """
    try:
        return find_json(value, like) if isinstance(value, str) else value
    except ValueError:
        return value
