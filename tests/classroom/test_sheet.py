"""A grade is the student's doing, each student has a row, and no finished row is lost."""

import csv
import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from classroom import grade
from classroom.__main__ import main
from classroom.checks import expect
from classroom.course import ROOT
from classroom.exercise import Exercise
from classroom.judge import CHECKS_FAULT, problem_with
from tests.helpers.support import posix

ERROR = {"it": f"{CHECKS_FAULT}: on purpose"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def all_pass(monkeypatch):
    monkeypatch.setattr(grade, "judge_apart", lambda *arguments: {"it": ""})


def put(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).mkdir() if name.endswith("/") else Path(name).touch()


def check(*paths):
    return main(["check", "1a", *paths, "--csv", "grades.csv"])


def results(name="grades.csv"):
    with open(name, encoding="utf-8-sig") as file:
        return {Path(row["file"]).as_posix(): row["result"] for row in csv.DictReader(file)}


def no_space(*arguments, **options):
    raise OSError(errno.ENOSPC, "No space left on device")


@posix
@pytest.mark.parametrize("limit", [200, 5000])
def test_right_homework_is_not_failed_when_files_cannot_be_written(limit):
    Exercise.load("1a").start(Path("ada.py"), solution=True)
    program = f"""import resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
from classroom.__main__ import main
sys.exit(main(["check", "1a", "ada.py"]))"""
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.returncode == 2 and "ERROR" in done.stdout and "FAIL" not in done.stdout


def test_a_disk_that_fills_during_a_check_is_not_the_students_fault(monkeypatch):
    put("a.py")

    def fails(lab):
        expect("a file to be written", False, "an error result")

    assert problem_with(Path("a.py"), fails).startswith("expected a file")
    monkeypatch.setattr(Path, "write_bytes", no_space)
    assert problem_with(Path("a.py"), fails).startswith(f"{CHECKS_FAULT}: the temporary folder")


@pytest.mark.parametrize(
    "owner, name, replacement",
    [
        (tempfile, "mkdtemp", no_space),
        (grade, "run_apart", lambda *arguments: 1),  # it died as it started
        (grade, "run_apart", lambda *arguments: None),  # the machine was too busy to start it
        (os, "access", lambda path, mode: not str(path).endswith("a.py")),
    ],
)
def test_a_file_that_never_ran_gets_no_grade(owner, name, replacement, monkeypatch):
    put("a.py")
    monkeypatch.setattr(owner, name, replacement)
    assert check("a.py") == 2 and results() == {"a.py": "error"}


@pytest.mark.parametrize(
    "source",
    [
        b"# caf\xe9\n",
        b"x = 1\r\ny = 2\r\n# caf\xe9\r\n",
        b"x = 'caf\xe9'\n",
        b"x = 1\n# coding: cp1252\n# caf\xe9\n",
        b"#!/bin/python\n# -*- coding: cp1252 -*-\nx = 'caf\xe9'\n",
        "# café\n".encode(),
        "# café\n".encode("utf-8-sig"),
        "# café\n".encode("utf-16"),
    ],
)
def test_an_encoding_passes_only_if_python_can_run_it(source):
    Path("a.py").write_bytes(source)
    runs = subprocess.run([sys.executable, "-S", "a.py"], capture_output=True).returncode == 0
    problem = problem_with(Path("a.py"), lambda lab: lab.run())
    assert not problem if runs else "Save it as UTF-8" in problem


@pytest.mark.parametrize("given", ["class", "class/*"])
def test_a_student_who_sent_no_code_has_a_row(all_pass, given):
    put("class/ada/a.py", "class/ada/report.pdf", "class/ada/pictures/1.png", "class/ada/empty/")
    put("class/bo/essay.pdf", "class/bo/essay.docx", "class/cy/src/c.py", "class/cy/notes.txt")
    assert check(given) == 0
    passed = {"class/ada/a.py": "pass", "class/cy/src/c.py": "pass"}
    assert results() == passed | {"class/bo/essay.docx": "fail"}
    assert "got only essay.docx, essay.pdf" in Path("grades.csv").read_text(encoding="utf-8")


def test_in_one_flat_folder_too_and_in_sections(all_pass):
    put("ada.py.txt", "Ada.pdf", "bo.pdf", ".DS_Store", "cy/.DS_Store")
    put("monday/di/d.py", "monday/ed/work.zip", "monday/flo/")
    for _ in range(2):  # the second time, the sheet is there too
        check(".")
        failed = [file for file, result in results().items() if result == "fail"]
        assert failed == ["bo.pdf", "cy", "monday/ed/work.zip", "monday/flo"]


def test_a_second_run_on_the_same_files_leaves_one_sheet(all_pass):
    put("a.py")
    grade.write_sheet(Path("grades.csv"), "1a", {"a.py": {"it": "wrong"}})
    assert check("a.py") == 0 and results() == {"a.py": "pass"}
    assert sorted(os.listdir()) == ["a.py", "grades.csv"]


def test_checking_a_late_file_loses_no_grade(all_pass, capsys):
    put("a.py", "late.py", "later.py")
    for name in ("a.py", "late.py", "later.py"):
        check(name)
    sheets = [results(name) for name in ("grades.old-1.csv", "grades.old-2.csv", "grades.csv")]
    assert sheets == [{"a.py": "pass"}, {"late.py": "pass"}, {"later.py": "pass"}]
    assert "kept as grades.old-2.csv" in capsys.readouterr().out


def test_an_error_does_not_wipe_out_a_grade(monkeypatch):
    put("a.py")
    grade.write_sheet(Path("grades.csv"), "1a", {"a.py": {"it": ""}})
    monkeypatch.setattr(grade, "judge_apart", lambda *arguments: ERROR)
    assert check("a.py") == 2 and results() == {"a.py": "error"}
    assert results("grades.old-1.csv") == {"a.py": "pass"}


@pytest.mark.parametrize(
    "old",
    [
        b"file,exercise,result,problem,checks_passed,note,mark\r\na.py,1a,pass,,3,,A+\r\n",
        b"file;exercise;result\r\nJos\xe9.py;1a;pass\r\n",
        "file\texercise\r\n".encode("utf-16"),
    ],
)
def test_a_sheet_that_a_marker_changed_is_kept(all_pass, old):
    put("a.py")
    Path("grades.csv").write_bytes(old)
    assert check("a.py") == 0 and results() == {"a.py": "pass"}
    assert Path("grades.old-1.csv").read_bytes() == old


def test_a_sheet_that_cannot_be_written_stays_whole(all_pass, monkeypatch, capsys):
    put("a.py")
    grade.write_sheet(Path("grades.csv"), "1a", {"a.py": {"it": "wrong"}})

    def write_half(path, data):
        path.write_text("file,exer")
        no_space()

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert check("a.py") == 2 and "No space left" in capsys.readouterr().err
    assert results() == {"a.py": "fail"} and sorted(os.listdir()) == ["a.py", "grades.csv"]
