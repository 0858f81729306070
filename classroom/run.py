"""Runs a lesson in a scratch copy of a project: scripted, played or live."""

import itertools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from classroom import Refusal, costs, live, minimal_run, scratch, traces, typed
from classroom.demos import DEMOS, PART_TWO, VERIFY, Demo, Performance
from classroom.exchange import Request
from classroom.forward import Forwarder
from classroom.lessons import lesson_path, minimal_path
from classroom.minimal_demos import MINIMAL_DEMOS
from classroom.play import Player, Stepper
from classroom.project import copy_project
from classroom.recording import Record, RecordingStandIn
from classroom.retell import write_trace
from classroom.rules import Json
from classroom.show import Watcher
from classroom.standin import StandIn
from classroom.terminal import say

ADVICE = """add --minimal, be its model, or check it:
  python -m classroom run {number} --minimal --file "{file}"
  python -m classroom run {number} --play --file "{file}" "PROMPT"
  python -m classroom check {number} "{file}\""""


def run(
    number: int,
    file: Path | None,
    mode: str,
    show: bool,
    flags: list[str],
    part: int = 1,
    step: bool = False,
    project: Path | None = None,
    minimal: bool = False,
) -> int:
    shipped = minimal_path(number) if minimal else lesson_path(number)
    lesson = (file or shipped).resolve()
    if not lesson.is_file():
        raise Refusal(f"{file} is not a file. `start` writes a copy of a lesson for you.")
    advice = ADVICE.format(number=number, file=file)
    if mode == "demo" and not minimal and _is_typed_agent(lesson):
        raise Refusal(f"This script fits copies of code.py. For an agent that you typed, {advice}")
    is_code_py = live.is_copy_of_code_py(lesson)  # which writes its own trace, from lesson 4 on
    if mode == "demo" and minimal and is_code_py:
        raise Refusal("This script fits minimal.py. For a copy of code.py, leave out --minimal.")
    if minimal and (part == 2 or any(re.fullmatch(r"--[\w-]+(=.*)?", flag) for flag in flags)):
        raise Refusal("minimal.py has no flags and no part 2. For code.py, leave out --minimal.")
    check_choices(number, mode, show, flags, part, step, project)
    if project:
        workspace = copy_project(Path(os.path.realpath(os.path.expanduser(project))))
    else:  # either copy is kept, for its files and its trace
        workspace = scratch.copy_sample(Path(tempfile.mkdtemp(prefix="classroom-")))
    say(f"Lesson {number}, in a scratch copy of {project or 'a sample project'}: {workspace}")
    flags = [VERIFY, *flags] if part == 2 else flags
    records: list[Record] = []
    keys = live.users_keys(lesson)
    if mode != "live":
        lesson = scratch.copy_lesson(lesson, workspace.parent)
    if mode == "live":
        status = run_live(lesson, workspace, flags, None if is_code_py else records, keys)
    elif mode == "play":
        status = run_played(lesson, workspace, show, flags, records)
    elif minimal:
        status = _run_minimal_demo(number, lesson, workspace, show, step, records)
    else:
        demo = PART_TWO if number == 6 and VERIFY in flags else DEMOS[number]
        status = run_demo(demo, lesson, workspace, show, flags, step)
    records = [record for record in records if record.is_readable]
    if records and not is_code_py:
        _offer_page(write_trace(records, workspace / ".traces", keys))
    elif any((workspace / ".traces").glob("*.jsonl")):
        report_trace(traces.find(workspace / ".traces"), estimated=mode != "live")
    elif status and file and not minimal and mode != "live" and not has_prompt(flags):
        say(f"If this is the agent that you typed, {advice}")
    return status if status >= 0 else 128 - status  # a signal's, as a shell gives it


def _is_typed_agent(file: Path) -> bool:
    """A copy of code.py reads its arguments with argparse."""
    source = file.read_bytes()
    return b"argv" in source and b"ArgumentParser" not in source


def check_choices(
    number: int, mode: str, show: bool, flags: list[str], part: int, step: bool, project: object
) -> None:
    if show and mode == "live":
        raise Refusal("--show needs the stand-in. After a --live run, `view` its trace instead.")
    if part == 2 and number != 6:
        raise Refusal("Only lesson 6 has a part 2.")
    if step and mode != "demo":
        raise Refusal(f"--step paces a scripted demo. Leave out either it or --{mode}.")
    if mode == "demo" and (project or has_prompt(flags)):
        problem = "fits only the sample project" if project else "takes no prompt"
        raise Refusal(f"A scripted demo {problem}. Add --play to be the model, or --live for one.")


def has_prompt(flags: list[str]) -> bool:
    """Whether some word is neither a flag nor a flag's value."""
    for before, word in itertools.pairwise([VERIFY, *flags]):
        is_value = before.startswith("-") and "=" not in before and not VERIFY.startswith(before)
        is_flag = re.fullmatch(r"-[\w-]+(=.*)?", word)
        if not is_value and not is_flag:
            return True
    return False


