"""code.py as each release had it, for an instructor's solution that was written against it.

An archive is never renewed. It is the output of:
git archive --format=zip -9 RELEASE "s0*/code.py"
"""

import ast
import builtins
import symtable
import zipfile
from pathlib import Path

from classroom.lessons import NAMES

RELEASES = ("7464c35", "898e670")  # those that had --exercises, the newest first


def old_lesson_source(number: int, release: str = "898e670") -> str:
    with zipfile.ZipFile(Path(__file__).parent / "exercises" / f"lessons-{release}.zip") as archive:
        return archive.read(f"{NAMES[number - 1]}/code.py").decode()


def undefined_names(source: str) -> set[str]:
    """The global names that would raise NameError. Nothing is run.

    An old patch may fit a lesson's text, and still use a name that is gone, or imported later.
    """
    defined = set(dir(builtins))
    used_too_early: set[str] = set()
    used: set[str] = set()
    for statement in ast.parse(source).body:
        code = f"from __future__ import annotations\n{ast.unparse(statement)}"
        table = symtable.symtable(code, "lesson.py", "exec")
        defined |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()}
        used_too_early |= _globals_in(table, with_functions=False) - defined
        used |= _globals_in(table, with_functions=True)
    undefined = used_too_early | (used - defined)
    return {name for name in undefined if not name.startswith("__")}  # Python supplies those


def _globals_in(table: symtable.SymbolTable, with_functions: bool) -> set[str]:
    """The body of a class runs at once. The body of a function runs only when it is called."""
    names = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
    for child in table.get_children():
        if with_functions or isinstance(child, symtable.Class):
            names |= _globals_in(child, with_functions)
    return names
