"""JSON over HTTP with a token: paging, waiting as asked, and saying why a forge refuses."""

from __future__ import annotations

import http.client
import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from email.message import Message
from typing import Any
from urllib.parse import urljoin, urlsplit

from sgpo.errors import OutageError
from sgpo.ledger.scrubbing import Hide
from sgpo.text import one_line, strings_in

_TRIES = 4
_TIMEOUT = 60
_LONGEST_WAIT = 120
_MOVED = (301, 302, 307, 308)
_PROSE = ("title", "body", "message")


class ForgeError(OutageError):
    """The forge is down (`code` is 0) or refuses."""

    def __init__(self, code: int, said: str, advice: str) -> None:
        super().__init__(
            f"The forge {said}\n{advice} Nothing is lost: `sgpo pr`, or the same command, finishes the job."
        )
        self.code = code
        self.said = said

    @property
    def is_denial(self) -> bool:
        """Whether the thing is not there, or not for this token, so that asking again would not help."""
        return self.code in (403, 404, 410) and "rate limit" not in self.said.lower()


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Stops urllib from following redirects.

    It would carry the token to any host, and turn a POST into a GET.
    """

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


@dataclass(frozen=True)
class Transport:
    root: str
    token: str = field(repr=False)
    permissions: str
    """What to tell someone whose token may not do enough."""
    hide: Hide = str
    """Applied to all prose that is sent."""
    backoff: float = 0.5

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        sent = body and {key: self.hide(value) if key in _PROSE else value for key, value in body.items()}
        return self._exchange(method, path if "://" in path else self.root + path, sent)[0]

    def pages(self, path: str) -> Iterator[Any]:
        """Every item of a list, a page at a time, as far as the caller reads."""
        url: str | None = self.root + path
        while url:
            items, headers = self._exchange("GET", url, None)
            yield from items or ()  # Gitea sends null for some empty lists.
            link = re.search(r'<([^>]*)>;\s*rel="next"', headers.get("link", ""))
            # Only the path is taken: behind a proxy, a forge may call itself by another name.
            url = (
                urljoin(self.root, urlsplit(link[1])._replace(scheme="", netloc="").geturl())
                if link and items
                else None
            )

    def _exchange(self, method: str, url: str, body: object) -> tuple[Any, Message]:
        for attempt in range(1, _TRIES + 1):
            code, headers, content = self._send(method, url, body)
            location = urljoin(url, headers.get("location", ""))
            if code in _MOVED and urlsplit(location)[:2] == urlsplit(self.root)[:2]:
                url = location
                continue
            try:
                value = json.loads(content or "null")
            except ValueError:
                value, code = content, 0 if code // 100 == 2 else code
            if code // 100 == 2:
                return value, headers
            wait = self._wait(code, headers, content, attempt)
            if wait is None or wait > _LONGEST_WAIT or attempt == _TRIES:
                break
            time.sleep(wait)
        else:
            value, wait = "too many redirects", None
        raise self._error_for(f"{method} {urlsplit(url).path}", code, value, wait)

    def _send(self, method: str, url: str, body: object) -> tuple[int, Message, str]:
        headers = {"Authorization": f"Bearer {self.token}", "Accept": "application/json", "User-Agent": "sgpo"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, headers | {"Content-Type": "application/json"}, method=method)
        try:
            try:
                response = urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                return response.status, response.headers, response.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            return 0, Message(), str(getattr(error, "reason", error))

    def _wait(self, code: int, headers: Message, content: str, attempt: int) -> float | None:
        """How long to wait before another try, or None if another would be answered the same."""
        if code in (403, 429, 503) and headers.get("retry-after", "").isdigit():
            return float(headers["retry-after"])
        if code in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
            return max(0, float(headers.get("x-ratelimit-reset", 0)) - time.time()) + self.backoff
        if code in (403, 429) and "secondary rate limit" in content.lower():
            return 60.0 * attempt  # With neither header, GitHub asks for a minute at least, and for more each time.
        return self.backoff * float(2 ** (attempt - 1)) if code in (0, 429) or code >= 500 else None

    def _error_for(self, request: str, code: int, value: object, wait: float | None) -> ForgeError:
        """The error for a failed request, with advice on what to do."""
        if isinstance(value, dict):
            value = [value.get("message"), value.get("errors")]
        detail = one_line(" ".join(strings_in(value)).replace(self.token, "[secret]"), 400)
        if code == 0:
            return ForgeError(0, f"at {self.root} gives no usable answer: {detail}", "Check forge.url and the network.")
        if wait is not None:
            advice = f"It limits the rate of requests; wait {wait:.0f} s." if code < 500 else "Try again later."
        elif "not permitted to create" in detail:
            advice = (
                'Turn on "Allow GitHub Actions to create and approve pull requests" in the repository\'s Settings, '
                "Actions, General; or put another token in SGPO_FORGE_TOKEN."
            )
        else:
            advice = {
                401: "The token in SGPO_FORGE_TOKEN or GITHUB_TOKEN is wrong or has expired.",
                403: self.permissions,
                404: f"Check forge.repo and forge.url. {self.permissions}",
            }.get(code, "Mend that.")
        return ForgeError(code, f"answered {request} with {code}: {detail}", advice)
