"""Finds the submissions in what a course site exported, and notes what a marker should know."""

import ast
import glob
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

PYTHON_FILE = re.compile(r"\.py(\.txt)?$", re.IGNORECASE)
IMPORT = re.compile(r"(?:from |import (?:.*, )?|.*(?:__import__|import_module)\(')classroom\b")


def walk(folder: str) -> Iterator[tuple[str, str]]:
    """Each path in it, and a reason if it is to be passed over."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name.lower()):
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "__pycache__"):
            yield entry.path, "hidden, or made by a program"
        elif not os.path.isdir(entry):
            yield entry.path, "" if PYTHON_FILE.search(entry.name) else "not .py or .py.txt"
        elif entry.is_symlink() or not os.access(entry, os.R_OK | os.X_OK):
            yield entry.path, "a linked or unreadable folder"
        elif os.path.exists(os.path.join(entry, "pyvenv.cfg")):
            yield entry.path, "a virtual environment"
        else:
            yield from walk(entry.path)


def find(patterns: list[str]) -> dict[str, str]:
    """As `walk`. A file that is asked for by name is never passed over."""
    found: dict[str, str] = {}
    for pattern in patterns:  # Windows' shells leave wildcards to the program
        names = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern)) or [pattern]
        for name in names:
            for path, reason in walk(name) if os.path.isdir(name) else [(name, "")]:
                found[path] = reason and found.get(path, reason)
    return found


def note_on(file: str, known: dict[str, str]) -> str:
    """`known` maps a note to a source. Comments, layout and line ends make no difference."""
    if not os.path.isfile(file):
        return ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(Path(file).read_bytes())
        shape, kinds = ast.dump(tree), ast.Import | ast.ImportFrom | ast.Call
        notes = [note for note, source in known.items() if ast.dump(ast.parse(source)) == shape]
        uses = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, kinds))
        return "; ".join(notes + ["imports classroom"] * any(map(IMPORT.match, uses)))
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return ""  # the judge says what is wrong with it
