"""What the user sees, and on which stream."""

import pytest

from classroom.checks import edit, write
from classroom.standin.messages import Failure
from tests.lessons.support import bash, converse

HIDING = ["\r", "\x1b[2K", "\b", "\x9b1A", "\u202e", "\u2066"]


def test_a_pipe_gets_only_the_answers(lab):
    steps = [["First I look.", bash("echo seen")], "One.", Failure(400, "no luck"), "Three."]
    run = converse(lab, ["One?", "y", "Two?", "Three?"], *steps)
    assert run.stdout == "One.\nThree.\n"
    for text in ("First I look.", "echo seen", "Allow bash?", "result:", "no luck"):
        assert text in run.stderr
    assert "is waiting" not in run.stderr


def test_no_control_character_can_hide_a_part_of_a_command(lab):
    run = lab.run([bash(f"echo real #{code}echo fake") for code in HIDING], "Done.", stdin="")
    assert run.stderr.count("command: echo real #?") == len(HIDING)
    assert [code for code in HIDING if code in run.screen] == []


def test_no_control_character_is_printed_from_a_note_an_answer_or_an_error(lab):
    text = "".join(HIDING)
    steps = [[f"note{text}.", bash("echo hi")], f"answer{text}.", Failure(400, f"error{text}.")]
    run = converse(lab, ["One?", "n", "Two?"], *steps)
    assert "note?" in run.stderr and "answer?" in run.stdout and "error?" in run.stderr
    assert [code for code in HIDING if code in run.screen] == []


def test_a_long_command_is_shown_whole_and_unchanged_before_the_question(lab):
    command = "echo 'naïve\t日本語'\n" + "\n".join(f"echo {number}" for number in range(500))
    run = lab.run(bash(command), "Done.", stdin="")
    assert command in run.stderr.partition("Allow bash?")[0]


@pytest.mark.lessons(2)
def test_an_edit_is_shown_as_a_diff_with_its_path_beside_the_question(lab):
    old = "".join(f"line {number}\n" for number in range(40))
    run = lab.run(edit("a.txt", old, old.replace("line 20", "row 20")), "Done.", stdin="")
    shown = run.stderr.partition("\nAllow edit_file?")[0].splitlines()
    assert [line for line in shown if line.startswith(("-", "+"))] == ["-line 20", "+row 20"]
    assert len(shown) < 12 and shown[-1] == "  path: a.txt"


@pytest.mark.lessons(2)
def test_the_path_of_a_long_write_stands_beside_the_question_too(lab):
    run = lab.run(write("a.txt", "line\n" * 99 + "end"), "Done.", stdin="")
    assert "line\n" * 99 + "end\n  path: a.txt\nAllow write_file?" in run.stderr


@pytest.mark.lessons(2)
def test_an_edit_shows_a_line_that_looks_like_a_heading_and_a_lost_line_end(lab):
    run = lab.run(edit("a.sql", "-- old\n", "++ new"), "Done.", stdin="")
    assert "--- old\n-\n+++ new\n" in run.stderr
