"""`check` as an instructor uses it: on a class, and with an exercise of their own."""

import csv
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from classroom import Refusal, submissions
from classroom.__main__ import main
from classroom.course import ROOT, lesson_source
from classroom.exercise import Exercise
from classroom.grade import as_text, grade, write_sheet
from classroom.judge import CHECKS_FAULT, judge
from tests.helpers.support import is_dead, posix, wait_until

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can promise this")
COUNT_WORDS = '''
@tool(path=TEXT)
def count_words(path: str) -> str:
    """Count the words in a file."""
    return str(len(resolve(path).read_text().split()))

'''


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def slow(value):
    return pytest.param(value, marks=pytest.mark.exhaustive)


def put(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def sheet():
    with open("grades.csv", encoding="utf-8-sig") as file:
        return {Path(row["file"]).name: row for row in csv.DictReader(file)}


def test_a_class_is_graded_and_each_bad_file_fails_alone(capsys):
    Exercise.load("1a").start(Path("=1+1.py"), solution=True)
    bad = {
        "IVAN.PY": ("\ndef (", "SyntaxError at line 2"),
        "Hana K/hana.py.txt": ("import classroom.rules\n1 / 0", "ZeroDivisionError at line 2"),
        "dies.py": ("import os; os._exit(7)", "died with status 7"),
        "floods.py": ("while True:\n try: print('x' * 999)\n except: pass", "more than 5 MB"),
    }
    for name, (source, _) in bad.items():
        put(f"class/{name}", source)
    others = [put("class/essay.pdf"), put("class/._IVAN.PY"), put("class/__MACOSX/a.py").parent]
    assert main(["check", "1a", "class", "gone.py", "=1+1.py", "--csv", "grades.csv"]) == 1
    out, rows = capsys.readouterr().out, sheet()
    assert sorted(re.findall("Skipped (.*): ", out)) == sorted(map(str, others))
    assert re.findall(r"\[(\d)/6\]", out) == list("123456")
    assert "runs the code" in out and "1 of 6 passed" in out
    for name, (_, why) in bad.items():
        row = rows[Path(name).name]
        assert (row["result"], row["checks_passed"]) == ("fail", "0") and why in row["problem"]
    assert rows["hana.py.txt"]["note"] == "imports classroom" and not rows["dies.py"]["note"]
    copied = ["'=1+1.py", "1a", "pass", "", "3", "the shipped solution, unchanged"]
    assert list(rows["'=1+1.py"].values()) == copied
    assert [as_text(name) for name in ("007", "@a", "ada.py")] == ["'007", "'@a", "ada.py"]


@pytest.mark.parametrize(
    "source, note",
    [
        ("# my own work\r\nx   = 1\r\n", "copied"),
        ("x = 2  # import classroom", ""),
        ("import classrooms; print('import classroom')", ""),
        ("def f():\n    from classroom.exercise import Exercise", "imports classroom"),
        ("import os, classroom as c", "imports classroom"),
        ('__import__("classroom.checks")', "imports classroom"),
        ("from neighbour import *", "uses neighbour.py"),
    ],
)
def test_a_note_goes_by_the_code_and_not_its_text(source, note):
    put("neighbour.py")
    assert submissions.note_on(str(put("a.py", source)), {"copied": "x = 1"}) == note


def test_a_copy_of_the_finished_agent_is_noted(monkeypatch):
    monkeypatch.setattr("classroom.grade.judge_apart", lambda *arguments: {"it": ""})
    assert grade("6", [str(ROOT / "docs/mine.py")], Path("grades.csv"), 9) == 0
    assert sheet()["mine.py"]["note"] == "the shipped solution with its mends, unchanged"


@pytest.mark.parametrize(
    "arguments", [["empty"], ["mistyped"], ["a.py", "--csv", "a.py"], ["a.py", "--timeout", "0"]]
)
def test_a_bad_command_is_refused_and_changes_nothing(arguments):
    put("empty/notes.txt"), put("a.py", "work"), put("grades.csv", "old")
    assert main(["check", "1a", "--csv", "grades.csv", *arguments]) == 2
    assert (Path("a.py").read_text(), Path("grades.csv").read_text()) == ("work", "old")


def leaves_commands(then):
    """A submission with a child and an orphan, each in a session of its own."""
    return f"""import os, subprocess, time
child = subprocess.Popen(["sleep", "60"], start_new_session=True).pid
orphan = subprocess.check_output("sleep 60 >&- & echo $!", shell=True, start_new_session=True)
open({str(Path("pids").absolute())!r}, "a").write(f"{{os.getpid()}} {{child}} {{int(orphan)}} ")
{then}"""


def pids():
    return Path("pids").read_text().split() if Path("pids").exists() else []


@linux
@pytest.mark.exhaustive
def test_a_file_that_hangs_dies_or_swells_is_stopped_with_all_that_it_started():
    put("class/hangs.py", leaves_commands("while True: time.sleep(0.1)"))
    put("class/dies.py", leaves_commands("os.kill(os.getpid(), 9)"))
    put("class/swells.py", "bytearray(2**31)")
    assert grade("1a", ["class"], Path("grades.csv"), 3) == 1
    problems = {name: row["problem"] for name, row in sheet().items()}
    assert problems["hangs.py"].endswith("still going after 3 seconds, at line 5")
    assert "status 137" in problems["dies.py"] and "MemoryError" in problems["swells.py"]
    assert len(pids()) == 6 and all(map(is_dead, pids()))


@linux
@pytest.mark.parametrize("name", ["SIGINT", slow("SIGTERM"), slow("SIGKILL")])
def test_a_stopped_run_keeps_the_sheet_and_leaves_no_process(name):
    put("class/a.py", "1 / 0"), put("class/b.py", leaves_commands("time.sleep(60)"))
    write_sheet(Path("grades.csv"), "1a", {"class/a.py": {"it": ""}, "class/b.py": {"it": ""}})
    command = [sys.executable, "-m", "classroom", "check", "1a", "class", "--csv", "grades.csv"]
    env = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(Path.cwd())}
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as grader:
        next(line for line in grader.stdout if "[1/2]" in line)
        assert wait_until(pids)
        os.killpg(grader.pid, number := getattr(signal, name))  # as a terminal sends it
        rest = grader.stdout.read()
    if name == "SIGKILL":
        assert wait_until(lambda: all(map(is_dead, pids())))
    else:
        assert grader.returncode == 128 + number and "1 of 2 unchecked" in rest
        assert all(map(is_dead, pids())) and not list(Path().glob("tmp*"))
    rows = {name: row["result"] for name, row in sheet().items()}
    assert rows == {"a.py": "fail", "b.py": "pass"}  # the second is from the earlier run


