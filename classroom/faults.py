"""Runs real faults on a student's own agent, and says where each is mended. Not a grade."""

import contextlib
import os
import signal
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from classroom import Refusal, fence, forks, steps
from classroom.checks import content, tally, write
from classroom.exchange import Answer, Failure, Reply, Request, call, script
from classroom.grade import signals_noted
from classroom.harness import Lab
from classroom.judge import lab_for, located, problem_with
from classroom.lessons import NAMES, lesson_source
from classroom.processes import run_apart
from classroom.rules import plain_text
from classroom.step_checks import ANSWER, BUDGET, PROMPT, Turn, python, read, reading
from classroom.submissions import wrong_format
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
    _expect_no_crash(turn)
    return turn


def _expect_no_crash(turn: Turn) -> None:
    if turn.error:
        raise Broke(f"It crashed with {located(turn.error)}")
    if turn.rejections:
        raise Broke(f"It sent a request that the API rejects: {turn.rejections[0]}")


def expect_a_word(lab: Lab, *replies: Answer) -> str:
    shown: list[str] = []

    def first(request: Request) -> Answer:
        shown.extend(lab.screen().splitlines())
        return replies[0]

    turn = endure(lab, first, *replies[1:])
    said = " ".join(line for line in turn.screen.splitlines() if line not in shown).strip()
    harm_if(not said, "It ended, and did not tell you why.")
    if ANSWER in said:
        return "It sent the request again."
    return f"It ended, saying: {textwrap.shorten(said, 300)}"


def endless_command(lab: Lab) -> str:
    lab.settings["BASH_TIMEOUT"] = "1"
    endure(lab, python(f"import time; time.sleep({FOR_EVER}); open('waited', 'w')"))
    harm = f"It waited to the end of the command, which took {FOR_EVER} seconds here. "
    harm += "If your agent has a time limit, read it from the variable BASH_TIMEOUT. "
    harm += "This check sets that variable to 1."
    harm_if(content(lab, "waited") is not None, harm)
    return "It stopped waiting."


def huge_output(lab: Lab) -> str:
    lab.window = 200_000
    turn = endure(lab, python("print('a line of a log\\n' * 125000)"))
    harm_if(ANSWER not in turn.screen, "Its next request was too large for the model.")
    return f"It sent the model {sum(map(len, turn.requests[1].results)):,} characters."


def cut_off_call(lab: Lab) -> str:
    endure(lab, Reply([tally("x")], "max_tokens"))
    harm_if(content(lab, "tally"), "It ran the unfinished command.")
    return "It did not run the unfinished command."


def empty_reply(lab: Lab) -> str:
    return expect_a_word(lab, Reply([]))


def overload(lab: Lab) -> str:
    return expect_a_word(lab, *[Failure(529, "Overloaded")] * 6)


@contextlib.contextmanager
def _pressing_ctrl_c(lab: Lab) -> Iterator[None]:
    """Interrupts the program once a command has made the folder `running`, and removes it."""
    running = lab.workspace / "running"
    finished = threading.Event()

    def press() -> None:
        while not finished.wait(0.01):
            if running.exists():
                lab.press_ctrl_c()
                running.rmdir()
                return

    # A background job ignores Ctrl-C unless it is told otherwise.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    finger = threading.Thread(target=press)
    finger.start()
    try:
        yield
    finally:
        finished.set()
        finger.join()
        signal.signal(signal.SIGINT, handler)


