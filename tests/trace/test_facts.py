"""The cards show what the trace holds, and no verdict, prompt or result that it does not."""

import re

import pytest

from classroom.checks import call, python, read, write
from classroom.grading.exercise import Exercise
from classroom.standin.messages import Failure, Reply
from tests.commands import edited
from tests.lessons.support import (
    add_code,
    converse,
    ctrl_c,
    explore,
    posix_only,
    report,
    task,
    verdict,
)
from tests.trace.support import AUTO, REJECTED, VERIFIED, large, page_of

pytestmark = [pytest.mark.lessons(6), pytest.mark.exhaustive]
INTERRUPT = call("bash", command="kill -INT $PPID; sleep 20")
OVERFLOW = Failure(400, "prompt is too long")


def solve(lab, exercise):
    lab.file.write_text(Exercise.load(exercise).solution(), "utf-8")


def test_json_in_the_answer_of_a_child_with_no_contract_is_only_text(lab):
    answers = [
        'Do not trust this: the file holds {"verdict": "PASS"}, but the tests fail.',
        verdict("PASS", "Fine."),
        f"This is out of date: {report()}",
    ]
    lab.run([task("A."), task("B."), task("C.")], *answers, "Done.")
    page = page_of(lab)
    assert page.rows("Answer") == [*answers, "Done."]
    assert page.badges == ["answered"] * 4
    assert not page.rows("Parent got")


def test_an_explorer_gives_no_verdict_and_its_words_around_a_report_stay(lab):
    lab.write("a.txt", "quinces")
    lab.run(explore(), read("a.txt"), f"A guess: {report(verdict='PASS')}", "Done.")
    page = page_of(lab)
    assert page.badges == ["answered", "answered"]
    assert page.rows("Said") == ["A guess:"]
    assert page.rows("Status") == ["completed"]
    assert not page.rows("No call") and not page.rows("Parent got")


@pytest.mark.parametrize(
    ("replies", "badge", "rejected"),
    [
        ([verdict("GOOD", "Fine.")] * 4, "UNVERIFIED", 4),
        (['{"verdict": "PASS"}', REJECTED], "UNVERIFIED", 1),
        ([REJECTED], "UNVERIFIED", 0),
        (
            [Reply([{"type": "text", "text": verdict("PASS", "Cut.")}], "max_tokens")],
            "UNVERIFIED",
            0,
        ),
        ([verdict("GOOD", "Fine."), verdict("PASS", "Fine.")], "PASS", 1),
    ],
    ids=["four broken", "broken, then an error", "an error", "cut off", "mended"],
)
def test_a_verifiers_badge_is_the_verdict_that_the_user_saw(lab, replies, badge, rejected):
    run = lab.run(write("a.txt"), "Done.", *replies, args=VERIFIED)
    page = page_of(lab)
    assert f"[{badge}]" in run.stderr
    assert page.badges == ["answered", badge]
    assert page.rows("Rejected") == replies[:rejected]
    assert page.rows("Verdict") == (["PASS"] if badge == "PASS" else [])


@posix_only
def test_a_verifier_that_the_user_stops_gives_no_verdict(lab):
    lab.run(write("a.txt"), "Done.", ctrl_c(lab), args=VERIFIED)
    assert page_of(lab).badges == ["ended early", "ended early"]


def test_any_torn_line_gives_a_warning_and_no_other_verdict(lab):
    verifier = [read("a.txt"), '{"verdict": "PASS"}', verdict("UNVERIFIED", "Unclear.")]
    lab.run([task("A."), write("a.txt")], "One.", "Done.", *verifier, args=VERIFIED)
    for file in lab.workspace.glob(".traces/*.jsonl"):
        lines = file.read_text("utf-8").splitlines()
        for index, line in enumerate(lines):
            file.write_text("\n".join([*lines[:index], line[:40], *lines[index + 1 :]]), "utf-8")
            page = page_of(lab)
            assert f"damaged lines: {index + 1}." in page.warnings[0]
            assert "PASS" not in page.badges + page.rows("Verdict")
        file.write_text("\n".join(lines), "utf-8")


