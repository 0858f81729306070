"""`check`, as an instructor uses it."""

import csv
import sys
import threading

import pytest

from classroom import Refusal
from classroom.grading import submissions
from classroom.grading.exercise import Exercise
from classroom.grading.judge import judge, overall
from classroom.grading.sheet import COLUMNS, add_row, as_text
from classroom.harness import lab
from classroom.lessons import lesson_source
from tests.commands import classroom, edited, rows_of, slow_unless, verdict_on

SOLUTION = Exercise.load("1a").solution()


def own_exercise(folder, check, id="1z"):
    folder.mkdir(exist_ok=True)
    (folder / f"{id}.md").write_text(f"# {id}: ours")
    (folder / f"{id}.py").write_text(f"from classroom.checks import call, expect\n{check}")
    return folder


@pytest.mark.exhaustive
def test_a_class_is_graded_into_a_sheet(tmp_path):
    files = {
        "ada/a.py": SOLUTION + "\nADA = 1\n",
        "bo/a.py.txt": "\ufeff# by Bo\r\n" + (SOLUTION + "\nADA = 1\n").replace("\n", "\r\n"),
        "=cmd.py": lesson_source(1),
        "spin.py": "while True: pass",
        "zoë.py": SOLUTION,
        "essay.pdf": "%PDF",
    }
    for name, text in files.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_bytes(text.encode())
    (tmp_path / "class/wide.py").write_text(SOLUTION, encoding="utf-16")
    (tmp_path / "1a.csv").write_text("my own marks")
    (tmp_path / "1a.old-1.csv").write_text("older marks")
    done = classroom(
        "check", "1a", tmp_path / "class", "--csv", "1a.csv", "--timeout", 4, cwd=tmp_path
    )
    rows = rows_of(tmp_path / "1a.csv")
    passed = {name for name, row in rows.items() if row["result"] == "pass"}
    failed = {name for name, row in rows.items() if row["result"] == "fail"}
    assert passed == {"ada/a.py", "bo/a.py.txt", "zoë.py"}
    assert failed == {"'=cmd.py", "spin.py", "wide.py"}
    assert list(rows["zoë.py"]) == [
        "file",
        "exercise",
        "result",
        "problem",
        "checks_passed",
        "note",
    ]
    assert rows["ada/a.py"]["note"] == "the same as bo/a.py.txt"
    assert rows["'=cmd.py"]["note"] == "the starter, unchanged"
    assert rows["zoë.py"]["note"] == "the shipped solution, unchanged"
    assert (rows["zoë.py"]["checks_passed"], rows["'=cmd.py"]["checks_passed"]) == ("2", "1")
    assert "UTF-8" in rows["wide.py"]["problem"]
    assert (tmp_path / "1a.old-1.csv").read_text() == "older marks"
    assert (tmp_path / "1a.old-2.csv").read_text() == "my own marks"
    assert rows["essay.pdf"]["result"] == "error" and "not Python" in rows["essay.pdf"]["problem"]
    assert "3 of 7" in done.stdout
    assert done.returncode == 2


def test_a_mistyped_folder_leaves_the_sheet_alone(tmp_path):
    (tmp_path / "a.csv").write_text(",".join(COLUMNS))
    done = classroom("check", "1a", "clas", "--csv", "a.csv", cwd=tmp_path)
    assert done.returncode == 2 and "clas" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.exhaustive
def test_an_error_is_no_grade(tmp_path):
    own_exercise(tmp_path / "ours", "def check_it(lab): 1 / 0")
    (tmp_path / "a.py").write_text(SOLUTION)
    done = classroom("check", "1z", "a.py", "--exercises", "ours", "--csv", "a.csv", cwd=tmp_path)
    assert done.returncode == 2
    assert rows_of(tmp_path / "a.csv")["a.py"]["result"] == "error"


@pytest.mark.parametrize(
    "body, result, words",
    [
        ("expect('a pear', False, 'a plum')", "fail", "expected a pear; got a plum"),
        ("assert 1 == 2", "fail", "assert 1 == 2"),
        ("lab.run('Done.', 'More.').requests[1]", "fail", "send request 2"),
        ("lab.run('Done.').requests[1]", "error", "IndexError at line 2 of 1z.py"),
        ("lab.run(lambda request: request.typo)", "error", "AttributeError"),
        ("import pytest; pytest.fail('no')", "error", "Failed"),
        ("return False", "error", "it returned False"),
        ("assert lab.run('Done.').stdout == 'Done.\\n'", "pass", ""),
    ],
)
def test_fail_and_error_stay_apart(body, result, words, tmp_path):
    ours = own_exercise(tmp_path / "ours", f"def check_it(lab): {body}\nLESSON_CHECKS = False")
    verdict = verdict_on("1z", SOLUTION, tmp_path, ours)
    assert verdict.result == result and words in verdict.problem