def run_demo(
    demo: Demo, lesson: Path, workspace: Path, show: bool, flags: list[str], step: bool = False
) -> int:
    _introduce(demo, flags)
    performance = Performance(demo, say)
    watcher = Watcher()
    stepper = Stepper(performance)

    def observe(body: Json) -> None:
        performance.introduce(Request(body))
        if show:
            watcher.in_brief(body)

    with (
        StandIn(stepper.reply if step else performance) as server,
        tempfile.TemporaryFile() as keys,
    ):
        server.observer = observe
        keys.write(demo.stdin.encode())
        keys.seek(0)
        fence = Path(__file__).with_name("fence.py")
        command = [sys.executable, "-u", str(fence), str(lesson), *demo.flags, *flags]
        environment = scratch.environment(server.url) | demo.settings
        with subprocess.Popen(command, stdin=keys, cwd=workspace, env=environment) as process:
            try:
                stepper.attend(process)
            finally:
                process.kill()  # after Ctrl-C it would go on to the next prompt
    problems = [*server.rejections, *map(str, server.crashes)]
    if process.returncode or problems or not performance.finished():
        reason = problems[0] if problems else "the lesson ended before the script did"
        say(f"\nThe demo stopped: {reason}.")
        return process.returncode or 1
    say("\nEnd of the script.")
    return 0


def _run_minimal_demo(
    number: int, agent: Path, workspace: Path, show: bool, step: bool, records: list[Record]
) -> int:
    demo = MINIMAL_DEMOS[number]
    _introduce(demo, [])
    try:
        server = minimal_run.perform(demo, agent, workspace, show, step, records)
    except ValueError as reason:
        say(f"\nThe demo stopped: {reason}. `check {number}` tells you more.")
        return 1
    if number >= 5:
        minimal_run.show_last_history(server.requests)
    say("\nEnd of the script.")
    return 0


def _introduce(demo: Demo, flags: list[str]) -> None:
    say('No model is involved. The replies come from a script, under the model name "stand-in".')
    say("Token counts are estimates. The lesson's code, the SDK and the tools are real.")
    user_chose_the_mode = any(flag.startswith("--mode") for flag in flags)
    if "auto" in demo.flags and not user_chose_the_mode:
        say("This demo uses --mode auto, so the agent does not ask before a write or a command.")
    say(f"Watch for {demo.watch_for}.")


def run_played(
    lesson: Path, workspace: Path, show: bool, flags: list[str], records: list[Record] | None = None
) -> int:
    say(typed.HELP)
    player = Player()
    with RecordingStandIn(player.reply, [] if records is None else records) as server:
        server.pages["/line"] = player.line
        if show:
            server.observer = Watcher().in_brief
        limits = {name: os.environ[name] for name in scratch.LIMITS if os.getenv(name)}
        command = [sys.executable, "-u", str(Path(__file__).with_name("relay.py")), str(lesson)]
        process = subprocess.Popen(
            [*command, *flags], cwd=workspace, env=scratch.environment(server.url) | limits
        )
        player.attend(process)
    return process.returncode


def run_live(
    lesson: Path,
    workspace: Path,
    flags: list[str],
    records: list[Record] | None = None,
    keys: set[str] | None = None,
) -> int:
    """With `records`, the requests pass through classroom, and `keys` gains those that they use."""
    environment = live.environment(lesson)
    how = "" if has_prompt(flags) else " Type a prompt; q leaves."
    say(f"Live: this uses the endpoint and the key in your settings.{how}")
    if not has_prompt(flags) and live.takes_only_an_argument(lesson):
        prompt = live.ask_for_prompt()
        if prompt in ("", "q"):
            return 0
        flags = [prompt, *flags]
    command = [sys.executable, str(lesson), *flags]
    if records is None:
        return _wait_for(subprocess.Popen(command, cwd=workspace, env=environment))
    endpoint = environment["ANTHROPIC_BASE_URL"]
    with Forwarder(endpoint, records, set() if keys is None else keys) as forwarder:
        environment |= forwarder.settings()
        status = _wait_for(subprocess.Popen(command, cwd=workspace, env=environment))
    if not records:
        say("No request passed through classroom, so there is no trace.")
    return status


def _wait_for(process: subprocess.Popen[bytes]) -> int:
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:
            continue  # it ends the lesson's turn, not the conversation


def _offer_page(trace: Path) -> None:
    say(f'To see the trace as a page: python -m classroom view "{trace}"')


def report_trace(path: Path, estimated: bool) -> None:
    parent, *children = traces.load(path)
    _offer_page(parent.path)
    if children:
        say(traces.headline(children) + (" (Estimates.)" if estimated else ""))
        size, alone = traces.context_sizes([parent, *children])
        if size != alone:
            say(f"The parent's context: {size:,} tokens. Without the children: {alone:,} tokens.")
        if table := costs.table(children):
            say(f"\n{table}")
