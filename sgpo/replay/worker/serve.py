"""The worker's loop: one order to load a function, then one line of JSON in and one out for each call."""

from __future__ import annotations

import dataclasses
import enum
import functools
import importlib
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import NOTE_END, capture, failures, imports, libraries


class _Pipes:
    """The harness may print and read as it likes, so the protocol moves off the standard streams."""

    def __init__(self) -> None:
        self.requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        self.calling, self._pid, self._lock = False, os.getpid(), threading.RLock()
        self.order: dict[str, Any] = json.loads(self.requests.readline())

    def reply(self, message: dict[str, Any]) -> None:
        try:
            line = json.dumps(message, default=_plain)
        except (TypeError, ValueError, RecursionError) as error:
            line = json.dumps({"error": f"the answer cannot be written as JSON: {error}"})
        with self._lock:
            self.calling = False
            self._write(line.encode() + b"\n")

    def note(self, note: dict[str, Any]) -> None:
        """Ahead of the reply, on its line. A thread or a process that the harness leaves behind must add none."""
        if os.getpid() == self._pid:
            with self._lock:
                if self.calling:
                    self._write(json.dumps(note).encode() + NOTE_END)

    def _write(self, data: bytes) -> None:
        self._replies.write(data)
        self._replies.flush()

    def close(self) -> None:
        self.requests.close()
        self._replies.close()


def serve() -> None:
    pipes, environment, server = _Pipes(), dict(os.environ), None
    redirect = imports.redirect(pipes.order["repository"], pipes.order["export"])
    recorder = capture.install()
    if "forks" in pipes.order:
        modules = set(sys.modules)
        from .forks import Server

        pipes.close()
        server = Server(pipes.order["forks"], pipes.order["export"], modules)
        server.serve()
        pipes, environment = _Pipes(), server.environment
        redirect.export = pipes.order["export"]
        server.move(pipes.order["export"], pipes.order["cwd"])
    order = pipes.order
    reporter = libraries.Reporter(order["report"], order["export"], environment)
    if server is None:
        reporter.follow_loading()
    try:
        function = _load(order)
        if server and server.hides_user_code():
            raise ImportError("a module of the snapshot has the name of a library that was imported ahead")
    except BaseException as error:
        pipes.reply(failures.describe(error, order["export"]))
        return
    reporter.follow_calls()
    pipes.reply({"variables": libraries.fingerprint(environment), "patches": reporter.silent})
    recorder.tell = pipes.note
    for line in pipes.requests:
        recorder.clear()
        pipes.calling = True
        try:
            value = function(*json.loads(line))
            message = {"value": _loop().run_until_complete(value) if inspect.isawaitable(value) else value}
        except BaseException as error:
            message = failures.describe(error, order["export"])
            if "error" in message and recorder.garbled():
                message = {"outage": f"the model's endpoint sent no completion, but {recorder.garbled()}"}
        pipes.reply({**message, **recorder.report()})


@functools.cache
def _loop() -> Any:
    """One loop for all calls, because an async client is bound to the loop that first used it."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def _load(order: dict[str, Any]) -> Callable[..., Any]:
    named = {role: _lookup(order["export"], *order[role]) for role in ("function", "agent", "context") if role in order}
    if "agent" in named:
        from .agent import AgentRunner

        return AgentRunner(named["agent"], named.get("context"))
    function: Callable[..., Any] = named["function"]
    if not callable(function):
        raise TypeError(f"it is a {type(function).__name__}, not a function")
    return function


def _lookup(export: str, module: str, name: str) -> Any:
    loaded = importlib.import_module(module)
    file = getattr(loaded, "__file__", None)
    if file and os.path.exists(os.path.join(*module.split(".")) + ".py") and not imports.inside(file, export):
        raise ImportError(f"the name {module} is taken by {file}. Rename your module")
    return functools.reduce(getattr, name.split("."), loaded)


def _plain(value: Any) -> Any:
    """JSON for what harnesses commonly return: models, dataclasses, enums, sets and numpy values."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if hasattr(value, "tolist"):
        return value.tolist()
    decimal = sys.modules.get("decimal")
    return float(value) if decimal and isinstance(value, decimal.Decimal) else str(value)
