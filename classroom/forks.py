"""Gives one run a process of its own. A fork has the SDK already, which takes seconds to import."""

import os
import pickle
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import NamedTuple

AVAILABLE = sys.platform == "linux"  # Windows has no fork, and macOS's libraries do not bear one
_TOLD_APART = (KeyboardInterrupt, EOFError, OSError, Exception, BaseException)


class Ending(NamedTuple):
    status: object
    error: BaseException | None  # that ended the program
    caught: list[BaseException]  # by its catch-all handlers


def _fork() -> int:
    if sys.platform == "linux":
        return os.fork()
    raise OSError("only Linux forks a run")


class Fork:
    """Starts at once."""

    def __init__(self, run: Callable[[], Ending]) -> None:
        self.report = tempfile.TemporaryFile()  # noqa: SIM115, since `ending` closes it
        self.pid = _fork()
        if self.pid:
            return
        try:
            status, error, caught = run()
            told = (status, error and _Error.of(error), list(map(_Error.of, caught)))
            pickle.dump(told, self.report)
            self.report.flush()
            os._exit(0)
        finally:
            os._exit(1)  # never back into the check

    def interrupt(self) -> None:
        os.kill(self.pid, signal.SIGINT)

    def ending(self) -> Ending:
        """If the program died, this process dies alike: the one that started us reports that."""
        with self.report:
            code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            if code:
                os._exit(128 - code if code < 0 else code)
            self.report.seek(0)
            told = self.report.read()
        if not told:  # it left by os._exit(0)
            return Ending(0, None, [])
        status, error, caught = pickle.loads(told)
        return Ending(status, error and error.revived(), [each.revived() for each in caught])


class _Error(NamedTuple):
    """What feedback needs of an exception. Its class and its traceback stay in the fork."""

    name: str
    module: str
    base: type[BaseException]
    text: str
    line: int  # the innermost of the file's own on its way, or 0

    @classmethod
    def of(cls, error: BaseException) -> "_Error":
        kind = type(error)
        base = next(each for each in _TOLD_APART if isinstance(error, each))
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == "lesson.py"]
        return cls(kind.__name__, kind.__module__, base, str(error), lines[-1] if lines else 0)

    def revived(self) -> BaseException:
        kind = type(self.name, (self.base,), {"__module__": self.module})
        error: BaseException = kind(self.text)
        if self.line:
            at_that_line = compile("\n" * (self.line - 1) + "raise error", "lesson.py", "exec")
            try:
                exec(at_that_line, {"error": error})
            except BaseException:
                return error
        return error
