"""A server on 127.0.0.1 that passes an agent's requests to the user's endpoint, and records them.

It adds no key of its own, so another program on this machine gains nothing by calling it.
"""

from __future__ import annotations

import contextlib
import json
import socket
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from classroom import Refusal
from classroom.recording import Record, without_keys
from classroom.rules import Json
from classroom.terminal import say

# These describe one connection, or the packing of a body, and each side sets its own.
_NOT_PASSED = {"connection", "keep-alive", "proxy-connection", "te", "upgrade", "host"}
_NOT_PASSED |= {"content-length", "transfer-encoding", "accept-encoding"}


class Forwarder(ThreadingHTTPServer):
    """Serves for the length of a `with` block."""

    def __init__(self, endpoint: str, records: list[Record], keys: set[str]) -> None:
        import anthropic  # not at the top: `start` and `hint` work without the lessons' packages

        try:
            # The SDK's own client, so that proxies, certificates and redirects work as ever.
            # The agent decides how long a reply may take.
            self.client = anthropic.DefaultHttpxClient(timeout=anthropic.Timeout(None, connect=10))
        except (ImportError, ValueError) as error:
            raise Refusal(f"Your proxy settings cannot be used: {error}") from None
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = endpoint
        self.records = records
        self.keys = keys  # it gains each key that passes
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Forwarder:
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *details: object) -> None:
        self.shutdown()
        self.server_close()
        self.client.close()

    def settings(self) -> dict[str, str]:
        """What leads an agent here. Its commands keep the user's proxy for other hosts."""
        proxies = urllib.request.getproxies()
        direct = proxies.pop("no", "")
        settings = {"ANTHROPIC_BASE_URL": self.url}
        if proxies and direct != "*":
            settings |= dict.fromkeys(("NO_PROXY", "no_proxy"), f"{direct},127.0.0.1".lstrip(","))
        return settings


class _Handler(BaseHTTPRequestHandler):
    server: Forwarder
    protocol_version = "HTTP/1.1"  # for chunks: without them, a broken stream would look whole
    disable_nagle_algorithm = True
    agent_left = False

    def _forward(self) -> None:
        self.close_connection = True
        if not self.path.startswith("/") or "Transfer-Encoding" in self.headers:
            return self.send_error(400, "classroom needs a path, and a body of known length")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for name in ("X-Api-Key", "Authorization"):
            self.server.keys.add(self.headers.get(name, "").removeprefix("Bearer "))
        record = Record(_parsed(body))
        if self.path.partition("?")[0].endswith("/v1/messages"):
            self.server.records.append(record)
        try:
            self._pass_on(body, record)
        except Exception as error:  # the agent sees a connection that broke, as it would have
            if record.reply:
                return
            if self.agent_left or isinstance(error, ConnectionError):
                record.error = "The agent stopped waiting for the reply."
            else:
                record.error = f"The connection failed. {type(error).__name__}: {error}"
                say(without_keys(record.error, self.server.keys))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _forward

    def _pass_on(self, body: bytes, record: Record) -> None:
        headers = [
            (name.encode(), value.encode("latin-1"))  # as http.server decoded it
            for name, value in self.headers.items()
            if name.lower() not in _NOT_PASSED
        ]
        with self.server.client.stream(
            self.command,
            self.server.endpoint + self.path,
            content=body,
            headers=[*headers, (b"Connection", b"close")],  # each request watches its own
            extensions={"trace": self._watch_connection},
        ) as response:
            self._send_head(response)
            received = bytearray()
            try:
                for chunk in response.iter_bytes():
                    received += chunk
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            finally:  # an agent may hang up as soon as it has a stream's last event
                _note_response(record, response.status_code, bytes(received))
        self.wfile.write(b"0\r\n\r\n")  # only now, since the agent may then end at once

    def _send_head(self, response: Any) -> None:
        self.send_response_only(response.status_code, response.reason_phrase)
        for name, value in response.headers.raw:
            if name.decode().lower() not in (*_NOT_PASSED, "content-encoding"):
                self.send_header(name.decode(), value.decode("latin-1"))
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()

    def _watch_connection(self, event: str, details: Json) -> None:
        if event.endswith("connect_tcp.complete"):
            outward = details["return_value"].get_extra_info("socket").dup()
            threading.Thread(target=self._hang_up_with_agent, args=(outward,), daemon=True).start()

    def _hang_up_with_agent(self, outward: socket.socket) -> None:
        """After Ctrl-C, the model must not go on writing a reply that nobody reads."""
        with contextlib.suppress(OSError):
            self.connection.recv(1)
        self.agent_left = True
        with outward, contextlib.suppress(OSError):
            outward.shutdown(socket.SHUT_RDWR)

    def log_message(self, format: str, *args: object) -> None:
        """The screen belongs to the agent."""


def _parsed(data: str | bytes) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(value := json.loads(data), dict):
            return value
    return {}


def _note_response(record: Record, status: int, data: bytes) -> None:
    message = _parsed(data)
    with contextlib.suppress(LookupError, TypeError):  # then it is no stream that we can read
        message = message or _from_stream(data)
    if status == 200 and (message.get("content") or message.get("stop_reason")):
        record.reply = message
    else:
        record.error = f"{status}: {data.decode(errors='replace')}"


def _from_stream(data: bytes) -> Json:
    """The message that a stream spells out. It is empty if the stream stops before its end."""
    message: Json = {}
    inputs: dict[int, str] = {}
    for line in data.splitlines():
        event = _parsed(line.removeprefix(b"data:"))
        kind = event.get("type")
        if kind == "message_start":
            message = event["message"] | {"content": []}
        elif kind == "content_block_start":
            message["content"].append(event["content_block"])
        elif kind == "content_block_delta":
            index = event["index"]
            inputs[index] = inputs.get(index, "") + event["delta"].get("partial_json", "")
            block = message["content"][index]
            for name in {"text", "thinking"} & set(event["delta"]):
                block[name] = block.get(name, "") + event["delta"][name]
            if "signature" in event["delta"]:
                block["signature"] = event["delta"]["signature"]
        elif kind == "content_block_stop" and inputs.get(event["index"]):
            message["content"][event["index"]]["input"] = _parsed(inputs[event["index"]])
        elif kind == "message_delta":
            counts = {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
            message |= event["delta"] | {"usage": (message.get("usage") or {}) | counts}
        elif kind == "message_stop":
            return message
    return {}
