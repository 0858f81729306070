"""agent_loop, run_turn and main: a turn, a conversation, and Ctrl-C."""

import datetime
import os
import subprocess
import time

import pytest

from classroom.exchange import Reply, call, script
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


def test_the_step_cap(lab):
    run = lab.run_model(lambda request: Reply([call("nothing")], thinking=None), ["Go."])
    assert (run.status, len(run.requests)) == (1, 100) and "100 steps" in run.stderr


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


def test_when_ctrl_c_leaves_the_loop_every_call_has_its_result(lab, monkeypatch):
    def run_in_shell(command, log):
        if command == "slow":
            raise KeyboardInterrupt

    with lab.imported([bash("quick"), bash("slow"), bash("never")], ctrl_c) as (lesson, _):
        lesson.run_in_shell = run_in_shell
        messages = [lesson.user_message("Go.")]
        with pytest.raises(KeyboardInterrupt):
            lesson.agent_loop(messages, lesson.MAIN)
    ids = [block["id"] for block in messages[1]["content"] if block["type"] == "tool_use"]
    assert [result["tool_use_id"] for result in messages[2]["content"]] == ids
    assert [result["is_error"] for result in messages[2]["content"]] == [False, True, True]


def test_the_system_prompt_gives_the_date(lab):
    before = datetime.date.today()
    system = lab.turn("Done.").requests[0].system
    assert any(f"Today is {day}." in system for day in (before, datetime.date.today()))


@posix
def test_the_system_prompt_stays_the_same_past_midnight(lab):
    def a_day_later(request):
        os.environ["TZ"] = "EAST-12"
        time.tzset()
        return "First."

    lab.settings["TZ"] = "WEST+12"
    try:
        with lab.serve(script(a_day_later, "Second.")) as server:
            time.tzset()
            lesson = lab.load()
            for prompt in ("One.", "Two."):
                lesson.run_turn([], lesson.MAIN, prompt)
    finally:
        time.tzset()
    first, second = server.requests
    assert "Today is" in first.system and first.system == second.system
