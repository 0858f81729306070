"""`check`, as an instructor uses it."""

import csv
import signal
import threading

import pytest

from classroom import Refusal
from classroom.__main__ import main
from classroom.grading.exercise import Exercise
from classroom.grading.sheet import COLUMNS, add_row, as_text
from classroom.grading.verdicts import overall, run_checks
from classroom.harness import lab
from classroom.lessons import lesson_source
from tests.commands import (
    classroom,
    edited,
    read_until,
    rows_of,
    start_classroom,
    verdict_on,
)
from tests.lessons.support import posix_only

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
    assert failed == {"'=cmd.py", "spin.py"}
    assert list(rows["zoë.py"]) == [
        "file",
        "exercise",
        "result",
        "problem",
        "checks_passed",
        "note",
        "checks_total",
    ]
    assert rows["ada/a.py"]["note"] == "the same as bo/a.py.txt"
    assert rows["'=cmd.py"]["note"] == "the starter, unchanged"
    assert rows["zoë.py"]["note"] == "the shipped solution, unchanged"
    assert (rows["zoë.py"]["checks_passed"], rows["'=cmd.py"]["checks_passed"]) == ("1", "0")
    assert {row["checks_total"] for row in rows.values()} == {"1"}
    assert rows["wide.py"]["result"] == "error" and "UTF-8" in rows["wide.py"]["problem"]
    assert (tmp_path / "1a.old-1.csv").read_text() == "older marks"
    assert (tmp_path / "1a.old-2.csv").read_text() == "my own marks"
    assert rows["essay.pdf"]["result"] == "error" and "no Python" in rows["essay.pdf"]["problem"]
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
        "import time; lab.run(lambda request: time.sleep(600))",
    ],
)
@pytest.mark.exhaustive
def test_a_check_that_never_ends_is_an_error_and_the_next_one_runs(body, tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "MAX_RUNS", 2)
    checks = f"def check_it(lab): {body}\ndef check_next(lab): pass\nLESSON_CHECKS = False"
    ours = own_exercise(tmp_path / "ours", checks)
    (tmp_path / "a.py").write_text(SOLUTION, encoding="utf-8")
    seconds = 0.2 if "lab.run" not in body else 4
    stuck, following = run_checks(tmp_path / "a.py", Exercise.load("1z", ours).checks(), seconds)
    assert (stuck.result, following.result) == ("error", "pass")
    assert "did not end" in stuck.problem


def test_a_busy_check_is_stopped(tmp_path):
    ours = own_exercise(tmp_path / "ours", "def check_it(lab):\n  while True: pass")
    before = set(threading.enumerate())
    run_checks(ours / "1z.py", Exercise.load("1z", ours).checks()[:1], seconds=0.1)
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
@pytest.mark.exhaustive
def test_a_failure_names_the_exception_that_it_quotes(slip, kind, tmp_path):
    source = edited(lesson_source(1), "return run_within_limits(command)", slip)
    line = source.split("\n").index(f"    {slip}") + 1
    message = verdict_on("1", source, tmp_path).message
    assert f"{kind} at line {line} of answer.py" in message
    assert message.startswith(kind) == (kind != "ValueError")  # the lessons refuse with that one


@pytest.mark.parametrize(
    "id, line",
    [
        ("1", "return run_within_limits(command)"),  # the model gets it
        ("1", "text = text_of(content)"),  # it ends the turn
        ("1", 'client = connect("ANTHROPIC")\n    messages'),  # it ends the program
        ("1a", "COMMANDS.append(command)"),
        ("3b", "ALWAYS_ALLOWED.append(without_id)"),  # the check does not quote it
    ],
)
@pytest.mark.exhaustive
def test_a_message_starts_with_the_students_slip_and_its_line(id, line, tmp_path):
    source = edited(Exercise.load(id).solution(), line, f"[].push(); {line}")
    number = source[: source.index("[].push")].count("\n") + 1
    message = verdict_on(id, source, tmp_path).message
    assert message.startswith(f"AttributeError at line {number} of answer.py: 'list' object")


