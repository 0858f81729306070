"""An agent catches its tools' exceptions, and keeps only their text. This notes the rest."""

import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import Any


def note_exceptions(file: Path) -> dict[str, str]:
    """From now on, this dict maps the start of each exception's text to `located`."""
    caught: dict[str, str] = {}
    name = str(file)

    def in_the_file(frame: FrameType, event: str, details: Any) -> Any:
        if event == "exception" and len(caught) < 1000:
            _, error, trail = details
            if isinstance(error, Exception) and not isinstance(error, StopIteration):
                caught[str(error)[:40]] = located(error.with_traceback(trail), file)
        return in_the_file

    sys.settrace(lambda frame, *_: in_the_file if frame.f_code.co_filename == name else None)
    return caught


def located(error: BaseException, file: Path) -> str:
    """The exception's class, the innermost line of that file on its way, and its text."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(file)]
    place = f" at line {lines[-1]} of {file.name}" if lines else ""
    return f"{type(error).__name__}{place}: {str(error)[:300]}".removesuffix(": ")
