"""Where the lessons are, and what each step changes."""

import ast
import difflib
from pathlib import Path

from classroom.terminal import paint

ROOT = Path(__file__).resolve().parent.parent
NAMES = ("s01_loop", "s02_tools", "s03_permissions", "s04_hooks", "s05_context", "s06_subagent")


def lesson_path(number: int) -> Path:
    return ROOT / NAMES[number - 1] / "code.py"


def lesson_source(number: int) -> str:
    """Lesson 0 is the empty file that lesson 1 starts from."""
    return lesson_path(number).read_text(encoding="utf-8") if number else ""


def definitions(source: str) -> dict[str, str]:
    """The text of each top-level function, class and constant, in order."""
    lines, found = source.split("\n"), {}
    for node in ast.parse(source).body:
        first = node.lineno
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            name, first = node.name, min([first, *(each.lineno for each in node.decorator_list)])
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            name = ast.unparse(target).strip("()")
        else:
            continue
        found[name] = "\n".join(lines[first - 1 : node.end_lineno])
    return found


def step(number: int) -> tuple[list[str], list[str]]:
    """The names that a lesson adds, and those that it changes."""
    old, new = definitions(lesson_source(number - 1)), definitions(lesson_source(number))
    changed = [name for name in new if name in old and old[name] != new[name]]
    return [name for name in new if name not in old], changed


def print_diff(number: int) -> None:
    added, changed = step(number)
    print(paint(f"Added: {', '.join(added)}", "bold"))
    print(paint(f"Changed: {', '.join(changed) or 'nothing'}\n", "bold"))
    old, new = (lesson_source(each).splitlines() for each in (number - 1, number))
    names = [f"{NAMES[each - 1]}/code.py" if each else "nothing" for each in (number - 1, number)]
    for line in difflib.unified_diff(old, new, names[0], names[1], lineterm=""):
        print(paint(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[0], "")))
