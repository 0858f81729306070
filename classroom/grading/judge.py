"""Runs the checks on one file."""

import tempfile
import tokenize
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from classroom.grading.exercise import Check
from classroom.harness import SECONDS, Hopeless, Lab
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
        verdicts.append(try_check(file, check, seconds))
        if verdicts[-1].result != "pass" and check.exercise.is_a_lesson:
            failed_lesson = check.exercise.id
    return verdicts


def flaw_in(file: Path) -> Verdict | None:
    if not file.is_file():
        return Verdict("the file", "fail", "expected a file; there is none of this name")
    try:
        with tokenize.open(file) as source:  # as Python itself reads it
            source.read()
    except OSError as error:
        return Verdict("the file", "error", f"it cannot be read: {error.strerror}")
    except (SyntaxError, UnicodeError):
        return Verdict("the file", "fail", "expected Python code, saved as UTF-8; got other bytes")
    return None


def try_check(file: Path, check: Check, seconds: float) -> Verdict:
    checks_file = check.exercise.file.absolute().with_suffix(".py")
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            returned = check.function(Lab(file, Path(folder), check.exercise.lesson, seconds))
    except AssertionError as failure:
        bare_assert = (
            f"expected this to hold: {traceback.extract_tb(failure.__traceback__)[-1].line}"
        )
        return Verdict(
            check.name, "fail", str(failure) or bare_assert, isinstance(failure, Hopeless)
        )
    except Lacking as lack:
        return Verdict(check.name, "error", str(lack))
    except BaseException as error:  # pytest.fail and sys.exit too, or the pool would hang
        return Verdict(
            check.name, "error", f"the check itself failed: {located(error, checks_file)}"
        )
    if returned is not None:  # a returned False would otherwise be a pass
        return Verdict(
            check.name, "error", f"it returned {returned!r}. Judge with expect or assert"
        )
    return Verdict(check.name, "pass")


def overall(verdicts: list[Verdict]) -> Verdict:
    """The first error, since it puts the others in doubt. Or else the first failure."""
    errors = [verdict for verdict in verdicts if verdict.result == "error"]
    failures = [verdict for verdict in verdicts if verdict.result == "fail"]
    return (errors or failures or [Verdict("", "pass")])[0]
