"""Plays a scripted demo on minimal.py, or on an agent that a student typed."""

import subprocess
import sys
from pathlib import Path

from classroom import scratch
from classroom.demos import Demo, Performance
from classroom.exchange import Request
from classroom.play import Stepper
from classroom.recording import Record, RecordingStandIn, size_of
from classroom.rules import Json, blocks_of
from classroom.show import Watcher, brief_line
from classroom.standin import StandIn
from classroom.terminal import paint, say


def perform(
    demo: Demo, agent: Path, workspace: Path, show: bool, step: bool, records: list[Record]
) -> StandIn:
    """Run the agent to the script's end, or raise ValueError with the reason."""
    performance = Performance(demo, lambda prompt: None)
    stepper = Stepper(performance)
    answers = iter(demo.approvals.splitlines())

    def answer_question(body: Json) -> Json:
        line = next(answers, "y")  # a file of a later lesson may ask in an earlier demo too
        print(paint(f"{body['prompt']}{line}"))
        return {"line": line}

    [prompt] = demo.prompts
    say(f"\nyou> {prompt}")
    with RecordingStandIn(stepper.reply if step else performance, records) as server:
        server.pages["/line"] = answer_question
        if show:
            server.observer = Watcher().in_brief
        relay = Path(__file__).with_name("relay.py")
        command = [sys.executable, "-u", str(relay), str(agent), prompt]
        budget = {"CONTEXT_BUDGET": "128000"}  # `check` sets one too, so a file may rely on it
        environment = scratch.environment(server.url) | budget | demo.settings
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, cwd=workspace, env=environment
        ) as process:
            try:
                stepper.attend(process)
            finally:
                process.kill()
    if problems := [*server.rejections, *map(str, server.crashes)]:
        raise ValueError(problems[0])
    if process.returncode or not performance.finished():
        raise ValueError("the agent ended before the script did")
    return server


def show_last_history(requests: list[Request]) -> None:
    """What a compaction or a child left in messages[]. Sizes are estimated tokens."""
    watcher = Watcher()
    of_child = [each for each in requests if watcher.speaker(each) == "child"]
    owner = "parent" if of_child else "agent"
    say(f"\nThe {owner}'s messages[] in its last request, with each block's size in tokens:")
    for index, message in enumerate(requests[-1].messages):
        for block in _spoken(message):
            say(f"  {brief_line(f'messages[{index}] ' + block['type'], block)}")
    if of_child:
        childs = size_of(of_child[-1].messages)
        parents = size_of(requests[-1].messages)
        say(f"The child's messages[] grew to {childs:,} tokens, and is gone.")
        say(f"The parent's holds {parents:,} tokens, and none of the five files.")


def _spoken(message: Json) -> list[Json]:
    """A scripted thinking block holds no thought."""
    return [block for block in blocks_of(message["content"]) if block["type"] != "thinking"]
