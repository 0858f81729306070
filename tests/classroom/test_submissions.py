"""Each student gets one row, for the right file."""

import io
import shutil
import zipfile
from pathlib import Path

import pytest

from classroom.grading import submissions
from classroom.grading.exercise import Exercise
from classroom.grading.notes import add_notes
from classroom.lessons import ROOT
from tests.lessons.support import posix_only

CODE = "import anthropic"


def zipped(*names, text=CODE):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, text)
    return data.getvalue()


@pytest.fixture
def export(tmp_path):
    (tmp_path / "export").mkdir()
    return tmp_path / "export"


def hand_in(export, names):
    """In a name, a + separates a zip from each of its members."""
    for word in names.split():
        name, *members = word.split("+")
        (export / name).parent.mkdir(parents=True, exist_ok=True)
        if members:
            (export / name).write_bytes(zipped(*members))
        elif name.endswith("/"):
            (export / name).mkdir()
        else:
            (export / name).write_text(CODE if ".py" in name or "code" in name else "{}")


def found_in(export, id="3a"):
    return submissions.find([str(export)], id, export.parent, export / "3a.csv")


@pytest.mark.parametrize(
    "names, rows",  # a ? marks a row with no file to grade
    [
        (
            "HW3/ada/a.py HW3/bo/a.ipynb HW3/cy/a.zip+a.py HW3/di/a.txt HW3/late.py",
            "HW3/ada/a.py HW3/bo? HW3/cy/a.zip/a.py HW3/di? HW3/late.py",
        ),
        ("ada/my_3a.py ada/my_agent.py ada/onlinetext.html bo.py", "ada/my_3a.py bo.py"),
        ("ada/src/3A-final.py ada/my_13a.py ada/my_3ab.py bo/", "ada/src/3A-final.py bo?"),
        ("ada/my_3a.py ada/my_3a.ipynb ada/3a.pdf bo/a.py bo/3a.pdf", "ada/my_3a.py bo/a.py"),
        ("ada/a.py ada/b.py bo/my_3a.py bo/old/my_3a.py cy/a.ipynb cy/test.py", "ada? bo? cy?"),
        (
            "ada.zip+hw/my_3a.py+__MACOSX/hw/._my_3a.py bo.ZIP+hw\\a.py",
            "ada.zip/hw/my_3a.py bo.ZIP/hw/a.py",
        ),
        ("ada.zip+a.py+.venv/b.py+venv/c.py bo.zip+inner.zip+a.py", "ada.zip/a.py bo.zip?"),
        ("late/ada.py late/bo.zip+a.py cy.py", "cy.py late?"),
        ("HW3_ada_attempt.txt HW3_ada_attempt_my_3a.py", "HW3_ada_attempt_my_3a.py"),
        (
            "HW3_ada_attempt.txt HW3_bo_attempt_my_3a.py",
            "HW3_ada_attempt.txt? HW3_bo_attempt_my_3a.py",
        ),
        ("ada.txt ada_lee.py adam.py", "ada.txt? ada_lee.py adam.py"),
        ("code_attempt.txt code_attempt_2.py", "code_attempt.txt code_attempt_2.py"),
        ("ada.py ada.pdf Thumbs.db .DS_Store __MACOSX/x 3a.csv 3a.old-1.csv", "ada.pdf? ada.py"),
        ("ada/a.py.txt ada/env/pyvenv.cfg ada/env/x.py bo/README.md", "ada/a.py.txt bo?"),
    ],
)
def test_each_entry_is_one_student(names, rows, export):
    hand_in(export, names)
    assert [each.name + "?" * (not each.file) for each in found_in(export)] == rows.split()
    assert all(each.file.read_text() == CODE for each in found_in(export) if each.file)


def test_several_paths_are_one_student_each(export, monkeypatch):
    hand_in(export, "ada/a.py bo/a.py bo/.venv/a.py")
    monkeypatch.chdir(export)
    found = submissions.find(["*", "gone.py"], "3a", export.parent, None)
    assert [each.name for each in found] == ["ada/a.py", "bo/a.py", "gone.py"]
    assert "no file" in found[2].obstacle


