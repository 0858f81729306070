"""What the tests of classroom's commands share."""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from classroom.__main__ import main
from classroom.grading.exercise import Exercise
from classroom.grading.verdicts import overall, run_checks
from classroom.harness.lab import PROCESSES
from classroom.harness.launch import redirect
from classroom.harness.scratch import use
from classroom.lessons import ROOT

LAST_LINES = 'if __name__ == "__main__":'


def classroom(*arguments, cwd, stdin="", **settings):
    """Run `python -m classroom`. Its stdout and stderr come as one text, as on a screen."""
    scratch = Path(tempfile.mkdtemp(dir=cwd.parent))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1", "TMPDIR": str(scratch)}
    words = list(map(str, arguments))
    (scratch / "stdin").write_text(stdin, "utf-8")
    process = PROCESSES.Process(target=command, args=[words, cwd, environment | settings, scratch])
    process.start()
    process.join(300)
    process.kill()
    output = (scratch / "stdout").read_text("utf-8", "replace")
    return subprocess.CompletedProcess(words, process.exitcode, output)


def command(words, cwd, environment, folder):
    """As in a Lab, this process is forked from one that has the SDK loaded, which saves seconds."""
    os.chdir(cwd)
    use(environment)
    tempfile.tempdir = None
    sys.stdin = redirect(0, folder / "stdin", "rb")
    sys.stdout = sys.stderr = redirect(1, folder / "stdout", "ab")
    os.dup2(1, 2)
    sys.exit(main(words))


def start_classroom(*arguments, cwd, **settings):
    """A process that the test can type to, and interrupt."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": tempfile.mkdtemp(dir=cwd.parent)}
    words = [sys.executable, "-m", "classroom", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(words, cwd=cwd, env=environment | settings, text=True, **pipes)


def read_until(process, text):
    seen = ""
    while not seen.endswith(text):
        character = process.stdout.read(1)
        assert character, f"expected {text!r}; got {seen!r}"
        seen += character


def with_code(source, code):
    """Add code where a student would: after the last section."""
    return edited(source, LAST_LINES, f"{code}\n\n{LAST_LINES}")


def verdict_on(id, source, folder, exercises=None, **options):
    (folder / "answer.py").write_text(source, encoding="utf-8")
    checks = Exercise.load(id, exercises).checks()
    return overall(run_checks(folder / "answer.py", checks, **options))


def edited(source, *edits):
    """The edits are old, new, old, new... Each must apply, and the result must compile."""
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    compile(source, "edited", "exec")
    return source


def slow_unless(is_quick, *values):
    return pytest.param(*values, marks=[] if is_quick else [pytest.mark.exhaustive])


def rows_of(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}
