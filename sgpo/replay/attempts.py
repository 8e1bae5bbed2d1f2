"""Getting one outcome and one grade, whatever goes wrong on the way."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

from sgpo.budget import Usage
from sgpo.errors import OutageError
from sgpo.project import Project
from sgpo.replay.exports import LoadFailure
from sgpo.replay.retries import with_retries
from sgpo.replay.rollout import Grade, Outcome, Unavailable
from sgpo.replay.runners import Runner
from sgpo.scoring import Scorer
from sgpo.tasks import Task

T = TypeVar("T")


class Attempts:
    def __init__(self, project: Project, runner: Runner, scorer: Scorer, cancelled: threading.Event) -> None:
        self._project = project
        self._runner = runner
        self._scorer = scorer
        self._cancelled = cancelled
        self._crying_wolf: set[str] = set()

    def load(self, tree: str) -> str | None:
        """Why a snapshot does not start, or None if it does."""
        try:
            self._patiently(lambda: self._runner.load(tree))
        except LoadFailure as failure:
            return str(failure)
        except Unavailable as outage:
            if tree == self._project.base.tree:
                raise self._gave_up("Loading the harness", outage) from None
            self._runner.rest(self._project.base.tree)
            self.load(self._project.base.tree)
            return f"it reports an outage while its base loads: {outage}"
        return None

    def outcome(self, tree: str, task: Task, seed: int, control: Callable[[Callable[[], Outcome]], Outcome]) -> Outcome:
        """Run the harness. An outage is retried and then raised, unless the snapshot itself is its cause.

        `control` pays for the extra rollout of the base that tells the two apart.
        """
        base = self._project.base.tree
        try:
            if tree in self._crying_wolf:
                return self._once(tree, task, seed)
            return self._patiently(lambda: self._once(tree, task, seed))
        except Unavailable as outage:
            if tree == base:
                raise self._gave_up(f"Task {task.id!r}", outage) from None
        try:
            control(lambda: self._patiently(lambda: self._once(base, task, seed)))
        except Unavailable as outage:
            raise self._gave_up(f"Task {task.id!r}", outage) from None
        try:
            return self._once(tree, task, seed)  # The outage may have ended just as the base was tried.
        except Unavailable as outage:
            self._crying_wolf.add(tree)
            return Outcome(error=f"it keeps reporting an outage on a task that its base completes: {outage}")

    def grade(self, task: Task, outcome: Outcome) -> Grade:
        if outcome.error is not None:
            return Grade(score=self._project.config.score.lowest, feedback=outcome.error, usage=Usage())
        try:
            return self._patiently(lambda: self._scorer.grade(task, outcome.answer))
        except Unavailable as outage:
            raise self._gave_up(f"Scoring task {task.id!r}", outage) from None

    def _once(self, tree: str, task: Task, seed: int) -> Outcome:
        try:
            return self._runner.run(tree, task, seed)
        except LoadFailure as failure:
            return Outcome(error=f"the harness does not load: {failure}")

    def _patiently(self, attempt: Callable[[], T]) -> T:
        replay = self._project.config.replay
        return with_retries(attempt, replay.retries, replay.backoff, self._cancelled)

    def _gave_up(self, what: str, outage: Unavailable) -> OutageError:
        return OutageError(
            f"{what} still met an outage after {self._project.config.replay.retries} retries: {outage}\n"
            "It was not scored. Check the endpoint, the key and the quota, then run the same command to go on."
        )
