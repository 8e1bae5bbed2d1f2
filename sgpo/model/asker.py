"""Asking a model for a typed reply: within the budget, through the cache, and retrying outages."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from sgpo.budget import Account, BudgetExhausted, Meter
from sgpo.cache import Cache
from sgpo.digests import derive_seed, digest
from sgpo.model.client import ModelClient, PromptTooLong
from sgpo.model.replies import Shape, UnusableReply, read_reply, strict_schema, token_counts
from sgpo.model.retries import retry_outages
from sgpo.project.project import Project
from sgpo.project.secrets import with_strings

_ATTEMPTS = 2
_SMALLEST_PROMPT, _SMALLEST_ROOMY_PROMPT = 1000, 12_000
_WIDEST_CHARACTER = "\U0010ffff"


class Asker:
    def __init__(
        self,
        project: Project,
        client: ModelClient,
        cache: Cache,
        meter: Meter,
        account: Account = "proposer",
        *,
        roomy: bool = False,
    ) -> None:
        """A `roomy` asker's prompts are long, and are of no use if they must be very short."""
        self._project = project
        self._client = client
        self._cache = cache
        self._meter = meter
        self._account = account
        self._room = client.config.planning_characters if roomy else client.config.max_prompt_characters
        self._least = _SMALLEST_ROOMY_PROMPT if roomy else _SMALLEST_PROMPT
        self._roomy = roomy

    def ask(
        self, prompt: Callable[[int], str], shape: type[Shape], seed: object, temperature: float | None = None
    ) -> Shape:
        """Ask one question and return the validated reply.

        `prompt` writes the question to fit a number of characters. Raises UnusableReply after a
        second bad reply.
        """
        attempt = 0
        while True:
            if self._room < self._least:
                raise PromptTooLong(
                    f"its context or model.max_prompt_characters holds a prompt to {self._room:,} characters, "
                    f"and this one needs {self._least:,}"
                )
            room = self._affordable_room() if self._roomy else self._room
            question = prompt(room)
            try:
                # At temperature 0 a second attempt would only repeat the first.
                return self._ask_once(question, shape, derive_seed(seed, attempt), None if attempt else temperature)
            except PromptTooLong:
                if room <= _SMALLEST_PROMPT:
                    raise
                shorter = min(room, len(question)) // 2 if self._roomy else max(_SMALLEST_PROMPT, room // 2)
                self._room = min(self._room, shorter)
            except UnusableReply:
                attempt += 1
                if attempt == _ATTEMPTS:
                    raise

    def _affordable_room(self) -> int:
        """The characters that a prompt may have.

        Under a limit on tokens or cost, a prompt takes at most a part of what is left.
        """
        room = self._room
        while room > self._least:
            try:
                self._meter.approve_usage(self._client.most_usage(" " * room) * 2)
            except BudgetExhausted:
                room = max(self._least, room // 2)
            else:
                break
        return room

    def affords(self, questions: int) -> bool:
        """Whether this many questions fit the budget at their most expensive, and may be asked in parallel."""
        most = self._client.most_usage(_WIDEST_CHARACTER * self._room, self._client.room())
        count = questions * _ATTEMPTS
        try:
            self._meter.approve_usage(most * count)
        except BudgetExhausted:
            return False
        return True

    def _ask_once(self, prompt: str, shape: type[Shape], seed: int, temperature: float | None) -> Shape:
        config, schema = self._client.config, strict_schema(shape)
        prompt, hidden = self._project.secrets.numbered(prompt)
        heat = config.temperature if temperature is None else temperature
        completion = self._cached_completion(
            prompt, schema, seed, lambda: self._client.complete(prompt, schema, seed, heat)
        )
        self._client.learn_from(completion)
        if self._client.may_be_truncated(prompt, completion):
            probe = self._cached_completion(prompt, schema, "probe", lambda: self._client.probe(prompt, schema))
            self._client.require_whole(completion, probe)
        reply = read_reply(completion, shape, prompt)
        return _with_secrets_restored(reply, hidden) if hidden else reply

    def _cached_completion(
        self, prompt: str, schema: object, seed: object, call: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """A completion from the cache or from `call`, charged once."""
        config = self._client.config
        key = digest("completion", config.model_dump(), prompt, schema, seed)
        cached = self._cache.get(key)
        if cached and self._meter.meters_usage and token_counts(cached.value) is None:
            cached = None  # The endpoint may have learned to count since.
        unpaid = cached is None or self._meter.owes(key, cached.payer)
        if unpaid:
            self._meter.approve_usage(self._client.most_usage(prompt + str(schema)))
        if cached is None:
            completion = retry_outages(call, self._project.config.replay, self._client.check, config.retries)
            self._cache.put(key, completion, self._meter.payer)
        else:
            completion = cached.value
        if unpaid:
            self._meter.charge_model(key, self._client.usage(completion), self._account)
        return completion


def _with_secrets_restored(reply: Shape, hidden: Mapping[str, str]) -> Shape:
    """Put the secrets that the prompt hid back into the reply, so that a rewritten instruction keeps them."""

    def restore(text: str) -> str:
        return re.sub(r"\[secret \d+]", lambda label: hidden.get(label[0], label[0]), text)

    return reply.model_copy(update=with_strings(dict(reply), restore))
