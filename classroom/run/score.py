"""The command `score`: an agent does small jobs, on the model in the user's settings."""

import os
import signal
import sys
import time
from pathlib import Path
from unittest.mock import patch

from classroom import Refusal, say
from classroom.run.jobs import JOBS, Job, files_in
from classroom.run.modes import Echo, run_file
from classroom.run.project import SAMPLE, copy_project
from classroom.run.record import MAX_REQUESTS, Record, recording


def score(lesson: int, file: Path, times: int, flags: list[str]) -> int:
    if times < 1 or (flags and not flags[0].startswith("-")):
        raise Refusal("score takes no prompt, and --times needs a number above 0.")
    jobs = [job for job in JOBS if job.first_lesson <= lesson for _ in range(times)]
    say(f"This uses the server and the key in your settings, for {len(jobs)} jobs. A provider")
    say(f"charges for each request, and a job may make {MAX_REQUESTS}. To stop, press Ctrl-C.")
    sys.stdin = Echo(sys.stdin)
    rows: list[tuple[str, str]] = []
    try:
        for job in jobs:
            say(f"\n==== Job {len(rows) + 1} of {len(jobs)} ====\nyou> {job.prompt}")
            rows.append(try_job(job, file, flags, is_first=not rows))
            say(rows[-1][1])
    except KeyboardInterrupt:
        say(f"\nStopped. Jobs not done: {len(jobs) - len(rows)}.")
    results = [result for result, _ in rows]
    errors = results.count("error")
    say("\n".join(["\n==== The score ====", *(row for _, row in rows)]))
    say(f"Passed: {results.count('pass')} of {len(rows) - errors}. Errors, not counted: {errors}.")
    if len(rows) < len(jobs):
        return 130
    return 2 if errors else 0


def try_job(job: Job, file: Path, flags: list[str], is_first: bool) -> tuple[str, str]:
    """Its result, and its row."""
    workspace = copy_project(SAMPLE, job.files)
    before = files_in(workspace)
    with recording() as record:
        start = time.monotonic()
        status = run_until_ctrl_c(file, [job.prompt, *flags], workspace)
        seconds = time.monotonic() - start
    if is_first and not record.replies:
        cause = record.failures[0] if record.failures else "it sent no request, as it says above."
        raise Refusal(f"No score, because the agent got no reply: {cause}")
    result, why = verdict(job, record, status, before, workspace)
    cost = f"{len(record.requests):2} requests {record.tokens:7,} tokens {seconds:4.0f} s"
    traces = workspace / ".traces"
    row = f"{result:5} {job.name:15} {cost}  {traces if traces.is_dir() else '(no trace)'}"
    return result, f"{row}\n      {' '.join(why.split())[:200]}".rstrip()


def run_until_ctrl_c(file: Path, args: list[str], workspace: Path) -> int:
    """A lesson catches Ctrl-C, and ends only its turn. Here it must end the score too."""
    presses = []

    def note(*details: object) -> None:
        presses.append(details)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, note)
    with patch.dict(os.environ, TRACE_DIR=".traces"):  # and what the file changes there is undone
        status = run_file(file, args, workspace)
    if presses:
        raise KeyboardInterrupt
    return status


def verdict(
    job: Job, record: Record, status: int, before: dict[str, str], workspace: Path
) -> tuple[str, str]:
    if record.failures:
        return "error", record.failures[0]
    if status:
        return "fail", "the turn ended with no answer"
    try:
        job.judge(record, before, files_in(workspace))
    except AssertionError as failure:
        return "fail", str(failure)
    return "pass", ""
