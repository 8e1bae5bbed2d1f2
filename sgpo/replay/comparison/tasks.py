"""One task before and after, fit to be shown: without secrets, cut to length, and with only the text allowed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from sgpo.cache import Cache
from sgpo.errors import InputError
from sgpo.ledger.records import Frozen, MeanUsage, RolloutRow
from sgpo.project.project import Project, Workspace
from sgpo.project.secrets import Secrets
from sgpo.project.tasks import Task
from sgpo.replay.comparison.alignment import Action, AlignedStep, Difference, align
from sgpo.replay.comparison.excerpts import excerpts
from sgpo.replay.comparison.names import HarnessNames
from sgpo.replay.comparison.pairing import Change, PairedTask
from sgpo.replay.rollout import Outcome
from sgpo.text import as_text, shorten

WITHHELD = "[withheld]"
_LONGEST_TEXT, _LONGEST_STEP_TEXT, _LONGEST_NAME = 2000, 500, 120
_MOST_STEPS, _STEPS_OF_CONTEXT = 20, 5
_UNLIMITED = 1 << 60


class ShownStep(Frozen):
    agent: str | None
    kind: str | None
    name: str | None
    arguments: str | None
    result: str | None

    @property
    def action(self) -> str:
        """What its agent does, such as "calls get_weather". Empty if the step names only the agent."""
        verbs = {"tool": "calls", "handoff": "hands off to", "guardrail": "is stopped by"}
        if self.name and self.kind in verbs:
            return f"{verbs[self.kind]} {self.name}"
        words = {"model": "replies", "message": "replies", "input": "gets a message"}.get(self.kind or "", self.kind)
        return " ".join(filter(None, (words, self.name)))


class StepPair(Frozen):
    number: int
    before: ShownStep | None
    after: ShownStep | None
    difference: Difference | None


class TraceComparison(Frozen):
    steps: tuple[StepPair, ...]
    """Of a long trace, those around the first difference."""
    length: int
    first_difference: int | None
    """The number of the first step that differs."""

    @property
    def first(self) -> StepPair | None:
        return next((step for step in self.steps if step.number == self.first_difference), None)

    @property
    def summary(self) -> str:
        first = self.first
        if first is None:
            said = "No step differs."
        elif first.difference == "step":
            how = "another step is taken" if first.before and first.after else "a step is added"
            said = f"Step {first.number} is the first that differs: {how if first.after else 'a step is dropped'}."
        else:
            how = "its arguments change" if first.difference == "arguments" else "its result changes"
            said = f"Step {first.number} is the first that differs: {how}."
        if len(self.steps) == self.length:
            return said
        return f"{said} Shown are steps {self.steps[0].number} to {self.steps[-1].number} of {self.length}."


class Side(Frozen):
    score: float
    """The mean of the task's repeats. All that follows `repeats` is of the one repeat that is shown."""
    repeats: int
    seed: int
    shown_score: float
    crashed: bool
    failed_checks: tuple[str, ...]
    usage: MeanUsage
    cached: bool
    output: str | None
    """Or the error, after a crash."""


class TaskComparison(Frozen):
    id: str
    split: str
    change: Change
    quoted: bool
    """If not, it has no input, expected answer, output, argument or result, and only the harness's own names."""
    family: str | None
    input: str | None
    expected: str | None
    before: Side
    after: Side
    trace: TraceComparison | None
    """None if the cache lacks a side, or neither has a trace."""


