"""From what a harness returned, and what it was seen to do, to the outcome that is scored and kept."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from sgpo.errors import InputError
from sgpo.project.secrets import Secrets
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Answer, Observed, Outcome, Shape, Step, Unredacted, Verification
from sgpo.text import as_text

Trace = tuple[Step, ...]
_DETAILS = Answer.model_fields.keys() - {"output"}


@dataclass(frozen=True)
class Reply:
    """What a runner brings back. Only `error` has its secrets hidden."""

    value: Any = None
    typed: bool = False
    """Whether the value was an instance of a class, such as a dataclass, before it became JSON."""
    observed: Observed = field(default_factory=Observed)
    error: str | None = None
    never_started: bool = False
    quoted: Secrets = field(default_factory=Secrets)
    """The secrets that it is known to hold."""
    seconds: float | None = None
    verification: Verification | None = None

    def noting(self, secrets: Secrets) -> Reply:
        """With those of these secrets that it holds."""
        found = secrets.found_in([self.value, [dict(step) for step in self.observed.trace], self.observed.sent])
        return replace(self, quoted=Secrets(tuple(sorted({*found, *self.quoted.values})))) if found else self


def outcome_of(reply: Reply, task: Task, *, python_scorer: bool, named: Callable[[Trace], Trace]) -> Outcome:
    """`named` gives observed steps their agents."""
    value, observed = reply.value, reply.observed
    wrapped, shape = isinstance(value, dict) and "output" in value, None
    if wrapped and not _is_trace(value.get("trace")):
        shape = Shape(
            tuple(key for key in value if key != "output"), reply.typed, '"output"' in as_text(value["output"])
        )
        wrapped = is_wrapper(shape, task, python_scorer=python_scorer)
    answer = _read_wrapper(value, task) if wrapped else Answer(output=value)
    seen = {
        "trace": named(observed.trace) if observed.trace and not answer.trace else None,
        "prompt_hash": None if answer.prompt_hash else observed.prompt_hash,
        "refused": answer.refused is None and observed.refused,
        "verify": reply.verification and reply.verification.model_dump(),
    }
    if additions := {name: given for name, given in seen.items() if given}:
        answer = answer.model_copy(update=additions)
    unredacted, sent = None, observed.sent
    if reply.quoted.values:
        unredacted, answer = Unredacted(answer, reply.quoted), redacted(answer, reply.quoted)
        sent = tuple(
            item._replace(text=reply.quoted.hide(item.text), name=reply.quoted.hide(item.name)) for item in sent
        )
    return Outcome(
        answer=answer,
        calls=observed.calls,
        sent=sent,
        error=reply.error,
        never_started=reply.never_started,
        seconds=None if reply.seconds is None else round(reply.seconds, 4),
        shape=shape and shape._replace(wrapped=wrapped),
        redacted=unredacted is not None,
        unredacted=unredacted,
    )


def redacted(answer: Answer, secrets: Secrets) -> Answer:
    return Answer.model_validate(secrets.hide_in(json.loads(json.dumps(answer.model_dump(exclude_unset=True)))))


def is_wrapper(shape: Shape, task: Task, *, python_scorer: bool) -> bool:
    """Whether an object with `output` describes the rollout, or is the harness's own answer with such a field."""
    details, others = _DETAILS & set(shape.keys), set(shape.keys) - _DETAILS
    expected = task.expected.keys() if isinstance(task.expected, dict) else set()
    if python_scorer and not shape.typed:
        return True  # Its other keys reach the scorer, so nothing is lost.
    if "output" in expected and details <= expected:
        return shape.nested and not others
    if not others or "trace" in details:
        return True
    # LangChain's AgentExecutor returns `input` beside `output`, and a task expects the latter.
    return not shape.typed and (bool(details) or (task.expected is not None and not others & expected))


def _is_trace(value: Any) -> bool:
    """One that has steps leaves no doubt."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _read_wrapper(value: dict[str, Any], task: Task) -> Answer:
    try:
        return Answer.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"The runner's answer for task {task.id!r} has a bad `{'.'.join(map(str, problem['loc']))}`: "
            f"{problem['msg']}. A trace is a list of objects, tokens and cost are numbers, and checks map a name to "
            'true or false. Mend the runner, or if this is the harness\'s own answer, return it as {"output": answer}.'
        ) from None
