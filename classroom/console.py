"""Gives a program in this process standard streams of its own, down to the file descriptors."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

MAX_OUTPUT = 5 * 10**6  # bytes kept of each stream
_NAMES = ("stdin", "stdout", "stderr")


class Flood(BaseException):
    """The program printed too much. Not an Exception, which a lesson would survive."""


def check_room(size: int) -> None:
    if size > MAX_OUTPUT:
        raise Flood(f"it printed more than {MAX_OUTPUT // 10**6} MB, and was stopped")


class Printout(io.FileIO):
    """Descriptor 1 or 2, which leads to the file at `path`."""

    def __init__(self, descriptor: int, path: Path) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.path = path

    def write(self, data: Any) -> int:
        check_room(self.tell() + len(data))
        return super().write(data)

    def getvalue(self) -> bytes:
        with open(self.path, "rb") as file:
            return file.read(MAX_OUTPUT)

    def close(self) -> None:
        """A program may wrap sys.stdout.buffer anew, and that wrapper would close it."""


class _Screen(io.TextIOWrapper):
    def detach(self) -> Any:
        """The program gets the buffer, and we can still read what it prints."""
        return self.buffer


@contextlib.contextmanager
def redirected(folder: Path, typed: bytes, encoding: str) -> Iterator[list[io.TextIOWrapper]]:
    """Yields stdout and stderr. Files hold them, since what is in a pipe arrives too late."""
    keys, out, err = (folder / f".{name}" for name in _NAMES)
    keys.write_bytes(typed)
    with contextlib.ExitStack() as stack:
        for descriptor, (path, mode) in enumerate([(keys, "rb"), (out, "wb"), (err, "wb")]):
            ours = os.dup(descriptor)
            stack.callback(os.close, ours)
            stack.callback(os.dup2, ours, descriptor)
            with open(path, mode) as file:
                os.dup2(file.fileno(), descriptor)
        stdin = open(0, encoding=encoding, closefd=False)  # noqa: SIM115, since it owns nothing
        stdout = _Screen(Printout(1, out), encoding, write_through=True)
        stderr = _Screen(Printout(2, err), encoding, "backslashreplace", write_through=True)
        stack.enter_context(mock.patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr))
        stack.enter_context(
            mock.patch.multiple(sys, __stdin__=stdin, __stdout__=stdout, __stderr__=stderr)
        )
        stack.enter_context(_kept_small(out, err))
        yield [stdout, stderr]


def close_streams() -> None:
    """As Python does at its end. The program may have put streams with buffers in our place."""
    for name in _NAMES:
        with contextlib.suppress(Exception):
            getattr(sys, name).close()


@contextlib.contextmanager
def _kept_small(*paths: Path) -> Iterator[None]:
    """What goes straight to a descriptor passes no Printout, and could fill the disk."""
    finished = threading.Event()

    def trim() -> None:
        while not finished.wait(0.05):
            for path in paths:
                with contextlib.suppress(OSError):
                    if path.stat().st_size > MAX_OUTPUT:
                        os.truncate(path, MAX_OUTPUT + 1)

    trimmer = threading.Thread(target=trim, daemon=True)
    trimmer.start()
    try:
        yield
    finally:
        finished.set()
        trimmer.join()
    check_room(max(path.stat().st_size for path in paths))
