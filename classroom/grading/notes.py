"""What a marker should know about a submission, beside its grade."""

import ast
import hashlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from classroom import Refusal
from classroom.grading.exercise import Exercise
from classroom.grading.submissions import Submission, listed
from classroom.harness.scratch import modules_beside, names_in, parsed
from classroom.lessons import NAMES


def add_notes(submissions: list[Submission], exercise: Exercise) -> None:
    known = {shape(exercise.starter()): "the starter, unchanged"}
    with suppress(Refusal):  # there may be no solution that fits
        known[shape(exercise.solution())] = "the shipped solution, unchanged"
    groups = defaultdict(list)
    for submission in submissions:
        with suppress(OSError, RecursionError):  # the checks will say what is wrong
            if submission.file and (its_shape := shape(submission.file.read_bytes())):
                groups[its_shape].append(submission)
                submission.notes += [known[its_shape]] if its_shape in known else []
                submission.notes += borrowings(submission.file)
    for twins in groups.values():
        names = [twin.name for twin in twins]
        for position, twin in enumerate(twins if twins[1:] else []):
            twin.notes.append(f"the same as {listed(names[:position] + names[position + 1 :])}")


def shape(source: str | bytes) -> str:
    """The same for two programs that differ only in comments, layout and line ends."""
    tree = parsed(source)
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest() if tree else ""


def borrowings(file: Path) -> list[str]:
    """The modules beside it that it uses, and the parts of the course, which hold solutions."""
    modules = modules_beside(file)
    names = {name for path in [file, *modules] for name in names_in(path.read_bytes())}
    packages = {name.partition(".")[0] for name in names} & {"classroom", *NAMES}
    uses = [f"uses {path.name}" for path in modules]
    return uses + [f"imports {package}" for package in sorted(packages)]
