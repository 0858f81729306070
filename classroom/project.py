"""A scratch copy of the user's own project, from which no link leads back to the original."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from classroom import Refusal
from classroom.terminal import say

MAX_FILES = 10_000
MAX_MEGABYTES = 100
GIT_SECONDS = 5
LIMIT = f"{MAX_FILES:,} files and {MAX_MEGABYTES} MB"
TOO_LARGE = f"too large to copy: the limit is {LIMIT}. Choose a subfolder."
LEFT_OUT = re.compile(
    r"\.git|\.traces|node_modules|__pycache__|.*\.env|\.envrc|\.env\.(?!example$).*", re.IGNORECASE
)


def find_git() -> str | None:
    """Not shutil.which: on Windows it looks in the current folder, which may be the project."""
    name = "git.exe" if sys.platform == "win32" else "git"
    paths = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next(filter(os.path.isfile, paths), None)


def ignored_in(folder: Path) -> set[Path]:
    if not (program := find_git()):
        return set()
    # A repository's settings can name programs to run: a file monitor, or a way to fetch.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_ALLOW_PROTOCOL"] = "none"

    def git(*arguments: str) -> list[str] | None:
        command = [program, "-c", "core.fsmonitor=", *arguments]
        try:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, timeout=GIT_SECONDS
            )
        except subprocess.TimeoutExpired:
            slow = f"git could not list {folder} in {GIT_SECONDS} seconds"
            raise Refusal(f"{slow}, so it seems {TOO_LARGE}") from None
        return None if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]

    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    names = git(*listing)
    if names is None or "./" in names:  # no repository has this folder, so lend it an empty one
        with tempfile.TemporaryDirectory() as empty:
            git("init", "--bare", empty)
            names = git(f"--git-dir={empty}", "--work-tree=.", *listing)
    if names is None:
        raise Refusal(f"git cannot say what it ignores in {folder}. Try `git status` there.")
    return {folder / name for name in names}


def walk(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    """Files and links. A Windows junction counts as a link."""
    for path in folder.iterdir():
        is_venv = os.path.isfile(path / "pyvenv.cfg")
        if path in ignored or LEFT_OUT.fullmatch(path.name) or is_venv:
            continue
        can_enter = not is_link(path) and path.is_dir() and os.access(path, os.R_OK | os.X_OK)
        if not can_enter:
            yield path
        elif (path / ".git").exists():  # a repository of its own
            yield from walk(path, ignored_in(path))
        else:
            yield from walk(path, ignored)


def is_link(path: Path) -> bool:
    return path.is_symlink() or (path.is_dir() and path.resolve() != path)


def list_project(project: Path) -> list[Path]:
    """All that will be copied. It stops at the limit, so a refusal is quick."""
    if not project.is_dir():
        raise Refusal(f"--project needs a folder, and {project} is not one.")
    if Path(tempfile.gettempdir()).resolve().is_relative_to(project):
        raise Refusal(f"{project} holds the temporary folder for the copy. Choose a subfolder.")
    paths = []
    size = 0
    for path in walk(project, ignored_in(project)):
        paths.append(path)
        size += path.lstat().st_size
        if len(paths) > MAX_FILES or size > MAX_MEGABYTES * 10**6:
            raise Refusal(f"{project} is {TOO_LARGE}")
    return paths


def copy_project(project: Path) -> Path:
    """Into a new temporary folder. A link is kept only if it can point within the copy."""
    paths = list_project(project)
    missed = []
    workspace = Path(tempfile.mkdtemp(prefix="classroom-"), "project")
    workspace.mkdir()
    for path in paths:
        copy = workspace / path.relative_to(project)
        real = Path(os.path.realpath(path))
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            if is_link(path) and real.is_relative_to(project):
                copy.symlink_to(os.path.relpath(real, path.parent), real.is_dir())
            elif not is_link(path) and path.is_file():
                shutil.copy(path, copy)
            else:
                missed.append(path)
        except OSError:
            missed.append(path)
    ignored = "what git ignores" if find_git() else "not what .gitignore names: git is missing"
    say(f"Left out of the copy: .git, .env files, installed packages, and {ignored}.")
    if missed:
        names = ", ".join(str(path.relative_to(project)) for path in sorted(missed)[:5])
        say(f"Also {len(missed)} that cannot be read, or link to outside it: {names}")
    return workspace
