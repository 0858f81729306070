"""The trace that a lesson writes."""

import pytest

from classroom.exchange import Failure, call
from classroom.scratch import MADE_UP_KEY
from tests.helpers.support import bash, write

pytestmark = pytest.mark.lessons(4)


def test_the_trace(lab):
    calls = [write("a", MADE_UP_KEY), bash("sudo --version")]
    run = lab.talk("One.\nTwo.\n", calls, "Done.", Failure(401, MADE_UP_KEY))
    events = lab.events()
    assert [event["event"] for event in events] == [
        *["prompt", "request", "reply", "tool_call", "tool_result", "tool_call", "denial"],
        *["tool_result", "request", "reply", "turn_ended", "prompt", "request", "turn_ended"],
    ]
    assert {(e["v"], e["parent_session_id"], e["time"] > 0) for e in events} == {(2, None, True)}
    assert lab.has(f".traces/{events[0]['session_id']}.jsonl")
    assert events[2]["usage"] == run.requests[0].usage
    assert [e["terminal_reason"] for e in lab.events("turn_ended")] == ["completed", "api_error"]
    assert MADE_UP_KEY not in str(events) + run.screen
    assert lab.read(".traces/.gitignore").strip() == b"*"


def test_a_trace_that_cannot_be_written_warns_once(lab):
    lab.write(".traces", "a file is in the way")
    run = lab.turn(write("a"), "Done.")
    assert run.stdout == "Done.\n" and run.stderr.count("Cannot write the trace") == 1


def test_an_existing_trace_folder_is_neither_ignored_by_git_nor_searched(lab):
    lab.write("logs/keep", "")
    lab.settings["TRACE_DIR"] = "logs"
    assert lab.use("grep", pattern="session_id").text == "No matches."
    assert list(lab.workspace.glob("logs/*.jsonl")) and not lab.has("logs/.gitignore")


@pytest.mark.lessons(6)
def test_traces_are_linked_both_ways(lab):
    run = lab.turn(
        call("task", prompt="Job.", description="label"), [write("a")] * 2, "Ok.", "Done."
    )
    requested, started, completed = [e for e in lab.events() if e["event"].startswith("subagent")]
    child = lab.events(child=True)
    assert (started["event"], completed["event"]) == ("subagent_started", "subagent_completed")
    assert (requested["description"], requested["profile"]) == ("label", "general")
    assert {(e["session_id"], e["parent_session_id"]) for e in child} == {
        (e["child_session_id"], e["session_id"]) for e in (requested, started, completed)
    }
    usage = [request.usage for request in run.requests[1:3]]
    spent = sum(each["cache_creation_input_tokens"] + each["output_tokens"] for each in usage)
    for end in (completed, child[-1]):
        assert (end["model"], end["terminal_reason"]) == ("stand-in", "completed")
        assert (end["tool_usage"], end["token_usage"]) == ({"write_file": 2}, spent)
        assert isinstance(end["elapsed_ms"], int)
