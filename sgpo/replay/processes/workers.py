"""Warm workers: how many there are, and which gets a call."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sgpo.model.outages import Unavailable
from sgpo.replay.exports.export import OVERWRITTEN, ROLLOUTS, Exports, LoadFailure
from sgpo.replay.processes.launcher import Launcher, Unfit, Worker
from sgpo.replay.processes.sharing import Sharing
from sgpo.replay.programs import Supervisor
from sgpo.replay.rollout import Disturbed

_SPARE_WORKERS = 32
_CALLS_PER_START = 10
_QUICK_SECONDS = 0.01
_WAITED_SECONDS = 1


class WorkerPool:
    """Calls one function in workers, each of which serves one snapshot and one call at a time.

    Workers start as they are needed, and no more at once than there are cores. With `isolated`, each serves a single
    call in a folder of its own. Unless `replay.isolation` is set, rollouts share a worker until one leaves something
    behind in it, and a folder until one writes there.
    """

    def __init__(
        self,
        exports: Exports,
        supervisor: Supervisor,
        target: Mapping[str, str | None],
        *,
        isolated: bool,
        users: str = ROLLOUTS,
    ) -> None:
        self._exports = exports
        self._launcher = Launcher(exports, supervisor, target, users)
        self._isolated, self._users = isolated, users
        self._launcher.watching = not isolated and users == ROLLOUTS and exports.site.replay.isolation is None
        self._sharing = Sharing(exports) if self._launcher.watching else None
        self._alone: set[Worker] = set()
        """The workers that have a folder of their own."""
        self._last_spent = isolated
        self._most = exports.site.replay.concurrency + _SPARE_WORKERS
        self._cores = os.cpu_count() or 1
        self._lock = threading.Lock()
        self._turns: defaultdict[str, threading.Condition] = defaultdict(lambda: threading.Condition(self._lock))
        self._idle: dict[str, list[Worker]] = {}
        """The snapshot last used comes last."""
        self._busy: Counter[str] = Counter()
        self._calling: dict[Worker, float] = {}
        self._waited: defaultdict[str, float] = defaultdict(float)
        self._starting = 0
        self._start_seconds = self._call_seconds = 0.0

    def load(self, tree: str) -> None:
        """Raise LoadFailure unless the snapshot imports. The worker stays for the first call."""
        self._give_back(tree, self._take(tree))

    def call(self, tree: str, *arguments: object) -> dict[str, Any]:
        """The worker's reply, with `observed`, `seconds`, and `value` or `error`. The value keeps its secrets."""
        while True:
            with suppress(Unfit):
                return self._call(tree, arguments)

    def rest(self, tree: str) -> None:
        """End a snapshot's idle workers."""
        with self._lock:
            workers = self._idle.pop(tree, [])
            self._turns.pop(tree, None)
        for worker in workers:
            self._dismiss(worker)

    def _call(self, tree: str, arguments: object) -> dict[str, Any]:
        worker = self._take(tree)
        with self._lock:
            self._calling[worker] = time.monotonic()
        sharing = None if worker in self._alone else self._sharing
        try:
            if sharing:
                sharing.begin(worker.folder)
            began = time.monotonic()
            reply = self._launcher.call(worker, arguments)
            reply["seconds"] = time.monotonic() - began
            if sharing and sharing.was_written(tree, worker.folder, reply):
                self._isolated, self._launcher.watching = True, False
                if not sharing.had_one_user(worker.folder):
                    raise Disturbed("rollouts wrote to the folder that they shared", calls=reply["observed"].calls)
            if self._exports.spoiled(worker.folder):
                raise Disturbed(OVERWRITTEN, calls=reply["observed"].calls)
            return reply
        except Unavailable:
            raise
        except BaseException:
            worker.child.kill()
            raise
        finally:
            with self._lock:
                self._call_seconds = time.monotonic() - self._calling.pop(worker)
            spent = self._last_spent = self._isolated or not worker.child.alive()
            if spent:
                self._dismiss(worker)
            self._give_back(tree, None if spent else worker)

    def _take(self, tree: str) -> Worker:
        with self._lock:
            while not (worker := self._any_idle(tree)) and not self._should_start(tree):
                began = time.monotonic()
                self._turns[tree].wait(0.05)
                self._waited[tree] += time.monotonic() - began
            self._busy[tree] += 1
            if worker:
                return worker
            self._starting += 1
            self._waited[tree] = 0
            self._make_room()
        try:
            while True:
                with suppress(Unfit):
                    return self._start(tree)
        except BaseException:
            self._give_back(tree, None)
            raise
        finally:
            with self._lock:
                self._starting -= 1
                for turn in self._turns.values():
                    turn.notify()

    def _any_idle(self, tree: str) -> Worker | None:
        """One that died while it waited must not cost the next task its score."""
        idle = self._idle.get(tree, [])
        while idle:
            fits = (worker := idle.pop()).child.alive() and self._isolated == (worker in self._alone)
            if fits and not self._exports.outdated(worker.folder):
                return worker
            self._dismiss(worker)
        return None

    def _should_start(self, tree: str) -> bool:
        """The present workers could finish many quick calls while another starts.

        So it starts only if calls are slow, or once the waiting has cost as much as a start would.
        """
        running = time.monotonic() - next(iter(self._calling.values())) if self._calling else 0
        slow = max(self._call_seconds, running) > max(self._start_seconds / _CALLS_PER_START, _QUICK_SECONDS)
        waited = self._waited[tree] > max(self._start_seconds, _WAITED_SECONDS)
        return self._starting < self._cores and (self._last_spent or not self._busy[tree] or slow or waited)

    def _make_room(self) -> None:
        workers = self._busy.total() + sum(map(len, self._idle.values()))
        if workers > self._most and any(self._idle.values()):
            self._dismiss(next(filter(None, self._idle.values())).pop(0))

    def _start(self, tree: str) -> Worker:
        alone = self._isolated
        folder = self._exports.copy(tree) if alone else self._exports.shared(tree, self._users)
        began = time.monotonic()
        try:
            worker = self._launcher.start(tree, folder)
        except BaseException as failure:
            if alone:
                self._exports.give_back(folder)
            if isinstance(failure, LoadFailure) and self._exports.spoiled(folder):
                raise Unfit from None
            raise
        if alone:
            self._alone.add(worker)
        if self._exports.outdated(folder):
            self._dismiss(worker)
            raise Unfit
        self._start_seconds = 0 if self._launcher.forking else time.monotonic() - began
        return worker

    def _give_back(self, tree: str, worker: Worker | None) -> None:
        with self._lock:
            self._busy[tree] -= 1
            self._idle[tree] = self._idle.pop(tree, []) + ([worker] if worker else [])
            self._turns[tree].notify()

    def _dismiss(self, worker: Worker) -> None:
        worker.child.kill()
        if worker in self._alone:
            self._alone.remove(worker)
            self._exports.give_back(worker.folder)
