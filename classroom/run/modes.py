"""Runs a lesson in this process, in a scratch copy of a project: scripted, played or live."""

import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from classroom import Refusal, say
from classroom.harness import scratch
from classroom.harness.launch import isolate, run_as_main
from classroom.run import play
from classroom.run.demos import DEMOS, SECOND_PARTS, Demo, Performance
from classroom.run.project import SAMPLE, copy_project
from classroom.run.show import Watcher
from classroom.standin.messages import Answer, Model, Request
from classroom.standin.server import StandIn

LEAVING = threading.Event()


@dataclass
class Choices:
    lesson: int
    file: Path
    flags: list[str]  # for the lesson
    play: bool
    live: bool
    show: bool
    step: bool
    part: int
    project: Path | None

    def __post_init__(self) -> None:
        is_scripted = not self.play and not self.live
        has_prompt = self.flags and not self.flags[0].startswith("-")
        if self.show and self.live:
            raise Refusal("--show needs the stand-in. After a --live run, `view` its trace.")
        if self.part == 2 and self.lesson not in SECOND_PARTS:
            raise Refusal("Only lessons 3 and 6 have a part 2.")
        if self.step and not is_scripted:
            raise Refusal("--step is for a scripted demo. Leave out --play or --live.")
        if is_scripted and (self.project or has_prompt):
            raise Refusal("A script has its own prompt and project. Add --play, or --live.")


class Echo(io.TextIOBase):
    """An agent's stdin. If no terminal shows the lines that are read, this does."""

    def __init__(self, lines: TextIO) -> None:
        self.lines = lines
        self.typed: list[str] = []
        if isinstance(lines, io.TextIOWrapper):
            lines.reconfigure(errors="replace")

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        line = self.lines.readline(size)
        self.typed.append(line)
        if not self.isatty():
            say(line.rstrip("\n"))
        return line

    def isatty(self) -> bool:
        return self.lines.isatty()

    def fileno(self) -> int:
        return self.lines.fileno()

    def reconfigure(self, errors: str) -> None:
        """That is done already. A real stream would refuse it after its first read."""


def run(choices: Choices) -> int:
    file = choices.file
    demo = (SECOND_PARTS if choices.part == 2 else DEMOS)[choices.lesson]
    flags = [*demo.flags, *choices.flags]
    workspace = copy_project(choices.project or SAMPLE, demo.files)
    original = choices.project or "a sample project"
    say(f"Lesson {choices.lesson}, in a copy of {original}: {workspace}")
    status = 130
    with suppress(KeyboardInterrupt):  # a student's agent may not catch it
        if choices.live:
            say("Live: this uses the server and the key in your settings.")
            status = run_as_main(file, flags, workspace)  # the original, which finds your .env
        elif choices.play:
            status = run_played(file, flags, workspace, choices.show)
        else:
            status = run_demo(demo, file, flags, workspace, choices)
    if any(workspace.glob(".traces/*.jsonl")):
        traces = workspace / ".traces"
        say(f'To see the trace as a page: python -m classroom view "{traces}"')
    if LEAVING.is_set():  # the server's thread may be reading stdin, and only this can end that
        os._exit(130)
    return status


def run_played(file: Path, flags: list[str], workspace: Path, show: bool) -> int:
    say(play.HELP)
    if not sys.stdin.isatty():
        sys.stdin = Echo(sys.stdin)
    player = play.Player()
    leave_on_ctrl_c(when=player.asking.locked)
    limits = {name: os.environ[name] for name in scratch.LIMITS if name in os.environ}
    with StandIn(watched(player) if show else player) as server:
        return run_copy(file, flags, workspace, scratch.connection(server.url) | limits)


def run_demo(demo: Demo, file: Path, flags: list[str], workspace: Path, choices: Choices) -> int:
    say("No model is involved. A script gives the replies, and the user's answers.")
    say("Token counts are estimates. The lesson's code, the SDK and the tools are real.")
    say(f"Watch for {demo.watch_for}.\n\nyou> {demo.prompt}")
    performance = Performance(demo.script())
    model = paced(performance, sys.stdin) if choices.step else performance
    sys.stdin = Echo(io.StringIO(demo.typed))
    leave_on_ctrl_c(when=lambda: True)
    with StandIn(watched(model) if choices.show else model) as server:
        settings = scratch.connection(server.url) | demo.settings
        status = run_copy(file, [demo.prompt, *flags], workspace, settings)
    problems = [*server.rejections, *server.crashes]
    if status or problems or not performance.has_ended:
        reason = problems[0] if problems else "the program ended with replies left to play"
        say(f"\nThe demo stopped: {reason}")
        return status or 1
    say("\nEnd of the script.")
    return 0


def run_copy(file: Path, args: list[str], workspace: Path, settings: dict[str, str]) -> int:
    copy = scratch.copy_agent(file, workspace.with_name("agent"))
    copy.with_name(".env").write_text(scratch.dotenv_of(settings), encoding="utf-8")
    isolate(copy, scratch.environment() | settings)
    return run_file(copy, args, workspace)


def run_file(file: Path, args: list[str], workspace: Path) -> int:
    try:
        return run_as_main(file, args, workspace)
    except Exception:
        traceback.print_exc()
        return 1


def watched(model: Model) -> Model:
    watcher = Watcher()

    def show_and_reply(request: Request) -> Answer:
        watcher.in_brief(request)
        return model(request)

    return show_and_reply


def paced(model: Model, keyboard: TextIO) -> Model:
    def wait_and_reply(request: Request) -> Answer:
        say("What will the model do next? Press Enter.")
        keyboard.readline()
        return model(request)

    return wait_and_reply


def leave_on_ctrl_c(when: Callable[[], bool]) -> None:
    """The agent ends its turn as usual, so that its trace says why. Then its input ends too."""

    def handle(*details: object) -> None:
        if LEAVING.is_set():
            os._exit(130)
        if when():
            LEAVING.set()
            sys.stdin = io.StringIO()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle)
