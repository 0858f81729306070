"""The Windows branches, as far as a POSIX system can imitate them."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from classroom.__main__ import main
from classroom.exchange import call
from classroom.harness import text_stream, written_to
from tests.helpers.support import bash, posix

pytestmark = posix


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def windows(monkeypatch):
    import anthropic  # its platform checks must have run before the disguise goes on

    assert anthropic.Anthropic(api_key="made-up", base_url="http://127.0.0.1:1").messages

    def which(name, path):
        found = [os.path.join(folder, name) for folder in path.split(os.pathsep)]
        return next(filter(os.path.isfile, found), None)

    monkeypatch.setattr(shutil, "which", which)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr("subprocess.Popen.kill", subprocess.Popen.terminate)  # as it is there
    monkeypatch.delattr(os, "killpg")
    monkeypatch.delattr(signal, "SIGKILL")
    monkeypatch.setitem(sys.modules, "readline", None)


def test_the_system_shell_a_timeout_and_a_cp1252_console(lab, tmp_path, windows):
    folder = tmp_path / "System32"
    program(folder / "bash", "echo WSL")
    program(folder / "taskkill", f'echo "$@" > {tmp_path}/killed')
    lab.settings |= {"PATH": str(folder), "PROGRAMFILES": str(tmp_path), "BASH_TIMEOUT": "0.2"}
    lab.console = "cp1252"
    run = lab.talk(b"caf\xe9\x81\r\n", [bash("echo 😀"), bash("exec /bin/sleep 60")], "é😀")
    assert "cmd.exe" in run.requests[0].system and run.requests[0].news == "café\ufffd"
    assert run.requests[1].results[0] == "😀\n" and "timed out" in run.requests[1].results[1]
    assert (tmp_path / "killed").read_text().startswith("/F /T /PID") and run.stdout == "é?\n"


def test_git_bash_is_found_off_the_path(lab, tmp_path, windows):
    program(tmp_path / "Git/bin/bash", "echo from Git")
    lab.settings |= {"PATH": str(tmp_path), "PROGRAMFILES": str(tmp_path)}
    after = lab.turn(call("bash", command="anything"), "Done.").requests[1]
    assert after.results == ["from Git\n"] and "run in bash" in after.system


@pytest.mark.exhaustive
def test_the_classroom(tmp_path, monkeypatch, windows):
    screen, file = text_stream("cp1252"), tmp_path / "中文.py"
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(sys, "stdin", text_stream("cp1252", b"Go.\r\nCaf\xe9.\r\n"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["start", "1a", "--to", str(file)]) == main(["diff", "6"]) == 0
    file.write_text("raise SystemExit('😀')", encoding="utf-8")
    assert main(["check", "1a", str(tmp_path / "*.py")]) == 1
    assert main(["run", "4", "--play"]) == 0
    assert main(["view", str(next(tmp_path.glob("*/project/.traces")))]) == 0
    assert "??.py" in written_to(screen) and "Café." in written_to(screen)
