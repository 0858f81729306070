"""The cards: what an agent was asked, what it did, and what it answered, for each turn."""

import json
import re
from html import escape
from typing import Any

from classroom.trace.chart import step_key
from classroom.trace.shape import Agent, Call, Child, Compaction, Entry, Json, Note, Step, Turn

LABELS = {
    "objection": "Objection",
    "failure": "Failure",
    "hook failure": "Hook error",
    "addition": "Added",
}
VERDICT_COLOURS = {"PASS": "good", "FAIL": "bad"}
JSON_START = re.compile(r"""\{["']\w""")
SHORT_TEXT = 600  # characters; a longer text is folded


def cards(agent: Agent, is_verifier: bool = False) -> str:
    turns = agent.turns or [Turn(None)]  # a child whose file is missing still gets a card
    return "".join(card(agent, turn, number, is_verifier) for number, turn in enumerate(turns, 1))


def card(agent: Agent, turn: Turn, number: int, is_verifier: bool) -> str:
    steps = [entry for entry in turn.entries if isinstance(entry, Step)]
    title = agent.title if agent.number else f"{agent.title}, turn {number}"
    ending, colour = ending_of(turn, steps, is_verifier)
    header = f'<h2>{escape(title)}</h2><span class="badge {colour}">{escape(ending)}</span>'
    if steps:
        first = steps[0].number
        last = steps[-1].number
        words = f"request {first}" if first == last else f"requests {first} to {last}"
        header += link(agent, first, words)
    if turn.prompt is None:
        asked = remark("The trace does not hold the prompt.")
    else:  # a hook writes a verifier's prompt, as JSON
        asked = folded(turn.prompt) if is_verifier else prose(turn.prompt)
    rows = [row("Asked", asked)]
    for index, entry in enumerate(turn.entries):
        rows.append(entry_rows(agent, entry, turn.entries[index + 1 : index + 2]))
    kind = "child" if agent.number else "main"
    return f'<article class="card {kind}"><header>{header}</header>{"".join(rows)}</article>'


def ending_of(turn: Turn, steps: list[Step], is_verifier: bool) -> tuple[str, str]:
    """The word on a card's badge, and its colour."""
    if turn.notes("failure"):
        return "ended early", "bad"
    if not steps or not steps[-1].is_answer:
        return "no end recorded", "warn"
    if turn.entries[-1] in turn.notes("objection"):
        return "not fixed", "warn"
    report = report_in(steps[-1].text)
    if is_verifier and "verdict" in report:
        verdict = str(report["verdict"])
        return verdict, VERDICT_COLOURS.get(verdict, "warn")
    return "answered", "plain"


def entry_rows(agent: Agent, entry: Entry, following: list[Entry]) -> str:
    match entry:
        case Step(asks_for_summary=True):
            is_used = any(isinstance(each, Compaction) for each in following)
            return "" if is_used else row("Summary", remark("None came back. The history stays."))
        case Step():
            return step_rows(agent, entry)
        case Compaction():
            return compaction_row(agent, entry)
        case Child():
            step = step_numbered(agent, entry.after_step)
            return cards(entry.agent, is_verifier=bool(step and step.is_answer))  # no call did it
        case Note(kind="objection") if JSON_START.search(entry.text):  # it quotes a whole report
            return row("Objection", folded(entry.text), "warn")
        case Note():
            colour = "warn" if entry.kind in ("objection", "addition") else "bad"
            return row(LABELS[entry.kind], prose(entry.text), colour)


def step_numbered(agent: Agent, number: int) -> Step | None:
    return agent.steps[number - 1] if 1 <= number <= len(agent.steps) else None


def step_rows(agent: Agent, step: Step) -> str:
    if not step.is_answer:
        said = row("Said", prose(step.text)) if step.text else ""
        return said + "".join(call_row(call) for call in step.calls)
    if agent.number and (report := report_in(step.text)):
        return "".join(report_row(name, value) for name, value in report.items() if value)
    return row("Answer", prose(step.text) if step.text else remark("The reply was empty."))


def call_row(call: Call) -> str:
    arguments = call.input if isinstance(call.input, dict) else {"input": call.input}
    is_task = call.name == "task"  # its prompt is on the child's card
    preview = "" if is_task else plain(next(iter(arguments.values()), ""))
    summary = f"<b>{escape(call.name)}</b> {escape(first_line(preview))}"
    lines = "\n".join(f"{name}: {plain(value)}" for name, value in arguments.items())
    if call.result is None:
        result = remark("The trace does not hold the result.")
    else:
        result = f"<pre>{escape(call.result)}</pre>"
    content = f'<details class="call"><summary>{summary}</summary><pre>{escape(lines)}</pre>'
    content += f"{result}</details>"
    if not call.is_error:
        return row("Call", content)
    content += f'<p class="bad">{escape(first_line(call.result or ""))}</p>'
    return row("Denied" if call.is_denied else "Failed", content, "bad")


def compaction_row(agent: Agent, compaction: Compaction) -> str:
    """The figures are those of the bars on each side of the compaction."""
    before = step_numbered(agent, compaction.after_step)
    after = step_numbered(agent, compaction.after_step + 1)
    content = folded(compaction.summary) if compaction.summary else ""
    if before and after:
        words = "before and after"
        if before.tokens and after.tokens:
            words = f"from {before.tokens:,} to {after.tokens:,} tokens"
        content = link(agent, after.number, words) + content
    return row("Compacted", content)


def report_in(answer: str) -> Json:
    """An explorer's or a verifier's report, without any ``` fence. Empty for another answer."""
    try:
        report = json.loads(answer[answer.find("{") : answer.rfind("}") + 1])
    except (ValueError, RecursionError):
        return {}
    return dict(report) if "verdict" in report or "findings" in report else {}


def report_row(name: str, value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return row(name.replace("_", " ").capitalize(), "".join(prose(plain(each)) for each in items))


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def first_line(text: str) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= 300 else f"{line[:300]}…"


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
