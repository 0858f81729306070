"""Finds a trace's files, and reads them into the shape that the page is drawn from."""

import json
import re
from pathlib import Path

from classroom import Refusal
from classroom.trace.children import WITH_CONTRACT, judge_reports, parent_call
from classroom.trace.format2 import Format2
from classroom.trace.format3 import Format3
from classroom.trace.format4 import Format4
from classroom.trace.shape import Agent, Child, Json, Trace

FORMATS = {1: Format2, 2: Format2, 3: Format3, 4: Format4}
WRONG_SHAPE = (TypeError, ValueError, LookupError, AttributeError, RecursionError)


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
    """Read an agent's file, and the files of its children."""
    main = Agent("Agent")
    trace = Trace([main], [])
    read_file(path, main, trace)
    if not main.turns:
        fix = "Name a .jsonl file from the folder .traces. A copy must be saved as UTF-8."
        raise Refusal(f"{path} holds no trace events. {fix}")
    if main.children:
        main.name = "Parent"
    return trace


def read_file(path: Path, agent: Agent, trace: Trace) -> None:
    trace.files.append(path)
    try:
        lines = path.read_text("utf-8-sig", "replace").split("\n")
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    readers = {version: kind(agent) for version, kind in FORMATS.items()}
    damaged = []
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line, parse_constant=str)  # a browser cannot parse NaN
            is_about_child = event["event"].startswith("subagent_")
            if event["v"] not in readers:
                fix = f"Update the course, which now reads formats 1 to {max(FORMATS)}."
                raise Refusal(f"{path}, line {number}, is in format {event['v']}. {fix}")
            if is_about_child:
                take_child_event(event, readers[event["v"]], trace)
            else:
                readers[event["v"]].take(event)
        except WRONG_SHAPE:
            if line.strip():
                damaged.append(str(number))
    if damaged:
        problem = f"{path.name} has damaged lines: {', '.join(damaged)}."
        trace.warnings.append(f"{problem} What comes after them may be incomplete.")


def take_child_event(event: Json, reader: Format4, trace: Trace) -> None:
    """These events are alike in every format."""
    session_id = str(event["child_session_id"])
    missing = f"{session_id}.jsonl is missing. Keep a child's file beside its parent's."
    parent = reader.agent
    child = next((each for each in parent.children if each.session_id == session_id), None)
    if child is None:
        agent = Agent(str(event.get("profile") or "Subagent"), len(trace.agents))
        child = Child(session_id, agent, len(parent.steps))
        child.has_contract = bool(event.get("has_contract", agent.name in WITH_CONTRACT))
        trace.agents.append(agent)
        parent.children.append(child)
        file = trace.files[0].parent / f"{session_id}.jsonl"
        is_plain_name = re.fullmatch(r"[\w-]{1,100}", session_id)  # it cannot leave the folder
        if is_plain_name and file.is_file() and file not in trace.files:
            read_file(file, agent, trace)
        else:
            trace.warnings.append(missing)
        if call := parent_call(child, reader.possible_parents()):
            call.children.append(child)
        else:  # a hook started it
            parent.add(child)
    if event["event"] == "subagent_failed":
        child.failure = str(event.get("terminal_reason") or "It gave no answer.")
        if not any(turn.notes("failure") for turn in child.agent.turns):
            type(reader)(child.agent).take_failure(child.failure)
        if event.get("token_usage") == 0 and missing in trace.warnings:  # it had nothing to write
            trace.warnings.remove(missing)
    if child.has_contract and event["event"] in ("subagent_completed", "subagent_failed"):
        judge_reports(child)
