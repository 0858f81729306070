import csv

import pytest

from classroom.__main__ import main
from classroom.checks import CHECKS
from classroom.course import lesson_source
from classroom.exercise import IDS, Exercise
from classroom.grade import as_text
from classroom.judge import judge, problem_with


def start(id, path, *flags):
    assert main(["start", id, "--to", str(path), *flags]) == 0
    return path


@pytest.mark.parametrize("id", IDS)
def test_the_starter_fails_and_the_solution_passes(id, tmp_path, capsys, monkeypatch):
    starter = start(id, tmp_path / "starter.py")
    assert starter.read_text().startswith(f"# Exercise {id}")
    assert starter.read_text().endswith(lesson_source(int(id[0])))
    with monkeypatch.context() as patch:
        patch.setattr("classroom.checks.PATIENCE", 0.5)  # no wait would make a starter pass
        problem = problem_with(starter, CHECKS[id])
    assert problem.startswith("expected ") and "; got " in problem
    report = judge(id, start(id, tmp_path / "solution.py", "--solution"))
    assert set(report.values()) == {""}
    assert main(["hint", id]) == 0 and "\n3. " in capsys.readouterr().out


NEAR_MISSES = [
    (
        "2a",
        "    if not old.is_file():",
        "    new.parent.mkdir(exist_ok=True)\n    if not old.is_file():",
    ),
    ("2a", "old.rename(new)", "new.write_text(old.read_text()), old.unlink()"),
    ("2b", "hash(", "len("),
    (
        "3a",
        'target.is_relative_to(WORKSPACE / "vendor")',
        'os.path.normpath(path)[:7] == "vendor/"',
    ),
    ("3b", 'json.dumps([call["name"], call["input"]], sort_keys=True)', "describe(call)"),
    ("5a", 'prompt == "/compact"', '"/compact" in prompt'),
]


@pytest.mark.parametrize("id, right, wrong", NEAR_MISSES, ids=[each[0] for each in NEAR_MISSES])
def test_a_near_miss_fails(id, right, wrong, tmp_path):
    source = Exercise.load(id).solved(lesson_source(int(id[0])))
    (tmp_path / "a.py").write_text(source.replace(right, wrong))
    assert problem_with(tmp_path / "a.py", CHECKS[id]).startswith("expected ")


def test_start_never_overwrites(tmp_path):
    (tmp_path / "mine.py").write_text("my work")
    assert main(["start", "1a", "--to", str(tmp_path / "mine.py")]) == 2
    assert (tmp_path / "mine.py").read_text() == "my work"


def test_a_solution_that_breaks_the_lesson_fails(tmp_path):
    source = Exercise.load("4a").solved(lesson_source(4))
    (tmp_path / "a.py").write_text(source.replace('register_hook("Stop", check_syntax)', ""))
    assert [name for name, why in judge("4a", tmp_path / "a.py").items() if why] == [
        "demo 4 still runs"
    ]


def test_a_class_is_graded_and_each_bad_file_fails_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    start("1a", tmp_path / "=1+1.py", "--solution")
    (tmp_path / "syntax.py").write_text("def (")
    (tmp_path / "raises.py").write_text("\n1 / 0")
    (tmp_path / "dies.py").write_text("import os; os._exit(0)")
    files = ["syntax.py", "raises.py", "dies.py", "gone.py", "=1+1.py"]
    assert main(["check", "1a", *files, "--csv", "grades.csv"]) == 1
    out = capsys.readouterr().out
    assert "runs the code" in out and "pass [5/5] =1+1.py" in out and "1 of 5 passed" in out
    with open("grades.csv", encoding="utf-8-sig") as sheet:
        rows = list(csv.DictReader(sheet))
    assert [row["result"] for row in rows] == ["fail"] * 4 + ["pass"]
    assert rows[4]["file"] == "'=1+1.py" and "ZeroDivisionError at line 2" in rows[1]["problem"]
    assert [as_text(name) for name in ("007", "@a", "ada.py")] == ["'007", "'@a", "ada.py"]


def test_a_file_that_hangs_is_stopped(tmp_path, capsys):
    (tmp_path / "hangs.py").write_text("while True: pass")
    assert main(["check", "1a", str(tmp_path / "hangs.py"), "--timeout", "0.5"]) == 1
    assert "still going" in capsys.readouterr().out


def test_the_sheet_cannot_replace_a_submission(tmp_path):
    (tmp_path / "a.py").write_text("work")
    assert main(["check", "1a", "--csv", str(tmp_path / "a.py"), "b.py"]) == 2
    assert (tmp_path / "a.py").read_text() == "work"
