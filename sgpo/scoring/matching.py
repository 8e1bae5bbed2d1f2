"""Scorers that compare the output with the task's `expected`: exact, contains, regex and json."""

from __future__ import annotations

import json
import re
from typing import Any

from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.replay.rollout import Answer, Grade
from sgpo.tasks import Task
from sgpo.text import as_text, counted, embedded_json, one_line


class MatchingScorer:
    """Splits `expected` into named parts. All must hold, or with `score.partial`, the share that does counts."""

    fingerprint = None

    def __init__(self, project: Project) -> None:
        self._project = project
        self._config = project.config.score

    def prepare(self) -> None:
        if lacking := [task.id for task in self._project.tasks.tasks if self.expected(task) is None]:
            raise InputError(
                f"{self._project.tasks.file}: `expected` is missing from {counted(len(lacking), 'task')}, first from "
                f'{lacking[0]!r}, and score.kind = "{self._config.kind}" needs it. Add it, or use a judge or a '
                "Python scorer."
            )

    def expected(self, task: Task) -> Any:
        return task.expected

    def misses(self, expected: Any, output: Any) -> dict[str, str | None]:
        """For each part, what is wrong with it, or None. A part named "" is reported as no check."""
        raise NotImplementedError

    def grade(self, task: Task, answer: Answer) -> Grade:
        parts = self.misses(self.expected(task), answer.output)
        wrong = [miss for miss in parts.values() if miss]
        share = 1 - len(wrong) / len(parts) if self._config.partial and parts else float(not wrong)
        low, high = self._config.lowest, self._config.highest
        return Grade(
            score=low + share * (high - low) if wrong else high,
            feedback=" ".join(wrong),
            checks={name: miss is None for name, miss in parts.items() if name},
        )

    def _folded(self, value: object) -> str:
        text = as_text(value).strip()
        return text.casefold() if self._config.ignore_case else text

    def _same(self, expected: Any, output: Any) -> bool:
        """Equal as JSON. Text equals the value that it spells, since stdout and CSV cannot tell 42 from "42"."""
        if isinstance(expected, str) and isinstance(output, str):
            return self._folded(expected) == self._folded(output)
        if isinstance(expected, str) or isinstance(output, str):
            text, value = (expected, output) if isinstance(expected, str) else (output, expected)
            try:
                spelled = json.loads(text.lower() if isinstance(value, bool) else text)
            except (ValueError, RecursionError):
                return False
            return not isinstance(spelled, str) and self._same(spelled, value)
        if isinstance(expected, dict) and isinstance(output, dict):
            return expected.keys() == output.keys() and all(self._same(expected[k], output[k]) for k in expected)
        if isinstance(expected, list) and isinstance(output, list):
            return len(expected) == len(output) and all(map(self._same, expected, output))
        return isinstance(expected, bool) == isinstance(output, bool) and bool(expected == output)


class ExactScorer(MatchingScorer):
    def misses(self, expected: Any, output: Any) -> dict[str, str | None]:
        return {"": None if self._same(expected, output) else f"Expected exactly: {one_line(as_text(expected))}"}


class ContainsScorer(MatchingScorer):
    def misses(self, expected: Any, output: Any) -> dict[str, str | None]:
        text, wanted = self._folded(output), expected if isinstance(expected, list) else [expected]
        return {
            f"contains {n}" if len(wanted) > 1 else "": None
            if self._folded(part) in text
            else f"The output should contain: {one_line(as_text(part))}"
            for n, part in enumerate(wanted, 1)
        }


class RegexScorer(MatchingScorer):
    def expected(self, task: Task) -> Any:
        return self._config.pattern or task.expected

    def prepare(self) -> None:
        super().prepare()
        for task in self._project.tasks.tasks:
            try:
                re.compile(as_text(self.expected(task)))
            except re.error as error:
                file = self._project.source.path if self._config.pattern else self._project.tasks.file
                what = "score.pattern" if self._config.pattern else f"`expected` of task {task.id!r}"
                raise InputError(f"{file}: {what} is not a regular expression ({error}). Mend it.") from None

    def misses(self, expected: Any, output: Any) -> dict[str, str | None]:
        found = re.search(as_text(expected), as_text(output), re.IGNORECASE if self._config.ignore_case else 0)
        return {"": None if found else f"The output should match: {one_line(as_text(expected))}"}


class JsonScorer(MatchingScorer):
    """An expected object is compared key by key, and further keys in the output do no harm."""

    def misses(self, expected: Any, output: Any) -> dict[str, str | None]:
        expected, output = _parsed(expected), _parsed(output)
        if not isinstance(expected, dict):
            return {"": None if self._same(expected, output) else f"Expected this JSON: {one_line(as_text(expected))}"}
        if not isinstance(output, dict):
            return {"": "The output is not a JSON object.", **{key: self._miss(key, None, {}) for key in expected}}
        return {key: self._miss(key, value, output) for key, value in expected.items()}

    def _miss(self, key: str, value: Any, output: dict[str, Any]) -> str | None:
        if key not in output:
            return f"The field `{key}` is missing."
        return None if self._same(value, output[key]) else f"`{key}` should be {one_line(json.dumps(value))}."


def _parsed(value: Any) -> Any:
    try:
        return embedded_json(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
