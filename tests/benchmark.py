"""python -m tests.benchmark: measures the real lessons. The method is in docs/benchmark.md."""

import argparse
import contextlib
import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anthropic

from classroom import scratch
from classroom.exchange import call, script
from classroom.lessons import ROOT, lesson_path, minimal_path
from classroom.standin import StandIn
from classroom.usage import INPUT_PRICES, input_size
from tests.helpers.models import EXPLORE, report
from tests.helpers.releases import released_answer
from tests.helpers.support import LessonLab, bash, read

SUMMARY = "A sentence that stands for a finding. " * 42  # 1,600 characters, or 400 tokens
PACKAGE = Path(anthropic.__file__).parent
CLASS_SIZE = 30
FURTHER = 70  # steps of the parent after the reading


@functools.cache
def sources(count, size):
    """The package's files that are nearest to this size, as (name, content)."""
    paths = sorted(PACKAGE.rglob("*.py"), key=lambda path: (abs(path.stat().st_size - size), path))
    return [(path.relative_to(PACKAGE).as_posix(), path.read_bytes()) for path in paths[:count]]


@contextlib.contextmanager
def new_lab(number, files=(), agent=None):
    with tempfile.TemporaryDirectory() as folder:
        lab = LessonLab(number, agent or lesson_path(number), Path(folder))
        for name, content in files:
            lab.write(name, content)
        yield lab


def row(measure, figure, target, detail):
    print(f"| {measure} | {figure} | {target} | {detail} |", flush=True)


def ratio_row(measure, ours, base, target, unit="tokens"):
    detail = f"{ours:,.0f} against {base:,.0f} {unit}"
    row(measure, f"{ours / base:.3f}", target, detail)


def reading_session(number, files, delegated=False, budget="", further=0, agent=None):
    steps = [read(name) for name, _ in files]
    if delegated:
        answer = SUMMARY if files[1:] else "One line."
        steps = [call("task", prompt="Read the files and report."), *steps, answer]
    steps += [call("glob", pattern=f"none{n}") for n in range(further)]  # a repeat would get a note
    work = script(*steps, "Done.")
    with new_lab(number, files, agent) as lab:
        lab.settings["CONTEXT_BUDGET"] = budget
        run = lab.run_model(lambda r: SUMMARY if "Summarise the" in r.news else work(r), ["Go."])
    assert run.status == 0 and not any(any(each.errors) for each in run.requests), run.screen
    return run.requests


def billed(requests):
    return sum(
        each.usage[name] * price for each in requests for name, price in INPUT_PRICES.items()
    )


def caching():
    files = sources(40, 4000)
    base = billed(reading_session(4, files))
    ratio_row("Billed input, 40 reads: s05 / s04", billed(reading_session(5, files)), base, "0.20")
    compacting = billed(reading_session(5, files, budget="12500"))
    ratio_row("The same with CONTEXT_BUDGET=12500", compacting, base, "0.13")
    for agent in (minimal_path(6), ROOT / "docs/mine.py"):
        requests = reading_session(6, files, agent=agent)
        uncached = sum(input_size(each.usage) for each in requests)
        ratio_row(f"The same: {agent.name} / with no cache", billed(requests), uncached, "0.20")


def explorer():
    files = sources(8, 16_000)
    with new_lab(6, files) as lab:
        last = lab.turn(EXPLORE, *(read(name) for name, _ in files), report(), "Done.").requests[-2]
        [ending] = lab.events("subagent_completed")
    blocks = [block for message in last.messages[1:] for block in message["content"]]
    results = [block["content"] for block in blocks if block["type"] == "tool_result"]
    texts = [re.sub(r"(?m)^\d+\t", "", result) for result in results]
    held = sum(content.decode() in texts for _, content in files)
    size = sum(len(content) for _, content in files)
    row("Files that an explorer holds whole at its answer", held, "all 8", f"{size:,} bytes")
    ratio_row("Its tokens spent / the files' size", ending["token_usage"], size / 4, "1.3")


