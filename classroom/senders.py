"""Works out which agent sent each recorded request: the parent, or one of its children."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field

from classroom.recording import Record, text_in
from classroom.rules import Json


@dataclass(eq=False)
class Sender:
    parent: Sender | None = None
    origin: Record | None = None  # the parent's request whose reply holds `call`
    call: Json = field(default_factory=dict)  # the one that started this child
    records: list[Record] = field(default_factory=list)
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    @property
    def session_id(self) -> str:
        return f"child-{self.name}" if self.parent else self.name

    @property
    def last(self) -> Record:
        """Its latest request, apart from questions on the side."""
        return next(filter(_shows_its_sender, reversed(self.records)), self.records[0])

    @property
    def is_at_work(self) -> bool:
        """A child's time is over when its parent sends another request."""
        if not self.parent:
            return True
        return self.parent.last is self.origin and self.parent.is_at_work


def _shows_its_sender(record: Record) -> bool:
    return bool(record.tools or record.past_replies)


def senders_of(records: list[Record]) -> list[Sender]:
    """The main agent, and then each child in the order of its start."""
    main = Sender(records=records[:1])
    senders = [main]
    latest = main
    undecided: list[Record] = []
    for record in records[1:]:
        if child := _child_opened_by(record, senders):
            senders.append(child)
            (child.parent or main).records += undecided
            undecided = []
            latest = child
        elif _shows_its_sender(record):
            latest = max([latest, *senders], key=lambda sender: _fit(record, sender))
        else:  # it goes with the request that it prepares
            undecided.append(record)
            continue
        latest.records += [*undecided, record]
        undecided = []
    latest.records += undecided
    return senders


def _fit(record: Record, sender: Sender) -> tuple[bool, ...]:
    """The signs that a request is this sender's, with the strongest first."""
    first = sender.records[0]
    return (
        any(record.follows(earlier) for earlier in reversed(sender.records)),
        record.tools == first.tools,
        sender.is_at_work,
        record.messages[:1] == first.messages[:1],
    )


def _arguments_of(call: Json) -> list[str]:
    given = call.get("input")
    values = given.values() if isinstance(given, dict) else []
    return [value.strip() for value in values if isinstance(value, str)]


def _quoted_length(call: Json, record: Record) -> int:
    text = "\n".join([text_in(record.body.get("system")), *record.texts])
    return max((len(each) for each in _arguments_of(call) if each in text), default=0)


def _could_start(parent: Sender, call: Json, record: Record, main: Sender) -> bool:
    """A history that was compacted is fresh too, but it has the same tools, and says more."""
    if len(record.texts) == 1 and record.texts[0].strip() in _arguments_of(call):
        return True
    return record.tools not in (None, parent.last.tools, main.records[0].tools)


def _child_opened_by(record: Record, senders: list[Sender]) -> Sender | None:
    """A child begins with a fresh list, while a call waits for its result."""
    if record.past_replies:
        return None
    waiting = [
        (_quoted_length(call, record), parent, call)
        for parent in senders
        if parent.is_at_work
        for call in parent.last.calls
        if _could_start(parent, call, record, senders[0])
    ]
    longest = max((length for length, _, _ in waiting), default=0)
    if not longest and len(waiting) != 1:
        return None
    for length, parent, call in waiting:
        if length < longest:
            continue
        sibling = next((each for each in senders if each.call is call), None)
        if not sibling:
            return Sender(parent, parent.last, call)
        is_retry = not any(each.reply for each in sibling.records)
        if is_retry or record.messages != sibling.records[0].messages:
            return None  # it is that child again, and not a second one with the same prompt
    return None
