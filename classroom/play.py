"""The student as the model. Only this process's main thread reads stdin, so nothing races."""

import contextlib
import queue
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from classroom.exchange import Answer, Failure, Request, as_reply
from classroom.rules import Json
from classroom.show import Watcher
from classroom.terminal import paint, say
from classroom.typed import Typo, parse


class Player:
    def __init__(self) -> None:
        self.jobs: queue.Queue[tuple[Callable[[], Any], Future[Any]]] = queue.Queue()
        self.watcher = Watcher()
        self.main_system = ""
        self.last: tuple[Json, Answer] | None = None

    def reply(self, request: Request) -> Answer:
        answer: Answer | None = self.on_main_thread(lambda: self.read_reply(request))
        return answer or Failure(400, "your input ended before you gave a reply")

    def line(self, body: Json) -> Json:
        """The lesson's own input() calls arrive here, through relay.py."""
        return {"line": self.on_main_thread(lambda: input(body["prompt"]))}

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
        while lesson.poll() is None:
            with contextlib.suppress(queue.Empty, KeyboardInterrupt, EOFError):
                job, future = self.jobs.get(timeout=0.05)
                result = None
                try:
                    result = job()
                finally:
                    future.set_result(result)

    def read_reply(self, request: Request) -> Answer:
        if self.last and self.last[0] == request.body:
            return self.last[1]  # the student took their time, and the SDK has asked again
        self.watcher.in_full(request)
        self.main_system = self.main_system or request.system
        role = "model" if request.system == self.main_system else "child"
        parts: list[str | Json] = []
        while True:
            line = input(f"{role}> ").strip()
            if not sys.stdin.isatty():
                print(paint(line))
            try:
                parts.append(parse(line.removesuffix(" +"), request.body.get("tools", [])))
            except Typo as typo:
                say(f"{typo} Try again.")
                continue
            if not line.endswith(" +"):
                break
        reply = as_reply(parts)
        reply.thinking = None
        self.last = request.body, reply
        return reply
