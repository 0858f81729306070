"""Finds the submissions in what a course site exported, and notes what a marker should know."""

import ast
import glob
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from classroom.beside import files_beside

PYTHON_FILE = re.compile(r"\.py(\.txt)?$", re.IGNORECASE)
IMPORT = re.compile(r"(?:from |import (?:.*, )?|.*(?:__import__|import_module)\(')classroom\b")
_OTHER_FORMATS = {
    "a notebook": rb'(\xef\xbb\xbf)?\s*{\s*"(cells|metadata|nbformat\w*)"\s*:',
    "a zip archive or an office document": rb"PK(\x03\x04|\x05\x06)",
    "a packed archive": rb"\x1f\x8b|Rar!|7z\xbc",
    "a PDF": rb"%PDF",
}
_HIDDEN = "hidden, or made by a program"
_NOT_PYTHON = "not .py or .py.txt"
_EMPTY = "an empty folder"
_CLOSED = "a linked or unreadable folder"


def walk(folder: str) -> Iterator[tuple[str, str]]:
    """Each path in it, and a reason if it is to be skipped."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name.lower()):
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "__pycache__"):
            yield entry.path, _HIDDEN
        elif not os.path.isdir(entry):
            yield entry.path, "" if PYTHON_FILE.search(entry.name) else _NOT_PYTHON
        elif entry.is_symlink() or not os.access(entry, os.R_OK | os.X_OK):
            yield entry.path, _CLOSED
        elif os.path.exists(os.path.join(entry, "pyvenv.cfg")):
            yield entry.path, "a virtual environment"
        else:
            inside = list(walk(entry.path))
            yield from inside
            if all(reason == _HIDDEN for _, reason in inside):
                yield entry.path, _EMPTY


def _expanded(patterns: list[str]) -> list[str]:
    """Windows' shells leave wildcards to the program."""
    names = []
    for pattern in patterns:
        matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern))
        names += matches or [pattern]
    return names


def find(patterns: list[str]) -> dict[str, str]:
    """As `walk`. A file that is asked for by name is never skipped."""
    found: dict[str, str] = {}
    for name in _expanded(patterns):
        if os.path.isdir(name):
            for path, reason in walk(name):
                found.setdefault(path, reason)
        else:
            found[name] = ""
    return found


def without_code(patterns: list[str]) -> list[list[str]]:
    """For each submission that has no Python file, the paths that stand for it."""
    folders = [name for name in _expanded(patterns) if os.path.isdir(name)]
    groups = []
    for folder in folders:
        found = dict(walk(folder))
        code = [Path(path) for path, reason in found.items() if not reason]
        others = [
            path for path, reason in found.items() if reason in (_NOT_PYTHON, _EMPTY, _CLOSED)
        ]
        is_one_students = len(folders) > 1 and len(code) <= 1  # as from class/*
        if not is_one_students:
            groups += _by_student(others, code, Path(folder))
        elif not code:
            groups.append(others or [folder])
    return groups


def _by_student(others: list[str], code: list[Path], top: Path) -> list[list[str]]:
    """The other paths that go with none of the code. Files in one subfolder are one student's."""
    groups: dict[Path, list[str]] = {}
    for name in others:
        path = Path(name)
        if not any(_goes_with(path, each, top) for each in code):
            stands_alone = path.parent == top or os.path.isdir(path)
            groups.setdefault(path if stands_alone else path.parent, []).append(name)
    return list(groups.values())


def _goes_with(other: Path, code: Path, top: Path) -> bool:
    """Whether two paths are from one student: they share a name, or a folder below the top."""
    if other.parent == top and code.parent == top:
        return other.stem.lower() == PYTHON_FILE.sub("", code.name).lower()
    if top in (other.parent, code.parent):
        return False
    if os.path.isdir(other):  # perhaps a student, in a section
        return other.is_relative_to(code.parent)
    return other.is_relative_to(code.parent) or code.is_relative_to(other.parent)


def wrong_format(file: str) -> str:
    """Why this is no program at all, or "". Its content tells, since it may have been renamed."""
    with open(file, "rb") as opened:
        start = opened.read(100)
    for kind, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            return f"expected Python code; got {kind}. Hand in the program itself, as a .py file."
    return ""


def note_on(file: str, known: dict[str, str]) -> str:
    """`known` maps a note to a source. Comments, layout and line ends make no difference."""
    if not os.path.isfile(file):
        return ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(Path(file).read_bytes())
        shape = ast.dump(tree)
        notes = [note for note, source in known.items() if ast.dump(ast.parse(source)) == shape]
        kinds = ast.Import | ast.ImportFrom | ast.Call
        uses = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, kinds))
        if any(map(IMPORT.match, uses)):
            notes.append("imports classroom")
        for path in files_beside(Path(file)):  # in a class's folder, it may be a neighbour's
            if path.suffix == ".py" and not path.samefile(file):
                notes.append(f"uses {path.name}")
        return "; ".join(notes)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return ""  # the judge says what is wrong with it
