"""A chat completions endpoint on loopback, whose replies a test writes."""

import json
import threading
from contextlib import suppress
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


class LoopbackServer:
    """Serves `respond(method, target, headers, body)`, which returns a Raw."""

    def __init__(self):
        respond = self.respond

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                sent = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
                reply = respond(self.command, self.path, self.headers, sent)
                body = json.dumps(reply.body) if isinstance(reply.body, dict) else reply.body
                self.send_response(reply.status)
                for name, value in {"content-type": "application/json", **reply.headers}.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                with suppress(OSError):
                    for chunk in [body.encode()] if isinstance(body, str) else body:
                        self.wfile.write(chunk)

            do_GET = do_POST = do_PATCH = serve

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class ModelServer(LoopbackServer):
    """`answer` gets each request's body and returns a Raw, or else the content of a completion."""

    def __init__(self):
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.requests = []
        self.answer = lambda request: "ok"

    def respond(self, method, target, headers, body):
        self.requests.append(body)
        reply = self.answer(body)
        return reply if isinstance(reply, Raw) else Raw(completion(reply))

    def script(self, *replies):
        """Give these replies in turn, and the last one from then on."""
        queue = list(replies)
        self.answer = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]
