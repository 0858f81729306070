"""Makes sense of a session's events: its steps, and the work that it handed to children."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from classroom.rules import Json
from classroom.usage import input_size, tokens

AFTER_REQUEST = ("reply", "tool_call", "objection", "turn_ended")


@dataclass
class Session:
    path: Path
    title: str
    events: list[Json]
    torn: list[int] = field(default_factory=list)  # the numbers of the lines passed over
    handover: Handover | None = None  # for a child that was reached through its parent
    parent: int = 0  # that parent's place among the sessions
    number: int = 0  # its own place, if another child has the same title

    @property
    def name(self) -> str:
        return f"{self.title} ({self.number})" if self.number else self.title

    @property
    def from_requests(self) -> bool:
        """Whether classroom made this trace, and not the agent."""
        known = self.events[0] if self.events else self.totals
        return bool(known.get("from_requests"))

    @property
    def totals(self) -> Json:
        """A child's totals are in both files, so either will do."""
        ends = [event for event in self.events if event["event"] == "turn_ended"]
        own = ends[-1] if ends else {}
        return own | self.handover.facts if self.handover else own

    def total(self, name: str) -> int:
        return int(self.totals.get(name, 0))

    @property
    def started_by_hook(self) -> bool:
        return bool(self.handover and not self.handover.call)


@dataclass
class Step:
    """One request, with what led to it and what its reply caused."""

    size: int | None = None  # None without a reply that has usage
    kept_out: int = 0
    events: list[Json] = field(default_factory=list)
    summary: bool = False
    undone: bool = False  # its compaction did not hold

    @property
    def from_requests(self) -> bool:
        return any(event.get("from_requests") for event in self.events)

    def all(self, *kinds: str) -> list[Json]:
        return [event for event in self.events if event["event"] in kinds]

    def last(self, *kinds: str) -> Json:
        found = self.all(*kinds)
        return found[-1] if found else {}

    @property
    def failure(self) -> str:
        """Why the turn ended here, if it did and not as it should."""
        reason = str(self.last("turn_ended").get("terminal_reason", ""))
        return "" if reason == "completed" else reason

    @property
    def blocks(self) -> list[Json]:
        """Those of the reply, which is as the server sent it."""
        content = self.last("reply").get("content") or []
        return [each if isinstance(each, dict) else {"text": each} for each in content]

    @property
    def calls(self) -> list[Json]:
        """From the reply and from the events, since either may be torn."""
        asked = [block for block in self.blocks if block.get("type") == "tool_use"]
        traced = self.all("tool_call")
        if len(traced) >= len(asked):  # these have the ids that a lesson gave in place of bad ones
            return traced
        return list({call.get("id"): call for call in asked + traced}.values())

    def result_of(self, call: Json) -> Json:
        return next((each for each in self.all("tool_result") if each["id"] == call.get("id")), {})


def _opens_a_step(kind: str, current: Step) -> bool:
    """Whether an event of this kind comes too late to belong to the current step."""
    if kind == "reply":
        return bool(current.all(*AFTER_REQUEST))
    if kind in ("prompt", "compaction", "request"):
        return bool(current.all("request", *AFTER_REQUEST))
    return False


def steps_of(session: Session) -> list[Step]:
    steps: list[Step] = []
    for event in session.events:
        kind = event["event"]
        follows_a_reply = steps and steps[-1].events[-1]["event"] == "reply"
        if kind == "compaction" and follows_a_reply and event["v"] == 1:
            steps[-1].summary = True  # that format's only sign of a summary call
        if not steps or _opens_a_step(kind, steps[-1]):
            steps.append(Step())
        steps[-1].events.append(event)
        if kind == "request":
            steps[-1].summary = bool(event.get("summary"))
        elif kind == "reply":
            steps[-1].size = input_size(event.get("usage") or {}) or None
    _mark_undone(steps)
    return steps


def _mark_undone(steps: list[Step]) -> None:
    """code.py takes a compaction back if its request fails, or if a refusal removes its turn."""
    turn: list[Step] = []
    for step in steps:
        if not step.all("request") or step.from_requests:  # format 1 is older than this rule
            continue
        turn.append(step)
        is_over = step.failure or step is not steps[-1]
        if step.all("compaction") and is_over and not _reply_was_used(step):
            step.undone = True
        if step.failure == "refusal" and not step.events[0].get("parent_session_id"):
            for each in turn:
                each.undone = bool(each.all("compaction"))
        if step.all("turn_ended"):
            turn = []


def _reply_was_used(step: Step) -> bool:
    """The later events tell too, in case the reply's line is torn."""
    finished = step.last("reply").get("stop_reason") in ("end_turn", "tool_use", "stop_sequence")
    answered = step.last("turn_ended").get("terminal_reason") == "completed"
    return finished or answered or bool(step.all("tool_call", "objection"))


@dataclass
class Handover:
    """A child, as its parent's file tells of it."""

    step: int  # the index of the parent's step
    call: Json  # empty if a hook started the child, as it does a verifier
    result: Json
    facts: Json = field(default_factory=dict)  # its profile, description and totals


def handovers(steps: list[Step]) -> dict[str, Handover]:
    found: dict[str, Handover] = {}
    for index, step in enumerate(steps):
        waiting = {call.get("id"): call for call in step.calls}
        for event in step.events:
            if event["event"] == "tool_result":
                waiting.pop(event["id"], None)
            elif event["event"].startswith("subagent_"):
                name = str(event.get("child_session_id"))
                if name not in found:
                    named = waiting.pop(event["call_id"], {}) if "call_id" in event else {}
                    call = named or claim(waiting, event.get("description"))
                    found[name] = Handover(index, call, step.result_of(call))
                found[name].facts |= event
    return found


def claim(waiting: dict[object, Json], description: object) -> Json:
    """The call that started a child: the first unanswered one, unless its label says otherwise."""

    def fit(call: Json) -> tuple[bool, bool]:
        label = call["input"].get("description") if isinstance(call.get("input"), dict) else None
        return call.get("name") == "task", bool(label) and label == description

    if not waiting:
        return {}
    best = max(waiting.values(), key=fit)
    return waiting.pop(best.get("id"))


def growth(steps: list[Step]) -> int:
    """How much calls and results added to a context, whatever compaction then took out."""
    sizes = [step.size for step in steps if step.size]
    return sum(max(after - before, 0) for before, after in pairwise(sizes))


def kept_out_by(handover: Handover, steps: list[Step]) -> int:
    """The parent would have carried this child's growth, in place of its call and its answer."""
    call = {"type": "tool_use"} | {key: handover.call.get(key) for key in ("id", "name", "input")}
    result = {"type": "tool_result", "tool_use_id": call["id"], "is_error": False}
    result["content"] = handover.result.get("text", "")
    return growth(steps) - tokens(call) - tokens(result)


def add_kept_out(steps: list[Step], children: dict[str, list[Step]]) -> None:
    """Give each of the parent's steps the total that the children before it kept out."""
    saved = [0] * len(steps)
    for name, each in handovers(steps).items():
        if each.call and any(step.size for step in children.get(name, [])):
            saved[each.step] += kept_out_by(each, children[name])
    total = 0
    for step, more in zip(steps, saved, strict=True):
        if step.all("compaction") and step.all("reply") and not step.undone:
            total = 0  # that work would have been compacted too
        step.kept_out = total
        total += more
