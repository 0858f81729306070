"""An agent catches its tools' exceptions, and keeps only their text. This notes the rest."""

import ast
import builtins
import marshal
import sys
import threading
import traceback
import warnings
from functools import lru_cache
from pathlib import Path
from types import CodeType

PARSER = threading.Lock()  # neither ast nor warnings is safe for threads in every Python


@lru_cache(16)  # a file is run many times
def compile_with_notes(source: bytes) -> bytes | None:
    """The code, in which each `except` starts with a note. It is packed for another process."""
    try:
        with PARSER, warnings.catch_warnings(record=True):
            tree = ast.parse(source)
            for node in ast.walk(tree):
                if isinstance(node, ast.ExceptHandler):
                    node.body.insert(0, ast.parse("_note_exception()").body[0])
            return marshal.dumps(compile(tree, "", "exec"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # the run will say what is wrong


def load(packed: bytes, file: Path, caught: dict[str, str]) -> CodeType:
    """When this code runs, it fills `caught` with the text and the origin of each exception."""

    def note() -> None:
        if (error := sys.exc_info()[1]) and len(caught) < 1000:
            caught[str(error)[:60]] = origin(error, file)

    def named(code: CodeType) -> CodeType:
        parts = [named(part) if isinstance(part, CodeType) else part for part in code.co_consts]
        return code.replace(co_filename=str(file), co_consts=tuple(parts))

    vars(builtins)["_note_exception"] = note
    return named(marshal.loads(packed))


def origin(error: BaseException, file: Path) -> str:
    """The exception's class, and the innermost line of that file on its way."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(file)]
    return type(error).__name__ + (f" at line {lines[-1]} of {file.name}" if lines else "")
