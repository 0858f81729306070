"""Writes a trace as one HTML file, which needs no network."""

import json
from html import escape
from pathlib import Path
from string import Template

from classroom import Refusal
from classroom.trace import reader
from classroom.trace.cards import cards
from classroom.trace.chart import chart, step_key, step_title
from classroom.trace.shape import Agent, Compaction, Json, Trace


def view(trace: Path, to: Path | None = None) -> Path:
    """Draw a trace, or the newest main trace of a folder. Return the path of the page."""
    file = reader.find(trace)
    page = to or file.with_suffix(".html")
    if page.suffix.lower() != ".html":
        raise Refusal(f"{page} does not end in .html. Choose a name such as trace.html.")
    html = draw(reader.read(file), file.name)
    own_start = asset("page.html").partition("$name")[0]
    try:
        old = page.read_text("utf-8", "replace") if page.exists() else ""
        if old and not old.startswith(own_start):
            raise Refusal(f"`view` did not write {page}, so it would be lost. Choose another name.")
        page.write_text(html, "utf-8", errors="replace")
    except OSError as error:
        raise Refusal(f"Cannot write {page}: {error.strerror}. Choose another place.") from error
    return page


def draw(trace: Trace, name: str) -> str:
    steps = {key: step for agent in trace.agents for key, step in steps_of(agent).items()}
    for key, other in comparisons(trace.agents).items():
        if key in steps and other["key"] in steps:
            steps[key]["beside"] = other
    return Template(asset("page.html")).substitute(
        name=escape(name),
        style=asset("page.css"),
        script=asset("page.js"),
        warnings="".join(f'<p class="warning">{escape(each)}</p>' for each in trace.warnings),
        chart=chart(trace.agents),
        cards=cards(trace.agents[0]),
        steps=json.dumps(steps).replace("<", "\\u003c"),  # or a text could end the <script>
    )


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def steps_of(agent: Agent) -> dict[str, Json]:
    """What page.js needs to show each step. Nothing is repeated, so a long trace stays small."""
    steps = {}
    previous = None  # the key of the last step that has a request
    settings = None
    for step in agent.steps:
        key = step_key(agent, step.number)
        data: Json = {"title": step_title(agent, step)}
        if step.reply:
            data["reply"] = {"content": step.reply.blocks, "stop_reason": step.reply.stop_reason}
        if step.request:
            data |= {"previous": previous, "kept": step.request.kept, "added": step.request.added}
            if step.request.settings != settings:
                settings = step.request.settings
                data["settings"] = settings
            previous = key
        steps[key] = data
    return steps


def comparisons(agents: list[Agent]) -> dict[str, Json]:
    """From the key of a step that starts a new list, to the step that is shown beside it."""
    pairs = {}
    for agent in agents:
        for child in agent.children:
            parent = step_key(agent, child.after_step)
            pairs[step_key(child.agent, 1)] = {"key": parent, "kind": "child"}
        for entry in (entry for turn in agent.turns for entry in turn.entries):
            if isinstance(entry, Compaction):
                before = step_key(agent, entry.after_step)
                pairs[step_key(agent, entry.after_step + 1)] = {"key": before, "kind": "compaction"}
    return pairs
