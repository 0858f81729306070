"""Stored, damaged and unusual traces, and where the page is written."""

import json
import os
import shutil

import pytest

from classroom import Refusal
from classroom.checks import call
from classroom.standin.usage import input_size
from classroom.trace.page import view
from classroom.trace.shape import text_of
from tests.trace.support import (
    STORED,
    TESTS,
    Page,
    events_of,
    long_trace,
    step,
    user,
    write_trace,
)

WITH_A_CHILD = TESTS / "release" / "6b73d51" / "trace-6"
BADGES = {
    "trace-6-part-2": ["answered", "answered", "FAIL", "PASS"],
    "trace-ctrl-c": ["ended early", "answered"],
}


def hello(file, prompt="Hi."):
    return write_trace(file, [step(0, [user(prompt)], "Hello.")])


@pytest.mark.parametrize("folder", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_trace_opens_whole(folder, tmp_path):
    page = Page(folder, tmp_path)
    events = events_of(folder)
    for event in events:
        texts = [event.get("text", ""), event.get("name", ""), text_of(event.get("content"))]
        for text in [*texts, *event.get("input", {}).values()]:
            assert text.replace("KeyboardInterrupt: ", "pressed Ctrl-C") in page.text
        said = text_of(event.get("reply", {}).get("content"))
        assert (json.loads(said).get("evidence")[0] if said[:1] == "{" else said) in page.text
    assert len(page.bars) == sum(event["event"] in ("reply", "step") for event in events)
    assert page.badges == BADGES.get(folder.name, ["answered"] * len(list(folder.glob("*.jsonl"))))
    assert not page.warnings


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_formats_show_what_went_wrong(version, tmp_path):
    def reply(content, summary=False):
        request = {"kept": 0, "messages": [], "settings": None, "summary": summary}
        events = [{"event": "reply", "content": content, "stop_reason": "end_turn"}]
        return events if version == 1 else [{"event": "request"} | request, *events]

    events = [
        {"event": "prompt", "text": "Go."},
        *reply("In short.", summary=True),
        {"event": "compaction", "text": "In short.", "before": 2591, "after": 1715},
        *reply("Done."),
        {"event": "hook_failed", "hook": "Stop", "text": "It crashed."},
        {"event": "objection", "text": "Not yet."},
        *reply([{"type": "tool_use", "id": "1"}]),
        {"event": "tool_call", "id": "1", "name": "bash", "input": {"command": "sudo ls"}},
        {"event": "denial", "id": "1", "reason": "No."},
        {"event": "tool_result", "id": "1", "text": "Error: No.\nMore.", "is_error": True},
        {"event": "turn_ended", "terminal_reason": "api_error", "error": "Overloaded."},
    ]
    page = Page(write_trace(tmp_path / "a.jsonl", events, version), tmp_path)
    expected = ["Asked", "Compacted", "Answer", "Hook error", "Objection", "Denied", "Failure"]
    assert page.labels == expected
    assert page.all(r'<p class="bad">(.*?)<') == ["Error: No. …"]
    assert "2,591" not in page.html  # that figure is an estimate


def test_any_torn_line_gives_a_page_with_a_warning(tmp_path):
    stored = WITH_A_CHILD / "child-f3461af494aa.jsonl"
    for trace in (stored, long_trace(tmp_path / "long.jsonl", 4)):
        lines = trace.read_text("utf-8").splitlines()
        for index, line in enumerate(lines):
            torn = tmp_path / "torn.jsonl"
            torn.write_text("\n".join([*lines[:index], line[:40], *lines[index + 1 :]]), "utf-8")
            page = Page(torn, tmp_path)
            assert f"damaged lines: {index + 1}." in page.warnings[0]
            assert "Call" in page.labels


def test_a_missing_child_gives_a_page_with_a_warning(tmp_path):
    shutil.copy(WITH_A_CHILD / "7ea04e70eaf6.jsonl", tmp_path)
    page = Page(tmp_path, tmp_path)
    assert "child-f3461af494aa.jsonl is missing" in page.warnings[0]
    assert page.badges == ["answered", "no end recorded"]


@pytest.mark.parametrize("child", ["../outside", "a"])
def test_a_child_cannot_be_outside_the_folder_or_its_own_parent(child, tmp_path):
    hello(tmp_path / "outside.jsonl", "Private.")
    (tmp_path / "in").mkdir()
    started = {"event": "subagent_completed", "child_session_id": child}
    page = Page(write_trace(tmp_path / "in" / "a.jsonl", [started]), tmp_path)
    assert "Private." not in page.html
    assert len(page.warnings) == 1


def test_a_server_may_send_null_and_leave_out_usage(tmp_path):
    first = step(0, [user("One?")], None, usage=None)
    usage = {"input_tokens": 5, "cache_read_input_tokens": 7, "cache_creation_input_tokens": None}
    second = step(1, [user("Two? \ud83d")], "Yes.", usage=usage)
    page = Page(write_trace(tmp_path / "a.jsonl", [first, second], 3), tmp_path)
    assert page.bars == ["?", "12"]
    assert page.rows("Answer") == ["The reply was empty.", "Yes."]


@pytest.mark.parametrize("version", [3, 4])
def test_a_server_may_use_an_id_again(version, tmp_path):
    calls = Page(long_trace(tmp_path / "a.jsonl", 3, version), tmp_path).rows("Call")
    assert [call.split()[-1] for call in calls[:2]] == ["000", "001"]


def test_two_calls_of_one_reply_may_have_the_same_id(tmp_path):
    calls = [call("read_file", path=name) | {"id": "same"} for name in "ab"]
    results = [{"event": "result", "id": "same", "text": text} for text in ("pear", "plum")]
    trace = write_trace(tmp_path / "a.jsonl", [step(0, [user("Go.")], calls), *results])
    assert [row.split()[-1] for row in Page(trace, tmp_path).rows("Call")] == ["pear", "plum"]


def test_a_stored_denial_of_a_childs_call_shows_the_users_words(tmp_path):
    page = Page(TESTS / "release" / "304f5b5" / "trace-child-denied", tmp_path)
    assert "no, use make clean" in page.all(r'</details><p class="bad">(.*?)<')[0]
    assert "no, use make clean" in page.rows("Parent got")[0]


@pytest.mark.parametrize(
    "asked, words", [(True, "from 9 to 9 tokens"), (False, "before and after")]
)
def test_an_older_compaction_has_a_size_only_if_a_request_measured_it(asked, words, tmp_path):
    summary = [{"event": "summary_requested"}, step(1, [user("Sum up.")], "So.")] if asked else []
    events = [step(0, [user("Go.")], "Well."), *summary, {"event": "compaction", "text": "So."}]
    trace = write_trace(tmp_path / "a.jsonl", [*events, step(0, [user("So.")], "Done.")])
    assert Page(trace, tmp_path).rows("Compacted")[0].startswith(words)


def test_the_page_grows_in_proportion_to_the_trace(tmp_path):
    short = view(long_trace(tmp_path / "short.jsonl", 30))
    long = view(long_trace(tmp_path / "long.jsonl", 300))
    assert long.stat().st_size <= 10 * short.stat().st_size


def test_a_folder_stands_for_its_newest_main_trace(tmp_path):
    child = hello(tmp_path / "child-1.jsonl")
    assert view(tmp_path) == child.with_suffix(".html")  # no parent links to it
    for age, name in enumerate(["b", "c", "a"], 1):
        os.utime(hello(tmp_path / f"{name}.jsonl"), (0, 1_000_000_000 - 10 * age))
    assert view(tmp_path) == tmp_path / "b.html"
    assert view(tmp_path) == tmp_path / "b.html"  # a page may replace a page


@pytest.mark.parametrize(
    ("trace", "to", "cause"),
    [
        ("gone.jsonl", None, "There is no"),
        ("empty", None, "holds no trace"),
        ("notes.jsonl", None, "holds no trace events"),
        ("future.jsonl", None, "format 5"),
        ("a.jsonl", "a.jsonl", "does not end in .html"),
        ("a.jsonl", "trace.html", "would be lost"),
        ("trace.html", None, "would be lost"),
        ("a.jsonl", "index.html", "would be lost"),
        ("index.jsonl", None, "would be lost"),
        ("a.jsonl", "binary.html", "would be lost"),
        ("wide.jsonl", None, "saved as UTF-8"),
        ("a.jsonl", "gone/a.html", "Cannot write"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_no_file(trace, to, cause, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.jsonl").write_text('{"note": 1}\n[]\n', "utf-8")
    write_trace(tmp_path / "future.jsonl", [{"event": "step"}], version=5)
    hello(tmp_path / "a.jsonl")
    hello(tmp_path / "trace.html")
    (tmp_path / "wide.jsonl").write_text(hello(tmp_path / "index.jsonl").read_text(), "utf-16")
    (tmp_path / "index.html").write_text('<!doctype html>\n<html lang="en">\n<title>Trace elements')
    (tmp_path / "binary.html").write_bytes(b"\xff\x00")
    before = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    with pytest.raises(Refusal, match=cause):
        view(tmp_path / trace, to and tmp_path / to)
    assert {file: file.read_bytes() for file in tmp_path.glob("*.*")} == before


def test_a_page_that_view_wrote_is_replaced_whatever_its_line_ends(tmp_path):
    page = view(hello(tmp_path / "a.jsonl", "First."), tmp_path / "index.html")
    page.write_bytes(page.read_text("utf-8").replace("\n", "\r\n").encode())
    assert "Second." in view(hello(tmp_path / "b.jsonl", "Second."), page).read_text("utf-8")


def test_a_trace_saved_by_notepad_gives_the_same_page(tmp_path):
    trace = long_trace(tmp_path / "a.jsonl", 2)
    clean = Page(trace, tmp_path).html
    trace.write_bytes(trace.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    assert Page(trace, tmp_path).html == clean


def test_in_the_stored_ctrl_c_the_denial_stays_and_the_read_before_it_is_done(tmp_path):
    page = Page(TESTS / "release" / "d17f88e" / "trace-ctrl-c", tmp_path)
    assert page.labels[1:5] == ["Call", "Denied", "Interrupted", "Interrupted"]
    assert "keep b.txt" in page.rows("Denied")[0]


def test_a_real_models_replies_and_counts_appear(tmp_path):
    real = TESTS / "trace" / "real"
    page = Page(real, tmp_path)
    replies = [each["reply"] for each in events_of(real) if "reply" in each]
    assert sorted(page.bars) == sorted(f"{input_size(each['usage']):,}" for each in replies)
    assert page.badges == ["answered", "answered"]
    assert all(text_of(each["content"]) in page.text for each in replies)
