"""Judges one submission. It runs the student's code, so grade.py gives it a process of its own."""

import ast
import contextlib
import faulthandler
import functools
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from classroom import Refusal, fence, forks, scratch
from classroom.checks import CHECKS, expect
from classroom.demos import DEMOS, PART_TWO, Demo, Performance
from classroom.disk import lack_of_room
from classroom.exchange import Failure, Reply, call, script
from classroom.exercise import Exercise, is_copy_of_code_py
from classroom.explore_checks import EXPLORE_CHECKS, EXPLORE_NOTES
from classroom.harness import CutShort, Flood, Lab, written_to
from classroom.minimal_checks import MINIMAL_CHECKS
from classroom.step_checks import checks_for

Check = Callable[[Lab], object]
CHECKS_FAULT = "the check itself failed"
NOT_TRIED = "not tried"
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


def demo_runs(number: int, lesson: int, lab: Lab, demo: Demo | None = None) -> None:
    demo = demo or DEMOS[number]
    scratch.copy_sample(lab.workspace.parent)
    lab.settings |= demo.settings
    demo_expects_no_questions = number < 3 <= lesson  # permissions came after it was written
    flags = ["--mode", "auto"] if demo_expects_no_questions else demo.flags
    performance = Performance(demo, lambda prompt: None)
    try:
        run = lab.run_model(performance, flags, demo.stdin)
    except ValueError as error:  # the script met a request that it did not foresee
        if frames_in(error) or str(error).startswith("expected "):
            raise
        raise AssertionError(
            f"expected the demo to follow its script; got this: {error}"
        ) from error
    expect(
        "the demo to reach its end", run.status == 0 and performance.finished(), run.screen[-300:]
    )


def faults_are_survived(lab: Lab) -> None:
    model = script(Failure(401), Reply([]), call("no_such_tool"), "Still here.")
    run = lab.run_model(model, (), "One.\nTwo.\nThree.\n")
    expect(
        "an answer after a server error, an empty reply and an unknown tool",
        "Still here." in run.stdout,
        run.screen[-300:],
    )


def _what_still_works(lesson: int, minimal: bool) -> dict[str, Check]:
    if minimal:
        return dict(checks_for(lesson))
    still: dict[str, Check] = {"faults are still survived": faults_are_survived}
    for number in range(1, lesson + 1):
        still[f"demo {number} still runs"] = functools.partial(demo_runs, number, lesson)
    if lesson == 6:
        still["demo 6, part 2, still runs"] = functools.partial(demo_runs, 6, 6, demo=PART_TWO)
    return still


def checks_of(exercise: Exercise) -> dict[str, Check]:
    lesson = int(exercise.id[0])
    if exercise.is_step:
        return dict(checks_for(lesson))
    if exercise.on_typed_agent:
        return {**EXPLORE_CHECKS, **checks_for(lesson)}
    still = _what_still_works(lesson, exercise.minimal)
    if not (file := exercise.check_file):
        task = (MINIMAL_CHECKS if exercise.minimal else CHECKS)[exercise.id]
        return {task.__name__.replace("_", " ").strip(): task} | still
    if not file.is_file():
        raise Refusal(f"The check for {exercise.id} should be in {file}, which is missing.")
    try:
        names = runpy.run_path(str(file))
    except (Exception, SystemExit) as error:
        raise Refusal(f"The check cannot be loaded: {located(error, str(file))}") from error
    own = {  # subprocess.check_output, if it was imported, is not a check
        name.removeprefix("check_").replace("_", " "): value
        for name, value in names.items()
        if name.startswith("check_") and callable(value) and not hasattr(subprocess, name)
    }
    if not own:
        raise Refusal(f"{file} has no function whose name starts with check_.")
    return own | (still if names.get("LESSON_CHECKS", True) else {})


def frames_in(error: BaseException, file: str = "lesson.py") -> list[traceback.FrameSummary]:
    return [each for each in traceback.extract_tb(error.__traceback__) if each.filename == file]


