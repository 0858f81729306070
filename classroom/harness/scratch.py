"""A copy of an agent's file, and an environment, in which it meets none of the user's settings."""

import ast
import os
import re
import shutil
import sys
import threading
import warnings
from functools import lru_cache
from pathlib import Path

MADE_UP_KEY = "made-up-key-for-the-stand-in"
PYTHON = Path(sys.executable).stem  # as a command, given the PATH below
LIMITS = ("BASH_TIMEOUT", "CONTEXT_BUDGET", "MAX_TOKENS", "PROMPT_CACHE")
PARSER = threading.Lock()  # neither ast nor warnings is safe for threads in every Python
NOT_INHERITED = re.compile(r"^ANTHROPIC_|^LIGHT_LLM_|^TRACE_DIR$|KEY|TOKEN|SECRET|_PROXY$", re.I)


def connection(url: str) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": MADE_UP_KEY, "MODEL_ID": "stand-in"}


def environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in LIMITS and not NOT_INHERITED.search(name)
    }
    kept["NO_PROXY"] = "*"  # Windows and macOS also keep proxies outside the environment
    kept["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return kept


def use(variables: dict[str, str]) -> None:
    """Make these the whole environment of this process."""
    os.environ.clear()
    os.environ.update(variables)


def dotenv_of(settings: dict[str, str]) -> str:
    return "".join(f"{name}={value}\n" for name, value in settings.items())


def copy_agent(file: Path, folder: Path) -> Path:
    """Copy an agent into a new folder, with what it uses from beside it."""
    folder.mkdir()
    for source in files_beside(file):
        target = folder / source.relative_to(file.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return Path(shutil.copyfile(file, folder / file.name))


def files_beside(file: Path) -> list[Path]:
    """Those that its code names, or that such a file names. The folder may be a whole class's."""
    found: list[Path] = []
    names: set[str] = set()
    new = [file]
    while new:
        for path in new:
            if path.suffix == ".py" or path == file:
                names |= names_in(path.read_bytes())
        new = [path for path in named(file.parent, names) if path not in [file, *found]]
        found += new
    return found


def modules_beside(file: Path) -> list[Path]:
    return [path for path in files_beside(file) if path.suffix == ".py"]


def named(folder: Path, names: set[str]) -> list[Path]:
    paths = []
    for name in sorted(names.intersection(os.listdir(folder))):
        path = folder / name
        if not (name.startswith(".") or ".env" in name or path.is_symlink()):
            paths += named(path, names | {"__init__.py"}) if path.is_dir() else [path]
    return [path for path in paths if path.is_file()]


def parsed(source: str | bytes) -> ast.Module | None:
    try:
        with PARSER, warnings.catch_warnings(record=True):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # a run will say what is wrong


def imports_in(source: bytes) -> set[str]:
    nodes = ast.walk(parsed(source) or ast.Pass())
    imports = [node for node in nodes if isinstance(node, ast.alias | ast.ImportFrom)]
    return {node.name if isinstance(node, ast.alias) else node.module or "" for node in imports}


@lru_cache(64)  # every check of a file asks again
def names_in(source: bytes) -> set[str]:
    """The names that its imports and its strings could give to a file or a folder."""
    parts = {part for dotted in imports_in(source) for part in dotted.split(".")}
    names = parts | {f"{part}.py" for part in parts}
    for node in ast.walk(parsed(source) or ast.Pass()):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.update(node.value.split("/"))
    return names
