"""The configured scorer, behind the rules that hold for every kind.

A grade is reused only while the task, the [score] table, the scorer's fingerprint (such as the set of labels, or the
judge's settings) and `RULES` stay the same. A reply that never ends its thinking is graded as empty.
"""

from __future__ import annotations

from sgpo.model.thinking import without_thinking
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Answer, Grade
from sgpo.scoring.kinds import SCORERS, read_options
from sgpo.scoring.scorer import Services
from sgpo.text import as_text

RULES = 2
"""Raise it with any change that can alter a grade: cached grades and recorded scores are then not reused."""


class Grader:
    def __init__(self, services: Services) -> None:
        options = read_options(services.project.source)
        self.scorer = SCORERS[services.project.config.score.kind](services, options)
        self._options = as_text(options.model_dump())

    @property
    def fingerprint(self) -> object:
        return RULES, self.scorer.fingerprint

    def prepare(self) -> None:
        self.scorer.prepare()

    def grade(self, task: Task, answer: Answer) -> Grade:
        """Grade what the harness said, not what it thought. A tag that the task asks for is part of the answer."""
        wanted = as_text(task.expected) + self._options
        trace = answer.trace and tuple(
            step if step.kind == "tool" else step.model_copy(update={"output": without_thinking(step.output, wanted)})
            for step in answer.trace
            if step.kind not in ("thinking", "reasoning")
        )
        spoken = answer.model_copy(update={"output": without_thinking(answer.output, wanted), "trace": trace})
        return self.scorer.grade(task, spoken)
