"""Runs the checks on one file."""

import os
import re
import tempfile
import tokenize
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from classroom.grading.exercise import OURS, Check
from classroom.grading.submissions import why_not_code
from classroom.harness import SECONDS, Hopeless, Lab
from classroom.harness.clock import call_before
from classroom.harness.launch import located
from classroom.standin.rules import Lacking


@dataclass
class Verdict:
    check: str
    result: Literal["pass", "fail", "error", "not tried"]  # an error is not the student's fault
    problem: str = ""
    is_final: bool = False  # any later check would only repeat it


def judge(file: Path, checks: list[Check], seconds: float = SECONDS) -> list[Verdict]:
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
    if not os.path.lexists(file):
        return Verdict("the file", "fail", "expected a file; there is none of this name")
    try:
        if obstacle := why_not_code(file):
            return Verdict("the submission", "error", obstacle)
        with tokenize.open(file) as source:  # as Python itself reads it
            source.read()
    except OSError as error:
        return Verdict("the file", "error", f"it cannot be read: {error.strerror}")
    except (SyntaxError, UnicodeError):
        return Verdict("the file", "fail", "expected Python code, saved as UTF-8; got other bytes")
    return None


def try_check(file: Path, check: Check, seconds: float) -> Verdict:
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            lab = Lab(file, Path(folder), check.exercise.lesson, seconds)
            returned = call_before(lambda: lab.deadline, lambda: check.function(lab))
    except AssertionError as failure:
        line = traceback.extract_tb(failure.__traceback__)[-1].line
        problem = with_origin(str(failure) or f"expected this to hold: {line}", lab.caught)
        return Verdict(check.name, "fail", problem, isinstance(failure, Hopeless))
    except Lacking as lack:
        return Verdict(check.name, "error", str(lack))
    except BaseException as error:  # pytest.fail and sys.exit too, or the pool would hang
        cause = located(error, check.exercise.checks_file)
        return Verdict(check.name, "error", f"the check itself failed: {cause}")
    if returned is not None:  # a returned False would otherwise be a pass
        return Verdict(check.name, "error", f"it returned {returned!r}. Use expect or assert")
    return Verdict(check.name, "pass")


def with_origin(problem: str, caught: dict[str, str]) -> str:
    """If the problem quotes an exception that the file caught, say which one it was."""
    got = words_of(problem.partition("; got ")[2] or problem)
    quoted = [text for text in caught if words_of(text) in got]
    return f"{problem} (Your file raised {caught[max(quoted, key=len)]}.)" if quoted else problem


def words_of(text: str) -> str:
    """The same for a text, and for its form in repr or JSON."""
    return re.sub(r"\\[nrt]|[\\\s]", "", text)


def overall(verdicts: list[Verdict]) -> Verdict:
    """The first error, since it puts the others in doubt. Or else the first failure."""
    errors = [verdict for verdict in verdicts if verdict.result == "error"]
    failures = [verdict for verdict in verdicts if verdict.result == "fail"]
    return (errors or failures or [Verdict("", "pass")])[0]