class TaskComparer:
    """Joins the ledger's scores with outputs and traces from the cache, and inputs from today's task file."""

    def __init__(self, workspace: Workspace, cache: Cache) -> None:
        self._workspace, self._cache = workspace, cache

    @cached_property
    def project(self) -> Project | None:
        """None in a clone that has the ledger and lacks the config or the tasks."""
        try:
            return Project.on_main(self._workspace)
        except InputError:
            return None

    @cached_property
    def tasks(self) -> dict[str, Task]:
        return {task.id: task for task in self.project.tasks.tasks} if self.project else {}

    @cached_property
    def secrets(self) -> Secrets:
        return self._workspace.secrets()

    @cached_property
    def _names(self) -> HarnessNames:
        return HarnessNames(self.project)

    def splits(self, paired: PairedTask) -> frozenset[str]:
        """The splits that a task was replayed in, and the one that it has today."""
        task = self.tasks.get(paired.id)
        return paired.splits | ({task.split} if task else set())

    def is_cached(self, paired: PairedTask) -> bool:
        return all(self._cache.get(row.trace) for row in paired.typical)

    def compare(self, paired: PairedTask, *, quote: bool, whole: bool = False) -> TaskComparison:
        """Without `quote` nothing of the task's text is included. With `whole` nothing is cut."""
        task, rows = self.tasks.get(paired.id), paired.typical
        old, new = map(self._outcome, rows)
        steps = align(old.answer.trace or (), new.answer.trace or ()) if old and new else []
        outputs = [outcome and (outcome.error or outcome.answer.output) for outcome in (old, new)]
        # A password that is labelled in one place may stand bare in another.
        actions = [vars(action) for step in steps for action in (step.before, step.after) if action]
        secrets = self.secrets.with_values(
            self.secrets.found_in([task and [task.input, task.expected], outputs, actions])
        )

        def text(value: object) -> str | None:
            return _hidden(value, secrets) if quote and value is not None else None

        def name(value: str) -> str:
            allowed = quote or self._names.declares(value, paired.commits)
            return shorten(secrets.hide(value), _LONGEST_NAME) if allowed else WITHHELD

        limit = _UNLIMITED if whole else _LONGEST_TEXT
        given = [text(value) for value in ((task.input, task.expected) if task else (None, None))]
        input, expected = (own and shorten(own, limit) for own in given)
        before, after = _cut(text(outputs[0]), text(outputs[1]), limit)
        return TaskComparison(
            id=paired.id,
            split=task.split if task else "+".join(sorted(paired.splits)),
            change=paired.change,
            quoted=quote,
            family=task.family if task and quote else None,
            input=input,
            expected=expected,
            before=_side(paired.scores[0], len(paired.before), rows[0], before, cached=old is not None),
            after=_side(paired.scores[1], len(paired.after), rows[1], after, cached=new is not None),
            trace=_trace(steps, name, text, whole=whole) if steps else None,
        )

    def _outcome(self, row: RolloutRow) -> Outcome | None:
        cached = self._cache.get(row.trace)
        return Outcome.model_validate(cached.value) if cached else None


def _side(score: float, repeats: int, row: RolloutRow, output: str | None, *, cached: bool) -> Side:
    return Side(
        score=score,
        repeats=repeats,
        seed=row.seed,
        shown_score=row.score,
        crashed=row.crashed,
        failed_checks=tuple(name for name, passed in row.checks.items() if not passed),
        usage=MeanUsage.of([row]),
        cached=cached,
        output=output,
    )


def _trace(
    steps: Sequence[AlignedStep], name: Callable[[str], str], text: Callable[[object], str | None], *, whole: bool
) -> TraceComparison:
    first = next((number for number, step in enumerate(steps, 1) if step.difference), None)
    most, limit = (len(steps), _UNLIMITED) if whole else (_MOST_STEPS, _LONGEST_STEP_TEXT)
    start = max(0, min((first or 0) - 1 - _STEPS_OF_CONTEXT, len(steps) - most))

    def shown(action: Action | None, arguments: str | None, result: str | None) -> ShownStep | None:
        if action is None:
            return None
        agent, kind, called = (own and name(own) for own in (action.agent, action.kind, action.name))
        return ShownStep(agent=agent, kind=kind, name=called, arguments=arguments, result=result)

    pairs = []
    for number, step in enumerate(steps[start : start + most], start + 1):
        old, new = step.before, step.after
        arguments = _cut(text(old and old.arguments), text(new and new.arguments), limit)
        results = _cut(text(old and old.result), text(new and new.result), limit)
        before, after = map(shown, (old, new), arguments, results)
        pairs.append(StepPair(number=number, before=before, after=after, difference=step.difference))
    return TraceComparison(steps=tuple(pairs), length=len(steps), first_difference=first)


def _hidden(value: object, secrets: Secrets) -> str:
    # Secrets go first: one that was quoted, cut or marked in part would no longer be recognized.
    return secrets.hide(as_text(secrets.hide_in(value)))


def _cut(before: str | None, after: str | None, limit: int) -> tuple[str | None, str | None]:
    old, new = excerpts(before or "", after or "", limit)
    return before and old, after and new
