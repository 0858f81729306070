"""Keeps a program from the user's .env, and from every server but the stand-in.

This stops an accident. It is no sandbox. `python fence.py FILE ARGUMENTS` runs a file behind it.
"""

import atexit
import contextlib
import os
import runpy
import socket
import sys
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

_THIS_MACHINE = (None, "", "127.0.0.1", "localhost", "::1", b"127.0.0.1", b"localhost")


@contextlib.contextmanager
def only_the_dotenv_in(folder: Path) -> Iterator[None]:
    """python-dotenv searches upward from its caller, which may be a library in the course."""
    ours = folder.resolve() / ".env"

    def find(*arguments: Any, **options: Any) -> str:
        return str(ours)

    def open_inside(path: str, *arguments: Any, **options: Any) -> Any:
        is_inside = Path(path).resolve().is_relative_to(ours.parent)
        return open(path if is_inside else ours, *arguments, **options)

    with (
        mock.patch("dotenv.find_dotenv", find),
        mock.patch.multiple("dotenv.main", find_dotenv=find, open=open_inside, create=True),
    ):
        yield


@contextlib.contextmanager
def only_our_servers(*ports: int | None) -> Iterator[list[str]]:
    """Allows these ports, and any that this process opens. Yields the addresses that it refused."""
    allowed = set(ports)
    refused: list[str] = []
    bind = socket.socket.bind
    look_up = socket.getaddrinfo

    def refuse(host: str | bytes, port: object) -> None:
        refused.append(f"{os.fsdecode(host)}:{port}")
        raise ConnectionRefusedError(f"{refused[-1]} is not the stand-in, so it is out of reach")

    def bind_and_allow(self: socket.socket, address: Any) -> None:
        bind(self, address)
        if isinstance(address, tuple):
            allowed.add(self.getsockname()[1])

    def look_up_here(host: Any, port: Any, *arguments: Any, **options: Any) -> Any:
        if host not in _THIS_MACHINE:
            refuse(host, port)
        return look_up(host, port, *arguments, **options)

    def guarded(connect: Callable[..., Any]) -> Callable[..., Any]:
        def connect_if_allowed(self: socket.socket, address: Any) -> Any:
            if isinstance(address, tuple):
                host, port, *_ = address
                if host not in _THIS_MACHINE or port not in allowed:
                    refuse(host, port)
            return connect(self, address)

        return connect_if_allowed

    with (
        mock.patch.object(socket, "getaddrinfo", look_up_here),
        mock.patch.object(socket.socket, "bind", bind_and_allow),
        mock.patch.object(socket.socket, "connect", guarded(socket.socket.connect)),
        mock.patch.object(socket.socket, "connect_ex", guarded(socket.socket.connect_ex)),
    ):
        yield refused


def dotenv_of(environment: dict[str, str]) -> str:
    """For a program that takes its server and key from .env alone."""
    names = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "MODEL_ID")
    return "".join(f"{name}={environment[name]}\n" for name in names)


def run_fenced() -> None:
    """Run the copy that sys.argv[1] names. The environment must be that of scratch.py."""
    del sys.argv[0]
    folder = Path(sys.argv[0]).parent
    sys.path[0] = str(folder)
    dotenv = folder / ".env"
    if dotenv.is_file() and not dotenv.read_bytes():  # as copy_lesson leaves it
        dotenv.write_text(dotenv_of(dict(os.environ)))
    stand_in = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"])
    fences = contextlib.ExitStack()
    fences.enter_context(only_the_dotenv_in(folder))
    fences.enter_context(only_our_servers(stand_in.port))
    atexit.register(fences.close)  # no sooner, since a thread may outlast the file's last line
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    run_fenced()
