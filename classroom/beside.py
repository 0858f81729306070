"""Finds the modules and other files that a submission uses from its own folder."""

import ast
import contextlib
import functools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

_MAX_BYTES = 10**7  # a larger file is copied for no check


def files_beside(file: Path) -> list[Path]:
    """Those that its code names, or the code of such a file. Never a .env.

    Its folder may be a whole class's, or a home folder, so the rest stays behind.
    """
    file = file.resolve()
    found: list[Path] = []
    names: set[str] = set()
    new = [file]
    while new:
        for path in new:
            if path.suffix == ".py" or path == file:
                names |= _names_in(path.read_bytes())
        new = [path for path in _named(file.parent, names) if path not in found]
        found += new
    return found


def _named(folder: Path, names: set[str]) -> Iterator[Path]:
    paths = []
    with contextlib.suppress(OSError):  # it may be closed to us
        paths = sorted(folder.iterdir())
    for path in paths:
        name = path.name.lower()
        if name not in names or name.startswith(".") or name.endswith(".env"):
            continue
        if not os.access(path, os.R_OK):
            continue
        if path.is_file() and path.stat().st_size <= _MAX_BYTES:
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _named(path, names | {"__init__.py"})


@functools.lru_cache
def _names_in(source: bytes) -> frozenset[str]:
    """Each name in an import, and each part of a string that could be a path or a module."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()  # a run will say what is wrong
    texts = []
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            texts.append(node.name)
        elif isinstance(node, ast.ImportFrom):
            texts.append(node.module or "")
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.append(node.value)
    parts = {part for text in texts for part in re.split(r"[/\\]", text.lower())}
    modules = {module for part in parts for module in part.split(".")}
    return frozenset(parts | modules | {f"{module}.py" for module in modules})
