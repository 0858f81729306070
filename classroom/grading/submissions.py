"""Finds the files that a class handed in, and notes what a marker should know about them."""

import ast
import contextlib
import glob
import warnings
from collections.abc import Iterator
from pathlib import Path

from classroom import Refusal, say
from classroom.grading.exercise import Exercise
from classroom.harness.scratch import files_beside


def find(patterns: list[str]) -> dict[str, Path]:
    """Each file, under its name in the sheet. A file that is asked for by name is never skipped."""
    names = []
    for pattern in patterns:  # Windows's shells leave wildcards to the program
        matches = [] if Path(pattern).exists() else sorted(glob.glob(pattern))
        names += matches or [pattern]
    found = {}
    for path in map(Path, names):
        if not path.is_dir():
            found[path.as_posix()] = path.absolute()
            continue
        for file in python_files(path):
            name = file.relative_to(path) if len(names) == 1 else file
            found[name.as_posix()] = file.absolute()
    if not any(file.exists() for file in found.values()):
        raise Refusal(f"Found no Python file at: {', '.join(patterns)}")
    return found


def python_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in ("__MACOSX", "__pycache__"):
            continue
        if path.is_dir() and not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            files = list(python_files(path))
            yield from files
            if not files:
                say(f"No row for {path}: it holds no Python file.")
        elif path.is_dir():
            say(f"No row for {path}: it is a link or a virtual environment.")
        elif path.name.lower().endswith((".py", ".py.txt")):
            yield path
        else:
            say(f"No row for {path}: it is not a .py or .py.txt file.")


def shape(source: str | bytes) -> str:
    """The same for two programs that differ only in comments, layout and line ends."""
    with warnings.catch_warnings(record=True):
        return ast.dump(ast.parse(source))


def notes_on(files: dict[str, Path], exercise: Exercise) -> dict[str, str]:
    known = {shape(exercise.starter()): "the starter, unchanged"}
    with contextlib.suppress(Refusal, SyntaxError):  # there may be no solution that fits
        known[shape(exercise.solution())] = "the shipped solution, unchanged"
    shapes = {}
    for name, file in files.items():
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            shapes[name] = shape(file.read_bytes())  # if this fails, the checks will say why
    notes = dict.fromkeys(files, "")
    for name, its_shape in shapes.items():
        remarks = [known[its_shape]] if its_shape in known else []
        if twins := [other for other in shapes if other != name and shapes[other] == its_shape]:
            remarks.append(f"the same as {', '.join(twins)}")
        modules = [path for path in files_beside(files[name]) if path.suffix == ".py"]
        remarks += [f"uses {path.name}" for path in modules]
        notes[name] = "; ".join(remarks)
    return notes
