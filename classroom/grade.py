"""Checks submissions, each in its own process, and reports on them."""

import contextlib
import json
import os
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

from classroom import Refusal, submissions
from classroom.disk import lack_of_room
from classroom.exercise import Exercise
from classroom.judge import CHECKS_FAULT, NOT_TRIED, checks_of
from classroom.processes import run_apart
from classroom.sheet import Row, Sheet, write_rows
from classroom.sheet import as_text as as_text  # `as`: programs import it from here
from classroom.terminal import paint

Report = dict[str, str]  # see judge.judge


class _Finished(Report):
    notes = ""  # from the judge


def judge_apart(
    id: str,
    file: str,
    timeout: float,
    folder: Path | None = None,
    stopped: Callable[[], object] = bool,
) -> Report:
    if not os.path.isfile(file):
        return {"the file": "expected a file; there is none of this name that can be read"}
    if not os.access(file, os.R_OK):
        return {"the file": f"{CHECKS_FAULT}: it has no right to read the file"}
    if problem := submissions.wrong_format(file):
        return {"the file": problem}
    own = Exercise.load(id, folder).check_file
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            path = Path(scratch, "report.json")
            command = [sys.executable, "-m", "classroom.judge", id, os.path.abspath(file)]
            command += [str(path), str(time.time() + timeout), str(own.parent) if own else ""]
            env = os.environ | {"TMPDIR": scratch}  # so that a killed run leaves nothing behind
            status = run_apart(command, env, timeout + 0.3, stopped)
            return _read_report(path, status, timeout, own)
    except OSError as error:
        return {"the run": f"{CHECKS_FAULT}: it could not start: {error}"}


def _read_report(path: Path, status: int | None, timeout: float, own: Path | None) -> Report:
    """What judge.main left, with the reason if it did not get to its end."""
    found: Report = {}
    with contextlib.suppress(OSError, ValueError):
        found = dict(json.loads(path.read_text()))
    if Path(f"{path}.done").exists():
        finished = _Finished(found)
        finished.notes = Path(f"{path}.done").read_text()
        return finished
    stacks = Path(f"{path}.stacks")  # made before any of the submission runs
    dump = stacks.read_text(errors="replace") if stacks.exists() else ""
    if lack := lack_of_room(str(path.parent)):
        why = f"{CHECKS_FAULT}: {lack}"
    elif path.parent.exists() and not stacks.exists():
        how = f"ran out of its {timeout:g} seconds" if status is None else f"got status {status}"
        why = f"{CHECKS_FAULT}: it {how} before it came to the file"
    elif status is None or dump:
        why = why_still_going(dump, timeout, own)
    else:
        why = f"expected it to reach the end; it died with status {status}"
    return found | {"the run": why}


def why_still_going(dump: str, timeout: float, own: Path | None) -> str:
    """`dump` has each thread's stack at the deadline, innermost line first."""
    going = f"it was still going after {timeout:g} seconds"
    if own:
        name = re.escape(ascii(own.name)[1:-1])  # as faulthandler spells it
        for stack in dump.split("\n\n"):
            line = re.search(rf'[/\\]{name}", line (\d+)', stack)
            if line and '"lesson.py"' not in stack:
                return f"{CHECKS_FAULT}: {going}, at its line {line[1]}"
    line = re.search(r'"lesson.py", line (\d+)', dump)
    return f"expected it to end; {going}" + (f", at line {line[1]}" if line else "")


def first_problem(report: Report) -> str:
    """A fault in a check comes first: it puts the other verdicts in doubt."""
    problems = [name for name, why in report.items() if why]
    faults = [name for name in problems if report[name].startswith(CHECKS_FAULT)]
    if not problems:
        return ""
    first = (faults or problems)[0]
    return " ".join(f"{first}: {report[first]}".split())


def result_of(report: Report) -> str:
    if any(why.startswith(CHECKS_FAULT) for why in report.values()):
        return "error"
    return "fail" if any(report.values()) else "pass"


def _row(file: str, id: str, report: Report, note: str = "") -> Row:
    passed = list(report.values()).count("")
    return [as_text(file), id, result_of(report), as_text(first_problem(report)), str(passed), note]


def _rows(id: str, reports: dict[str, Report], notes: dict[str, str]) -> list[Row]:
    return [_row(file, id, report, notes.get(file, "")) for file, report in reports.items()]


def write_sheet(
    sheet: Path, id: str, reports: dict[str, Report], notes: dict[str, str] | None = None
) -> None:
    write_rows(sheet, _rows(id, reports, notes or {}))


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
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    closed = threading.Event()

    def stopped() -> bool:
        return bool(stops) or closed.is_set()

    try:
        jobs = {
            pool.submit(judge_apart, id, file, timeout, folder, stopped): file for file in files
        }
        while jobs and not stops:
            for job in wait(jobs, 0.1, FIRST_COMPLETED).done:
                if not stops:  # or this verdict may be the stop's doing
                    yield jobs.pop(job), job.result()
    finally:
        closed.set()
        pool.shutdown(cancel_futures=True)


def _print_verdict(name: str, result: str, why: str) -> None:
    if why == NOT_TRIED:
        print(f"{NOT_TRIED}: {name}")
    elif why:
        print(paint(f"{result.upper()} {name}: {why}", "red"))
    else:
        print(paint(f"pass {name}", "green"))