@pytest.fixture
def own():
    """The manual's example."""
    page = (ROOT / "docs/homework.md").read_text(encoding="utf-8")
    for name, language in (("2c.md", "markdown"), ("2c.py", "python")):
        put(f"my set/{name}", re.search(f"(?s)```{language}\n(.*?)```", page)[1])
    return Path("my set")


@pytest.mark.exhaustive
def test_the_manuals_own_exercise_can_be_started_hinted_and_graded(own, capsys):
    def classroom(*arguments):
        return main([*arguments, "--exercises", str(own)])

    assert classroom("start", "2c", "--to", "class/lazy.py") == 0
    starter = Path("class/lazy.py").read_text(encoding="utf-8")
    assert "# Add the tool count_words" in starter and starter.endswith(lesson_source(2))
    assert classroom("hint", "2C") == 0 and "1. Copy the shape" in capsys.readouterr().out
    assert classroom("start", "2c", "--to", "key.py", "--solution") == 2
    assert "without a solution" in capsys.readouterr().err and not Path("key.py").exists()
    put("class/ada.py", starter.replace("\nif __name__", f"{COUNT_WORDS}\nif __name__"))
    assert classroom("check", "2c", "class", "--csv", "grades.csv") == 1
    ada, lazy = sheet().values()
    assert (ada["result"], ada["checks_passed"], ada["note"]) == ("pass", "4", "")
    assert (lazy["result"], lazy["checks_passed"]) == ("fail", "3")
    assert "expected the result 3; got" in lazy["problem"] and "the starter" in lazy["note"]


