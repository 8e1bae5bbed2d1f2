"""A chat completions endpoint on loopback, whose replies a test writes."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response exactly as given. The body is JSON, text, or an iterator of byte strings to send one by one."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", **message):
    text = content if isinstance(content, str | None) else json.dumps(content)
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 0,
        "model": "mock",
        "choices": [
            {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text, **message}}
        ],
        "usage": {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 40},
    }


def refusal(status, message, **headers):
    return Raw({"error": {"message": message}}, status, headers)


def asked_keys(request):
    """The keys of the JSON object that a request asks for, in whichever way it gives its schema."""
    wanted = request.get("response_format", {})
    return tuple(wanted.get("json_schema", wanted).get("schema", {}).get("properties", ()))


class ModelServer:
    """`answer` gets each request's body and returns a Raw, or else the content of a completion."""

    def __init__(self):
        self.requests = []
        self.answer = lambda request: "ok"
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                outer.requests.append(request)
                reply = outer.answer(request)
                reply = reply if isinstance(reply, Raw) else Raw(completion(reply))
                body = json.dumps(reply.body) if isinstance(reply.body, dict) else reply.body
                self.send_response(reply.status)
                for name, value in {"content-type": "application/json", **reply.headers}.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                try:
                    for chunk in [body.encode()] if isinstance(body, str) else body:
                        self.wfile.write(chunk)
                except OSError:
                    pass

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def script(self, *replies):
        """Give these replies in turn, and the last one from then on."""
        queue = list(replies)
        self.answer = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
