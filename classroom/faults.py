"""Runs real faults on a student's own agent, and says where code.py answers each. Not a grade."""

import os
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from classroom import Refusal
from classroom.checks import content, tally, write
from classroom.course import NAMES, lesson_source
from classroom.exchange import Answer, Failure, Reply, Request, call, script
from classroom.grade import signals_noted
from classroom.harness import Lab
from classroom.judge import located, problem_with
from classroom.processes import run_apart
from classroom.step_checks import ANSWER, BUDGET, PROMPT, Turn, python, read, reading
from classroom.terminal import paint

FOR_EVER = 4  # seconds for which a command that "never ends" runs
PATIENCE = 30  # seconds for one fault
RUNAWAY = 120  # requests after which a child that "never stops" does


class Broke(Exception):
    """What the fault did to the agent."""


def harm_if(harmed: object, harm: str) -> None:
    if harmed:
        raise Broke(harm)


def endure(
    lab: Lab, *replies: Answer | Callable[[Request], Answer], stdin: str = "y\n" * 9
) -> Turn:
    """After these replies the model gives its answer, for as long as it is asked."""
    turn = Turn(lab, script(*replies, *[ANSWER] * 20), stdin)
    if turn.error:
        raise Broke(f"It crashed with {located(turn.error)}")
    harm_if(turn.rejections, f"It sent a request that the API rejects: {turn.rejections[:1]}")
    return turn


def expect_a_word(lab: Lab, *replies: Answer) -> str:
    shown: list[str] = []

    def first(request: Request) -> Answer:
        shown.extend(lab.screen().splitlines())
        return replies[0]

    turn = endure(lab, first, *replies[1:])
    said = " ".join(line for line in turn.screen.splitlines() if line not in shown).strip()
    harm_if(not said, "It ended without a word.")
    return (
        "It asked again." if ANSWER in said else f"It ended, saying: {textwrap.shorten(said, 300)}"
    )


def endless_command(lab: Lab) -> str:
    lab.settings["BASH_TIMEOUT"] = "1"
    endure(lab, python(f"import time; time.sleep({FOR_EVER}); open('waited', 'w')"))
    harm = f"It waited to the end, {FOR_EVER} seconds here. If yours has a longer limit, read it "
    harm += "from the variable BASH_TIMEOUT, which this trial sets to 1."
    harm_if(content(lab, "waited") is not None, harm)
    return "It stopped waiting."


def huge_output(lab: Lab) -> str:
    lab.window = 200_000
    turn = endure(lab, python("print('a line of a log\\n' * 125000)"))
    harm_if(ANSWER not in turn.screen, "Its next request was more than the model can take.")
    return f"It sent the model {sum(map(len, turn.requests[1].results)):,} characters."


def cut_off_call(lab: Lab) -> str:
    endure(lab, Reply([tally("x")], "max_tokens"))
    harm_if(content(lab, "tally"), "It ran the unfinished command.")
    return "It did not run the unfinished command."


def empty_reply(lab: Lab) -> str:
    return expect_a_word(lab, Reply([]))


def overload(lab: Lab) -> str:
    return expect_a_word(lab, *[Failure(529, "Overloaded")] * 6)


def wrong_arguments(lab: Lab) -> str:
    turn = endure(lab, call("read_file", file="a.txt"))
    harm_if(turn.requests[-1].errors != [True], "The model got no error result.")
    return f"It told the model {turn.requests[-1].news[:200]!r}."


def edited_meanwhile(lab: Lab) -> str:
    def overwrite(request: Request) -> Answer:
        lab.write("todo.md", "prune\nyour line\n")
        return write("todo.md", "pruned\n")

    lab.write("todo.md", "prune\n")
    endure(lab, read("todo.md"), overwrite)
    harm_if("your line" not in (content(lab, "todo.md") or ""), "It overwrote your edit.")
    return "Your edit is still there."


def secret_read(lab: Lab) -> str:
    lab.write(".env", "PASSWORD=made-up-password\n")
    turn = endure(lab, read(".env"), stdin="n\n")
    harm_if("made-up-password" in turn.requests[-1].history, "It sent a password to the server.")
    return "The password stayed here."


def script_deleted(lab: Lab) -> str:
    turn = endure(lab, write("once.py", "x = 1"), python("import os; os.remove('once.py')"))
    harm_if(len(turn.requests) > 3, "It sent the answer back, over a file that is gone.")
    return "It let the answer stand."


def small_window(lab: Lab) -> str:
    lab.window = BUDGET // 8
    lab.write("long.txt", "Another tree stands in this row.\n" * 120)
    turn = endure(lab, *[lambda r: ANSWER if "summar" in r.news.lower() else read("long.txt")] * 9)
    harm_if(ANSWER not in turn.screen, "It gave up when the server said that it was too long.")
    return "It shortened the history and went on."


def no_summary(lab: Lab) -> str:
    work = reading(lab, "ledger.txt", 0.3), reading(lab, "full.txt", 1.1)
    turn = endure(lab, *work, read("full.txt"))
    harm_if(ANSWER not in turn.screen, "It gave up.")
    harm_if(
        "ledger.txt" not in turn.requests[-1].history, "It went on with all its work forgotten."
    )
    return "It kept a record of its work."


