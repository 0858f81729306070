"""The command `check`: grades each student, and reports on the screen and in a sheet."""

import os
import tempfile
from multiprocessing.pool import ThreadPool
from pathlib import Path

from classroom import Refusal, say
from classroom.grading.exercise import Exercise
from classroom.grading.notes import add_notes
from classroom.grading.sheet import add_row, as_text, start_sheet
from classroom.grading.submissions import Submission, find
from classroom.grading.verdicts import Verdict, overall, run_checks
from classroom.harness import scratch

MAX_WORKERS = 4


def grade(exercise: Exercise, patterns: list[str], sheet: Path | None, seconds: float) -> int:
    if not 0 < seconds < 1e6:
        raise Refusal("--timeout needs a number of seconds above 0.")
    scratch.use(scratch.environment())  # before any process starts that could inherit a key
    checks = exercise.checks()
    own = [check.exercise is exercise for check in checks]

    def verdicts_on(submission: Submission) -> list[Verdict]:
        if not submission.file:
            return [Verdict("the submission", "error", submission.obstacle)]
        return run_checks(submission.file, checks, seconds)

    results = []
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        ThreadPool(min(os.cpu_count() or 1, MAX_WORKERS)) as pool,
    ):
        submissions = find(patterns, exercise.id, Path(folder), sheet)
        add_notes(submissions, exercise)
        if sheet:
            start_sheet(sheet)
        say("Checking runs the code, which can do all that you can do. Check only files you trust.")
        reports = pool.imap(verdicts_on, submissions)
        for submission, verdicts in zip(submissions, reports, strict=True):
            results.append(overall(verdicts).result)
            if sheet:
                add_row(sheet, cells(submission, exercise, verdicts, own))
            print_row(submission, verdicts, in_full=len(submissions) == 1)
    kind = "lesson" if exercise.is_a_lesson else "exercise"
    say(f"Submissions that pass {kind} {exercise.id}: {results.count('pass')} of {len(results)}.")
    if "error" in results:
        say(f"Submissions with an error, and so with no grade: {results.count('error')}.")
        return 2
    return 1 if "fail" in results else 0


def cells(
    submission: Submission, exercise: Exercise, verdicts: list[Verdict], own: list[bool]
) -> list[str]:
    verdict = overall(verdicts)
    results = [each.result for each, is_own in zip(verdicts, own, strict=False) if is_own]
    texts = [submission.name, verdict.message, "; ".join(submission.notes)]
    file, problem, note = map(as_text, texts)
    passed = str(results.count("pass"))
    return [file, exercise.id, verdict.result, problem, passed, note, str(sum(own))]


def print_row(submission: Submission, verdicts: list[Verdict], in_full: bool) -> None:
    if in_full:
        say(f"{submission.name}:")
    for verdict in verdicts if in_full else [overall(verdicts)]:
        label = verdict.result.upper() if verdict.problem else verdict.result
        text = verdict.message or verdict.check
        say(f"{label} {text}" if in_full else f"{label} {submission.name} {text}".rstrip())
    if submission.notes:
        say(f"     note: {'; '.join(submission.notes)}")