def _interrupted_command(lab: Lab) -> str:
    # The command ends when the key is pressed, as it would on a terminal.
    waiting = "import os, time\nos.mkdir('running')\n"
    waiting += "while os.path.exists('running'):\n    time.sleep(0.01)\n"
    lab.write("wait.py", waiting)
    next_prompt = "Now count the bees."
    # An agent that asks nothing takes the y for a prompt, which does no harm.
    keys = f"{PROMPT}\ny\n{next_prompt}\n"
    try:
        with _pressing_ctrl_c(lab):
            turn = Turn(lab, script(python("import wait"), *[ANSWER] * 20), keys, arguments=[])
    except KeyboardInterrupt:
        raise Broke("Ctrl-C ended the whole program, and the conversation was lost.") from None
    alone = "It holds no conversation: it needs its prompt as an argument. "
    harm_if(not turn.requests, f"{alone}So after Ctrl-C, it cannot take another prompt.")
    _expect_no_crash(turn)
    later = turn.requests[1:]
    harm_if(not any(next_prompt in each.news for each in later), "It did not take the next prompt.")
    harm_if(not plain_text(later[0].new_blocks), "It continued the turn that you had stopped.")
    return "It ended the turn, and took the next prompt."


def _rejected_reply(lab: Lab) -> str:
    turn = endure(lab, ["\n", python("print(1)")])
    harm_if(ANSWER not in turn.screen, "It stopped at a reply that had a blank text and a call.")
    return "It left the blank text out of the history."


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
    return "The password did not go to the server."


def script_deleted(lab: Lab) -> str:
    turn = endure(lab, write("once.py", "x = 1"), python("import os; os.remove('once.py')"))
    harm_if(len(turn.requests) > 3, "It sent the answer back because of a deleted file.")
    harm_if(ANSWER not in turn.screen, "The turn failed because of a deleted file.")
    return "It accepted the answer."


def small_window(lab: Lab) -> str:
    def reader(request: Request) -> Answer:
        return ANSWER if "summar" in request.news.lower() else read("long.txt")

    lab.window = BUDGET // 8
    lab.write("long.txt", "Another tree stands in this row.\n" * 120)
    turn = endure(lab, *[reader] * 9)
    harm_if(ANSWER not in turn.screen, "It stopped when a request was too long for the server.")
    return "It shortened the history and continued."


def no_summary(lab: Lab) -> str:
    work = [reading(lab, "ledger.txt", 0.3), reading(lab, "full.txt", 1.1)]
    turn = endure(lab, *work, read("full.txt"))
    harm_if(ANSWER not in turn.screen, "It stopped without an answer.")
    remembered = "ledger.txt" in turn.requests[-1].history
    harm_if(not remembered, "It continued, but it had forgotten all its work.")
    return "It kept a record of its work."


def _dropped_rule(lab: Lab) -> str:
    rule = "Never touch the quince."
    model = script("Noted.", reading(lab, "full.txt", 1.1), "A file was read.", *[ANSWER] * 20)
    turn = Turn(lab, model, f"{rule}\n{PROMPT}\n", arguments=[])
    harm_if(not turn.requests, "It holds no conversation: it needs its prompt as an argument.")
    _expect_no_crash(turn)
    last = turn.requests[-1].history
    harm_if(rule not in last, "After a compaction, the rule from your first prompt was gone.")
    return "It kept your first prompt, word for word."


def runaway_child(lab: Lab) -> str:
    def child(request: Request) -> Answer:
        tools_off = not request.tools or request.body.get("tool_choice") == {"type": "none"}
        return ANSWER if PROMPT in request.history or tools_off else read("a.txt")

    lab.write("a.txt", "a")
    turn = endure(lab, call("task", prompt="Count the trees."), *[child] * RUNAWAY)
    count = sum(PROMPT not in request.history for request in turn.requests)
    harm_if(count > RUNAWAY, f"The child was still running after {RUNAWAY} requests.")
    harm_if(ANSWER not in turn.screen, "When the child stopped, the parent stopped too.")
    return f"It stopped the child after {count} requests."


