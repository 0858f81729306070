"""Keys on a real terminal: typed early, pasted, and Ctrl-C."""

import threading
from contextlib import closing, contextmanager

import pytest

from classroom.checks import read
from classroom.standin.messages import script
from classroom.standin.server import StandIn
from tests.lessons.support import (
    HOLD_LIFELINE,
    UNTIL_WATCHED,
    bash,
    eventually,
    explore,
    filling,
    lifeline,
    names_in,
    posix_only,
    report,
    touch,
)
from tests.lessons.terminal import CTRL_C, CTRL_D, PATIENCE, Terminal

pytestmark = posix_only


@contextmanager
def conversation(lab, *steps):
    server = StandIn(script(*steps), thinks=True)
    with server, closing(Terminal(lab, server.url)) as terminal:
        yield terminal, server.requests
    assert server.rejections + server.crashes == []


def test_a_prompt_a_question_an_answer_and_ctrl_d(lab):
    with conversation(lab, touch("ran"), "Done.") as (terminal, requests):
        terminal.type("Go.\r", after="you> ")
        terminal.type("y\r", after="why not] ")
        terminal.expect("Done.")
        terminal.type(CTRL_D, after="you> ")
        assert terminal.status() == 0
    assert names_in(lab.workspace) == ["ran"]


@pytest.mark.parametrize("early", ["y\r", "y", "y\ryes\ry"])
def test_a_yes_that_was_typed_before_the_question_is_no_answer(lab, early):
    asked = threading.Event()
    typed = threading.Event()

    def slow_reply(request):
        asked.set()
        typed.wait(PATIENCE)
        return touch("ran")

    with conversation(lab, slow_reply, "Done.") as (terminal, requests):
        terminal.type("Go.\r", after="you> ")
        assert asked.wait(PATIENCE)
        terminal.type(early)
        terminal.expect(early.replace("\r", "\r\n"))  # the echo shows that the keys have arrived
        typed.set()
        terminal.type("\r", after="why not] ")
        terminal.expect("Done.")
    assert requests[1].errors == [True]
    assert names_in(lab.workspace) == []


def test_a_paste_is_one_prompt_and_none_of_its_lines_is_an_answer(lab):
    paste = 'Traceback:\n  File "a.py", line 1\n\ny\nq\nKeyError: 1'
    with conversation(lab, touch("ran"), "Done.") as (terminal, requests):
        terminal.type(paste.replace("\n", "\r") + "\r", after="you> ")
        terminal.type("n\r", after="why not] ")
        terminal.expect("Done.")
    assert requests[0].news == paste
    assert names_in(lab.workspace) == []


def test_the_arrow_keys_edit_a_prompt(lab):
    pytest.importorskip("readline")
    with conversation(lab, "Done.") as (terminal, requests):
        terminal.type("ac\x1b[Db\r", after="you> ")
        terminal.expect("Done.")
    assert requests[0].news == "abc"


def test_ctrl_c_ends_the_turn_at_a_question_and_only_clears_a_prompt(lab):
    with conversation(lab, [touch("one"), touch("two")], "Done.") as (terminal, requests):
        terminal.type("Go.\r", after="you> ")
        terminal.ctrl_c(after="why not] ")
        terminal.type("A slip", after="you> ")
        terminal.ctrl_c(after="A slip")
        terminal.ctrl_c(after="you> ")
        terminal.type("Go on.\r", after="you> ")
        terminal.expect("Done.")
        terminal.type("q\r", after="you> ")
        assert terminal.status() == 0
    assert requests[1].errors == [True, True]
    assert requests[1].news.endswith("\nGo on.")
    assert names_in(lab.workspace) == []


def test_ctrl_c_reaches_a_command_that_ignores_it(lab):
    command = f"trap '' INT; {HOLD_LIFELINE}; {UNTIL_WATCHED}; touch started; sleep 40"
    calls = [bash("echo 3 passed"), bash(command), touch("never")]
    with lifeline(lab) as has_ended, conversation(lab, calls, "Done.") as talk:
        terminal, requests = talk
        terminal.type("Go.\r", after="you> ")
        terminal.type("y\r", after="why not] ")
        terminal.type("y\r", after="why not] ")
        assert eventually((lab.workspace / "started").exists)
        terminal.type(CTRL_C)
        terminal.type("Go on.\r", after="you> ")
        terminal.expect("Done.")
        assert has_ended()
    finished, interrupted, waiting = requests[1].results
    assert "3 passed" in finished and "Interrupted" in interrupted and waiting == "Not run."


def test_half_a_wide_character_ends_no_conversation(lab):
    half = "日".encode()[:2]
    with conversation(lab, touch("ran"), "Done.") as (terminal, requests):
        terminal.type(b"Go" + half + b" on.\r", after="you> ")
        terminal.type(b"no" + half + b"\r", after="why not] ")
        terminal.expect("Done.")
    assert requests[0].news.startswith("Go") and "bash: no" in requests[1].news


def test_the_user_sees_that_the_agent_waits_before_the_reply_comes(lab):
    seen = threading.Event()
    with conversation(lab, lambda request: seen.wait(PATIENCE) and "Done.") as (terminal, _):
        terminal.type("Go.\r", after="you> ")
        terminal.expect("Agent is waiting")
        seen.set()
        terminal.expect("Done.")


@pytest.mark.lessons(6)
def test_the_user_sees_a_wait_for_a_summary_and_for_which_child(lab):
    steps = [filling(read("a.txt")), "The summary.", explore(), report(), "Done."]
    with conversation(lab, *steps) as (terminal, _):
        terminal.type("Go.\r", after="you> ")
        for sign in ("Asking for a summary", "is waiting", "Compacted", "Explorer is waiting"):
            terminal.expect(sign)
        terminal.expect("Done.")