def located(error: BaseException, file: str = "lesson.py") -> str:
    """The exception, and the innermost line of that file on its way."""
    lines = [each.lineno for each in frames_in(error, file)]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        lines = [error.lineno]
        text = error.msg
    place = f" at line {lines[-1]}" if lines and lines[-1] else ""
    if file != "lesson.py":
        place += f" of {Path(file).name}"
    return f"{type(error).__name__}{place}: {text[:300]}".removesuffix(": ")


def is_bug(error: BaseException, lab: Lab) -> bool:
    """Not what the file raised on purpose, nor a failure that a check set up."""
    kind = type(error)
    frames = frames_in(error)
    if not frames or kind.__module__.split(".")[0] in ("__main__", "anthropic"):
        return False
    line = lab.file.read_bytes().splitlines()[(frames[-1].lineno or 1) - 1].decode(errors="replace")
    on_purpose = re.search(rf"\braise [\w.]*{kind.__name__}", line)
    provoked = isinstance(error, EOFError) or re.search(r"no_such_tool|missing\.txt", str(error))
    return isinstance(error, Exception) and not on_purpose and not provoked


def explain(error: BaseException, lab: Lab, own: Path | None) -> str:
    if frames_in(error) or getattr(error, "filename", "") == "lesson.py":
        return f"expected it to run; got {located(error)}"
    signs_of_an_early_end = [CutShort] if own else [CutShort, IndexError, ValueError]
    if isinstance(error, AssertionError | ValueError) and str(error).startswith("expected "):
        problem = str(error)
    elif own and isinstance(error, AssertionError) and frames_in(error, str(own)):
        problem = f"expected `{frames_in(error, str(own))[-1].line}` to hold. {error}".strip()
    elif type(error) not in signs_of_an_early_end:
        return f"{CHECKS_FAULT}: {located(error, str(own or 'lesson.py'))}"
    else:  # the check looked for a request that was never made
        screen = " ".join(lab.screen().splitlines()[-2:])[-200:]
        ending = f"an early end, after {screen!r}" if screen else "an early end, and no output"
        problem = f"expected the conversation to reach its end; got {ending}"
    if "; got a plain one" in problem:
        return problem  # an exception was wanted here, and only its reporting is wrong
    if problem.startswith("expected the tool "):
        return problem  # any exception came from the script's call of a tool that is missing
    bug = next((each for each in lab.caught if is_bug(each, lab)), None)
    return problem if bug is None else f"{located(bug)}. Then {problem}"


def _likely_causes(lab: Lab, refused: list[str]) -> Iterator[str]:
    if refused:
        yield f"It tried to reach {refused[0]}. A check allows only ANTHROPIC_BASE_URL."
    stderr = " ".join(written_to(lab.stderr).split())
    if stderr and lab.server and not lab.server.requests:
        yield f"It wrote to stderr: {stderr[-300:]}"
    if line := _line_below_main(lab.file.read_bytes()):
        yield f"Line {line} is below `if __name__`, so it runs too late. Move that piece above."


def _line_below_main(source: bytes) -> int | None:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        is_below = False
        for node in ast.parse(source).body:
            if is_below and isinstance(node, _DEFINITIONS):
                return node.lineno
            is_below |= isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
    return None


def lab_for(file: Path, folder: Path) -> Lab:
    """With a .env as a student has it, which names the stand-in."""
    lab = Lab(file, folder)
    lab.dotenv = fence.dotenv_of(scratch.environment("{url}"))
    return lab


def problem_with(file: Path, check: Check, own: Path | None = None) -> str:
    """`own` is the check's file, if it is an instructor's."""
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            # An instructor's check may count on an empty .env.
            lab = Lab(file, Path(folder)) if own else lab_for(file, Path(folder))
            problem = _problem_in(lab, check, own)
            if problem and (lack := lack_of_room(folder)):  # ask before the clean-up makes room
                return f"{CHECKS_FAULT}: {lack}"
            return problem
    except OSError as error:  # the submission's own were caught further in
        return f"{CHECKS_FAULT}: it could not set up its folder: {error}"


