"""Where the lessons are, and what each one changes."""

import difflib
import re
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


def plain_diff(number: int, file: Path | None = None) -> str:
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


def idea_first(number: int, part: int = 1) -> str:
    """A lesson's new section, then its edits to earlier functions, and then its imports."""
    if part == 2 and number != 6:
        raise Refusal("Only lesson 6's code has a part 2.")
    old_top, *old_sections = sections_of(number - 1)
    top, *sections = sections_of(number)
    opened = f"# ---- {number}." if part == 1 else f"# ---- {number}, part 2."
    lines: list[str] = []
    for section in sections[len(old_sections) :]:
        title, *rest = section.strip().split("\n")
        if title.startswith(opened):
            lines = [f"+{line}" for line in [title, *rest]] + lines
        else:
            lines += ["", f"{title.removesuffix(' ----')} ({len(rest) + 1} lines folded)"]
    # Two empty lines end a function. No lesson adds one to an earlier section, so they pair up.
    old_pieces = "".join(old_sections).split("\n\n\n")
    pieces = "".join(sections[: len(old_sections)]).split("\n\n\n")
    for old, new in zip(old_pieces, pieces, strict=True):
        name = re.search(r"(?m)^(?:def|class) (\w+)", new)
        lines += changes(f"in {name[1]}" if name else "outside the functions", old, new)
    old_imports, imports = (each.rpartition('"""')[2].strip() for each in (old_top, top))
    return "\n".join(lines + changes("the imports", old_imports, imports, context=0))


def sections_of(number: int) -> list[str]:
    """The docstring with the imports, and then each titled section."""
    return re.split(r"(?m)^(?=# ---- )", lesson_source(number).partition("if __name__")[0])


def changes(title: str, old: str, new: str, context: int = 1) -> list[str]:
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=context, lineterm=""))
    body = ["..." if line.startswith("@@") else line for line in lines[3:]]  # without its headings
    return ["", f"@@ {title}", *body] if body else []
