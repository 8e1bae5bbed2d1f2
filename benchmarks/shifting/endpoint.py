"""The simulated model behind a chat completions endpoint on loopback."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from . import model


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            status, body = 200, _completion(request)
        except Exception as error:
            # Of all statuses, this one stops the run at once, so a fault of the simulation never passes for a result.
            status, body = 403, {"error": {"message": repr(error)}}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def _completion(request: dict[str, Any]) -> dict[str, Any]:
    reply = model.answer(request)
    sent = sum(len(message["content"]) for message in request["messages"])
    return {
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}],
        "usage": {"prompt_tokens": sent // 4, "completion_tokens": len(reply) // 4},
    }


@contextmanager
def serving() -> Iterator[str]:
    """Yields the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
