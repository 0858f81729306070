"""Each lesson is one file that needs nothing of the course."""

import ast
import shutil
import subprocess
import sys

import pytest

from classroom.harness import scratch
from classroom.lessons import lesson_path, lesson_source
from classroom.standin.messages import script
from classroom.standin.server import StandIn
from tests.lessons.support import touch


def test_it_imports_only_the_standard_library_the_sdk_and_dotenv(number):
    modules = []
    for node in ast.walk(ast.parse(lesson_source(number))):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules.append("." * node.level + (node.module or ""))
    packages = {module.partition(".")[0] for module in modules}
    assert packages - sys.stdlib_module_names == {"anthropic", "dotenv"}


def run_alone(number, folder, settings):
    folder.mkdir()
    shutil.copy(lesson_path(number), folder)
    environment = scratch.environment() | settings
    environment.pop("PYTHONPATH", None)
    command = [sys.executable, "code.py", "Go."]
    options = {"input": "y\n", "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, cwd=folder, env=environment, **options)


@pytest.mark.exhaustive
def test_it_runs_alone_in_an_empty_folder_with_the_nearest_dotenv_above(number, tmp_path):
    with StandIn(script(touch("ran"), "Done."), thinks=True) as server:
        (tmp_path / ".env").write_text(scratch.dotenv_of(scratch.connection(server.url)))
        done = run_alone(number, tmp_path / "empty", {"ANTHROPIC_BASE_URL": server.url})
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    assert (tmp_path / "empty/ran").exists()


@pytest.mark.exhaustive
@pytest.mark.lessons(6)
def test_a_dotenv_in_utf16_gets_one_line_of_advice(number, tmp_path):
    (tmp_path / ".env").write_text("MODEL_ID=any", "utf-16")
    with StandIn(script("Never asked.")) as server:
        done = run_alone(number, tmp_path / "empty", scratch.connection(server.url))
    assert (done.returncode, done.stderr) == (1, "Save .env as UTF-8.\n")
