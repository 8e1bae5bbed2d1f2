"""The client for an OpenAI-compatible endpoint. It learns from refusals what the endpoint accepts."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from sgpo.budget import BudgetExhausted, Meter, Usage
from sgpo.cache import Cache
from sgpo.digests import digest
from sgpo.errors import OutageError
from sgpo.model.addresses import client_options
from sgpo.model.capabilities import FIRST_ROOM, FORMATS, THINKING_ROOM, Capabilities
from sgpo.model.faults import ProviderFault, classify_error, retry_after
from sgpo.model.outages import Cancelled, Unavailable
from sgpo.model.replies import UnusableReply, cached_tokens, is_cut_off, parse_completion, shows_thinking, token_counts
from sgpo.project.config.schema import ModelConfig
from sgpo.project.limits import MAX_ANSWER_BYTES, MIB
from sgpo.project.project import Project
from sgpo.project.secrets import with_strings
from sgpo.text import one_line

__all__ = ["ModelClient", "PromptTooLong", "PromptTruncated", "UnusableReply"]

_TOO_LONG = ("context_length", "context length", "context window", "context size", "too many tokens")
_MESSAGE_OVERHEAD = 64
_SMALLEST_CONTEXT = 256
_PADDING = " ".join(map(str, range(1000, 1200))) + "\n"
"""At least 200 tokens to any tokenizer."""


class PromptTooLong(UnusableReply):
    """The prompt does not fit the model's context."""


class PromptTruncated(PromptTooLong):
    """The endpoint answered a prompt that it had cut to fit."""


