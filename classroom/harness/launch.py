"""Turns this process into `python FILE`."""

import ast
import atexit
import builtins
import faulthandler
import gc
import io
import json
import os
import signal
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from classroom.harness import scratch

MAX_MEMORY = 2**30


@dataclass
class Job:
    """One run for a check. Its streams, and how it ended, are files in `folder`."""

    file: Path
    args: list[str]
    workspace: Path
    environment: dict[str, str]
    folder: Path
    seconds: float


def isolate(file: Path, environment: dict[str, str]) -> None:
    """Leave the file no settings but these, and no .env but the one beside it."""
    import dotenv.main

    scratch.use(environment)

    def find_dotenv(*arguments: object, **options: object) -> str:
        """The real one searches upward from its caller, which may be a library in the course."""
        return str(file.with_name(".env"))

    dotenv.find_dotenv = find_dotenv
    dotenv.main.find_dotenv = find_dotenv


def run_as_main(
    file: Path, args: list[str], workspace: Path, tree: ast.Module | None = None
) -> int:
    """Run the file, and return its exit status."""
    os.chdir(workspace)
    sys.argv = [str(file), *args]
    sys.path[0] = str(file.parent)
    ours = sys.modules["__main__"]
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(file)
    try:
        exec(compile(tree or file.read_bytes(), file, "exec"), vars(module))
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    finally:
        sys.modules["__main__"] = ours
    return 0


def do_job(job: Job) -> None:
    """The whole life of a process that a Lab starts."""
    import anthropic  # noqa: F401 (it is slow on Windows, and must not count as the file's time)

    if sys.platform != "win32":
        os.setsid()  # so that the Lab can stop the file's commands too
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdin = redirect(0, job.folder / "stdin", "rb")
    sys.stdout = redirect(1, job.folder / "stdout", "ab")
    sys.stderr = redirect(2, job.folder / "stderr", "ab")
    sys.stderr.reconfigure(errors="backslashreplace", line_buffering=True)
    sys.path[1:] = [folder for folder in sys.path[1:] if folder != os.getcwd()]
    isolate(job.file, job.environment)
    stack = os.open(job.folder / "stack", os.O_WRONLY | os.O_CREAT)
    faulthandler.dump_traceback_later(0.8 * job.seconds, file=stack)  # to name a line that hangs
    caught: dict[str, str] = {}
    try:
        status = run_as_main(job.file, job.args, job.workspace, noting(caught, job.file))
    except BaseException as error:  # the file may raise whatever it likes
        (job.folder / "crash").write_text(located(error, job.file), "utf-8", "replace")
        status = 1
    (job.folder / "caught").write_text(json.dumps(caught))
    atexit._run_exitfuncs()  # multiprocessing leaves these two steps out
    gc.collect()
    sys.exit(status)


def noting(caught: dict[str, str], file: Path) -> ast.Module:
    """The file's code, in which each `except` first notes what it has caught."""

    def note() -> None:
        if (error := sys.exc_info()[1]) and len(caught) < 1000:
            caught[str(error)[:60]] = origin(error, file)

    vars(builtins)["_note_exception"] = note
    tree = ast.parse(file.read_bytes(), file)
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            node.body.insert(0, ast.parse("_note_exception()").body[0])
    return tree


def redirect(descriptor: int, path: Path, mode: str) -> io.TextIOWrapper:
    with open(path, mode) as file:
        os.dup2(file.fileno(), descriptor)
    return open(descriptor, mode[0], encoding="utf-8", closefd=False)  # type: ignore[return-value]


def origin(error: BaseException, file: Path) -> str:
    """The exception's class, and the innermost line of that file on its way."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(file)]
    return type(error).__name__ + (f" at line {lines[-1]} of {file.name}" if lines else "")


def located(error: BaseException, file: Path) -> str:
    return f"{origin(error, file)}: {str(error)[:300]}"
