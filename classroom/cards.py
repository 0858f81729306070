"""The trace page's words: a card for each child and each turn, and the events of a step."""

import contextlib
import json
from html import escape

from classroom.chart import chip
from classroom.rules import Json
from classroom.story import Step
from classroom.traces import Session, count, spent

COMMON_FIELDS = ("v", "time", "event", "session_id", "parent_session_id")
MOST_CALLS = 10  # on a card, before the rest are folded
UNKNOWN = "<em>Not in the trace.</em>"


def readable(value: object) -> str:
    if isinstance(value, list) and all(isinstance(block, dict) for block in value):
        return "\n".join(readable(block.get("text") or block) for block in value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def folded(value: object, length: int = 320) -> str:
    """A long text shows its start, and opens on request."""
    text = readable(value)
    start = "\n".join(text[:length].split("\n")[:6])
    if start == text:
        return f"<pre>{escape(text)}</pre>"
    more = f"<span>{escape(start)}… </span><u>{count(len(text), 'character')}</u>"
    return f'<details class="fold"><summary>{more}</summary><pre>{escape(text)}</pre></details>'


def details(step: Step) -> str:
    """What happened in a step. Its request is drawn apart, and holds the prompt."""
    parts = []
    for event in step.events:
        kind, fields = event["event"], {k: v for k, v in event.items() if k not in COMMON_FIELDS}
        if kind == "request" or (kind == "prompt" and step.all("request")):
            continue
        rows = []
        if kind == "reply" and fields.pop("content", None):
            rows = list(map(block_row, step.blocks))
        elif kind == "compaction":
            fields |= {end: f"about {count(fields[end], 'token')}" for end in ("before", "after")}
        rows += [(name, folded(value)) for name, value in fields.items()]
        bad = kind in ("denial", "objection", "subagent_failed") or event.get("is_error")
        bad = bad or (kind == "turn_ended" and step.failure)
        parts.append(card(escape(kind), rows, "event bad" if bad else "event"))
    return "".join(parts)


def block_row(block: Json) -> tuple[str, str]:
    kind = str(block.get("type", "text"))
    if kind == "tool_use":
        return kind, folded(f"{block.get('name')} {readable(block.get('input'))}")
    return kind, folded(block.get(kind, block), 120 if "thinking" in kind else 320)


def card(heading: str, rows: list[tuple[str, str]], style: str, footer: str = "") -> str:
    """All but the names of the rows is HTML already."""
    body = "".join(f"<dt>{escape(name)}</dt><dd>{value}</dd>" for name, value in rows)
    return f'<article class="{style}"><h3>{heading}</h3><dl>{body}</dl>{footer}</article>'


def link(key: str, text: str, style: str = "") -> str:
    return f'<button class="link {style}" data-step="{key}">{escape(text)}</button>'


def badge(text: str, style: str) -> str:
    return f'<span class="badge {style}">{escape(text)}</span>'


def calls(steps: dict[str, Step]) -> str:
    links = []
    for key, step in steps.items():
        for call in step.calls:
            given = call.get("input")
            values = [*given.values(), ""] if isinstance(given, dict) else [given]
            text = " ".join(f"{call.get('name')} {readable(values[0])}".split())
            text = text if len(text) <= 40 else f"{text[:39]}…"
            result = step.result_of(call)
            note = " (no result)" if not result else " (error)" if result.get("is_error") else ""
            links.append(link(key, text + note, "call bad" if note else "call"))
    shown, rest = " ".join(links[:MOST_CALLS]), links[MOST_CALLS:]
    more = f"<details><summary>{len(rest):,} more</summary>{' '.join(rest)}</details>"
    return (shown + more if rest else shown) or "<em>None.</em>"


def final_text(step: Step) -> str:
    return "\n".join(str(block.get("text") or "") for block in step.blocks).strip()


def answer_of(child: Session, steps: list[Step]) -> str:
    """What a child returned or, if it failed, what its parent was told."""
    told = child.handover.result.get("text") if child.handover else ""
    said = final_text(steps[-1]) if steps and child.totals.get("answer_tokens") else ""
    return str(child.totals.get("answer") or told or said)


def ending(child: Session, steps: list[Step]) -> tuple[str, str]:
    """How a child ended, and the colour for it."""
    reason, answer = child.totals.get("terminal_reason"), answer_of(child, steps)
    if not reason:
        return "no end recorded", "warn"
    if not child.totals.get("answer_tokens"):
        return f"failed: {reason}", "bad"
    if reason != "completed":
        return f"cut short: {reason}", "warn"
    with contextlib.suppress(ValueError, LookupError, RecursionError):
        report = json.loads(answer[answer.index("{") : answer.rindex("}") + 1])  # past any fence
        verdict = str(report["verdict"])
        return verdict, {"PASS": "good", "FAIL": "bad"}.get(verdict, "warn")
    return "completed", "good"


def child_card(child: Session, place: int, keyed: dict[str, Step]) -> str:
    """Each fact comes from whichever of the two files still has it."""
    steps, size = list(keyed.values()), child.totals.get("answer_tokens")
    given = child.handover.call.get("input") if child.handover else None
    prompt = steps[0].last("prompt").get("text") if steps else ""
    prompt = prompt or (given.get("prompt") if isinstance(given, dict) else "")
    answer = answer_of(child, steps)
    returned = folded(answer) if answer else "<em>Nothing.</em>" if size == 0 else UNKNOWN
    ran = ", ".join(f"{name} × {n}" for name, n in child.totals.get("tool_usage", {}).items())
    rows = [
        ("Asked", folded(prompt, 160) if prompt else UNKNOWN),
        ("Calls", calls(keyed) if keyed else escape(ran) or UNKNOWN),
        ("To a hook" if child.started_by_hook else "To parent", returned),
    ]
    sums = [link(f"{place}-1", count(len(steps), "step"))] if steps else []
    sums += [f"{spent([child])} spent" + (f", about {size:,} returned" if size else "")]
    heading = f"<span>{chip(place)}{escape(child.title)}</span>{badge(*ending(child, steps))}"
    return card(heading, rows, "card helper", f"<p>{' · '.join(sums)}</p>")


def turn_cards(keyed: dict[str, Step]) -> str:
    turns: list[dict[str, Step]] = []
    for key, step in keyed.items():
        if not turns or step.all("prompt") or [*turns[-1].values()][-1].all("turn_ended"):
            turns.append({})
        turns[-1][key] = step
    return "".join(turn_card(number, turn) for number, turn in enumerate(turns, 1))


def turn_card(number: int, keyed: dict[str, Step]) -> str:
    steps = list(keyed.values())
    prompt, end = steps[0].last("prompt").get("text"), steps[-1].last("turn_ended")
    rows = [("Asked", folded(prompt) if prompt else UNKNOWN), ("Calls", calls(keyed))]
    rows += [("Objection", folded(e["text"])) for step in steps for e in step.all("objection")]
    if steps[-1].failure and not end.get("answer_tokens"):  # a child may answer at its limit
        mark = badge(f"failed: {steps[-1].failure}", "bad")
        rows += [("Error", folded(end["error"]))] if end.get("error") else []
    elif end:
        mark, answer = badge(str(end.get("terminal_reason")), "good"), final_text(steps[-1])
        rows += [("Answer", folded(answer) if answer else UNKNOWN)]
    else:
        mark = badge("no end recorded", "warn")
    footer = f"<p>{link(next(iter(keyed)), count(len(steps), 'step'))}</p>"
    return card(f"<span>Turn {number}</span>{mark}", rows, "card", footer)
