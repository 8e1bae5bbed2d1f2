"""From a base URL as people paste it to what the client library needs."""

from __future__ import annotations

from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit, urlunsplit

_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")


def client_options(base_url: str | None, key: str, model: str) -> dict[str, Any]:
    """The OpenAI client's options for a base URL.

    A query is passed separately, since the client appends its path to the whole URL. Azure needs
    its own header and path.
    """
    if base_url is None:
        return {}
    url = urlsplit(base_url)
    query, path = dict(parse_qsl(url.query)), url.path.rstrip("/").removesuffix("/chat/completions")
    azure = "api-version" in query or (url.hostname or "").endswith(_AZURE_HOSTS)
    if azure and path in ("", "/openai"):
        dated = query.get("api-version", "")[:1].isdigit()
        path = f"/openai/deployments/{quote(model, safe='')}" if dated else "/openai/v1"
    return {
        "base_url": urlunsplit((url.scheme, url.netloc, path, "", "")),
        "default_query": query,
        "default_headers": {"api-key": key} if azure else {},
    }
