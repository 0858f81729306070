"""Finds the one file to grade for each student."""

import glob
import os
import re
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from classroom import Refusal
from classroom.harness.scratch import imports_in

CLUTTER = re.compile(r"\..*|__MACOSX|__pycache__|venv|Thumbs\.db|desktop\.ini")
MAX_MEGABYTES = 20  # of one zip, unpacked and without its clutter
MAX_FILES = 2000  # likewise
SEVERAL = "If this holds the work of several students, name its folder itself"


@dataclass
class Submission:
    name: str  # in the sheet
    file: Path | None
    obstacle: str = ""  # why there is no file to grade
    notes: list[str] = field(default_factory=list)


def find(patterns: list[str], id: str, scratch: Path, sheet: Path | None) -> list[Submission]:
    """Each path is one student. If it is a single folder, each of its entries is."""
    paths = []
    for pattern in patterns:  # Windows's shells leave wildcards to the program
        matches = [] if Path(pattern).exists() else sorted(glob.glob(pattern))
        paths += [Path(name) for name in matches or [pattern]]
    top = paths[0] if len(paths) == 1 and paths[0].is_dir() else None
    if top:
        paths = entries_of(top, sheet)
        while len(paths) == 1 and is_folder(paths[0]):
            paths = entries_of(paths[0], sheet)
    if not any(map(os.path.lexists, paths)):
        raise Refusal(f"Found nothing to check at: {', '.join(patterns)}")
    receipts = receipts_among(paths, id)
    found = []
    for path in dict.fromkeys(paths):
        if path not in receipts.values() and not is_sheet(path, sheet):
            name = (path.relative_to(top) if top else path).as_posix()
            found.append(submission_at(path.absolute(), name, id, scratch))
            found[-1].notes += [f"with {receipts[path].name}"] if path in receipts else []
    return found


def entries_of(folder: Path, sheet: Path | None = None) -> list[Path]:
    paths = [path for path in sorted(folder.iterdir()) if not CLUTTER.fullmatch(path.name)]
    return [path for path in paths if not is_sheet(path, sheet)]


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_sheet(path: Path, sheet: Path | None) -> bool:
    """This run's sheet, or an earlier one, may stand among the submissions."""
    current = re.sub(r"\.old-\d+\.csv$", ".csv", os.path.abspath(path))
    return sheet is not None and current == os.path.abspath(sheet)


def receipts_among(paths: list[Path], id: str) -> dict[Path, Path]:
    """From NAME_file to NAME.txt. Blackboard puts such a receipt beside each student's file."""
    texts = {path.with_suffix(""): path for path in paths if path.match("*_attempt*.txt")}
    found = {}
    for path in paths:
        for underscore in re.finditer("_", path.name):
            text = texts.get(path.parent / path.name[: underscore.start()])
            if text and text.is_file() and not is_program(text, id):
                found[path] = text
    return found


def submission_at(path: Path, name: str, id: str, scratch: Path) -> Submission:
    if path.is_symlink() and not path.is_file():
        return Submission(name, None, "it is a link, which was not followed")
    if not path.exists():
        return Submission(name, None, "there is no file of this name")
    try:
        files = files_at(path, name, scratch)
        programs = [each for each in files if is_program(files[each], id)]
        chosen = choose(programs, files, id)
    except Refusal as obstacle:
        return Submission(name, None, str(obstacle))
    except OSError as error:
        return Submission(name, None, f"it cannot be read: {error.strerror}")
    programs.remove(chosen)
    notes = [f"not graded: {listed(programs)}"] if programs else []
    return Submission(chosen, files[chosen], notes=notes)


def files_at(path: Path, name: str, scratch: Path | None) -> dict[str, Path]:
    """Each file, under its name in the sheet. A zip counts as a folder, unless it is in a zip."""
    if scratch and path.suffix.lower() == ".zip" and path.is_file():
        return files_at(unpacked(path, scratch), name, None)
    if not is_folder(path):
        return {name: path} if path.is_file() else {}
    files: dict[str, Path] = {}
    for entry in [] if (path / "pyvenv.cfg").exists() else entries_of(path):
        files |= files_at(entry, f"{name}/{entry.name}", scratch)
    return files


def unpacked(archive: Path, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        with zipfile.ZipFile(archive) as contents:
            for member, path in members_of(contents).items():
                target = folder.joinpath(*path.parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with contents.open(member) as packed:
                    target.write_bytes(packed.read(member.file_size))  # even if it holds more
    except Exception as error:  # a damaged or encrypted zip raises many kinds
        raise Refusal(f"{archive.name} was not unpacked: {error}") from error
    return folder


def members_of(contents: zipfile.ZipFile) -> dict[zipfile.ZipInfo, PureWindowsPath]:
    wanted = {}
    for member in contents.infolist():
        path = PureWindowsPath(member.filename)  # some zips from Windows have \ in their names
        if path.anchor or ".." in path.parts:
            raise ValueError(f"it names a path outside itself, {member.filename}")
        is_clutter = any(map(CLUTTER.fullmatch, path.parts))
        if not is_clutter and not member.filename.endswith(("/", "\\")):
            wanted[member] = path
    if len(wanted) > MAX_FILES or sum(each.file_size for each in wanted) > MAX_MEGABYTES * 10**6:
        raise ValueError(f"it holds over {MAX_MEGABYTES} MB, or over {MAX_FILES:,} files")
    return wanted


def choose(programs: list[str], files: dict[str, Path], id: str) -> str:
    """The program that is named for the exercise, or else the only one."""
    if not programs:
        held = listed(list(files)) or "nothing"
        raise Refusal(f"found no Python program, only {held}. Export or unpack it as a .py file")
    has_the_id = re.compile(rf"(?i)(?<![a-z\d]){re.escape(id)}(?![a-z\d])")
    named = [name for name in programs if has_the_id.search(files[name].name)]
    candidates = named or programs + [name for name in files if name.endswith((".ipynb", ".zip"))]
    if len(candidates) > 1:
        raise Refusal(f"the work could be any of {listed(candidates)}. {SEVERAL}")
    return candidates[0]


def is_program(file: Path, id: str) -> bool:
    """Every agent imports something. A notebook, or a note of one word, is Python but does not."""
    if file.name.lower() == f"{id}.py":  # in a copy of the course, it holds the exercise's checks
        return "classroom.checks" not in imports_in(file.read_bytes())
    if file.name.lower().endswith((".py", ".py.txt")):
        return True
    return file.stat().st_size < 10**6 and bool(imports_in(file.read_bytes()))


def listed(names: list[str]) -> str:
    rest = f", and {len(names) - 3} more" if names[3:] else ""
    return ", ".join(names[:3]) + rest
