"""The command `check`: judges each file, and reports on the screen and in a sheet."""

import os
from multiprocessing.pool import ThreadPool
from pathlib import Path

from classroom import Refusal, say
from classroom.grading import submissions
from classroom.grading.exercise import Exercise
from classroom.grading.judge import Verdict, judge, overall
from classroom.grading.sheet import add_row, as_text, start_sheet
from classroom.harness import scratch

MAX_WORKERS = 4


def grade(exercise: Exercise, patterns: list[str], sheet: Path | None, seconds: float) -> int:
    if not 0 < seconds < 1e6:
        raise Refusal("--timeout needs a number of seconds above 0.")
    scratch.use(scratch.environment())  # before any process starts that could inherit a key
    checks = exercise.checks()
    files = submissions.find(patterns, sheet)
    notes = submissions.notes_on(files, exercise)
    if sheet:
        start_sheet(sheet)
    say("Checking runs the code, which can do all that you can do. Check only files you trust.")
    results = []
    with ThreadPool(min(os.cpu_count() or 1, MAX_WORKERS)) as pool:
        reports = pool.imap(lambda file: judge(file, checks, seconds), files.values())
        for name, verdicts in zip(files, reports, strict=True):
            verdict = overall(verdicts)
            results.append(verdict.result)
            if sheet:
                passed = str(sum(each.result == "pass" for each in verdicts))
                file, problem, note = map(as_text, [name, problem_in(verdict), notes[name]])
                add_row(sheet, [file, exercise.id, verdict.result, problem, passed, note])
            if len(files) == 1:
                for each in verdicts:
                    say(f"{label(each)} {problem_in(each) or each.check}")
            else:
                say(f"{label(verdict)} {name} {problem_in(verdict)}".rstrip())
            if notes[name]:
                say(f"     note: {notes[name]}")
    kind = "lesson" if exercise.is_a_lesson else "exercise"
    say(f"Files that pass {kind} {exercise.id}: {results.count('pass')} of {len(files)}.")
    if "error" in results:
        say(f"Submissions with an error, and so with no grade: {results.count('error')}.")
        return 2
    return 1 if "fail" in results else 0


def label(verdict: Verdict) -> str:
    return verdict.result.upper() if verdict.problem else verdict.result


def problem_in(verdict: Verdict) -> str:
    return " ".join(f"{verdict.check}: {verdict.problem}".split()) if verdict.problem else ""
