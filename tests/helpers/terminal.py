"""A program on a real pseudo-terminal. POSIX only."""

import contextlib
import multiprocessing
import os
import runpy
import select
import signal
import sys

from classroom.exchange import script
from classroom.standin import StandIn
from tests.helpers.support import wait_until

CTRL_C, CTRL_D = "\x03", "\x04"


def run_on_terminal(device, arguments, environment, folder):
    import fcntl
    import termios

    os.setsid()
    terminal = os.open(device, os.O_RDWR)
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    for descriptor in range(3):
        os.dup2(terminal, descriptor)
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(n, mode, buffering=1, encoding="utf-8") for n, mode in enumerate("rww")
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(environment | {"TERM": "xterm", "INPUTRC": os.devnull, "LC_ALL": "C.UTF-8"})
    os.chdir(folder)
    sys.argv = arguments
    runpy.run_path(arguments[0], run_name="__main__")


class Terminal:
    def __init__(self, arguments, environment, folder):
        self.keyboard, self.device = os.openpty()
        self.screen, self.position = b"", 0
        # Forking from a process that has the SDK loaded saves seconds on every test.
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(["anthropic", "anthropic.resources", "tests.helpers.terminal"])
        details = (os.ttyname(self.device), [*map(str, arguments)], environment, folder)
        self.process = forks.Process(target=run_on_terminal, args=details)

    def __enter__(self):
        self.process.start()
        return self

    def __exit__(self, *details):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        os.close(self.keyboard)
        os.close(self.device)

    def expect(self, text):
        def shown():
            while select.select([self.keyboard], [], [], 0)[0]:
                self.screen += os.read(self.keyboard, 65536)
            return text.encode() in self.screen[self.position :]

        assert wait_until(shown), f"no {text!r} in {self.screen[self.position :]!r}"
        self.position = self.screen.index(text.encode(), self.position) + len(text.encode())

    def type(self, keys, after=""):
        self.expect(after)
        if keys == "\x03":  # readline misses a signal that comes just before it starts to wait
            wait_until(lambda: False, patience=0.05)
        for start in range(0, len(keys), 200):  # reading the echo in between, or both would block
            os.write(self.keyboard, keys[start : start + 200].encode())
            self.expect("")

    def status(self):
        self.process.join(30)
        return self.process.exitcode


@contextlib.contextmanager
def session(lab, *steps, flags=None):
    with StandIn(script(*steps)) as server:
        arguments = [lab.file, *(lab.unasked if flags is None else flags)]
        with Terminal(arguments, lab.environment(server.url), lab.workspace) as terminal:
            yield terminal, server.requests
            terminal.type(CTRL_D, after="you> ")
            assert terminal.status() == 0 and b"Traceback" not in terminal.screen
    assert not server.rejections
