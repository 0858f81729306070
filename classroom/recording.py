"""The requests that pass through classroom, each with its reply."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from classroom.exchange import Failure, Model, Reply, Request
from classroom.rules import THINKING, Json
from classroom.standin import StandIn
from classroom.usage import tokens


def _blocks_in(content: object) -> list[Json]:
    """Without thinking. A student's request may have any shape, and so may a server's reply."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    blocks = content if isinstance(content, list) else []
    return [each for each in blocks if isinstance(each, dict) and each.get("type") not in THINKING]


def _texts_in(blocks: list[Json]) -> list[str]:
    return [str(block.get("text")) for block in blocks if block.get("type") == "text"]


def text_in(content: object) -> str:
    return "\n".join(_texts_in(_blocks_in(content))).strip()


def size_of(messages: list[Json]) -> int:
    """In estimated tokens. A demo's closing lines and its page both use this."""
    return sum(tokens(block) for each in messages for block in _blocks_in(each.get("content")))


def without_keys(value: Any, keys: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {without_keys(name, keys): without_keys(each, keys) for name, each in value.items()}
    if isinstance(value, list):
        return [without_keys(each, keys) for each in value]
    if isinstance(value, str):
        for key in sorted(filter(_is_secret, keys), key=len, reverse=True):  # one may hold another
            value = value.replace(key, "[key hidden]")
    return value


def _is_secret(key: str) -> bool:
    """To hide a placeholder, such as "local" or "1", would spoil ordinary text."""
    return len(key) >= 12 or (len(key) >= 6 and not key.isalpha())


def _gist(content: object) -> object:
    """What stays the same when an agent copies a reply into its history."""
    calls = [block for block in _blocks_in(content) if block.get("type") == "tool_use"]
    return [(call.get("id"), call.get("input")) for call in calls] or text_in(content)


@dataclass(eq=False)
class Record:
    """One request. It has a reply or an error, or neither if the run ended first."""

    body: Json
    reply: Json = field(default_factory=dict)
    error: str = ""
    time: float = field(default_factory=time.time)

    @property
    def is_readable(self) -> bool:
        messages = self.body.get("messages") if isinstance(self.body, dict) else None
        return isinstance(messages, list) and all(isinstance(each, dict) for each in messages)

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def tools(self) -> object:
        return self.body.get("tools") or None

    def _blocks_from(self, role: str) -> list[Json]:
        contents = [each.get("content") for each in self.messages if each.get("role") == role]
        return [block for content in contents for block in _blocks_in(content)]

    @cached_property
    def texts(self) -> list[str]:
        """What the user's side says, apart from results."""
        return _texts_in(self._blocks_from("user"))

    @cached_property
    def results(self) -> list[Json]:
        return [block for block in self._blocks_from("user") if block.get("type") == "tool_result"]

    @cached_property
    def past_replies(self) -> list[object]:
        replies = [each for each in self.messages if each.get("role") == "assistant"]
        return [_gist(each.get("content")) for each in replies]

    @cached_property
    def calls(self) -> list[Json]:
        blocks = _blocks_in(self.reply.get("content"))
        return [block for block in blocks if block.get("type") == "tool_use"]

    @cached_property
    def said(self) -> str:
        return text_in(self.reply.get("content"))

    def follows(self, earlier: "Record") -> bool:
        """Whether the last reply in this history is the one that `earlier` got."""
        return self.past_replies[-1:] == [_gist(earlier.reply.get("content"))]


class RecordingStandIn(StandIn):
    """Keeps every request, also one that it rejects."""

    def __init__(self, model: Model, records: list[Record]) -> None:
        super().__init__(model)
        self._records = records
        self._record_of: dict[int, Record] = {}

    def answer(self, request: Request) -> Reply | Failure:
        record = Record(request.body)
        self._records.append(record)
        self._record_of[id(request)] = record
        answer = super().answer(request)
        record.body = request.body  # on a thread, the stand-in has added the earlier messages
        if isinstance(answer, Failure):
            record.error = f"{answer.status}: {answer.message}"
        return answer

    def message(self, request: Request, reply: Reply) -> Json:
        message = super().message(request, reply)
        self._record_of.pop(id(request)).reply = message
        return message
