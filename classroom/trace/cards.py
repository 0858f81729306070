"""The cards: what an agent was asked, what it did, and what it answered, for each turn."""

import json
import re
from html import escape
from typing import Any

from classroom.trace.chart import step_key
from classroom.trace.children import report_in
from classroom.trace.shape import Agent, Call, Child, Compaction, Entry, Note, Step, Turn

NOTES = {  # the label of each kind, and its colour
    "objection": ("Objection", "warn"),
    "failure": ("Failure", "bad"),
    "hook failure": ("Hook error", "bad"),
    "addition": ("Added", "warn"),
    "dropped": ("Dropped", "bad"),
    "summary": ("Summary", "plain"),
}
CALLS = {  # the label of each state, its colour, and what stands for a result that is missing
    "done": ("Call", "plain", "It ended, but the trace does not hold the result."),
    "failed": ("Failed", "bad", ""),
    "open": ("No result", "warn", "The trace does not say whether it ran."),
    "interrupted": ("Interrupted", "warn", "It may have run."),
    "not run": ("Not run", "warn", "The turn ended before this call."),
}
VERDICT_COLOURS = {"PASS": "good", "FAIL": "bad"}
JSON_START = re.compile(r"""\{["']\w""")
SHORT_TEXT = 600  # characters; a longer text is folded


def cards(agent: Agent, verdict: str = "") -> str:
    turns = enumerate(agent.turns, 1)
    return "".join(card(agent, turn, number, verdict) for number, turn in turns)


def card(agent: Agent, turn: Turn, number: int, verdict: str) -> str:
    steps = [entry for entry in turn.entries if isinstance(entry, Step)]
    title = agent.title if agent.number else f"{agent.title}, turn {number}"
    ending, colour = (verdict, VERDICT_COLOURS.get(verdict, "warn")) if verdict else ending_of(turn)
    header = f'<h2>{escape(title)}</h2><span class="badge {colour}">{escape(ending)}</span>'
    if steps:
        first = steps[0].number
        last = steps[-1].number
        words = f"request {first}" if first == last else f"requests {first} to {last}"
        header += link(agent, first, words)
    if turn.prompt is None:
        asked = remark("The trace does not hold the prompt.")
    else:  # a hook writes a verifier's prompt, as JSON
        asked = folded(turn.prompt) if verdict else prose(turn.prompt)
    rows = [row("Asked", asked)]
    if agent.number and steps and not any(step.calls for step in steps):
        rows.append(row("No call", "<p>This child used no tool, so it read no file.</p>", "warn"))
    for index, entry in enumerate(turn.entries):
        rows.append(entry_rows(agent, entry, turn.entries[index + 1 : index + 2]))
    kind = "child" if agent.number else "main"
    return f'<article class="card {kind}"><header>{header}</header>{"".join(rows)}</article>'


def ending_of(turn: Turn) -> tuple[str, str]:
    """The word on a card's badge, and its colour."""
    if turn.notes("failure"):
        return "ended early", "bad"
    if not turn.answer:
        return "no end recorded", "warn"
    after_answer = Turn(None, turn.entries[turn.entries.index(turn.answer) :])
    return ("not fixed", "warn") if after_answer.notes("objection") else ("answered", "plain")


def entry_rows(agent: Agent, entry: Entry, following: list[Entry]) -> str:
    match entry:
        case Step(asks_for_summary=True):
            if not entry.is_final or not entry.text:
                return row("Summary", remark("None came back."))
            is_used = any(isinstance(each, Compaction) for each in following)
            return "" if is_used else row("Summary", prose(entry.text))  # a failed child's notes
        case Step():
            return step_rows(entry)
        case Compaction():
            return compaction_row(agent, entry)
        case Child():
            return cards(entry.agent, entry.verdict)
        case Note(kind="failure") if entry.text.startswith("KeyboardInterrupt"):
            return row("Failure", "<p>The user pressed Ctrl-C.</p>", "bad")
        case Note():
            label, colour = NOTES[entry.kind]
            needs_a_fold = "\n" in entry.text.strip() or JSON_START.search(entry.text)
            return row(label, folded(entry.text) if needs_a_fold else prose(entry.text), colour)