def delegation():
    print("\n| Reading | Parent's context | Billed input | Worth it after |\n|---|---|---|---|")
    for count, size in ((1, 4000), (5, 4000), (25, 4000), (8, 16_000)):
        files = sources(count, size)
        both = [reading_session(6, files, away, further=FURTHER) for away in (True, False)]
        ends = [[each[: len(each) - FURTHER + n] for each in both] for n in range(FURTHER + 1)]
        gains = [n for n, (away, inline) in enumerate(ends) if billed(away) <= billed(inline)]
        contexts = " against ".join(f"{input_size(each[-1].usage):,}" for each in ends[0])
        bills = " against ".join(f"{billed(each):,.0f}" for each in ends[0])
        steps = gains[0] if gains else f"over {FURTHER}"
        row(f"{count} x {size // 1000} KB", contexts, bills, steps)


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
    files = sources(1, 4000)
    with new_lab(6, files) as lab, lab.serve(lambda request: read(files[0][0])) as server:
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
    ratio_row(f"Request {steps} of a turn / a bare SDK call", ours, bare, "1.5", "µs")


def peak_memory(command, agent=None):
    with new_lab(6, agent=agent) as lab, StandIn(script(bash(command), "Done.")) as server:
        # A small go-between: a process starts with the peak of the one that made it.
        measure = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]); "
        measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        lesson = [sys.executable, "-c", measure, sys.executable, lab.file, "Go."]
        options = {"env": lab.environment(server.url), "stderr": subprocess.DEVNULL, "input": b"y"}
        peak = int(subprocess.check_output(lesson, cwd=lab.workspace, **options))
    assert server.requests[1].errors == [False]
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def memory():
    ours, base = peak_memory("yes | head -c 200000000"), peak_memory("true")
    detail = f"{ours:.1f} against {base:.1f} MB"
    row("Peak memory, 200 MB of output", f"{ours - base:+.1f} MB", "+10 MB", detail)
    endless = peak_memory("yes", ROOT / "docs/mine.py")
    row("Peak memory of mine.py, endless output", f"{endless:.0f} MB", "400 MB", "")


def search_times(copies):
    word = "calculate_retry"
    with new_lab(6) as lab:
        for n in range(copies):
            caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(PACKAGE, lab.workspace / f"copy{n}", ignore=caches)
        files = sum(path.is_file() for path in lab.workspace.rglob("*"))
        subprocess.run("git init -q && git add .", shell=True, cwd=lab.workspace, check=True)
        command = ["grep", "-rn", "--exclude-dir=.git", word, "."]
        with lab.imported() as (lesson, _):
            assert lesson.grep(word).count("\n") == subprocess.check_output(command).count(b"\n")
            times = fastest(15, lambda: lesson.grep(word), lambda: subprocess.check_output(command))
    ratio_row(f"grep / `grep -rn`, {files:,} files", *(each / 1000 for each in times), "6", "ms")


def grading(earlier):
    """`earlier` is a folder with another version of the course, or None."""
    for id in ("3a", "6"):
        with tempfile.TemporaryDirectory() as folder:
            answer = released_answer(id, Path(folder), "7464c35")
            for number in range(1, CLASS_SIZE):
                shutil.copyfile(answer, answer.with_name(f"student{number}.py"))
            command = [sys.executable, "-m", "classroom", "check", id, folder]
            courses = [ROOT, earlier] if earlier else [ROOT]
            runs = [functools.partial(subprocess.check_output, command, cwd=at) for at in courses]
            ours, *base = (each / 1e6 for each in fastest(1, *runs))
        measure = f"`check {id}` on {CLASS_SIZE} right answers"
        if earlier:
            ratio_row(f"{measure} / the earlier version", ours, base[0], "2", "s")
        else:
            row(measure, f"{ours:.0f} s", "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, metavar="DIR", help="compare grading with it")
    parser.add_argument("--grading", action="store_true", help="measure only grading")
    options = parser.parse_args()
    if sys.platform == "win32":
        sys.exit("The benchmark needs a POSIX system: it compares with grep.")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    print(
        f"Source: anthropic {anthropic.__version__}. Tokens are estimates from scripted sessions.\n"
    )
    print("| Measure | Result | Target, at most | From |\n|---|---|---|---|")
    grading(options.earlier)
    if options.grading:
        sys.exit()
    caching()
    explorer()
    start_up()
    step_time(10)
    step_time(100)
    memory()
    search_times(1)
    search_times(5)
    delegation()
