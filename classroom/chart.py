"""The trace page's chart: a panel for each agent, and a bar for each step."""

import re
from html import escape
from itertools import pairwise

from classroom.story import Session, Step
from classroom.traces import count

HEIGHT = 135  # pixels, of the tallest bar
_ROW = 750  # pixels, like the next two
_LEAST_PANEL = 88
_GAP = 8
MARKS = {"denial": "×", "compaction": "▼", "objection": "↺", "subagent_started": "→", "failed": "!"}
MARKS["undone"] = "▽"
LEGEND = {
    "kept": "work that children kept out (estimated)",
    "subagent_started": "starts a child",
    "denial": "call denied",
    "objection": "Stop hook objected",
    "summary": "request for a summary",
    "compaction": "compacted",
    "undone": "compacted, and undone",
    "failed": "failed or cut short",
    "unknown": "size unknown",
}


def kinds_of(step: Step) -> list[str]:
    found = {event["event"]: True for event in step.events}
    found |= {"kept": step.kept_out > 0, "summary": step.summary}
    found |= {"failed": bool(step.failure or step.all("request_failed")), "unknown": not step.size}
    if step.undone:
        found |= {"compaction": False, "undone": True}
    return [kind for kind in LEGEND if found.get(kind)]


def symbol(kind: str) -> str:
    return f'<b class="{kind}">{MARKS[kind]}</b>' if kind in MARKS else f'<i class="{kind}"></i>'


def legend(steps: list[Step]) -> str:
    """Only what this chart has."""
    kinds = {kind for step in steps for kind in kinds_of(step)}
    return "".join(f"<li>{symbol(kind)} {text}" for kind, text in LEGEND.items() if kind in kinds)


def label(title: str, number: int, step: Step) -> str:
    missing = "the server reported no size" if step.all("reply") else "no reply in the trace"
    size = count(step.size, "token") if step.size else missing
    purpose = " (asks for a summary)" if step.summary else ""
    return f"{title}, step {number}{purpose}: {size}"


def bar(title: str, number: int, step: Step, tallest: int, place: int = 0, arrow: str = "") -> str:
    """`place` is the session's place on the page: 0 for the parent."""
    kinds = kinds_of(step)
    marks = [kind for kind in kinds if kind in MARKS]
    text = escape("; ".join([label(title, number, step), *(LEGEND[kind] for kind in marks)]))
    text += f" {re.sub('<.*?>', '', arrow)}".rstrip()
    symbols = "".join(symbol(kind) for kind in marks if kind != "subagent_started")
    size = HEIGHT * max(step.size or 0, 0) / tallest
    kept = HEIGHT * max(step.kept_out, 0) / tallest
    if not step.size:
        style = "unknown"
    elif step.summary:
        style = "summary"
    else:
        style = ""
    tab_index = 0 if number == 1 else -1  # Tab stops once in each panel
    return (
        f'<button class="bar" data-step="{place}-{number}" title="{text}" aria-label="{text}" '
        f'tabindex="{tab_index}" style="--size:{size:.1f}px;--kept:{kept:.1f}px">'
        f'{arrow}{symbols}<i class="kept"></i><i class="{style}"></i></button>'
    )


def arrows(sessions: list[Session], length: int, parent: int = 0) -> dict[int, str]:
    """By the parent's step. A child's name has room as far as the next arrow."""
    starts: dict[int, list[int]] = {}
    for place, child in enumerate(sessions):
        if child.handover and child.parent == parent:
            starts.setdefault(child.handover.step, []).append(place)
    found = {}
    for step, end in pairwise([*starts, length]):
        numbers = ",".join(map(str, starts[step]))
        names = ", ".join(short_title(sessions[place]) for place in starts[step])
        longest_word = max(map(len, names.split()), default=0)
        opening = f'<span class="arrow" style="--span:{end - step};--letters:{longest_word}">'
        found[step] = f"{opening}<b>→{numbers}</b> <span>{escape(names)}</span></span>"
    return found


def panel(
    session: Session,
    steps: list[Step],
    tallest: int,
    place: int = 0,
    arrows: dict[int, str] | None = None,
    badge: str = "",
) -> str:
    bars = "".join(
        bar(session.name, index + 1, step, tallest, place, (arrows or {}).get(index, ""))
        for index, step in enumerate(steps)
    )
    peak = max(steps, key=lambda step: step.size or 0, default=Step())
    if peak.size:
        caption = f"peak request <span>{count(peak.size, 'token')}</span>"
        if part := peak.last("request").get("messages_tokens"):
            caption += f" <span>({part:,} in messages[])</span>"
    else:
        caption = "no sizes" if steps else "no trace file"
    return (
        f'<figure style="--steps:{len(steps)}">{badge}<div class="bars">{bars}</div><figcaption>'
        f"<strong>{chip(place)}{escape(short_title(session))}</strong>{caption}</figcaption></figure>"
    )


def chip(place: int) -> str:
    return f'<span class="chip">{place}</span> ' if place else ""


def short_title(session: Session) -> str:
    return session.title.split(": ", 1)[-1]


def bar_width(lengths: list[int]) -> int:
    """In pixels: the widest at which the panels share one row on a projector (see page.css)."""
    for width in range(48, 4, -1):
        panels = [max(length * width + _GAP, _LEAST_PANEL) for length in lengths]
        if sum(panels) + _GAP * len(panels) <= _ROW:
            return width
    return min(12, (_ROW - 10) // max(lengths) + 1)  # several rows: the longest panel fills one
