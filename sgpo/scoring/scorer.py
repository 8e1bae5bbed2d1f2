"""What a scorer is given, and what it must do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

from sgpo.project.config.section import Section
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Answer, Grade
from sgpo.text import as_text

if TYPE_CHECKING:
    from sgpo.ledger.progress import Progress
    from sgpo.model.client import ModelClient
    from sgpo.project.project import Project
    from sgpo.replay.exports.export import Exports
    from sgpo.replay.programs import Supervisor

Options = TypeVar("Options", bound=Section)
NONSENSE = "Zebras juggle teapots underwater"


class Services(Protocol):
    """The part of a runtime that a scorer may use."""

    project: Project
    progress: Progress
    exports: Exports
    supervisor: Supervisor

    def model(self, name: str | None = None) -> ModelClient: ...


class Scorer(Generic[Options]):
    options_type: ClassVar[type[Section]] = Section
    """Its own keys of the [score] table."""
    follows_rules: ClassVar[bool] = False
    """Whether a grade is free and certain, so that `doctor` can try every task and trust each result."""

    def __init__(self, services: Services, options: Options) -> None:
        self.project = services.project
        self.config = services.project.config.score
        self.options = options

    @property
    def fingerprint(self) -> object:
        """What its grades depend on beside the task, the answer and the [score] table."""
        return None

    def prepare(self) -> None:
        """Raise InputError, before anything is spent, if the tasks or the config do not suit this scorer."""

    def grade(self, task: Task, answer: Answer) -> Grade:
        """The answer has no thinking in it. Raises Unavailable on an outage."""
        raise NotImplementedError

    def alternatives(self, expected: Any) -> list[Any]:
        """The expectations of which an answer must meet one."""
        return expected if self.config.match == "any" and isinstance(expected, list) and expected else [expected]

    def right_answer(self, task: Task) -> Answer | None:
        """An answer that should pass, if the task tells of one.

        Return None if `expected` describes replies without being one, so that `doctor` does not try it as an answer
        and no worked example shows it.
        """
        return None if task.expected is None else Answer(output=self.alternatives(task.expected)[0])

    def example_reply(self, task: Task) -> str | None:
        """What a worked example may show as the reply. None where `expected` describes replies without being one."""
        answer = self.right_answer(task)
        return None if answer is None else as_text(answer.output).strip()

    def wrong_answers(self, task: Task) -> list[Answer]:
        """Answers of which at least one should fail, if the task tells of any."""
        return [] if task.expected is None else [Answer(output=_spoiled(self.alternatives(task.expected)[0]))]


def _spoiled(value: Any) -> Any:
    """Another value of the same form, so that a scorer which relies on the form can read it."""
    if isinstance(value, dict) and value:
        return {key: _spoiled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_spoiled(item) for item in value or [None]]
    if isinstance(value, bool):
        return not value
    return -3 * value + (-1009 if value > 0 else 1009) if isinstance(value, int | float) else NONSENSE
