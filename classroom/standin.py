"""A strict Messages server on 127.0.0.1, whose replies come from a function and not a model."""

from __future__ import annotations

import contextlib
import itertools
import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from classroom import rules, stream
from classroom.exchange import Failure, Model, Reply, Request, as_reply
from classroom.rules import Json
from classroom.usage import Cache, tokens

TOO_LONG = "prompt is too long: {size} tokens > {window} maximum"
JSON = "application/json"


class StandIn(ThreadingHTTPServer):
    """Serves for the length of a `with` block."""

    def __init__(self, model: Model, window: int | None = None, too_long: str = TOO_LONG) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.window = window
        self.too_long = too_long
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages: dict[str, Callable[[Json], Json]] = {}  # further paths to serve
        self.observer: Callable[[Json], None] = lambda body: None  # sees each history as it grows
        self.requests: list[Request] = []  # those that reached the model
        self.rejections: list[str] = []  # of invalid requests
        self.lacks: list[str] = []  # the rejections that are the stand-in's fault
        self.overflows = 0
        self.crashes: list[Exception] = []  # of the model function
        self.cache = Cache()
        self.ids = itertools.count(1)
        self._holds_conversations = False  # until a client asks for a thread
        self._conversations: dict[str, Json] = {}  # up to each reply, by that reply's id

    def __enter__(self) -> StandIn:
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *details: object) -> None:
        self.shutdown()
        self.server_close()

    def refuse(self, lack: rules.Lacking) -> Failure:
        self.rejections.append(str(lack))
        self.lacks.append(str(lack))
        return Failure(400, str(lack))

    def _whole(self, body: Json) -> Json:
        """On a thread, the server keeps the conversation, and a request has only what is new."""
        plain = {name: value for name, value in body.items() if name != "thread"}
        thread = body.get("thread")
        if thread:
            self._holds_conversations = True
        if not thread or thread["type"] == "create":
            return plain
        earlier = self._conversations[thread["previous_message_id"]]
        kept = {name: earlier[name] for name in ("system", "tools") if name in earlier}
        return plain | kept | {"messages": [*earlier["messages"], *body["messages"]]}

    def answer(self, request: Request) -> Reply | Failure:
        try:
            request.body = self._whole(request.body)
            rules.check_request(request.body)
        except rules.Lacking as lack:
            return self.refuse(lack)
        except (rules.Rejected, LookupError, TypeError, AttributeError) as error:
            reason = str(error) if isinstance(error, rules.Rejected) else f"malformed: {error!r}"
            self.rejections.append(reason)
            return Failure(400, reason)
        size = sum(tokens(block) for _, block in rules.flatten(request.body))
        if self.window and size > self.window:
            self.overflows += 1
            return Failure(400, self.too_long.format(size=size, window=self.window))
        request.usage = self.cache.charge(request.body)
        self.requests.append(request)
        self.observer(request.body)
        try:
            answer = self.model(request)
            if not isinstance(answer, Failure):
                json.dumps(as_reply(answer).content)  # what cannot be sent is the script's fault
        except Exception as error:
            self.crashes.append(error)
            return Failure(400, f"the script stopped: {error}")
        return answer if isinstance(answer, Failure) else as_reply(answer)

    def message(self, request: Request, reply: Reply) -> Json:
        content = [
            {"id": f"toolu_{next(self.ids)}", **block} if block["type"] == "tool_use" else block
            for block in reply.content
        ]
        calls = any(block["type"] == "tool_use" for block in content)
        if reply.thinking is not None:
            signed = rules.sign(rules.flatten(request.body), reply.thinking)
            content.insert(0, {"type": "thinking", "thinking": reply.thinking, "signature": signed})
        request.usage["output_tokens"] = sum(map(tokens, content))
        grown = [*request.messages, {"role": "assistant", "content": content}]
        self.observer(request.body | {"messages": grown})
        id = f"msg_{next(self.ids)}"
        if self._holds_conversations:
            self._conversations[id] = request.body | {"messages": grown}
        return {
            "id": id,
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": reply.stop_reason or ("tool_use" if calls else "end_turn"),
            "stop_sequence": None,
            "stop_details": reply.stop_details,
            "usage": request.usage if reply.usage is None else reply.usage,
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
        if self.path in self.server.pages:
            return self.send(200, json.dumps(self.server.pages[self.path](body)))
        path = self.path.removesuffix("?beta=true")
        if path.startswith("/v1/messages/"):
            return self.fail(self.server.refuse(rules.Lacking(path)))
        if path != "/v1/messages":
            return self.fail(Failure(404, f"no such path: {self.path}"))
        key = self.headers.get("X-Api-Key") or self.headers.get("Authorization", "")
        request = Request(body, key.removeprefix("Bearer "))
        reply = self.server.answer(request)
        if isinstance(reply, Failure):
            return self.fail(reply)
        message = self.server.message(request, reply)
        if not body.get("stream"):
            return self.send(200, json.dumps(message))
        self.send(200, "", "text/event-stream")
        for event in stream.events(message, reply.midway):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def fail(self, failure: Failure) -> None:
        if failure.raw_type:
            self.send(failure.status, failure.message, failure.raw_type, failure.headers)
        elif failure.status:
            kind = "invalid_request_error" if failure.status == 400 else "api_error"
            error = {"type": "error", "error": {"type": kind, "message": failure.message}}
            self.send(failure.status, json.dumps(error), headers=failure.headers)

    def send(
        self, status: int, body: str, content_type: str = JSON, headers: Json | None = None
    ) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        if not any(name.lower().startswith("retry-after") for name in headers or {}):
            self.send_header("Retry-After-Ms", "1")  # the SDK still retries, but need not wait
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        """The screen belongs to the lesson."""
