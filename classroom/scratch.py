"""A folder and an environment in which a lesson meets nothing of the user's."""

import os
import shutil
import sys
from pathlib import Path

from classroom.beside import files_beside

SAMPLE = Path(__file__).parent / "sample"
LIMITS = ("BASH_TIMEOUT", "CONTEXT_BUDGET", "MAX_TOKENS", "PROMPT_CACHE")  # --play passes these on
SETTINGS = ("ANTHROPIC_", "LIGHT_LLM_", "MODEL_ID", "TRACE_DIR", *LIMITS)
MADE_UP_KEY = "made-up-key-for-the-stand-in"
PYTHON = Path(sys.executable).stem  # as a command, given the PATH below


def environment(url: str) -> dict[str, str]:
    kept = {
        name: MADE_UP_KEY if name.upper().endswith("_API_KEY") else value
        for name, value in os.environ.items()
        if not name.upper().startswith((*SETTINGS, "SMOKE_"))
        and not name.upper().endswith("_PROXY")
    }
    return kept | {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": MADE_UP_KEY,
        "MODEL_ID": "stand-in",
        "NO_PROXY": "*",  # Windows and macOS also keep proxies outside the environment
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }


def copy_lesson(lesson: Path, folder: Path) -> Path:
    """With the files that it uses. The empty .env ends any search for the user's own."""
    (folder / ".env").touch()
    for source in files_beside(lesson):
        name = source.relative_to(lesson.resolve().parent)
        if name.parts[0] != "project" and not (folder / name).exists():  # the workspace's name
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name)
    return Path(shutil.copyfile(lesson, folder / "lesson.py"))


def copy_sample(folder: Path) -> Path:
    workspace = folder / "project"
    for source in SAMPLE.rglob("*"):
        if source.is_file() and "__pycache__" not in source.parts:
            target = workspace / source.relative_to(SAMPLE)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)  # content only: an installed copy may be read-only
    return workspace
