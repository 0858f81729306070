"""Traces to draw, for test_view.py and browser.py."""

import json

from classroom import scratch, traces
from classroom.__main__ import main
from classroom.course import lesson_path
from classroom.demos import DEMOS, PART_TWO, Performance
from classroom.exchange import call
from tests.helpers.support import LessonLab, read

TRACED = {"4": DEMOS[4], "5": DEMOS[5], "6": DEMOS[6], "6 part 2": PART_TWO}
MARKUP = '"></template></pre></script><!--<img src=x onerror=alert(1)><script>$panels ${x}'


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
