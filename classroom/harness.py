"""Run a lesson in this process, for tests and checks: importing the SDK anew takes seconds."""

import ast
import contextlib
import functools
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

from classroom import fence, scratch
from classroom.exchange import Answer, Model, Request, script
from classroom.standin import TOO_LONG, StandIn

MAX_OUTPUT = 5 * 10**6  # bytes kept of each stream
# With a byte-order mark, or with a comment on one of the first two lines.
_DECLARES_ENCODING = re.compile(rb"\xef\xbb\xbf|([ \t]*(#.*)?\r?\n)?[ \t]*#.*coding[:=][ \t]*\w")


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


class CutShort(IndexError):
    """The program never made a request that the script had a reply for."""


class Requests(list[Request]):
    """Tells a program that stopped early from a check that miscounted."""

    def __init__(self, made: list[Request], scripted: int) -> None:
        super().__init__(made)
        self.scripted = scripted

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int):
            needed = index + 1 if index >= 0 else -index
            if len(self) < needed <= self.scripted:
                raise CutShort(f"only {len(self)} of {self.scripted} requests were made")
        return super().__getitem__(index)


class Flood(BaseException):
    """The program printed too much. Not an Exception, which a lesson would survive."""


class BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > MAX_OUTPUT:
            raise Flood(f"it printed more than {MAX_OUTPUT // 10**6} MB, and was stopped")
        return super().write(data)

    def close(self) -> None:
        """A program may wrap sys.stdout.buffer anew, and that wrapper would close it."""


def _check_encoding(source: bytes) -> None:
    """As `python FILE` does. ast.parse is less strict: it lets any bytes pass in a comment."""
    problem = "this is not text in UTF-8, so Python cannot run it. Save it as UTF-8."
    if b"\0" in source:  # Python's own error for this names no file
        raise SyntaxError(problem, ("lesson.py", 1, 1, ""))
    if _DECLARES_ENCODING.match(source):
        return
    try:
        source.decode()
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise SyntaxError(problem, ("lesson.py", line, 1, "")) from None


def _catches_all(handler: ast.ExceptHandler) -> bool:
    return not handler.type or bool(re.search(r"\b(Base)?Exception\b", ast.unparse(handler.type)))


@functools.cache
def compiled(source: bytes) -> CodeType:
    """Each catch-all `except` also calls __caught__(), or a bug that it hides could not be told."""
    _check_encoding(source)
    tree = ast.parse(source, "lesson.py")
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler) and _catches_all(node):
            node.body.insert(0, ast.Expr(ast.Call(ast.Name("__caught__", ast.Load()), [], [])))
    return compile(ast.fix_missing_locations(tree), "lesson.py", "exec", dont_inherit=True)


def text_stream(encoding: str, data: bytes = b"") -> io.TextIOWrapper:
    return io.TextIOWrapper(BoundedBuffer(data), encoding, write_through=True)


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
        self.dotenv = ""
        self.dotenv_encoding = "utf-8"
        self.window: int | None = None
        self.too_long = TOO_LONG
        self.console = "utf-8"
        self.caught: list[BaseException] = []  # by the lesson's catch-all handlers
        self.stdout = text_stream(self.console)
        self.stderr = text_stream(self.console)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def screen(self) -> str:
        return written_to(self.stderr) + written_to(self.stdout)

    def note_caught(self) -> None:
        if isinstance(error := sys.exc_info()[1], Flood):
            raise error  # even past a bare `except`
        if error and len(self.caught) < 100:
            self.caught.append(error)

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
        self.stdout = text_stream(self.console)
        self.stderr = text_stream(self.console)
        typed = text_stream(self.console, stdin.encode() if isinstance(stdin, str) else stdin)
        # A missing file in an earlier run was the check's doing, if the check has gone on.
        self.caught = [error for error in self.caught if not isinstance(error, OSError)]
        home = Path.cwd()
        with (
            StandIn(model, self.window, self.too_long) as server,
            mock.patch.dict(os.environ, self.environment(server.url), clear=True),
            mock.patch.multiple(sys, stdin=typed, stdout=self.stdout, stderr=self.stderr),
            fence.only_the_dotenv_in(self.file.parent),
        ):
            os.chdir(self.workspace)
            try:
                yield server
            finally:
                os.chdir(home)

    def load(self, name: str = "lesson") -> ModuleType:
        """Execute the lesson afresh. Call it inside `serve`."""
        module = ModuleType(name)
        previous = sys.modules.get(name)
        vars(module).update(__file__=str(self.file), __caught__=self.note_caught)
        sys.modules[name] = module  # where dataclasses look for it
        try:
            exec(compiled(self.file.read_bytes()), vars(module))
        finally:
            sys.modules[name] = previous or module
        return module

    def run(
        self, *steps: Answer | Model, args: Sequence[str] = ("Go.",), stdin: str | bytes = ""
    ) -> Outcome:
        run = self.run_model(script(*steps), args, stdin)
        run.server.requests = Requests(run.requests, len(steps))
        return run

    def run_model(self, model: Model, args: Sequence[str], stdin: str | bytes = "") -> Outcome:
        """Run the lesson as a program. A request that the API would reject is an error."""
        status: object = 0
        args = [args] if isinstance(args, str) else args
        with self.serve(model, stdin) as server, mock.patch("sys.argv", ["code.py", *args]):
            try:
                self.load("__main__")
            except SystemExit as ending:
                status = ending.code or 0
            except Exception:
                if not server.crashes and not server.rejections:  # or they are the cause
                    raise
        server.requests = Requests(server.requests, 1)
        if server.crashes:
            raise server.crashes[0]
        if server.rejections:
            raise AssertionError(f"expected only valid requests; got a 400: {server.rejections[0]}")
        return Outcome(status, written_to(self.stdout), written_to(self.stderr), server)
