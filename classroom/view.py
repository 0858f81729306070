"""Draws a trace as one HTML page."""

import json
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from string import Template

from classroom import Refusal, traces
from classroom.rules import Json
from classroom.traces import Session
from classroom.usage import input_size

MARKS = {"denial": "×", "compaction": "▼", "objection": "↺", "subagent_started": "→"}
COMMON_FIELDS = ("v", "time", "event", "session_id", "parent_session_id")


@dataclass
class Step:
    """One request, with what led to it and what its reply caused."""

    size: int | None = None  # None until the reply
    kept_out: int = 0
    events: list[Json] = field(default_factory=list)


def steps_of(session: Session) -> list[Step]:
    steps: list[Step] = []
    for event in session.events:
        opens = event["event"] in ("prompt", "compaction", "reply")
        if not steps or (opens and steps[-1].size is not None):
            steps.append(Step())
        steps[-1].events.append(event)
        if event["event"] == "reply":
            steps[-1].size = input_size(event.get("usage") or {})
    return steps


def add_kept_out(steps: list[Step], children: dict[str, list[Step]]) -> None:
    """How far each child's context grew is what the parent did not have to carry."""
    total = 0
    for step in steps:
        step.kept_out = total
        for event in step.events:
            if event["event"] == "subagent_started":
                child = children.get(event["child_session_id"], [])
                sizes = [each.size for each in child if each.size] or [0]
                total += max(sizes) - sizes[0]


def readable(value: object) -> str:
    if isinstance(value, list) and all(isinstance(block, dict) for block in value):
        return "\n".join(readable(block.get("text") or block) for block in value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def details(step: Step) -> str:
    parts = []
    for event in step.events:
        lines = [f"{k}: {readable(v)}" for k, v in event.items() if k not in COMMON_FIELDS]
        text = "\n".join(lines)
        parts.append(f"<h4>{escape(str(event['event']))}</h4><pre>{escape(text)}</pre>")
    return "".join(parts)


def bar(title: str, number: int, step: Step, tallest: int) -> str:
    size = step.size or 0
    label = escape(f"{title}, step {number}: {size:,} tokens")
    kinds = [event["event"] for event in step.events]
    marks = "".join(
        f'<b class="{kind}">{mark}</b>' for kind, mark in MARKS.items() if kind in kinds
    )
    return (
        f'<button title="{label}" aria-label="{label}">{marks}'
        f'<i class="kept" style="height:{240 * step.kept_out // tallest}px"></i>'
        f'<i style="height:{240 * size // tallest}px"></i>'
        f"<template><h3>{label}</h3>{details(step)}</template></button>"
    )


def panel(session: Session, steps: list[Step], tallest: int) -> str:
    bars = "".join(bar(session.title, n, step, tallest) for n, step in enumerate(steps, 1))
    caption = f"peak {max(step.size or 0 for step in steps):,}" if steps else "no trace file"
    if returned := session.total("answer_tokens"):
        caption += f"<br>returned {returned:,}"
    return (
        f'<figure><div class="bars">{bars}</div><figcaption>'
        f"<strong>{escape(session.title)}</strong><br>{caption}</figcaption></figure>"
    )


def render(sessions: list[Session]) -> str:
    steps = {session.path.stem: steps_of(session) for session in sessions}
    add_kept_out(steps[sessions[0].path.stem], steps)
    tallest = max((step.size or 0) + step.kept_out for each in steps.values() for step in each)
    page = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return page.substitute(
        width=max(5, min(22, 800 // sum(map(len, steps.values())))),  # to keep the children in view
        headline=traces.headline(sessions[1:]) if sessions[1:] else "One agent, one context.",
        panels="".join(panel(each, steps[each.path.stem], tallest or 1) for each in sessions),
    )


def view(trace: Path, target: Path | None) -> Path:
    trace = traces.find(trace)
    try:
        page = render(traces.load(trace))
    except (TypeError, LookupError, AttributeError) as error:
        raise Refusal(f"{trace} has an event of the wrong shape: {error!r}") from error
    target = target or trace.with_suffix(".html")
    if target.suffix != ".html" or target.resolve() == trace.resolve():
        raise Refusal("The page needs a name of its own, ending in .html.")
    target.write_text(page, encoding="utf-8", errors="replace")
    return target
