"""Lab: runs an agent's file against the stand-in, each time in a process of its own."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from classroom.harness import scratch
from classroom.harness.launch import Job, do_job
from classroom.standin.messages import Answer, Model, Request, script
from classroom.standin.rules import Lacking
from classroom.standin.server import StandIn

SECONDS = 20  # for one run
MAX_OUTPUT = 5_000_000
YES = "y\n" * 200
BOOKKEEPING = threading.Lock()  # multiprocessing's own is not safe for threads

if sys.platform == "win32":
    PROCESSES = multiprocessing.get_context("spawn")
else:
    PROCESSES = multiprocessing.get_context("forkserver")
    PROCESSES.set_forkserver_preload(["classroom.harness.preload"])


class Hopeless(AssertionError):
    """The file fails in a way that every other check would only repeat."""


class Requests(list[Request]):
    """Tells a file that stopped early, which fails, from a check that miscounted."""

    scripted = 0
    last_words = ""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and len(self) <= index < self.scripted:
            got = f"{len(self)} in all. Its output ends with {self.last_words!r}"
            raise AssertionError(f"expected your file to send request {index + 1}; got {got}")
        return super().__getitem__(index)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    requests: Requests
    crash: str  # the exception that ended the file, if one did

    @property
    def screen(self) -> str:
        return self.stderr + self.stdout


class Lab:
    """A copy of one agent, and an empty workspace. Set the attributes, and then run."""

    def __init__(self, file: Path, folder: Path, lesson: int, seconds: float = SECONDS) -> None:
        self.folder = folder.resolve()
        self.file = scratch.copy_agent(file, self.folder / "agent")
        self.workspace = self.folder / "project"
        self.workspace.mkdir()
        self.lesson = lesson
        self.seconds = seconds
        self.thinks = True  # whether each reply starts with a thinking block
        self.settings: dict[str, str] = {}  # here and in dotenv, {url} is the stand-in's address
        self.dotenv = scratch.dotenv_of(scratch.connection("{url}"))
        self.pid = 0  # of the latest run

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def screen(self) -> str:
        """What the file has printed so far."""
        return self._read("stderr") + self._read("stdout")

    def run(
        self, *steps: Answer | Model, args: Sequence[str] = ("Go.",), stdin: str | None = None
    ) -> Outcome:
        """Run the file. The steps are the model's replies."""
        run = self.run_model(script(*steps), args, stdin)
        run.requests.scripted = len(steps)
        return run

    def run_model(
        self, model: Model, args: Sequence[str] = ("Go.",), stdin: str | None = None
    ) -> Outcome:
        """As `run`, but a function makes a reply for each request."""
        run = self.launch(model, args, stdin)
        if run.crash:
            failure = AssertionError if run.requests else Hopeless
            raise failure(f"expected it to run; got {run.crash}")
        return run

    def launch(self, model: Model, args: Sequence[str], stdin: str | None) -> Outcome:
        """As `run_model`, but a crash is left for the caller to judge."""
        if stdin is None:
            stdin = YES if self.lesson <= 2 else ""
        (self.folder / "stdin").write_bytes(stdin.encode())
        for name in ("stdout", "stderr", "crash", "timeout"):
            (self.folder / name).write_bytes(b"")
        with StandIn(model, self.thinks) as server:
            words = [args] if isinstance(args, str) else list(args)
            environment = self.environment(server.url)
            job = Job(self.file, words, self.workspace, environment, self.folder, self.seconds)
            status = self._wait_for(job)
        if stack := self._read("timeout"):
            line = re.search(r'agent[/\\][^/\\"]+", (line \d+)', stack)
            got = f"it was still going after {self.seconds:g} seconds"
            raise Hopeless(f"expected it to end; {got}" + (f", at {line[1]}" if line else ""))
        for reason in server.rejections:
            if isinstance(reason, Lacking):
                raise reason
            raise AssertionError(f"expected only requests that the API accepts; got this: {reason}")
        if server.crashes:
            raise server.crashes[0]
        requests = Requests(server.requests)
        requests.last_words = self.screen().strip()[-300:]
        return Outcome(
            status, self._read("stdout"), self._read("stderr"), requests, self._read("crash")
        )

    def environment(self, url: str) -> dict[str, str]:
        """Write the file's .env, and return its variables."""
        self.file.with_name(".env").write_text(self.dotenv.replace("{url}", url), "utf-8")
        settings = {name: value.replace("{url}", url) for name, value in self.settings.items()}
        home = {"HOME": str(self.folder), "USERPROFILE": str(self.folder)}
        # The stand-in has no TLS, and loading certificates would take much of a run's time.
        no_certificates = {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(self.folder)}
        return scratch.environment() | scratch.connection(url) | home | no_certificates | settings

    def _wait_for(self, job: Job) -> int:
        process = PROCESSES.Process(target=do_job, args=[job], daemon=True)
        with BOOKKEEPING:
            process.start()
        self.pid = process.pid or 0
        try:
            while True:
                has_ended = multiprocessing.connection.wait([process.sentinel], 0.05)
                size = sum((self.folder / name).stat().st_size for name in ("stdout", "stderr"))
                if size > MAX_OUTPUT:
                    raise Hopeless(f"expected it to print under {MAX_OUTPUT:,} bytes; got more")
                if has_ended:
                    break
        finally:
            if sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
            with BOOKKEEPING:
                process.kill()
                process.join()
        return process.exitcode or 0

    def _read(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode(errors="replace").replace("\r\n", "\n")
