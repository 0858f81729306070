"""Puts a trace's chart, cards and requests together as one HTML page."""

import json
import sys
from collections.abc import Sequence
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
from classroom.endings import doubt_about
from classroom.history import History
from classroom.story import Session, Step, add_kept_out, steps_of
from classroom.traces import count

SPENT = (
    "<p>Tokens spent, or gone through, are the server's count: input and output, less cache reads. "
    "Tokens returned are the lesson's own estimate.</p>"
)
_FROM_REQUESTS = (
    "<p>This page is made from requests alone. They do not show whether the user or a hook wrote a "
    "message, or denied a call.</p>"
)
_WHOLE_REQUEST = "A bar is a whole request, so it also counts system and tools."
FORMAT_1 = (
    "This trace is in format 1, which did not record requests. The page cannot show system, tools, "
    "messages[] or a request that got no reply."
)


def heading(sessions: list[Session], steps: list[Step]) -> tuple[str, str]:
    """The headline, and the sentence under it."""
    if sessions[0].from_requests:
        return _heading_from_requests(sessions, steps)
    asked = traces.headline([child for child in sessions[1:] if not child.started_by_hook])
    hooked = traces.headline([child for child in sessions[1:] if child.started_by_hook])
    context = _context_sentence(sessions, steps)
    if asked:
        return asked, f"{context} {hooked}".strip()
    if hooked:
        return hooked, context
    return _one_agent(steps), context


def _one_agent(steps: list[Step]) -> str:
    title = f"One agent, one context: {count(len(steps), 'step')}"
    if compactions := sum(len(step.all("compaction")) for step in steps if not step.undone):
        title += f" and {count(compactions, 'compaction')}"
    return f"{title}."


def _messages_tokens(step: Step) -> int:
    return int(step.last("request").get("messages_tokens", 0))


def _heading_from_requests(sessions: list[Session], steps: list[Step]) -> tuple[str, str]:
    """With the figures that a demo prints at its end."""
    held = count(_messages_tokens(steps[-1]), "token")
    sizes = [_messages_tokens(step) for child in sessions[1:] for step in steps_of(child)]
    if not sizes:
        return _one_agent(steps), f"At the end, messages[] holds about {held}. {_WHOLE_REQUEST}"
    whose = "The child's" if len(sessions) == 2 else "The largest child's"
    title = f"{whose} messages[] grew to {count(max(sizes), 'token')}. The parent's holds {held}."
    return title, f"Both are estimates. {_WHOLE_REQUEST}"


def _context_sentence(sessions: list[Session], steps: list[Step]) -> str:
    """The context holds the last reply too, so it is larger than the last bar. Say so."""
    size, undelegated = traces.context_sizes(sessions)
    if not size:
        return ""
    request = [step.size for step in steps if step.size and not step.summary][-1]
    all_measured = all(step.size for step in steps if step.all("reply"))
    last = "last" if all_measured else "last measured"
    text = f"At the end, the {sessions[0].title}'s context held {count(size, 'token')}"
    text += f" (its {last} request of {request:,}, plus the reply)"
    if undelegated != size:
        text += f"; without children, about {count(undelegated, 'token')}"
        if not all(child.events for child in sessions[1:] if not child.started_by_hook):
            text += " plus what is not in the trace"
    return f"{text}."


def damage(sessions: list[Session]) -> list[str]:
    found = []
    for each in sessions:
        if each.torn:
            lines = ", ".join(map(str, each.torn[:10]))
            if len(each.torn) > 10:
                lines += ", ..."
            found.append(f"{each.path.name}: passed over what is not an event, on line {lines}.")
    if gone := [each for each in sessions if not each.events]:
        children = count(len(gone), "child", "children")
        found.append(f"No trace file for {children}: no steps to show.")
    return found


def _number_of(key: str) -> int:
    """A step's key is its session's place on the page, a dash, and its number."""
    return int(key.split("-")[1])