def step_rows(step: Step) -> str:
    if step.report:
        around = re.sub(r"(?s)\{.*\}|```(json)?", "", step.text).strip()
        said = row("Said", prose(around)) if around else ""
        return said + "".join(report_row(name, each) for name, each in step.report.items() if each)
    if step.is_answer:
        text = prose(step.text) if step.text else remark("The reply was empty.")
        return row("Rejected", text, "bad") if step.is_rejected else row("Answer", text)
    said = row("Said", prose(step.text)) if step.text else ""
    return said + "".join(call_row(call) + children_rows(call) for call in step.calls)


def call_row(call: Call) -> str:
    label, colour, no_result = ("Denied", "bad", "") if call.is_denied else CALLS[call.state]
    lines = {name: f"{name}: {plain(value)}" for name, value in call.arguments.items()}
    shown = [line for name, line in lines.items() if name != "prompt" or not call.children]
    preview = ", ".join(first_line(line, 100) for line in shown)
    summary = f"<summary><b>{escape(call.name)}</b> {escape(preview)}</summary>"
    arguments = escape("\n".join(lines.values()))
    result = remark(no_result) if call.result is None else f"<pre>{escape(call.result)}</pre>"
    content = f'<details class="call">{summary}<pre>{arguments}</pre>{result}</details>'
    if colour == "bad":
        content += f'<p class="bad">{escape(red_line(call))}</p>'
    return row(label, content, colour)


def red_line(call: Call) -> str:
    first, *rest = (call.result or "").strip().split("\n")
    if call.users_words:
        return f'The user said "{call.users_words}"'
    if rest and not call.is_error:  # a command that failed, whose last line often names the cause
        return f"{first} {first_line(rest[-1])}"
    return first_line(call.result or "")


def children_rows(call: Call) -> str:
    """The cards of a call's children, and what the parent got that the child did not say."""
    rows = "".join(cards(child.agent, child.verdict) for child in call.children)
    if not call.children or not call.result:
        return rows
    last = call.children[-1].agent.last_entry
    answer = last if isinstance(last, Step) else Step(0)
    first, _, rest = call.result.partition("\n")
    if answer.text and call.result.startswith(answer.text):
        news = call.result.removeprefix(answer.text).strip()
    elif answer.report and (passed := report_in(first)):
        changed = [name for name in passed if passed[name] != answer.report.get(name)]
        news = "\n".join([*(f"{name}: {plain(passed[name])}" for name in changed), rest]).strip()
    else:
        return rows + row("Parent got", folded(call.result) if rest else prose(call.result), "warn")
    intro = remark("The child's answer, with this:")
    return rows + row("Parent got", intro + prose(news), "warn") if news else rows


def compaction_row(agent: Agent, compaction: Compaction) -> str:
    """A bar shows the old size only if its request, for a summary, held the whole old history."""
    content = folded(compaction.summary) if compaction.summary else ""
    if 0 < compaction.after_step < len(agent.steps):
        before, after = agent.steps[compaction.after_step - 1 : compaction.after_step + 1]
        words = "before and after"
        size = compaction.size or (before.tokens if before.asks_for_summary else 0)
        if size and after.tokens:
            words = f"from {size:,} to {after.tokens:,} tokens"
        content = link(agent, after.number, words) + content
    return row("Compacted" if compaction.summary else "New history", content)


def report_row(name: str, value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return row(name.replace("_", " ").capitalize(), "".join(prose(plain(each)) for each in items))


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def first_line(text: str, limit: int = 300) -> str:
    line = text.strip().partition("\n")[0][:limit]
    return line if line == text.strip() else f"{line} …"


def prose(text: str) -> str:
    return f"<p>{escape(text)}</p>" if len(text) <= SHORT_TEXT else folded(text)


def folded(text: str) -> str:
    opening = first_line(JSON_START.split(text)[0]) or first_line(text)  # JSON is a poor title
    return f"<details><summary>{escape(opening)}</summary><p>{escape(text)}</p></details>"


def remark(words: str) -> str:
    return f'<p class="remark">{words}</p>'


def link(agent: Agent, number: int, words: str) -> str:
    return f'<button class="link" data-step="{step_key(agent, number)}">{words}</button>'


def row(label: str, content: str, colour: str = "plain") -> str:
    return (
        f'<div class="row"><span class="{colour}">{escape(label)}</span><div>{content}</div></div>'
    )
