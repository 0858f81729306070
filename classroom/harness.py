"""Runs a lesson for tests and checks, as `python FILE` would, but with the SDK imported once."""

import _thread
import ast
import contextlib
import functools
import gc
import io
import linecache
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

from classroom import console, fence, forks, interpreter, scratch
from classroom.console import MAX_OUTPUT as MAX_OUTPUT  # `as`: programs import it from here
from classroom.console import Flood as Flood
from classroom.exchange import Answer, Model, Request, call, script
from classroom.standin import TOO_LONG, StandIn

# With a byte-order mark, or with a comment on one of the first two lines.
_DECLARES_ENCODING = re.compile(rb"\xef\xbb\xbf|([ \t]*(#.*)?\r?\n)?[ \t]*#.*coding[:=][ \t]*\w")
_ONE_REQUEST = """import anthropic
messages = [{"role": "user", "content": "Go."}]
anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=messages).to_dict()
"""


@dataclass
class Outcome:
    status: object
    stdout: str
    stderr: str
    server: StandIn
    error: Exception | None = None  # that ended the program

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


class BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        console.check_room(self.tell() + len(data))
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
    assert isinstance(stream.buffer, io.BytesIO | console.Printout)
    return stream.buffer.getvalue().decode(stream.encoding, "replace").replace("\r\n", "\n")


@functools.cache
def _warm_up_the_sdk() -> None:
    """It builds much at its first request. No fork should have to do that again."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "warm.py").write_text(_ONE_REQUEST)
        lab = Lab(Path(folder, "warm.py"), Path(folder))
        lab.apart = False
        lab.run(["Looking.", call("glob", pattern="*")])
    gc.freeze()  # or each fork would copy the memory that its collector walks


class Lab:
    """A copy of one lesson, and an empty workspace. Set the attributes, then run."""

    apart = False  # whether each run is a fork. Only a process that exists to judge sets this.

    def __init__(self, lesson: Path, folder: Path) -> None:
        self.file = scratch.copy_lesson(lesson, folder.resolve())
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
        self.server: StandIn | None = None  # of the latest run
        self._fork: forks.Fork | None = None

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
        typed = stdin.encode() if isinstance(stdin, str) else stdin
        # A missing file in an earlier run was the check's doing, if the check has gone on.
        self.caught = [error for error in self.caught if not isinstance(error, OSError)]
        home = Path.cwd()
        folder = self.file.parent
        with (
            StandIn(model, self.window, self.too_long) as self.server,
            mock.patch.dict(os.environ, self.environment(self.server.url), clear=True),
            fence.only_the_dotenv_in(folder),
            console.redirected(folder, typed, self.console) as (self.stdout, self.stderr),
            interpreter.importing_from(folder),
            interpreter.fresh_logging(),
        ):
            os.chdir(self.workspace)
            try:
                yield self.server
            finally:
                os.chdir(home)

    @contextlib.contextmanager
    def _new_module(self, name: str) -> Iterator[ModuleType]:
        module = ModuleType(name)
        previous = sys.modules.get(name)
        loader = SourceFileLoader(name, str(self.file))  # where inspect finds the source
        linecache.cache.pop("lesson.py", None)
        vars(module).update(__file__=str(self.file), __loader__=loader, __caught__=self.note_caught)
        sys.modules[name] = module  # where dataclasses look for it
        try:
            yield module
        finally:
            sys.modules[name] = previous or module

    def load(self, name: str = "lesson") -> ModuleType:
        """Execute the lesson afresh. Call it inside `serve`."""
        with self._new_module(name) as module:
            exec(compiled(self.file.read_bytes()), vars(module))
        return module

    def run(
        self, *steps: Answer | Model, args: Sequence[str] = ("Go.",), stdin: str | bytes = ""
    ) -> Outcome:
        run = self.run_model(script(*steps), args, stdin)
        run.server.requests = Requests(run.requests, len(steps))
        return run

    def run_model(self, model: Model, args: Sequence[str], stdin: str | bytes = "") -> Outcome:
        """Run the lesson as a program. A request that the API would reject is an error."""
        run = self.launch(model, [args] if isinstance(args, str) else args, stdin)
        server = run.server
        server.requests = Requests(server.requests, 1)
        if server.rejections:
            raise AssertionError(f"expected only valid requests; got a 400: {server.rejections[0]}")
        if run.error:
            raise run.error
        return run

    def launch(self, model: Model, args: Sequence[str], stdin: str | bytes) -> Outcome:
        """As `run_model`, but a crash and a rejected request are left for the caller to judge."""
        compiled(self.file.read_bytes())  # once for all the forks
        if self.apart and any(b"anthropic" in py.read_bytes() for py in self._modules()):
            _warm_up_the_sdk()
        with self.serve(model, stdin) as server, mock.patch("sys.argv", [str(self.file), *args]):
            if self.apart:
                self._fork = forks.Fork(self._run_as_main)
                status, error, self.caught = self._fork.ending()
            else:
                status, error, _ = self._run_as_main()
        if not isinstance(error, Exception | None):
            raise error
        if server.crashes:
            raise server.crashes[0]
        return Outcome(status, written_to(self.stdout), written_to(self.stderr), server, error)

    def press_ctrl_c(self) -> None:
        """Call it from another thread, during a run."""
        if self._fork:
            self._fork.interrupt()
        else:
            _thread.interrupt_main()

    def _modules(self) -> list[Path]:
        found = self.file.parent.rglob("*.py")
        return [path for path in found if not path.is_relative_to(self.workspace)]

    def _run_as_main(self) -> forks.Ending:
        status: object = 0
        error = None
        try:
            with self._new_module("__main__") as module, interpreter.to_its_end(self.file.parent):
                exec(compiled(self.file.read_bytes()), vars(module))
        except SystemExit as ending:
            status = ending.code or 0
            if not isinstance(status, int):
                status = str(status)
                os.write(2, f"{status}\n".encode(self.console, "backslashreplace"))
        except BaseException as raised:  # the file may raise whatever it likes
            error = raised
        console.close_streams()
        return forks.Ending(status, error, self.caught)