def test_an_exception_that_is_not_quoted_is_not_blamed(tmp_path):
    handled = "try: {}['path']\n    except KeyError: return 'no output'"
    source = edited(lesson_source(1), "return run_within_limits(command)", handled)
    problem = verdict_on("1", source, tmp_path).message
    assert "no output" in problem and "KeyError" not in problem


def test_an_error_in_a_later_check_leaves_no_grade(tmp_path):
    checks = "def check_a(lab): assert False\ndef check_b(lab): 1 / 0\nLESSON_CHECKS = False"
    ours = own_exercise(tmp_path / "ours", checks)
    assert verdict_on("1z", SOLUTION, tmp_path, ours).result == "error"


def test_later_lessons_are_not_tried_after_a_lesson_fails(tmp_path):
    (tmp_path / "a.py").write_text(lesson_source(1))
    verdicts = run_checks(tmp_path / "a.py", Exercise.load("3").checks())
    assert [each.result for each in verdicts] == ["pass", "fail", "fail", "not tried", "not tried"]
    assert overall(verdicts) is verdicts[1]


@pytest.mark.parametrize("source, status", [(SOLUTION, 0), (lesson_source(1), 1)], ids=["0", "1"])
def test_the_exit_status_says_whether_a_student_failed(source, status, tmp_path):
    (tmp_path / "ada.py").write_text(SOLUTION, encoding="utf-8")
    (tmp_path / "bo.py").write_text(source, encoding="utf-8")
    assert main(["check", "1a", str(tmp_path)]) == status


@pytest.mark.parametrize("encoding", ["gbk", "cp1252", "utf-16", "utf-16-le"])
def test_a_right_file_in_another_encoding_gets_no_grade(encoding, tmp_path):
    (tmp_path / "a.py").write_text(f"# \u00e9l\u00e8ve\n{SOLUTION}", encoding=encoding)
    (tmp_path / "b.py").write_text(f"import a\n{SOLUTION}", encoding="utf-8")
    for name in ("a.py", "b.py"):
        [verdict] = run_checks(tmp_path / name, Exercise.load("1a").checks())
        assert verdict.result == "error" and "a.py: it is not saved as UTF-8" in verdict.message


NO_FILE = "assert not (lab.workspace / 'a').exists()"


@pytest.mark.parametrize(
    "args, ending, result, words",
    [
        (["--mode", "auto"], NO_FILE, "error", "no prompt"),
        (["--mode", "auto"], "run.requests[1]", "error", "no prompt"),
        (["Go.", "--no-such-flag"], NO_FILE, "error", "proves nothing"),
        (["Go.", "--no-such-flag"], "run.requests[1]", "fail", "send request 1"),
        (["Go.", "--mode", "auto"], NO_FILE, "fail", "exists()"),
        (["--mode", "read-only", "Go."], NO_FILE, "pass", ""),
    ],
)
@pytest.mark.exhaustive
def test_a_run_that_sent_no_request_is_never_a_pass(args, ending, result, words, tmp_path):
    run = f"run = lab.run(call('write_file', path='a', content=''), 'Done.', args={args})"
    check = f"def check_it(lab):\n  {run}\n  {ending}\nLESSON_CHECKS = False"
    ours = own_exercise(tmp_path / "ours", check, "3z")
    verdict = verdict_on("3z", lesson_source(3), tmp_path, ours)
    assert verdict.result == result and words in verdict.message


@posix_only
@pytest.mark.exhaustive
def test_ctrl_c_keeps_the_finished_rows(tmp_path):
    (tmp_path / "ada.py").write_text(SOLUTION, encoding="utf-8")
    (tmp_path / "bo.py").write_text("import time; time.sleep(60)")
    process = start_classroom("check", "1a", ".", "--csv", "a.csv", cwd=tmp_path)
    read_until(process, "pass ada.py")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert [row["result"] for row in rows_of(tmp_path / "a.csv").values()] == ["pass"]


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
