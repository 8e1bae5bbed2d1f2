"""Starting a Python process that has imported one function from one snapshot, and speaking to it."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sgpo.config.references import module_name
from sgpo.limits import require_space, too_deep
from sgpo.replay.exports import Exports, Folder, LoadFailure
from sgpo.replay.forks import CAN_FORK, ForkServer
from sgpo.replay.notes import Notes
from sgpo.replay.processes import Child, Exchange, Supervisor
from sgpo.replay.rollout import TOO_DEEP, TOO_LARGE, Stalled, Unavailable
from sgpo.replay.worker import NOTE_END, OUTAGE_STATUS, UNFIT_STATUS

# The user's interpreter need not have sgpo, so the worker package is loaded from its path.
_BOOTSTRAP = """\
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import importlib.util
spec = importlib.util.spec_from_file_location("sgpo_worker", sys.argv.pop())
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
importlib.import_module("sgpo_worker.serve").serve()
"""
_PACKAGE = Path(__file__).with_name("worker") / "__init__.py"
_LOAD_SECONDS = 120


@dataclass(frozen=True, eq=False)
class Worker:
    child: Child
    folder: Folder
    forked: bool = False


class Unfit(Exception):
    """A forked worker could behave unlike a fresh one. The next one for its snapshot starts afresh."""


class Launcher:
    """Starts workers that have loaded the target.

    The first starts afresh and reports the libraries that it imports to a fork server, which imports them at the same
    time. Later ones are forked from that server, unless they could then behave differently.
    """

    def __init__(self, exports: Exports, supervisor: Supervisor, target: Mapping[str, str | None], users: str) -> None:
        self._users = users
        self._exports = exports
        self._site = exports.site
        self._supervisor = supervisor
        self._target = {role: (module_name(name), name.partition(":")[2]) for role, name in target.items() if name}
        self._patience = max(self._site.replay.timeout, _LOAD_SECONDS)
        self._written_secrets = [json.dumps(value)[1:-1].encode() for value in self._site.secrets.values]
        self._lock = threading.Lock()
        self._server: ForkServer | None = None
        self._first: dict[str, Any] = {}
        self._unforkable: set[str] = set()
        self._called = False
        self.forking = CAN_FORK and self._site.replay.preload

    def start(self, tree: str, folder: Folder) -> Worker:
        with self._lock:
            if self.forking and self._server is None:
                return self._start_first(tree, folder)
        if self.forking and tree not in self._unforkable:
            if worker := self._fork(tree, folder):
                return worker
            self._unforkable.add(tree)
            raise Unfit  # The fork may have written to the folder, so an isolated worker needs another.
        return self._start_afresh(folder)[0]

    def call(self, worker: Worker, arguments: object) -> dict[str, Any]:
        reply = self._ask(worker, arguments, self._site.replay.timeout)
        self._called = True
        return reply

    def _start_first(self, tree: str, folder: Folder) -> Worker:
        home = self._exports.shared(tree, self._users)
        server = ForkServer(self._supervisor, self._command(), home, self._order(home))
        try:
            worker, reply = self._start_afresh(folder, server.channel)
        except BaseException:
            server.close()
            raise
        self._supervisor.at_close.append(server.close)
        self._server, self._first = server, {**reply, "tree": tree}
        return worker

    def _start_afresh(self, folder: Folder, channel: int | None = None) -> tuple[Worker, dict[str, Any]]:
        keep = () if channel is None else (channel,)
        worker = Worker(self._supervisor.start(self._command(), folder.cwd, folder.env, keep=keep), folder)
        return worker, self._load(worker, channel)

    def _fork(self, tree: str, folder: Folder) -> Worker | None:
        """None if only a fresh worker can be trusted. That goes for a failure to load, too."""
        child = self._server.fork(self._patience) if self._server else None
        if self._server is None or child is None:
            self.forking = False
            return None
        worker = Worker(child, folder, forked=True)
        # Libraries import much on first use, and the first snapshot's rollouts may all be in the cache.
        reports = not self._first["patches"] and (tree == self._first["tree"] or not self._called)
        try:
            if self._load(worker, self._server.channel if reports else None)["variables"] == self._first["variables"]:
                return worker
        except (LoadFailure, Unfit):
            pass
        child.kill()
        return None

    def _load(self, worker: Worker, channel: int | None) -> dict[str, Any]:
        try:
            reply = self._ask(worker, {**self._order(worker.folder), "report": channel}, self._patience)
            if "error" in reply:
                raise LoadFailure(reply["error"])
        except BaseException:
            worker.child.kill()
            raise
        return reply

    def _command(self) -> list[str]:
        return [self._site.python(), "-c", _BOOTSTRAP, str(_PACKAGE)]

    def _order(self, folder: Folder) -> dict[str, object]:
        return {**self._target, "export": str(folder.root), "cwd": str(folder.cwd), "repository": self._site.repository}

    def _ask(self, worker: Worker, message: object, timeout: float) -> dict[str, Any]:
        exchange = worker.child.exchange(json.dumps(message).encode() + b"\n", timeout, until_line=True)
        noted, _, line = exchange.stdout.rpartition(NOTE_END)
        notes, exchange, secrets = Notes(noted), replace(exchange, stdout=line), self._site.secrets
        if exchange.status == OUTAGE_STATUS:
            raise Unavailable(secrets.hide(f"the worker {exchange.failure(timeout)}"), calls=notes.calls())
        if exchange.timed_out and notes.longest_wait() > timeout / 2:
            stalled = f"one call to the model took most of replay.timeout ({timeout:g} s), which may be too short"
            raise Stalled(stalled, calls=notes.calls())
        if exchange.status == UNFIT_STATUS and worker.forked:
            self.forking = False
            raise Unfit
        reply = self._read(worker, exchange, timeout)
        if "outage" in reply:
            raise Unavailable(reply["outage"], reply.get("wait"), calls=notes.calls())
        if "error" in reply:
            require_space(self._supervisor.folder)
            reply.setdefault("calls", notes.calls())
        return reply

    def _read(self, worker: Worker, exchange: Exchange, timeout: float) -> dict[str, Any]:
        if exchange.overflowed:
            return {"error": TOO_LARGE}
        try:
            reply = dict(json.loads(exchange.stdout))
        except RecursionError:
            return {"error": TOO_DEEP}
        except (ValueError, TypeError):
            worker.child.kill()
            return {"error": self._site.secrets.hide(f"the worker {exchange.failure(timeout)}")}
        if any(map(too_deep, reply.values())):
            return {"error": TOO_DEEP}
        quotes_a_secret = any(secret in exchange.stdout for secret in self._written_secrets)
        return dict(self._site.secrets.hide_in(reply)) if quotes_a_secret else reply
