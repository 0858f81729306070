"""What Python does around `python FILE`, for a file that runs in an interpreter already started."""

import atexit
import contextlib
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock


@contextlib.contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Its modules can be imported, and the next run imports them afresh."""
    before = set(sys.modules)
    try:
        with mock.patch.object(sys, "path", [str(folder), *sys.path]):
            yield
    finally:
        for name in [name for name in set(sys.modules) - before if _is_from(folder, name)]:
            del sys.modules[name]


def _is_from(folder: Path, module: str) -> bool:
    top = sys.modules.get(module.partition(".")[0])
    places = [getattr(top, "__file__", None) or "", *getattr(top, "__path__", [])]
    return any(Path(place).is_relative_to(folder) for place in places)


def _handlers() -> list[tuple[logging.Logger, logging.Handler]]:
    named = logging.root.manager.loggerDict.values()
    loggers = [logging.root, *(each for each in named if isinstance(each, logging.Logger))]
    return [(logger, handler) for logger in loggers for handler in logger.handlers]


@contextlib.contextmanager
def fresh_logging() -> Iterator[None]:
    """A handler keeps its stream, and basicConfig does nothing if it finds a handler."""
    level = logging.root.level
    with mock.patch.object(logging.root, "handlers", []):
        before = _handlers()
        try:
            yield
        finally:
            logging.root.setLevel(level)
            for logger, handler in _handlers():
                if (logger, handler) not in before:
                    logger.removeHandler(handler)
                    handler.close()


@contextlib.contextmanager
def to_its_end(folder: Path) -> Iterator[None]:
    """After the last line, wait for the program's threads, and call what it gave to atexit."""
    before = set(threading.enumerate())
    at_exit = contextlib.ExitStack()
    for_this_process = atexit.register

    def register(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        caller = Path(sys._getframe(1).f_globals.get("__file__", ""))
        keeper: Any = at_exit.callback if caller.is_relative_to(folder) else for_this_process
        return keeper(function, *arguments, **options)

    with mock.patch("atexit.register", register):
        try:
            yield
        finally:
            while threads := list(filter(_keeps_python_running, {*threading.enumerate()} - before)):
                threads[0].join()
            with contextlib.suppress(Exception):  # it would not change the exit status
                at_exit.close()


def _keeps_python_running(thread: threading.Thread) -> bool:
    """Python itself dismisses the workers of a pool."""
    work = getattr(thread, "_target", None) or thread
    return not thread.daemon and not getattr(work, "__module__", "").startswith("concurrent.")
