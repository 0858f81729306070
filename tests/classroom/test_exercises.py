"""Each starter fails, each right answer passes, and wrong answers fail for the right reason."""

import os
import signal
import sys

import pytest

from classroom.checks import call, read
from classroom.grading.exercise import OURS, Exercise
from classroom.grading.verdicts import overall, run_checks
from classroom.harness import Lab
from classroom.standin.messages import Failure
from tests.classroom.unusual import FROM_HINTS, PLAIN_AGENT, UNUSUAL
from tests.classroom.wrong import WRONG
from tests.commands import classroom, edited, slow_unless, verdict_on
from tests.lessons.support import report

IDS = sorted(path.stem for path in OURS.glob("*.md"))


def own_verdict_on(id, source, tmp_path):
    """Without the checks of the lessons before it, which take most of the time."""
    (tmp_path / "answer.py").write_text(source, encoding="utf-8")
    checks = [check for check in Exercise.load(id).checks() if check.exercise.id == id]
    return overall(run_checks(tmp_path / "answer.py", checks))


def lab_of_solution(id, tmp_path):
    (tmp_path / "mine.py").write_text(Exercise.load(id).solution(), encoding="utf-8")
    return Lab(tmp_path / "mine.py", tmp_path, int(id[0]))


@pytest.mark.parametrize("id", [slow_unless(id == "1a", id) for id in IDS])
def test_a_starter_fails(id, tmp_path):
    assert own_verdict_on(id, Exercise.load(id).starter(), tmp_path).result == "fail"


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", IDS)
def test_a_file_that_sends_nothing_is_a_fail_and_no_error(id, tmp_path):
    assert own_verdict_on(id, "print('to do')", tmp_path).result == "fail"


@pytest.mark.parametrize("id", [slow_unless(id == "1a", id) for id in IDS])
def test_a_solution_passes(id, tmp_path):
    verdict = verdict_on(id, Exercise.load(id).solution(), tmp_path)
    assert (verdict.result, verdict.problem) == ("pass", "")


@pytest.mark.parametrize("case", [slow_unless(case is WRONG[0], case) for case in WRONG], ids=str)
def test_a_wrong_answer_fails_and_is_told_why(case, tmp_path):
    id, words, *edits = case
    verdict = own_verdict_on(id, edited(Exercise.load(id).solution(), *edits), tmp_path)
    assert verdict.result == "fail"
    assert words in f"{verdict.message};"


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", UNUSUAL, ids=lambda case: case[0])
def test_an_unusual_right_answer_passes(case, tmp_path):
    id, *edits = case
    verdict = own_verdict_on(id, edited(Exercise.load(id).solution(), *edits), tmp_path)
    assert (verdict.result, verdict.problem) == ("pass", "")


def test_each_exercise_has_a_wrong_and_an_unusual_answer_here():
    assert {case[0] for case in WRONG} == {case[0] for case in UNUSUAL} == set(IDS)


def test_a_plain_agent_passes_lesson_1(tmp_path):
    verdict = verdict_on("1", PLAIN_AGENT, tmp_path)
    assert (verdict.result, verdict.problem) == ("pass", "")


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", FROM_HINTS, ids=lambda case: case[0])
def test_what_the_hints_say_is_enough(case, tmp_path):
    id, *edits = case
    verdict = verdict_on(id, edited(Exercise.load(id).starter(), *edits), tmp_path)
    assert (verdict.result, verdict.problem) == ("pass", "")


def test_solution_5c_leaves_thinking_out_of_the_shorter_history(tmp_path):
    lab = lab_of_solution("5c", tmp_path)
    lab.write("a", "quince")
    hidden = {"type": "redacted_thinking", "data": "sealed" * 1000}
    run = lab.run([hidden, read("a")], Failure(400, "prompt is too long"), "Done.")
    signature = run.requests[1].messages[1]["content"][0]["signature"]
    shorter = run.requests[2].history
    assert "quince" in shorter and signature not in shorter and "sealed" not in shorter


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_solution_6b_keeps_the_results_at_ctrl_c(tmp_path):
    lab = lab_of_solution("6b", tmp_path)

    def model(request):
        if request.news == "Go.":
            return [call("task", prompt=name, subagent_type="explore") for name in ("one", "two")]
        if request.news == "one":
            while "[Subagent done]" not in lab.screen():
                os.sched_yield()
            os.kill(lab.pid, signal.SIGINT)
        return report(summary=f"Found {request.news}")

    run = lab.run_model(model, [], "Go.\nGo on.\n")
    first, second = run.requests[-1].results
    assert "KeyboardInterrupt" in run.stderr and "Found one" in first and "Found two" in second


REVIEW = '{"verdict": "APPROVE", "evidence": []}'
# The lines that an exercise tells the student to type, and what then appears. A dot is any text.
WATCHED = {
    "1a": ([*["bash echo hi", "y"] * 2, "bash echo hi"], "do not repeat this"),
    "1b": (["."], "Something.\nSomething.\nSomething."),
    "2a": (["move_file source=README.md destination=old/docs/README.md", "y"], "Moved README"),
    "2b": (["edit_file path=README.md old_text=tiny new_text=small", "y"], "Read it first"),
    "3a": (["write_file path=vendor/pkg/a.txt content=hi"], "Error: denied: vendor/"),
    "3b": (["bash echo hi", "a", "bash echo hi"], "command: echo hi\n  result: [exit code 0]"),
    "4a": (["bash python -c \"print('ghp_' + 'a' * 36)\"", "y"], "[exit code 0] [redacted]"),
    "4b": (["write_file path=selftest.py content=1/0", "y", "."], "selftest.py fails"),
    "5a": (["read_file README.md", ".", "/compact", ".", "."], "[Compacted"),
    "5b": ([".", "q"], "messages[1] assistant text"),
    "5c": (["read_file README.md", "error prompt is too long"], "Your work so far, cut short"),
    "6a": (["task prompt=Look subagent_type=review", "Fine.", REVIEW], f"result: {REVIEW}"),
    "6b": (
        ["task prompt=A subagent_type=explore +", "task prompt=B subagent_type=explore"],
        "[Subagent done]",
    ),
    "6c": (["explore What is this?", "See README.md:99"], "do not exist: README.md:99"),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", [id for id in IDS if not id.isdigit()])
def test_the_header_says_how_to_watch_a_solution(id, tmp_path):
    lines, words = WATCHED[id]
    Exercise.load(id).start(tmp_path / "mine.py", solved=True)
    header = (tmp_path / "mine.py").read_text("utf-8").partition("\n\n")[0]
    assert all(f"`{line}`" in header for line in lines if line != ".")
    assert f"Watch: python -m classroom run {id} --file {tmp_path / 'mine.py'} --play" in header
    command = ["run", id, "--file", "mine.py", "--play"]
    typed = "".join("Something.\n" if line == "." else f"{line}\n" for line in [".", *lines])
    if id == "5b":
        command += ["--session", tmp_path / "saved.json"]
        classroom(*command, cwd=tmp_path, stdin=typed)
    assert words in classroom(*command, cwd=tmp_path, stdin=typed).stdout
