import os
import subprocess

import pytest

from classroom.exchange import Failure, Reply, as_reply, call
from tests.helpers.support import bash, ctrl_c, is_dead, posix, touch, wait_until


def test_a_tool_result_goes_back_and_only_the_answer_reaches_stdout(lab):
    run = lab.turn(["Looking.", bash("echo one"), bash("echo two")], "The answer.")
    first, second = run.requests
    assert [result.strip() for result in second.results] == ["one", "two"]
    assert second.messages[1]["content"][0]["type"] == "thinking"
    assert (first.system, first.body["tools"]) == (second.system, second.body["tools"])
    assert first.body["max_tokens"] == 16_000
    assert (run.status, run.stdout) == (0, "The answer.\n")
    assert "echo one" in run.stderr and "Looking." in run.stderr and "\x1b" not in run.screen
    assert "\n    one\n" in run.stderr
    assert ("without asking" in run.stderr) == (lab.number < 3)


@pytest.mark.parametrize("ending", ["", "q\nNever.\n", "exit\r\n"])
def test_a_conversation(lab, ending):
    run = lab.talk("One.\n\n  \nTwo.\n" + ending, "First.", "Second.")
    assert (run.status, run.stdout) == (0, "First.\nSecond.\n")
    assert [message["role"] for message in run.requests[1].messages] == [
        "user",
        "assistant",
        "user",
    ]


NO_CONTENT = '{"type": "message", "content": null, "stop_reason": "end_turn"}'
FAULTS = {
    "401": ([Failure(401)], "401"),
    "404": ([Failure(404)], "404"),
    "429": ([Failure(429)] * 3, "429"),
    "529": ([Failure(529)] * 3, "529"),
    "html": ([Failure(200, "<html>Log in</html>", "text/html")], "not a message"),
    "other json": ([Failure(200, '{"error": "no"}', "application/json")], "not a message"),
    "half json": ([Failure(200, '{"content": [', "application/json")], "api_error"),
    "empty": ([Reply([], thinking=None)], "empty"),
    "Ollama's empty": ([Failure(200, NO_CONTENT, "application/json")], "empty"),
    "blank": ([" \n"], "empty"),
    "thinking only": ([Reply([])], "empty"),
    "cut while thinking": ([Reply([], "max_tokens")], "max_tokens"),
    "cut call": ([Reply([touch("never")], "max_tokens")], "max_tokens"),
    "cut answer": ([Reply(as_reply("Half a th").content, "max_tokens")], "max_tokens"),
    "ctrl-c": ([ctrl_c], "interrupted"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_the_turn_and_keeps_the_work(lab, fault):
    steps, cause = FAULTS[fault]
    run = lab.talk("One.\nTwo.\n", bash("echo finished work"), *steps, "Fine.")
    assert (run.status, run.stdout) == (0, "Fine.\n")
    assert cause in run.stderr and cause in run.requests[-1].news
    assert "finished work" in run.requests[-1].results[0]
    assert not lab.has("never") and "Half a th" not in run.screen + run.requests[-1].history


def test_a_dropped_connection_fails_a_single_turn_with_status_1(lab, monkeypatch):
    monkeypatch.setattr("anthropic._base_client.INITIAL_RETRY_DELAY", 0)
    run = lab.run(*[Failure(0)] * 3)
    assert (run.status, run.stdout) == (1, "") and "APIConnectionError" in run.stderr


def test_tool_use_without_a_call_is_the_answer(lab):
    assert lab.run(Reply(as_reply("Done.").content, "tool_use")).stdout == "Done.\n"


def test_a_blank_block_beside_a_call_is_not_sent_back(lab):
    assert lab.turn(["", bash("echo hi"), "\n"], "Done.").status == 0


def test_the_step_cap(lab):
    run = lab.run_model(lambda request: Reply([call("nothing")], thinking=None), ["Go."])
    assert (run.status, len(run.requests)) == (1, 100) and "100 steps" in run.stderr


@pytest.mark.parametrize(
    "bad, word",
    [(call("fly"), "unknown tool"), (call("bash"), "command"), (bash(7), "string")],
)
def test_a_bad_call_is_an_error_result(lab, bad, word):
    after = lab.turn(bad, "Done.").requests[1]
    assert after.errors == [True] and after.news.startswith("Error") and word in after.news


def test_broken_text_from_the_user_or_the_server(lab):
    run = lab.talk(b"caf\xe9\nAgain.\n", ["\ud83d", bash("echo \udc80")], "a\ud83db", "Fine.")
    assert run.stdout == "a?b\nFine.\n"
    assert lab.run("Fine.", args=["caf\udce9"]).status == 0


def test_escape_codes_are_shown_inert(lab):
    run = lab.turn(["\x1b[2J", bash("echo '\x1b[1A\x9b\u202e'")], "a\rb\x1b]0;title\x07")
    assert not set(run.screen) & set("\x1b\r\x07\x9b\u202e")
    assert run.stdout == "a\\rb\\x1b]0;title\\x07\n"


@posix
def test_ctrl_c_during_a_command(lab):
    slow = bash("sleep 60 & echo $! > pid; sleep 0.1; kill -INT $PPID; wait")
    run = lab.talk("One.\nTwo.\n", [bash("echo first"), slow, touch("never")], "Fine.")
    first, second, third = run.requests[1].results
    assert first == "first\n" and "interrupted" in second and "in part" in third
    assert run.stdout == "Fine.\n" and not lab.has("never")
    assert wait_until(lambda: is_dead(lab.read("pid")))


class HeldLock:
    def acquire(self, blocking=True):
        assert not blocking, "this would wait for ever"
        return False

    __enter__ = __exit__ = acquire


@posix
@pytest.mark.parametrize(
    "half_done",
    [
        lambda process: setattr(process, "_waitpid_lock", HeldLock()),
        lambda process: os.waitpid(process.pid, 0),
    ],
    ids=["lock taken", "end not recorded"],
)
def test_ctrl_c_in_the_middle_of_polling_a_command(lab, monkeypatch, half_done):
    def interrupted_poll(process):
        monkeypatch.setattr(subprocess.Popen, "poll", real_poll)
        half_done(process)
        raise KeyboardInterrupt

    real_poll = subprocess.Popen.poll
    monkeypatch.setattr(subprocess.Popen, "poll", interrupted_poll)
    run = lab.talk("One.\nTwo.\n", [bash("true"), touch("never")], "Fine.")
    assert "interrupted" in run.requests[1].results[0]
    assert run.stdout == "Fine.\n" and not lab.has("never")
