"""Lab: runs an agent's file against the stand-in, each time in a process of its own."""

import contextlib
import json
import math
import multiprocessing
import multiprocessing.connection
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from classroom.harness import scratch
from classroom.harness.clock import call_before
from classroom.harness.launch import Launch, run_in_process
from classroom.standin.messages import Answer, Model, Request, script
from classroom.standin.rules import Lacking
from classroom.standin.server import StandIn

SECONDS = 20  # for one run
MAX_RUNS = 100  # for one check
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

    def __init__(self, sent: list[Request], scripted: int, last_words: str) -> None:
        super().__init__(sent)
        self.scripted = max(scripted, 1)
        self.last_words = last_words

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and len(self) <= max(index, 0) < self.scripted:
            got = f"{len(self)} in all. Its output ends with {self.last_words!r}"
            raise AssertionError(f"expected your file to send request {len(self) + 1}; got {got}")
        return super().__getitem__(index)


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str
    requests: Requests
    crash: str  # the exception that ended the file, if one did

    @property
    def screen(self) -> str:
        return self.stderr + self.stdout


def has_prompt(args: Sequence[str], stdin: str) -> bool:
    """A word that follows a flag is taken for that flag's value."""
    pairs = zip(["", *args], args, strict=False)
    return bool(stdin.strip()) or any("-" not in (before[:1], word[:1]) for before, word in pairs)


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
        self.runs = 0
        self.deadline = time.monotonic() + seconds  # for the check, to start a run or to end
        self.is_graded = False  # if so, runs note their exceptions, which makes them slower
        self.caught: dict[str, str] = {}  # the text of each exception, and where it was raised
        self.crash = ""  # the exception that ended a run, if one did
        self.silent_run: Outcome | None = None  # one that was given replies, and sent no request
        self.lacked_a_prompt = False  # whether that is why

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
        return self._run(script(*steps), args, stdin, replies=len(steps))

    def run_model(
        self, model: Model, args: Sequence[str] = ("Go.",), stdin: str | None = None
    ) -> Outcome:
        """As `run`, but a function makes a reply for each request."""
        return self._run(model, args, stdin, replies=1)

    def launch(
        self, model: Model, args: Sequence[str], stdin: str | None, scripted: int = 0
    ) -> Outcome:
        """As `run_model`, but a crash or a lack of requests is left for the caller to judge."""
        self.runs += 1
        if self.runs > MAX_RUNS:
            raise TimeoutError(f"it did not end within {MAX_RUNS} runs")
        if stdin is None:
            stdin = YES if self.lesson <= 2 else ""
        (self.folder / "stdin").write_bytes(stdin.encode())
        for name in ("stdout", "stderr", "crash", "caught"):
            (self.folder / name).write_bytes(b"")
        with StandIn(lambda request: self._ask(model, request), self.thinks) as server:
            words = [args] if isinstance(args, str) else list(args)
            variables = self.environment(server.url)
            launch = Launch(
                self.file,
                words,
                self.workspace,
                variables,
                self.folder,
                self.seconds,
                self.is_graded,
            )
            status = self._wait_for(launch)
        self.caught |= json.loads(self._read("caught") or "{}")
        for reason in server.rejections:
            if isinstance(reason, Lacking):
                raise reason
            raise AssertionError(f"expected only requests that the API accepts; got this: {reason}")
        if server.crashes:
            raise server.crashes[0]
        requests = Requests(server.requests, scripted, self.screen().strip()[-300:])
        stdout, stderr, crash = map(self._read, ("stdout", "stderr", "crash"))
        return Outcome(status, stdout, stderr, requests, crash)

    def environment(self, url: str) -> dict[str, str]:
        """Write the file's .env, and return its variables."""
        self.file.with_name(".env").write_text(self.dotenv.replace("{url}", url), "utf-8")
        settings = {name: value.replace("{url}", url) for name, value in self.settings.items()}
        home = {"HOME": str(self.folder), "USERPROFILE": str(self.folder)}
        # The stand-in has no TLS, and loading certificates would take much of a run's time.
        no_certificates = {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(self.folder)}
        return scratch.environment() | scratch.connection(url) | home | no_certificates | settings

    def _run(self, model: Model, args: Sequence[str], stdin: str | None, replies: int) -> Outcome:
        run = self.launch(model, args, stdin, replies)
        if run.crash:
            self.crash = run.crash
            failure = AssertionError if run.requests else Hopeless
            raise failure(f"expected it to run; got {run.crash}")
        if replies and not run.requests:
            self.silent_run = run
            self.lacked_a_prompt = not has_prompt(args, self._read("stdin"))
        return run

    def _ask(self, model: Model, request: Request) -> Any:
        """A reply that never comes is the fault of the check, so it must end before the run."""
        deadline = time.monotonic() + self.seconds / 2
        return call_before(lambda: deadline, lambda: model(request))

    def _wait_for(self, launch: Launch) -> int:
        self.deadline = math.inf
        (self.folder / "stack").unlink(missing_ok=True)
        process = PROCESSES.Process(target=run_in_process, args=[launch], daemon=True)
        with BOOKKEEPING:
            process.start()
        self.pid = process.pid or 0
        try:
            self._watch(process.sentinel)
        finally:
            if sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
            with BOOKKEEPING:
                process.kill()
                process.join()
            self.deadline = time.monotonic() + self.seconds
        return process.exitcode or 0

    def _watch(self, sentinel: int) -> None:
        """The limits are kept here, since the file could switch off any in its own process."""
        deadline = math.inf
        has_ended = False
        while not has_ended:
            has_ended = bool(multiprocessing.connection.wait([sentinel], 0.05))
            size = sum((self.folder / name).stat().st_size for name in ("stdout", "stderr"))
            if size > MAX_OUTPUT:
                raise Hopeless(f"expected it to print under {MAX_OUTPUT:,} bytes; got more")
            if (self.folder / "stack").exists():  # the SDK is loaded, so the file's time runs
                deadline = min(deadline, time.monotonic() + self.seconds)
            if time.monotonic() > deadline and not has_ended:
                line = re.search(r'agent[/\\][^/\\"]+", (line \d+)', self._read("stack"))
                got = f"it was still going after {self.seconds:g} seconds"
                raise Hopeless(f"expected it to end; {got}" + (f", at {line[1]}" if line else ""))

    def _read(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode(errors="replace").replace("\r\n", "\n")
