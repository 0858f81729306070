"""What the user sees of a call and of its result. test_terminal.py has what needs a terminal."""

import pytest

from classroom.exchange import call
from tests.helpers.support import bash, python

SHOW = python("import sys; sys.stdout.buffer.write(open('output', 'rb').read())")


def test_escape_codes_are_shown_inert(lab):
    run = lab.turn(["\x1b[2J", bash("echo '\x1b[1A\x9b\u202e'")], "a\rb\x1b]0;title\x07")
    assert not set(run.screen) & set("\x1b\r\x07\x9b\u202e")
    assert run.stdout == "a\\rb\\x1b]0;title\\x07\n"


def test_the_screen_shows_how_a_command_ended(lab):
    lab.write("output", f"{'.' * 80}\n" * 50 + "FAILED test_a\n1 failed, 3999 passed\n")
    screen = lab.turn(bash(SHOW), "Done.").stderr
    assert "    FAILED test_a\n    1 failed, 3999 passed\n" in screen and screen.count("\n") < 9


@pytest.mark.lessons(2)
def test_a_call_is_shown_as_a_person_would_write_it(lab):
    calls = [bash('echo "é"'), call("write_file", path="a", content='say "hi"\nmore')]
    screen = lab.turn(calls, "Done.").stderr
    assert '> bash echo "é"\n' in screen and '> write_file path=a content="say "hi" ..."' in screen
