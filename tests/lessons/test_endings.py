"""Nothing runs on, and nothing waits for a person."""

import os
import shutil
import signal
import subprocess

import pytest

from classroom.exchange import call, script
from classroom.standin import StandIn
from tests.helpers.support import bash, ctrl_c, is_dead, posix, read, wait_until, write
from tests.helpers.terminal import Terminal


@posix
@pytest.mark.parametrize("first, second", [("HUP", "HUP"), ("TERM", "INT"), ("INT", "HUP")])
def test_a_second_signal_does_not_interrupt_the_clean_up(lab, first, second):
    """The clean-up runs ps. This one sends the second signal, so it comes at the worst moment."""
    once = f"[ -e sent ] || {{ : > sent; kill -{second} $PPID; sleep 0.1; }}"
    lab.write("../bin/ps", f'#!/bin/sh\n{once}\nexec {shutil.which("ps")} "$@"\n').chmod(0o755)
    lab.settings["PATH"] = f"{lab.workspace.parent / 'bin'}:{os.environ['PATH']}"
    command = bash(f"echo $$ > pid; sleep 0.1; kill -{first} $PPID; exec sleep 99")
    with StandIn(script(command)) as server:
        arguments = [lab.file, "Go.", *lab.unasked]
        with Terminal(arguments, lab.environment(server.url), lab.workspace) as terminal:
            assert terminal.status() != 0
    try:
        assert lab.has("sent") and wait_until(lambda: is_dead(lab.read("pid")), 5)
    finally:
        if not is_dead(lab.read("pid")):
            os.kill(int(lab.read("pid")), signal.SIGKILL)


@posix
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "command",
    [
        "git commit --allow-empty --amend",
        "git rebase -i --root",
        "$VISUAL a",
        "echo url=http://127.0.0.1 | git -c credential.helper= credential fill",
    ],
)
def test_no_editor_and_no_password_box_is_opened(lab, command):
    waiter = lab.write("../waiter", f"#!/bin/sh\n: > {lab.workspace}/opened\n")
    waiter.chmod(0o755)
    lab.settings |= dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_ASKPASS"], str(waiter))
    set_up = "git init; git config user.name a; git config user.email a@example.com; "
    set_up += "git commit --allow-empty -m first"
    subprocess.run(set_up, shell=True, cwd=lab.workspace, check=True, capture_output=True)
    result = lab.use("bash", command=command)
    assert not lab.has("opened") and result.failed == ("credential" in command)


@pytest.mark.lessons(4)
@pytest.mark.parametrize(
    "calls",
    [[read("a")], [read("gone")], [call("fly")], [write("../outside")], [read("a"), read("b")]],
    ids=["a result", "an error", "an unknown tool", "a denial", "two in turn"],
)
def test_a_model_that_repeats_itself_is_told_so(lab, calls):
    lab.write("a", "one")
    lab.write("b", "two")
    run = lab.turn(*calls * 4, "Done.")
    told = ["repeated this call" in each.news for each in run.requests[1:]]
    assert told == [False] * 2 * len(calls) + [True] * 2 * len(calls)
    assert "repeating itself" in run.stderr


@pytest.mark.lessons(4)
def test_the_note_on_a_repeat_does_not_hide_how_much_was_cut(lab):
    for n in range(200):
        lab.write(f"{n:03}{'x' * 147}", "")
    run = lab.turn(*[call("glob", pattern="*")] * 3, "Done.")
    first, _, third = (each.results[0] for each in run.requests[1:])
    assert "characters cut" in first and "repeated" in third and third.startswith(first)


@pytest.mark.lessons(4)
def test_a_call_is_no_repeat_if_its_result_or_its_turn_is_new(lab):
    def reread(request):
        lab.write("a", str(len(request.messages)))
        return read("a")

    steps = [reread, reread, reread, "Done.", *[read("a"), read("a"), "Done."] * 2]
    assert "repeated" not in lab.talk("One.\nTwo.\nThree.\n", *steps).requests[-1].history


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