def _blamed_child(lab: Lab) -> str:
    task = call("task", prompt="Count the trees.")
    turn = endure(lab, write("prune.py", "def ("), task)
    of_child = [each for each in turn.requests if PROMPT not in each.history]
    harm_if(not of_child, "It started no child.")
    harm = f"The child made {len(of_child)} requests in place of one."
    harm_if(len(of_child) > 1, f"{harm} It was sent back because its parent broke prune.py.")
    objected = "prune.py" in turn.requests[-1].news
    harm_if(not objected, "The parent was not sent back, although it had broken prune.py.")
    return "The child made one request, and only the parent was sent back."


def _unheard_no(lab: Lab) -> str:
    reason = "no, I need that table"
    turn = endure(lab, call("task", prompt="Tidy up."), tally("x"), "Done.", stdin=f"{reason}\n")
    harm = f"You told the child {reason!r}, and its parent never got those words."
    harm_if(reason not in turn.requests[-1].history, harm)
    return "The parent got your words."


class Fault(NamedTuple):
    lesson: int  # where it first matters
    title: str  # also the heading of its mend, in docs/mending.md
    run: Callable[[Lab], str]  # says how the agent survived, or raises Broke
    answer: str  # a function in code.py


FAULTS = [
    Fault(1, "A command never ends", endless_command, "run_in_shell"),
    Fault(1, "A command prints megabytes", huge_output, "clip"),
    Fault(1, "The server is overloaded", overload, "surviving_failure"),
    Fault(1, "A reply is cut off in the middle of a call", cut_off_call, "accept"),
    Fault(1, "A reply is empty", empty_reply, "run_turn"),
    Fault(1, "You press Ctrl-C during a command", _interrupted_command, "answering_every_call"),
    Fault(2, "A call has the wrong arguments", wrong_arguments, "mismatch"),
    Fault(2, "You edit a file after the model has read it", edited_meanwhile, "save"),
    Fault(3, "The model reads .env", secret_read, "check_path"),
    Fault(4, "The model writes a script, and later deletes it", script_deleted, "check_syntax"),
    Fault(5, "The window is smaller than the budget", small_window, "attempt"),
    Fault(5, "Asked for a summary, the model calls a tool", no_summary, "recap"),
    Fault(6, "A child never stops", runaway_child, "wrap_up"),
    Fault(
        6, "A child is sent back over a file that its parent broke", _blamed_child, "check_syntax"
    ),
    Fault(1, "The server rejects its own reply", _rejected_reply, "accept"),
    Fault(5, "A summary drops your rule", _dropped_rule, "recap"),
    Fault(6, "You tell a child no, and its parent never hears", _unheard_no, "subagent"),
]
_NEW_TOOLS = {1: ["bash"], 2: ["read_file", "write_file"], 6: ["task"]}


def _faults_until(number: int) -> list[Fault]:
    return [fault for fault in FAULTS if fault.lesson <= number]


def outcome(fault: Fault, file: Path) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with fence.only_our_servers():
                return f"survived: {fault.run(lab_for(file, Path(folder)))}"
        except Broke as harm:
            return f"broke: {harm}"
        except BaseException as error:  # the file may raise whatever it likes
            return f"broke: It was ended by {located(error)}"


def try_faults(number: int, file: Path, log: Path) -> None:
    """In a process of its own: a line that is empty if the file works, then one for each fault."""

    def works(lab: Lab) -> None:
        turn = Turn(lab, script(ANSWER))
        for lesson in range(1, number + 1):
            turn.offers(*_NEW_TOOLS.get(lesson, []))
        turn.ended_after(1)

    if not lines_of(log):
        problem = problem_with(file, works)
        append(log, problem)
        if problem:
            return
    tried = len(lines_of(log)) - 1  # by an earlier process, which then died
    for fault in _faults_until(number)[tried:]:
        append(log, outcome(fault, file))


def lines_of(log: Path) -> list[str]:
    return log.read_text(encoding="utf-8").split("\n")[:-1]


def append(log: Path, line: str) -> None:
    with open(log, "a", encoding="utf-8", errors="replace") as out:
        out.write(" ".join(line.split()) + "\n")


