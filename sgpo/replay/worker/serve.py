"""The worker's loop: one order to load a function, then one line of JSON in and one out for each call."""

from __future__ import annotations

import contextvars
import functools
import importlib
import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import clients, failures, imports, libraries, values
from .leftovers import Leftovers
from .recording import Recorder


class _Pipes:
    """The harness may print and read as it likes, so the protocol moves off the standard streams."""

    def __init__(self) -> None:
        self.requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        self.order: dict[str, Any] = json.loads(self.requests.readline())

    def reply(self, message: dict[str, Any]) -> None:
        try:
            line = values.as_json(message)
        except (TypeError, ValueError, RecursionError) as error:
            rest = {key: item for key, item in message.items() if key != "value"}
            line = json.dumps({**rest, "error": f"the answer cannot be written as JSON: {error}"})
        self._replies.write(line.encode() + b"\n")
        self._replies.flush()

    def close(self) -> None:
        self.requests.close()
        self._replies.close()


def serve() -> None:
    pipes, environment, server = _Pipes(), dict(os.environ), None
    redirect = imports.redirect(pipes.order["repository"], pipes.order["export"])
    recorder = Recorder(lambda record: None)
    clients.watch(recorder)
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
    recorder.write = functools.partial(_append, order["records"])
    reporter = libraries.Reporter(order["report"], order["export"], environment)
    if server is None:
        reporter.follow_loading()
    try:
        function = _load(order)
        if server and server.hides_user_code():
            raise ImportError("a module of the snapshot has the name of a library that was imported ahead")
    except BaseException as error:
        recorder.end_all()
        pipes.reply(failures.describe(error, order["export"]))
        return
    reporter.follow_calls()
    loaded = {"variables": libraries.fingerprint(environment), "patches": reporter.silent}
    loop = _loop() if "asyncio" in sys.modules else None
    leftovers = Leftovers(order["export"]) if order["watched"] else None
    recorder.end_all()
    pipes.reply(loaded)
    for line in pipes.requests:
        arguments = json.loads(line)
        given = arguments[0]["input"] if leftovers else None
        # A scorer gets two arguments, and its task has the `workspace` as the file wrote it.
        workspace = arguments[0].get("workspace") if len(arguments) == 1 else None
        home = workspace and os.getcwd()
        try:
            if workspace:
                os.chdir(workspace)
            value = contextvars.copy_context().run(function, *arguments)
            if inspect.isawaitable(value):
                loop = loop or _loop()
                value = loop.run_until_complete(_settled(value))
            message = {"value": value, "typed": not isinstance(value, dict)}
        except BaseException as error:
            message = failures.describe(error, order["export"])
        if home:
            os.chdir(home)
        waiting = recorder.end_all()
        if leftovers:
            message.update(leftovers.report(given, loop))
            message["spent"] |= waiting
        pipes.reply(message)


def _append(path: str, record: dict[str, Any]) -> None:
    """To a file, which outlasts a worker that dies and is shared by the processes that it forks."""
    with suppress(OSError), open(path, "ab", buffering=0) as file:
        file.write(json.dumps(record).encode() + b"\n")


def _loop() -> Any:
    """The thread's default loop. It serves all calls, as an async client is bound to the loop that first used it."""
    import asyncio

    with warnings.catch_warnings(), suppress(RuntimeError):
        warnings.simplefilter("ignore", DeprecationWarning)
        if not (loop := asyncio.get_event_loop()).is_closed():
            return loop
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


async def _settled(awaitable: Any) -> Any:
    """Await it, and give the tasks that close its streams a moment to end."""
    import asyncio

    value = await awaitable
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(others, timeout=0.02)
    return value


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
