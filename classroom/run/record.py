"""Notes what an agent sends through the SDK, so that an agent with no trace can be judged too."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from classroom.standin.messages import Request
from classroom.standin.rules import Json, plain_text
from classroom.standin.usage import input_size

MAX_REQUESTS = 20  # for one job: a model that is stuck costs money


@dataclass
class Record:
    requests: list[Request] = field(default_factory=list)
    replies: list[tuple[Request, Json]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def is_parent(self, request: Request) -> bool:
        first = self.requests[0]
        return (request.system, request.tools) == (first.system, first.tools)

    @property
    def answer(self) -> str:
        own = [reply for request, reply in self.replies if self.is_parent(request)]
        return plain_text(own[-1].get("content") or []) if own else ""

    @property
    def calls(self) -> list[Json]:
        blocks = [block for _, reply in self.replies for block in reply.get("content") or []]
        return [block for block in blocks if block["type"] == "tool_use"]

    @property
    def tokens(self) -> int:
        usages = [reply.get("usage") or {} for _, reply in self.replies]
        return sum(input_size(usage) + (usage.get("output_tokens") or 0) for usage in usages)


def as_json(value: Any) -> Any:
    """For a block of the SDK's own class, and for its mark on a field that was left out."""
    return value.to_dict() if hasattr(value, "to_dict") else []


@contextmanager
def recording() -> Iterator[Record]:
    import anthropic  # here, because it takes seconds, and most commands do without it

    record = Record()
    send = anthropic.Anthropic.request
    finish_stream = anthropic.MessageStream.get_final_message

    def noted(request: Request, reply: Any) -> Any:
        if getattr(reply, "stop_reason", None):
            record.replies.append((request, reply.to_dict()))
        elif not isinstance(reply, anthropic.Stream):
            record.failures.append(f"the server sent no reply of a model: {reply}")
        return reply

    def send_and_note(client: Any, cast_to: Any, options: Any, **more: Any) -> Any:
        if len(record.requests) == MAX_REQUESTS:
            raise RuntimeError(f"score allows {MAX_REQUESTS} requests for one job.")
        request = Request(json.loads(json.dumps(options.json_data, default=as_json)))
        record.requests.append(request)
        try:
            return noted(request, send(client, cast_to, options, **more))
        except anthropic.APIError as error:
            record.failures.append(f"{type(error).__name__}, at {client.base_url}: {error}")
            raise

    def finish_and_note(stream: Any) -> Any:
        return noted(record.requests[-1], finish_stream(stream))

    with (
        patch.object(anthropic.Anthropic, "request", send_and_note),
        patch.object(anthropic.MessageStream, "get_final_message", finish_and_note),
    ):
        yield record
