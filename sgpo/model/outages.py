"""The exceptions for an attempt to reach a model that ends without a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from sgpo.budget import Usage


class Call(BaseModel):
    """The usage of one call to a model. None where the endpoint reported none."""

    model: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    """The part of the input that the provider read from its cache."""


class Unavailable(Exception):
    """One attempt met an outage. It is tried again, and never scored."""

    def __init__(
        self, reason: str, wait: float | None = None, *, calls: Sequence[Any] = (), usage: Usage | None = None
    ) -> None:
        super().__init__(reason)
        self.wait = wait
        self.calls, self.usage = tuple(map(Call.model_validate, calls)), usage or Usage()
        """What the harness and the judge had used by then."""


class Denied(Unavailable):
    """A key was refused or the credit is spent. No waiting mends that, so it is not tried again."""


class Cancelled(Exception):
    """sgpo itself ended the attempt, so its failure says nothing about the harness."""
