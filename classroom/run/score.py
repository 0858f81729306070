"""The command `score`: an agent does small jobs, on the model in the user's settings."""

import os
import signal
import sys
from pathlib import Path
from unittest.mock import patch

from classroom import Refusal, say
from classroom.run.jobs import JOBS, Job
from classroom.run.modes import Echo, run_file
from classroom.run.project import SAMPLE, Files, copy_project, files_in
from classroom.run.record import MAX_REQUESTS, Record, recording

HEADINGS = f"{'':26} requests   tokens children parent's context  trace"


def score(lesson: int, file: Path, times: int, flags: list[str]) -> int:
    if times < 1 or (flags and not flags[0].startswith("-")):
        raise Refusal("score takes no prompt, and --times needs a number above 0.")
    jobs = [job for job in JOBS if job.first_lesson <= lesson for _ in range(times)]
    say(f"This uses the server and the key in your settings, for {len(jobs)} jobs. A provider")
    say(f"charges for each request, and a job may make {MAX_REQUESTS}. To stop, press Ctrl-C.")
    sys.stdin = keyboard = Echo(sys.stdin)
    rows: list[tuple[str, str]] = []
    try:
        for job in jobs:
            say(f"\n==== Job {len(rows) + 1} of {len(jobs)} ====\nyou> {job.prompt}")
            rows.append(try_job(job, file, flags, keyboard, is_first=not rows))
            say(f"{HEADINGS}\n{rows[-1][1]}")
    except KeyboardInterrupt:
        say(f"\nStopped. Jobs not done: {len(jobs) - len(rows)}.")
    count = [result for result, _ in rows].count
    say("\n".join(["\n==== The score ====", HEADINGS, *(row for _, row in rows)]))
    others = f"Not judged: {count('not judged')}. Errors: {count('error')}."
    say(f"Passed: {count('pass')} of {count('pass') + count('fail')}. {others}")
    if len(rows) < len(jobs):
        return 130
    return 2 if count("error") else 0


def try_job(
    job: Job, file: Path, flags: list[str], keyboard: Echo, is_first: bool
) -> tuple[str, str]:
    """Its result, and its row."""
    workspace = copy_project(SAMPLE, job.files)
    before = files_in(workspace)
    traces = workspace.with_name("traces")  # outside, or a search would find the job's own words
    keyboard.typed = []
    with recording(workspace) as record:
        status = run_until_ctrl_c(file, [job.prompt, *flags], workspace, traces)
    if is_first and not any(step.reply for step in record.steps):
        cause = record.failures[0] if record.failures else "it sent no request, as it says above."
        raise Refusal(f"No score, because the agent got no reply: {cause}")
    if {line.strip().lower() for line in keyboard.typed} - {"y", "yes"}:
        look = f'python -m classroom view "{traces}"' if traces.is_dir() else "the output above"
        result, why = "not judged", f"You did not allow a call. To judge it yourself, see {look}"
    else:
        result, why = verdict(job, record, status, before)
    figures = f"{len(record.steps):8} {record.tokens:8,} {record.children:8}"
    figures += f" {record.parents_context:16,}  {traces if traces.is_dir() else '(no trace)'}"
    return result, f"{result:10} {job.name:15} {figures}\n      {' '.join(why.split())}".rstrip()


def run_until_ctrl_c(file: Path, args: list[str], workspace: Path, traces: Path) -> int:
    """A lesson catches Ctrl-C, and ends only its turn. Here it must end the score too."""
    presses = []

    def note(*details: object) -> None:
        presses.append(details)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, note)
    with patch.dict(os.environ, TRACE_DIR=str(traces)):  # and the file's changes to it are undone
        status = run_file(file, args, workspace)
    if presses:
        raise KeyboardInterrupt
    return status


def verdict(job: Job, record: Record, status: int, before: Files) -> tuple[str, str]:
    if record.failures:
        return "error", record.failures[0][:300]
    try:
        job.judge("" if status else record.answer, record, before, files_in(record.workspace))
    except AssertionError as failure:
        return "fail", f"The turn ended early: {failure}" if status else str(failure)
    return "pass", ""
