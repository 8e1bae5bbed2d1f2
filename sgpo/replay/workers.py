"""Warm Python processes that have imported one function from one snapshot."""

from __future__ import annotations

import json
import os
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sgpo.harness import module_name
from sgpo.project import Project
from sgpo.replay.exports import Exports, Folder, LoadFailure
from sgpo.replay.processes import MAX_ANSWER_BYTES, OUTAGE_STATUS, Child, Supervisor
from sgpo.replay.rollout import Unavailable

# The user's interpreter need not have sgpo, so the worker package is loaded from its path.
_BOOTSTRAP = """\
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import importlib.util
spec = importlib.util.spec_from_file_location("sgpo_worker", sys.argv.pop())
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("sgpo_worker.serve").serve()
"""
_PACKAGE = Path(__file__).with_name("worker") / "__init__.py"
_LOAD_SECONDS = 120
_CALLS_PER_START = 10


@dataclass(frozen=True)
class _Worker:
    child: Child
    folder: Folder


class WorkerPool:
    """Calls one function in workers, each of which serves one snapshot and one call at a time.

    Workers start as they are needed, and no more at once than there are cores. With `isolated`, each serves a single
    call in a folder of its own.
    """

    def __init__(
        self,
        project: Project,
        exports: Exports,
        supervisor: Supervisor,
        target: Mapping[str, str | None],
        *,
        isolated: bool,
    ) -> None:
        self._project = project
        self._exports = exports
        self._supervisor = supervisor
        self._target = {role: (module_name(name), name.partition(":")[2]) for role, name in target.items() if name}
        self._isolated = isolated
        self._changed = threading.Condition()
        self._idle: defaultdict[str, list[_Worker]] = defaultdict(list)
        self._starting = 0
        self._busy = 0
        self._last_start = self._start_seconds = self._call_seconds = 0.0

    def load(self, tree: str) -> None:
        """Raise LoadFailure unless the snapshot imports. The worker stays for the first call."""
        self._give_back(tree, self._take(tree))

    def call(self, tree: str, *arguments: object) -> dict[str, Any]:
        """The worker's reply, with `value`, or else with `error`."""
        worker = self._take(tree)
        began = time.monotonic()
        try:
            return self._ask(worker, arguments, self._project.config.replay.timeout)
        except Unavailable:
            raise
        except BaseException:
            worker.child.kill()
            raise
        finally:
            self._call_seconds = time.monotonic() - began
            spent = self._isolated or worker.child.process.poll() is not None
            if spent:
                self._dismiss(worker)
            self._give_back(tree, None if spent else worker)

    def rest(self, tree: str) -> None:
        """End a snapshot's idle workers."""
        with self._changed:
            workers = self._idle.pop(tree, [])
        for worker in workers:
            self._dismiss(worker)

    def _take(self, tree: str) -> _Worker:
        with self._changed:
            while not (self._idle[tree] or self._should_start()):
                self._changed.wait(0.05)
            self._busy += 1
            if self._idle[tree]:
                return self._idle[tree].pop()
            self._starting += 1
        began = time.monotonic()
        try:
            return self._start(self._exports.copy(tree) if self._isolated else self._exports.shared(tree))
        except BaseException:
            self._give_back(tree, None)
            raise
        finally:
            with self._changed:
                self._starting -= 1
                self._last_start = time.monotonic()
                self._start_seconds = self._last_start - began
                self._changed.notify_all()

    def _should_start(self) -> bool:
        """Importing a framework takes seconds, in which the present workers could finish many quick calls.

        So another starts only if calls are slow, or once the waiting has already cost as much as a start would.
        """
        slow = self._call_seconds * _CALLS_PER_START > self._start_seconds
        waited = time.monotonic() - self._last_start > self._start_seconds
        return self._starting < (os.cpu_count() or 1) and (self._isolated or not self._busy or slow or waited)

    def _start(self, folder: Folder) -> _Worker:
        command = [self._project.python, "-c", _BOOTSTRAP, str(_PACKAGE)]
        worker = _Worker(self._supervisor.start(command, folder.cwd, folder.env), folder)
        order = {**self._target, "export": str(folder.root), "repository": str(self._project.repository.root)}
        try:
            reply = self._ask(worker, order, max(self._project.config.replay.timeout, _LOAD_SECONDS))
            if "error" in reply:
                raise LoadFailure(reply["error"])
        except BaseException:
            self._dismiss(worker)
            raise
        return worker

    def _ask(self, worker: _Worker, message: object, timeout: float) -> dict[str, Any]:
        exchange = worker.child.exchange(json.dumps(message).encode() + b"\n", timeout, until_line=True)
        hide = self._project.secrets.hide
        if exchange.overflowed:
            return {"error": f"the answer is larger than {MAX_ANSWER_BYTES // 2**20} MiB"}
        if exchange.status == OUTAGE_STATUS:
            raise Unavailable(hide(f"the worker {exchange.failure(timeout)}"))
        try:
            reply = dict(self._project.secrets.hide_in(json.loads(exchange.stdout)))
        except (ValueError, TypeError):
            worker.child.kill()
            return {"error": hide(f"the worker {exchange.failure(timeout)}")}
        if "outage" in reply:
            raise Unavailable(reply["outage"], reply.get("wait"))
        return reply

    def _give_back(self, tree: str, worker: _Worker | None) -> None:
        with self._changed:
            self._busy -= 1
            self._idle[tree] += [worker] if worker else []
            self._changed.notify_all()

    def _dismiss(self, worker: _Worker) -> None:
        worker.child.kill()
        if self._isolated:
            shutil.rmtree(worker.folder.root, ignore_errors=True)
