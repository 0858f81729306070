"""Helpers that several test files share."""

import _thread
import contextlib
import json
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from classroom.course import ROOT
from classroom.exchange import Failure, call, script
from classroom.harness import Lab
from classroom.scratch import PYTHON

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX system")
OVERFLOWS = [
    "Prompt is too long",
    "Context size has been exceeded.",
    "Input is too long for requested model.",
    "exceeded model token limit",
    "Please reduce the length of the messages.",
    "输入过长",
]


class LessonLab(Lab):
    def __init__(self, number, lesson, folder):
        super().__init__(lesson, folder)
        self.number = number
        self.unasked = ["--mode", "auto"] if number >= 3 else []

    def turn(self, *steps, flags=()):
        return self.run(*steps, args=["Go.", *self.unasked, *flags])

    def talk(self, prompts, *steps):
        return self.run(*steps, args=self.unasked, stdin=prompts)

    def use(self, name, /, **arguments):
        """Run one tool call, and return what the model got back."""
        request = self.turn(call(name, **arguments), "Done.").requests[1]
        return SimpleNamespace(text=request.results[0], failed=request.errors[0])

    @contextlib.contextmanager
    def imported(self, *steps, stdin=""):
        """The lesson as a module, for what a student does by editing it."""
        with self.serve(script(*steps), stdin) as server:
            lesson = self.load()
            lesson.MAIN.mode = "auto"
            lesson.ask = lambda prompt="Go.": lesson.run_turn([], lesson.MAIN, prompt)
            yield lesson, server.requests
        assert not server.rejections and not server.crashes

    def read(self, name):
        return (self.workspace / name).read_bytes()

    def has(self, name):
        return (self.workspace / name).exists()

    def events(self, kind=None, child=False):
        files = self.workspace.glob(".traces/*.jsonl")
        lines = [f.read_text() for f in files if f.name.startswith("child-") == child]
        events = map(json.loads, "".join(lines).splitlines())
        return [event for event in events if kind in (None, event["event"])]


def bash(command):
    return call("bash", command=command)


def python(code):
    return f'{PYTHON} -c "{code}"'


def touch(name):
    return bash(f"echo x > {name}")


def read(path):
    return call("read_file", path=path)


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def edit(path, old, new):
    return call("edit_file", path=path, old_text=old, new_text=new)


def ctrl_c(request):
    _thread.interrupt_main()
    return Failure(0)


def wait_until(condition, patience=30):
    deadline = time.monotonic() + patience
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def is_dead(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True).stdout
    return state.strip()[:1] in (b"", b"Z")


def classroom(*arguments, stdin="", env=None):
    """The command in a process of its own, with both streams in `stdout`."""
    return subprocess.run(
        [sys.executable, "-m", "classroom", *map(str, arguments)],
        cwd=ROOT,
        env=env,
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=300,
    )


def saved(source, folder, name="mine.py"):
    (folder / name).write_text(source, encoding="utf-8")
    return folder / name