def test_a_feature_that_the_stand_in_lacks_is_not_the_students_fault(tmp_path):
    source = edited(
        lesson_source(1),
        "    reply = client.",
        "    client.messages.count_tokens(model='m', messages=messages)\n    reply = client.",
    )
    verdict = verdict_on("1", source, tmp_path)
    assert verdict.result == "error" and "count_tokens" in verdict.problem


@pytest.mark.parametrize(
    "check, result, is_named",
    [
        ("assert lab.run().stdout", "fail", True),
        ("assert lab.run().stdout\nLESSON_CHECKS = False", "pass", False),
        ("assert lab.run().stderr", "fail", False),
    ],
)
def test_an_own_exercise_has_the_lessons_checks_unless_it_turns_them_off(
    check, result, is_named, tmp_path
):
    ours = own_exercise(tmp_path / "ours", f"def check_it(lab): {check}")
    verdict = verdict_on("1z", "print('no agent')", tmp_path, ours)
    assert (verdict.result, "LESSON_CHECKS" in verdict.problem) == (result, is_named)


@pytest.mark.parametrize(
    "body",
    [
        "\n  while True: pass",
        "import time; time.sleep(600)",
        "\n  while True: lab.run('Done.')",
        slow_unless(False, "import time; lab.run(lambda request: time.sleep(600))"),
    ],
)
def test_a_check_that_never_ends_is_an_error_and_the_next_one_runs(body, tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "MAX_RUNS", 2)
    checks = f"def check_it(lab): {body}\ndef check_next(lab): pass\nLESSON_CHECKS = False"
    ours = own_exercise(tmp_path / "ours", checks)
    (tmp_path / "a.py").write_text(SOLUTION, encoding="utf-8")
    seconds = 0.2 if "lab.run" not in body else 4
    stuck, following = judge(tmp_path / "a.py", Exercise.load("1z", ours).checks(), seconds)
    assert (stuck.result, following.result) == ("error", "pass")
    assert "did not end" in stuck.problem


def test_a_busy_check_is_stopped(tmp_path):
    ours = own_exercise(tmp_path / "ours", "def check_it(lab):\n  while True: pass")
    before = set(threading.enumerate())
    judge(ours / "1z.py", Exercise.load("1z", ours).checks()[:1], seconds=0.1)
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.parametrize(
    "slip, kind",
    [
        ("{}['path']", "KeyError"),
        ("[][0]", "IndexError"),
        ("raise NotImplementedError", "NotImplementedError"),
        ("""raise ValueError('two\\nlines, "a" and \\'b\\'')""", "ValueError"),
    ],
)
def test_a_failure_names_the_exception_that_it_quotes(slip, kind, tmp_path):
    source = edited(lesson_source(1), "return run_within_limits(command)", slip)
    line = source.split("\n").index(f"    {slip}") + 1
    assert f"{kind} at line {line} of answer.py" in verdict_on("1", source, tmp_path).problem


def test_an_exception_that_is_not_quoted_is_not_blamed(tmp_path):
    handled = "try: {}['path']\n    except KeyError: return 'no output'"
    source = edited(lesson_source(1), "return run_within_limits(command)", handled)
    problem = verdict_on("1", source, tmp_path).problem
    assert "no output" in problem and "KeyError" not in problem


def test_later_lessons_are_not_tried_after_a_lesson_fails(tmp_path):
    (tmp_path / "a.py").write_text(lesson_source(1))
    verdicts = judge(tmp_path / "a.py", Exercise.load("3").checks())
    assert [each.result for each in verdicts] == ["pass", "fail", "fail", "not tried", "not tried"]
    assert overall(verdicts) is verdicts[1]


def test_several_folders_keep_their_names_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ada", "bo", "bo/.venv"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.py").touch()
    assert list(submissions.find(["*"])) == ["ada/a.py", "bo/a.py"]


