"""Telling an outage from a crash, without importing any provider's library."""

from __future__ import annotations

import errno
import os
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from . import OUTAGE_STATUS

_OUTAGE_CODES = (401, 402, 403, 408, 429)
_OUTAGE_CLASSES = {
    "APIConnectionError",
    "AuthenticationError",
    "ConnectError",
    "ConnectTimeout",
    "ConnectionError",
    "EndpointConnectionError",
    "InternalServerError",
    "OverloadedError",
    "PermissionDeniedError",
    "RateLimitError",
    "RemoteProtocolError",
    "ServiceUnavailableError",
    "ThrottlingException",
    "gaierror",
}


def describe(error: BaseException, export: str) -> dict[str, Any]:
    """The reply for a call that raised: the exception, and the last line of the user's code that it came through."""
    text = "".join(traceback.format_exception_only(type(error), error)).strip().replace(export + os.sep, "")
    if len(text) > 2000:
        text = text[:2000] + " …"
    for cause in _chain(error):
        if _is_outage(cause):
            return {"outage": text, "wait": retry_after(cause)}
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(export + os.sep)]
    place = f" ({os.path.relpath(own[-1].filename, export)}:{own[-1].lineno})" if own else ""
    return {"error": text + place}


def _chain(error: BaseException) -> Iterator[BaseException]:
    """Frameworks wrap a provider's error in their own, or in a group."""
    pending: list[object] = [error]
    seen = set()
    while pending:
        current = pending.pop()
        if isinstance(current, BaseException) and id(current) not in seen:
            seen.add(id(current))
            yield current
            pending += [current.__cause__, None if current.__suppress_context__ else current.__context__]
            pending += current.exceptions if isinstance(getattr(current, "exceptions", None), tuple) else []  # type: ignore[attr-defined]


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return error.code == OUTAGE_STATUS
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & _OUTAGE_CLASSES or (type(error).__name__ == "OpenAIError" and "api_key" in str(error).lower()):
        return True
    codes = (
        getattr(error, "status_code", None),
        getattr(getattr(error, "response", None), "status_code", None),
        getattr(error, "code", None),
    )
    return any(isinstance(code, int) and (code in _OUTAGE_CODES or 500 <= code < 600) for code in codes)


def retry_after(error: Any) -> float | None:
    """The seconds that a refusal asks to wait. It may name seconds or a date, and at Azure milliseconds."""
    from email.utils import parsedate_to_datetime

    readers: tuple[tuple[str, Callable[[str], float]], ...] = (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
    )
    for name, read in readers:
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            return max(0.0, read(getattr(error, "response", error).headers[name]))
    return None