class ModelClient:
    def __init__(
        self, project: Project, config: ModelConfig, cache: Cache, meter: Meter, cancelled: threading.Event
    ) -> None:
        self.config = config
        self._project = project
        self._cache = cache
        self._meter = meter
        self._cancelled = cancelled
        self._base_url = config.base_url or project.environment.get("OPENAI_BASE_URL") or None
        self._key = project.environment.get(config.api_key_env, "").strip()
        self._known_key = digest("capabilities", self._base_url, config.name)
        known = cache.get(self._known_key)
        self._known = Capabilities(**known.value) if known else Capabilities()
        self._wanted_room = FIRST_ROOM
        self._read_whole = 0
        """The most tokens of a prompt that the endpoint has been shown to read without a cut."""

    def prepare(self) -> None:
        """Check the key and the price, before anything is spent."""
        if not self._key and self._base_url is None:
            raise self._project.source.error(
                f"[model] needs a key, and {self.config.api_key_env} is not set. Set it, or set model.base_url to an "
                "endpoint that needs none."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise self._project.source.error(
                f"the key in {self.config.api_key_env} holds an invisible or non-ASCII character. Copy it again."
            )
        if self._meter.limits.max_cost is not None and self.config.name not in self._project.config.prices:
            raise self._project.source.error(
                f"search.max_cost is set, and {self.config.name!r} has no price. "
                f'Add under [prices]: "{self.config.name}" = {{ input = …, output = … }}, per million tokens.'
            )

    def check(self) -> None:
        """Raise if the command was cancelled or its time is up."""
        if self._cancelled.is_set():
            raise Cancelled
        self._meter.check_time()

    def most_usage(self, prompt: str, room: int | None = None) -> Usage:
        """An upper bound on what a call with this prompt uses.

        It counts a token for each byte, and `room` or else the smallest output limit for the reply.
        """
        sent = len(prompt.encode(errors="replace")) + _MESSAGE_OVERHEAD
        return self._priced(sent, room or self.config.max_output_tokens or FIRST_ROOM)

    def room(self, capabilities: Capabilities | None = None) -> int:
        """The output tokens that a reply may take, if the budget allows."""
        known = capabilities or self._known
        thinks = known.thinks or self.config.reasoning_effort not in (None, "none")
        return self.config.max_output_tokens or min(max(self._wanted_room, THINKING_ROOM * thinks), known.most_room)

    def learn_from(self, completion: Mapping[str, Any]) -> None:
        """Raise the output limit for later calls if this reply was cut off or shows thinking."""
        if is_cut_off(completion):
            self._wanted_room = 4 * self.room()
        if shows_thinking(completion) and not self._known.thinks:
            self._remember(replace(self._known, thinks=True))

    def complete(self, prompt: str, schema: Mapping[str, Any], seed: int, temperature: float) -> dict[str, Any]:
        """A completion with at least one choice. Raises Unavailable if another attempt might bring one."""
        return self._complete(prompt, schema, seed, temperature, None)

    def may_be_truncated(self, prompt: str, completion: Mapping[str, Any]) -> bool:
        """Whether the endpoint counted suspiciously few tokens, or just as many as a context usually holds."""
        read, _ = token_counts(completion) or (0, 0)
        sparse = len(" ".join(prompt.split())) > 5 * read
        round_number = any(abs(read - size) <= 8 for size in (1024 << power for power in range(8)))
        return read > max(self._read_whole, _SMALLEST_CONTEXT) and (sparse or round_number)

    def probe(self, prompt: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        """Send the same prompt with padding and a tiny output limit, for `require_whole` to compare."""
        return self._complete(_PADDING + prompt, schema, 0, 0, 16)

    def require_whole(self, completion: Mapping[str, Any], probe: Mapping[str, Any]) -> None:
        """Raise PromptTruncated if the padded probe counted no more tokens than the prompt did.

        Ollama drops what its context cannot hold, with no error.
        """
        read, padded = ((token_counts(one) or (0, 0))[0] for one in (completion, probe))
        if padded < read + 50:
            raise PromptTruncated(
                f"{self._where} kept only {read:,} tokens of the prompt, with no error. Give it a larger context"
            )
        self._read_whole = max(self._read_whole, read)

    def _complete(
        self, prompt: str, schema: Mapping[str, Any], seed: int, temperature: float, fixed_room: int | None
    ) -> dict[str, Any]:
        import openai

        known, cautious = self._known, None
        while True:
            room = fixed_room or self._affordable_room(prompt + str(schema), self.room(known))
            try:
                completion = self._send(self._body(prompt, schema, seed, temperature, known) | {known.limit: room})
            except openai.APIStatusError as error:
                message = self._project.secrets.hide(str(error.message))
                added = 0 if self.config.max_output_tokens else room
                if not known.with_less_room(error.status_code, message, added):
                    self._raise_if_final(error, message)
                following = known.after_refusal(error.status_code, message, added)
                if following is None and error.status_code >= 500 and known == Capabilities() and cautious is None:
                    # A bare 500 may be a refused format or a passing fault, so what follows it is not remembered.
                    following = cautious = replace(known, format=FORMATS[1])
                if following is None:
                    raise self._failure(error, message, passing=cautious is not None) from None
                known = following
            except openai.APIConnectionError as error:
                raise Unavailable(f"{self._where} cannot be reached ({error.__cause__ or error})") from None
            else:
                if known != self._known and cautious is None:
                    self._remember(known)
                return completion

    def _remember(self, known: Capabilities) -> None:
        self._known = known
        self._cache.put(self._known_key, asdict(known))

    def _affordable_room(self, prompt: str, room: int) -> int:
        """Lower an output limit that sgpo chose by itself until the call fits the budget."""
        while room > (self.config.max_output_tokens or FIRST_ROOM):
            try:
                self._meter.approve_usage(self.most_usage(prompt, room))
            except BudgetExhausted:
                room = max(FIRST_ROOM, room // 2)
            else:
                break
        return room

    def usage(self, completion: Mapping[str, Any]) -> Usage:
        if counts := token_counts(completion):
            return self._priced(*counts, cached_tokens(completion))
        if self._meter.meters_usage:
            raise self._project.source.error(
                f"search.max_tokens or max_cost is set, and {self._where} reports no usage. Use max_rollouts instead."
            )
        return Usage()

    def _priced(self, input_tokens: int, output_tokens: int, cached: int = 0) -> Usage:
        price = self._project.config.prices.get(self.config.name)
        cost = price.of(input_tokens, output_tokens, cached) if price else 0
        return Usage(tokens=input_tokens + output_tokens, cost=cost)

    @property
    def _where(self) -> str:
        return f"the model {self.config.name!r} at {(self._base_url or 'OpenAI').partition('?')[0].rpartition('@')[2]}"

    def _body(
        self, prompt: str, schema: Mapping[str, Any], seed: int, temperature: float, known: Capabilities
    ) -> dict[str, Any]:
        formats = {
            "json_schema": {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}},
            "json_object_with_schema": {"type": "json_object", "schema": schema},
            "json_object": {"type": "json_object"},
        }
        body = {
            "model": self.config.name,
            "messages": [{"role": "user", "content": prompt.encode(errors="replace").decode()}],
            "reasoning_effort": self.config.reasoning_effort,
            "temperature": temperature,
            "seed": seed,
            "response_format": formats.get(known.format),
        }
        return {name: value for name, value in body.items() if value is not None and name not in known.refused}

    @cached_property
    def _openai(self) -> Any:
        import openai

        key = self._key or "none"
        options = client_options(self._base_url, key, self.config.name)
        return openai.OpenAI(api_key=key, **options, max_retries=0, timeout=self.config.timeout)

    def _send(self, body: dict[str, Any]) -> dict[str, Any]:
        text = self._with_deadline(lambda abandoned: self._receive(body, abandoned))
        if (completion := parse_completion(text)) is None:
            self._raise_if_denied(200, self._project.secrets.hide(text))
            raise Unavailable(
                f"{self._where} sent no completion, but: {one_line(self._project.secrets.hide(text), 160)}"
            )
        return dict(with_strings(completion, self._project.secrets.hide_values))

    def _receive(self, body: dict[str, Any], abandoned: threading.Event) -> str:
        received = bytearray()
        with self._openai.chat.completions.with_streaming_response.create(**body) as response:
            try:
                for chunk in response.iter_bytes():
                    received += chunk
                    if abandoned.is_set() or len(received) > MAX_ANSWER_BYTES:
                        break
            except Exception as error:  # The HTTP library's own, which the client wraps only until the headers are in.
                raise Unavailable(f"{self._where} broke off its reply ({error})") from None
        if len(received) > MAX_ANSWER_BYTES:
            raise Unavailable(f"{self._where} sent more than {MAX_ANSWER_BYTES // MIB} MiB")
        return received.decode("utf-8-sig", errors="replace")

    def _with_deadline(self, call: Callable[[threading.Event], str]) -> str:
        """Run `call` with one deadline for the whole reply.

        The client's own timeout is per read, so a reply that drips could run for ever.
        """
        result: Future[str] = Future()
        abandoned = threading.Event()

        def work() -> None:
            try:
                result.set_result(call(abandoned))
            except BaseException as error:
                result.set_exception(error)

        thread = threading.Thread(target=work, daemon=True)
        deadline = time.monotonic() + self.config.timeout
        thread.start()
        try:
            while thread.is_alive():
                thread.join(0.1)
                self.check()
                if time.monotonic() > deadline and thread.is_alive():
                    raise Unavailable(f"{self._where} did not answer within model.timeout ({self.config.timeout:g} s)")
        finally:
            abandoned.set()
        return result.result()

    def _raise_if_denied(self, status: int, message: str) -> None:
        if classify_error(status, message) is ProviderFault.DENIED:
            raise OutageError(
                f"{self._where} refused the request: {one_line(message, 300)}\n"
                f"Check the key in {self.config.api_key_env} and its quota, then run the same command to go on."
            )

    def _raise_if_final(self, error: Any, message: str) -> None:
        """Raise for a failure that neither another format nor waiting can fix."""
        said = one_line(message, 300)
        self._raise_if_denied(error.status_code, message)
        if self.config.reasoning_effort and error.status_code in (400, 422) and "reasoning_effort" in message:
            raise self._project.source.error(f"{self._where} does not take this model.reasoning_effort: {said}")
        if error.status_code == 404:
            raise self._project.source.error(f"{self._where} was not found: {said}\nCheck model.name and base_url.")
        # A gateway says "too long" of time, too.
        words = (*_TOO_LONG, "too long") if error.status_code in (400, 422) else _TOO_LONG
        if error.status_code == 413 or (error.status_code != 429 and any(word in message.lower() for word in words)):
            raise PromptTooLong(f"the prompt is too long for the model; lower model.max_prompt_characters ({said})")

    def _failure(self, error: Any, message: str, *, passing: bool) -> Exception:
        said = f"{self._where} answered {error.status_code}: {one_line(message, 300)}"
        if not passing and error.status_code < 500 and error.status_code not in (408, 409, 429):
            return UnusableReply(said)
        return Unavailable(said, retry_after(error.response.headers))
