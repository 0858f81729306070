"""Reads trace files. The format is in docs/traces.md."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from classroom import Refusal
from classroom.rules import Json
from classroom.story import Handover as Handover  # `as`: programs import these two from here
from classroom.story import Session as Session
from classroom.story import add_kept_out, handovers, steps_of

VERSIONS = (1, 2)


def find(path: Path) -> Path:
    """A workspace, or a folder of traces, stands for the newest main trace in it."""
    if not path.exists():
        raise Refusal(f"There is no {path}. `run` prints the path of its trace.")
    if not path.is_dir():
        return path
    for folder in (path / ".traces", path):  # a workspace may have .jsonl files of its own
        mains = [each for each in folder.glob("*.jsonl") if not each.name.startswith("child-")]
        if mains:
            return max(mains, key=lambda each: each.stat().st_mtime)
    raise Refusal(f"{path} holds no trace. A run leaves its traces in .traces/.")


def read(path: Path, torn: list[int] | None = None) -> list[Json]:
    """The events in a file. The numbers of the lines that hold none are added to `torn`."""
    data = path.read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    events = []
    for number, line in enumerate(data.decode(encoding, "replace").split("\n"), 1):
        event = None
        with contextlib.suppress(ValueError, RecursionError):
            event = json.loads(line, parse_constant=str)  # a browser cannot parse NaN
        if isinstance(event, dict) and "v" in event and isinstance(event.get("event"), str):
            if event["v"] not in VERSIONS:
                raise Refusal(f"{path}, line {number}, is not a trace event of version 1 or 2.")
            events.append(event)
        elif line.strip() and torn is not None:
            torn.append(number)
    return events


@contextlib.contextmanager
def refusing_wrong_shapes(path: Path) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise Refusal(f"{path} has an event of the wrong shape: {error!r}") from error


def load(path: Path) -> list[Session]:
    """A session, followed by its children. A child whose file is gone has no events."""
    main = Session(path, "parent", [])
    main.events = read(path, main.torn)
    if not main.events:
        raise Refusal(f"{path} holds no trace events. Is this a trace?")
    if main.events[0].get("parent_session_id"):
        main.title = "child"
    sessions = [main]
    for place, session in enumerate(sessions):  # it grows, since a child may have children too
        known = {each.path for each in sessions}
        sessions += [child for child in _children_of(session, place) if child.path not in known]
    titles = Counter(session.title for session in sessions)
    for place, session in enumerate(sessions):
        if titles[session.title] > 1:
            session.number = place
    return sessions


def _children_of(parent: Session, place: int) -> Iterator[Session]:
    with refusing_wrong_shapes(parent.path):
        children = handovers(steps_of(parent))
    for name, handover in children.items():
        if re.fullmatch(r"[\w-]+", name):
            title = f"{handover.facts.get('profile')}: {handover.facts.get('description') or ''}"
            path = parent.path.with_name(f"{name}.jsonl")
            child = Session(path, title.strip(": "), [], [], handover, place)
            child.events = read(path, child.torn) if path.is_file() else []
            yield child


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def spent(children: list[Session]) -> str:
    amounts = [child.total("token_usage") for child in children]
    if not any(amounts):
        return "an unknown number of tokens"
    unmeasured = any(
        step.all("reply") and not step.size for child in children for step in steps_of(child)
    )
    total = count(sum(amounts), "token")
    return f"at least {total}" if unmeasured or not all(amounts) else total


def headline(children: list[Session]) -> str:
    """A verifier reports to the hook that started it, so it is counted apart."""
    asked = [child for child in children if not child.started_by_hook]
    hooked = [child for child in children if child.started_by_hook]
    sentences = []
    if asked:
        returned = sum(child.total("answer_tokens") for child in asked)
        who = count(len(asked), "child", "children")
        what = f"about {returned:,}" if returned else "no answer"
        sentences.append(f"{who} went through {spent(asked)}, and {what} came back to the parent.")
    if hooked:
        who = count(len(hooked), "child", "children")
        if all(child.title.startswith("verification") for child in hooked):
            who = count(len(hooked), "verifier")
        sentences.append(f"{who} went through {spent(hooked)} for a hook.")
    return " ".join(sentences)


def context_sizes(sessions: list[Session]) -> tuple[int, int]:
    """The parent's context at its last reply, and the same had it done its `task` children's work.

    Both are in tokens, and both are 0 if the server reported no usage.
    """
    steps = steps_of(sessions[0])
    add_kept_out(steps, {child.path.stem: steps_of(child) for child in sessions[1:]})
    for step in reversed(steps):
        if step.size and not step.summary:
            size = step.size + (step.last("reply")["usage"].get("output_tokens") or 0)
            return size, size + step.kept_out
    return 0, 0
