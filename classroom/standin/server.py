"""The HTTP side of the stand-in."""

from __future__ import annotations

import contextlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from classroom.standin import rules, stream
from classroom.standin.messages import Failure, Model, Reply, Request, as_reply
from classroom.standin.rules import Json
from classroom.standin.usage import Cache, tokens


class StandIn(ThreadingHTTPServer):
    """Serves for the length of a `with` block. If it `thinks`, each reply starts with thinking."""

    def __init__(self, model: Model, thinks: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.thinks = thinks
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []  # those that reached the model
        self.rejections: list[rules.Rejected] = []
        self.crashes: list[Exception] = []  # of the model function
        self.cache = Cache()
        self.ids = itertools.count(1)

    def __enter__(self) -> StandIn:
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *details: object) -> None:
        self.shutdown()
        self.server_close()

    def reject(self, reason: rules.Rejected) -> Failure:
        self.rejections.append(reason)
        return Failure(400, str(reason))

    def answer(self, body: Json, headers: dict[str, str]) -> tuple[Json, Reply] | Failure:
        """The message to send, and the reply from which it was made."""
        try:
            rules.check_request(body)
        except rules.Rejected as reason:
            return self.reject(reason)
        except (LookupError, TypeError, AttributeError) as error:
            return self.reject(rules.Rejected(f"the request is malformed: {error!r}"))
        request = Request(body, headers, self.cache.charge(body))
        self.requests.append(request)
        try:
            answer = self.model(request)
            if isinstance(answer, Failure):
                return answer
            reply = as_reply(answer)
            return self.message(request, reply), reply
        except Exception as error:  # a reply that cannot be sent is the script's fault too
            self.crashes.append(error)
            return Failure(400, f"the script stopped: {error}")

    def message(self, request: Request, reply: Reply) -> Json:
        content = [dict(block) for block in reply.content]
        if self.thinks:
            content.insert(0, {"type": "thinking", "thinking": "(scripted)"})
        calls = [block for block in content if block["type"] == "tool_use"]
        for call in calls:
            call.setdefault("id", f"toolu_{next(self.ids)}")
        for position, block in enumerate(content):
            if block["type"] == "thinking":
                block["signature"] = rules.sign(request.body, content[: position + 1])
        usage = request.usage | {"output_tokens": sum(map(tokens, content))}
        return {
            "id": f"msg_{next(self.ids)}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": reply.stop_reason or ("tool_use" if calls else "end_turn"),
            "stop_sequence": None,
            "usage": usage if reply.usage is None else reply.usage,
        }


class Handler(BaseHTTPRequestHandler):
    server: StandIn
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # a client may leave at any time: Ctrl-C
            super().handle()

    def do_POST(self) -> None:
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            return self.fail(Failure(400, "the body is not JSON"))
        path = self.path.removesuffix("?beta=true")
        if path.startswith("/v1/messages/"):
            return self.fail(self.server.reject(rules.Lacking(path)))
        if path != "/v1/messages":
            return self.fail(Failure(404, f"no such path: {self.path}"))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(body, headers)
        if isinstance(answer, Failure):
            return self.fail(answer)
        message, reply = answer
        if not body.get("stream"):
            return self.send(200, json.dumps(message))
        self.send(200, "", "text/event-stream")
        for event in stream.events(message, reply.midway):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def fail(self, failure: Failure) -> None:
        kind = "invalid_request_error" if failure.status == 400 else "api_error"
        error = {"type": "error", "error": {"type": kind, "message": failure.message}}
        self.send(failure.status, json.dumps(error))

    def send(self, status: int, body: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After-Ms", "1")  # the SDK still retries, but need not wait
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        """The screen belongs to the lesson."""
