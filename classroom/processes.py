"""Runs a command so that nothing it starts outlives it, even if we are killed ourselves.

A keeper, which is this file run as a program, stands between us and the command. It clears up when
the command ends, or when its own stdin closes.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

MAX_MEMORY = 2**30  # bytes for each process, where the system enforces it
PR_SET_CHILD_SUBREAPER = 36
NEW_PROCESS_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


def run_apart(
    command: list[str], env: dict[str, str], timeout: float, stopped: Callable[[], object] = bool
) -> int | None:
    """Its exit status, or None if it ran out of time or `stopped()` came true."""
    deadline = time.monotonic() + timeout
    with subprocess.Popen(
        [sys.executable, "-m", "classroom.processes", *command],
        cwd=Path(__file__).resolve().parent.parent,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for us alone, or it would count against the command
        creationflags=NEW_PROCESS_GROUP,
    ) as keeper:
        while keeper.poll() is None and time.monotonic() < deadline and not stopped():
            time.sleep(0.02)
        return keeper.returncode


def parents() -> dict[int, int]:
    if sys.platform != "linux":
        table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="]).split()
        return dict(zip(map(int, table[::2]), map(int, table[1::2]), strict=True))
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):  # it may have ended just now
            after_name = Path(f"/proc/{pid}/stat").read_bytes().split(b")")[-1]
            found[int(pid)] = int(after_name.split()[1])  # the state comes first, then the parent
    return found


def kill_descendants(child: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child)], stdin=subprocess.DEVNULL)
        with contextlib.suppress(OSError):
            os.kill(child, signal.SIGTERM)
        return
    with contextlib.suppress(ChildProcessError):  # none is left
        while True:
            table = parents()
            family = [os.getpid()]
            for member in family:
                family += [pid for pid, parent in table.items() if parent == member]
            killed = 0
            for pid in [*family[1:], -child]:  # a negative id is a process group
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
                    killed += 1
            if not killed:  # what is left is not ours to kill
                return
            os.wait()


def keep(command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes
        import resource

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children
        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        listener = threading.Thread(target=os.read, args=(0, 1), daemon=True)
        listener.start()
        while child.poll() is None and listener.is_alive():
            listener.join(0.02)
        status = child.returncode or 0
        return 128 - status if status < 0 else status  # a signal, as a shell would report it
    finally:
        kill_descendants(child.pid)


if __name__ == "__main__":
    os._exit(keep(sys.argv[1:]))  # without waiting on the thread that holds stdin
