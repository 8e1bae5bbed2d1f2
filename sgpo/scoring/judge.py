"""A model as the scorer."""

from __future__ import annotations

import re
from functools import cached_property

from pydantic import Field, create_model

from sgpo.budget import Usage
from sgpo.digests import derive_seed
from sgpo.errors import InputError
from sgpo.model.client import ModelClient, UnusableReply
from sgpo.model.prompts import render
from sgpo.model.replies import read_reply, strict_schema
from sgpo.project import Project
from sgpo.replay.rollout import Answer, Grade, Unavailable
from sgpo.tasks import Task
from sgpo.text import as_text, decode, shorten


def rubric_of(project: Project) -> str | None:
    """`score.rubric` is the rubric, or the path of a file that holds it."""
    rubric = project.config.score.rubric
    if rubric is None or not re.fullmatch(r"[^\n]{1,200}\.(md|txt|rst)", rubric):
        return rubric
    content = project.read(project.source.resolve(rubric))
    if content is None:
        raise project.source.error(f"score.rubric is {rubric!r}, and there is no such file. Correct the path.")
    return decode(content, rubric)


class JudgeScorer:
    def __init__(self, project: Project, client: ModelClient) -> None:
        self._project = project
        self._client = client
        config = project.config.score
        self._schema = create_model(
            "Judgement", reason=(str, ...), score=(float, Field(ge=config.lowest, le=config.highest, strict=True))
        )
        self._attempts: dict[str, int] = {}

    @cached_property
    def _rubric(self) -> str | None:
        return rubric_of(self._project)

    @property
    def fingerprint(self) -> object:
        return self._rubric, self._client.config.name

    def prepare(self) -> None:
        lacking = [task.id for task in self._project.tasks.tasks if task.expected is None and _own_rubric(task) is None]
        if self._rubric is None and lacking:
            raise InputError(
                f"{self._project.tasks.file}: the judge has nothing to judge task {lacking[0]!r} by. "
                "Give the task `expected` or `rubric`, or set score.rubric."
            )

    def grade(self, task: Task, answer: Answer) -> Grade:
        room = self._client.config.max_prompt_characters // 3
        prompt = render(
            "judge",
            rubrics=[as_text(rubric) for rubric in (self._rubric, _own_rubric(task)) if rubric],
            input=shorten(as_text(task.input), room),
            expected=None if task.expected is None else shorten(as_text(task.expected), room),
            output=shorten(as_text(answer.output), room),
            lowest=self._project.config.score.lowest,
            highest=self._project.config.score.highest,
        )
        # After an unusable reply, the same question at temperature 0 would only get the same reply again.
        failures = self._attempts.get(prompt, 0)
        seed, temperature = derive_seed(prompt, failures), 0.5 if failures else 0
        usage = Usage()
        try:
            completion = self._client.complete(prompt, strict_schema(self._schema), seed, temperature)
            usage = self._client.usage(completion)
            judgement = read_reply(completion, self._schema, prompt).model_dump()
        except UnusableReply as error:
            self._attempts[prompt] = failures + 1
            raise Unavailable(f"the judge's reply is unusable: {error}", usage=usage) from None
        return Grade(score=judgement["score"], feedback=judgement["reason"], usage=usage)


def _own_rubric(task: Task) -> object:
    """Under a key in any case, as a spreadsheet's header has it."""
    return next((value for key, value in task.extra.items() if key.strip().lower() == "rubric"), None)
