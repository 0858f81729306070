"""The requests that a stand-in model gets, and the replies that it can give."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from classroom.standin.rules import Json, blocks_of, plain_text


@dataclass
class Request:
    body: Json
    headers: dict[str, str] = field(default_factory=dict)  # with their names in lower case
    usage: Json = field(default_factory=dict)  # its size in tokens

    @property
    def key(self) -> str:
        return self.headers.get("x-api-key") or self.headers["authorization"].split()[-1]

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def system(self) -> str:
        return plain_text(self.body.get("system", ""))

    @property
    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def history(self) -> str:
        return json.dumps(self.messages, ensure_ascii=False)

    @property
    def new_blocks(self) -> list[Json]:
        """What came after the last reply."""
        found: list[Json] = []
        for message in self.messages:
            if message["role"] == "assistant":
                found = []
            elif message["role"] == "user":
                found += blocks_of(message["content"])
        return found

    @property
    def results(self) -> list[str]:
        return [plain_text(block.get("content", "")) for block in self._result_blocks()]

    @property
    def errors(self) -> list[bool]:
        return [bool(block.get("is_error")) for block in self._result_blocks()]

    @property
    def news(self) -> str:
        return "\n".join([*self.results, plain_text(self.new_blocks)]).strip()

    def _result_blocks(self) -> list[Json]:
        return [block for block in self.new_blocks if block["type"] == "tool_result"]


@dataclass
class Reply:
    """A message from the model. The server adds the ids, the signatures and the usage."""

    content: list[Json]
    stop_reason: str | None = None  # None: whichever fits the content
    usage: Json | None = None  # None: the server's estimate
    midway: Callable[[], object] = lambda: None  # runs halfway through streamed text


@dataclass
class Failure:
    """An error from the server."""

    status: int
    message: str = "scripted failure"


# Text, one call or a list of both will do for a plain reply.
Answer = Reply | Failure | str | Json | list[Any]
Model = Callable[[Request], Answer]
Steps = list[Answer | Model]


def call(name: str, /, **arguments: Any) -> Json:
    return {"type": "tool_use", "name": name, "input": arguments}


def as_reply(answer: Reply | str | Json | list[Any]) -> Reply:
    if isinstance(answer, Reply):
        return answer
    parts = answer if isinstance(answer, list) else [answer]
    return Reply([{"type": "text", "text": p} if isinstance(p, str) else p for p in parts])


def script(*steps: Answer | Model) -> Model:
    """A model that gives these answers in order. A function is asked for its answer."""
    remaining = iter(steps)

    def model(request: Request) -> Answer:
        step = next(remaining, Failure(400, "the script has no more replies"))
        return step(request) if callable(step) else step

    return model
