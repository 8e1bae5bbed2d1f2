"""The proposer's line to the model: within the budget, patient with outages, and never paying twice."""

from __future__ import annotations

import threading
from collections.abc import Callable

from sgpo.budget import Meter
from sgpo.cache import Cache
from sgpo.digests import derive_seed, digest
from sgpo.model.client import ModelClient, PromptTooLong
from sgpo.model.replies import Shape, UnusableReply, read_reply, strict_schema
from sgpo.project import Project
from sgpo.replay.retries import patiently

_ATTEMPTS = 2
_SMALLEST_PROMPT = 1000


class Asker:
    def __init__(
        self, project: Project, client: ModelClient, cache: Cache, meter: Meter, cancelled: threading.Event
    ) -> None:
        self._project = project
        self._client = client
        self._cache = cache
        self._meter = meter
        self._cancelled = cancelled
        self._room = client.config.max_prompt_characters

    def ask(self, prompt: Callable[[int], str], shape: type[Shape], seed: object) -> Shape:
        """`prompt` writes the question to fit a number of characters. Raises UnusableReply after a second bad reply."""
        attempt = 0
        while True:
            try:
                return self._once(prompt(self._room), shape, derive_seed(seed, attempt))
            except PromptTooLong:
                if self._room <= _SMALLEST_PROMPT:
                    raise
                self._room //= 2
            except UnusableReply:
                attempt += 1
                if attempt == _ATTEMPTS:
                    raise

    def _once(self, prompt: str, shape: type[Shape], seed: int) -> Shape:
        config, schema = self._client.config, strict_schema(shape)
        key = digest("completion", config.model_dump(), prompt, schema, seed)
        cached = self._cache.get(key)
        unpaid = cached is None or self._meter.owes(key, cached.payer)
        if unpaid:
            self._meter.approve_usage(self._client.most_usage(prompt + str(schema)))
        if cached is None:
            completion = patiently(
                lambda: self._client.complete(prompt, schema, seed, config.temperature),
                self._project.config.replay,
                self._cancelled,
                config.retries,
            )
            self._cache.put(key, completion, self._meter.payer)
        else:
            completion = cached.value
        if unpaid:
            self._meter.charge_proposer(key, self._client.usage(completion))
        return read_reply(completion, shape)
