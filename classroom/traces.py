"""Reads trace files. The format is in docs/traces.md."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from classroom import Refusal
from classroom.rules import Json


@dataclass
class Session:
    path: Path
    title: str
    events: list[Json]

    def total(self, name: str) -> int:
        return sum(event.get(name, 0) for event in self.events if event["event"] == "turn_ended")


def find(path: Path) -> Path:
    """A folder stands for the newest main trace in it."""
    if not path.exists():
        raise Refusal(f"There is no {path}. `run 4`, `run 5` and `run 6` print their trace's path.")
    if not path.is_dir():
        return path
    mains = [each for each in path.glob("*.jsonl") if not each.name.startswith("child-")]
    if not mains:
        raise Refusal(f"{path} holds no trace. Lessons 4 to 6 write them in .traces/.")
    return max(mains, key=lambda each: each.stat().st_mtime)


def read(path: Path) -> list[Json]:
    data = path.read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    lines, events = data.decode(encoding, "replace").rstrip().split("\n"), []
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line)
        except ValueError:
            if number == len(lines) or not line.strip():
                continue  # the last line may be half written
            raise Refusal(f"{path}, line {number}, is not JSON. Is this a trace?") from None
        if not isinstance(event, dict) or event.get("v") != 1 or "event" not in event:
            raise Refusal(f"{path}, line {number}, is not a trace event of version 1.")
        events.append(event)
    return events


def load(path: Path) -> list[Session]:
    """A session, followed by its children. A child whose file is gone has no events."""
    events = read(path)
    if not events:
        raise Refusal(f"{path} holds no trace events.")
    sessions = [Session(path, "child" if events[0].get("parent_session_id") else "parent", events)]
    for event in events:
        name = str(event.get("child_session_id"))
        if event["event"] == "subagent_requested" and re.fullmatch(r"[\w-]+", name):
            file = path.with_name(f"{name}.jsonl")
            title = f"{event.get('profile')}: {event.get('description') or ''}".strip(": ")
            sessions.append(Session(file, title, read(file) if file.is_file() else []))
    return sessions


def headline(children: list[Session]) -> str:
    spent = sum(child.total("token_usage") for child in children)
    returned = sum(child.total("answer_tokens") for child in children)
    who = "1 child" if len(children) == 1 else f"{len(children)} children"
    return f"{who} went through {spent:,} tokens, and {returned:,} came back to the parent."
