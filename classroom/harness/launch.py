"""Turns this process into `python FILE`."""

import atexit
import faulthandler
import gc
import io
import json
import os
import runpy
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from classroom.harness import scratch
from classroom.harness.caught import located, note_exceptions

MAX_MEMORY = 2**30


@dataclass
class Launch:
    """One run for a check. Its streams, and how it ended, are files in `folder`."""

    file: Path
    args: list[str]
    workspace: Path
    environment: dict[str, str]
    folder: Path
    seconds: float
    is_graded: bool


def isolate(file: Path, environment: dict[str, str]) -> None:
    """Leave the file no settings but these, and no .env but the one beside it."""
    import dotenv.main

    scratch.use(environment)

    def find_dotenv(*arguments: object, **options: object) -> str:
        """The real one searches upward from its caller, which may be a library in the course."""
        return str(file.with_name(".env"))

    dotenv.find_dotenv = find_dotenv
    dotenv.main.find_dotenv = find_dotenv


def run_as_main(file: Path, args: list[str], workspace: Path) -> int:
    """Run the file, and return its exit status."""
    os.chdir(workspace)
    sys.argv = [str(file), *args]
    sys.path[0] = str(file.parent)
    try:
        runpy.run_path(str(file), run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    return 0


def run_in_process(launch: Launch) -> None:
    """The whole life of a process that a Lab starts."""
    import anthropic  # noqa: F401 (it is slow on Windows, and must not count as the file's time)

    if sys.platform != "win32":
        os.setsid()  # so that the Lab can stop the file's commands too
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdin = redirect(0, launch.folder / "stdin", "rb")
    sys.stdout = redirect(1, launch.folder / "stdout", "ab")
    sys.stderr = redirect(2, launch.folder / "stderr", "ab")
    sys.stderr.reconfigure(errors="backslashreplace", line_buffering=True)
    sys.path[1:] = [folder for folder in sys.path[1:] if folder != os.getcwd()]
    isolate(launch.file, launch.environment)
    stack = os.open(launch.folder / "stack", os.O_WRONLY | os.O_CREAT)
    faulthandler.dump_traceback_later(0.8 * launch.seconds, file=stack)  # to name a line that hangs
    caught = note_exceptions(launch.file) if launch.is_graded else {}
    try:
        status = run_as_main(launch.file, launch.args, launch.workspace)
    except BaseException as error:  # the file may raise whatever it likes
        (launch.folder / "crash").write_text(located(error, launch.file), "utf-8", "replace")
        status = 1
    (launch.folder / "caught").write_text(json.dumps(caught))
    atexit._run_exitfuncs()  # multiprocessing leaves these two steps out
    gc.collect()
    sys.exit(status)


def redirect(descriptor: int, path: Path, mode: str) -> io.TextIOWrapper:
    with open(path, mode) as file:
        os.dup2(file.fileno(), descriptor)
    return open(descriptor, mode[0], encoding="utf-8", closefd=False)  # type: ignore[return-value]
