"""Replaying snapshots on many tasks at once, paying only for what has never been run."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from uuid import uuid4

from sgpo.budget import Meter, Usage
from sgpo.cache import Cache
from sgpo.digests import derive_seed, digest
from sgpo.ledger.progress import Progress
from sgpo.model.outages import Unavailable
from sgpo.project.project import Project
from sgpo.project.tasks import Task
from sgpo.replay.attempts import Attempts
from sgpo.replay.exports.export import Exports
from sgpo.replay.keys import Keys
from sgpo.replay.programs import Supervisor
from sgpo.replay.replies import is_wrapper
from sgpo.replay.rollout import Grade, Outcome, Rollout, Scorer
from sgpo.replay.runners import Runner, make_runner
from sgpo.replay.usage import cost_of, tokens_of
from sgpo.turns import in_turns

Plan = Sequence[tuple[Task, int]]
"""Tasks with their seeds. Two snapshots replayed on one plan are paired."""

_UNMEASURED_TRIES = 10
_WARM_SNAPSHOTS, _WARM_LARGE_SNAPSHOTS = 8, 2
_TICK_SECONDS = 0.05


def make_plan(tasks: Sequence[Task], repeats: int, *salt: object) -> Plan:
    return [(task, derive_seed(salt, task.id, repeat)) for task in tasks for repeat in range(repeats)]


def _runner(project: Project, exports: Exports, supervisor: Supervisor, progress: Progress) -> Runner:
    if project.config.replay.scheduler is None:
        return make_runner(exports, supervisor)
    if find_spec("distributed") is None:
        raise project.source.error(
            "replay.scheduler needs Dask, which is not installed. Unset it, or install sgpo with its extra: in sgpo's "
            'clone, `uv tool install ".[distributed]"`.'
        )
    from sgpo.replay.cluster.runner import ClusterRunner

    return ClusterRunner(project, exports, supervisor, progress)


@dataclass(slots=True)
class _Job:
    tree: str
    task: Task
    seed: int
    key: str
    grade_key: str
    outcome: Outcome | None
    grade: Grade | None
    unpaid_outcome: bool
    unpaid_grade: bool
    traces: bool


class Replayer:
    def __init__(
        self,
        project: Project,
        supervisor: Supervisor,
        exports: Exports,
        scorer: Scorer,
        cache: Cache,
        meter: Meter,
        progress: Progress,
        runner: Runner | None = None,
    ) -> None:
        self._project = project
        self._supervisor = supervisor
        self._exports = exports
        self._scorer = scorer
        self._cache = cache
        self._meter = meter
        self._progress = progress
        self._runner = runner or _runner(project, exports, supervisor, progress)
        self._attempts = Attempts(project, exports, self._runner, scorer, supervisor, self._charge_failed)
        self._warm: list[str] = []
        self._finished: Counter[str] = Counter()
        self._measured: set[str] = set()
        self._approved = 0
        self._command = uuid4().hex
        self._answering: set[str] = set()
        self._looked_at: set[str] = set()
        self._warned = False
        self.keys = Keys(project, exports)
        self.era = ""
        """Rollouts of one era are never reused in another. The world outside the repository may have changed."""

    @cached_property
    def _scoring(self) -> str:
        # A Python scorer may import anything from the base, so all of the base is part of it.
        code = self.keys.content(self._project.base.tree) if self._project.config.score.entrypoint else None
        return digest(self._scorer.fingerprint, self._project.config.score.model_dump(exclude_defaults=True), code)

    @property
    def _world(self) -> str:
        return digest(self.keys.runner, self.era) if self.era else self.keys.runner

    def conditions(self, tree: str) -> str:
        """Names everything but the tasks and the seeds that a snapshot's scores depend on."""
        return digest(self.keys.content(tree), self._world, self._scoring)

    def load_failure(self, tree: str) -> str | None:
        self._keep_warm([tree])
        return self._attempts.load(tree)

    def rest(self, trees: Iterable[str]) -> None:
        """End these snapshots' idle workers."""
        for tree in trees:
            self._runner.rest(tree)

    def unpaid(self, tree: str, plan: Plan) -> int:
        """How many rollouts a replay would be charged."""
        return self.cached(tree, plan).count(False)

    def cached(self, tree: str, plan: Plan) -> list[bool]:
        """For each entry of the plan, whether a replay would have it free of charge.

        What an interrupted attempt at the present step paid for counts as unpaid, so a resumed run sees the same.
        """
        return [not job.unpaid_outcome for job in self._jobs(tree, plan, traces=False)]

    def kept(self, tree: str, plan: Plan) -> list[Outcome]:
        """The outcomes of those entries of the plan that are `cached`. Nothing is run."""
        return [job.outcome for job in self._jobs(tree, plan, traces=True) if job.outcome and not job.unpaid_outcome]

    def replay(self, tree: str, plan: Plan, label: str) -> list[Rollout]:
        """One rollout for each entry of the plan, in its order. Raises BudgetExhausted if they do not all fit."""
        return self.replay_many([(tree, plan)], label)[0]

    def replay_many(
        self, batches: Sequence[tuple[str, Plan]], label: str, *, traces: bool = True
    ) -> list[list[Rollout]]:
        """The rollouts of several trees, each on its plan, from one queue. The budget approves all of them or none.

        Without `traces`, outputs and traces stay in the cache, and memory does not grow with their size.
        """
        distinct: dict[str, _Job] = {}
        groups = [
            [distinct.setdefault(job.key, job) for job in self._jobs(tree, plan, traces=traces)]
            for tree, plan in batches
        ]
        # In turns, so that the snapshots share the workers, and a service that drifts does so for all of them.
        queue = {job.key: job for job in in_turns(groups)}
        if waiting := [job for job in queue.values() if job.unpaid_outcome or job.unpaid_grade]:
            self._approved = self._meter.spend.rollouts + sum(job.unpaid_outcome for job in waiting)
            self._meter.approve_rollouts(self._approved - self._meter.spend.rollouts)
            self._keep_warm(job.tree for job in waiting)
            self._run_together(waiting, label)
            self._warn_of_writes({job.tree for job in waiting})
        return [self._rollouts(tree, jobs) for (tree, _), jobs in zip(batches, groups, strict=True)]

    def _warn_of_writes(self, trees: set[str]) -> None:
        """Each snapshot is looked at once, and one warning is enough."""
        for tree in trees - self._looked_at if not self._warned else ():
            self._looked_at.add(tree)
            if touched := self._exports.touched(tree):
                self._warned = True
                self._progress.warn(
                    f"Rollouts write to {touched[0]} in a folder that they share. If later ones read it, scores are "
                    'not those of the commit: set isolation = "rollout" under [replay].'
                )
                return

    def _rollouts(self, tree: str, jobs: Sequence[_Job]) -> list[Rollout]:
        rollouts = [Rollout(j.task, j.seed, j.outcome, j.grade, j.key) for j in jobs if j.outcome and j.grade]
        if tree == self._project.base.tree and rollouts and all(rollout.outcome.never_started for rollout in rollouts):
            raise self._project.source.error(
                f"replay.command cannot start; {rollouts[0].outcome.error}\nIt runs in an export of the commit. Check "
                "that the program is installed, or committed and executable."
            )
        return rollouts

    def _jobs(self, tree: str, plan: Plan, *, traces: bool) -> list[_Job]:
        """If an earlier command saw nothing but crashes, the likely cause was a missing variable or package."""
        jobs = [self._job(tree, task, seed, traces) for task, seed in plan]
        for job in jobs:
            self._note_answer(job)
        if all(job.outcome and job.outcome.error and not self._meter.has_charged(job.key) for job in jobs):
            return [replace(job, outcome=None, grade=None, unpaid_outcome=True, unpaid_grade=True) for job in jobs]
        return jobs

    def _job(self, tree: str, task: Task, seed: int, traces: bool) -> _Job:
        key = digest("outcome", self.keys.content(tree), self._world, task.for_harness(seed), *task.surroundings)
        grade_key = f"grade {key} {self._scoring} {task.digest}"
        outcome = self._cache.get(key)
        if outcome and (self._doubtful(key) if outcome.value.get("error") else self._is_untimed(outcome.value)):
            outcome = None
        grade = self._cache.get(grade_key) if outcome else None
        answered = Outcome.model_validate(outcome.value) if outcome else None
        if answered and not grade and not self._can_score_again(answered, task):
            outcome = answered = None
        return _Job(
            tree,
            task,
            seed,
            key,
            grade_key,
            answered.brief() if answered and not traces else answered,
            Grade.model_validate(grade.value) if grade else None,
            unpaid_outcome=outcome is None or self._meter.owes(key, outcome.payer),
            unpaid_grade=grade is None or self._meter.owes(key, grade.payer),
            traces=traces,
        )

    def _is_untimed(self, outcome: Mapping[str, object]) -> bool:
        """Whether the objective needs the seconds of a cached outcome that has none."""
        return self._project.config.search.objective == "latency" and "seconds" not in outcome

    def _can_score_again(self, outcome: Outcome, task: Task) -> bool:
        """Not if the cache lacks part of the answer, or another task or scorer would have read it otherwise."""
        shape, python_scorer = outcome.shape, self._project.config.score.entrypoint is not None
        same = shape is None or shape.wrapped == is_wrapper(shape, task, python_scorer=python_scorer)
        return same and not outcome.redacted

    def _note_answer(self, job: _Job) -> None:
        if job.tree == self._project.base.tree and job.outcome and job.outcome.error is None:
            self._attempts.answered = job.task, job.seed

    def _doubtful(self, crash: str) -> bool:
        """Whether it comes from an earlier command in which its snapshot never answered, in whatever batches."""
        witness = self._cache.get(digest("witness", crash))
        return witness is not None and not self._meter.has_charged(crash) and self._cache.get(witness.value) is None

    def _witness(self, job: _Job, outcome: Outcome) -> None:
        answered = f"answered {self._command} {job.tree}"
        if outcome.error is not None:
            self._cache.put(digest("witness", job.key), answered)
        elif answered not in self._answering:
            self._cache.put(answered, True)
            self._answering.add(answered)

    def _run_together(self, jobs: Sequence[_Job], label: str) -> None:
        """After a failure nothing new starts, and what is in flight, being paid for, may finish into the cache."""
        meter, concurrency = self._meter, self._project.config.replay.concurrency
        started, queue = time.monotonic(), list(reversed(jobs))
        running: dict[Future[None], _Job] = {}
        ended: SimpleQueue[Future[None]] = SimpleQueue()
        done: list[_Job] = []
        failure: BaseException | None = None
        self._attempts.halted = False
        self._progress.working(label, 0, len(jobs))
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                while running or (queue and not failure):
                    while queue and not failure and self._has_room(queue[-1].tree, running.values()):
                        future = pool.submit(self._complete, queue[-1])
                        running[future] = queue.pop()
                        future.add_done_callback(ended.put)
                    with suppress(Empty):
                        future = ended.get(timeout=_TICK_SECONDS)
                        failure = failure or future.exception()
                        self._attempts.halted = failure is not None
                        done.append(running.pop(future))
                        self._finished[done[-1].tree] += 1
                    if time.monotonic() - started > _TICK_SECONDS or not (running or queue):
                        meter.charge_replay_time(time.monotonic() - started)
                        started = time.monotonic()
                        self._progress.working(label, len(done), len(jobs))
                        self._progress.spent(meter.spend)
                    meter.check_time()
                    if not failure and (len(done) <= _UNMEASURED_TRIES or len(done) == len(jobs)):
                        self._insist_on_measures(done, final=len(done) == len(jobs))
            except BaseException:
                if running:
                    self._supervisor.cancelled.set()
                    pool.shutdown()
                    self._supervisor.cancelled.clear()
                raise
        if failure:
            raise failure

    def _has_room(self, tree: str, running: Collection[_Job]) -> bool:
        """Under a limit on tokens or cost, a snapshot's first rollouts go nearly alone, to show what it uses."""
        if len(running) >= self._project.config.replay.concurrency:
            return False
        if not self._meter.meters_usage:
            return self._meter.seconds_left() > 0 or self._meter.may_start(len(running))
        if sum(job.tree == tree for job in running) >= max(1, self._finished[tree]):
            return False
        return self._meter.may_start(len(running))

    def _complete(self, job: _Job) -> None:
        if job.outcome and not job.traces and job.grade is None:
            whole = self._cache.get(job.key)
            job.outcome = Outcome.model_validate(whole.value) if whole else None
        if job.outcome is None:
            job.outcome = self._attempts.outcome(job.tree, job.task, job.seed, self._control)
            self._witness(job, job.outcome)
            self._note_answer(job)
            self._cache.put(job.key, job.outcome.model_dump(exclude_defaults=True), self._meter.payer)
        if job.grade is None:
            job.grade = self._attempts.grade(job.task, job.outcome)
            self._cache.put(job.grade_key, job.grade.model_dump(exclude_defaults=True), self._meter.payer)
        usage = (self._usage(job.outcome) if job.unpaid_outcome else Usage()) + job.grade.usage
        self._meter.charge_rollout(job.key, usage, rollouts=int(job.unpaid_outcome))
        if job.outcome.unredacted:
            job.outcome = job.outcome.model_copy(update={"unredacted": None})
        job.outcome = job.outcome if job.traces else job.outcome.brief()

    def _control(self, run: Callable[[], Outcome]) -> Outcome:
        self._meter.take_rollout(pending=self._approved - self._meter.spend.rollouts)
        self._approved += 1
        outcome = run()
        self._meter.charge_waste(self._usage(outcome))
        return outcome

    def _charge_failed(self, outage: Unavailable) -> None:
        """An attempt that met an outage is no rollout, but what it used is gone. All in flight may retry."""
        usage = self._usage(Outcome(calls=outage.calls)) + outage.usage
        if usage != Usage():
            self._meter.charge_waste(usage)
            each, count = self._meter.spend.dearest + usage, self._project.config.replay.concurrency
            self._meter.approve_usage(each * count)

    def _usage(self, outcome: Outcome) -> Usage:
        return Usage(tokens=tokens_of(outcome) or 0, cost=cost_of(outcome, self._project.config.prices) or 0)

    def _insist_on_measures(self, jobs: Sequence[_Job], *, final: bool) -> None:
        """A limit that nothing is counted against would be no limit. A rollout may still make no call at all."""
        if not self._meter.meters_usage:
            return
        outcomes = [job.outcome for job in jobs if job.outcome and job.outcome.error is None]
        measures: Mapping[str, Callable[[Outcome], float | None]] = {
            "tokens": tokens_of,
            "cost": lambda outcome: cost_of(outcome, self._project.config.prices),
        }
        for unit, measure in measures.items():
            blind = [outcome for outcome in outcomes if measure(outcome) is None]
            if len(blind) < len(outcomes):
                self._measured.add(unit)
            never = blind and unit not in self._measured and (final or len(blind) >= _UNMEASURED_TRIES)
            if getattr(self._meter.limits, f"max_{unit}") and (never or any(outcome.calls for outcome in blind)):
                models = ", ".join(sorted({call.model for outcome in blind for call in outcome.calls}))
                priced = f", or give [prices] for {models or 'its model'}" if unit == "cost" else ""
                raise self._project.source.error(
                    f"search.max_{unit} is set, and the rollouts report no {unit}. Return `{unit}` beside `output` "
                    f"from the runner{priced}, or limit the search with max_rollouts."
                )

    def _keep_warm(self, trees: Iterable[str]) -> None:
        """Hold workers and folders for the snapshots last used, and the base's setup, which the scorer needs."""
        wanted = list(dict.fromkeys(trees))
        self._warm = [tree for tree in self._warm if tree not in wanted] + wanted
        while len(self._warm) > max(_WARM_LARGE_SNAPSHOTS if self._exports.large else _WARM_SNAPSHOTS, len(wanted)):
            tree = self._warm.pop(0)
            self._runner.rest(tree)
            if tree == self._project.base.tree:
                self._exports.unshare(tree)
            else:
                self._exports.release(tree)