def _problem_in(lab: Lab, check: Check, own: Path | None) -> str:
    with fence.only_our_servers() as refused:
        try:
            returned = check(lab)
        except BaseException as error:  # the file may raise whatever it likes
            if lab.server and lab.server.lacks:
                return f"{CHECKS_FAULT}: {lab.server.lacks[0]}"
            causes = [f"({cause})" for cause in _likely_causes(lab, refused)]
            return " ".join([explain(error, lab, own), *causes])
    if own and returned is not None:  # a returned False would otherwise be a pass
        return f"{CHECKS_FAULT}: it returned {returned!r}. Use expect or assert to judge."
    return ""


def _sends_a_request(lab: Lab) -> None:
    server = lab.launch(script("Done."), ["Go."], "").server
    assert server.requests


def verdicts(id: str, file: Path, folder: Path | None) -> Iterator[tuple[str, str]]:
    """A check is not tried if it could only repeat an earlier failure."""
    exercise = Exercise.load(id, folder)
    number = int(id[0])
    if exercise.has_two_bases and not is_copy_of_code_py(file, number):
        exercise = Exercise.load(id, folder, minimal=True)
    checks = checks_of(exercise)
    of_the_lesson = _what_still_works(number, exercise.minimal or exercise.on_typed_agent)
    must_be_an_agent = of_the_lesson.keys() <= checks.keys()  # not with LESSON_CHECKS = False
    hopeless = False
    failed_lesson = ""
    for name, check in checks.items():
        lesson = name.partition(",")[0] if name in checks_for(number) else ""
        if hopeless or failed_lesson not in ("", lesson):
            yield name, NOT_TRIED
            continue
        problem = problem_with(file, check, exercise.check_file)
        yield name, problem
        if problem:
            failed_lesson = lesson
            floods = f"got {Flood.__name__}" in problem
            hopeless = floods or (must_be_an_agent and bool(problem_with(file, _sends_a_request)))


def judge(id: str, file: Path, folder: Path | None = None) -> dict[str, str]:
    """Each check's name, and its problem: empty for a pass."""
    return dict(verdicts(id, file, folder))


def _notes_on(exercise: Exercise, file: Path) -> list[str]:
    """What a marker should know about a file that passed."""
    notes = EXPLORE_NOTES if exercise.id == "6c" and not exercise.own else {}
    return [note for note, shows in notes.items() if not problem_with(file, shows)]


def main(id: str, file: str, report: str, deadline: str = "", folder: str = "") -> None:
    """The report grows check by check. If the deadline comes, the stacks are put beside it.

    Last comes the file that says `done`, which holds the notes.
    """
    own = Path(folder) if folder else None
    found = {}
    stacks = os.open(f"{report}.stacks", os.O_WRONLY | os.O_CREAT)
    judges_pid = os.getpid()

    def watch_the_deadline() -> None:
        if deadline and judges_pid in (os.getpid(), os.getppid()):  # not in the file's own forks
            faulthandler.dump_traceback_later(max(float(deadline) - time.time(), 0.01), file=stacks)

    # An instructor's check may patch what the file calls, and look at the patch afterwards.
    if sys.platform == "linux" and forks.AVAILABLE and not own:
        Lab.apart = True
        os.register_at_fork(after_in_child=watch_the_deadline)
    else:
        watch_the_deadline()
    for name, problem in verdicts(id, Path(file), own):
        found[name] = problem
        Path(report).write_text(json.dumps(found))
    notes = [] if any(found.values()) else _notes_on(Exercise.load(id, own), Path(file))
    Path(f"{report}.done").write_text("; ".join(notes))
    os._exit(0)  # a thread that the submission left running must not keep us


if __name__ == "__main__":
    main(*sys.argv[1:])
