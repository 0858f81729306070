import contextlib
import json
import threading
import time

from classroom.checks import call, content, expect, python, tally
from classroom.harness import YES, Lab
from classroom.standin.messages import Answer, Failure, Request
from classroom.standin.rules import Json

LISTS: Json = {"findings": [], "evidence": [], "unresolved_questions": []}
REPORT = json.dumps({"status": "completed", "summary": "FOUND", **LISTS})


def explorer(prompt: str) -> Json:
    return call("task", prompt=prompt, subagent_type="explore")


def meet(lab: Lab, calls: list[Json], patience: float) -> tuple[bool, Request]:
    """Make the calls, and see whether the requests of all children are ever waiting together."""
    barrier = threading.Barrier(sum(each["name"] == "task" for each in calls), timeout=patience)

    def model(request: Request) -> Answer:
        if "task" in request.tools:
            return "Done." if request.results else calls
        with contextlib.suppress(threading.BrokenBarrierError):
            barrier.wait()
        time.sleep(0.2 if request.news == "slow" else 0)
        return Failure(401) if request.news == "failing" else REPORT.replace("FOUND", request.news)

    last = lab.run_model(model, stdin=YES).requests[-1]
    return not barrier.broken, last


def check_explorers_run_together(lab: Lab) -> None:
    names = ["slow", "failing", "quick"]
    have_met, last = meet(lab, [*map(explorer, names)], patience=lab.seconds / 4)
    expect("three explorers at work at once", have_met, "one that had to wait")
    in_order = last.errors == [False, True, False] and "slow" in last.results[0]
    expect("the slow explorer's report, an error, and the quick one's", in_order, last.results)


def check_other_calls_run_one_at_a_time(lab: Lab) -> None:
    general = call("task", prompt="two")
    for others in ([general], [explorer("two"), call("glob", pattern="*")]):
        have_met, _ = meet(lab, [explorer("one"), *others], patience=0.5)
        wanted = "one call at a time, if a reply also has a general child or another tool"
        expect(wanted, not have_met, "two children at once")
    slow = python("import time; time.sleep(0.5); open('tally', 'a').write('a')")

    def look(request: Request) -> Answer:
        marks = content(lab, "tally") or ""
        expect("the commands a and b to end before an explorer starts", marks == "ab", marks)
        return REPORT

    lab.run([slow, tally("b"), explorer("one")], look, "Done.", stdin=YES)