def print_report(title: str, report: Report, note: str, in_full: bool) -> None:
    if in_full:
        for name, why in report.items():
            _print_verdict(name, result_of({name: why}), why)
    else:
        _print_verdict(title, result_of(report), first_problem(report))
    if note:
        print(f"     note: {note}")


def files_to_check(patterns: list[str]) -> list[str]:
    found = submissions.find(patterns)
    for path, reason in found.items():
        if reason:
            print(paint(f"Skipped {path}: {reason}"))
    if all(found.values()):
        raise Refusal(f"There is no .py or .py.txt file in {', '.join(patterns)}.")
    return [path for path, reason in found.items() if not reason]


def _reports_without_code(patterns: list[str], sheet: Path) -> dict[str, Report]:
    """A student who sent no Python file still needs a row."""
    reports = {}
    for paths in submissions.without_code(patterns):
        first = paths[0]
        if first.endswith(".csv") and Path(first).resolve().parent == sheet.resolve().parent:
            continue  # this sheet, or another
        if os.path.isdir(first) and (os.path.islink(first) or not os.access(first, os.R_OK)):
            why = f"{CHECKS_FAULT}: it does not enter a linked or unreadable folder"
        elif os.path.isdir(first):
            why = "expected a .py or .py.txt file; got an empty folder"
        else:
            names = ", ".join(map(os.path.basename, paths))
            why = f"expected a .py or .py.txt file; got only {names}"
        reports[first] = {"the file": why}
    return reports


def _known_sources(exercise: Exercise) -> dict[str, str]:
    known = {"the starter, unchanged": exercise.starter()}
    with contextlib.suppress(Refusal):  # there may be none
        known["the shipped solution, unchanged"] = exercise.solution()
        if exercise.on_typed_agent:
            known["the shipped solution with its mends, unchanged"] = exercise.solution(mended=True)
    return known


def _note_on(file: str, report: Report, known: list[dict[str, str]]) -> str:
    notes = [note for sources in known for note in submissions.note_on(file, sources).split("; ")]
    if isinstance(report, _Finished):
        notes.append(report.notes)
    return "; ".join(filter(None, dict.fromkeys(notes)))


def _finish_sheet(sheet: Sheet, rows: list[Row], complete: bool) -> None:
    if complete:
        sheet.save(rows)  # with no row of an earlier run
    elif earlier := sheet.earlier_rows(rows):
        print(f"Rows that {sheet.path} keeps from an earlier run: {len(earlier)}.")
    if sheet.copy:
        print(f"The earlier sheet held more than this one. It is kept as {sheet.copy}.")


def grade(
    id: str, patterns: list[str], sheet: Path | None, timeout: float, folder: Path | None = None
) -> int:
    if sheet and (sheet.suffix != ".csv" or not sheet.parent.is_dir() or sheet.is_dir()):
        raise Refusal("--csv needs a name that ends in .csv, in a folder that exists.")
    if not 0 < timeout < 1e6:
        raise Refusal("--timeout needs a number of seconds above 0.")
    exercise = Exercise.load(id, folder)
    variants = [exercise]
    if exercise.has_two_bases:
        variants.append(Exercise.load(id, folder, minimal=True))
    counts = sorted({len(checks_of(variant)) for variant in variants})
    files = files_to_check(patterns)
    if sheet and sheet.exists() and not any(map(os.path.exists, files)):
        raise Refusal(f"No file is named {', '.join(files)}, so {sheet} is left as it is.")
    output = Sheet(sheet) if sheet else None
    without_code = _reports_without_code(patterns, sheet) if sheet else {}
    known = [_known_sources(variant) for variant in variants]
    print("Checking runs the code, which can do all that you can do. Check only files you trust.")
    print(f"Files: {len(files)}. Checks for each: {' or '.join(map(str, counts))}.")
    reports: dict[str, Report] = {}
    notes: dict[str, str] = {}
    rows: list[Row] = []
    with (
        signals_noted() as stops,
        contextlib.closing(as_finished(id, files, timeout, folder, stops)) as finished,
    ):
        for file, report in finished:
            reports[file] = report
            notes[file] = _note_on(file, report, known)
            if output:
                in_order = {each: reports[each] for each in files if each in reports}
                rows = _rows(id, in_order | without_code, notes)
                output.save(rows + output.earlier_rows(rows))  # we may be killed at any moment
            title = f"[{len(reports)}/{len(files)}] {file}"
            # A student who typed a lesson just as it is given needs no note about that.
            note = "" if exercise.is_step and len(files) == 1 else notes[file]
            print_report(title, report, note, in_full=len(files) == 1)
        if output:
            _finish_sheet(output, rows, complete=len(reports) == len(files))
    results = list(map(result_of, reports.values()))
    kind = "lesson" if exercise.is_step else "exercise"
    print(f"{results.count('pass')} of {len(reports)} passed {kind} {id}.")
    if without_code and reports:
        print(f"Further rows in {sheet}, for submissions with no Python file: {len(without_code)}.")
    if errors := results.count("error"):
        print(f"Files with no grade, because the check itself failed: {errors}.")
    if stops:
        kept = f" {sheet} has the finished ones." if sheet and reports else ""
        print(f"Stopped, with {len(files) - len(reports)} of {len(files)} unchecked.{kept}")
        return 128 + stops[0]
    if errors:
        return 2
    return 1 if "fail" in results else 0
