"""Traces to draw, and a reader of the page, for the tests of `view`."""

import json
import re
from html.parser import HTMLParser
from unittest import mock

from classroom import scratch, traces
from classroom.__main__ import main
from classroom.course import lesson_path
from classroom.demos import DEMOS, PART_TWO, Performance
from classroom.exchange import call, script
from classroom.recording import RecordingStandIn
from classroom.retell import write_trace
from tests.helpers.support import LessonLab, read

TRACED = {"4": DEMOS[4], "5": DEMOS[5], "6": DEMOS[6], "6 part 2": PART_TWO}
MARKUP = '"></template></pre></script><!--<img src=x onerror=alert(1)><script>$panels ${x}'


class Page(HTMLParser):
    def __init__(self, trace):
        super().__init__()
        self.html = draw(trace).read_text(encoding="utf-8")
        self.tags = []
        self.feed(self.html)
        self.history = json.loads(re.search(r'id="history">(.*?)</script>', self.html)[1])
        self.bars = {a["data-step"]: a["title"] for _, a in self.tags if a.get("class") == "bar"}
        self.header = self.texts("<header>", "</header>")[0]
        self.children = self.texts('<article class="card helper">', "</article>")
        self.turns = self.texts('<article class="card">', "</article>")

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def texts(self, start, end):
        found = re.findall(f"{start}(.*?){end}", self.html, re.DOTALL)
        return [" ".join(re.sub("<.*?>", " ", each).split()) for each in found]

    def messages(self, key):
        """Those that the page has of a request, by index."""
        found, at = {}, self.history["requests"][key]["last"]
        while at is not None:
            node = self.history["messages"][at]
            assert not found or node["index"] == min(found) - 1
            found, at = {node["index"]: node["message"]} | found, node["before"]
        return found

    def bodies(self):
        return [
            self.history["settings"][each["settings"]] | {"messages": [*self.messages(k).values()]}
            for k, each in self.history["requests"].items()
        ]


def perform(name, folder):
    """Run a demo. Returns its trace, and the requests that the stand-in received."""
    demo, number = TRACED[name], int(name[0])
    lab = LessonLab(number, lesson_path(number), folder)
    scratch.copy_sample(folder)
    lab.settings |= demo.settings
    performance = Performance(demo, lambda text: None)
    run = lab.run_model(performance, demo.flags, demo.stdin)
    assert performance.finished()
    return trace_of(lab), run.requests


def retold(lab, *steps, args=("Go.",), stdin="", keys=()):
    """Run an agent that writes no trace. Returns the trace of its requests, and their bodies."""
    records = []

    def stand_in(model, window, too_long):
        server = RecordingStandIn(model, records)
        server.window = window
        return server

    with mock.patch("classroom.harness.StandIn", stand_in):
        lab.run_model(script(*steps), args, stdin)
    trace = write_trace(records, lab.workspace / ".traces", keys)
    return trace, [record.body for record in records]


def markup_everywhere(lab):
    lab.write("a", MARKUP)
    task = call("task", prompt=MARKUP, description=MARKUP)
    calls = [read("a"), call("grep", pattern=MARKUP), call("glob", **{MARKUP: 2**60 + 1})]
    return lab.talk(f"{MARKUP}\n", task, calls, MARKUP, MARKUP).requests


def long_session(lab, steps):
    lab.write("a", "one line\n")
    turn = [read("a")] * 16 + ["Done."]
    return lab.talk("Go.\n" * (steps // 17), *turn * (steps // 17)).requests


def trace_of(lab):
    return traces.find(lab.workspace / ".traces")


def draw(trace):
    assert main(["view", str(trace)]) == 0
    return trace.with_suffix(".html")


def tear(trace, kind, which, keep=40):
    """Cut one event's line short, and return the line's number."""
    lines = trace.read_text().splitlines()
    index = [n for n, line in enumerate(lines) if f'"event": "{kind}"' in line][which]
    lines[index] = lines[index][:keep]
    trace.write_text("\n".join(lines) + "\n")
    return index + 1


def unordered(bodies):
    """The page goes by agent, and the stand-in by time."""
    return sorted(json.dumps(body, sort_keys=True) for body in bodies)
