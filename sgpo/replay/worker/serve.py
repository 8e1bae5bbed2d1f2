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
from collections.abc import Callable
from typing import Any

from . import capture, failures, imports


def serve() -> None:
    # The harness may print and read as it likes, so the protocol moves off the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(message: dict[str, Any]) -> None:
        try:
            line = json.dumps(message, default=_plain)
        except (TypeError, ValueError, RecursionError) as error:
            line = json.dumps({"error": f"the answer cannot be written as JSON: {error}"})
        replies.write(line.encode() + b"\n")
        replies.flush()

    order = json.loads(requests.readline())
    imports.redirect(order["repository"], order["export"])
    recorder = capture.install()
    try:
        function = _load(order)
    except BaseException as error:
        reply(failures.describe(error, order["export"]))
        return
    reply({})
    for line in requests:
        recorder.clear()
        try:
            value = function(*json.loads(line))
            message = {"value": _loop().run_until_complete(value) if inspect.isawaitable(value) else value}
        except BaseException as error:
            message = failures.describe(error, order["export"])
        reply({**message, **recorder.report()})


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
