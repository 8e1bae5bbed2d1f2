"""One request to a model with its response, read from the records of a worker or the gateway."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from sgpo.model.faults import ProviderFault, classify_error
from sgpo.project.limits import too_deep
from sgpo.replay.calls.events import events_in
from sgpo.replay.calls.requests import messages_in, tools_in
from sgpo.replay.calls.responses import Response
from sgpo.replay.worker.recording import BROKEN, DROPPED, WHOLE

Record = Mapping[str, Any]

_CHAT = re.compile(r"(/completions|/responses|/messages|generateContent|/converse(-stream)?)/?$", re.IGNORECASE)
_WORDLESS = re.compile(r"(embed\w*|moderations|rerank)/?$", re.IGNORECASE)
_ANY_SERVICE = re.compile(r"/(?<!/chat/)(completions|responses|messages|interactions|rerank|api/\w+)/?$")
"""Paths that a service other than a model might have."""
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)|/model/(.+)/[\w-]+$")


def exchanges_in(records: Sequence[Record]) -> list[Exchange]:
    """In the order in which they began."""
    ends = {record["id"]: (number, record) for number, record in enumerate(records) if "ending" in record}
    found = []
    for number, record in enumerate(records):
        if "request" in record:
            body = _object(record["request"].encode("latin-1"))
            if _asks_a_model(record["url"], body):
                found.append(Exchange(record, body, number, *ends.get(record["id"], (math.inf, {}))))
    return found


class Exchange:
    def __init__(self, start: Record, body: dict[str, Any], first: int, last: float, end: Record) -> None:
        self.first, self.last = first, last
        """The places of its two records among all, which give the order of events whatever the clock does."""
        self.url: str = unquote(start["url"])
        self.began: float = start["began"]
        self.ended: float = end.get("ended", time.time())
        self.active: float = end.get("active", self.began)
        """When the last of the response arrived."""
        self.status: int = end.get("status", 0)
        self.headers: Mapping[str, str] = end.get("headers", {})
        self.ending: str = end.get("ending", DROPPED)
        self.is_chat = not _WORDLESS.search(self.url)
        self.messages, self.tools = messages_in(body), tools_in(body)
        received = end.get("response", "").encode("latin-1")
        self.response = Response(events_in(received, self.headers.get("content-type", "")))
        in_path = _MODEL_IN_PATH.search(self.url)
        self.model = str(body.get("model") or (in_path and (in_path[1] or in_path[2])) or self.response.model)
        self.fault, self.problem = self._judge(received[:4000].decode(errors="replace"), end)

    @property
    def waited(self) -> float:
        return self.ended - self.active

    @property
    def answered(self) -> bool:
        return self.fault is None and not self.abandoned

    @property
    def abandoned(self) -> bool:
        """Whether the client gave up on it, or was killed, before it had an answer or an error."""
        return self.fault is None and self.ending == DROPPED and not self.response.finished

    @property
    def conversation(self) -> str:
        """The same for a retry, and for a fallback to another model or format."""
        return "".join("".join(message["content"] for message in self.messages).split())

    def _judge(self, text: str, end: Record) -> tuple[ProviderFault | None, str]:
        response = self.response
        if self.status >= 400:
            said = f"{self.headers.get('x-amzn-errortype', '').partition(':')[0]} {text}".strip()
            return classify_error(self.status, said), f"answered {self.status}: {said}".rstrip(": ")
        if response.error:
            said = json.dumps(response.error, ensure_ascii=False)
            code = response.error.get("code", 0) if isinstance(response.error, dict) else 0
            return classify_error(
                code if code in range(400, 600) else self.status, said
            ), f"failed in its reply: {said}"
        if self.ending == BROKEN and not response.finished:
            stalled = re.search("(?<!Connect)Timeout", end["error"].partition(":")[0])
            what = "broke off its reply" if self.status else "did not answer"
            return ProviderFault.STALL if stalled else ProviderFault.OUTAGE, f"{what} ({end['error']})"
        if self.ending == WHOLE and "response" in end and self.status < 300:
            if not response.is_completion and (_CHAT.search(self.url) or text.lstrip()[:1] in ("", "<")):
                return ProviderFault.OUTAGE, f"sent no completion, but {text[:160]!r}"
            if response.is_completion and not response.finished:
                return ProviderFault.OUTAGE, "ended its stream before the reply was finished"
        return None, ""


def _object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(body), dict) and not too_deep(value):
            return value
    return {}


def _asks_a_model(url: str, body: dict[str, Any]) -> bool:
    if not _ANY_SERVICE.search(url) or "model" in body or "/deployments/" in url:
        return True
    if url.endswith("/responses") and ("input" in body or "prompt" in body):
        return True
    return not body and url.endswith(("/v1/messages", "/v1/responses"))
