"""The four hook events, and the check of Python's syntax."""

import pytest

from classroom.exchange import Failure, call
from classroom.scratch import MADE_UP_KEY
from tests.helpers.support import read, touch, write

pytestmark = pytest.mark.lessons(4)


def crash(*arguments):
    raise RuntimeError("hook bug")


def test_each_event_has_its_effect(lab):
    with lab.imported([touch("never"), write("a")], "Early.", "Late.") as (lesson, requests):
        hook = lesson.register_hook
        hook("UserPromptSubmit", lambda agent, prompt: f"Added to {prompt}")
        hook("PreToolUse", lambda agent, call: "no shell" if call["name"] == "bash" else None)
        hook("PostToolUse", lambda agent, call, result: result["content"].upper())
        hook("PostToolUse", lambda agent, call, result: result["content"] + MADE_UP_KEY)
        hook("Stop", lambda agent, answer: "Too early." if answer == "Early." else None)
        assert lesson.ask()
        with pytest.raises(ValueError, match="PreToolUse"):
            hook("BeforeTool", crash)
    assert requests[0].news == "Go.\nAdded to Go."
    assert requests[1].results == ["Error: no shell", "WROTE A.[key hidden]"]
    assert "Early.\n[Sent back] Too early." in lab.screen()
    assert requests[2].news == "Too early." and not lab.has("never")


@pytest.mark.parametrize("hook", [crash, lambda *arguments: True], ids=["raises", "not text"])
@pytest.mark.parametrize("event", ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"])
def test_a_broken_hook_is_shown_and_a_guard_fails_closed(lab, event, hook):
    with lab.imported(write("a"), "Done.") as (lesson, requests):
        lesson.register_hook(event, hook)
        assert lesson.ask()
    assert f"The {event} hook" in lab.screen() and lab.has("a") == (event != "PreToolUse")
    assert ("Wrote" in requests[1].news) == ("ToolUse" not in event)


def test_the_fourth_answer_stands_and_the_count_starts_again(lab):
    with lab.imported(*[f"Answer {n}." for n in range(1, 9)]) as (lesson, requests):
        lesson.register_hook("Stop", lambda agent, answer: f"Not {answer}")
        assert lesson.ask() and len(requests) == 4
        assert lesson.ask() and len(requests) == 8
    assert "unverified] Not Answer 4." in lab.screen()
    assert lab.screen().endswith("\nAnswer 4.\nAnswer 8.\n")


def test_python_that_does_not_compile_goes_back(lab):
    fix = call("edit_file", path="a.py", old_text="(", new_text="1")
    run = lab.turn(write("a.py", "x = ("), "Done.", fix, "Fixed.")
    assert "a.py does not compile" in run.requests[2].news and run.stdout == "Fixed.\n"


def test_only_python_written_in_this_turn_is_checked(lab):
    lab.write("old.py", "(")
    failed_edit = call("edit_file", path="old.py", old_text="absent", new_text="")
    calls = [read("old.py"), failed_edit, write("a.txt", "("), write("b.py", "\ufeffx = 1")]
    assert len(lab.turn(calls, "Done.").requests) == 2
    run = lab.talk("One.\nTwo.\n", write("c.py", "("), Failure(401), "Fine.")
    assert run.stdout == "Fine.\n"
