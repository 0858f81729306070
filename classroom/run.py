"""Runs a lesson in a scratch copy of the sample project: scripted, played or live."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from classroom import Refusal, scratch, traces, typed
from classroom.course import lesson_path
from classroom.demos import DEMOS, Demo, Performance
from classroom.play import Player
from classroom.show import Watcher
from classroom.standin import StandIn
from classroom.terminal import say


def run(number: int, file: Path | None, mode: str, show: bool, flags: list[str]) -> int:
    lesson = (file or lesson_path(number)).resolve()
    if not lesson.is_file():
        raise Refusal(f"{file} is not a file. `start` writes a copy of a lesson for you.")
    if show and mode == "live":
        raise Refusal("--show needs the stand-in. After a --live run, `view` its trace instead.")
    folder = Path(tempfile.mkdtemp(prefix="classroom-"))  # kept, for its files and its trace
    workspace = scratch.copy_sample(folder)
    say(f"Lesson {number}, in a scratch copy of a sample project: {workspace}")
    if mode == "live":
        status = run_live(lesson, workspace, flags)
    elif mode == "play":
        status = run_played(scratch.copy_lesson(lesson, folder), workspace, show, flags)
    else:
        status = run_demo(
            DEMOS[number], scratch.copy_lesson(lesson, folder), workspace, show, flags
        )
    if any((workspace / ".traces").glob("*.jsonl")):
        report_trace(traces.find(workspace / ".traces"), estimated=mode != "live")
    return status


def run_demo(demo: Demo, lesson: Path, workspace: Path, show: bool, flags: list[str]) -> int:
    say("No model is involved: its replies are scripted, and token counts are estimates.")
    say(f"The lesson's code, the SDK and the tools are real.\nWatch for {demo.watch_for}.")
    performance = Performance(demo, say)
    with StandIn(performance) as server:
        if show:
            server.observer = Watcher().in_brief
        status = subprocess.run(
            [sys.executable, str(lesson), *demo.flags, *flags],
            input=demo.stdin.encode(),
            cwd=workspace,
            env=scratch.environment(server.url) | demo.settings,
        ).returncode
    problems = [*server.rejections, *map(str, server.crashes)]
    if status or problems or not performance.finished():
        say(f"\nThe demo stopped: {[*problems, 'the lesson ended before the script did'][0]}.")
        return status or 1
    say("\nEnd of the script.")
    return 0


def run_played(lesson: Path, workspace: Path, show: bool, flags: list[str]) -> int:
    say(typed.HELP)
    player = Player()
    with StandIn(player.reply) as server:
        server.pages["/line"] = player.line
        if show:
            server.observer = Watcher().in_brief
        limits = {name: os.getenv(name, "") for name in ("CONTEXT_BUDGET", "BASH_TIMEOUT")}
        command = [sys.executable, str(Path(__file__).with_name("relay.py")), str(lesson), *flags]
        process = subprocess.Popen(
            command, cwd=workspace, env=scratch.environment(server.url) | limits
        )
        player.attend(process)
    return process.returncode


def run_live(lesson: Path, workspace: Path, flags: list[str]) -> int:
    say("Live: this uses the endpoint and the key in your settings. Type a prompt; q leaves.")
    process = subprocess.Popen([sys.executable, str(lesson), *flags], cwd=workspace)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:
            continue  # it ends the lesson's turn, not the conversation


def report_trace(path: Path, estimated: bool) -> None:
    parent, *children = traces.load(path)
    if children:
        say(traces.headline(children) + (" (Estimates.)" if estimated else ""))
    say(f'To see the trace as a page: python -m classroom view "{parent.path}"')
