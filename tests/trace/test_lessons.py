"""The cards say what happened in a run of the real lessons."""

import pytest

from classroom.checks import call, read, write
from classroom.standin.messages import Reply
from classroom.standin.usage import input_size
from tests.trace.support import AUTO, REJECTED, exploration, large, page_of, task, verdict

pytestmark = [pytest.mark.lessons(6), pytest.mark.usefixtures("version")]


@pytest.mark.lessons(4)
def test_each_prompt_has_a_card_with_its_calls_and_errors(lab):
    lab.write("a.txt", "quinces")
    calls = [read("a.txt"), read("b.txt"), write("c.txt")]
    run = lab.run(calls, "First.", "Second.", args=[], stdin="One?\nnot now\nTwo?\n")
    page = page_of(lab)
    assert page.labels == ["Asked", "Call", "Failed", "Denied", "Answer", "Asked", "Answer"]
    assert page.rows("Asked") == ["One?", "Two?"]
    assert "quinces" in page.rows("Call")[0]
    assert page.all(r'</details><p class="bad">(.*?)<') == run.requests[1].results[1:]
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
def test_a_compaction_has_the_figures_of_the_bars(lab):
    lab.write("a.txt", "quinces " * 50)
    lab.run(large(read("a.txt")), large("I read it.", 120_500), large("Done.", 700))
    page = page_of(lab)
    assert page.labels == ["Asked", "Call", "Compacted", "Answer"]
    assert page.bars == ["120,000", "120,500", "700"]
    assert page.rows("Compacted")[0].startswith("from 120,500 to 700 tokens I read it.")


@pytest.mark.lessons(5)
@pytest.mark.parametrize("summary", [Reply([]), read("b.txt")], ids=["empty", "a call"])
@pytest.mark.parametrize(("last", "label"), [("Done.", "Answer"), (REJECTED, "Failure")])
def test_a_summary_that_is_not_used_is_no_compaction(lab, summary, last, label):
    lab.write("a.txt", "quinces " * 50)
    lab.run(large(read("a.txt")), summary, last)
    assert page_of(lab).labels == ["Asked", "Call", "Summary", label]


def test_an_explorer_compacts_with_no_request_and_reports_in_rows(lab):
    lab.write("a.txt", "quinces " * 50)
    child = [large(read("a.txt"), 70_000), f"```json\n{exploration()}\n```"]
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
    assert not page.warnings
