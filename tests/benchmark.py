"""python -m tests.benchmark: measures lesson 6. The method is in docs/benchmark.md."""

import contextlib
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import anthropic

from classroom.checks import call, read
from classroom.harness import Lab, scratch
from classroom.lessons import ROOT, lesson_path
from classroom.standin.messages import script
from classroom.standin.server import StandIn
from classroom.standin.usage import INPUT_PRICES, input_size
from tests.survey import facts_in, survey

PACKAGE = Path(anthropic.__file__).parent
REPORT = "A sentence that stands for a finding. " * 42  # 400 tokens
FURTHER = 30  # requests of the parent after the reading
IMPORT_SDK = partial(subprocess.check_output, [sys.executable, "-c", "import anthropic"])


@contextlib.contextmanager
def new_lab():
    with tempfile.TemporaryDirectory() as folder:
        yield Lab(lesson_path(6), Path(folder), 6, seconds=300)


def row(measure, ours, base, unit):
    print(f"| {measure} | {ours / base:.3f} | {ours:,.0f} / {base:,.0f} {unit} |", flush=True)


def nearest_in_size(size, count):
    paths = sorted(PACKAGE.rglob("*.py"), key=lambda path: (abs(path.stat().st_size - size), path))
    return paths[:count]


def reading_session(count, size, delegated=False, further=0, **settings):
    """The requests of a turn that reads the package's files that are nearest to this size."""
    with new_lab() as lab:
        lab.settings = settings
        steps = []
        for path in nearest_in_size(size, count):
            name = path.relative_to(PACKAGE).as_posix()
            lab.write(name, path.read_bytes())
            steps.append(read(name))
        if delegated:
            answer = REPORT if count > 1 else "One line."
            steps = [call("task", prompt="Read the files and report."), *steps, answer]
        run = lab.run(*steps, *[call("glob", pattern="none")] * further, "Done.")
    assert run.stdout == "Done.\n" and not any(any(each.errors) for each in run.requests)
    return run.requests


def billed(requests):
    return sum(
        each.usage[name] * price for each in requests for name, price in INPUT_PRICES.items()
    )


def caching():
    cached = billed(reading_session(40, 4000))
    uncached = billed(reading_session(40, 4000, PROMPT_CACHE="off"))
    row("Billed input / the same without the cache", cached, uncached, "tokens")


def delegation():
    print("\n| Files read | Parent's context | Billed input | Worth it after |")
    for count, size in ((1, 4000), (5, 4000), (25, 4000), (8, 16_000)):
        both = [reading_session(count, size, away, FURTHER) for away in (True, False)]
        ends = [[each[: len(each) - FURTHER + n] for each in both] for n in range(FURTHER + 1)]
        gains = [n for n, (away, alone) in enumerate(ends) if billed(away) <= billed(alone)]
        contexts = " / ".join(f"{input_size(each[-1].usage):,}" for each in ends[0])
        bills = " / ".join(f"{billed(each):,.0f}" for each in ends[0])
        after = gains[0] if gains else f"over {FURTHER}"
        print(f"| {count} of {size // 1000} KB | {contexts} | {bills} | {after} |")


def surveys():
    print("\n| Files | It ends | Facts shown | At the parent | Parent's context | Billed input |")
    for count in (20, 60):
        texts = [path.read_text("utf-8") for path in nearest_in_size(16_000, count)]
        with new_lab() as lab:
            parent, child = survey(lab, texts)
        ending = parent[-1].news.partition("\n")[0] if any(parent[-1].errors) else "with a report"
        shown = facts_in(*child)
        share = len(shown & facts_in(parent[-1])) / len(shown)
        context = max(input_size(request.usage) for request in parent)
        figures = f"{len(shown)} | {share:.0%} | {context:,} | {billed(parent + child):,.0f}"
        print(f"| {count} | {ending} | {figures} |")


def fastest(rounds, *actions):
    """Each action's best time in milliseconds: a busy machine only ever adds to a time."""
    samples = [[] for _ in actions]
    for _ in range(rounds):
        for action, times in zip(actions, samples, strict=True):
            start = time.perf_counter()
            action()
            times.append(1000 * (time.perf_counter() - start))
    return [min(times) for times in samples]


def start_up():
    with new_lab() as lab, StandIn(script()) as server:
        environment = scratch.environment() | scratch.connection(server.url)
        run = partial(subprocess.run, env=environment, input=b"", capture_output=True, check=True)
        lesson = partial(run, [sys.executable, lab.file], cwd=lab.workspace)
        times = fastest(15, lesson, IMPORT_SDK)
    row("Start-up / `import anthropic`", *times, "ms")


def memory(command):
    with new_lab() as lab, StandIn(script(call("bash", command=command), "Done.")) as server:
        # A small go-between: a process starts with the peak of the one that made it.
        measure = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]); "
        measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        lesson = [sys.executable, "-c", measure, sys.executable, lab.file, "Go."]
        options = {"env": lab.environment(server.url), "stderr": subprocess.DEVNULL, "input": b"y"}
        kilobytes = int(subprocess.check_output(lesson, cwd=lab.workspace, **options))
    assert server.requests[1].results[0].startswith("[stopped")
    print(f"| Peak memory with `{command}` | {kilobytes / 1024:.0f} MB | |")


def one_check():
    check = [sys.executable, "-m", "classroom", "check", "6", lesson_path(6)]
    times = fastest(5, partial(subprocess.check_output, check, cwd=ROOT), IMPORT_SDK)
    row("`check 6` on one file / `import anthropic`", *times, "ms")


if __name__ == "__main__":
    if sys.platform != "linux":
        sys.exit("The benchmark measures memory as Linux reports it.")
    scratch.use(scratch.environment())
    print(f"Python {sys.version.split()[0]}, anthropic {anthropic.__version__}")
    caching()
    start_up()
    memory("yes")
    memory("cat /dev/urandom")
    one_check()
    delegation()
    surveys()
