"""Turns this process into `python FILE`."""

import atexit
import faulthandler
import gc
import io
import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType

from classroom.harness import scratch
from classroom.harness.caught import load, origin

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
    code: bytes | None


def isolate(file: Path, environment: dict[str, str]) -> None:
    """Leave the file no settings but these, and no .env but the one beside it."""
    import dotenv.main

    scratch.use(environment)

    def find_dotenv(*arguments: object, **options: object) -> str:
        """The real one searches upward from its caller, which may be a library in the course."""
        return str(file.with_name(".env"))

    dotenv.find_dotenv = find_dotenv
    dotenv.main.find_dotenv = find_dotenv


def run_as_main(file: Path, args: list[str], workspace: Path, code: CodeType | None = None) -> int:
    """Run the file, and return its exit status."""
    os.chdir(workspace)
    sys.argv = [str(file), *args]
    sys.path[0] = str(file.parent)
    ours = sys.modules["__main__"]
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(file)
    try:
        exec(code or compile(file.read_bytes(), file, "exec"), vars(module))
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
    code = load(job.code, job.file, caught) if job.code else None
    try:
        status = run_as_main(job.file, job.args, job.workspace, code)
    except BaseException as error:  # the file may raise whatever it likes
        (job.folder / "crash").write_text(located(error, job.file), "utf-8", "replace")
        status = 1
    (job.folder / "caught").write_text(json.dumps(caught))
    atexit._run_exitfuncs()  # multiprocessing leaves these two steps out
    gc.collect()
    sys.exit(status)


def redirect(descriptor: int, path: Path, mode: str) -> io.TextIOWrapper:
    with open(path, mode) as file:
        os.dup2(file.fileno(), descriptor)
    return open(descriptor, mode[0], encoding="utf-8", closefd=False)  # type: ignore[return-value]


def located(error: BaseException, file: Path) -> str:
    return f"{origin(error, file)}: {str(error)[:300]}"
