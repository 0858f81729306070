"""Where the lessons are, and what each one changes."""

import difflib
import re
import tokenize
from pathlib import Path

from classroom import Refusal

ROOT = Path(__file__).resolve().parent.parent
NAMES = ("s01_loop", "s02_tools", "s03_permissions", "s04_hooks", "s05_context", "s06_subagent")
DETAILS = re.compile(r"(?ms)^(?P<title># ---- \d, details[^\n]*) ----$.*?(?=^# ---- |^if __name__)")


def lesson_path(number: int) -> Path:
    return ROOT / NAMES[number - 1] / "code.py"


def lesson_source(number: int) -> str:
    """Lesson 0 is the empty file that lesson 1 starts from."""
    return lesson_path(number).read_text(encoding="utf-8") if number else ""


def folded(source: str) -> str:
    """Each section of details becomes one line."""

    def fold(section: re.Match[str]) -> str:
        size = section[0].count("\n")
        return f"{section['title']} ({size} lines folded) ----\n"

    return DETAILS.sub(fold, source)


def diff(number: int, file: Path | None = None, shows_all: bool = False) -> str:
    """What a lesson changes in the one before it, or what a file changes in that lesson."""
    base = number if file else number - 1
    old_name = f"{NAMES[base - 1]}/code.py" if base else "(nothing)"
    new_name = str(file or f"{NAMES[number - 1]}/code.py")
    try:
        with tokenize.open(file or lesson_path(number)) as source:  # as Python itself reads it
            new = source.read()
    except (SyntaxError, UnicodeError):
        raise Refusal(f"Save {file} as UTF-8.") from None
    old = lesson_source(base)
    if not (file or shows_all):
        old = folded(old)
        new = folded(new)
    lines = difflib.unified_diff(
        old.splitlines(), new.splitlines(), old_name, new_name, lineterm=""
    )
    return "\n".join(lines)
