"""docs/mine.py: its files and its commands lose no work."""

import os
import re
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest

from classroom.exchange import call, script
from classroom.standin import StandIn
from tests.helpers.replies import over_budget
from tests.helpers.support import bash, edit, is_dead, posix, python, read, wait_until, write
from tests.helpers.terminal import CTRL_C, Terminal, session

TASK = call("task", prompt="Look.")
YES = "y\n" * 9
OVERWRITE = write("a.txt", "new")


@pytest.mark.parametrize("separator", ["\n", " "], ids=["lines", "one line"])
def test_a_long_file_can_be_read_to_its_end_and_edited(mine, separator):
    text = separator.join(f"tree {number}" for number in range(5000))
    mine.write("a.txt", text)
    parts = []

    def reader(request):
        part, _, hint = request.results[0].partition("\n[There is more.")
        parts.append(part)
        if hint:
            return call("read_file", path="a.txt", skip=re.search(r"skip=(\d+)", hint)[1])
        return edit("a.txt", "tree 2500", "stump")

    mine.run(read("a.txt"), reader, reader, reader, "Done.", stdin=YES)
    assert "".join(parts) == text
    assert mine.read("a.txt").decode() == text.replace("tree 2500", "stump")


def test_a_read_can_start_at_the_line_that_a_traceback_names(mine):
    mine.write("a.txt", "one\x0c\ntwo\nthree\n")
    reads = [call("read_file", path="a.txt", line=line) for line in ("2", 3, "0", "9", "x")]
    last = mine.run(reads, "Done.").requests[1]
    assert last.results[:3] == ["two\nthree\n", "three\n", "one\x0c\ntwo\nthree\n"]
    assert last.results[3] == "(no text here)" and last.errors[4]


def test_a_long_list_of_paths_is_cut(mine):
    for number in range(250):
        mine.write(f"{number:0100}", "")
    [result] = mine.run(call("glob", pattern="*"), "Done.").requests[1].results
    assert "were cut" in result and result.endswith("249") and len(result) < 22_000


@pytest.mark.parametrize("change", [write("a.txt", "\ud800"), edit("a.txt", "old", "\ud800")])
def test_text_that_cannot_be_encoded_leaves_the_old_file_whole(mine, change):
    mine.write("a.txt", "old")
    run = mine.run(read("a.txt"), change, "Done.", stdin=YES)
    assert run.status == 0 and run.requests[-1].errors == [True]
    assert mine.read("a.txt") == b"old" and os.listdir(mine.workspace) == ["a.txt"]


def test_a_full_disk_leaves_the_old_file_whole(mine, monkeypatch):
    def write_a_little(path, data):
        with open(path, "wb") as file:
            file.write(data[:1])
        raise OSError("No space left on device")

    mine.write("a.txt", "old")
    with mine.serve(script()):
        agent = mine.load()
        monkeypatch.setattr(Path, "write_bytes", write_a_little)
        with pytest.raises(OSError, match="No space"):
            agent.write_file("a.txt", "new")
    assert mine.read("a.txt") == b"old" and os.listdir(mine.workspace) == ["a.txt"]


@posix
def test_an_edit_keeps_a_script_runnable_and_a_link_a_link(mine):
    mine.write("run.sh", "old").chmod(0o755)
    (mine.workspace / "link").symlink_to("run.sh")
    mine.run(edit("link", "old", "new"), "Done.", stdin=YES)
    assert mine.read("run.sh") == b"new" and os.access(mine.workspace / "run.sh", os.X_OK)
    assert (mine.workspace / "link").is_symlink()


LINE_ENDS = [
    ("a\r\nb\r\n", write("a.txt", "a\nc\n"), "a\r\nc\r\n"),
    ("a\r\nb\r\n", write("a.txt", "a\r\nc\r\n"), "a\r\nc\r\n"),
    ("a\r\nb\r\n", edit("a.txt", "a\nb", "b\na"), "b\r\na\r\n"),
    ("a\nb\n", write("a.txt", "a\nc\n"), "a\nc\n"),
    ("a\nb\n", write("a.txt", "a\r\nc\r\n"), "a\r\nc\r\n"),
    ("\ufeffa\r\nb\nc\rd", edit("a.txt", "b", "x"), "\ufeffa\r\nx\nc\rd"),
]


@pytest.mark.parametrize("before, change, after", LINE_ENDS)
def test_line_ends_are_kept_and_the_model_is_told(mine, before, change, after):
    mine.write("a.txt", before)
    last = mine.run(read("a.txt"), change, "Done.", stdin=YES).requests[-1]
    assert mine.read("a.txt") == after.encode()
    assert ("CRLF" in last.results[0]) == (before == "a\r\nb\r\n")


def test_a_new_an_empty_or_its_own_file_needs_no_read(mine):
    mine.write("empty.txt", "")
    writes = [write("empty.txt"), write("new/deep/a.txt", "first")]
    mine.run(writes, write("new/deep/a.txt", "second"), "Done.", stdin=YES)
    assert mine.read("empty.txt") == b"x" and mine.read("new/deep/a.txt") == b"second"


UNSEEN = {
    "never read": ("old", [OVERWRITE]),
    "a word of the history": ("user", [OVERWRITE]),
    "the prompt": ("Go.", [OVERWRITE]),
    "read in the same reply": ("old", [[read("a.txt"), OVERWRITE]]),
    "read by a child": ("old", [TASK, read("a.txt"), "Seen.", OVERWRITE]),
    "read in part": ("old\n" * 6000, [read("a.txt"), OVERWRITE]),
    "read before a summary": ("old", [over_budget(read("a.txt")), "A summary.", OVERWRITE]),
}


