"""Makes sense of a session's events: its steps, and the work that it handed to children."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from classroom.rules import Json
from classroom.usage import input_size, tokens

if TYPE_CHECKING:
    from classroom.traces import Session

AFTER_REQUEST = ("reply", "tool_call", "objection", "turn_ended")


@dataclass
class Step:
    """One request, with what led to it and what its reply caused."""

    size: int | None = None  # None without a reply that has usage
    kept_out: int = 0
    events: list[Json] = field(default_factory=list)
    summary: bool = False

    def all(self, *kinds: str) -> list[Json]:
        return [event for event in self.events if event["event"] in kinds]

    def last(self, *kinds: str) -> Json:
        return [{}, *self.all(*kinds)][-1]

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
        return list({call.get("id"): call for call in asked + self.all("tool_call")}.values())

    def result_of(self, call: Json) -> Json:
        return next((each for each in self.all("tool_result") if each["id"] == call.get("id")), {})


def steps_of(session: Session) -> list[Step]:
    steps: list[Step] = []
    for event in session.events:
        kind = event["event"]
        ends = AFTER_REQUEST if kind == "reply" else (*AFTER_REQUEST, "request")
        if kind == "compaction" and steps and steps[-1].events[-1]["event"] == "reply":
            steps[-1].summary |= event["v"] == 1  # that format's only sign of a summary call
        opens = kind in ("prompt", "compaction", "request", "reply")
        if not steps or (opens and steps[-1].all(*ends)):
            steps.append(Step())
        steps[-1].events.append(event)
        if kind == "request":
            steps[-1].summary = bool(event.get("summary"))
        elif kind == "reply":
            steps[-1].size = input_size(event.get("usage") or {}) or None
    return steps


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
                    call = claim(waiting, event.get("description"))
                    found[name] = Handover(index, call, step.result_of(call))
                found[name].facts |= event
    return found


def claim(waiting: dict[object, Json], description: object) -> Json:
    """The call that started a child: the first unanswered one, unless its label says otherwise."""

    def fit(call: Json) -> tuple[bool, bool]:
        label = call["input"].get("description") if isinstance(call.get("input"), dict) else None
        return call.get("name") == "task", bool(label) and label == description

    return waiting.pop(max(waiting.values(), key=fit).get("id")) if waiting else {}


def growth(steps: list[Step]) -> int:
    """How much calls and results added to a context, whatever compaction then took out."""
    sizes = [step.size for step in steps if step.size]
    return sum(max(after - before, 0) for before, after in zip(sizes, sizes[1:], strict=False))


def add_kept_out(steps: list[Step], children: dict[str, list[Step]]) -> None:
    """The parent would have carried each child's growth, in place of its call and its answer."""
    saved = [0] * len(steps)
    for name, each in handovers(steps).items():
        if each.call and any(step.size for step in children.get(name, [])):
            call = {"type": "tool_use"} | {k: each.call.get(k) for k in ("id", "name", "input")}
            result = {"type": "tool_result", "tool_use_id": call["id"], "is_error": False}
            result["content"] = each.result.get("text", "")
            saved[each.step] += growth(children[name]) - tokens(call) - tokens(result)
    total = 0
    for step, more in zip(steps, saved, strict=True):
        if step.all("compaction") and step.all("reply"):
            total = 0  # that work would have been compacted too
        step.kept_out = total
        total += more
