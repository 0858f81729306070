"""What a trace says, in one shape for every format."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Json = dict[str, Any]
INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


@dataclass
class TracedRequest:
    """Each request repeats most of the one before it, so only the difference is stored."""

    kept: int  # how many messages at the start are those of the previous request
    added: list[Json | None]  # None stands for a message that was on a damaged line
    settings: Json  # all but the messages: the model, the system prompt, the tools


@dataclass
class TracedReply:
    blocks: list[Json]
    stop_reason: str
    input_tokens: int  # the size of the request, as the server counted it; 0 if it did not say

    @classmethod
    def of(cls, sent: Json) -> TracedReply:
        """From what the server sent. Some servers send null, or leave a field out."""
        usage = sent.get("usage") or {}
        input_tokens = sum(int(usage.get(name) or 0) for name in INPUT_COUNTS)
        return cls(traced_blocks(sent.get("content")), str(sent.get("stop_reason")), input_tokens)

    @property
    def calls(self) -> list[Json]:
        return [block for block in self.blocks if block.get("type") == "tool_use"]

    @property
    def is_finished(self) -> bool:
        return self.stop_reason in ("end_turn", "tool_use", "stop_sequence")


@dataclass
class Call:
    id: str
    name: str
    input: Any
    result: str | None = None  # None if the trace does not hold it
    is_error: bool = False
    is_denied: bool = False
    users_words: str = ""  # at a denial. In an older trace, they are part of the result
    state: Literal["open", "done", "failed", "interrupted", "not run"] = "open"
    children: list[Child] = field(default_factory=list)  # those that it started

    @classmethod
    def of(cls, block: Json) -> Call:
        return cls(str(block.get("id")), str(block.get("name")), block.get("input"))

    @property
    def arguments(self) -> Json:
        return self.input if isinstance(self.input, dict) else {"input": self.input}

    @property
    def prompt(self) -> str:
        return str(self.arguments.get("prompt", "")).strip()


@dataclass
class Step:
    """One request, its reply, and the calls of that reply."""

    number: int  # from 1, in each agent
    request: TracedRequest | None = None
    reply: TracedReply | None = None
    calls: list[Call] = field(default_factory=list)
    asks_for_summary: bool = False
    report: Json = field(default_factory=dict)  # its answer, if that fitted a contract
    is_rejected: bool = False  # whether its answer was meant as a report, and was not accepted

    @property
    def tokens(self) -> int:
        return self.reply.input_tokens if self.reply else 0

    @property
    def text(self) -> str:
        return text_of(self.reply.blocks) if self.reply else ""

    @property
    def is_final(self) -> bool:
        return bool(self.reply and self.reply.is_finished and not self.reply.calls)

    @property
    def is_answer(self) -> bool:
        return self.is_final and not self.asks_for_summary


@dataclass
class Note:
    kind: Literal["objection", "failure", "hook failure", "addition", "dropped", "summary"]
    text: str


@dataclass
class Compaction:
    summary: str  # empty if the history was replaced, and no event told of it
    after_step: int  # the number of the last step that had the old history
    size: int = 0  # of the old history in tokens, as the terminal gave it; 0 if the trace has none


@dataclass
class Child:
    """A child, as its parent's file tells of it. The reader adds the child's own file."""

    session_id: str
    agent: Agent
    after_step: int  # the number of the parent's step that started it
    failure: str = ""
    has_file: bool = False
    has_contract: bool = False
    verdict: str = ""  # a verifier's, as its parent took it


Entry = Step | Note | Compaction | Child


@dataclass
class Turn:
    prompt: str | None  # None if the trace does not hold it
    entries: list[Entry] = field(default_factory=list)  # in the order of time

    @property
    def answer(self) -> Step | None:
        steps = [e for e in self.entries if isinstance(e, Step) and not e.asks_for_summary]
        return steps[-1] if steps and steps[-1].is_answer else None

    def notes(self, kind: str) -> list[Note]:
        return [each for each in self.entries if isinstance(each, Note) and each.kind == kind]


@dataclass
class Agent:
    name: str
    number: int = 0  # 0 for the agent whose trace was opened, and from 1 for the children
    turns: list[Turn] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    children: list[Child] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"Child {self.number}: {self.name}" if self.number else self.name

    @property
    def last_entry(self) -> Entry | None:
        return self.turns[-1].entries[-1] if self.turns and self.turns[-1].entries else None

    @property
    def open_calls(self) -> list[Call]:
        return [call for step in self.steps[-1:] for call in step.calls if call.state == "open"]

    def add_call(self, call: Call) -> Call:
        step = self.steps[-1] if self.steps else self.add_step()
        step.calls.append(call)
        return call

    def add(self, entry: Entry) -> None:
        if not self.turns:
            self.turns.append(Turn(None))
        self.turns[-1].entries.append(entry)

    def add_step(self, request: TracedRequest | None = None) -> Step:
        step = Step(len(self.steps) + 1, request)
        self.steps.append(step)
        self.add(step)
        return step

    def next_request(self, kept: int, messages: list[Json], settings: Json | None) -> TracedRequest:
        """After a damaged line, a request may keep messages that the trace does not hold."""
        requests = (step.request for step in reversed(self.steps) if step.request)
        previous = next(requests, TracedRequest(0, [], {}))
        lost = max(kept - previous.kept - len(previous.added), 0)
        added: list[Json | None] = [None] * lost
        added += [dict(message) for message in messages]
        return TracedRequest(kept - lost, added, dict(settings or previous.settings))


@dataclass
class Trace:
    agents: list[Agent]  # the main agent, and then its children
    warnings: list[str]
    files: list[Path] = field(default_factory=list)  # those that were read


def traced_blocks(content: Any) -> list[Json]:
    """A message's content is a text, or a list of blocks. In a trace, it may be anything."""
    parts = content if isinstance(content, list) else [content]
    return [
        part if isinstance(part, dict) else {"type": "text", "text": part} for part in parts if part
    ]


def text_of(content: Any) -> str:
    texts = [block.get("text") for block in traced_blocks(content) if block.get("type") == "text"]
    return "\n".join(str(text) for text in texts if text).strip()
