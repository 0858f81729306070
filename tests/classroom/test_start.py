"""The commands start, hint and diff."""

import ast
import re

import pytest

from classroom.__main__ import main
from classroom.grading.exercise import Exercise
from classroom.lessons import lesson_source


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command, lesson", [("3", 2), ("3 --solution", 3), ("3A", 3)])
def test_start_writes_the_task_and_a_lesson(command, lesson, tmp_path):
    assert main(["start", *command.split(), "--to", "mine.py"]) == 0
    header, _, source = (tmp_path / "mine.py").read_text("utf-8").partition("\n\n")
    assert source == lesson_source(lesson)
    assert f"check {command.split()[0].lower()} mine.py" in header


def test_start_never_replaces_a_file(tmp_path):
    (tmp_path / "mine.py").write_text("my work")
    assert main(["start", "1a", "--to", "mine.py"]) == 2
    assert (tmp_path / "mine.py").read_text() == "my work"


def test_hint_gives_the_hints_and_not_the_solution(capsys):
    assert main(["hint", "3a"]) == 0
    printed = capsys.readouterr().out
    assert "is_relative_to" in printed and "```" not in printed


def test_an_unknown_exercise_gets_the_list(capsys):
    assert main(["hint", "7a"]) == 2
    assert "5b, 5c, 6, 6a" in capsys.readouterr().err


def test_diff_shows_a_lesson_or_a_students_changes(tmp_path, capsys):
    main(["diff", "3"])
    assert "\n+def check_permission" in capsys.readouterr().out
    source = f"\ufeff{lesson_source(3)}MINE = 1\n".replace("\n", "\r\n")
    (tmp_path / "mine.py").write_bytes(source.encode())
    main(["diff", "3", "--file", "mine.py"])
    lines = capsys.readouterr().out.splitlines()[2:]
    assert [line for line in lines if line.startswith(("+", "-"))] == ["+MINE = 1"]


def printed(capsys, *words):
    assert main(list(map(str, words))) == 0
    return capsys.readouterr().out.splitlines()


def added(lines):
    return [line for line in lines if line.startswith("+") and not line.startswith("+++")]


def test_diff_opens_with_the_new_section_and_names_the_function_of_each_edit(number, capsys):
    lines = printed(capsys, "diff", number)
    assert lines[0].startswith(f"+# ---- {number}. ")
    assert set(added(lines)) - {"+"} <= set(added(printed(capsys, "diff", number, "--all")))
    for title, body in re.findall(r"(?ms)^@@ in (\w+)$(.*?)(?=^@@|\Z)", "\n".join(lines)):
        [node] = [n for n in ast.parse(lesson_source(number)).body if vars(n).get("name") == title]
        own = lesson_source(number).splitlines()[node.lineno - 2 : node.end_lineno]
        assert {line[1:] for line in added(body.splitlines())} <= set(own)
    titles = [line for line in lines if line.startswith("@@")]
    assert titles and "@@ the imports" not in titles[:-1]


def test_diff_6_folds_the_details_and_part_2_unless_they_are_asked_for(capsys):
    default, part_2, whole = (printed(capsys, "diff", 6, *f) for f in ([], ["--part=2"], ["--all"]))
    assert len(added(default)) <= 75 and "@@ in agent_loop" in default
    assert "+EXPLORE = Profile(" in set(part_2) & set(whole) - set(default)
    assert part_2[0].startswith("+# ---- 6, part 2.")
    assert "+@contextmanager" in set(whole) - set(default) - set(part_2)
    assert sum("lines folded" in line for line in default) == 2
    assert whole[0] == "--- s05_context/code.py"
    assert main(["diff", "5", "--part", "2"]) == 2


def test_the_starter_of_an_instructors_exercise_says_what_its_commands_need(tmp_path):
    (tmp_path / "2z.md").write_text("# 2z: ours")
    assert main(["start", "2z", "--to", "mine.py", "--exercises", "."]) == 0
    header = (tmp_path / "mine.py").read_text("utf-8").partition("\n\n")[0]
    assert "instructor's file 2z.md" in header and "needs 2z.py" in header
    assert header.endswith("python -m classroom check 2 mine.py")


def test_diff_shows_a_students_change_inside_the_details(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(lesson_source(1).replace("limit // 2", "9"), encoding="utf-8")
    main(["diff", "1", "--file", "mine.py"])
    assert "+    half = 9" in capsys.readouterr().out


def test_the_output_of_diff_is_a_solution_even_when_saved_on_windows(tmp_path, capsys):
    answer = Exercise.load("3a").solution()
    (tmp_path / "answer.py").write_text(answer, encoding="utf-8")
    main(["diff", "3", "--file", "answer.py"])
    page = f"\ufeff# 3z: ours\n## Solution\n```diff\n{capsys.readouterr().out}```\n"
    (tmp_path / "3Z.MD").write_bytes(page.replace("\n", "\r\n").encode())
    assert Exercise.load("3z", tmp_path).solution() == answer
