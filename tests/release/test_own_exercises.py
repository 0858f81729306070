"""An exercise that an instructor wrote for a release still starts and grades."""

import ast

import pytest

from classroom import Refusal
from classroom.__main__ import main
from classroom.course import NAMES, lesson_source
from classroom.exercise import Exercise
from classroom.judge import checks_of, problem_with
from classroom.old_lessons import RELEASES, old_lesson_source, undefined_names
from tests.helpers.releases import FOLDER, released_answer

AFTER_WRITE_FILE = '     return f"Wrote {path}."\n+\n+\n'
COUNT_WORDS = """+@tool(path=TEXT)
+def count_words(path: str) -> str:
+    return str(len(resolve(path).read_text().split()))
"""
# Right solutions to 2c in that release. Only the first fails to fit the text of today's lesson.
OLD_PATCHES = {
    "its lines are gone": " from collections.abc import Callable, Iterator\n+import abc\n@@\n"
    + AFTER_WRITE_FILE
    + COUNT_WORDS,
    "a name is gone": AFTER_WRITE_FILE + COUNT_WORDS.replace("    return", "    SEEN\n+    return"),
    "an import comes later": AFTER_WRITE_FILE + '+WORD = re.compile("a")\n' + COUNT_WORDS,
    "a class needs that import": AFTER_WRITE_FILE
    + "+class Words:\n+    pattern = re.compile('a')\n"
    + COUNT_WORDS,
}


def own_exercise(folder, patch, id="2c"):
    (folder / f"{id}.md").write_text(f"# {id}: count words\n## Solution\n```diff\n{patch}```\n")
    (folder / f"{id}.py").write_bytes((FOLDER / "898e670/exercises/2c.py").read_bytes())
    return Exercise.load(id, folder)


def start(id, folder, name, *flags):
    assert main(["start", id, "--to", str(folder / name), "--exercises", str(folder), *flags]) == 0
    return folder / name


def counts_words(exercise, file):
    return problem_with(file, checks_of(exercise)["words are counted"], exercise.check_file) == ""


@pytest.mark.parametrize("patch", OLD_PATCHES.values(), ids=OLD_PATCHES)
def test_a_solution_that_needs_the_old_lesson_gets_it(patch, tmp_path):
    exercise = own_exercise(tmp_path, patch)
    starter = start("2c", tmp_path, "starter.py").read_text(encoding="utf-8")
    assert starter.endswith(old_lesson_source(2)) and "an earlier version" in starter
    solution = start("2c", tmp_path, "solution.py", "--solution")
    assert counts_words(exercise, solution)


def test_a_solution_gets_the_newest_release_that_it_fits(tmp_path, monkeypatch):
    monkeypatch.setattr("classroom.exercise.lesson_source", lambda number: "reworded = True\n")
    exercise = own_exercise(tmp_path, AFTER_WRITE_FILE + COUNT_WORDS)
    starter = start("2c", tmp_path, "starter.py").read_text(encoding="utf-8")
    assert starter.endswith(old_lesson_source(2, "7464c35")) and "an earlier version" in starter
    assert counts_words(exercise, start("2c", tmp_path, "solution.py", "--solution"))


@pytest.mark.exhaustive
def test_a_class_is_graded_on_it(tmp_path, capsys):
    own_exercise(tmp_path, OLD_PATCHES["its lines are gone"])
    start("2c", tmp_path, "class/starter.py")
    start("2c", tmp_path, "class/solution.py", "--solution")
    released_answer("2c", tmp_path / "class", "898e670")
    assert main(["check", "2c", str(tmp_path / "class"), "--exercises", str(tmp_path)]) == 1
    out = capsys.readouterr().out
    assert "2 of 3 passed" in out and "starter.py: words are counted: expected the result 3" in out
    assert "the starter, unchanged" in out and "the shipped solution, unchanged" in out


@pytest.mark.parametrize(
    "patch",
    [
        AFTER_WRITE_FILE + COUNT_WORDS,
        AFTER_WRITE_FILE + "+def words(text):\n+    return re.findall('a', text)\n",
        AFTER_WRITE_FILE + "+def core():\n+    return AgentCore\n",
        " class AgentCore:\n+    pass\n",
    ],
    ids=["fits both", "a function uses a late import", "uses a new name", "fits only today's"],
)
def test_any_other_solution_gets_todays_lesson(patch, tmp_path):
    own_exercise(tmp_path, patch)
    starter = start("2c", tmp_path, "starter.py").read_text(encoding="utf-8")
    assert starter.endswith(lesson_source(2)) and "an earlier version" not in starter


def test_a_solution_that_fits_neither_lesson_names_its_lines(tmp_path):
    exercise = own_exercise(tmp_path, "-no such line\n")
    assert exercise.starter() == lesson_source(2)
    with pytest.raises(Refusal, match="exactly once:\nno such line"):
        exercise.solution()


@pytest.mark.parametrize("lesson", range(1, 7), ids=NAMES)
@pytest.mark.parametrize("release", RELEASES)
def test_the_archive_holds_the_lessons_of_that_release(lesson, release, tmp_path):
    """The release's own answer is its lesson, with few lines changed."""
    answer = released_answer(f"{lesson}a", tmp_path, release).read_text(encoding="utf-8")
    old = old_lesson_source(lesson, release)
    assert len(set(old.split("\n")) - set(answer.split("\n"))) <= 2
    assert ast.get_docstring(ast.parse(old)).startswith(f"Lesson {lesson}")


def test_todays_last_lesson_has_no_undefined_name():
    assert undefined_names(lesson_source(6)) == set()


def test_an_instructors_6c_wins_over_the_courses(tmp_path, capsys):
    patch = f"{AFTER_WRITE_FILE}{COUNT_WORDS}@@\n"
    patch += '+READ_ONLY_TOOLS.add("count_words")\n def check_permission('
    exercise = own_exercise(tmp_path, f"{patch}\n", "6c")
    starter = start("6c", tmp_path, "starter.py").read_text(encoding="utf-8")
    assert starter.startswith("# Exercise 6c: count words") and starter.endswith(lesson_source(6))
    assert exercise.hints == "Exercise 6c has no hints."
    names = list(checks_of(exercise))
    assert names[:2] == ["words are counted", "faults are still survived"]
    assert all(name.startswith("demo ") for name in names[2:]) and len(names) == 9
    solution = start("6c", tmp_path, "solution.py", "--solution")
    assert counts_words(exercise, solution)
    with pytest.raises(Refusal, match="--mended is for"):
        exercise.start(tmp_path / "mended.py", solution=False, mended=True)
