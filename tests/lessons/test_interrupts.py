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
    users_text,
    verdict,
)

pytestmark = posix_only

INTERRUPTED = f"{UNTIL_WATCHED}; kill -INT $PPID; sleep 40"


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
    calls = [bash("echo 3 passed"), bash(command), tally("b")]
    with lifeline(lab) as has_ended:
        run = converse(lab, ["Go.", "y", "y", "Go on."], calls, "Done.")
        assert has_ended()
    finished, interrupted, waiting = run.requests[1].results
    assert finished == "[exit code 0]\n3 passed\n"
    assert "may have run" in interrupted
    assert (waiting, content(lab, "tally")) == ("Not run.", None)
    assert run.requests[1].news.endswith("Go on.")


def test_with_a_prompt_as_an_argument_the_status_says_that_it_failed(lab):
    run = lab.run(ctrl_c(lab))
    assert (run.status, run.stdout) == (1, "")
    assert "KeyboardInterrupt" in run.stderr


@pytest.mark.lessons(5)
def test_in_a_summary_the_history_stays(lab):
    lab.write("a.txt", "the finding")
    run = converse(lab, ["Go.", "Go on."], filling(read("a.txt")), ctrl_c(lab), "So.", "Done.")
    assert asks_for_summary(run.requests[1])
    assert run.requests[2].messages[:-2] == run.requests[1].messages[:-1]
    assert run.requests[2].news.startswith("1\tthe finding\nGo on.")


@pytest.mark.lessons(6)
def test_in_a_child_the_turn_ends_and_the_parent_learns_each_change_and_each_no(lab):
    calls = [read("unchanged.txt"), bash("echo $((6 * 7))"), tally("a"), bash(INTERRUPTED)]
    run = converse(lab, ["Go.", "y", "no, leave it", "y", "Go on."], task(), calls, "Done.")
    resumed = run.requests[2]
    assert "task" in resumed.tools and "unchanged.txt" not in resumed.history
    assert "42" in resumed.results[0] and INTERRUPTED in resumed.results[0]
    assert "no, leave it" in users_text(resumed) and "no, leave it" not in resumed.results[0]
    assert not any(map(asks_for_summary, run.requests))
    assert resumed.errors == [True] and resumed.news.endswith("Go on.")
    [ending] = events(traces(lab)[0], "subagent_failed")
    assert ending["terminal_reason"] == "KeyboardInterrupt"


@pytest.mark.lessons(6)
def test_in_a_verifier_the_answer_stays_in_the_history(lab):
    steps = [tally("a"), "Counted.", ctrl_c(lab), "Done."]
    run = converse(lab, ["Go.", "y", "Go on."], *steps, flags=[VERIFY])
    assert "Counted." in run.requests[3].history
    assert run.requests[3].news == "Go on."


@pytest.mark.lessons(6)
def test_a_command_that_was_interrupted_is_still_verified(lab):
    steps = [bash(INTERRUPTED), "Done.", verdict("PASS")]
    run = converse(lab, ["Go.", "y", "Go on."], *steps, flags=[VERIFY])
    assert INTERRUPTED in run.requests[2].news and "[PASS]" in run.stderr


def test_a_second_ctrl_c_does_not_save_a_command_that_will_not_stop(lab):
    again = "trap 'kill -INT $PPID' TERM"
    command = f"{again}; {HOLD_LIFELINE}; {UNTIL_WATCHED}; kill -INT $PPID; "
    command += "for n in {1..40}; do sleep 1 & wait; done"
    with lifeline(lab) as has_ended:
        run = converse(lab, ["Go.", "y", "Go on."], bash(command), "Done.")
        assert has_ended()
    assert run.stdout == "Done.\n"


def test_a_no_that_came_before_it_still_reaches_the_model_once(lab):
    lines = ["Go.", "no, use make clean", "y", "Go on."]
    run = converse(lab, lines, [tally("a"), bash(INTERRUPTED), tally("b")], tally("c"), "Done.")
    assert "no, use make clean" in users_text(run.requests[1])
    assert run.requests[2].history.count("make clean") == 1
