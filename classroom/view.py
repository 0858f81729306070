"""Puts a trace's chart, cards and requests together as one HTML page."""

import json
import sys
from dataclasses import replace
from html import escape
from pathlib import Path
from string import Template

from classroom import Refusal, cards, chart, traces

# The `as` names are offered here too, for programs that import them from this module.
from classroom.cards import COMMON_FIELDS as COMMON_FIELDS
from classroom.cards import details, link
from classroom.cards import readable as readable
from classroom.chart import MARKS as MARKS
from classroom.chart import bar as bar
from classroom.chart import panel
from classroom.history import History
from classroom.story import Step, add_kept_out, steps_of
from classroom.traces import Session, count

SPENT = "<p>Tokens spent, or gone through, are input and output less cache reads.</p>"
FORMAT_1 = (
    "This trace is in format 1, which did not record requests. The page cannot show system, tools, "
    "messages[] or a request that got no reply."
)


def heading(sessions: list[Session], steps: list[Step]) -> tuple[str, str]:
    """The headline, and the sentence under it."""
    size, undelegated = traces.context_sizes(sessions)
    measured = "" if all(step.size for step in steps if step.all("reply")) else "measured "
    ends = f"{sessions[0].title}'s context held {count(size, 'token')} at its last {measured}reply"
    asked = [child for child in sessions[1:] if not child.started_by_hook]
    if undelegated != size:
        ends += f"; without children, about {count(undelegated, 'token')}"
        ends += "" if all(child.events for child in asked) else " plus what is not in the trace"
    title = f"One agent, one context: {count(len(steps), 'step')}"
    if compactions := sum(len(step.all("compaction")) for step in steps):
        title += f" and {count(compactions, 'compaction')}"
    hooked = traces.headline([child for child in sessions[1:] if child.started_by_hook])
    if hooked and not asked:
        return hooked, f"The {ends}." * bool(size)
    return traces.headline(asked) or f"{title}.", f"The {ends}. " * bool(size) + hooked


def damage(sessions: list[Session]) -> list[str]:
    found = []
    for each in sessions:
        if each.torn:
            lines = ", ".join(map(str, each.torn[:10])) + ", ..." * (len(each.torn) > 10)
            found.append(f"{each.path.name}: passed over what is not an event, on line {lines}.")
    if gone := sum(not each.events for each in sessions):
        found.append(f"No trace file for {count(gone, 'child', 'children')}: no steps to show.")
    return found


def notices(sessions: list[Session], steps: dict[str, Step]) -> str:
    lines = list(map(escape, damage(sessions) + [FORMAT_1] * (sessions[0].events[0]["v"] == 1)))
    failed = [(key, step) for key, step in steps.items() if step.failure]
    if failed:
        links = ", ".join(link(key, f"step {key[2:]} ({step.failure})") for key, step in failed)
        lines.append(f"{count(len(failed), 'turn')} failed or stopped early: {links}")
    return "".join(f'<p class="notice">{line}</p>' for line in lines)


def template(session: Session, key: str, step: Step, history: History) -> str:
    """A step's own text. page.js draws its request in the slot, and another beside it."""
    number, request = int(key.split("-")[1]), history.requests.get(key, {})
    beside, theirs, ours = "", "", "The request, as it was sent"
    if session.handover and request.get("first"):
        beside, theirs = f"0-{session.handover.step + 1}", "Parent at that moment"
        ours = "Child's first request"
    elif step.all("compaction") or request.get("dropped"):
        what = "compaction" if step.all("compaction") else "the history changed"
        beside, theirs, ours = (
            request.get("previous", ""),
            f"Last before {what}",
            f"First after {what}",
        )
    slot = (
        f'<div class="requests" data-beside="{beside}" data-theirs="{theirs}" data-ours="{ours}">'
    )
    if not request:
        why = "Format 1 did not record" if step.events[0]["v"] == 1 else "The trace lacks"
        slot = f"<div><p class=notice>{why} this step's request, so it cannot be shown.</p>"
    title = escape(chart.label(session.title, number, step))
    return (
        f'<template id="step-{key}" data-title="{title}">{slot}</div>'
        f"<h3>Events of this step</h3>{details(step)}</template>"
    )


def render(sessions: list[Session]) -> str:
    if len(sessions) == 1 and sessions[0].title == "parent":
        sessions = [replace(sessions[0], title="agent")]
    steps, history = [steps_of(session) for session in sessions], History()
    add_kept_out(steps[0], {each.path.stem: own for each, own in zip(sessions, steps, strict=True)})
    every = [step for own in steps for step in own]
    tallest = max((step.size or 0) + max(step.kept_out, 0) for step in every) or 1
    keyed = [{f"{at}-{n}": step for n, step in enumerate(own, 1)} for at, own in enumerate(steps)]
    arrows = chart.arrows(sessions, len(steps[0]))
    panels, templates, story = panel(sessions[0], steps[0], tallest, 0, arrows), "", ""
    for place, session in enumerate(sessions):
        history.add(keyed[place])
        templates += "".join(template(session, *each, history) for each in keyed[place].items())
        if place:
            ending, colour = cards.ending(session, steps[place])
            badge = cards.badge(ending.split(":")[0], colour) * (ending != "completed")
            panels += panel(session, steps[place], tallest, place, badge=badge)
            story += cards.child_card(session, place, keyed[place])
    headline, subhead = heading(sessions, steps[0])
    return Template(asset("html")).substitute(
        css=asset("css"),
        script=asset("js"),
        headline=headline,
        subhead=subhead,
        notices=notices(sessions, keyed[0]),
        width=chart.bar_width(list(map(len, steps))),
        panels=panels,
        legend=chart.legend(every),
        story=story + SPENT * bool(story) + cards.turn_cards(keyed[0]),
        templates=templates,
        history=json.dumps(vars(history)).replace("<", "\\u003c"),  # no text can end the script
    )


def asset(suffix: str) -> str:
    return Path(__file__).with_name(f"page.{suffix}").read_text(encoding="utf-8")


def view(trace: Path, target: Path | None) -> Path:
    trace = traces.find(trace)
    with traces.refusing_wrong_shapes(trace):
        sessions = traces.load(trace)
        page = render(sessions)
    target = target or trace.with_suffix(".html")
    if target.suffix != ".html" or target.resolve() == trace.resolve():
        raise Refusal("The page needs a name of its own, ending in .html.")
    for warning in damage(sessions):
        print(f"Warning: {warning}", file=sys.stderr)
    target.write_text(page, encoding="utf-8", errors="replace")
    return target
