"""`check`, as an instructor uses it."""

import pytest

from classroom import Refusal
from classroom.grading import submissions
from classroom.grading.exercise import Exercise
from classroom.grading.judge import judge, overall
from classroom.grading.sheet import COLUMNS, as_text
from classroom.lessons import lesson_source
from tests.commands import classroom, edited, rows_of, verdict_on

SOLUTION = Exercise.load("1a").solution()


def own_exercise(folder, check, id="1z"):
    folder.mkdir(exist_ok=True)
    (folder / f"{id}.md").write_text(f"# {id}: ours")
    (folder / f"{id}.py").write_text(f"from classroom.checks import call, expect\n{check}")
    return folder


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
    assert "essay.pdf" in done.stdout and "3 of 6" in done.stdout
    assert done.returncode == 1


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


@pytest.mark.parametrize("switch, result", [("", "fail"), ("LESSON_CHECKS = False", "pass")])
def test_an_own_exercise_has_the_lessons_checks_unless_it_turns_them_off(switch, result, tmp_path):
    ours = own_exercise(tmp_path / "ours", f"def check_it(lab): assert lab.run().stdout\n{switch}")
    assert verdict_on("1z", "print('no agent')", tmp_path, ours).result == result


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


def test_a_virtual_environment_is_skipped_and_named_as_one(tmp_path, capsys):
    (tmp_path / "venv").mkdir()
    for name in ["mine.py", "venv/pyvenv.cfg", "venv/library.py"]:
        (tmp_path / name).touch()
    assert list(submissions.find([str(tmp_path)])) == ["mine.py"]
    assert "it is a link or a virtual environment" in "".join(capsys.readouterr())


@pytest.mark.parametrize("cell", ["=1+1", "+1.py", "-x.py", "@a.py", "\t=1", "1/2", "007"])
def test_a_name_stays_text_in_a_spreadsheet(cell):
    assert as_text(cell) == f"'{cell}"
    assert as_text(f"a{cell}") == f"a{cell}"


@pytest.mark.parametrize(
    "check, words", [("x = 1", "no function"), ("def (", "cannot be loaded: SyntaxError")]
)
def test_a_broken_file_of_checks_is_refused(check, words, tmp_path):
    with pytest.raises(Refusal, match=words):
        Exercise.load("1z", own_exercise(tmp_path, check)).checks()