def hand_in(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if name.endswith("/") else (folder / name).write_text("{}")


@pytest.mark.parametrize(
    "names, rows",
    [
        ("ada.py bo.zip cy.pdf di/ ed/a.ipynb", "ada.py bo.zip cy.pdf di ed/a.ipynb"),
        ("ada.zip bo.zip", "ada.zip bo.zip"),
        ("late/ada.py late/bo.zip", "late/ada.py late/bo.zip"),
        ("monday/ada.zip monday/bo.zip", "monday/ada.zip monday/bo.zip"),
        ("am/ada.py am/bo.py am/cy.pdf", "am/ada.py am/bo.py am/cy.pdf"),
        ("am/ada/a.py am/bo/a.pdf", "am/ada/a.py am/bo/a.pdf"),
        ("ada/a.py bo/README.md cy/.DS_Store", "ada/a.py bo/README.md cy"),
        ("ada/a.py ada/README.md ada/report.pdf ada/data/x.txt", "ada/a.py"),
        ("ada/src/a.py ada/README.md", "ada/src/a.py"),
        ("ada.py ada.pdf README.md Thumbs.db __MACOSX/x 1a.csv 1a.old-1.csv", "ada.py"),
        ("ada.py venv/pyvenv.cfg venv/x.py bo/pyvenv.cfg bo/lib/x.py", "ada.py bo"),
    ],
)
def test_each_student_gets_a_row_and_what_goes_with_code_gets_none(names, rows, tmp_path):
    hand_in(tmp_path, names)
    assert list(submissions.find([str(tmp_path)], tmp_path / "1a.csv")) == rows.split()


def test_a_file_that_the_code_names_gets_no_row(tmp_path):
    hand_in(tmp_path, "system.txt other.txt")
    (tmp_path / "ada.py").write_text("open('system.txt')")
    assert list(submissions.find([str(tmp_path)])) == ["ada.py", "other.txt"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_submission_with_no_code_is_an_error_with_its_cause(tmp_path):
    hand_in(tmp_path, "empty/ a.ipynb")
    (tmp_path / "a.zip").write_bytes(b"PK\x03\x04\x00\xff")
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "gone.py").symlink_to(tmp_path / "nowhere")
    causes = {"empty": "holds nothing", "a.ipynb": "export", "a.zip": "Unpack"}
    causes |= {"link": "a link", "gone.py": "a link"}
    files = submissions.find([str(tmp_path)])
    assert set(files) == set(causes)
    assert set(submissions.notes_on(files, Exercise.load("1a")).values()) == {""}
    for name, file in files.items():
        [verdict] = judge(file, Exercise.load("1a").checks())
        assert verdict.result == "error" and causes[name] in verdict.problem


def test_code_is_graded_under_any_name(tmp_path):
    (tmp_path / "ada.txt").write_text(lesson_source(1), encoding="utf-8")
    assert overall(judge(tmp_path / "ada.txt", Exercise.load("1").checks())).result == "pass"


@pytest.mark.parametrize(
    "source, note",
    [
        ("from classroom.grading.exercise import Exercise", "imports classroom"),
        ("__import__('classroom.lessons')", "imports classroom"),
        ("from s06_subagent.code import main", "imports s06_subagent"),
        ("import helper", "uses helper.py; imports classroom"),
        ("'To run it: python -m classroom run 1'  # import classroom", ""),
    ],
)
def test_the_note_says_that_a_file_imports_the_course(source, note, tmp_path):
    (tmp_path / "helper.py").write_text("import classroom")
    (tmp_path / "a.py").write_text(source)
    assert submissions.notes_on({"a": tmp_path / "a.py"}, Exercise.load("1a")) == {"a": note}


@pytest.mark.parametrize("name", ["a;=2+2;.py", "a\t@b.py", 'a; "+1.py', "a\n=2+2.py"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_part_of_a_name_is_a_formula_wherever_the_sheet_is_split(name, separator, tmp_path):
    add_row(tmp_path / "a.csv", [as_text(name), "1a", as_text(f"the same as {name}")])
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "+", "@"))]


@pytest.mark.parametrize("cell", ["=1+1", "+1.py", "-x.py", "@a.py", " =1", "1/2", "007"])
def test_a_name_stays_text_in_a_spreadsheet(cell):
    assert as_text(cell) == f"'{cell}"
    assert as_text(f"a{cell}") == f"a{cell}"


@pytest.mark.parametrize(
    "check, words", [("x = 1", "no function"), ("def (", "cannot be loaded: SyntaxError")]
)
def test_a_broken_file_of_checks_is_refused(check, words, tmp_path):
    with pytest.raises(Refusal, match=words):
        Exercise.load("1z", own_exercise(tmp_path, check)).checks()
