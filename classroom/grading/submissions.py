"""Finds all that a class handed in, and notes what a marker should know about it."""

import ast
import contextlib
import glob
import os
import re
from pathlib import Path

from classroom import Refusal, say
from classroom.grading.exercise import Exercise
from classroom.harness.scratch import files_beside, names_in, parsed
from classroom.lessons import NAMES

CLUTTER = re.compile(r"\..*|__MACOSX|__pycache__|venv|Thumbs\.db|desktop\.ini")
ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")  # one may hold another student's code
README = re.compile(r"(?i)(readme|licen[cs]e|requirements)(\.md|\.txt|\.rst)?")


def find(patterns: list[str], sheet: Path | None = None) -> dict[str, Path]:
    """Each submission, under its name in the sheet. It may hold no code."""
    paths = []
    for pattern in patterns:  # Windows's shells leave wildcards to the program
        matches = [] if Path(pattern).exists() else sorted(glob.glob(pattern))
        paths += [Path(name) for name in matches or [pattern]]
    if len(paths) == 1 and paths[0].is_dir():
        entries = among(entries_of(paths[0]))
        found = {path.relative_to(paths[0]).as_posix(): path for path in entries}
    else:
        found = {path.as_posix(): path for path in among(paths)}
    found = {name: path.absolute() for name, path in found.items() if not is_sheet(path, sheet)}
    if not any(map(os.path.lexists, found.values())):
        raise Refusal(f"Found no Python file at: {', '.join(patterns)}")
    return found


def among(paths: list[Path], in_subfolder: bool = False) -> list[Path]:
    """The code at these paths, and whatever else may be the work of a student with no code."""
    rows = {path: code_at(path) for path in paths}
    if in_subfolder and not any(rows.values()):
        return []  # it may only go with the code in the folder above
    code = [path for path in paths if rows[path] == [path]]
    used = {each for path in code for each in used_by(path)}
    is_one_students = in_subfolder and len(set(code) - used) == 1
    owners = {path.name.removesuffix(".txt")[:-3] for path in code}  # ada.pdf goes with ada.py
    for path in [path for path in paths if not rows[path]]:
        is_used = any(each.is_relative_to(path) for each in used)
        is_extra = is_one_students and path.suffix.lower() not in ARCHIVES
        if is_extra or is_used or path.stem in owners or README.fullmatch(path.name):
            say(f"No row for {path}: it only goes with the code beside it.")
        else:
            rows[path] = inside(path) or [path]
    return [row for path in paths for row in rows[path]]


def code_at(path: Path) -> list[Path]:
    if has_python_name(path) and not os.path.isdir(path):
        return [path]
    return among(inside(path), in_subfolder=True)


def inside(path: Path) -> list[Path]:
    with contextlib.suppress(OSError):  # it is no folder, or its row will say that it is closed
        if not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            return entries_of(path)
    return []


def entries_of(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not CLUTTER.fullmatch(path.name)]


def has_python_name(path: Path) -> bool:
    return path.name.lower().endswith((".py", ".py.txt"))


def is_sheet(path: Path, sheet: Path | None) -> bool:
    """This run's sheet, or an earlier one, may stand among the submissions."""
    current = path.with_name(re.sub(r"\.old-\d+\.csv$", ".csv", path.name))
    return sheet is not None and os.path.abspath(current) == os.path.abspath(sheet)


def used_by(file: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return files_beside(file) if file.is_file() else []
    return []


def why_not_code(path: Path) -> str | None:
    if path.is_symlink() and not path.is_file():
        return "it is a link, which was not followed. Hand in the .py file itself"
    if path.is_dir():
        names = ", ".join(sorted(os.listdir(path))) or "nothing"
        return f"this folder has no .py file to check. It holds {names[:200]}"
    if path.is_file() and (has_python_name(path) or imports_something(path)):
        return None
    return f"{path.name} is not Python code. Unpack it or export it, to get a .py file"


def imports_something(file: Path) -> bool:
    """Every agent does. A notebook, or a note of one word, is valid Python too, but does not."""
    nodes = ast.walk(parsed(file.read_bytes()) or ast.Pass())
    return any(isinstance(node, ast.alias) for node in nodes)


def shape(source: str | bytes) -> str:
    """The same for two programs that differ only in comments, layout and line ends."""
    tree = parsed(source)
    return ast.dump(tree) if tree else ""


def notes_on(files: dict[str, Path], exercise: Exercise) -> dict[str, str]:
    known = {shape(exercise.starter()): "the starter, unchanged"}
    with contextlib.suppress(Refusal):  # there may be no solution that fits
        known[shape(exercise.solution())] = "the shipped solution, unchanged"
    shapes = {}
    for name, file in files.items():
        with contextlib.suppress(OSError, RecursionError):  # the checks will say what is wrong
            if not why_not_code(file) and (its_shape := shape(file.read_bytes())):
                shapes[name] = its_shape
    notes = dict.fromkeys(files, "")
    for name, its_shape in shapes.items():
        remarks = [known[its_shape]] if its_shape in known else []
        if twins := [other for other in shapes if other != name and shapes[other] == its_shape]:
            remarks.append(f"the same as {', '.join(twins)}")
        modules = [path for path in used_by(files[name]) if path.suffix == ".py"]
        remarks += [f"uses {path.name}" for path in modules]
        remarks += [f"imports {package}" for package in course_packages([files[name], *modules])]
        notes[name] = "; ".join(remarks)
    return notes


def course_packages(files: list[Path]) -> list[str]:
    """The parts of the course that these files name. Each holds a solution."""
    names = {name.partition(".")[0] for file in files for name in names_in(file.read_bytes())}
    return sorted(names & {"classroom", *NAMES})