def write_check(own, line):
    put(own / "2c.py", f"LESSON_CHECKS = False\ndef check_it(lab):\n    {line}\n")


ASKS_ONCE = """import anthropic
anthropic.Anthropic().messages.create(
    model="m", max_tokens=9, messages=[{"role": "user", "content": "Go."}])
"""


@pytest.mark.parametrize(
    "line, source, problem",
    [
        ("lab.rnu()", "", f"{CHECKS_FAULT}: AttributeError at line 3 of 2c.py"),
        ("lab.run('A.', 'B.').requests[2]", ASKS_ONCE, f"{CHECKS_FAULT}: IndexError at line 3"),
        ("lab.run(lambda request: 1 / 0)", ASKS_ONCE, f"{CHECKS_FAULT}: ZeroDivisionError"),
        ("lab.run({'type': 'text', 'text': lab})", ASKS_ONCE, f"{CHECKS_FAULT}: TypeError"),
        ("return 1 == 2", "", f"{CHECKS_FAULT}: it returned False"),
        (
            "lab.run(args='Go on')",
            "import sys; [_, _] = sys.argv; 1 / 0",
            "expected it to run; got Z",
        ),
        ("raise SystemExit", "", f"{CHECKS_FAULT}: SystemExit"),
        ("lab.run('Hi.').requests[0]", "", "expected the conversation to reach its end"),
        ("assert lab.run().stdout", "", "expected `assert lab.run().stdout` to hold."),
        ("lab.run()", "x\0", "expected it to run; got SyntaxError at line 1: this is not"),
        ("lab.run()", "[][0]", "expected it to run; got IndexError at line 1"),
    ],
)
def test_a_fault_is_put_down_to_the_check_or_the_student(own, line, source, problem):
    write_check(own, line)
    [(name, found)] = judge("2c", put("a.py", source), own).items()
    assert name == "it" and found.startswith(problem)


@posix
@pytest.mark.parametrize("line", ["1 / 0", slow("__import__('time').sleep(60)")])
def test_a_check_that_crashes_or_hangs_fails_no_student(own, line, capsys):
    write_check(own, line)
    assert grade("2c", [str(put("a.py"))], Path("grades.csv"), 2, own) == 2
    row = sheet()["a.py"]
    assert row["result"] == "error" and "line 3" in row["problem"]
    assert "FAIL" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "check, refusal",
    [("\ndef (", "SyntaxError at line 2 of 2c.py"), ("x = 1", "check_"), (None, "missing")],
)
def test_a_check_that_cannot_be_loaded_is_refused(own, check, refusal):
    put(own / "2c.py", check) if check else (own / "2c.py").unlink()
    with pytest.raises(Refusal, match=refusal):
        grade("2c", [str(put("a.py"))], Path("grades.csv"), 9, own)
    assert not Path("grades.csv").exists()


def test_an_own_exercise_may_come_from_notepad_and_have_a_solution(own):
    text = "# 2d\nTask\n## Solution\n```diff\n import os\n+import abc\n```"
    (own / "2D.MD").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    exercise = Exercise.load("2d", own)
    assert exercise.task == "2d\nTask" and "\nimport os\nimport abc\n" in exercise.solution()
    put(own / "words.md")
    for id, folder, refusal in [
        ("2e", own, "2b, 2c, 2d, 3"),
        ("2c", None, "no exercise 2c"),
        ("words", own, "lesson's number"),
        ("1a", Path("gone"), "needs a folder"),
    ]:
        with pytest.raises(Refusal, match=refusal):
            Exercise.load(id, folder)
