"""Retells recorded requests as a trace, for an agent that writes none. See docs/traces.md."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path

from classroom.conversation import Conversation, kept_of
from classroom.recording import Record, size_of, text_in, without_keys
from classroom.rules import Json
from classroom.senders import Sender, senders_of
from classroom.usage import tokens


def write_trace(records: list[Record], folder: Path, keys: Collection[str]) -> Path:
    """A file for each agent. Returns the main agent's."""
    senders = senders_of(records)
    folder.mkdir(parents=True, exist_ok=True)
    for sender in senders:
        common = {"v": 2, "from_requests": True, "session_id": sender.session_id}
        common["parent_session_id"] = sender.parent.session_id if sender.parent else None
        events = without_keys([common | event for event in _events_of(sender, senders)], keys)
        lines = "".join(f"{json.dumps(event)}\n" for event in events)
        (folder / f"{sender.session_id}.jsonl").write_text(lines, encoding="utf-8")
    return folder / f"{senders[0].session_id}.jsonl"


def _settings_of(record: Record) -> Json:
    return {name: value for name, value in record.body.items() if name != "messages"}


def _events_of(sender: Sender, senders: list[Sender]) -> Iterator[Json]:
    talk = Conversation(sender.records)
    previous = Record({"messages": []})
    is_between_turns = True
    for number, record in enumerate(sender.records, 1):
        events = []
        texts = talk.new_texts(record)
        if texts and is_between_turns:
            events.append({"event": "prompt", "text": "\n\n".join(texts)})
            texts = []
        if compaction := talk.compaction(record):
            events.append({"event": "compaction", **compaction})
        events.append(_request(number, previous, record, record in talk.summaries))
        events += [{"event": "added", "text": text} for text in texts]
        events += _outcome(record, talk, senders)
        ending = _ending(record, talk)
        is_last = record is sender.records[-1]
        is_between_turns = bool(ending) and not sender.parent  # a child has only one turn
        if ending and (is_between_turns or is_last):
            events.append({"event": "turn_ended", **ending})
        yield from ({"time": record.time} | event for event in events)
        previous = record


def _request(number: int, previous: Record, record: Record, is_summary: bool) -> Json:
    kept = kept_of(previous, record)
    settings = _settings_of(record)
    return {
        "event": "request",
        "number": number,
        "kept": kept,
        "messages": record.messages[kept:],
        "settings": None if settings == _settings_of(previous) else settings,
        "summary": is_summary,
        "messages_tokens": size_of(record.messages),
    }


def _outcome(record: Record, talk: Conversation, senders: list[Sender]) -> Iterator[Json]:
    if record.error:
        yield {"event": "request_failed", "error": record.error}
    if record.reply:
        fields = {name: record.reply.get(name) for name in ("content", "stop_reason", "usage")}
        yield {"event": "reply", **fields}
    for call in record.calls:
        yield {"event": "tool_call"} | {name: call.get(name) for name in ("id", "name", "input")}
        result = talk.result_of(record, call)
        for child in senders:
            if child.call is call:
                yield from _handover(child, result)
        if result:
            yield {
                "event": "tool_result",
                "id": call.get("id"),
                "text": text_in(result.get("content")),
                "is_error": bool(result.get("is_error")),
            }


def _ending(record: Record, talk: Conversation) -> Json:
    if talk.is_answer(record):
        reason = record.reply.get("stop_reason")
        if reason in (None, "end_turn", "stop_sequence"):
            return {"terminal_reason": "completed"}
        return {"terminal_reason": reason}
    if record.error and record not in talk.next_of:
        return {"terminal_reason": "api_error"}
    return {}


def _handover(child: Sender, result: Json) -> Iterator[Json]:
    link = {"child_session_id": child.session_id, "profile": f"{child.call.get('name')} child"}
    yield {"event": "subagent_started", **link, "call_id": child.call.get("id")}
    if result:
        kind = "subagent_failed" if result.get("is_error") else "subagent_completed"
        yield {"event": kind, **link, "answer_tokens": tokens(result)}
