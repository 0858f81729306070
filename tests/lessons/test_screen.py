"""What the user sees, and on which stream."""

from classroom.standin.messages import Failure
from tests.lessons.support import bash, converse

HIDING = ["\r", "\x1b[2K", "\b", "\x9b1A", "\u202e", "\u2066"]


def test_a_pipe_gets_only_the_answers(lab):
    steps = [["First I look.", bash("echo seen")], "One.", Failure(400, "no luck"), "Three."]
    run = converse(lab, ["One?", "y", "Two?", "Three?"], *steps)
    assert run.stdout == "One.\nThree.\n"
    for text in ("First I look.", "echo seen", "Allow bash?", "result:", "no luck"):
        assert text in run.stderr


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
