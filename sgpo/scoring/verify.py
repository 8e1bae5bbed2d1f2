"""The scorer `verify`: the task's own command, run in the workspace that the rollout left."""

from __future__ import annotations

from sgpo.errors import InputError
from sgpo.project.config.section import Section
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Answer, Grade, Verification
from sgpo.scoring.scorer import Scorer


class VerifyScorer(Scorer[Section]):
    def prepare(self) -> None:
        for task in self.project.tasks.tasks:
            if not (task.workspace and task.workspace.verify):
                raise InputError(
                    f'{self.project.tasks.file}: task {task.id!r} has no `verify`, which kind = "verify" needs. Give '
                    'it a command, as in "verify": "python -m pytest -q", or choose another scorer.'
                )

    def grade(self, task: Task, answer: Answer) -> Grade:
        found = Verification.model_validate((answer.model_extra or {}).get("verify"))
        score = self.config.highest if found.share == 1 else self.config.lowest + found.share * self.config.span
        if found.status is None:
            ending = "timed out"
        else:
            ending = (
                f"exited with status {found.status}" if found.reward is None else f"gave a reward of {found.reward:g}"
            )
        command = task.workspace and task.workspace.verify
        return Grade(score=score, feedback=f"`{command}` {ending}.\n{found.output}".strip())

    def right_answer(self, task: Task) -> Answer | None:
        """No reply is right or wrong in itself."""
        return None
