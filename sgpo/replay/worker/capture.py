"""Recording the calls that a harness makes through the openai client: its trace and its tokens, with no code to write.

Every generation request passes through the client's public `post`, whichever resource or framework sent it.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import sys
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from typing import Any

from .imports import find_elsewhere

_PATHS = ("/chat/completions", "/responses", "/completions")


class Recorder:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._numbers = itertools.count()
        self.tell: Callable[[dict[str, Any]], None] = lambda note: None
        """Gets each call as it begins and ends, since a rollout that times out or dies gives no report."""

    def clear(self) -> None:
        self._calls = []

    @contextmanager
    def watching(self, path: str, body: Any) -> Iterator[Callable[[Any], Any]]:
        """Around a request. It yields the function that notes the response and hands it on."""
        if not (str(path).partition("?")[0].endswith(_PATHS) and isinstance(body, dict)):
            yield lambda response: response
            return
        number = next(self._numbers)
        call = _Call(body, lambda note: self.tell({"call": number, **note}))

        def seen(response: Any) -> Any:
            self._calls.append(call)
            # A shape that a later client brings must cost the record, not the rollout.
            with suppress(Exception):
                call.follow(response)
            return response

        call.tell(waiting=True)
        try:
            yield seen
        except json.JSONDecodeError as error:
            # The client also parses what the model wrote, and a flaw there is no fault of the endpoint's.
            if not any("_parsing" in frame.filename for frame in traceback.extract_tb(error.__traceback__)):
                call.garbled = repr(error.doc[:160])
                self._calls.append(call)
            raise
        finally:
            call.tell(waiting=call.streamed)

    def garbled(self) -> str | None:
        """What the last call got, if that was no completion. The client passes it on, and the harness trips over it."""
        return self._calls[-1].garbled if self._calls else None

    def report(self) -> dict[str, Any]:
        if not self._calls:
            return {}
        sent = json.dumps([call.messages for call in self._calls], sort_keys=True, default=str)
        return {
            "steps": [call.step() for call in self._calls],
            "calls": [{"model": call.model, **call.tokens} for call in self._calls],
            "prompt_hash": hashlib.sha256(sent.encode()).hexdigest()[:16],
        }


class _Call:
    def __init__(self, body: dict[str, Any], tell: Callable[[dict[str, Any]], None]) -> None:
        self._tell, self._began, self.streamed = tell, time.time(), False
        self.model = str(body.get("model", ""))
        given = body.get("messages") or body.get("input") or body.get("prompt") or []
        self.messages = list(given) if isinstance(given, list) else [{"role": "user", "content": given}]
        if isinstance(body.get("instructions"), str):
            self.messages.insert(0, {"role": "system", "content": body["instructions"]})
        self.tokens: dict[str, int] = {}
        self.garbled: str | None = None
        self._said: list[str] = []

    def tell(self, *, waiting: bool) -> None:
        self._tell({"since": self._began} if waiting else {"model": self.model, **self.tokens})

    def step(self) -> dict[str, Any]:
        return {"kind": "model", "name": self.model, "input": self.messages, "output": "".join(self._said).strip()}

    def follow(self, response: Any) -> None:
        if type(response).__name__ == "LegacyAPIResponse":
            response = response.parse()  # It keeps the result, so the caller gets this same object.
        stream = getattr(response, "_iterator", None)
        if isinstance(response, str):
            self.garbled = repr(response[:160])
        elif stream is None:
            self._read(response)
            if not (getattr(response, "choices", None) or isinstance(getattr(response, "output", None), list)):
                self.garbled = repr(str(response.model_dump(exclude_unset=True, warnings=False))[:160])
        else:
            self.streamed = True
            response._iterator = self._relay_async(stream) if hasattr(stream, "__anext__") else self._relay(stream)

    def _relay(self, stream: Iterator[Any]) -> Iterator[Any]:
        try:
            for chunk in stream:
                with suppress(Exception):
                    self._read(chunk)
                yield chunk
        finally:
            self.tell(waiting=False)

    async def _relay_async(self, stream: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for chunk in stream:
                with suppress(Exception):
                    self._read(chunk)
                yield chunk
        finally:
            self.tell(waiting=False)

    def _read(self, piece: Any) -> None:
        data = piece.model_dump(warnings=False)
        if data.get("type") in ("response.completed", "response.incomplete"):
            data = data["response"]
        usage = data.get("usage") or {}
        for ours, theirs in (("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens")):
            if isinstance(count := usage.get(ours, usage.get(theirs)), int):
                self.tokens[ours] = count
        for choice in (data.get("choices") or [])[:1]:
            message = choice.get("message") or choice.get("delta") or {"content": choice.get("text")}
            self._said.append(message.get("content") or "")
            self._said += [_call_text(call.get("function") or {}) for call in message.get("tool_calls") or []]
        for item in data.get("output") or []:
            self._said += [part.get("text") or "" for part in item.get("content") or []]
            self._said += [_call_text(item)] if item.get("type") == "function_call" else []


def _call_text(function: dict[str, Any]) -> str:
    """A streamed call names its function once and then sends its arguments in pieces."""
    opening = f"\n[calls {function['name']}] " if function.get("name") else ""
    return opening + (function.get("arguments") or "")


def install() -> Recorder:
    """Patch openai if and when the harness imports it; the import takes a second, which others should not pay."""
    recorder = Recorder()
    sys.meta_path.insert(0, _Hook(recorder))
    return recorder


class _Hook:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = find_elsewhere(self, name, path, target) if name == "openai" else None
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                if hasattr(module, "AsyncOpenAI"):
                    _patch(module, self._recorder)

            loader.exec_module = execute_and_patch
        return spec


def _patch(openai: Any, recorder: Recorder) -> None:
    post, post_async = openai.OpenAI.post, openai.AsyncOpenAI.post

    def recorded(client: Any, path: str, **options: Any) -> Any:
        with recorder.watching(path, options.get("body")) as seen:
            return seen(post(client, path, **options))

    async def recorded_async(client: Any, path: str, **options: Any) -> Any:
        with recorder.watching(path, options.get("body")) as seen:
            return seen(await post_async(client, path, **options))

    openai.OpenAI.post, openai.AsyncOpenAI.post = recorded, recorded_async
