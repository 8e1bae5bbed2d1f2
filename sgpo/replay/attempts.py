"""Getting one outcome and one grade, whatever goes wrong on the way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from sgpo.budget import Usage
from sgpo.errors import InputError, OutageError
from sgpo.model.outages import Cancelled, Denied, Unavailable
from sgpo.model.retries import access_error, wait_before_retry, with_retries
from sgpo.project.project import Project
from sgpo.project.tasks import Task
from sgpo.replay.exports.export import Exports, LoadFailure
from sgpo.replay.programs import Supervisor
from sgpo.replay.replies import Reply, outcome_of
from sgpo.replay.rollout import Disturbed, Grade, Outcome, Scorer, Stalled, Step
from sgpo.replay.runners import Runner
from sgpo.replay.throttle import Throttle
from sgpo.replay.traces import with_agents
from sgpo.replay.workspaces.bench import bench
from sgpo.text import as_text

T = TypeVar("T")
_Control = Callable[[Callable[[], Outcome]], Outcome]
_CROWDED_RETRIES = 4


class Attempts:
    def __init__(
        self,
        project: Project,
        exports: Exports,
        runner: Runner,
        scorer: Scorer,
        supervisor: Supervisor,
        charge: Callable[[Unavailable], None],
    ) -> None:
        self._charge = charge
        self._project = project
        self._runner = runner
        self._scorer = scorer
        self._supervisor = supervisor
        self._exports = exports
        self._crying_wolf: set[str] = set()
        self._successes: Counter[str] = Counter()
        self._rollouts, self._grades = (Throttle(project.config.replay.concurrency, self._check) for _ in range(2))
        self.answered: tuple[Task, int] | None = None
        """A task and a seed on which the base is known to answer."""
        self.halted = False
        """Set while a replay winds down: what waits for its turn then gives up."""

    def load(self, tree: str) -> str | None:
        """Why a snapshot does not start, or None if it does."""
        replay = self._project.config.replay
        try:
            with_retries(lambda: self._runner.load(tree), replay.retries, replay.backoff, self._supervisor.check)
        except LoadFailure as failure:
            return str(failure)
        except Unavailable as outage:
            if tree == self._project.base.tree:
                raise self._gave_up("Loading the harness", outage) from None
            self._runner.rest(self._project.base.tree)
            self.load(self._project.base.tree)
            return f"it reports an outage while its base loads: {outage}"
        return None

    def outcome(self, tree: str, task: Task, seed: int, control: _Control) -> Outcome:
        """Run the harness. An outage is retried and then raised, unless the snapshot itself is its cause.

        `control` pays for the extra rollout of the base that tells the two apart.
        """
        base = self._project.base.tree
        try:
            return self._run(tree, task, seed)
        except Unavailable as outage:
            if tree == base:
                return self._too_slow(task, outage, control)
        try:
            control(lambda: self._run(base, task, seed))
        except Unavailable as outage:
            return self._too_slow(task, outage, control)
        try:
            return self._run(tree, task, seed)  # The outage may have ended, or the base have had the last free call.
        except Unavailable as outage:
            self._crying_wolf.add(tree)
            return Outcome(error=f"it keeps reporting an outage on a task that its base completes: {outage}")

    def grade(self, task: Task, outcome: Outcome) -> Grade:
        if outcome.error is not None:
            return Grade(score=self._project.config.score.lowest, feedback=outcome.error, usage=Usage())
        answer, secrets = (outcome.unredacted or outcome).answer, self._project.secrets
        try:
            grade = self._with_retries(lambda: self._scorer.grade(task, answer), self._grades, "grades")
        except Unavailable as outage:
            raise self._gave_up(f"Scoring task {task.id!r}", outage) from None
        except InputError as error:
            raise InputError(secrets.hide(str(error))) from None
        feedback = outcome.unredacted.secrets.hide_pieces(grade.feedback) if outcome.unredacted else grade.feedback
        feedback, checks = secrets.hide(feedback), secrets.hide_in(grade.checks)
        same = feedback == grade.feedback and checks == grade.checks
        return grade if same else grade.model_copy(update={"feedback": feedback, "checks": checks})

    def _too_slow(self, task: Task, outage: Unavailable, control: _Control) -> Outcome:
        """The base has failed for good. That is a timeout only if the model stalls here and answers on another task."""
        if isinstance(outage, Stalled) and (other := self.answered) and other[0].id != task.id:
            with suppress(Unavailable):
                if control(lambda: self._run(self._project.base.tree, *other)).error is None:
                    return Outcome(error=f"it keeps timing out: {outage}")
        raise self._gave_up(f"Task {task.id!r}", outage) from None

    def _run(self, tree: str, task: Task, seed: int) -> Outcome:
        return self._with_retries(lambda: self._once(tree, task, seed), self._rollouts, tree)

    def _once(self, tree: str, task: Task, seed: int) -> Outcome:
        try:
            reply = self._reply(tree, task, seed)
        except LoadFailure as failure:
            return Outcome(error=f"the harness does not load: {failure}")
        python_scorer = self._project.config.score.entrypoint is not None
        return outcome_of(reply, task, python_scorer=python_scorer, named=lambda trace: self._named(trace, tree))

    def _reply(self, tree: str, task: Task, seed: int) -> Reply:
        if task.workspace is None:
            return self._runner.run(tree, task.for_harness(seed))
        with bench(self._project, self._exports, task.workspace, as_text(task.input), tree) as place:
            if failure := place.set_up():
                raise self._project.source.error(
                    f"in the workspace of task {task.id!r}, {failure}\nMend it, or remove the task."
                )
            reply = self._runner.run(tree, task.for_harness(seed) | {"workspace": str(place.cwd)})
            return (
                reply if reply.error else replace(reply, verification=place.verify(self._project.config.replay.timeout))
            )

    def _named(self, trace: tuple[Step, ...], tree: str) -> tuple[Step, ...]:
        with self._project.reading:
            graph = self._project.graph(tree)
        return with_agents(trace, graph)

    def _with_retries(self, attempt: Callable[[], T], throttle: Throttle, kind: str) -> T:
        """While others of its kind succeed, the service is crowded rather than down, and the retries count anew."""
        replay, failures = self._project.config.replay, 0
        retries = 0 if kind in self._crying_wolf else replay.retries
        tries_left = retries * _CROWDED_RETRIES
        while True:
            successes = self._successes[kind]
            try:
                with throttle.turn():
                    result = attempt()
            except Unavailable as outage:
                self._charge(outage)
                if isinstance(outage, Denied):
                    raise access_error(outage) from None
                if isinstance(outage, Disturbed):
                    continue
                if failures == retries or not tries_left:
                    raise
                wait_before_retry(failures, replay.backoff, outage.wait, self._check)
                failures, tries_left = 0 if self._successes[kind] > successes else failures + 1, tries_left - 1
            else:
                self._successes[kind] += 1
                return result

    def _check(self) -> None:
        if self.halted:
            raise Cancelled
        self._supervisor.check()

    def _gave_up(self, what: str, outage: Unavailable) -> OutageError:
        return OutageError(
            f"{what} still met an outage after {self._project.config.replay.retries} retries: {outage}\n"
            "It was not scored. Check the endpoint, the key and the quota, then run the same command to go on."
        )
