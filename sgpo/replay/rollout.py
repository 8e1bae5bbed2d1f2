"""One run of the harness on one task: what it answered and how that was scored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf

from sgpo.budget import Usage
from sgpo.model.outages import Call, Unavailable
from sgpo.project.limits import MAX_ANSWER_BYTES, MAX_NESTING, MIB
from sgpo.project.secrets import Secrets
from sgpo.project.tasks import Task

TOO_LARGE = f"the answer is larger than {MAX_ANSWER_BYTES // MIB} MiB"
TOOL_DESCRIPTION = "tool description"
TOO_DEEP = f"the answer is nested more than {MAX_NESTING} levels deep"


class Stalled(Unavailable):
    """A rollout timed out waiting for the model, which is either down or slow on this one task."""


class Disturbed(Unavailable):
    """A rollout shared its folder with one that wrote there. It begins again in a folder of its own."""


def _passed(value: object) -> object:
    words = {"pass": True, "passed": True, "ok": True, "fail": False, "failed": False}
    return words.get(value.lower(), value) if isinstance(value, str) else value


def _total(value: object) -> object:
    """Tokens as a number, or as the usage object of a provider."""
    if not isinstance(value, dict):
        return value
    parts = ("input", "output", "input_tokens", "output_tokens", "prompt_tokens", "completion_tokens")
    counts = [value[part] for part in parts if isinstance(value.get(part), int)]
    return value.get("total", value.get("total_tokens", sum(counts) if counts else value))


Checks = dict[str, Annotated[bool, BeforeValidator(_passed)]]


class Step(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    agent: str | None = None
    kind: str | None = None
    name: str | None = None
    input: Any = None
    output: Any = None
    turn: Any = None


class Answer(BaseModel):
    """What a harness may return beside its output. Keys of its own reach a Python scorer."""

    model_config = ConfigDict(frozen=True, extra="allow")

    output: Any = None
    trace: tuple[Step, ...] | None = None
    tokens: Annotated[Annotated[int, Field(ge=0)] | None, BeforeValidator(_total)] = None
    cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    prompt_hash: str | None = None
    checks: Checks | None = None
    refused: bool | None = None
    """Whether a guardrail or the model declined to answer."""


class Verification(BaseModel):
    """How a task's `verify` command ended. An answer has it under `verify`."""

    status: int | None
    """None after a timeout."""
    output: str
    reward: float | None = None
    """What a Harbor task's tests wrote, from 0 to 1. Their status then says nothing."""

    @property
    def share(self) -> float:
        """Of the top score."""
        return float(self.status == 0) if self.reward is None else self.reward


class Sent(NamedTuple):
    """A text that a rollout gave to a model."""

    role: str
    """That of its message, or TOOL_DESCRIPTION."""
    text: str
    calls: tuple[int, ...]
    """The calls that held it, from 1."""
    name: str = ""
    """The tool that it describes."""


@dataclass(frozen=True)
class Observed:
    """What a rollout's requests to models show."""

    trace: tuple[Step, ...] = ()
    calls: tuple[Call, ...] = ()
    prompt_hash: str | None = None
    refused: bool = False
    sent: tuple[Sent, ...] = ()


class Shape(NamedTuple):
    """Of a returned object with the key `output`: what decides whether that alone is the answer."""

    keys: tuple[str, ...]
    """Its other keys."""
    typed: bool
    nested: bool
    """Whether the output has such a key itself."""
    wrapped: bool = False
    """What was decided."""


@dataclass(frozen=True)
class Unredacted:
    answer: Answer
    secrets: Secrets


class Outcome(BaseModel):
    model_config = ConfigDict(frozen=True)

    answer: Answer = Answer()
    calls: tuple[Call, ...] = ()
    sent: tuple[Sent, ...] = ()
    """Kept beside the trace, which may be the runner's own."""
    error: str | None = None
    """Why there is no output: a crash or a timeout."""
    never_started: bool = False
    seconds: float | None = None
    """How long the harness took over the task, without the wait for a worker or a folder."""
    shape: Shape | None = None
    redacted: bool = False
    """Whether secrets are hidden in the answer, which therefore cannot be scored again."""
    unredacted: InstanceOf[Unredacted] | None = Field(None, exclude=True, repr=False)
    """The answer as it was given, held only until it is scored."""

    def brief(self) -> Outcome:
        """Without the output, the trace and what was sent, which are most of its size."""
        kept = {name: getattr(self.answer, name) for name in ("tokens", "cost", "prompt_hash", "checks")}
        answer = Answer(**{name: value for name, value in kept.items() if value is not None})
        return self.model_copy(update={"answer": answer, "sent": ()})


class Grade(BaseModel):
    model_config = ConfigDict(frozen=True)

    score: float
    feedback: str = ""
    checks: Checks = {}
    usage: Usage = Usage()


class Scorer(Protocol):
    @property
    def fingerprint(self) -> object:
        """What its grades depend on beside the [score] table."""

    def prepare(self) -> None:
        """Raise InputError, before anything is spent, if the tasks or the config do not suit this scorer."""

    def grade(self, task: Task, answer: Answer) -> Grade:
        """Raises Unavailable on an outage."""


@dataclass(frozen=True)
class Rollout:
    task: Task
    seed: int
    outcome: Outcome
    grade: Grade
    key: str
    """Where the outcome, with its trace, is in the cache."""

    @property
    def trace(self) -> tuple[Step, ...]:
        return self.outcome.answer.trace or ()

    @property
    def checks(self) -> dict[str, bool]:
        return (self.outcome.answer.checks or {}) | self.grade.checks