def notices(sessions: list[Session], steps: dict[str, Step]) -> str:
    lines = [escape(line) for line in damage(sessions)]
    if sessions[0].events[0]["v"] == 1:
        lines.append(escape(FORMAT_1))
    failed = []
    unverified = []
    for key, step in steps.items():
        name = f"step {_number_of(key)}"
        if step.all("request_failed"):
            failed.append(link(key, name, topic="request_failed"))
        elif step.failure:
            failed.append(link(key, f"{name} ({step.failure})", topic="turn_ended"))
        elif doubt_about(step, sessions[1:]):
            unverified.append(link(key, name, topic="unverified"))
    if failed:
        what = "request" if sessions[0].from_requests else "turn"
        lines.append(f"{count(len(failed), what)} failed or stopped early: {', '.join(failed)}")
    if unverified:
        answers = count(len(unverified), "answer is", "answers are")
        lines.append(f"{answers} unverified: {', '.join(unverified)}")
    return "".join(f'<p class="notice">{line}</p>' for line in lines)


def _request_slot(session: Session, key: str, step: Step, history: History) -> str:
    """page.js draws the step's request here, and the one that `data-beside` names."""
    request = history.requests.get(key)
    if not request:
        why = "Format 1 did not record" if step.events[0]["v"] == 1 else "The trace lacks"
        return f"<div><p class=notice>{why} this step's request, so it cannot be shown.</p></div>"
    if session.handover and request["first"]:
        beside = f"{session.parent}-{session.handover.step + 1}"
        theirs = "Parent at that moment"
        ours = "Child's first request"
    elif step.all("compaction") or request["dropped"]:
        what = "compaction" if step.all("compaction") else "the history changed"
        beside = request["previous"]
        theirs = f"Last before {what}"
        ours = f"First after {what}" + (" (undone)" if step.undone else "")
    else:
        beside = theirs = ""
        ours = "The request, as it was sent"
    attributes = f'data-beside="{beside}" data-theirs="{theirs}" data-ours="{ours}"'
    return f'<div class="requests" {attributes}></div>'


def template(
    session: Session, key: str, step: Step, history: History, children: Sequence[Session] = ()
) -> str:
    """A step's own text, which page.js shows when the step is chosen."""
    title = escape(chart.label(session.name, _number_of(key), step))
    body = _request_slot(session, key, step, history)
    body += f"<h3>Events of this step</h3>{details(step)}"
    if doubt := doubt_about(step, children):
        body += f'<p class="notice" data-topic="unverified">Unverified. {escape(doubt)}</p>'
    return f'<template id="step-{key}" data-title="{title}">{body}</template>'


def _panels(sessions: list[Session], steps: list[list[Step]]) -> str:
    """The parent's, then each child's, all to one scale."""
    heights = [(step.size or 0) + max(step.kept_out, 0) for own in steps for step in own]
    tallest = max(heights) or 1
    panels = panel(sessions[0], steps[0], tallest, 0, chart.arrows(sessions, len(steps[0])))
    for place, child in enumerate(sessions[1:], 1):
        ending, colour = cards.ending(child, steps[place])
        is_plain = ending in ("completed", "answered")
        badge = "" if is_plain else cards.badge(ending.split(":")[0], colour)
        arrows = chart.arrows(sessions, len(steps[place]), place)
        panels += panel(child, steps[place], tallest, place, arrows, badge)
    return panels


def _story(sessions: list[Session], keyed: list[dict[str, Step]]) -> str:
    children = sessions[1:]
    story = ""
    for place, child in enumerate(children, 1):
        story += cards.child_card(child, place, keyed[place])
    turns = cards.turn_cards(keyed[0], children)
    if sessions[0].from_requests:
        return story + turns + _FROM_REQUESTS
    return story + (SPENT if children else "") + turns


def render(sessions: list[Session]) -> str:
    if len(sessions) == 1 and sessions[0].title == "parent":
        sessions = [replace(sessions[0], title="agent")]
    children = sessions[1:]
    steps = [steps_of(session) for session in sessions]
    add_kept_out(steps[0], {each.path.stem: own for each, own in zip(sessions, steps, strict=True)})
    keyed = [{f"{at}-{n}": step for n, step in enumerate(own, 1)} for at, own in enumerate(steps)]
    history = History()
    templates = ""
    for session, own in zip(sessions, keyed, strict=True):
        history.add(own)
        for key, step in own.items():
            templates += template(session, key, step, history, children)
    headline, subhead = heading(sessions, steps[0])
    return Template(asset("html")).substitute(
        css=asset("css"),
        script=asset("js"),
        headline=headline,
        subhead=subhead,
        notices=notices(sessions, keyed[0]),
        width=chart.bar_width([len(own) for own in steps]),
        panels=_panels(sessions, steps),
        legend=chart.legend([step for own in steps for step in own]),
        story=_story(sessions, keyed),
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