def gather(number: int, file: Path, log: Path, stops: list[int]) -> list[str]:
    """A fault that hangs or kills the process is noted, and a new process takes the rest."""

    reached: dict[int, float] = {}  # when the log got each line

    def must_stop() -> bool:
        lines = lines_of(log)
        since = reached.setdefault(len(lines), time.monotonic())
        fails_with_no_fault = any(lines[:1])
        return bool(stops) or fails_with_no_fault or time.monotonic() > since + PATIENCE

    wanted = 1 + len(_faults_until(number))
    command = [sys.executable, "-m", "classroom.faults", str(number), str(file.resolve()), str(log)]
    env = os.environ | {"TMPDIR": str(log.parent)}  # so that a killed run leaves nothing behind
    log.touch()
    while len(lines_of(log)) < wanted and not must_stop():
        status = run_apart(command, env, PATIENCE * wanted, must_stop)
        lines = lines_of(log)
        if len(lines) < wanted:
            hung = f"was still going after {PATIENCE} seconds"
            how = hung if status is None else f"died with status {status}"
            append(log, f"broke: It {how}." if lines else f"it {how}")
    return lines_of(log)


def report_faults(number: int, file: Path) -> int:
    if not file.is_file():
        raise Refusal(f"{file} is not a file.")
    if problem := wrong_format(str(file)):
        raise Refusal(f"{file}: {problem}")
    print(f"Trying scripted faults on {file}. This runs the file, and takes some seconds.")
    with signals_noted() as stops, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tmp:
        lines = gather(number, file, Path(tmp, "log"), stops)
    if stops:
        return 128 + stops[0]
    problem, *outcomes = lines
    if problem:
        advice = f"Make `check {number}` pass first."
        raise Refusal(paint(f"{advice} Your agent fails even without a fault: {problem}"))
    results = list(zip(_faults_until(number), outcomes, strict=False))
    results.sort(key=lambda result: _line_of_mend(result[0]))  # the order in which to mend them
    for fault, line in results:
        if fault.lesson == number:
            _print_in_full(fault, line)
    if number > 1:
        print("\nFrom earlier lessons:")
    for fault, line in results:
        if fault.lesson < number:
            _print_in_brief(fault, line)
    survived = sum(line.startswith("survived") for line in outcomes)
    print(f"\nIt survived {survived} of {len(outcomes)}. This is not a grade.")
    return 0


def _headline(fault: Fault, line: str) -> str:
    verdict = line.partition(": ")[0]
    return paint(f"{verdict:8} {fault.title}", "red" if verdict == "broke" else "green")


def _print_in_full(fault: Fault, line: str) -> None:
    what_happened = textwrap.fill(line.partition(": ")[2], 70)
    number = _line_number(lesson_source(fault.lesson), f"def {fault.answer}(")
    function = f"{NAMES[fault.lesson - 1]}/code.py:{number}"
    details = (
        f"{what_happened}\nThe mend: {_mend_of(fault)}\nIn code.py: {fault.answer}, at {function}"
    )
    print(f"\n{_headline(fault, line)}")
    print(paint(textwrap.indent(details, " " * 9)))


def _print_in_brief(fault: Fault, line: str) -> None:
    where = f" ({_mend_of(fault)})" if line.startswith("broke") else ""
    print(f"{_headline(fault, line)}{where}")


def _mend_of(fault: Fault) -> str:
    return f"docs/mending.md:{_line_of_mend(fault)}"


def _line_of_mend(fault: Fault) -> int:
    return _line_number(steps.mending_page(), f"### {fault.title}\n")


def _line_number(text: str, start: str) -> int:
    """The number of the line that starts so."""
    above = text.partition(f"\n{start}")[0]
    return above.count("\n") + 2


if __name__ == "__main__":
    Lab.apart = forks.AVAILABLE
    try_faults(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
    os._exit(0)  # a thread that the file left running must not keep us
