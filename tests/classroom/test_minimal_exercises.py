"""The core exercises, and an instructor's own, on minimal.py."""

import builtins
import csv
import re

import pytest

from classroom.__main__ import main
from classroom.course import ROOT
from classroom.exercise import MINIMAL_IDS, Exercise, is_copy_of_code_py
from classroom.judge import judge, problem_with
from classroom.lessons import lesson_source, minimal_path
from classroom.minimal_checks import MINIMAL_CHECKS
from tests.helpers.answers import variant
from tests.helpers.releases import FOLDER
from tests.helpers.sweeps import slow

VENDOR = 'file.is_relative_to(resolve("vendor"))'
REDACT = '    result["content"] = re.sub('
# An exercise, what its check must say, and edits to its solution.
WRONG = [
    ("1a", "got these runs: a, a, b;", "COMMANDS[-3:] == [command, command, command]",
        "COMMANDS.count(command) >= 3"),
    ("1a", "got a plain one", 'raise ValueError("do not repeat', 'return ("do not repeat'),
    ("2a", "the destination exists", "if new.exists():", "if False:"),
    ("2a", "the source is outside", "old = resolve(source)", "old = Path(source)"),
    ("3a", r"a denial for write_file of src/\.\./vendor/lib;", VENDOR,
        'call["input"]["path"].startswith("vendor/")'),
    ("3a", "src/vendor/a, to be allowed", VENDOR, '"vendor" in file.parts'),
    ("3a", "no question about vendor/", 'return "denied: vendor', 'return input() and "denied: v'),
    ("4a", "in the result of read_file", REDACT, "    return re.sub("),
    ("4a", "in an error result", REDACT, f'    if result.get("is_error"): return\n{REDACT}'),
    ("5a", "an empty history", "if messages:", "if True:"),
    ("5a", "the latest prompt", '{"role": "user", "content": latest}', "messages[0]"),
]  # fmt: skip
COUNT_WORDS = '''# 2c: count words
## Solution
```diff
+def count_words(path: str) -> str:
+    """Count the words in a file."""
+    return str(len(read_file(path).split()))
+
+
 def glob(
@@
+    "count_words": count_words,
     "glob": glob,
```
'''


def start(id, path, *flags):
    assert main(["start", id, "--to", str(path), *map(str, flags)]) == 0
    return path


def minimal_source(id):
    return minimal_path(int(id[0])).read_text(encoding="utf-8")


@pytest.mark.parametrize("id", MINIMAL_IDS)
def test_the_starter_fails_and_the_solution_passes(id, tmp_path):
    starter = start(id, tmp_path / "starter.py", "--minimal")
    text = starter.read_text(encoding="utf-8")
    assert text.startswith(f"# Exercise {id}") and text.endswith(minimal_source(id))
    problem = problem_with(starter, MINIMAL_CHECKS[id])
    assert re.match("expected .*; got ", problem) and "expected it to run" not in problem
    solution = start(id, tmp_path / "solution.py", "--minimal", "--solution")
    assert problem_with(solution, MINIMAL_CHECKS[id]) == ""


@pytest.mark.parametrize("id", MINIMAL_IDS)
def test_the_file_points_to_hints_that_name_only_what_it_has(id, tmp_path, capsys):
    text = start(id, tmp_path / "starter.py", "--minimal").read_text(encoding="utf-8")
    assert main(re.search("Hints: python -m classroom (.*)", text)[1].split()) == 0
    hints = capsys.readouterr().out.partition("\n")[2]
    names = re.findall(r"\b(?:[a-z]+_[a-z_]+|[A-Z_]{4,}|[A-Z][a-z]+[A-Z]\w+)\b", hints)
    assert "\n3. " in hints
    assert [name for name in names if name not in text and not hasattr(builtins, name)] == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", MINIMAL_IDS)
def test_one_command_grades_answers_on_both_bases(id, tmp_path):
    for base, flags in [("code", []), ("minimal", ["--minimal"])]:
        start(id, tmp_path / f"class/{base}_starter.py", *flags)
        start(id, tmp_path / f"class/{base}_solution.py", "--solution", *flags)
    assert main(["check", id, str(tmp_path / "class"), "--csv", str(tmp_path / "a.csv")]) == 1
    with open(tmp_path / "a.csv", encoding="utf-8-sig") as sheet:
        rows = [(row["result"], row["note"]) for row in csv.DictReader(sheet)]
    one_base = [("pass", "the shipped solution, unchanged"), ("fail", "the starter, unchanged")]
    assert rows == one_base * 2


@pytest.mark.parametrize("row", [*map(slow, WRONG)], ids=lambda row: row[0])
def test_a_wrong_answer_is_told_why(row, tmp_path):
    id, message, *edits = row
    file = variant(tmp_path, Exercise.load(id, minimal=True).solution(), edits)
    assert re.match(f"expected .*{message}", problem_with(file, MINIMAL_CHECKS[id]) + ";")


def test_an_answer_that_breaks_the_lesson_fails(tmp_path):
    solution = Exercise.load("2a", minimal=True).solution()
    file = variant(tmp_path, solution, ['    "write_file": write_file,\n', ""])
    report = judge("2a", file)
    assert not report["files can be moved"] and report["lesson 2, files are read and written"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", ["2a", "3a", "4a"])
def test_an_answer_on_the_agent_of_a_later_lesson_passes(id, tmp_path):
    source = Exercise.load(id, minimal=True).solved(minimal_source("6"))
    assert set(judge(id, variant(tmp_path, source, [])).values()) == {""}


def test_the_mended_agent_is_not_taken_for_code_py(number):
    assert not is_copy_of_code_py(ROOT / "docs/mine.py", number)


@pytest.mark.parametrize("id, status", [("1b", 2), ("6a", 2), ("6c", 0), ("3", 0)])
def test_the_flag_is_refused_only_for_an_exercise_on_code_py(id, status, tmp_path):
    assert main(["start", id, "--minimal", "--to", str(tmp_path / "a.py")]) == status
    assert (tmp_path / "a.py").exists() == (status == 0)


@pytest.mark.parametrize("flags", [["--minimal"], []], ids=["by the flag", "by its solution"])
def test_an_instructor_can_set_an_exercise_on_minimal_py(flags, tmp_path):
    (tmp_path / "2c.md").write_text(COUNT_WORDS)
    (tmp_path / "2c.py").write_bytes((FOLDER / "898e670/exercises/2c.py").read_bytes())
    flags = [*flags, "--exercises", tmp_path]
    starter = start("2c", tmp_path / "starter.py", *flags)
    assert starter.read_text(encoding="utf-8").endswith(minimal_source("2"))
    assert "expected the result 3" in judge("2c", starter, tmp_path)["words are counted"]
    report = judge("2c", start("2c", tmp_path / "solution.py", "--solution", *flags), tmp_path)
    assert set(report.values()) == {""} and "lesson 2, paths stay inside" in report


def test_without_a_solution_the_flag_chooses_the_file(tmp_path):
    (tmp_path / "2c.md").write_text("# 2c: count words")
    assert Exercise.load("2c", tmp_path).starter() == lesson_source(2)
    assert Exercise.load("2c", tmp_path, minimal=True).starter() == minimal_source("2")
