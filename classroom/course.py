"""The lessons and their differences, in one module. The work is in lessons.py and diff.py."""

from pathlib import Path

from classroom import diff
from classroom.lessons import (
    BANNER,
    NAMES,
    ROOT,
    definitions,
    label,
    lesson_path,
    lesson_source,
    owners,
    parts,
    step,
    top,
)

__all__ = [
    "BANNER",
    "NAMES",
    "ROOT",
    "definitions",
    "label",
    "lesson_path",
    "lesson_source",
    "owners",
    "parts",
    "print_diff",
    "step",
    "top",
]


def print_diff(number: int, everything: bool = False, file: Path | None = None) -> None:
    diff.show(diff.of_file(number, file) if file else diff.of_step(number, everything))