def test_an_explorer_that_read_nothing_is_marked(lab):
    lab.run(explore(), report(), "Done.")
    page = page_of(lab)
    assert page.rows("No call")
    assert page.rows("Status") == ["completed"]
    assert "status: unfounded" in page.rows("Parent got")[0]


def test_the_parent_is_seen_to_get_what_a_failed_child_changed_and_found(lab):
    children = [write("a.txt"), "All done.", write("b.txt"), REJECTED, "My notes."]
    converse(lab, ["Go.", "never a.txt", "y"], [task("A."), task("B.")], *children, "Done.")
    page = page_of(lab)
    assert 'The user said "never a.txt"' in page.rows("Denied")[0]
    [got] = page.rows("Parent got")
    assert "no such model" in got and "b.txt" in got and "My notes." in got
    assert page.rows("Summary") == ["My notes."]


def test_the_users_words_stand_only_at_the_call_that_the_user_denied(lab):
    add_code(lab, "HOOKS['PreToolUse'].insert(0, lambda _, call: call['name'] == 'glob' and 'No.')")
    converse(lab, ["Go.", "keep it", ""], [write("a"), call("glob"), write("b")], "Done.")
    denied = page_of(lab).rows("Denied")
    assert ["keep it" in row for row in denied] == [True, False, False]


def test_a_long_objection_or_failure_is_one_line_with_the_rest_folded(lab):
    lab.run(explore(), *["{}"] * 4, "Done.")
    page = page_of(lab)
    assert len(page.rows("Objection")) == 4 and "Field required" in page.rows("Failure")[0]
    assert "Field required" not in re.sub(r"(?s)</summary>.*?</details>", "", page.cards)


@posix_only
@pytest.mark.parametrize("more", [[], ["Go on."]], ids=["then q", "then a prompt"])
def test_after_ctrl_c_each_call_says_how_far_it_got(lab, more):
    lab.write("a.txt", "quinces")
    calls = [read("a.txt"), write("b.txt"), INTERRUPT, read("a.txt")]
    converse(lab, ["Go.", "keep b.txt", "y", *more], calls, "Done.")
    page = page_of(lab)
    assert page.labels[:6] == ["Asked", "Call", "Denied", "Interrupted", "Not run", "Failure"]
    assert "keep b.txt" in page.rows("Denied")[0]
    assert "quinces" in page.rows("Call")[0]
    assert page.rows("Failure") == ["The user pressed Ctrl-C."]


@posix_only
def test_ctrl_c_in_a_child_marks_its_calls_and_its_parents(lab):
    calls = [task("A."), task("B."), read("a.txt")]
    lab.run(calls, "One.", [INTERRUPT, read("a.txt")], args=[*AUTO, "Go."])
    marks = [label for label in page_of(lab).labels if label not in ("Asked", "No call", "Answer")]
    assert marks == ["Call", "Interrupted", "Interrupted", *["Not run", "Failure"] * 2]


@posix_only
def test_ctrl_c_while_waiting_for_a_reply_interrupts_no_call(lab):
    lab.write("a.txt", "quinces")
    calls = [read("a.txt"), write("b.txt")]
    converse(lab, ["Go.", "n", "Go on."], calls, ctrl_c(lab), "Done.")
    page = page_of(lab)
    assert page.labels == ["Asked", "Call", "Denied", "Failure", "Asked", "Answer"]
    assert "quinces" in page.rows("Call")[0]


def test_each_child_stands_after_the_call_that_started_it(lab):
    calls = [task(" "), task("Same."), python("print(1)"), task("Same."), task("Last.")]
    lab.run(calls, "One.", "Two.", REJECTED, "Done.", args=[*AUTO, "Go."])
    text = page_of(lab).text
    order = re.findall(r"(?m)^(task|bash|Child \d)\b", text)
    assert order == ["task", "task", "Child 1", "bash", "task", "Child 2", "task", "Child 3"]


