"""Finds a trace's files, and reads them into the shape that the page is drawn from."""

import json
import re
from pathlib import Path

from classroom import Refusal
from classroom.trace.format2 import Format2
from classroom.trace.format3 import Format3
from classroom.trace.shape import Agent, Child, Json, Note, Trace

WRONG_SHAPE = (TypeError, ValueError, LookupError, AttributeError)


def find(path: Path) -> Path:
    """A folder of traces, or a workspace, stands for its newest main trace."""
    if not path.exists():
        raise Refusal(f"There is no {path}. Name a .jsonl file, or the folder .traces.")
    if not path.is_dir():
        return path
    for folder in (path / ".traces", path):  # a workspace may have .jsonl files of its own
        files = list(folder.glob("*.jsonl"))
        mains = [file for file in files if not file.name.startswith("child-")]
        if files:
            return max(mains or files, key=lambda file: file.stat().st_mtime)
    raise Refusal(f"{path} holds no trace. From lesson 4 on, the agent writes one to .traces.")


def read(path: Path) -> Trace:
    """Read an agent's file, and then the files of its children."""
    main = Agent("Agent")
    trace = Trace([main], read_file(path, main))
    if not main.turns:
        raise Refusal(f"{path} holds no trace events. Name a .jsonl file from the folder .traces.")
    if main.children:
        main.name = "Parent"
    opened = {path}
    for parent in trace.agents:  # this list grows, so a child's own children are read too
        for child in parent.children:
            trace.agents.append(child.agent)
            child.agent.number = len(trace.agents) - 1
            trace.warnings += read_child(child, path.parent, opened)
    return trace


def read_child(child: Child, folder: Path, opened: set[Path]) -> list[str]:
    name = f"{child.session_id}.jsonl"
    file = folder / name
    is_plain_name = re.fullmatch(r"[\w-]{1,100}", child.session_id)  # it cannot leave the folder
    warnings = []
    if is_plain_name and file.is_file() and file not in opened:
        opened.add(file)
        warnings = read_file(file, child.agent)
    elif child.has_file:
        warnings = [f"{name} is missing. Keep a child's file in the same folder as its parent's."]
    if child.failure and not any(turn.notes("failure") for turn in child.agent.turns):
        child.agent.add(Note("failure", child.failure))
    return warnings


def read_file(path: Path, agent: Agent) -> list[str]:
    """Fill in an agent from its file. Return a warning if any lines could not be used."""
    earlier_formats = Format2(agent)
    formats: dict[int, Format2 | Format3] = {
        1: earlier_formats,
        2: earlier_formats,
        3: Format3(agent),
    }
    damaged = []
    for number, event in events_in(path).items():
        if event is None:
            damaged.append(number)
            continue
        if event["v"] not in formats:
            fix = "Update the course, which now reads formats 1, 2 and 3."
            raise Refusal(f"{path}, line {number}, is in format {event['v']}. {fix}")
        try:
            if event["event"].startswith("subagent_"):
                take_child_event(event, agent)
            else:
                formats[event["v"]].take(event)
        except WRONG_SHAPE:
            damaged.append(number)
    if not damaged:
        return []
    numbers = ", ".join(map(str, damaged))
    return [f"{path.name} has damaged lines: {numbers}. What comes after them may be incomplete."]


def take_child_event(event: Json, parent: Agent) -> None:
    """These events are alike in every format."""
    session_id = str(event["child_session_id"])
    child = next((each for each in parent.children if each.session_id == session_id), None)
    if child is None:
        agent = Agent(str(event.get("profile") or "Subagent"))
        child = Child(session_id, agent, len(parent.steps))
        parent.children.append(child)
        parent.add(child)
    if event["event"] == "subagent_failed":
        child.failure = str(event.get("terminal_reason") or "It gave no answer.")
        child.has_file = event.get("token_usage") != 0


def events_in(path: Path) -> dict[int, Json | None]:
    """From each line's number to its event, or to None if the line is damaged."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell's > writes a copy
    lines = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").split("\n")
    return {number: event_in(line) for number, line in enumerate(lines, 1) if line.strip()}


def event_in(line: str) -> Json | None:
    try:
        event: Json = json.loads(line, parse_constant=str)  # a browser cannot parse NaN
        is_event = isinstance(event["v"], int) and isinstance(event["event"], str)
    except (*WRONG_SHAPE, RecursionError):
        return None
    return event if is_event else None
