"""Scorers turn an answer into a grade. Each kind is one class and one entry in `sgpo.runtime`'s table."""

from __future__ import annotations

from typing import Protocol

from sgpo.replay.rollout import Answer, Grade
from sgpo.tasks import Task


class Scorer(Protocol):
    @property
    def fingerprint(self) -> object:
        """What its grades depend on beside the [score] table."""

    def prepare(self) -> None:
        """Raise InputError, before anything is spent, if the tasks or the config do not suit this scorer."""

    def grade(self, task: Task, answer: Answer) -> Grade:
        """Raises Unavailable on an outage."""