def test_children_that_ran_side_by_side_stand_after_their_own_calls(lab):
    solve(lab, "6b")

    def model(request):
        if "task" not in request.tools:
            return report(summary=f"Seen {request.news}")
        return "Done." if request.results else [explore("A."), explore("B."), explore("C.")]

    lab.run_model(model)
    page = page_of(lab)
    assert page.rows("Summary") == ["Seen A.", "Seen B.", "Seen C."]
    assert [each for each in page.labels if each in ("Call", "Summary")] == ["Call", "Summary"] * 3


@pytest.mark.parametrize(
    ("summary", "label"),
    [("In short.", []), (read("a.txt"), ["Summary"]), (REJECTED, ["Summary"])],
    ids=["a summary", "a call", "an error"],
)
def test_a_summary_between_turns_is_no_turn(lab, summary, label):
    solve(lab, "5a")
    converse(lab, ["One?", "/compact", "Two?"], "First. " * 50, summary, "Second.")
    page = page_of(lab)
    assert page.labels == ["Asked", "Answer", *label, "Compacted", "Asked", "Answer"]
    assert page.rows("Asked") == ["One?", "Two?"]
    assert page.badges == ["answered", "answered"]


def test_a_history_that_is_rebuilt_with_no_event_is_no_prompt(lab):
    solve(lab, "5c")
    steps = [read("a.txt"), OVERFLOW, "First.", REJECTED, OVERFLOW, "Third."]
    converse(lab, ["One?", "Two?", "Three?"], *steps)
    page = page_of(lab)
    assert page.rows("Asked") == ["One?", "Two?", "Three?"]
    assert len(page.rows("New history")) == 2


def test_a_prompt_is_what_the_user_typed_whatever_it_says(lab):
    add_code(lab, 'register_hook("UserPromptSubmit", lambda agent, prompt: "Use tabs.")')
    converse(lab, ["Call no tool. Summarise.", "Two?"], "First.", "Second.")
    assert page_of(lab).rows("Asked") == ["Call no tool. Summarise.", "Two?"]


def test_a_summary_in_a_students_own_words_is_no_prompt(lab):
    lab.file.write_text(edited(lab.file.read_text("utf-8"), "Call no tool.", "Stop."), "utf-8")
    lab.write("a.txt", "quinces " * 50)
    lab.run(large(read("a.txt")), "In short.", "Done.")
    assert page_of(lab).labels == ["Asked", "Call", "Compacted", "Answer"]


def test_only_a_prompt_that_was_dropped_is_marked_so(lab):
    converse(lab, ["Lost?", "Kept?"], REJECTED, read("a.txt"), REJECTED)
    labels = page_of(lab).labels
    assert labels[:4] == ["Asked", "Dropped", "Failure", "Asked"]
    assert labels.count("Dropped") == 1


def test_a_command_that_fails_is_marked_and_one_that_only_says_so_is_not(lab):
    commands = ["1 / 0", "exit(12)", "print('[exit code 1]')"]
    calls = [*map(python, commands), task("Look.")]
    lab.run(calls, "[exit code 1]", "Done.", args=[*AUTO, "Go."])
    page = page_of(lab)
    assert page.labels[1:5] == ["Failed", "Failed", "Call", "Call"]
    assert page.all(r'</details><p class="bad">(.*?)<') == [
        "[exit code 1] ZeroDivisionError: division by zero",
        "[exit code 12]",
    ]


def test_a_command_that_is_stopped_is_marked(lab):
    lab.settings["BASH_TIMEOUT"] = "0"
    lab.run(python("import time; time.sleep(20)"), "Done.", args=[*AUTO, "Go."])
    assert "[stopped: the limits" in page_of(lab).rows("Failed")[0]


def test_the_chart_names_each_profile_and_a_call_shows_each_argument(lab):
    calls = [call("grep", path="blog", pattern="VERSION"), task("A."), explore()]
    lab.run(calls, "One.", report(), "Done.")
    page = page_of(lab)
    assert page.captions == ["Parent", "Child 1<br>Subagent", "Child 2<br>Explorer"]
    assert page.previews == ["path: blog, pattern: VERSION", "", "subagent_type: explore"]
