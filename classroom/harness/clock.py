"""A time limit for a check's own code, which runs in this process."""

import ctypes
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any


def call_before(deadline: Callable[[], float], function: Callable[[], Any]) -> Any:
    """Return what the function returns, or raise what it raises. The deadline may move."""
    ending: Future[Any] = Future()

    def work() -> None:
        try:
            ending.set_result(function())
        except BaseException as error:
            ending.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    while not wait([ending], 0.1).done:
        if time.monotonic() > deadline():
            # Python has no other way to stop a thread, and a busy one would slow every later run.
            thread_id = ctypes.c_ulong(thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(SystemExit))
            raise TimeoutError("it did not end within the time that --timeout allows")
    return ending.result()
