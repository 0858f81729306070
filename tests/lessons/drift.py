"""What each lesson changes outside its new section. To store it: python -m tests.lessons.drift

A fix that goes word for word into every later lesson leaves these differences as they are.
"""

import difflib
import re
from pathlib import Path

from classroom.lessons import lesson_source

RECORD = Path(__file__).with_name("drift.txt")


def without_section(source, number):
    """Without the sections that have this number: the idea, its details, and any part 2."""
    return re.sub(rf"(?ms)^# ---- {number}[.,] .*?(?=^# ---- |^if __name__)", "", source)


def owner(lines):
    """The function, class or section in which these lines end."""
    names = re.findall(r"(?m)^((?:def|class) \w+|# ---- [^.:]+)", "\n".join(lines))
    return names[-1] if names else "the top"


def differences(number, before, after):
    """They have no line numbers, because a fix above them would change those."""
    old = before.splitlines()
    new = without_section(after, number).splitlines()
    found = []
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            found.append(f"@ {owner(old[:old_start])}")
            found += [f"-{line}" for line in old[old_start:old_end]]
            found += [f"+{line}" for line in new[new_start:new_end]]
    return [f"s0{number} {line}" for line in found]


def present(number):
    return differences(number, lesson_source(number - 1), lesson_source(number))


def stored(number):
    lines = RECORD.read_text("utf-8").splitlines()
    return [line for line in lines if line.startswith(f"s0{number} ")]


if __name__ == "__main__":
    lines = [line for number in range(2, 7) for line in present(number)]
    RECORD.write_text("\n".join(lines) + "\n", "utf-8", newline="\n")
