"""Checks submissions, each in its own process, and reports on them."""

import contextlib
import csv
import json
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

from classroom import Refusal, submissions
from classroom.exercise import Exercise
from classroom.judge import CHECKS_FAULT, checks_of
from classroom.processes import run_apart
from classroom.terminal import paint

Report = dict[str, str]  # see judge.judge


def judge_apart(
    id: str,
    file: str,
    timeout: float,
    folder: Path | None = None,
    stopped: Callable[[], object] = bool,
) -> Report:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return {"the file": "expected a file; there is none of this name that can be read"}
    own = Exercise.load(id, folder).check_file
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path, found = Path(scratch, "report.json"), {}
        command = [sys.executable, "-m", "classroom.judge", id, os.path.abspath(file), str(path)]
        command += [str(time.time() + timeout), str(own.parent) if own else ""]
        env = os.environ | {"TMPDIR": scratch}  # so that a killed run leaves nothing behind
        status = run_apart(command, env, timeout + 0.3, stopped)
        with contextlib.suppress(OSError, ValueError):
            found = dict(json.loads(path.read_text()))
        if Path(f"{path}.done").exists():
            return found
        stacks = Path(f"{path}.stacks")
        dump = stacks.read_text(errors="replace") if stacks.exists() else ""
    if status is None or dump:
        return found | {"the run": why_still_going(dump, timeout, own)}
    return found | {"the run": f"expected it to reach the end; it died with status {status}"}


def why_still_going(dump: str, timeout: float, own: Path | None) -> str:
    """`dump` has each thread's stack at the deadline, innermost line first."""
    going = f"it was still going after {timeout:g} seconds"
    for stack in dump.split("\n\n") if own else []:
        line = re.search(rf'[/\\]{re.escape(ascii(own and own.name)[1:-1])}", line (\d+)', stack)
        if line and '"lesson.py"' not in stack:
            return f"{CHECKS_FAULT}: {going}, at its line {line[1]}"
    line = re.search(r'"lesson.py", line (\d+)', dump)
    return f"expected it to end; {going}" + (f", at line {line[1]}" if line else "")


def first_problem(report: Report) -> str:
    """A fault in a check comes first: it puts the other verdicts in doubt."""
    problems = sorted(report.items(), key=lambda each: not each[1].startswith(CHECKS_FAULT))
    return next((" ".join(f"{name}: {why}".split()) for name, why in problems if why), "")


def result_of(report: Report) -> str:
    if any(why.startswith(CHECKS_FAULT) for why in report.values()):
        return "error"
    return "fail" if any(report.values()) else "pass"


def as_text(cell: str) -> str:
    """The apostrophe stops a spreadsheet from reading a formula, a number or a date."""
    return f"'{cell}" if re.match(r"[\s=+@-]|[\d.,/:eE%-]+$", cell) else cell


def write_sheet(
    sheet: Path, id: str, reports: dict[str, Report], notes: dict[str, str] | None = None
) -> None:
    # The byte-order mark makes Excel read it as UTF-8.
    with open(sheet, "w", newline="", encoding="utf-8-sig", errors="replace") as out:
        writer = csv.writer(out)
        writer.writerow(["file", "exercise", "result", "problem", "checks_passed", "note"])
        for file, report in reports.items():
            row = [as_text(file), id, result_of(report), as_text(first_problem(report))]
            writer.writerow([*row, list(report.values()).count(""), (notes or {}).get(file, "")])


@contextlib.contextmanager
def signals_noted() -> Iterator[list[int]]:
    """Ctrl-C and its kin only go on a list, so that they cannot tear the sheet or the clean-up."""
    noted: list[int] = []
    with contextlib.ExitStack() as restore:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:
                with contextlib.suppress(ValueError):  # not the main thread
                    old = signal.signal(number, lambda number, frame: noted.append(number))
                    restore.callback(signal.signal, number, old)
        yield noted


def as_finished(
    id: str, files: list[str], timeout: float, folder: Path | None, stops: list[int]
) -> Generator[tuple[str, Report], None, None]:
    """Ends early once `stops` holds anything, or when it is closed."""
    pool, closed = ThreadPoolExecutor(min(os.cpu_count() or 1, 4)), False
    try:
        jobs = {
            pool.submit(judge_apart, id, file, timeout, folder, lambda: stops or closed): file
            for file in files
        }
        while jobs and not stops:
            for job in wait(jobs, 0.1, FIRST_COMPLETED).done:
                if not stops:  # or this verdict may be the stop's doing
                    yield jobs.pop(job), job.result()
    finally:
        closed = True
        pool.shutdown(cancel_futures=True)


def print_report(title: str, report: Report, note: str, in_full: bool) -> None:
    rows = [(name, {name: why}, why) for name, why in report.items()]
    for name, part, why in rows if in_full else [(title, report, first_problem(report))]:
        line = f"{result_of(part).upper()} {name}: {why}" if why else f"pass {name}"
        print(paint(line, "red" if why else "green"))
    if note:
        print(f"     note: {note}")


def files_to_check(patterns: list[str]) -> list[str]:
    found = submissions.find(patterns)
    for path, reason in found.items():
        if reason:
            print(paint(f"Passed over {path}: {reason}"))
    if all(found.values()):
        raise Refusal(f"There is no .py or .py.txt file in {', '.join(patterns)}.")
    return [path for path, reason in found.items() if not reason]


def grade(
    id: str, patterns: list[str], sheet: Path | None, timeout: float, folder: Path | None = None
) -> int:
    if sheet and (sheet.suffix != ".csv" or not sheet.parent.is_dir() or sheet.is_dir()):
        raise Refusal("--csv needs a name that ends in .csv, in a folder that exists.")
    if not 0 < timeout < 1e6:
        raise Refusal("--timeout needs a number of seconds above 0.")
    exercise = Exercise.load(id, folder)
    count, files = len(checks_of(exercise)), files_to_check(patterns)
    if sheet and sheet.exists() and not any(map(os.path.exists, files)):
        raise Refusal(f"Nothing is named {', '.join(files)}, so {sheet} is left as it is.")
    known = {"the starter, unchanged": exercise.starter()}
    with contextlib.suppress(Refusal):  # there may be none
        known["the shipped solution, unchanged"] = exercise.solution()
    print("Checking runs the code in each file, with your rights. Read it first if in doubt.")
    print(f"Files: {len(files)}. Checks for each: {count}.")
    reports, notes = {}, {}
    with (
        signals_noted() as stops,
        contextlib.closing(as_finished(id, files, timeout, folder, stops)) as finished,
    ):
        for file, report in finished:
            reports[file], notes[file] = report, submissions.note_on(file, known)
            if sheet:
                write_sheet(sheet, id, {f: reports[f] for f in files if f in reports}, notes)
            title = f"[{len(reports)}/{len(files)}] {file}"
            # Having typed a step just as it is given is no news to the student who did it.
            note = "" if exercise.is_step and len(files) == 1 else notes[file]
            print_report(title, report, note, in_full=len(files) == 1)
    results = list(map(result_of, reports.values()))
    print(f"{results.count('pass')} of {len(reports)} passed exercise {id}.")
    if errors := results.count("error"):
        print(f"The check itself failed on {errors}, which have no grade yet.")
    if stops:
        kept = f" {sheet} has those that were finished." if sheet and reports else ""
        print(f"Stopped, with {len(files) - len(reports)} of {len(files)} unchecked.{kept}")
        return 128 + stops[0]
    return 2 if errors else int("fail" in results)
