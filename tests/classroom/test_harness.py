"""A student's file runs as `python FILE` would, apart from the instructor's things."""

import sys

import pytest

from classroom.checks import call
from classroom.harness import Hopeless, Lab
from classroom.harness.scratch import MADE_UP_KEY
from classroom.lessons import lesson_path


def lab_for(source, tmp_path, **options):
    (tmp_path / "class").mkdir(exist_ok=True)
    (tmp_path / "lab").mkdir()
    (tmp_path / "class/mine.py").write_text(source)
    return Lab(tmp_path / "class/mine.py", tmp_path / "lab", 1, **options)


def test_it_gets_arguments_input_a_folder_and_an_ending(tmp_path):
    source = """import atexit, os, sys
atexit.register(print, "the end")
log = open("log", "w")
log.write("never closed")
print(__name__, sys.argv[1:], input(), os.path.basename(os.getcwd()), flush=True)
os.system("echo from a command")
sys.exit("no more")"""
    lab = lab_for(source, tmp_path)
    run = lab.run(args=["a", "b"], stdin="é\n")
    assert run.stdout == "__main__ ['a', 'b'] é project\nfrom a command\nthe end\n"
    assert (run.status, run.stderr) == (1, "no more\n")
    assert (lab.workspace / "log").read_text() == "never closed"


def test_one_run_leaves_nothing_for_the_next(tmp_path):
    lab = lab_for("import json\nprint(hasattr(json, 'mark'))\njson.mark = 1", tmp_path)
    assert [lab.run().stdout, lab.run().stdout] == ["False\n", "False\n"]


@pytest.mark.parametrize(
    "loading",
    [
        "dotenv.load_dotenv(override=True)",
        "dotenv.load_dotenv(dotenv.find_dotenv(usecwd=True), override=True)",
        "dotenv.load_dotenv(os.path.expanduser('~/.env'), override=True)",
        "import beside",
        "sys.path.append(os.environ['LIBRARY'])\nimport library",
    ],
)
def test_it_never_finds_the_instructors_key(loading, tmp_path, monkeypatch):
    for folder, module in (("class", "beside"), ("venv", "library")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / ".env").write_text("ANTHROPIC_API_KEY=instructors-key")
        (tmp_path / folder / f"{module}.py").write_text(
            "import dotenv\ndotenv.load_dotenv(override=True)"
        )
    monkeypatch.setenv("HOME", str(tmp_path / "class"))
    monkeypatch.setenv("LIBRARY", str(tmp_path / "venv"))
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "LIGHT_LLM_API_KEY", "CLAUDE_KEY"):
        monkeypatch.setenv(name, "instructors-key")
    source = f"import dotenv, os, sys\n{loading}\nprint(os.environ, dotenv.dotenv_values())"
    printed = lab_for(source, tmp_path).run().stdout
    assert MADE_UP_KEY in printed
    assert "instructors-key" not in printed


def test_it_may_use_what_stands_beside_it_and_gets_nothing_else(tmp_path):
    files = {"helper.py": "from parts.inner import WORD", "parts/inner.py": "WORD = 'pear'"}
    files |= {"system.txt": "plum", "classmate.py": "", ".venv/helper.py": ""}
    for name, text in files.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text(text)
    source = "import helper, pathlib\ndata = pathlib.Path(__file__).with_name('system.txt')\n"
    source += "print(helper.WORD, data.read_text())"
    lab = lab_for(f"{source}\nSKIPPED = '.venv'", tmp_path)
    assert lab.run().stdout == "pear plum\n"
    assert not lab.file.with_name(".venv").exists()
    assert not lab.file.with_name("classmate.py").exists()


@pytest.mark.parametrize(
    "source, seconds, words",
    [
        ("x = 1\nwhile True: pass", 0.5, "still going after 0.5 seconds, at line 2"),
        pytest.param(
            "import os\nos.execvp('sleep', ['sleep', '600'])",
            0.5,
            "still going",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="there, exec starts a child"),
        ),
        (
            "import faulthandler\nfaulthandler.cancel_dump_traceback_later()\nwhile True: pass",
            0.5,
            "still going",
        ),
        ("while True: print('x' * 1000)", 60, "to print under"),
        ("x = 1\nundefined", 60, "NameError at line 2 of mine.py"),
        ("def (", 60, r"SyntaxError.*line 1"),
        pytest.param(
            "hoard = []\nwhile True: hoard.append(bytes(10**8))",
            60,
            "MemoryError",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory"),
        ),
    ],
)
def test_a_file_that_runs_away_or_crashes_fails(source, seconds, words, tmp_path):
    with pytest.raises(Hopeless, match=words):
        lab_for(source, tmp_path, seconds=seconds).run()


@pytest.mark.parametrize(
    "lesson, stdin, is_denied",
    [(1, None, False), (2, None, False), (2, "n\n", True), (3, None, True)],
)
def test_only_lessons_1_and_2_get_a_yes_by_default(lesson, stdin, is_denied, tmp_path):
    lab = Lab(lesson_path(lesson), tmp_path, lesson)
    run = lab.run(call("bash", command="echo hi"), "Done.", stdin=stdin)
    assert run.requests[1].errors == [is_denied]
