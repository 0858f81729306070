"""Traces for the tests, and a way to read a page with no browser."""

import html
import json
import re
from pathlib import Path

from classroom.checks import call
from classroom.standin.messages import Failure
from classroom.trace.page import view
from tests.lessons.support import VERIFY, costing

TESTS = Path(__file__).parents[1]
STORED = sorted(TESTS.glob("release/*/trace*"))
REJECTED = Failure(400, "no such model")
AUTO = ["--mode", "auto"]
VERIFIED = [*AUTO, VERIFY, "Go."]
MARKUP = '</script><img src=x onerror="document.title=1"><!-- $cards & \u2028'


def large(answer, tokens=120_000):
    return costing(answer, input=tokens, output=1)


def page_of(lab):
    return Page(lab.workspace, lab.folder)


def events_of(folder):
    files = sorted(folder.glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]


def write_trace(file, events, version=4):
    file.write_text("".join(json.dumps({"v": version} | each) + "\n" for each in events), "utf-8")
    return file


def step(kept, messages, content, **reply):
    """A `step` event. It is for what the stand-in never sends."""
    request = {"model": "m", "system": "Be brief.", "tools": [], "messages": messages}
    reply = {"content": content, "stop_reason": "end_turn", "usage": {"input_tokens": 9}} | reply
    return {"event": "step", "kept": kept, "request": request, "reply": reply}


def user(content):
    return {"role": "user", "content": content}


def long_trace(file, requests, version=4):
    """One turn, in which every call has the same id, as some servers do."""
    events = []
    messages = [user("Go.")]
    for number in range(requests):
        block = call("read_file", path=f"{number:03}.txt") | {"id": "same"}
        usage = {"input_tokens": 1000 + 25 * number}
        events.append(step(max(2 * number - 1, 0), messages, [block], usage=usage))
        result = {"type": "tool_result", "tool_use_id": "same", "content": f"{number:03} " * 200}
        messages = [{"role": "assistant", "content": [block]}, user([result])]
        if version == 4:
            events.append({"event": "result", "id": "same", "text": result["content"]})
    return write_trace(file, events, version)


class Page:
    def __init__(self, trace, folder):
        self.html = view(trace, folder / "page.html").read_text("utf-8")
        self.cards = self.html.partition('id="cards"')[2].partition("</main>")[0]
        self.text = html.unescape(re.sub(r"<[^>]*>", "\n", self.cards))
        self.badges = self.all(r'class="badge[^>]*>(.*?)<')
        self.labels = self.all(r'class="row"><span[^>]*>(.*?)<')
        self.captions = self.all(r"<figcaption>(.*?)</figcaption>")
        self.previews = self.all(r'class="call"><summary><b>\w+</b> (.*?)</summary>')
        self.bars = self.all(r"<small>(.*?)</small>")
        self.warnings = self.all(r'class="warning">(.*?)<')

    def all(self, pattern):
        return [html.unescape(each) for each in re.findall(pattern, self.html, re.DOTALL)]

    def rows(self, label):
        """The words of each row that has this label."""
        rows = re.findall(rf">{label}</span><div>(.*?)</div>", self.cards, re.DOTALL)
        return [" ".join(html.unescape(re.sub(r"<[^>]*>", " ", row)).split()) for row in rows]
