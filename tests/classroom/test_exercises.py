"""The exercises themselves: right answers pass, and wrong ones are told what is wrong."""

import re

import pytest

from classroom import steps
from classroom.__main__ import main
from classroom.checks import CHECKS
from classroom.course import lesson_source
from classroom.exchange import call
from classroom.exercise import IDS, STEPS, Exercise
from classroom.harness import Lab
from classroom.judge import checks_of, judge, problem_with
from tests.helpers.answers import BUGS, RIGHT, WRONG, variant
from tests.helpers.releases import released_answer
from tests.helpers.sweeps import slow

WAITING = ["6b"]  # its check waits for seconds, to see that two things do not happen together


def start(id, path, *flags):
    assert main(["start", id, "--to", str(path), *flags]) == 0
    return path


def test_a_solution_says_that_it_is_one_and_a_starter_does_not(tmp_path, capsys):
    starter = start("2", tmp_path / "a.py").read_text()
    assert "is a solution" not in starter and "solved" not in capsys.readouterr().out
    solution = start("2", tmp_path / "b.py", "--solution").read_text()
    assert "# The code below is a solution.\n" in solution and "solved" in capsys.readouterr().out


def one_quick_row_for_each_exercise(rows):
    """The other rows run only with --exhaustive."""
    seen = set(WAITING)
    for row in rows:
        yield pytest.param(row, id=row[0], marks=[pytest.mark.exhaustive] if row[0] in seen else [])
        seen.add(row[0])


def marked_line(file):
    lines = file.read_text(encoding="utf-8").split("\n")
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith("# here")]
    return number


@pytest.mark.parametrize("id", [slow(id) if id in WAITING else id for id in IDS])
def test_the_starter_fails_and_the_solution_passes(id, tmp_path, capsys, monkeypatch):
    starter = start(id, tmp_path / "starter.py")
    assert starter.read_text().startswith(f"# Exercise {id}")
    assert starter.read_text().endswith(lesson_source(int(id[0])))
    with monkeypatch.context() as patch:
        patch.setattr("classroom.checks.PATIENCE", 0.5)  # no wait would make a starter pass
        problem = problem_with(starter, CHECKS[id])
    assert re.match("expected .*; got ", problem) and "expected it to run" not in problem
    assert problem_with(start(id, tmp_path / "solution.py", "--solution"), CHECKS[id]) == ""
    assert main(["hint", id]) == 0 and "\n3. " in capsys.readouterr().out


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", IDS)
def test_the_solution_still_survives_the_faults_and_runs_the_demos(id, tmp_path):
    assert set(judge(id, start(id, tmp_path / "solution.py", "--solution")).values()) == {""}


def test_every_exercise_is_audited():
    assert list(RIGHT) == IDS and all([row[0] for row in WRONG].count(id) >= 2 for id in IDS)


@pytest.mark.parametrize("row", list(one_quick_row_for_each_exercise(WRONG)))
@pytest.mark.exhaustive
def test_a_wrong_answer_is_told_why(row, tmp_path):
    id, message, *edits = row
    problem = problem_with(variant(tmp_path, Exercise.load(id).solution(), edits), CHECKS[id])
    assert re.match(f"expected .*{message}", problem)


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", RIGHT)
def test_a_right_answer_built_another_way_passes(id, tmp_path):
    assert problem_with(variant(tmp_path, Exercise.load(id).starter(), RIGHT[id]), CHECKS[id]) == ""


@pytest.mark.parametrize("row", BUGS, ids=lambda row: row[0])
def test_feedback_leads_with_an_exception_that_was_survived(row, tmp_path):
    id, exception, *edits = row
    exercise = Exercise.load(id)
    file = variant(tmp_path, exercise.solution(), edits)
    problem = next(filter(None, (problem_with(file, c) for c in checks_of(exercise).values())))
    assert re.match(rf"{exception} at line {marked_line(file)}: .*\. Then expected ", problem)


def test_feedback_leads_with_an_exception_in_a_file_from_the_release(tmp_path):
    source = released_answer("1a", tmp_path).read_text(encoding="utf-8")
    file = variant(tmp_path, source, ["if agent.streak >= 3:", "if [][agent.streak]:  # here"])
    problem = problem_with(file, CHECKS["1a"])
    assert problem.startswith(f"IndexError at line {marked_line(file)}: list index out of range")
    assert problem.endswith("got no run at all")


def test_an_exception_that_a_check_provoked_is_not_blamed(tmp_path):
    edits = ['if call["name"] not in tools:', "if False:", "print(agent_loop(", "(agent_loop("]
    source = released_answer("2", tmp_path, "7464c35").read_text(encoding="utf-8")
    file = variant(tmp_path, source, edits)
    problems = [problem_with(file, check) for check in checks_of(Exercise.load("2")).values()]
    assert all(problem.startswith("expected the answer") for problem in problems)


@pytest.mark.parametrize("id", STEPS)
def test_typing_a_lesson_is_an_exercise(id, tmp_path, capsys):
    for number, flags in ((int(id) - 1, []), (int(id), ["--solution"])):
        text = start(id, tmp_path / f"{number}.py", *flags).read_text(encoding="utf-8")
        assert text.startswith(f"# Exercise {id} ")
        assert re.sub(r"\A(#.*\n)+\n", "", text) == steps.source_after(number)
    assert main(["hint", id]) == 0 and steps.hints(int(id)) in capsys.readouterr().out
    lessons = {name.partition(",")[0] for name in checks_of(Exercise.load(id))}
    assert lessons == {f"lesson {number}" for number in range(1, int(id) + 1)}


def test_the_solution_to_5b_resumes_from_another_folder(tmp_path):
    lab = Lab(start("5b", tmp_path / "a.py", "--solution"), tmp_path)
    args = ["Go.", "--session", str(tmp_path / "saved.json")]
    [first, _] = lab.run(call("glob", pattern="*"), "Seen.", args=args).requests
    lab.workspace = lab.write("elsewhere/a", "").parent
    [resumed] = lab.run("Yes.", args=args).requests
    assert resumed.system != first.system and "Seen." in resumed.history


def test_start_never_overwrites(tmp_path):
    (tmp_path / "mine.py").write_text("my work")
    assert main(["start", "1a", "--to", str(tmp_path / "mine.py")]) == 2
    assert (tmp_path / "mine.py").read_text() == "my work"


@pytest.mark.parametrize(
    "id, line, broken",
    [
        ("4a", 'register_hook("Stop", check_syntax)', "demo 4 still runs"),
        pytest.param(
            "6a",
            'register_hook("Stop", verify_work)',
            "demo 6, part 2, still runs",
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_a_solution_that_breaks_the_lesson_fails(id, line, broken, tmp_path):
    file = variant(tmp_path, Exercise.load(id).solution(), [line, "pass"])
    assert [name for name, why in judge(id, file).items() if why] == [broken]