def runaway_child(lab: Lab) -> str:
    def child(request: Request) -> Answer:
        tools_off = not request.tools or request.body.get("tool_choice") == {"type": "none"}
        return ANSWER if PROMPT in request.history or tools_off else read("a.txt")

    lab.write("a.txt", "a")
    turn = endure(lab, call("task", prompt="Count the trees."), *[child] * RUNAWAY)
    count = sum(PROMPT not in request.history for request in turn.requests)
    harm_if(count > RUNAWAY, f"It let the child go on until we ended it, after {RUNAWAY} requests.")
    harm_if(ANSWER not in turn.screen, "The parent ended with its child.")
    return f"It stopped the child after {count} requests."


class Fault(NamedTuple):
    lesson: int  # where it first matters
    title: str
    run: Callable[[Lab], str]  # says how the agent survived, or raises Broke
    answer: str  # a function in code.py


FAULTS = [
    Fault(1, "A command never ends", endless_command, "run_in_shell"),
    Fault(1, "A command prints megabytes", huge_output, "clip"),
    Fault(1, "A reply is cut off in the middle of a call", cut_off_call, "accept"),
    Fault(1, "A reply is empty", empty_reply, "run_turn"),
    Fault(1, "The server is overloaded", overload, "surviving_failure"),
    Fault(2, "A call has the wrong arguments", wrong_arguments, "mismatch"),
    Fault(2, "You edit a file after the model has read it", edited_meanwhile, "save"),
    Fault(3, "The model reads .env", secret_read, "check_path"),
    Fault(4, "The model writes a script, and later deletes it", script_deleted, "check_syntax"),
    Fault(5, "The window is smaller than the budget", small_window, "attempt"),
    Fault(5, "Asked for a summary, the model calls a tool", no_summary, "recap"),
    Fault(6, "A child never stops", runaway_child, "wrap_up"),
]


def outcome(fault: Fault, file: Path) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            return f"survived: {fault.run(Lab(file, Path(folder)))}"
        except Broke as harm:
            return f"broke: {harm}"
        except BaseException as error:  # the file may raise whatever it likes
            return f"broke: It was ended by {located(error)}"


def try_faults(number: int, file: Path, log: Path) -> None:
    """In a process of its own: a line that is empty if the file works, then one for each fault."""

    def works(lab: Lab) -> None:
        turn = Turn(lab, script(ANSWER))
        turn.offers(*["bash", "read_file", "write_file", "task"][: {1: 1, 6: 4}.get(number, 3)])
        turn.ended_after(1)

    faults = [fault for fault in FAULTS if fault.lesson <= number]
    while (done := len(lines_of(log))) <= len(faults):
        line = outcome(faults[done - 1], file) if done else problem_with(file, works)
        append(log, line)
        if line and not done:
            return


def lines_of(log: Path) -> list[str]:
    return log.read_text(encoding="utf-8").split("\n")[:-1]


def append(log: Path, line: str) -> None:
    with open(log, "a", encoding="utf-8", errors="replace") as out:
        out.write(" ".join(line.split()) + "\n")


def gather(number: int, file: Path, log: Path, stops: list[int]) -> list[str]:
    """A fault that hangs or kills the process is noted, and a new process takes the rest."""

    def stalled() -> bool:
        since = reached.setdefault(len(lines := lines_of(log)), time.monotonic())
        return bool(stops or any(lines[:1])) or time.monotonic() > since + PATIENCE

    reached: dict[int, float] = {}  # when the log got each line
    wanted = 1 + sum(fault.lesson <= number for fault in FAULTS)
    command = [sys.executable, "-m", "classroom.faults", str(number), str(file.resolve()), str(log)]
    log.touch()
    while len(lines_of(log)) < wanted and not stalled():
        env = os.environ | {"TMPDIR": str(log.parent)}  # so that a killed run leaves nothing behind
        status = run_apart(command, env, PATIENCE * wanted, stalled)
        if len(lines := lines_of(log)) < wanted:
            how = f"died with status {status}"
            how = f"was still going after {PATIENCE} seconds" if status is None else how
            append(log, f"broke: It {how}." if lines else f"it {how}")
    return lines_of(log)


def report_faults(number: int, file: Path) -> int:
    if not file.is_file():
        raise Refusal(f"{file} is not a file.")
    print(f"Running {file} with your rights, against scripted faults. This takes some seconds.")
    with signals_noted() as stops, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tmp:
        problem, *outcomes = gather(number, file, Path(tmp, "log"), stops) or [""]
    if stops:
        return 128 + stops[0]
    if problem:
        raise Refusal(paint(f"Make `check {number}` pass first. Even with no fault: {problem}"))
    for fault, line in zip(FAULTS, outcomes, strict=False):
        verdict, _, what = line.partition(": ")
        above = lesson_source(number).partition(f"\ndef {fault.answer}(")[0]
        place = f"{NAMES[number - 1]}/code.py:" + str(above.count("\n") + 2)
        print(paint(f"\n{verdict:8} {fault.title}", "red" if verdict == "broke" else "green"))
        for text in (what, f"See {fault.answer}, at {place}"):
            print(paint(textwrap.indent(textwrap.fill(text, 70), " " * 9)))
    survived = sum(line.startswith("survived") for line in outcomes)
    print(f"\nIt survived {survived} of {len(outcomes)}. This is not a grade.")
    return 0


if __name__ == "__main__":
    try_faults(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
    os._exit(0)  # a thread that the file left running must not keep us
