"""Where the lessons are, and what each one changes."""

import difflib
import tokenize
from pathlib import Path

from classroom import Refusal

ROOT = Path(__file__).resolve().parent.parent
NAMES = ("s01_loop", "s02_tools", "s03_permissions", "s04_hooks", "s05_context", "s06_subagent")


def lesson_path(number: int) -> Path:
    return ROOT / NAMES[number - 1] / "code.py"


def lesson_source(number: int) -> str:
    """Lesson 0 is the empty file that lesson 1 starts from."""
    return lesson_path(number).read_text(encoding="utf-8") if number else ""


def diff(number: int, file: Path | None = None) -> str:
    """What a lesson changes in the one before it, or what a file changes in that lesson."""
    base = number if file else number - 1
    old_name = f"{NAMES[base - 1]}/code.py" if base else "(nothing)"
    new_name = str(file or f"{NAMES[number - 1]}/code.py")
    try:
        with tokenize.open(file or lesson_path(number)) as source:  # as Python itself reads it
            new = source.read().splitlines()
    except (SyntaxError, UnicodeError):
        raise Refusal(f"Save {file} as UTF-8.") from None
    old = lesson_source(base).splitlines()
    return "\n".join(difflib.unified_diff(old, new, old_name, new_name, lineterm=""))
