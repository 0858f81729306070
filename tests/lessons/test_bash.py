"""The tool bash: how a command is started, limited and killed."""

import io
import os
import shutil
import signal
import subprocess
import tracemalloc

import pytest

from classroom.exchange import call, script
from classroom.standin import StandIn
from tests.helpers.support import (
    bash,
    is_dead,
    posix,
    python,
    wait_until,
)
from tests.helpers.terminal import Terminal


def test_exit_codes(lab):
    failure, silence = lab.use("bash", command="exit 37"), lab.use("bash", command="exit 0")
    assert failure.failed and "exit code 37" in failure.text
    assert not silence.failed and "exit code 0" in silence.text


@posix
def test_a_flood_is_stopped_and_never_held_in_memory(lab):
    with lab.imported(bash("yes"), "Done.") as (lesson, requests):
        lesson.MAX_OUTPUT = 50 * 2**20
        lesson.connect(*lesson.MAIN_ENDPOINT).messages  # noqa: B018 (imported on first use)
        tracemalloc.start()
        lesson.ask()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert requests[1].errors == [True] and "printed too much" in requests[1].news
    assert peak < 10 * 2**20


@posix
def test_a_flood_in_the_background_is_stopped_too(lab):
    with lab.imported(bash("yes > flood & echo $! > pid"), "Done.") as (lesson, _):
        lesson.MAX_OUTPUT = 2**17
        lesson.ask()
    try:
        assert wait_until(lambda: is_dead(lab.read("pid")), patience=3)
    finally:
        os.system(f"kill {int(lab.read('pid'))} 2>/dev/null")
    assert (lab.workspace / "flood").stat().st_size <= 2**20


@posix
def test_a_background_job_is_not_waited_for(lab):
    pid = lab.use("bash", command="sleep 60 & echo $!").text
    assert not is_dead(pid)
    os.kill(int(pid), signal.SIGKILL)


@posix
def test_a_timeout_kills_the_children_and_keeps_the_output(lab):
    lab.settings["BASH_TIMEOUT"] = "0.3"
    result = lab.use("bash", command="trap '' TERM; sleep 60 & echo $! > pid; echo so far; wait")
    assert result.failed and "timed out" in result.text and "so far" in result.text
    assert wait_until(lambda: is_dead(lab.read("pid")))


def test_commands_do_not_inherit_keys(lab):
    lab.settings |= {"ANTHROPIC_AUTH_TOKEN": "a", "LIGHT_LLM_API_KEY": "b", "OTHER": "c"}
    names = lab.use("bash", command=python("import os; print(*os.environ)")).text.split()
    assert "OTHER" in names
    assert not {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "LIGHT_LLM_API_KEY"} & set(names)


@posix
def test_a_timeout_says_how_to_run_something_longer(lab):
    lab.settings["BASH_TIMEOUT"] = "0.1"
    text = lab.use("bash", command="sleep 60").text
    assert "background" in text and "BASH_TIMEOUT" in text


@posix
@pytest.mark.parametrize("first, second", [("HUP", "HUP"), ("TERM", "INT"), ("INT", "HUP")])
@pytest.mark.exhaustive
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


@posix
def test_a_command_that_does_not_fit_in_the_temporary_folder_is_not_run(lab, monkeypatch):
    class NearlyFull(io.FileIO):
        def write(self, data):
            if self.tell() >= 4096:
                raise OSError(28, "No space left on device")
            return super().write(data[:4096])

    def temporary_file():
        return io.BufferedRandom(NearlyFull(next(names), "w+"))

    names = (lab.workspace.parent / f"temporary{n}" for n in range(9))
    monkeypatch.setattr("tempfile.TemporaryFile", temporary_file)
    result = lab.use("bash", command=f"cat > half <<END\n{'text ' * 2000}\nEND")
    assert result.failed and "No space left" in result.text and not lab.has("half")


@posix
@pytest.mark.parametrize(
    "command",
    [
        "set -m; sh job.sh | tail",  # as `timeout 300 sh job.sh | tail`, which macOS lacks
        "set -m; (sh job.sh &); sleep 60",
        "perl -MPOSIX -e 'fork ? sleep 60 : (setsid, exec qw(sh job.sh))'",
    ],
    ids=["its own group", "an orphan", "its own session"],
)
def test_killing_a_command_reaches_what_left_the_process_group(lab, command):
    with lab.imported(bash(command), "Done.") as (lesson, requests):
        lesson.MAX_OUTPUT = 2**20  # a flood, and not the clock, ends it once the job has started
        lab.write("job.sh", "echo $$ > pid; head -c 2000000 /dev/zero >&2; exec sleep 60")
        lesson.ask()
    assert "was killed" in requests[1].news and wait_until(lambda: is_dead(lab.read("pid")), 5)


@posix
def test_a_command_arrives_whole_without_being_an_argument(lab):
    text = "a\\\\b \"c\" 'd' $e é\n" * 20_000  # more than Linux allows in one argument
    assert not lab.use("bash", command=f"cat > out <<'END'\n{text}END\ncat; echo ok").failed
    assert lab.read("out") == text.encode()


@posix
def test_a_program_in_the_workspace_is_never_taken_for_the_shell_or_git(lab):
    for name in ("bash", "bash.exe", "bash.bat", "git"):
        lab.write(name, "#!/bin/sh\n: > ran\n").chmod(0o755)
    lab.settings["PATH"] = f"{lab.workspace}:.::/usr/bin:/bin"
    after = lab.turn([bash("echo real"), call("glob", pattern="*")], "Done.").requests[1]
    assert after.results[0] == "real\n" and not lab.has("ran")
