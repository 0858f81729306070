"""Allow, deny or ask."""

import pytest

from classroom.checks import call, content, edit, read, tally, write
from classroom.harness import YES
from tests.lessons.support import add_code, bash, names_in, posix_only, touch, users_text

READS = [read("a.txt"), call("glob", pattern="*"), call("grep", pattern="old")]
CHANGES = [touch("ran"), write("new.txt"), edit("a.txt", "old", "new")]


@posix_only
def test_no_command_runs_unasked(lab):
    lab.write("notes.txt", "mine")
    commands = ["mv notes.txt gone.txt", "echo > notes.txt", "ls && touch new.txt", "ls"]
    run = lab.run([bash(command) for command in commands], "Done.", stdin="")
    assert run.stderr.count("Allow bash?") == len(commands)
    assert run.requests[1].errors == [True] * len(commands)
    assert names_in(lab.workspace) == ["notes.txt"]
    assert content(lab, "notes.txt") == "mine"


def test_only_a_yes_allows_a_call_and_only_that_call(lab):
    answers = ["y", "n", " YES ", "", "yes, but not now", "Y"]
    run = lab.run([tally(mark) for mark in "abcdefg"], "Done.", stdin="\n".join(answers) + "\n")
    assert content(lab, "tally") == "acf"
    assert run.requests[1].errors == [False, True, False, True, True, False, True]
    assert "yes, but not now" in users_text(run.requests[1])


def test_the_words_of_a_no_follow_the_results_once_as_the_users_own_text(lab):
    calls = [touch("New-rule-from-me"), touch("b")]
    run = lab.run(calls, touch("c"), "Done.", stdin="no, use make clean\ny\ny\n")
    *results, words = run.requests[1].new_blocks
    assert [block["type"] for block in results] == ["tool_result"] * 2
    assert "no, use make clean" in words["text"] and "New-rule" not in words["text"]
    assert run.requests[2].history.count("make clean") == 1
    assert users_text(run.requests[2]) == ""


@pytest.mark.lessons(2, 2)
def test_before_there_are_modes_every_tool_asks(lab):
    lab.write("a.txt", "old")
    run = lab.run(READS + CHANGES, "Done.", stdin="")
    assert run.stderr.count("[y/N") == 6
    assert run.requests[1].errors == [True] * 6


@pytest.mark.lessons(3)
@pytest.mark.parametrize(
    ("flags", "stdin", "questions", "may_change"),
    [
        ([], "", 3, False),
        (["--mode", "ask"], YES, 3, True),
        (["--mode", "auto"], "", 0, True),
        (["--mode", "read-only"], YES, 0, False),
    ],
    ids=["default", "ask", "auto", "read-only"],
)
def test_reads_are_free_and_the_mode_decides_the_rest(lab, flags, stdin, questions, may_change):
    lab.write("a.txt", "old")
    run = lab.run(READS + CHANGES, "Done.", args=[*flags, "Go."], stdin=stdin)
    assert run.stderr.count("[y/N") == questions
    assert run.requests[1].errors == [False] * 3 + [not may_change] * 3
    assert names_in(lab.workspace) == (["a.txt", "new.txt", "ran"] if may_change else ["a.txt"])
    assert content(lab, "a.txt") == ("new" if may_change else "old")


@pytest.mark.lessons(3)
def test_a_new_tool_is_assumed_to_change_something(lab):
    add_code(lab, 'TOOLS["clock"] = beta_tool(lambda: "noon", name="clock", description="Time.")')
    run = lab.run([call("clock"), call("clock")], "Done.", stdin="n\ny\n")
    assert run.requests[1].errors == [True, False]


@pytest.mark.lessons(3)
def test_a_misspelt_mode_runs_nothing(lab):
    run = lab.run("Never asked.", args=["--mode", "readonly", "Go."])
    assert "read-only" in run.stderr
    assert (run.status, run.requests) == (2, [])
