"""Checks submissions, each in its own process, and reports on them."""

import csv
import glob
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from classroom import Refusal
from classroom.course import ROOT
from classroom.terminal import paint

Report = dict[str, str]  # see judge.judge


def judge_apart(id: str, file: str, timeout: float) -> Report:
    if not os.path.isfile(file):
        return {"the file": "expected a file; there is none of this name"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        report = Path(folder, "report.json")
        try:
            status = subprocess.run(
                [sys.executable, "-m", "classroom.judge", id, os.path.abspath(file), str(report)],
                cwd=ROOT,
                env=os.environ | {"TMPDIR": folder},  # so that a killed run leaves nothing behind
                input=b"",
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            return {"the run": f"expected it to end; it was still going after {timeout:g} seconds"}
        try:
            return dict(json.loads(report.read_text()))
        except (OSError, ValueError):
            return {"the run": f"expected it to reach the end; it died with status {status}"}


def first_problem(report: Report) -> str:
    return next((" ".join(f"{name}: {why}".split()) for name, why in report.items() if why), "")


def as_text(cell: str) -> str:
    """The apostrophe stops a spreadsheet from reading a formula, a number or a date."""
    return f"'{cell}" if re.match(r"[\s=+@-]|[\d.,/:eE%-]+$", cell) else cell


def write_sheet(sheet: Path, id: str, reports: dict[str, Report]) -> None:
    # The byte-order mark makes Excel read it as UTF-8.
    with open(sheet, "w", newline="", encoding="utf-8-sig", errors="replace") as out:
        writer = csv.writer(out)
        writer.writerow(["file", "exercise", "result", "problem"])
        for file, report in reports.items():
            problem = first_problem(report)
            writer.writerow([as_text(file), id, "fail" if problem else "pass", problem])


def grade(id: str, patterns: list[str], sheet: Path | None, timeout: float) -> int:
    if sheet and (sheet.suffix != ".csv" or not sheet.parent.is_dir()):
        raise Refusal("--csv needs a name that ends in .csv, in a folder that exists.")
    if not 0 < timeout < 1e6:
        raise Refusal("--timeout needs a number of seconds above 0.")
    files = []
    for name in patterns:  # Windows' shells leave wildcards to the program
        files += [name] if os.path.exists(name) else sorted(glob.glob(name)) or [name]
    print("Checking runs the code in each file, with your rights. Read it first if in doubt.")
    reports = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        results = pool.map(lambda file: judge_apart(id, file, timeout), files)
        for number, (file, report) in enumerate(zip(files, results, strict=True), 1):
            reports[file] = report
            row = {f"[{number}/{len(files)}] {file}": first_problem(report)}
            for name, problem in (report if len(files) == 1 else row).items():
                line = f"FAIL {name}: {problem}" if problem else f"pass {name}"
                print(paint(line, "red" if problem else "green"))
    if sheet:
        write_sheet(sheet, id, reports)
    passed = sum(not first_problem(report) for report in reports.values())
    print(f"{passed} of {len(reports)} passed exercise {id}.")
    return 0 if passed == len(reports) else 1
