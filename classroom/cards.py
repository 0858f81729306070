"""The trace page's words: a card for each child and each turn, and the events of a step."""

import json
from collections.abc import Sequence
from html import escape

from classroom.chart import chip
from classroom.endings import answer_of as answer_of  # `as`: programs import these from here
from classroom.endings import doubt_about, is_verifier, object_in, turn_ending
from classroom.endings import ending as ending
from classroom.endings import final_text as final_text
from classroom.rules import Json
from classroom.story import Session, Step
from classroom.traces import count, spent

COMMON_FIELDS = ("v", "time", "event", "session_id", "parent_session_id", "from_requests")
MOST_CALLS = 10  # on a card, before the rest are folded
UNKNOWN = "<em>Not in the trace.</em>"
_ESTIMATE = "The lesson's own estimate, as on the terminal. The bars have the server's count."
_OF_MESSAGES = "An estimate for messages[] alone. The bars have the server's count."
_UNDONE = "The request or its turn failed, so the old history was put back."
_Row = tuple[str, str]  # a name, and HTML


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
    drawn_apart = ("request", "prompt", "added") if step.all("request") else ()
    shown = [event for event in step.events if event["event"] not in drawn_apart]
    return "".join(_event_card(event, step) for event in shown)


def _event_card(event: Json, step: Step) -> str:
    kind = event["event"]
    fields = {name: value for name, value in event.items() if name not in COMMON_FIELDS}
    rows = []
    if kind == "reply":
        fields.pop("content", None)
        rows = [block_row(block) for block in step.blocks]
    elif kind == "compaction":
        del fields["before"], fields["after"]
        source = _OF_MESSAGES if step.from_requests else _ESTIMATE
        rows = [("estimate", f"{_sizes(event)} {source}")]
        if step.undone:
            rows.append(("undone", _UNDONE))
    rows += [(name, folded(value)) for name, value in fields.items()]
    went_wrong = (
        kind in ("denial", "objection") or kind.endswith("_failed") or event.get("is_error")
    )
    ended_badly = kind == "turn_ended" and step.failure
    style = "event bad" if went_wrong or ended_badly else "event"
    return card(escape(kind), rows, style, topic=_topic_of(event))


def _topic_of(event: Json) -> str:
    """What a link names to bring an event into view. A call shares it with its result."""
    return f"call {event['id']}" if "id" in event else str(event.get("event", "reply"))


def _topic_attribute(topic: str) -> str:
    return f' data-topic="{escape(topic)}"' if topic else ""


def block_row(block: Json) -> tuple[str, str]:
    kind = str(block.get("type", "text"))
    if kind == "tool_use":
        return kind, folded(f"{block.get('name')} {readable(block.get('input'))}")
    return kind, folded(block.get(kind, block), 120 if "thinking" in kind else 320)


def card(heading: str, rows: list[_Row], style: str, footer: str = "", topic: str = "") -> str:
    """The heading, the rows' values and the footer are HTML already."""
    body = "".join(f"<dt>{escape(name)}</dt><dd>{value}</dd>" for name, value in rows)
    opening = f'<article class="{style}"{_topic_attribute(topic)}>'
    return f"{opening}<h3>{heading}</h3><dl>{body}</dl>{footer}</article>"


def link(key: str, text: str, style: str = "", topic: str = "") -> str:
    opening = f'<button class="link {style}" data-step="{key}"{_topic_attribute(topic)}>'
    return f"{opening}{escape(text)}</button>"


def badge(text: str, style: str) -> str:
    return f'<span class="badge {style}">{escape(text)}</span>'


def _call_text(call: Json) -> str:
    """Its name and its first argument, on one short line."""
    given = call.get("input")
    first = next(iter(given.values()), "") if isinstance(given, dict) else given
    text = " ".join(f"{call.get('name')} {readable(first)}".split())
    return text if len(text) <= 40 else f"{text[:39]}…"


def _call_link(key: str, step: Step, call: Json) -> str:
    result = step.result_of(call)
    if any(denial["id"] == call.get("id") for denial in step.all("denial")):
        note = " (denied)"
    elif not result:
        note = " (no result)"
    elif result.get("is_error"):
        note = " (error)"
    else:
        note = ""
    return link(key, _call_text(call) + note, "call bad" if note else "call", _topic_of(call))


def calls(steps: dict[str, Step]) -> str:
    links = [_call_link(key, step, call) for key, step in steps.items() for call in step.calls]
    shown = " ".join(links[:MOST_CALLS])
    if rest := links[MOST_CALLS:]:
        shown += f"<details><summary>{len(rest):,} more</summary>{' '.join(rest)}</details>"
    return shown or "<em>None.</em>"


def _incidents(keyed: dict[str, Step]) -> list[_Row]:
    """What broke into the plain round of calls, in order."""
    rows = []
    previous = Step()
    for key, step in keyed.items():
        rows += [("Added", folded(text)) for text in _added_to_results(previous, step)]
        for event in step.events:
            found = _incident(key, event, step)
            may_repeat = event["event"] in ("denial", "request_failed")  # tried many times
            rows += [row for row in found if not (may_repeat and row in rows)]
        previous = step
    return rows


def _incident(key: str, event: Json, step: Step) -> list[_Row]:
    kind = event["event"]
    if kind == "compaction":
        return _compaction_rows(key, event, step)
    if kind == "denial":
        return [("Denied", folded(f"{event['name']}: {event['reason']}", 160))]
    if kind == "added":
        return [("Added", folded(event["text"]))]
    if kind == "request_failed":
        return [("Error", folded(event["error"]))]
    if kind in ("objection", "hook_failed") and event["text"] not in doubt_about(step):
        return [("Objection" if kind == "objection" else "Hook failed", folded(event["text"]))]
    return []