@pytest.mark.parametrize("text, replies", UNSEEN.values(), ids=UNSEEN)
def test_a_write_over_unseen_text_is_refused_before_any_question(mine, text, replies):
    mine.write("a.txt", text)
    run = mine.run(*replies, "Done.", stdin=YES)
    assert mine.read("a.txt") == text.encode() and "Read it" in run.requests[-1].results[-1]
    assert "Allow" not in run.stdout


@posix
def test_an_edit_that_the_user_makes_during_the_question_is_kept(mine):
    mine.write("a.txt", "old")
    with session(mine, read("a.txt"), OVERWRITE, "Here.") as (terminal, requests):
        terminal.type("Go.\n", after="you> ")
        terminal.expect("[y/N]")
        mine.write("a.txt", "mine")
        terminal.type("y\n")
        terminal.expect("Here.")
    assert mine.read("a.txt") == b"mine"


def test_the_home_folder_is_outside_but_a_name_with_a_tilde_is_not(mine, tmp_path):
    mine.settings |= {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    last = mine.run([write("~/notes.txt"), write("a~")], "Done.", stdin=YES).requests[-1]
    assert "outside" in last.results[0] and os.listdir(mine.workspace) == ["a~"]


@pytest.mark.parametrize("name", [".env", "app/.ENV", ".env.local", "prod.env", ".envrc"])
def test_files_of_secrets_are_refused_but_similar_names_are_not(mine, name):
    mine.write(name, "hidden")
    harmless = [".env.example", "example.env", "env.py", "my.environment.md"]
    for each in harmless:
        mine.write(each, "shown")
    last = mine.run([read(name), *map(read, harmless)], "Done.").requests[-1]
    assert last.errors == [True] + [False] * 4 and "hidden" not in last.history


ENDLESS = "print('START', flush=True); [print('x' * 10**6) for _ in iter(int, 1)]"
LARGE = "print('START'); [print('x' * 10**6) for _ in range(50)]; print('END')"


@pytest.mark.parametrize(
    "code, ending", [(ENDLESS, "print less]"), (LARGE, "END\n\n[exit code 0]")]
)
def test_a_flood_keeps_both_ends_in_little_memory(mine, code, ending):
    with mine.serve(script()):
        agent = mine.load()
        tracemalloc.start()
        output = agent.bash(python(code))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert output.startswith("START") and "was cut" in output and output.endswith(ending)
    assert peak < 5_000_000


@posix
def test_output_is_cut_by_its_characters_and_not_its_bytes(mine):
    [result] = mine.run(bash(python("print('é' * 19000)")), "Done.", stdin=YES).requests[1].results
    assert result.count("é") == 19000


HANGS = bash("sleep 100 & echo $! > draft; echo so far; mv draft pid; wait")


@posix
def test_a_timeout_gives_the_output_so_far_and_leaves_nothing_running(mine):
    mine.settings["BASH_TIMEOUT"] = "1"
    [result] = mine.run(HANGS, "Done.", stdin=YES).requests[1].results
    assert "so far" in result and "killed after 1 seconds" in result
    assert wait_until(lambda: is_dead(mine.read("pid")))


@posix
def test_ctrl_c_kills_the_command_and_keeps_the_conversation(mine):
    with session(mine, HANGS, "Here.") as (terminal, requests):
        terminal.type("One.\n", after="you> ")
        terminal.type("y\n", after="[y/N]")
        assert wait_until(lambda: mine.has("pid"))
        terminal.type(CTRL_C)
        terminal.type("Two.\n", after="you> ")
        terminal.expect("Here.")
    assert "One." in requests[-1].history and wait_until(lambda: is_dead(mine.read("pid")))


@posix
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_command_ends_with_the_agent(mine, name):
    with (
        StandIn(script(HANGS)) as server,
        Terminal([mine.file, "Go."], mine.environment(server.url), mine.workspace) as terminal,
    ):
        terminal.type("y\n", after="[y/N]")
        assert wait_until(lambda: mine.has("pid"))
        os.kill(terminal.process.pid, getattr(signal, name))
        assert wait_until(lambda: is_dead(mine.read("pid")), patience=5)


def test_what_python_printed_is_not_lost_when_it_is_killed(mine):
    mine.settings["PYTHONUNBUFFERED"] = ""
    killed = bash(python("import os; print(6 * 7); os._exit(1)"))
    assert "42" in mine.run(killed, "Done.", stdin=YES).requests[1].results[0]


@posix
def test_a_background_job_does_not_hold_up_its_command(mine):
    [result] = mine.run(bash("sleep 100 & echo $! > pid"), "Done.", stdin=YES).requests[1].results
    was_running = not is_dead(mine.read("pid"))
    os.kill(int(mine.read("pid")), 9)
    assert "[exit code 0]" in result and was_running


def test_on_an_imitation_of_windows_taskkill_ends_the_whole_tree(mine):
    commands = []

    def taskkill(command, **options):
        commands.append(command)
        shell.kill()

    with mine.serve(script()):
        agent = mine.load()
    agent.sys = SimpleNamespace(platform="win32")
    agent.subprocess = SimpleNamespace(run=taskkill)
    shell = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
    agent.kill_if_running(shell)
    assert commands == [f"taskkill /F /T /PID {shell.pid}"]
