"""Waiting out an outage."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from sgpo.errors import OutageError
from sgpo.model.outages import Denied, Unavailable
from sgpo.project.config.replay import ReplayConfig

T = TypeVar("T")
Check = Callable[[], None]
"""Raises if nobody should wait any longer."""
LONGEST_WAIT = 120
_SLICE_SECONDS = 0.1


def retry_outages(attempt: Callable[[], T], config: ReplayConfig, check: Check, retries: int | None = None) -> T:
    """Retry an attempt through outages, and end the command if one lasts.

    Not for rollouts, where the outage may be the candidate's own fault.
    """
    retries = config.retries if retries is None else retries
    try:
        return with_retries(attempt, retries, config.backoff, check)
    except Unavailable as outage:
        raise OutageError(
            f"After {retries} retries, {outage}\nMend that, then run the same command to go on."
        ) from None


def with_retries(attempt: Callable[[], T], retries: int, backoff: float, check: Check) -> T:
    """Try again after doubling waits, or after as long as the service asked. The last Unavailable is raised."""
    number = 0
    while True:
        try:
            return attempt()
        except Denied as denial:
            raise access_error(denial) from None
        except Unavailable as outage:
            if number == retries:
                raise
            wait_before_retry(number, backoff, outage.wait, check)
            number += 1


def access_error(denial: Denied) -> OutageError:
    return OutageError(
        f"Access was refused: {denial}\n"
        "It was not scored. Check the key and its credit, then run the same command to go on."
    )


def wait_before_retry(failures: int, backoff: float, asked: float | None, check: Check) -> None:
    end = time.monotonic() + min(max(backoff * 2**failures, asked or 0), LONGEST_WAIT)
    check()
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _SLICE_SECONDS))
        check()
