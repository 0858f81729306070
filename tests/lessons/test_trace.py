"""The trace: a line for each event, and a file for each agent."""

import pytest

from classroom.checks import call, content, read, write
from classroom.standin.messages import Failure
from tests.lessons.support import (
    add_code,
    converse,
    costing,
    cut_off,
    events,
    explore,
    filling,
    names_in,
    posix_only,
    report,
    task,
    traces,
)

pytestmark = pytest.mark.lessons(4)


def requests_in(records):
    requests = []
    messages = []
    for step in events(records, "step"):
        messages = messages[: step["kept"]] + step["request"]["messages"]
        requests.append(step["request"] | {"messages": messages})
    return requests


def test_the_trace_has_each_event_in_order(lab):
    calls = [write("no.txt") | {"id": "refused"}, write("a.py", "(")]
    steps = [calls, "Done.", cut_off("Half"), Failure(400, "no luck")]
    converse(lab, ["One?", "Not that.", "y", "Two?"], *steps)
    [records] = traces(lab)
    order = ["prompt", "step", "user_denied", "denial", "result", "result", "step", "objection"]
    order += ["step", "turn_failed", "prompt", "prompt_dropped", "turn_failed"]
    assert [record["event"] for record in records] == order
    assert records[2]["id"] == records[3]["id"] == "refused" and records[2]["text"] == "Not that."
    assert (records[5]["text"], records[5]["is_error"]) == ("Wrote a.py.", False)
    assert records[6]["reply"]["content"][-1]["text"] == "Done."
    assert "a.py" in records[7]["text"] and "no luck" in records[12]["text"]
    assert records[10]["text"] == records[11]["text"] == "Two?"
    [file] = lab.workspace.glob(".traces/*.jsonl")
    assert {(record["v"], record["session_id"]) for record in records} == {(4, file.stem)}


def test_every_request_can_be_rebuilt_from_the_trace(lab):
    steps = [read("a.txt"), "First.", cut_off("Half"), read("b.txt"), "Third."]
    run = converse(lab, ["One?", "Two?", "Three?"], *steps)
    assert requests_in(traces(lab)[0]) == [request.body for request in run.requests]


@pytest.mark.lessons(5)
def test_a_compaction_is_traced_and_the_requests_can_still_be_rebuilt(lab):
    run = lab.run(filling(read("a.txt")), "", filling(read("b.txt")), "The summary.", "Done.")
    [records] = traces(lab)
    cut_short, summarised = events(records, "compaction")
    assert "a.txt" in cut_short["text"] and summarised["text"] == "The summary."
    assert requests_in(records) == [request.body for request in run.requests]


def test_no_message_is_traced_twice(lab):
    lab.write("a.txt", "the finding")
    lab.run(*[read("a.txt")] * 10, "Done.")
    assert str(events(traces(lab)[0], "step")).count("the finding") == 10


def test_each_run_has_its_own_trace_which_git_and_grep_ignore(lab):
    lab.run("A needle.")
    run = lab.run(call("grep", pattern="needle"), "Done.")
    assert run.requests[1].news.startswith("No match")
    assert len(traces(lab)) == 2
    assert content(lab, ".traces/.gitignore") == "*\n"


def test_trace_dir_may_be_a_folder_of_the_user_which_git_must_go_on_seeing(lab):
    logs = lab.folder / "logs"
    logs.mkdir()
    lab.settings["TRACE_DIR"] = "~/logs"
    lab.run("Done.")
    assert [path.suffix for path in logs.iterdir()] == [".jsonl"]
    assert list(lab.workspace.iterdir()) == []


def test_the_work_goes_on_if_no_trace_can_be_written(lab):
    lab.write(".traces", "a file, and not a folder")
    run = lab.run(write("a.txt"), "Done.", stdin="y\n")
    assert run.stdout == "Done.\n"
    assert names_in(lab.workspace) == ["a.txt"]


@pytest.mark.lessons(6)
def test_each_child_has_a_file_that_is_linked_to_its_parent(lab):
    run = lab.run([task("One."), explore("Two.")], "First.", report(), "Done.")
    parent, *children = traces(lab)
    life = ["subagent_started", "subagent_completed", "result"]
    assert [record["event"] for record in parent] == ["prompt", "step", *life, *life, "step"]
    assert {record["parent_session_id"] for record in parent} == {None}
    files = {records[0]["session_id"]: records for records in children}
    starts = events(parent, "subagent_started")
    assert [start["profile"] for start in starts] == ["Subagent", "Explorer"]
    for start, request in zip(starts, run.requests[1:3], strict=True):
        records = files[start["child_session_id"]]
        assert records[0]["parent_session_id"] == parent[0]["session_id"]
        assert requests_in(records) == [request.body]


@pytest.mark.lessons(6)
def test_the_parent_records_how_each_child_ended_with_its_tools_and_tokens(lab):
    calls = [read("a.txt"), read("b.txt"), call("glob", pattern="*")]
    first = [costing(calls, input=100, output=20), costing("Found.", cache_creation_input=3)]
    second = [costing(read("a.txt"), input=7), Failure(400, "no luck"), costing("Notes.", output=2)]
    lab.run([task(), task()], *first, *second, "Done.")
    [good] = events(traces(lab)[0], "subagent_completed")
    [bad] = events(traces(lab)[0], "subagent_failed")
    assert good["terminal_reason"] == "completed" and "no luck" in bad["terminal_reason"]
    assert (good["tool_usage"], good["token_usage"]) == ({"read_file": 2, "glob": 1}, 123)
    assert (bad["tool_usage"], bad["token_usage"]) == ({"read_file": 1}, 9)


@posix_only
def test_only_its_owner_can_enter_the_folder_of_traces(lab):
    add_code(lab, "os.umask(0o022)")
    lab.run("Hello.")
    assert (lab.workspace / ".traces").stat().st_mode & 0o777 == 0o700
