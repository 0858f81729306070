"""Where the lessons are, and what each one changes."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAMES = ("s01_loop", "s02_tools", "s03_permissions", "s04_hooks", "s05_context", "s06_subagent")
BANNER = re.compile(r"^#.*End of the lesson", re.MULTILINE)


def lesson_path(number: int) -> Path:
    return ROOT / NAMES[number - 1] / "code.py"


def lesson_source(number: int) -> str:
    """Lesson 0 is the empty file that lesson 1 starts from."""
    return lesson_path(number).read_text(encoding="utf-8") if number else ""


def minimal_path(number: int) -> Path:
    return lesson_path(number).with_name("minimal.py")


def top(source: str) -> str:
    """What a student reads: the text above the banner."""
    return BANNER.split(source)[0]


def label(node: ast.stmt) -> str:
    """The name that a statement defines. Any other statement is described, in brackets."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name
    if isinstance(node, ast.Assign | ast.AnnAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if isinstance(target, ast.Name | ast.Tuple):
            return ast.unparse(target).strip("()")
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "[imports]"
    return "[docstring]" if node.lineno == 1 else f"[{ast.unparse(node).splitlines()[0]}]"


def parts(source: str) -> dict[str, list[str]]:
    """The lines of each top-level statement, with the comments that touch it, in order."""
    lines = source.split("\n")
    done = 0
    found: dict[str, list[str]] = {}
    for node in ast.parse(source).body:
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])]) - 1
        while first > done and lines[first - 1].startswith("#"):
            first -= 1
        found.setdefault("[headings]", []).extend(filter(None, lines[done:first]))
        done = node.end_lineno or done
        found.setdefault(label(node), []).extend(lines[first:done])
    return found


def definitions(source: str) -> dict[str, str]:
    """The text of each top-level function, class and constant, in order."""
    return {name: "\n".join(lines) for name, lines in parts(source).items() if name[0] != "["}


def owners(lines: list[str]) -> list[str]:
    """For each line, the first name in its top-level statement. The code need not parse."""
    found = [""]
    for line in lines:
        start = re.match(r"(?:def |class )?([\w@#]+)", line)
        found.append(start[1] if start else found[-1])
    return found[1:]


def step(number: int) -> tuple[list[str], list[str]]:
    """The names that a lesson adds, and those that it changes."""
    old = definitions(lesson_source(number - 1))
    new = definitions(lesson_source(number))
    changed = [name for name in new if name in old and old[name] != new[name]]
    return [name for name in new if name not in old], changed
