"""The ways to run a harness once: call its entry point, or run its command."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from sgpo.model.outages import Unavailable
from sgpo.project.config.references import rooted_command
from sgpo.project.limits import too_deep
from sgpo.project.secrets import Secrets
from sgpo.replay.agents.runner import CliRunner
from sgpo.replay.calls.endpoints import endpoints
from sgpo.replay.calls.exchanges import Record
from sgpo.replay.calls.observation import observe
from sgpo.replay.exports.export import OVERWRITTEN, Exports
from sgpo.replay.processes.workers import WorkerPool
from sgpo.replay.programs import CANNOT_START, Exchange, Supervisor
from sgpo.replay.replies import Reply
from sgpo.replay.rollout import TOO_DEEP, TOO_LARGE, Disturbed
from sgpo.replay.worker import OUTAGE_STATUS
from sgpo.replay.worker.recording import Recorder


class Runner(Protocol):
    def load(self, tree: str) -> None:
        """Raise LoadFailure if the snapshot cannot start."""

    def run(self, tree: str, task: Mapping[str, Any]) -> Reply:
        """`task` is what a harness may see of one. A crash or a timeout is a reply. An outage raises Unavailable.

        If it has a `workspace`, the harness works in that folder.
        """

    def rest(self, tree: str) -> None:
        """Free what was held for a snapshot."""


def make_runner(exports: Exports, supervisor: Supervisor) -> Runner:
    replay = exports.site.replay
    if replay.cli is not None:
        return CliRunner(exports, replay.cli)
    if replay.command is not None:
        return CommandRunner(exports, supervisor, replay.command)
    target = {"function": replay.entrypoint, "agent": replay.agent, "context": replay.context}
    return PythonRunner(WorkerPool(exports, supervisor, target, isolated=replay.isolated), exports.site.secrets)


class PythonRunner:
    def __init__(self, workers: WorkerPool, secrets: Secrets) -> None:
        self._secrets = secrets
        self._workers = workers

    def load(self, tree: str) -> None:
        self._workers.load(tree)

    def run(self, tree: str, task: Mapping[str, Any]) -> Reply:
        said = self._workers.call(tree, task)
        reply = Reply(said.get("value"), said.get("typed", False), said["observed"], said.get("error"))
        return replace(reply, seconds=said["seconds"]).noting(self._secrets)

    def rest(self, tree: str) -> None:
        self._workers.rest(tree)


class CommandRunner:
    def __init__(self, exports: Exports, supervisor: Supervisor, command: str) -> None:
        from sgpo.replay.calls.gateway import Gateway  # With ssl and http, which no other runner should wait for.

        self._exports = exports
        self._command = command
        self._gateway = Gateway(exports.site.environment, exports.site.replay.timeout)
        self._endpoints: dict[str, Mapping[str, str]] = {}
        self._searching = threading.Lock()
        supervisor.at_close.append(self._gateway.closed.set)

    def load(self, tree: str) -> None:
        """Only setup can be tried ahead: a command has no step between starting and answering."""
        self._exports.prepare(tree)

    def run(self, tree: str, task: Mapping[str, Any]) -> Reply:
        replay, secrets = self._exports.site.replay, self._exports.site.secrets
        records: list[Record] = []
        with (
            self._exports.fresh(tree) if replay.isolated else nullcontext(self._exports.shared(tree)) as folder,
            self._gateway.serving(self._endpoints_of(tree), Recorder(records.append)) as variables,
        ):
            command, routed = self._command, replace(folder, env=folder.env | variables)
            if workspace := task.get("workspace"):
                command = rooted_command(self._exports.site.source, command, folder.root)
                imports = (routed.env["PYTHONPATH"], self._exports.working_in(Path(workspace)).env["PYTHONPATH"])
                routed = replace(routed, cwd=Path(workspace), env=routed.env | {"PYTHONPATH": os.pathsep.join(imports)})
            began = time.monotonic()
            result = self._exports.run(command, routed, replay.timeout, json.dumps(task).encode() + b"\n")
            seconds = time.monotonic() - began
        reply, limit = self._reply(result), replay.timeout if result.timed_out else None
        observed = observe(records[:], secrets, value=reply.value, crashed=result.status != 0, timeout=limit)
        if self._exports.spoiled(folder):
            raise Disturbed(OVERWRITTEN, calls=observed.calls)
        if result.status == OUTAGE_STATUS:
            raise Unavailable(reply.error or "", calls=observed.calls)
        return replace(reply, observed=observed, seconds=seconds).noting(secrets)

    def rest(self, tree: str) -> None:
        self._endpoints.pop(tree, None)

    def _endpoints_of(self, tree: str) -> Mapping[str, str]:
        site = self._exports.site
        with self._searching:  # Or each of the first rollouts would read the whole tree.
            if (found := self._endpoints.get(tree)) is None:
                found = endpoints(site.environment, self._exports.prepare(tree)) if site.replay.gateway else {}
                self._endpoints[tree] = found
            return found

    def _reply(self, result: Exchange) -> Reply:
        site = self._exports.site
        if result.status != 0:
            failure = site.secrets.hide(f"the command {result.failure(site.replay.timeout)}")
            return Reply(error=failure, never_started=result.status in CANNOT_START)
        above, _, line = result.stdout.rstrip().rpartition(b"\n")
        if result.overflowed and not above:
            return Reply(error=TOO_LARGE)
        value = _value(line.decode(errors="replace").strip())
        return Reply(error=TOO_DEEP) if too_deep(value) else Reply(value)


def _value(line: str) -> Any:
    """JSON, unless it is none, or a number such as 19.90 that would not read back as it was printed."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return line
    return line if isinstance(value, float) and json.dumps(value) != line else value
