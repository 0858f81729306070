"""Finds a trace's files, and reads them into the shape that the page is drawn from."""

import json
import re
from contextlib import suppress
from pathlib import Path

from classroom import Refusal
from classroom.trace.children import WITH_CONTRACT, judge_reports, parent_call
from classroom.trace.format2 import Format2
from classroom.trace.format3 import Format3
from classroom.trace.format4 import Format4
from classroom.trace.shape import Agent, Child, Json, Trace, Turn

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
        mains = [file for file in files if not is_childs(file)]
        if files:
            return max(mains or files, key=lambda file: file.stat().st_mtime)
    raise Refusal(f"{path} holds no trace. From lesson 4 on, the agent writes one to .traces.")


def is_childs(file: Path) -> bool:
    return file.name.startswith("child-") or bool(first_event(file).get("parent_session_id"))


def first_event(file: Path) -> Json:
    with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as lines:
        for line in lines:
            with suppress(*WRONG_SHAPE):
                return dict(json.loads(line))
    return {}


def plain_children(parent: Path, its_text: str) -> dict[str, float]:
    """No event announces a child that a student made. This gives the id and start of each one."""
    parent_id = first_event(parent).get("session_id", parent.stem)
    starts = {}
    for file in parent.parent.glob("*.jsonl"):
        event = first_event(file)
        is_announced = f'"child_session_id": "{file.stem}"' in its_text
        if event.get("parent_session_id") == parent_id and not is_announced:
            with suppress(*WRONG_SHAPE):
                starts[file.stem] = float(event["time"])
    return dict(sorted(starts.items(), key=lambda item: item[1]))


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
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    readers = {version: kind(agent) for version, kind in FORMATS.items()}
    waiting = {} if agent.number else plain_children(path, text)
    damaged = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            event = json.loads(line, parse_constant=str)  # a browser cannot parse NaN
            is_about_child = event["event"].startswith("subagent_")
            if event["v"] not in readers:
                fix = f"Update the course, which now reads formats 1 to {max(FORMATS)}."
                raise Refusal(f"{path}, line {number}, is in format {event['v']}. {fix}")
            for session_id, start in list(waiting.items()):
                if start <= event["time"] and event["event"] != "step":  # a step starts a call
                    del waiting[session_id]
                    take_plain_child(session_id, event, readers[4], trace)
            if is_about_child:
                take_child_event(event, readers[event["v"]], trace)
            else:
                readers[event["v"]].take(event)
        except WRONG_SHAPE:
            if line.strip():
                damaged.append(str(number))
    for session_id in waiting:  # its call had not ended
        take_plain_child(session_id, {}, readers[4], trace)
    if damaged:
        problem = f"{path.name} has damaged lines: {', '.join(damaged)}."
        trace.warnings.append(f"{problem} What comes after them may be incomplete.")


def take_plain_child(session_id: str, next_event: Json, reader: Format4, trace: Trace) -> None:
    """If such a child fails, only its parent's next event tells."""
    child = new_child({"child_session_id": session_id}, reader, trace)
    has_failed = next_event.get("is_error") or next_event.get("event") == "turn_failed"
    if has_failed and not child.agent.turns[-1].answer:
        Format4(child.agent).take_failure(str(next_event["text"]))


def take_child_event(event: Json, reader: Format4, trace: Trace) -> None:
    """These events are alike in every format."""
    session_id = str(event["child_session_id"])
    known = [each for each in reader.agent.children if each.session_id == session_id]
    child = known[0] if known else new_child(event, reader, trace)
    if event["event"] == "subagent_failed":
        child.failure = str(event.get("terminal_reason") or "It gave no answer.")
        if not any(turn.notes("failure") for turn in child.agent.turns):
            type(reader)(child.agent).take_failure(child.failure)
    if event["event"] in ("subagent_completed", "subagent_failed"):
        had_a_reply = not child.failure or event.get("token_usage") != 0  # only then has it a file
        if had_a_reply and not child.has_file:
            trace.warnings.append(f"{session_id}.jsonl is missing. Keep it beside its parent.")
        if child.has_contract:
            judge_reports(child)


def new_child(event: Json, reader: Format4, trace: Trace) -> Child:
    parent = reader.agent
    agent = Agent(str(event.get("profile") or "Subagent"), len(trace.agents))
    child = Child(str(event["child_session_id"]), agent, len(parent.steps))
    child.has_contract = bool(event.get("has_contract", agent.name in WITH_CONTRACT))
    trace.agents.append(agent)
    parent.children.append(child)
    file = trace.files[0].parent / f"{child.session_id}.jsonl"
    is_plain_name = re.fullmatch(r"[\w-]{1,100}", child.session_id)  # it cannot leave the folder
    if is_plain_name and file.is_file() and file not in trace.files:
        child.has_file = True
        read_file(file, agent, trace)
    agent.turns = agent.turns or [Turn(None)]
    if call := parent_call(child, reader.possible_parents()):
        call.children.append(child)
        agent.turns[0].prompt = agent.turns[0].prompt or call.prompt or None
    else:  # a hook started it
        parent.add(child)
    return child
