"""The user's own scoring function, run from the base's snapshot so that no candidate can change it."""

from __future__ import annotations

import math

from pydantic import ValidationError

from sgpo.errors import InputError, OutageError
from sgpo.project import Project
from sgpo.replay.exports import Exports, LoadFailure
from sgpo.replay.processes import Supervisor
from sgpo.replay.rollout import Answer, Grade, Unavailable
from sgpo.replay.workers import WorkerPool
from sgpo.tasks import Task
from sgpo.text import as_text, one_line


class PythonScorer:
    fingerprint = None

    def __init__(self, project: Project, exports: Exports, supervisor: Supervisor) -> None:
        self._project = project
        self._reference = project.config.score.entrypoint or ""
        self._workers = WorkerPool(exports, supervisor, {"function": self._reference}, isolated=False, users="scorer")

    def prepare(self) -> None:
        try:
            self._workers.load(self._project.base.tree)
        except LoadFailure as failure:
            raise self._project.load_error(f"score.entrypoint {self._reference!r}", str(failure)) from None
        except Unavailable as outage:
            raise OutageError(f"Loading the scorer met an outage: {outage}\nRun the same command again.") from None

    def grade(self, task: Task, answer: Answer) -> Grade:
        result = answer.model_dump(exclude={"trace"})
        result["trace"] = [step.model_dump(exclude_none=True) for step in answer.trace or ()]
        reply = self._workers.call(self._project.base.tree, task.for_scorer(), result)
        if "error" in reply:
            raise self._error(task, f"failed with {reply['error']}. Make it return a score for any output")
        details = reply["value"] if isinstance(reply["value"], dict) else {"score": reply["value"]}
        score, config = details.get("score"), self._project.config.score
        if not isinstance(score, int | float) or math.isnan(score):
            raise self._error(
                task, f"returned {one_line(repr(reply['value']))}. Return a number, or {{'score': number}}"
            )
        if not config.lowest <= score <= config.highest:
            span = f"[{config.lowest:g}, {config.highest:g}]"
            raise self._error(task, f"returned {score}, outside score.range {span}. Mend it, or widen the range")
        try:
            return Grade(
                score=score, feedback=as_text(details.get("feedback") or ""), checks=details.get("checks") or {}
            )
        except ValidationError:
            raise self._error(task, "returned bad `checks`. Map each name to true or false") from None

    def _error(self, task: Task, what: str) -> InputError:
        return InputError(f"On task {task.id!r}, the scorer {self._reference} {what}.")
