"""Waiting out an outage."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

from sgpo.replay.processes import Cancelled
from sgpo.replay.rollout import Unavailable

T = TypeVar("T")
_LONGEST_WAIT = 120


def with_retries(attempt: Callable[[], T], retries: int, backoff: float, cancelled: threading.Event) -> T:
    """Try again after doubling waits, or after as long as the service asked. The last Unavailable is raised."""
    for number in range(retries):
        try:
            return attempt()
        except Unavailable as outage:
            if cancelled.wait(min(max(backoff * 2**number, outage.wait or 0), _LONGEST_WAIT)):
                raise Cancelled from None
    return attempt()
