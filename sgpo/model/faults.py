"""Classifying a provider's errors, to decide whether to retry."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum, auto


class ProviderFault(Enum):
    OUTAGE = auto()
    """Another try may succeed."""
    STALL = auto()
    """The client stopped waiting. The model is down, or slow on this one request."""
    DENIED = auto()
    """The key is refused or the credit spent, which no waiting mends."""
    REQUEST = auto()
    """The harness asked for what cannot be had: too long a prompt, or a bad schema."""
    DECLINED = auto()
    """The provider's content filter stopped the request."""


# Not "quota" or "billing" alone: Gemini says both of a limit per minute.
_DENIED = re.compile(
    r"insufficient[_ ](quota|credits?|balance|funds)|credit balance is too low|credits are depleted"
    r"|billing_(hard_limit|not_active|error|disabled)|reached your specified .{0,20}usage limits|budget.{0,10}exceeded"
    r"|api[_ ]key[_ ](is |has |was )?(expired|invalid|not valid|not found|revoked|reported as leaked)"
    r"|(invalid|incorrect|expired)[_ ](x-)?api[-_ ]key|authentication_error|account_deactivated"
    r"|organization has been disabled|user location is not supported"
    r"|ExpiredToken|UnrecognizedClient|security token included in the request",
    re.IGNORECASE,
)
_DECLINED = re.compile(r"content_filter|content_policy|ResponsibleAIPolicy|requires moderation|was flagged", re.I)
_TOO_LONG = re.compile(r"context[_ ](length|window|size)|(prompt|input) is too long", re.IGNORECASE)
_BAD_REQUEST = re.compile(r"invalid_(request|prompt|argument)|validationException|tool_use_failed|BadRequest", re.I)
_CROWDED = re.compile(r"Throttling(Exception)?\b|overloaded_error|rate_limit_error|server_error", re.IGNORECASE)


def classify_error(status: int, said: str) -> ProviderFault:
    """Classify an error by its status and text. One inside a stream has the status 200."""
    if _DENIED.search(said):
        return ProviderFault.DENIED
    if status < 429 and _DECLINED.search(said):
        return ProviderFault.DECLINED
    if status in (401, 402, 403):
        return ProviderFault.DENIED
    if status != 429 and _TOO_LONG.search(said):
        return ProviderFault.REQUEST
    if status in (400, 413, 422) or (status < 300 and _BAD_REQUEST.search(said)):
        return ProviderFault.OUTAGE if _CROWDED.search(said) else ProviderFault.REQUEST
    return ProviderFault.OUTAGE


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a refusal asks to wait. It may name seconds or a date, and at Azure milliseconds."""
    from email.utils import parsedate_to_datetime

    readers: tuple[tuple[str, Callable[[str], float]], ...] = (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
    )
    for name, read in readers:
        with suppress(KeyError, TypeError, ValueError):
            return max(0.0, read(headers[name]))
    return None
