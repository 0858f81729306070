"""A child is the same loop, on a fresh list."""

import pytest

from classroom.checks import call, content, expect_tool, read, write
from classroom.harness import YES
from classroom.standin.messages import Failure, Reply
from tests.lessons.support import (
    add_code,
    bash,
    cut_off,
    explore,
    filling,
    names_in,
    posix_only,
    report,
    task,
)

pytestmark = pytest.mark.lessons(6)


def test_a_child_gets_only_its_prompt_and_gives_back_only_its_final_text(lab):
    lab.write("a.txt", "long reading")
    child = [["A note.", read("a.txt")], "The finding."]
    run = lab.run(task("Read a.txt."), *child, "Done.", args=["A private prompt."])
    first, fresh, informed, last = run.requests
    expect_tool(first, "task", "prompt")
    assert fresh.messages == [{"role": "user", "content": "Read a.txt."}]
    assert informed.results == ["1\tlong reading"]
    assert last.results == ["The finding."]
    assert "long reading" not in last.history and "A note." not in last.history
    assert run.stdout == "Done.\n"


def test_a_second_child_knows_nothing_of_the_first(lab):
    calls = [task("One."), task("Two.", description="A title")]
    run = lab.run(calls, read("a.txt"), "First.", "Second.", "Done.")
    assert run.requests[3].messages == [{"role": "user", "content": "A title\n\nTwo."}]
    assert run.requests[4].results == ["First.", "Second."]


def test_a_child_has_every_tool_but_task(lab):
    run = lab.run(task(), task("Go deeper."), "I could not.", "Done.")
    assert [*run.requests[1].tools, "task"] == run.requests[0].tools
    assert run.requests[2].errors == [True]


def test_a_child_is_told_its_limit_and_that_only_its_last_text_returns(lab):
    run = lab.run([task(), explore()], "Found.", report(), "Done.")
    parent, general, explorer, _ = (request.system for request in run.requests)
    assert "30 replies" in general and "Only your final text" in general
    assert "12 replies" in explorer and "Answer with one JSON object" in explorer
    assert "replies" not in parent
    assert str(lab.workspace) in general


def test_the_screen_marks_what_the_child_does(lab):
    run = lab.run(task(), read("a.txt"), "Found.", call("glob", pattern="*"), "Done.")
    marks = [
        "> task",
        "[Subagent started]",
        "[sub] read_file",
        "[Subagent done] completed",
        "> glob",
    ]
    places = [run.stderr.index(mark) for mark in marks]
    assert places == sorted(places)


@posix_only
def test_a_child_shares_the_process_and_the_workspace(lab):
    child = [[write("a.txt"), bash("echo $PPID")], "Written."]
    run = lab.run(task(), *child, read("a.txt"), "Done.", stdin=YES)
    assert run.requests[2].results[1] == f"[exit code 0]\n{lab.pid}\n"
    assert run.requests[4].results == ["1\tnew"]


@pytest.mark.parametrize(
    ("mode", "questions", "files"),
    [("ask", 2, ["b"]), ("auto", 0, ["a", "b"]), ("read-only", 0, [])],
)
def test_a_child_has_the_permissions_of_its_parent(lab, mode, questions, files):
    steps = [task(), [write("a"), write("b")], "Tried.", "Done."]
    run = lab.run(*steps, args=["--mode", mode, "Go."], stdin="n\ny\n")
    assert run.requests[3].news.startswith("Tried.")
    assert ("denied by the user" in run.requests[3].news) == (mode == "ask")
    assert run.stderr.count("[y/N") == questions
    assert names_in(lab.workspace) == files


def test_the_hooks_apply_to_a_child(lab):
    add_code(lab, "register_hook('PreToolUse', lambda _, call: call['name'] == 'glob' and 'No.')")
    child = [[call("glob", pattern="*"), write("a.py", "(")], "Done?", write("a.py"), "Fixed."]
    run = lab.run(task(), *child, "Done.", stdin=YES)
    assert run.requests[2].results[0] == "Error: No."
    assert "a.py does not compile" in run.requests[3].news
    assert run.requests[5].results == ["Fixed."]


def test_the_parent_answers_for_a_broken_file_that_a_failed_child_left(lab):
    child = [write("a.py", "("), Failure(400)]
    run = lab.run(task(), *child, "Done.", write("a.py", "pass"), "Fixed.", stdin=YES)
    assert "a.py does not compile" in run.requests[4].news
    assert content(lab, "a.py") == "pass"


def test_a_child_gets_30_requests(lab):
    looks = [read("a.txt")] * 29
    run = lab.run([task(), task()], *looks, "Just in time.", *looks, read("a.txt"), "Done.")
    stopped = "Error: Subagent stopped after 30 turns without a final answer."
    assert run.requests[-1].results == ["Just in time.", stopped]
    assert len(run.requests) == 62


def test_a_silent_child_gives_no_summary(lab):
    second = [["Not final.", read("a.txt")], " "]
    run = lab.run([task(), task()], Reply([]), *second, "Done.")
    assert run.requests[-1].results == ["(no summary)"] * 2


def test_a_child_that_fails_is_an_error_for_the_parent(lab):
    run = lab.run([task(), task()], Failure(400, "no luck"), cut_off("Half"), "Done.")
    assert run.requests[-1].errors == [True, True]
    assert "no luck" in run.requests[-1].results[0]
    assert run.stderr.count("[Subagent done] failed") == 2


def test_a_bad_task_starts_no_child(lab):
    run = lab.run([task(" "), task(subagent_type="verification"), task(model="huge")], "Done.")
    assert run.requests[1].errors == [True] * 3
    assert "[Subagent started]" not in run.stderr


def test_a_child_compacts_its_own_history_and_not_that_of_its_parent(lab):
    child = [filling(read("a.txt")), "The summary.", "Found."]
    run = lab.run(task("The job."), *child, "Done.", args=["A private prompt."])
    [message] = run.requests[3].messages
    assert "The summary." in message["content"] and message["content"].endswith("The job.")
    assert "A private prompt." not in message["content"]
    assert run.requests[4].messages[0]["content"] == "A private prompt."
    assert run.requests[4].news == "Found."


@pytest.mark.parametrize("ending", ["All is well.", Failure(400)], ids=["answer", "failure"])
def test_a_no_to_a_child_reaches_its_parent_and_outlives_a_summary(lab, ending):
    lab.write("a.txt", "a long finding " * 30)
    child = [write("docs/a.md"), ending]
    later = [[task("Another."), read("a.txt")], "Nothing.", filling(read("a.txt")), "So.", "Done."]
    run = lab.run(task(), *child, *later, stdin="no, leave docs/ alone\n")
    assert "no, leave docs/ alone" in run.requests[3].news
    assert "docs/a.md" in run.requests[3].news
    assert run.requests[5].results[0] == "Nothing."
    [message] = run.requests[-1].messages
    assert "no, leave docs/ alone" in message["content"].partition("So.")[2]


@pytest.mark.parametrize(
    "ending",
    [[Failure(400)], [cut_off("Half")], [read("a.txt")] * 29],
    ids=["error", "cut", "limit"],
)
def test_the_parent_learns_what_a_child_changed_before_it_failed(lab, ending):
    lab.write("a.txt", "long reading")
    calls = [read("a.txt"), write("b.txt", "long text " * 500), bash("echo $((6 * 7))")]
    run = lab.run(task(), calls, *ending, "Done.", stdin=YES)
    [result] = run.requests[-1].results
    assert "Wrote b.txt" in result and "6 * 7" in result
    assert "long reading" not in result and len(result) < 2000
