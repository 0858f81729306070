"""Records how each step changes the code that it inherits. To renew: python -m tests.helpers.drift

An edit that is carried through every later lesson leaves these differences as they were.
An edit to one lesson alone does not.
"""

import difflib
import hashlib
from pathlib import Path

from classroom.course import lesson_source, parts

RECORD = Path(__file__).with_name("drift.txt")


def fingerprints(number, before, after):
    """A line for each part of the earlier lesson that this one changes or drops."""
    old, new, found = parts(before), parts(after), set()
    for name, lines in old.items():
        if lines != new.get(name):
            hunks = list(difflib.unified_diff(lines, new.get(name, []), n=0))
            changed = "\n".join(line for line in hunks if not line.startswith("@@"))
            found.add(f"s0{number} {name} {hashlib.sha256(changed.encode()).hexdigest()[:8]}")
    return found


def recorded(number):
    lines = RECORD.read_text(encoding="utf-8").splitlines()
    return {line for line in lines if line.startswith(f"s0{number} ")}


def present(number):
    return fingerprints(number, lesson_source(number - 1), lesson_source(number))


def drifted(number):
    return sorted({line.rpartition(" ")[0] for line in recorded(number) ^ present(number)})


if __name__ == "__main__":
    renewed = [name for number in range(2, 7) for name in drifted(number)]
    lines = sorted(line for number in range(2, 7) for line in present(number))
    RECORD.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    print(f"Now recorded as a step's own change: {', '.join(renewed) or 'nothing new'}")
