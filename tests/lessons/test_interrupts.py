"""Ctrl-C ends the turn, and leaves a history with which the conversation can go on."""

import pytest

from classroom.checks import content, read, tally
from tests.lessons.support import (
    HOLD_LIFELINE,
    UNTIL_WATCHED,
    VERIFY,
    asks_for_summary,
    bash,
    converse,
    ctrl_c,
    events,
    filling,
    lifeline,
    posix_only,
    task,
    traces,
)

pytestmark = [posix_only, pytest.mark.lessons(3)]


def test_before_the_first_reply_the_prompt_is_dropped(lab):
    run = converse(lab, ["Wrong prompt.", "Right prompt."], ctrl_c(lab), "Done.")
    assert run.requests[1].messages == [{"role": "user", "content": "Right prompt."}]
    assert run.stdout == "Done.\n"


def test_before_a_later_reply_the_results_are_kept(lab):
    run = converse(lab, ["Go.", "y", "Go on."], bash("echo found"), ctrl_c(lab), "Done.")
    assert run.requests[2].messages[:-1] == run.requests[1].messages
    assert run.stdout == "Done.\n"


def test_in_a_command_it_is_stopped_and_every_call_gets_a_result(lab):
    command = f"{HOLD_LIFELINE}; {UNTIL_WATCHED}; sleep 40 & kill -INT $PPID; wait"
    calls = [tally("a"), bash(command), tally("b")]
    with lifeline(lab) as has_ended:
        run = converse(lab, ["Go.", "Go on."], calls, "Done.", flags=["--mode", "auto"])
        assert has_ended()
    assert content(lab, "tally") == "a"
    assert len(run.requests[1].results) == 3
    assert "may have run" in run.requests[1].results[1]
    assert run.requests[1].news.endswith("Go on.")


def test_with_a_prompt_as_an_argument_the_status_says_that_it_failed(lab):
    run = lab.run(ctrl_c(lab))
    assert (run.status, run.stdout) == (1, "")
    assert "KeyboardInterrupt" in run.stderr


@pytest.mark.lessons(5)
def test_in_a_summary_the_history_stays(lab):
    lab.write("a.txt", "the finding")
    run = converse(lab, ["Go.", "Go on."], filling(read("a.txt")), ctrl_c(lab), "Done.")
    assert asks_for_summary(run.requests[1])
    assert run.requests[2].messages[:-1] == run.requests[1].messages[:-1]
    assert run.requests[2].news == "1\tthe finding\nGo on."


@pytest.mark.lessons(6)
def test_in_a_child_the_turn_of_the_parent_ends_too(lab):
    run = converse(lab, ["Go.", "y", "Go on."], task(), tally("a"), ctrl_c(lab), "Done.")
    resumed = run.requests[3]
    assert "task" in resumed.tools and "tally" not in resumed.history
    assert resumed.errors == [True] and resumed.news.endswith("Go on.")
    [ending] = events(traces(lab)[0], "subagent_failed")
    assert ending["terminal_reason"] == "KeyboardInterrupt"


@pytest.mark.lessons(6)
def test_in_a_verifier_the_answer_stays_in_the_history(lab):
    steps = [tally("a"), "Counted.", ctrl_c(lab), "Done."]
    run = converse(lab, ["Go.", "y", "Go on."], *steps, flags=[VERIFY])
    assert "Counted." in run.requests[3].history
    assert run.requests[3].news == "Go on."