def _added_to_results(step: Step, following: Step) -> list[str]:
    """Text that was sent after a step's results: the user's words, or a hook's note."""
    if following.from_requests:  # it has `added` events
        return []
    ids = [call.get("id") for call in step.calls]
    for message in following.last("request").get("messages", []):
        blocks = message["content"] if isinstance(message["content"], list) else []
        if any(block["type"] == "tool_result" and block["tool_use_id"] in ids for block in blocks):
            return [block["text"] for block in blocks if block["type"] == "text"]
    return []


def _sizes(compaction: Json) -> str:
    return f"From about {compaction['before']:,} to about {compaction['after']:,} tokens."


def _compaction_rows(key: str, event: Json, step: Step) -> list[_Row]:
    text = f"{link(key, 'By ' + str(event['method']) + '.')} {_sizes(event)}"
    if step.undone:
        text += f" {badge('undone', 'warn')} {_UNDONE}"
    rows = [("Compacted", text)]
    if event.get("text"):
        rows.append((str(event["method"]).capitalize(), folded(event["text"])))
    return rows


def _prompt_of(child: Session, steps: list[Step]) -> str:
    own = steps[0].last("prompt").get("text") if steps else ""
    given = child.handover.call.get("input") if child.handover else None
    from_parent = given.get("prompt") if isinstance(given, dict) else ""
    return readable(own or from_parent or "")


def _asked_rows(child: Session, steps: list[Step]) -> list[_Row]:
    prompt = _prompt_of(child, steps)
    claim = object_in(prompt).get("claimed_answer") if is_verifier(child) else None
    if claim is not None:
        return [("Claim", folded(claim)), ("Asked", folded(prompt, len("Structured context")))]
    return [("Asked", folded(prompt, 160) if prompt else UNKNOWN)]


def child_card(child: Session, place: int, keyed: dict[str, Step]) -> str:
    """Each fact comes from whichever of the two files still has it."""
    steps = list(keyed.values())
    size = child.totals.get("answer_tokens")
    ran = ", ".join(f"{name} × {n}" for name, n in child.totals.get("tool_usage", {}).items())
    if answer := answer_of(child, steps):
        returned = folded(answer)
    else:
        returned = "<em>Nothing.</em>" if size == 0 else UNKNOWN
    rows = _asked_rows(child, steps)
    rows.append(("Calls", calls(keyed) if keyed else escape(ran) or UNKNOWN))
    rows += _incidents(keyed)
    if child.from_requests and steps and steps[-1].all("turn_ended"):
        said = final_text(steps[-1])
        if said not in answer:  # the program changed it, or the parent never sent it on
            rows.append(("Answer", folded(said)))
    rows.append(("To a hook" if child.started_by_hook else "To parent", returned))
    if steps and (doubt := doubt_about(steps[-1])):
        rows.append(("Unverified", folded(doubt)))
    sums = f"{spent([child])} spent"
    if child.from_requests:  # the headline has its size
        sums = f"about {count(size, 'token')} returned" if size else "no result seen"
    elif size:
        sums += f", about {size:,} returned"
    if steps:
        sums = f"{link(f'{place}-1', count(len(steps), 'step'))} · {sums}"
    heading = f"<span>{chip(place)}{escape(child.title)}</span>{badge(*ending(child, steps))}"
    return card(heading, rows, "card helper", f"<p>{sums}</p>")


def turn_cards(keyed: dict[str, Step], children: Sequence[Session] = ()) -> str:
    turns: list[dict[str, Step]] = []
    ended = True
    for key, step in keyed.items():
        if ended or step.all("prompt"):
            turns.append({})
        turns[-1][key] = step
        ended = bool(step.all("turn_ended"))
    return "".join(turn_card(number, turn, children) for number, turn in enumerate(turns, 1))


def _span_of(keys: list[str]) -> str:
    first = keys[0].partition("-")[2]
    last = keys[-1].partition("-")[2]
    return f"step {first}" if first == last else f"steps {first} to {last}"


def turn_card(number: int, keyed: dict[str, Step], children: Sequence[Session] = ()) -> str:
    steps = list(keyed.values())
    last = steps[-1]
    prompt = steps[0].last("prompt").get("text")
    end = last.last("turn_ended")
    # Requests do not show whether a later message is a new prompt or a hook's objection.
    opening = "Sent next" if last.from_requests and number > 1 else "Asked"
    rows = [(opening, folded(prompt) if prompt else UNKNOWN), ("Calls", calls(keyed))]
    rows += _incidents(keyed)
    if end.get("error"):
        rows.append(("Error", folded(end["error"])))
    # A child may answer at its limit.
    has_answer = end.get("terminal_reason") == "completed" or end.get("answer_tokens")
    if has_answer or (last.from_requests and end and final_text(last)):
        answer = final_text(last)
        rows.append(("Answer", folded(answer) if answer else UNKNOWN))
    if doubt := doubt_about(last, children):
        rows.append(("Unverified", folded(doubt)))
    title = f"Turn {number}"
    if last.from_requests:
        title = f"{'Parent' if children else 'Agent'}, {_span_of(list(keyed))}"
    heading = f"<span>{title}</span>{badge(*turn_ending(last, children))}"
    footer = f"<p>{link(next(iter(keyed)), count(len(steps), 'step'))}</p>"
    return card(heading, rows, "card", footer)
