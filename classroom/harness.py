"""Run a lesson in this process, for tests and checks: importing the SDK anew takes seconds."""

import contextlib
import functools
import io
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from unittest import mock

from classroom import scratch
from classroom.exchange import Answer, Model, Request, script
from classroom.standin import TOO_LONG, StandIn


@dataclass
class Outcome:
    status: object
    stdout: str
    stderr: str
    server: StandIn

    @property
    def requests(self) -> list[Request]:
        return self.server.requests

    @property
    def screen(self) -> str:
        return self.stderr + self.stdout


@functools.cache
def compiled(source: bytes) -> CodeType:
    return compile(source, "lesson.py", "exec", dont_inherit=True)


def text_stream(encoding: str, data: bytes = b"") -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding, write_through=True)


def written_to(stream: io.TextIOWrapper) -> str:
    stream.flush()
    assert isinstance(stream.buffer, io.BytesIO)
    return stream.buffer.getvalue().decode(stream.encoding, "replace").replace("\r\n", "\n")


class Lab:
    """A copy of one lesson, and an empty workspace. Set the attributes, then run."""

    def __init__(self, lesson: Path, folder: Path) -> None:
        self.file = scratch.copy_lesson(lesson, folder)
        self.workspace = folder.resolve() / "project"
        self.workspace.mkdir()
        self.settings: dict[str, str] = {}  # {url} stands for the stand-in's address
        self.dotenv, self.dotenv_encoding = "", "utf-8"
        self.window: int | None = None
        self.too_long = TOO_LONG
        self.console = "utf-8"
        self.stdout, self.stderr = text_stream(self.console), text_stream(self.console)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def screen(self) -> str:
        return written_to(self.stderr) + written_to(self.stdout)

    def environment(self, url: str) -> dict[str, str]:
        dotenv = self.dotenv.replace("{url}", url).encode(self.dotenv_encoding)
        self.file.with_name(".env").write_bytes(dotenv)
        settings = {name: value.replace("{url}", url) for name, value in self.settings.items()}
        # The stand-in has no TLS, and loading certificates would take most of a run's time.
        no_certificates = {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(self.file.parent)}
        return scratch.environment(url) | no_certificates | settings

    @contextlib.contextmanager
    def serve(self, model: Model, stdin: str | bytes = "") -> Iterator[StandIn]:
        """Point this process at a stand-in, the workspace and streams of its own."""
        self.stdout, self.stderr = text_stream(self.console), text_stream(self.console)
        typed = text_stream(self.console, stdin.encode() if isinstance(stdin, str) else stdin)
        home = Path.cwd()
        with (
            StandIn(model, self.window, self.too_long) as server,
            mock.patch.dict(os.environ, self.environment(server.url), clear=True),
            mock.patch.multiple(sys, stdin=typed, stdout=self.stdout, stderr=self.stderr),
        ):
            os.chdir(self.workspace)
            try:
                yield server
            finally:
                os.chdir(home)

    def load(self, name: str = "lesson") -> ModuleType:
        """Execute the lesson afresh. Call it inside `serve`."""
        module, previous = ModuleType(name), sys.modules.get(name)
        module.__file__ = str(self.file)
        sys.modules[name] = module  # where dataclasses look for it
        try:
            exec(compiled(self.file.read_bytes()), vars(module))
        finally:
            sys.modules[name] = previous or module
        return module

    def run(
        self, *steps: Answer | Model, args: Sequence[str] = ("Go.",), stdin: str | bytes = ""
    ) -> Outcome:
        return self.run_model(script(*steps), args, stdin)

    def run_model(self, model: Model, args: Sequence[str], stdin: str | bytes = "") -> Outcome:
        """Run the lesson as a program. A request that the API would reject is an error."""
        status: object = 0
        with self.serve(model, stdin) as server, mock.patch("sys.argv", ["code.py", *args]):
            try:
                self.load("__main__")
            except SystemExit as ending:
                status = ending.code or 0
        if server.crashes:
            raise server.crashes[0]
        if server.rejections:
            raise AssertionError(f"expected only valid requests; got a 400: {server.rejections[0]}")
        return Outcome(status, written_to(self.stdout), written_to(self.stderr), server)
