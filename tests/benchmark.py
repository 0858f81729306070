"""python -m tests.benchmark: measures the real lessons. The method is in docs/benchmark.md."""

import contextlib
import functools
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from classroom import scratch
from classroom.course import lesson_path
from classroom.exchange import call, script
from classroom.standin import StandIn
from classroom.usage import INPUT_PRICES, input_size
from tests.support import LessonLab, bash, read

SUMMARY = "A sentence that stands for a finding. " * 42  # 1,600 characters, or 400 tokens


@contextlib.contextmanager
def new_lab(number, files=0):
    with tempfile.TemporaryDirectory() as folder:
        lab = LessonLab(number, lesson_path(number), Path(folder))
        for n in range(files):
            lab.write(f"f{n}", f"{n:05} {'x' * 57}\n" * 64)  # 4,096 bytes
        yield lab


def row(measure, figure, target, detail):
    print(f"| {measure} | {figure} | {target} | {detail} |", flush=True)


def ratio_row(measure, ours, base, target, unit="tokens"):
    detail = f"{ours:,.0f} against {base:,.0f} {unit}"
    row(measure, f"{ours / base:.3f}", target, detail)


def reading_session(number, files, delegated=False, budget=""):
    steps = [*(read(f"f{n}") for n in range(files)), SUMMARY if files > 1 else "One line."]
    if delegated:
        steps = [call("task", prompt="Read the files and report."), *steps, steps[-1]]
    work = script(*steps)
    with new_lab(number, files) as lab:
        lab.settings["CONTEXT_BUDGET"] = budget
        run = lab.run_model(lambda r: SUMMARY if "Summarise the" in r.news else work(r), ["Go."])
    assert run.status == 0, run.screen
    return run.requests


def billed(requests):
    return sum(
        each.usage[name] * price for each in requests for name, price in INPUT_PRICES.items()
    )


def tokens():
    base = billed(reading_session(4, 40))
    ratio_row("Billed input, 40 reads: s05 / s04", billed(reading_session(5, 40)), base, "0.20")
    compacting = billed(reading_session(5, 40, budget="12500"))
    ratio_row("The same with CONTEXT_BUDGET=12500", compacting, base, "0.13")
    for files, name, target in ((25, "25 reads", "0.08"), (1, "1 read", "none")):
        both = [reading_session(6, files, delegated) for delegated in (True, False)]
        contexts = [input_size(requests[-1].usage) for requests in both]
        ratio_row(f"Parent's context, {name}: delegated / inline", *contexts, target)
        ratio_row(f"Billed input with the child's, {name}", *map(billed, both), "none")


def fastest(rounds, *actions, clock=time.perf_counter):
    """Each action's best time in microseconds: a busy machine only ever adds to a time."""
    samples = [[] for _ in actions]
    for _ in range(rounds):
        for action, found in zip(actions, samples, strict=True):
            start = clock()
            action()
            found.append(1e6 * (clock() - start))
    return [min(found) for found in samples]


def start_up():
    with new_lab(6) as lab, StandIn(script()) as server:
        options = {"env": scratch.environment(server.url), "cwd": lab.workspace, "input": b""}
        run = functools.partial(subprocess.check_output, **options)
        ours, bare = fastest(
            15,
            lambda: run([sys.executable, lab.file]),
            lambda: run([sys.executable, "-c", "import anthropic"]),
        )
    ratio_row("Start-up of s06 / `import anthropic`", ours / 1000, bare / 1000, "1.1", "ms")


def step_time(steps):
    """Only this thread's processor time counts: the server's work would flatter the ratio."""
    with new_lab(6, 1) as lab, lab.serve(lambda request: read("f0")) as server:
        lesson, history = lab.load(), []
        agent, client = lesson.MAIN, lesson.connect(*lesson.MAIN_ENDPOINT)
        agent.context_budget, agent.max_steps = 10**6, steps - 1
        lesson.run_turn(history, agent, "Go.")
        agent.max_steps = 1
        body = server.requests[-1].body | {"messages": history}

        def one_step():
            with contextlib.suppress(lesson.LimitReached):
                lesson.agent_loop(list(history), agent)

        ours, bare = fastest(
            100, one_step, lambda: client.messages.create(**body), clock=time.thread_time
        )
    ratio_row(f"Step {steps} / a bare SDK call", ours, bare, "1.5", "µs")


def peak_memory(command):
    with new_lab(6) as lab, StandIn(script(bash(command), "Done.")) as server:
        # A small go-between: a process starts with the peak of the one that made it.
        measure = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]); "
        measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        lesson = [sys.executable, "-c", measure, sys.executable, lab.file, "Go.", *lab.unasked]
        options = {"env": lab.environment(server.url), "stderr": subprocess.DEVNULL}
        peak = int(subprocess.check_output(lesson, cwd=lab.workspace, **options))
    assert server.requests[1].errors == [False]
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def memory():
    ours, base = peak_memory("yes | head -c 200000000"), peak_memory("true")
    detail = f"{ours:.1f} against {base:.1f} MB"
    row("Peak memory, 200 MB of output", f"{ours - base:+.1f} MB", "+10 MB", detail)


def search_times(files):
    with new_lab(6) as lab:
        for n in range(files):
            text = "def function(argument):  # an ordinary line of code\n" * 40
            lab.write(f"package{n // 50}/module{n}.py", text + ("needle\n" if n % 500 == 0 else ""))
        with lab.imported() as (lesson, _):
            assert lesson.grep("needle").count("\n") == files // 500
            times = fastest(
                15,
                lambda: lesson.grep("needle"),
                lambda: subprocess.check_output(["grep", "-rn", "needle", "."]),
                lambda: lesson.glob("**/*7.py"),
            )
    return [each / 1000 for each in times]


def search():
    small, large = search_times(2000), search_times(20_000)
    for files, times in (("2,000", small), ("20,000", large)):
        ratio_row(f"grep / `grep -rn`, {files} files", times[0], times[1], "5", "ms")
    for name, index in (("grep", 0), ("glob", 2)):
        ratio_row(f"{name}: 20,000 / 2,000 files", large[index], small[index], "about 10", "ms")


if __name__ == "__main__":
    if sys.platform == "win32":
        sys.exit("The benchmark needs a POSIX system: it compares with grep.")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    print("Tokens are estimates from scripted sessions.\n")
    print("| Measure | Result | Target, at most | From |\n|---|---|---|---|")
    tokens()
    start_up()
    step_time(10)
    step_time(100)
    memory()
    search()
