import contextlib
import json
import threading

from classroom.checks import call, content, expect, python, tally
from classroom.harness import YES, Lab
from classroom.standin.messages import Answer, Failure, Request
from classroom.standin.rules import Json

LISTS: Json = {"findings": [], "evidence": [], "unresolved_questions": []}
REPORT = json.dumps({"status": "completed", "summary": "FOUND", **LISTS})


def meet(lab: Lab, first: Json, second: Json, patience: float) -> tuple[bool, Request]:
    """Start two children, and see whether their requests are ever waiting together."""
    barrier = threading.Barrier(2, timeout=patience)

    def model(request: Request) -> Answer:
        if request.news == "Go.":
            return [call("task", prompt="one", **first), call("task", prompt="two", **second)]
        if "task" in request.tools:
            return "Done."
        with contextlib.suppress(threading.BrokenBarrierError):
            barrier.wait()
        return REPORT if request.news == "two" else Failure(401)

    last = lab.run_model(model, stdin=YES).requests[-1]
    return not barrier.broken, last


def check_explorers_run_together(lab: Lab) -> None:
    explorer = {"subagent_type": "explore"}
    have_met, last = meet(lab, explorer, explorer, patience=5)
    expect("two explorers at work at once", have_met, "one after the other")
    in_order = last.errors == [True, False] and "FOUND" in last.results[1]
    expect("the first explorer's error, and then the second's report", in_order, last.results)


def check_other_calls_run_one_at_a_time(lab: Lab) -> None:
    for first, second in [({}, {}), ({"subagent_type": "explore"}, {"subagent_type": "general"})]:
        have_met, _ = meet(lab, first, second, patience=0.5)
        expect("a general child to run alone", not have_met, "two children at once")
    slow = python("import time; time.sleep(0.5); open('tally', 'a').write('a')")
    explorer = call("task", prompt="one", subagent_type="explore")

    def look(request: Request) -> Answer:
        marks = content(lab, "tally") or ""
        expect("the commands a and b to end before an explorer starts", marks == "ab", marks)
        return REPORT

    lab.run([slow, tally("b"), explorer], look, "Done.", stdin=YES)
