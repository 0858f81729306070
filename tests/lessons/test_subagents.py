"""A child is the same loop, on a fresh list."""

import pytest

from classroom.checks import call, content, expect_tool, read, write
from classroom.harness import YES
from classroom.standin.messages import Failure, Reply
from tests.lessons.support import (
    OVERLOADED,
    add_code,
    asks_for_summary,
    bash,
    cut_off,
    explore,
    filling,
    names_in,
    posix_only,
    report,
    task,
    users_text,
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
    assert ("I denied" in users_text(run.requests[3])) == (mode == "ask")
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
    child = [write("a.py", "("), Failure(400), "Notes."]
    run = lab.run(task(), *child, "Done.", write("a.py", "pass"), "Fixed.", stdin=YES)
    assert "a.py does not compile" in run.requests[5].news
    assert content(lab, "a.py") == "pass"


def test_a_child_gets_30_requests(lab):
    looks = [read("a.txt")] * 29
    second = [*looks, read("a.txt"), "So far."]
    run = lab.run([task(), task()], *looks, "Just in time.", *second, "Done.")
    stopped = "Error: Subagent stopped after 30 turns without a final answer."
    assert run.requests[-1].results == ["Just in time.", f"{stopped}\nIts notes: So far."]
    assert len(run.requests) == 63 and asks_for_summary(run.requests[61])
    assert "your last reply" in run.requests[61].news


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


@pytest.mark.parametrize("ending", [["Fine."], [Failure(400), "Notes."]], ids=["answer", "failure"])
def test_a_no_to_a_child_reaches_its_parent_and_no_other_child_and_outlives_a_summary(lab, ending):
    lab.write("a.txt", "a long finding " * 30)
    children = [write("docs/a.md"), *ending, read("a.txt"), "Nothing."]
    later = [filling(read("a.txt")), "So.", "Done."]
    run = lab.run([task(), task("Another.")], *children, *later, stdin="leave docs/ alone\n")
    *_, other_child, parent, _, compacted = run.requests
    assert "leave docs/ alone" in users_text(run.requests[2])
    assert "leave docs/ alone" not in other_child.history
    assert "leave docs/ alone" in users_text(parent)
    assert parent.history.count("leave docs/ alone") == 1
    assert compacted.news.partition("So.")[2].count("leave docs/ alone") == 1


def test_a_no_to_the_parent_does_not_reach_its_next_child(lab):
    run = lab.run([write("a"), task()], read("a"), "Fine.", "Done.", stdin="not that file\n")
    assert "not that file" not in run.requests[2].history
    assert "not that file" in users_text(run.requests[3])


def test_a_child_whose_server_is_down_still_leaves_its_earlier_summary(lab):
    child = [filling(read("a.txt")), "Found two bugs.", *OVERLOADED, *OVERLOADED]
    [result] = lab.run(task(), *child, "Done.").requests[-1].results
    assert "Overloaded" in result and "Found two bugs." in result


def test_the_parent_is_told_that_the_user_does_not_see_a_childs_answer(lab):
    [request] = lab.run("Hello.").requests
    assert "The user does not see it" in request.body["tools"][-1]["description"]


@pytest.mark.parametrize(
    "ending",
    [[Failure(400)], [cut_off("Half")], [read("a.txt")] * 29],
    ids=["error", "cut", "limit"],
)
def test_the_parent_learns_what_a_child_changed_before_it_failed(lab, ending):
    lab.write("a.txt", "long reading")
    calls = [read("a.txt"), write("b.txt", "long text " * 500), bash("echo $((6 * 7))")]
    run = lab.run(task(), calls, *ending, "My notes.", "Done.", stdin=YES)
    [result] = run.requests[-1].results
    assert "Wrote b.txt" in result and "6 * 7" in result and result.endswith("My notes.")
    assert "long reading" not in result and len(result) < 5500
