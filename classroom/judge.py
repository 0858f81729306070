"""Judges one submission. It runs the student's code, so grade.py gives it a process of its own."""

import functools
import json
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

from classroom import scratch
from classroom.checks import CHECKS, expect
from classroom.demos import DEMOS, Performance
from classroom.exchange import Failure, Reply, call, script
from classroom.harness import Lab


def demo_runs(number: int, lesson: int, lab: Lab) -> None:
    demo = DEMOS[number]
    scratch.copy_sample(lab.workspace.parent)
    lab.settings |= demo.settings
    flags = ["--mode", "auto"] if number < 3 <= lesson else demo.flags
    performance = Performance(demo, lambda prompt: None)
    run = lab.run_model(performance, flags, demo.stdin)
    expect("the demo to reach its end", run.status == 0 and performance.finished(), run.screen)


def faults_are_survived(lab: Lab) -> None:
    model = script(Failure(401), Reply([]), call("no_such_tool"), "Still here.")
    run = lab.run_model(model, (), "One.\nTwo.\nThree.\n")
    expect("an answer after three faults", "Still here." in run.stdout, run.screen)


def problem_with(file: Path, check: Callable[[Lab], None]) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        lab = Lab(file, Path(folder))
        try:
            check(lab)
        except (Exception, KeyboardInterrupt) as error:
            if str(error).startswith("expected "):
                return str(error)
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" at line {each.lineno}" for each in frames if each.filename == "lesson.py"]
            if lines or isinstance(error, SyntaxError):
                return (
                    f"expected it to run; got {type(error).__name__}{''.join(lines[-1:])}: {error}"
                )
            # The check looked for a request that was never made.
            return f"expected the conversation to reach its end; got {lab.screen()[-300:]!r}"
    return ""


def judge(id: str, file: Path) -> dict[str, str]:
    """Each check's name, and its problem: empty for a pass."""
    lesson = int(id[0])
    checks = {CHECKS[id].__name__.replace("_", " "): CHECKS[id]}
    checks["faults are still survived"] = faults_are_survived
    for number in range(1, lesson + 1):
        checks[f"demo {number} still runs"] = functools.partial(demo_runs, number, lesson)
    return {name: problem_with(file, check) for name, check in checks.items()}


if __name__ == "__main__":
    exercise, submission, report = sys.argv[1:]
    Path(report).write_text(json.dumps(judge(exercise, Path(submission))))
