"""Notes what an agent sends through the SDK, so that an agent with no trace can be judged too."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

from classroom.run.project import Files, files_in
from classroom.standin.messages import Request
from classroom.standin.rules import Json, plain_text
from classroom.standin.usage import input_size

MAX_REQUESTS = 40  # for one job: a model that is stuck costs money


@dataclass
class Exchange:
    request: Request
    is_parents: bool  # whether it has the system prompt and the tools of the first request
    files: Files  # the workspace, when the request was sent
    reply: Json = field(default_factory=dict)  # empty if none came

    @property
    def content(self) -> list[Json]:
        return self.reply.get("content") or []

    @property
    def has_calls(self) -> bool:
        return any(block["type"] == "tool_use" for block in self.content)

    @property
    def usage(self) -> Json:
        return self.reply.get("usage") or {}


@dataclass
class Record:
    workspace: Path
    steps: list[Exchange] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, request: Request) -> Exchange:
        first = self.steps[0].request if self.steps else request
        is_parents = (request.system, request.tools) == (first.system, first.tools)
        self.steps.append(Exchange(request, is_parents, files_in(self.workspace)))
        return self.steps[-1]

    @property
    def answer(self) -> str:
        own = [step for step in self.steps if step.is_parents]
        return plain_text(own[-1].content) if own else ""

    @property
    def tokens(self) -> int:
        usages = [step.usage for step in self.steps]
        return sum(input_size(usage) + (usage.get("output_tokens") or 0) for usage in usages)

    @property
    def parents_context(self) -> int:
        return max((input_size(step.usage) for step in self.steps if step.is_parents), default=0)

    @property
    def children(self) -> int:
        """A child starts with one message. So does its compacted history, which quotes that one."""
        count = 0
        prompt = ""  # of the child that is at work
        for step in self.steps:
            text = step.request.news
            is_compacted = prompt and prompt in text and len(text) > len(prompt)
            if step.is_parents:
                prompt = ""
            elif len(step.request.messages) == 1 and not is_compacted:
                prompt = text
                count += 1
        return count

    def written_by_children(self, name: str) -> list[str]:
        """Each new text that a file had after the calls of a child's reply."""
        texts = [step.files.get(name, "") for step in self.steps]
        texts.append(files_in(self.workspace).get(name, ""))
        return [
            new
            for step, (old, new) in zip(self.steps, pairwise(texts), strict=True)
            if new != old and not step.is_parents and step.has_calls
        ]


def as_json(value: Any) -> Any:
    """For a block of the SDK's own class, and for its mark on a field that was left out."""
    return value.to_dict() if hasattr(value, "to_dict") else []


@contextmanager
def recording(workspace: Path) -> Iterator[Record]:
    import anthropic  # here, because it takes seconds, and most commands do without it

    record = Record(workspace)
    send = anthropic.Anthropic.request
    finish_stream = anthropic.MessageStream.get_final_message

    def noted(step: Exchange, reply: Any) -> Any:
        if getattr(reply, "stop_reason", None):
            step.reply = reply.to_dict()
        elif not isinstance(reply, anthropic.Stream):
            record.failures.append(f"the server sent no reply of a model: {reply}")
        return reply

    def send_and_note(client: Any, cast_to: Any, options: Any, **more: Any) -> Any:
        if len(record.steps) == MAX_REQUESTS:
            raise RuntimeError(f"score allows {MAX_REQUESTS} requests for one job.")
        step = record.add(Request(json.loads(json.dumps(options.json_data, default=as_json))))
        try:
            return noted(step, send(client, cast_to, options, **more))
        except anthropic.APIError as error:
            record.failures.append(f"{type(error).__name__}, at {client.base_url}: {error}")
            raise

    def finish_and_note(stream: Any) -> Any:
        return noted(record.steps[-1], finish_stream(stream))

    with (
        patch.object(anthropic.Anthropic, "request", send_and_note),
        patch.object(anthropic.MessageStream, "get_final_message", finish_and_note),
    ):
        yield record
