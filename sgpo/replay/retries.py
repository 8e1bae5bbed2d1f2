"""Waiting out an outage."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

from sgpo.config.schema import ReplayConfig
from sgpo.errors import OutageError
from sgpo.replay.processes import Cancelled
from sgpo.replay.rollout import Unavailable

T = TypeVar("T")
LONGEST_WAIT = 120


def patiently(
    attempt: Callable[[], T], config: ReplayConfig, cancelled: threading.Event, retries: int | None = None
) -> T:
    """For all but rollouts, where an outage may be the candidate's own: one that lasts ends the command."""
    retries = config.retries if retries is None else retries
    try:
        return with_retries(attempt, retries, config.backoff, cancelled)
    except Unavailable as outage:
        raise OutageError(
            f"After {retries} retries, {outage}\nMend that, then run the same command to go on."
        ) from None


def with_retries(attempt: Callable[[], T], retries: int, backoff: float, cancelled: threading.Event) -> T:
    """Try again after doubling waits, or after as long as the service asked. The last Unavailable is raised."""
    for number in range(retries):
        try:
            return attempt()
        except Unavailable as outage:
            pause(number, backoff, outage.wait, cancelled)
    return attempt()


def pause(failures: int, backoff: float, asked: float | None, cancelled: threading.Event) -> None:
    if cancelled.wait(min(max(backoff * 2**failures, asked or 0), LONGEST_WAIT)):
        raise Cancelled from None