@pytest.mark.parametrize("id", ["3a", "3"])
def test_a_clone_of_the_course_is_one_row_and_its_own_checks_are_never_graded(id, export):
    for student in ("ada", "bo"):
        for folder in ("classroom/exercises", "s03_permissions", "s04_hooks"):
            shutil.copytree(ROOT / folder, export / student / folder)
    hand_in(export, f"ada/my_{id}.py")
    ada, bo = found_in(export, id)
    assert ada.name == f"ada/my_{id}.py" and ada.notes[0].startswith("not graded: ")
    assert not bo.file


def test_a_folder_of_several_students_names_the_candidates_and_the_remedy(export):
    hand_in(export, "monday/ada/my_3a.py monday/bo/my_3a.py tuesday/cy.py")
    obstacle = found_in(export)[0].obstacle
    assert "monday/ada/my_3a.py, monday/bo/my_3a.py" in obstacle and "folder itself" in obstacle


@pytest.mark.parametrize(
    "data, cause",
    [
        (lambda: zipped("a.py", text="#" * 21_000_000), "over 20 MB"),
        (lambda: zipped(*[f"{number}.py" for number in range(2001)]), "2,000 files"),
        (lambda: zipped("a.py", "../../escaped.py"), "outside"),
        (lambda: zipped("..\\escaped.py"), "outside"),
        (lambda: zipped("/escaped.py"), "outside"),
        (lambda: zipped("C:escaped.py"), "outside"),
        (lambda: zipped("a.py")[:40], "not a zip file"),
    ],
)
def test_a_zip_that_cannot_be_unpacked_gets_its_cause_and_leaves_no_file(data, cause, export):
    (export / "ada.zip").write_bytes(data())
    [ada] = found_in(export)
    assert not ada.file and cause in ada.obstacle
    assert not list(export.parent.rglob("*.py"))


@posix_only
def test_a_link_to_a_folder_or_to_nothing_is_not_followed(export):
    hand_in(export, "ada/a.py")
    for name, target in {"ada/loop": export, "bo": export, "cy.py": "nowhere"}.items():
        (export / name).symlink_to(target)
    ada, bo, cy = found_in(export)
    assert ada.name == "ada/a.py" and "a link" in bo.obstacle and "a link" in cy.obstacle


def test_a_note_names_three_equal_files_and_counts_the_rest(export):
    hand_in(export, " ".join(f"{number:03}.py" for number in range(150)))
    found = found_in(export)
    add_notes(found, Exercise.load("3a"))
    assert found[1].notes == ["the same as 000.py, 002.py, 003.py, and 146 more"]


@pytest.mark.parametrize(
    "source, notes",
    [
        ("from classroom.grading.exercise import Exercise", ["imports classroom"]),
        ("__import__('classroom.lessons')", ["imports classroom"]),
        ("from s06_subagent.code import main", ["imports s06_subagent"]),
        ("import helper", ["uses helper.py", "imports classroom"]),
        ("'To run it: python -m classroom run 1'  # import classroom", []),
    ],
)
def test_the_note_says_that_a_file_imports_the_course(source, notes, export):
    Path(export, "helper.py").write_text("import classroom")
    Path(export, "a.py").write_text(source)
    submission = submissions.Submission("a.py", export / "a.py")
    add_notes([submission], Exercise.load("1a"))
    assert submission.notes == notes


def test_each_lone_folder_is_entered_and_a_receipt_is_named_in_its_students_row(export):
    hand_in(export, "course/HW3/a_attempt.txt course/HW3/a_attempt_3a.py course/HW3/bo.py")
    found = [(each.name, each.notes) for each in found_in(export)]
    assert found == [
        ("course/HW3/a_attempt_3a.py", ["with a_attempt.txt"]),
        ("course/HW3/bo.py", []),
    ]
