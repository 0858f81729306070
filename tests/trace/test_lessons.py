"""The cards say what happened in a run of the real lessons."""

import os
import signal

import pytest

from classroom.checks import call, read, write
from classroom.standin.messages import Reply
from classroom.standin.usage import input_size
from tests.lessons.support import add_code, converse, posix_only, report, task, verdict
from tests.trace.support import AUTO, REJECTED, large, page_of

pytestmark = pytest.mark.lessons(6)


@pytest.mark.lessons(4)
def test_each_prompt_has_a_card_with_its_calls_and_errors(lab):
    lab.write("a.txt", "quinces")
    calls = [read("a.txt"), read("b.txt"), write("c.txt")]
    run = lab.run(calls, "First.", "Second.", args=[], stdin="One?\nnot now\nTwo?\n")
    page = page_of(lab)
    assert page.labels == ["Asked", "Call", "Failed", "Denied", "Answer", "Asked", "Answer"]
    assert page.rows("Asked") == ["One?", "Two?"]
    assert "quinces" in page.rows("Call")[0]
    assert page.all(r'</details><p class="bad">(.*?)<') == [
        run.requests[1].results[1],
        'The user said "not now"',
    ]
    assert page.bars == [f"{input_size(request.usage):,}" for request in run.requests]


@pytest.mark.lessons(4)
def test_an_objection_is_no_prompt_and_the_fourth_ends_the_turn(lab):
    replies = [write("a.py", "x = {"), *["Done."] * 4, REJECTED, "Hello."]
    lab.run(*replies, args=AUTO, stdin="Write.\nLost?\nHi.\n")
    page = page_of(lab)
    assert page.badges == ["not fixed", "ended early", "answered"]
    assert len(page.rows("Objection")) == 4
    assert page.rows("Asked") == ["Write.", "Lost?", "Hi."]
    assert "no such model" in page.rows("Failure")[0]


@pytest.mark.lessons(4)
def test_a_failure_stays_with_its_turn_and_a_cut_off_call_never_ran(lab):
    denied = [write("a.txt"), REJECTED]
    half = Reply([call("bash", command="rm")], stop_reason="max_tokens")
    lab.run(half, *denied, args=[], stdin="Same.\nSame.\nnever\n")
    page = page_of(lab)
    assert page.labels == ["Asked", "Not run", "Dropped", "Failure", "Asked", "Denied", "Failure"]
    assert page.rows("Asked") == ["Same.", "Same."]
    assert "never" in page.rows("Denied")[0]


@pytest.mark.lessons(5)
def test_a_compaction_has_the_size_that_the_terminal_gave(lab):
    lab.write("a.txt", "quinces " * 50)
    run = lab.run(large(read("a.txt")), large("I read it.", 120_500), large("Done.", 700))
    page = page_of(lab)
    assert page.labels == ["Asked", "Call", "Compacted", "Answer"]
    assert page.bars == ["120,000", "120,500", "700"]
    assert page.rows("Compacted")[0].startswith("from 120,501 to 700 tokens I read it.")
    assert "from 120,501 tokens" in run.stderr


@pytest.mark.lessons(5)
@pytest.mark.parametrize("summary", [Reply([]), read("b.txt")], ids=["empty", "a call"])
@pytest.mark.parametrize(("last", "label"), [("Done.", "Answer"), (REJECTED, "Failure")])
def test_a_summary_that_did_not_come_is_marked(lab, summary, last, label):
    lab.write("a.txt", "quinces " * 50)
    lab.run(large(read("a.txt")), summary, last)
    assert page_of(lab).labels == ["Asked", "Call", "Summary", "Compacted", label]


def test_an_explorer_compacts_and_reports_in_rows(lab):
    lab.write("a.txt", "quinces " * 50)
    child = [large(read("a.txt"), 70_000), "So far.", f"```json\n{report()}\n```"]
    lab.run(task("Look.", subagent_type="explore"), *child, "Done.")
    child_rows = ["Asked", "Call", "Compacted", "Status", "Summary", "Findings", "Evidence"]
    assert page_of(lab).labels == ["Asked", "Call", *child_rows, "Answer"]


def test_a_verifier_shows_its_verdict_and_its_reasons(lab):
    first = ["Done.", verdict("FAIL", "It is empty.")]
    second = ["Now done.", verdict("PASS", "It is there.")]
    lab.run(write("a.txt"), *first, *second, args=[*AUTO, "--enable-verification-agent", "Go."])
    page = page_of(lab)
    assert page.badges == ["answered", "FAIL", "PASS"]
    assert page.rows("Reasons") == ["It is empty.", "It is there."]
    assert not [words for words in page.all("<summary>(.*?)</summary>") if "{" in words]


def test_a_child_whose_first_request_fails_has_a_card_and_no_warning(lab):
    lab.run(task("Look."), REJECTED, "It failed.")
    page = page_of(lab)
    assert page.badges == ["answered", "ended early"]
    assert "no such model" in page.rows("Failure")[0]
    assert page.rows("Asked") == ["Go.", "Look."]
    assert not page.warnings


PLAIN_TASK = '''@beta_tool
def task(prompt: str) -> str:
    """Start a child."""
    return agent_loop([{"role": "user", "content": prompt}], Agent("Mine", SYSTEM, SUB_TOOLS))
SUB_TOOLS = dict(TOOLS)
TOOLS["task"] = task
READ_ONLY_TOOLS.add("task")
'''


@pytest.mark.lessons(4, 5)
def test_a_students_own_child_stands_under_the_call_that_started_it(lab):
    add_code(lab, PLAIN_TASK)
    lab.run(task("Of an earlier run."), "Old.", "Done.")
    children = [[read("a.txt"), write("b.txt")], "One.", read("a.txt"), REJECTED]
    run = converse(lab, ["Go.", "not b"], [task("Same."), task("Same.")], *children, "Done.")
    page = page_of(lab)
    first = ["Call", "Asked", "Failed", "Denied", "Answer"]
    second = ["Failed", "Asked", "Failed", "Failure", "Parent got"]
    assert page.labels == ["Asked", *first, *second, "Answer"]
    assert page.badges == ["answered", "answered", "ended early"]
    assert "not b" in page.rows("Denied")[0] and not page.warnings
    assert len(page.bars) == len(run.requests) - 1  # the rejected one has no size


@posix_only
@pytest.mark.lessons(5, 5)
@pytest.mark.parametrize("how, badge", [("SIGINT", "ended early"), ("SIGKILL", "no end recorded")])
def test_if_a_students_child_is_stopped_the_page_is_still_its_parents(lab, how, badge):
    add_code(lab, PLAIN_TASK)
    stop = lambda request: os.kill(lab.pid, getattr(signal, how)) or "Too late."  # noqa: E731
    lab.run(task("Look."), read("a.txt"), stop)
    page = page_of(lab)
    assert page.rows("Asked") == ["Go.", "Look."] and page.badges == [badge] * 2


@posix_only
def test_a_child_that_still_waits_for_its_first_reply_is_no_missing_file(lab):
    lab.run(task("Look."), lambda request: os.kill(lab.pid, signal.SIGKILL) or "Too late.")
    page = page_of(lab)
    assert page.rows("Asked") == ["Go.", "Look."] and not page.warnings


@pytest.mark.lessons(5, 5)
def test_a_students_child_has_answered_even_if_their_tool_then_fails(lab):
    add_code(lab, PLAIN_TASK.replace("return agent_loop(", "return 1 + agent_loop("))
    lab.run(task("Look."), "Seen.", "Done.")
    page = page_of(lab)
    assert page.badges == ["answered", "answered"] and page.rows("Failed")
