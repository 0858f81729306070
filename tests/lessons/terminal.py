"""A lesson on a pseudo-terminal. POSIX only."""

import os
import runpy
import select
import signal
import sys
import time

from classroom.harness.lab import PROCESSES

CTRL_C = "\x03"
CTRL_D = "\x04"
PATIENCE = 30  # seconds; it only keeps a failing test from hanging


def run_on_terminal(device, file, workspace, environment):
    import fcntl
    import termios

    os.setsid()
    terminal = os.open(device, os.O_RDWR)
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)  # so that Ctrl-C becomes a signal
    for descriptor in (0, 1, 2):
        os.dup2(terminal, descriptor)
    sys.stdin = os.fdopen(0, "r", encoding="utf-8")
    sys.stdout = os.fdopen(1, "w", encoding="utf-8")
    sys.stderr = os.fdopen(2, "w", encoding="utf-8")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(environment, TERM="xterm", INPUTRC=os.devnull)
    os.chdir(workspace)
    sys.argv = [file]
    runpy.run_path(file, run_name="__main__")


class Terminal:
    """The lesson is forked from the process that has the SDK loaded, as in a Lab."""

    def __init__(self, lab, url):
        self.keyboard, self.device = os.openpty()
        self.unread = b""
        details = [os.ttyname(self.device), str(lab.file), lab.workspace, lab.environment(url)]
        self.process = PROCESSES.Process(target=run_on_terminal, args=details, daemon=True)
        self.process.start()

    def close(self):
        self.process.kill()
        os.close(self.keyboard)
        os.close(self.device)
        self.process.join()

    def expect(self, text):
        """Read the screen up to the end of this text."""
        while text.encode() not in self.unread:
            has_more = select.select([self.keyboard], [], [], PATIENCE)[0]
            assert has_more, f"expected {text!r}; got {self.unread!r}"
            self.unread += os.read(self.keyboard, 65_536)
        self.unread = self.unread.partition(text.encode())[2]

    def type(self, keys, after=None):
        if after:
            self.expect(after)
        os.write(self.keyboard, keys if isinstance(keys, bytes) else keys.encode())

    def ctrl_c(self, after):
        """Python misses a signal that comes just before it starts to wait for a key."""
        self.expect(after)
        time.sleep(0.3)
        self.type(CTRL_C)

    def status(self):
        self.process.join(PATIENCE)
        return self.process.exitcode
