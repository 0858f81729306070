"""Runs the checks on one file."""

import re
import tempfile
import tokenize
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from classroom.grading.exercise import OURS, Check
from classroom.harness import SECONDS, Hopeless, Lab
from classroom.harness.caught import located
from classroom.harness.clock import call_before
from classroom.harness.scratch import modules_beside
from classroom.standin.rules import Lacking

REFUSALS = ("ValueError", "PermissionError")  # a lesson raises these on purpose
SLIPS = ("NameError", "UnboundLocalError", "AttributeError", "TypeError")  # and these never
NO_PROMPT = 'it gave the file no prompt. To pass a flag, write args=["Go.", "--mode", "auto"]'
NO_PROOF = "a run was given replies, but the file sent no request. So it proves nothing"


@dataclass
class Verdict:
    check: str
    result: Literal["pass", "fail", "error", "not tried"]  # an error is not the student's fault
    problem: str = ""
    is_final: bool = False  # any later check would only repeat it
    cause: str = ""  # an exception in the student's file

    @property
    def message(self) -> str:
        cause = f"{self.cause}. Then this failed: " if self.cause else ""
        problem = self.problem.replace(self.cause, "that exception") if cause else self.problem
        return " ".join(f"{cause}{self.check}: {problem}".split()) if problem else ""


def run_checks(file: Path, checks: list[Check], seconds: float = SECONDS) -> list[Verdict]:
    if verdict := flaw_in(file):
        return [verdict]
    verdicts: list[Verdict] = []
    failed_lesson = None
    for check in checks:
        # A lesson builds on the one before it, so its failure would only mislead.
        builds_on_a_failure = failed_lesson not in (None, check.exercise.id)
        if builds_on_a_failure or any(verdict.is_final for verdict in verdicts):
            verdicts.append(Verdict(check.name, "not tried"))
            continue
        verdict = try_check(file, check, seconds)
        if verdict.result != "pass" and check.exercise.is_a_lesson:
            failed_lesson = check.exercise.id
            if checks[0].exercise.file.parent != OURS and overall(verdicts).result == "pass":
                verdict.problem += " (If the task calls for this, set LESSON_CHECKS = False.)"
        verdicts.append(verdict)
    return verdicts


def flaw_in(file: Path) -> Verdict | None:
    """The code may be right, so a file that Python cannot read gets no grade."""
    path = file
    try:
        for path in [file, *modules_beside(file)]:
            with tokenize.open(path) as source:  # as Python itself reads it
                if "\0" in source.read():
                    raise UnicodeError
    except OSError as error:
        return Verdict(path.name, "error", f"it cannot be read: {error.strerror}")
    except (SyntaxError, UnicodeError):
        return Verdict(path.name, "error", "it is not saved as UTF-8. Save it so, and check again")
    return None


def try_check(file: Path, check: Check, seconds: float) -> Verdict:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            lab = Lab(file, Path(folder), check.exercise.lesson, seconds)
            lab.is_graded = True
            returned = call_before(lambda: lab.deadline, lambda: check.function(lab))
        except AssertionError as failure:
            return failed(check, lab, failure)
        except Lacking as lack:
            return Verdict(check.name, "error", str(lack))
        except BaseException as error:  # pytest.fail and sys.exit too, or the pool would hang
            cause = located(error, check.exercise.checks_file)
            return Verdict(check.name, "error", f"the check itself failed: {cause}")
    if returned is not None:  # a returned False would otherwise be a pass
        return Verdict(check.name, "error", f"it returned {returned!r}. Use expect or assert")
    if lab.silent_run and check.exercise.file.parent == OURS:  # each of our runs needs a request
        got = f"none, and the output {lab.silent_run.requests.last_words!r}"
        return Verdict(check.name, "fail", f"expected a request; got {got}")
    if lab.silent_run:
        return Verdict(check.name, "error", NO_PROMPT if lab.lacked_a_prompt else NO_PROOF)
    return Verdict(check.name, "pass")


def failed(check: Check, lab: Lab, failure: AssertionError) -> Verdict:
    if lab.lacked_a_prompt:
        return Verdict(check.name, "error", NO_PROMPT)
    line = traceback.extract_tb(failure.__traceback__)[-1].line
    problem = str(failure) or f"expected this to hold: {line}"
    cause = lab.crash or exception_behind(problem, lab)
    if cause.startswith(REFUSALS) and not lab.crash:
        problem += f" (Your file raised {cause.partition(': ')[0]}.)"
        cause = ""
    return Verdict(check.name, "fail", problem, isinstance(failure, Hopeless), cause)


def exception_behind(problem: str, lab: Lab) -> str:
    """One that the file caught: a slip that it printed, or else one that the problem quotes."""
    got = words_of(problem.partition("; got ")[2] or problem)
    screen = words_of(lab.screen()) if lab.runs else ""
    for text, exception in lab.caught.items():
        if exception.startswith(SLIPS) and words_of(text) in screen + got:
            return exception
    quoted = [text for text in lab.caught if words_of(text) in got]
    return lab.caught[max(quoted, key=len)] if quoted else ""


def words_of(text: str) -> str:
    """The same for a text, and for its form in repr or JSON."""
    return re.sub(r"\\[nrt]|[\\\s]", "", text)


def overall(verdicts: list[Verdict]) -> Verdict:
    """The first error, since it puts the others in doubt. Or else the first failure."""
    errors = [verdict for verdict in verdicts if verdict.result == "error"]
    failures = [verdict for verdict in verdicts if verdict.result == "fail"]
    return (errors or failures or [Verdict("", "pass")])[0]
