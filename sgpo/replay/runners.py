"""The ways to run a harness once: call its entry point, or run its command."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Protocol

from sgpo.limits import too_deep
from sgpo.replay.exports import Exports
from sgpo.replay.processes import CANNOT_START, Supervisor
from sgpo.replay.rollout import TOO_DEEP, TOO_LARGE, Outcome, Step, Unavailable, read_answer
from sgpo.replay.worker import OUTAGE_STATUS
from sgpo.replay.workers import WorkerPool


class Runner(Protocol):
    def load(self, tree: str) -> None:
        """Raise LoadFailure if the snapshot cannot start."""

    def run(self, tree: str, task: Mapping[str, Any]) -> Outcome:
        """`task` is what a harness may see of one. A crash or a timeout is an outcome. An outage raises Unavailable."""

    def rest(self, tree: str) -> None:
        """Free what was held for a snapshot."""


def make_runner(exports: Exports, supervisor: Supervisor) -> Runner:
    replay = exports.site.replay
    if replay.command is not None:
        return CommandRunner(exports, replay.command)
    target = {"function": replay.entrypoint, "agent": replay.agent, "context": replay.context}
    return PythonRunner(WorkerPool(exports, supervisor, target, isolated=replay.isolated))


class PythonRunner:
    def __init__(self, workers: WorkerPool) -> None:
        self._workers = workers

    def load(self, tree: str) -> None:
        self._workers.load(tree)

    def run(self, tree: str, task: Mapping[str, Any]) -> Outcome:
        reply = self._workers.call(tree, task)
        answer = read_answer(reply.get("value"), task["id"])
        captured = {
            "trace": answer.trace or tuple(map(Step.model_validate, reply.get("steps", ()))) or None,
            "prompt_hash": answer.prompt_hash or reply.get("prompt_hash"),
        }
        return Outcome(
            answer=answer.model_copy(update=captured), calls=reply.get("calls", ()), error=reply.get("error")
        )

    def rest(self, tree: str) -> None:
        self._workers.rest(tree)


class CommandRunner:
    def __init__(self, exports: Exports, command: str) -> None:
        self._exports = exports
        self._command = command

    def load(self, tree: str) -> None:
        """Only setup can be tried ahead: a command has no step between starting and answering."""
        self._exports.prepare(tree)

    def run(self, tree: str, task: Mapping[str, Any]) -> Outcome:
        replay, secrets = self._exports.site.replay, self._exports.site.secrets
        stdin = json.dumps(task).encode() + b"\n"
        if replay.isolated:
            with self._exports.fresh(tree) as folder:
                result = self._exports.run(self._command, folder, replay.timeout, stdin)
        else:
            result = self._exports.run(self._command, self._exports.shared(tree), replay.timeout, stdin)
        if result.status != 0:
            failure = secrets.hide(f"the command {result.failure(replay.timeout)}")
            if result.status == OUTAGE_STATUS:
                raise Unavailable(failure)
            return Outcome(error=failure, never_started=result.status in CANNOT_START)
        above, _, line = result.stdout.rstrip().rpartition(b"\n")
        if result.overflowed and not above:
            return Outcome(error=TOO_LARGE)
        if too_deep(value := _value(line.decode(errors="replace").strip())):
            return Outcome(error=TOO_DEEP)
        return Outcome(answer=read_answer(secrets.hide_in(value), task["id"]))

    def rest(self, tree: str) -> None:
        """Nothing is held between rollouts."""


def _value(line: str) -> Any:
    """JSON, unless it is none, or a number such as 19.90 that would not read back as it was printed."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return line
    return line if isinstance(value, float) and json.dumps(value) != line else value
