"""What the tests of classroom's commands share."""

import csv
import os
import subprocess
import sys
import tempfile

import pytest

from classroom.grading.exercise import Exercise
from classroom.grading.judge import judge, overall
from classroom.lessons import ROOT


def classroom(*arguments, cwd, stdin="", **settings):
    """Run `python -m classroom`. Its stdout and stderr come as one text, as on a screen."""
    scratch = tempfile.mkdtemp(dir=cwd.parent)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1", "TMPDIR": scratch}
    return subprocess.run(
        [sys.executable, "-m", "classroom", *map(str, arguments)],
        cwd=cwd,
        env=environment | settings,
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
    )


def verdict_on(id, source, folder, exercises=None, **options):
    (folder / "answer.py").write_text(source, encoding="utf-8")
    checks = Exercise.load(id, exercises).checks()
    return overall(judge(folder / "answer.py", checks, **options))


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
