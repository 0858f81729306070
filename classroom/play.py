"""Replies that wait for a person. Only this process's main thread reads stdin, so nothing races."""

import contextlib
import queue
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from classroom.exchange import Answer, Failure, Model, Request, as_reply
from classroom.rules import Json
from classroom.show import Watcher
from classroom.terminal import paint, say
from classroom.typed import Typo, parse


class Player:
    """The student as the model."""

    survives: tuple[type[BaseException], ...] = (queue.Empty, EOFError, KeyboardInterrupt)

    def __init__(self) -> None:
        self.jobs: queue.Queue[tuple[Callable[[], Any], Future[Any]]] = queue.Queue()
        self.watcher = Watcher()
        self.last: tuple[Json, Answer] | None = None

    def reply(self, request: Request) -> Answer:
        on_arrival = self.last

        def job() -> Answer:
            # If the person takes their time, the SDK asks again while the first request waits.
            answered_meanwhile = self.last is not on_arrival
            if answered_meanwhile and self.last and self.last[0] == request.body:
                return self.last[1]
            reply = self.read_reply(request)
            self.last = (request.body, reply)
            return reply

        answer: Answer | None = self.on_main_thread(job)
        # Not a 400, which a lesson would take for a history that may be too long.
        return answer or Failure(410, "your input ended before you gave a reply")

    def line(self, body: Json) -> Json:
        """The lesson's own input() calls arrive here, through relay.py."""
        return {"line": self.on_main_thread(lambda: ask(body["prompt"]))}

    def on_main_thread(self, job: Callable[[], Any]) -> Any:
        future: Future[Any] = Future()
        self.jobs.put((job, future))
        return future.result()

    def attend(self, lesson: subprocess.Popen[bytes]) -> None:
        """Do the jobs until the lesson ends. Ctrl-C reaches it too, and it decides what follows."""
        if sys.platform != "win32" and sys.stdin.isatty():
            with contextlib.suppress(ImportError):
                import readline

                readline.parse_and_bind("set enable-bracketed-paste on")
        while lesson.returncode is None:
            with contextlib.suppress(*self.survives):
                lesson.poll()
                job, future = self.jobs.get(timeout=0.05)
                result = None
                try:
                    result = job()
                finally:
                    future.set_result(result)

    def read_reply(self, request: Request) -> Answer:
        self.watcher.in_full(request)
        role = "child" if self.watcher.speaker(request) == "child" else "model"
        parts: list[str | Json] = []
        while True:
            line = ask(f"{role}> ").strip()
            try:
                parts.append(parse(line.removesuffix(" +"), request.body.get("tools", [])))
            except Typo as typo:
                say(f"{typo} Try again.")
                continue
            if not line.endswith(" +"):
                break
        reply = as_reply(parts)
        reply.thinking = None
        self.watcher.note_tasks(reply.content)
        return reply


class Stepper(Player):
    """Holds back each reply of a script until Enter. Ctrl-C ends the demo."""

    survives = (queue.Empty,)

    def __init__(self, script: Model) -> None:
        super().__init__()
        self.script = script

    def read_reply(self, request: Request) -> Answer:
        with contextlib.suppress(EOFError):  # with nobody at the keys, the demo runs on
            ask(f"What will the {self.watcher.speaker(request)} do next? Press Enter. ")
        if sys.stdin.isatty() and sys.stdout.isatty():
            print("\x1b[A\x1b[2K", end="", flush=True)  # the question leaves the screen
        return self.script(request)


def ask(prompt: str) -> str:
    line = ""
    try:
        line = input(prompt)
        return line
    finally:
        if prompt and not sys.stdin.isatty():
            print(paint(line))  # a pipe has no echo
