import signal
import subprocess
import sys
import threading

import pytest

from classroom import scratch
from classroom.course import ROOT, lesson_path
from classroom.exchange import Failure, script
from classroom.standin import StandIn
from tests.helpers.support import bash, is_dead, posix, touch, wait_until
from tests.helpers.terminal import CTRL_C, Terminal, session

pytestmark = posix


def test_ctrl_c_at_the_prompt_in_a_request_and_in_a_command(lab):
    release = threading.Event()
    slow = bash("sleep 60 & echo $! > new; mv new pid; wait")
    steps = [lambda request: release.wait(30) and Failure(0), [slow, touch("never")], "Alive."]
    with session(lab, *steps) as (terminal, requests):
        terminal.type(CTRL_C, after="you> ")
        terminal.type("One.\r", after="you> ")
        assert wait_until(lambda: requests)
        terminal.type(CTRL_C, after="waiting for the model")
        terminal.type("Two.\r", after="you> ")
        release.set()
        assert wait_until(lambda: lab.has("pid"))
        terminal.type(CTRL_C)
        terminal.type("Three.\r", after="you> ")
        terminal.expect("Alive.")
    assert requests[2].errors == [True, True] and not lab.has("never")
    assert wait_until(lambda: is_dead(lab.read("pid")))


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_closing_the_terminal_kills_the_running_command(lab, name):
    with StandIn(
        script(bash(f"echo $$ > pid; sleep 0.1; kill -{name} $PPID; exec sleep 99"))
    ) as server:
        arguments = [lab.file, "Go.", *lab.unasked]
        with Terminal(arguments, lab.environment(server.url), lab.workspace) as terminal:
            assert terminal.status() == 128 + getattr(signal, name)
            assert is_dead(lab.read("pid"))


@pytest.mark.lessons(3)
def test_the_approval_question(lab):
    calls = [touch("yes"), touch("no"), touch("interrupted"), touch("later")]
    with session(lab, calls, "Alive.", flags=[]) as (terminal, requests):
        terminal.type("One.\r", after="you> ")
        for keys in ("y\r", "\r", CTRL_C):
            terminal.type(keys, after="[y/N]")
        terminal.type("Two.\r", after="you> ")
        terminal.expect("Alive.")
    assert requests[1].errors == [False, True, True, True]
    assert [path.name for path in lab.workspace.glob("[!.]*")] == ["yes"]


def test_paste_long_lines_and_backspace(lab):
    if "libedit" in pytest.importorskip("readline").__doc__:
        pytest.skip("libedit has no bracketed paste")
    typed = ["\x1b[200~one\rtwo\r\rthree\x1b[201~", "x" * 5000, "你好吗\x7f"]
    with session(lab, bash("cat"), "Ok.", "Ok.", "Ok.") as (terminal, requests):
        for keys in typed:
            terminal.type(keys + "\r", after="you> ")
            terminal.expect("Ok.")
    assert b"\x1b[?2004h" in terminal.screen  # which asks the terminal to mark pastes
    assert [requests[n].news for n in (0, 2, 3)] == ["one\ntwo\n\nthree", "x" * 5000, "你好"]
    assert requests[1].results == ["(no output, exit code 0)"]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour(lab, no_color):
    lab.settings["NO_COLOR"] = no_color
    with session(lab, bash("exit 1"), "Ok.") as (terminal, _):
        terminal.type("Go.\r", after="you> ")
    assert b"\r" + b" " * 30 + b"\r" in terminal.screen  # the waiting notice is wiped
    assert (b"\x1b[31m" in terminal.screen) == (not no_color)


@pytest.mark.exhaustive
def test_playing_the_model_with_an_approval_and_ctrl_c(tmp_path):
    arguments = [ROOT / "classroom/__main__.py", "run", 3, "--play"]
    environment = scratch.environment("") | {"TMPDIR": str(tmp_path)}
    with Terminal(arguments, environment, tmp_path) as terminal:
        terminal.type("One.\r", after="you> ")
        terminal.type(CTRL_C, after="model> ")
        terminal.type("Two.\r", after="you> ")
        terminal.type("bash command=echo $((6 * 7))\r", after="model> ")
        terminal.type("y\r", after="[y/N]")
        terminal.expect("tool_result:\r\n42")
        terminal.type("Done.\r", after="model> ")
        terminal.type("q\r", after="you> ")
        assert terminal.status() == 0 and b"Traceback" not in terminal.screen


@pytest.mark.exhaustive
def test_breakpoint_works_with_the_manuals_command(tmp_path):
    assert "python -m s01_loop.code" in (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    (tmp_path / "s01_loop").mkdir()
    (tmp_path / ".env").touch()
    source = lesson_path(1).read_text().replace("    for _ in", "    breakpoint()\n    for _ in")
    (tmp_path / "s01_loop/code.py").write_text(source)
    with StandIn(script("The answer.")) as server:
        command = [sys.executable, "-m", "s01_loop.code", "Go."]
        options = {"cwd": tmp_path, "env": scratch.environment(server.url), "text": True}
        output = subprocess.check_output(command, input="p messages\nc\n", **options)
    assert "[{'role': 'user', 'content': 'Go.'}]" in output and "The answer." in output
