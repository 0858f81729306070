"""A file that works under `python FILE` passes, with a fork or without, and no other file does."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from classroom import forks, scratch
from classroom.__main__ import main
from classroom.checks import CHECKS
from classroom.exchange import script
from classroom.exercise import Exercise
from classroom.explore_checks import EXPLORE_CHECKS
from classroom.grade import judge_apart
from classroom.harness import Lab
from classroom.judge import CHECKS_FAULT, NOT_TRIED, checks_of, judge, problem_with
from classroom.standin import StandIn
from classroom.step_checks import calls_are_answered, checks_for
from tests.helpers.answers import variant
from tests.helpers.releases import released_answer
from tests.helpers.support import classroom, saved

needs_fork = pytest.mark.skipif(not forks.AVAILABLE, reason="needs a fork")
ANSWERS = "print(agent_loop(messages, TOOLS))"
ANSWER = "agent_loop(messages, TOOLS)"
BESIDE = {
    "voice.py": "from parts.loud import say",
    "parts/__init__.py": "",
    "parts/loud.py": "import sys\nout = sys.stdout\ndef say(text): print(text, file=out)",
    "loose/echo.py": "from sys import stdout\nsay = stdout.write",
    "texts/greeting.txt": "Hello.",
}
# A line for the top of the file, and a line that shows the answer.
WAYS = {
    "a module": ("import voice", f"voice.say({ANSWER})"),
    "a folder of modules": ("from loose import echo", f"echo.say({ANSWER})"),
    "a module by name": ("import importlib", f"importlib.import_module('voice').say({ANSWER})"),
    "a text": ("(Path(__file__).parent / 'texts' / 'greeting.txt').read_text()", ANSWERS),
    "its descriptor": ("", f"os.write(sys.stdout.fileno(), {ANSWER}.encode())"),
    "a stream of its own": ("sys.stdout = open(sys.stdout.fileno(), 'w')", ANSWERS),
    "a detached stream": ("import io; sys.stdout = io.TextIOWrapper(sys.stdout.detach())", ANSWERS),
    "a command": ("", f"subprocess.run([sys.executable, '-c', f'print({{{ANSWER}!r}})'])"),
    "logging": ("import logging; logging.basicConfig()", f"logging.error({ANSWER})"),
    "a logger": (
        "import logging; log = logging.getLogger('mine')\n"
        "if not log.handlers: log.addHandler(logging.StreamHandler(sys.stdout))",
        f"log.error({ANSWER})",
    ),
    "atexit": ("import atexit", f"atexit.register(print, {ANSWER})"),
    "a thread": ("from threading import Timer", f"Timer(0.01, lambda: {ANSWERS}).start()"),
    "a pool": (
        "from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor()",
        f"pool.submit(lambda: {ANSWERS}).result()",
    ),
    "its own source": ("", f"import inspect; assert 'shell' in inspect.getsource(bash); {ANSWERS}"),
    "only .env": ("import dotenv; dotenv.dotenv_values()['ANTHROPIC_API_KEY']", ANSWERS),
}
ONLY_IN_A_FORK = {
    "os._exit": ("", f"{ANSWERS}; sys.stdout.flush(); os._exit(0)"),
    "a patch to the SDK": ("assert not hasattr(anthropic, 'mine'); anthropic.mine = 1", ANSWERS),
}


def agent(folder, top="", shows=ANSWERS, lesson="2"):
    for name, text in BESIDE.items():
        (folder / name).parent.mkdir(exist_ok=True)
        saved(text, folder, name)
    source = released_answer(lesson, folder, "7464c35").read_text(encoding="utf-8")
    assert source.count(ANSWERS) == source.count("\nJson = ") == 1
    return saved(source.replace("\nJson = ", f"\n{top}\nJson = ").replace(ANSWERS, shows), folder)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_file_that_works_passes_run_after_run_without_a_fork(way, tmp_path):
    file = agent(tmp_path, *way)

    def answers(lab):
        for text in ("First.", "Second."):
            assert lab.run(text).screen.count(text) == 1

    assert problem_with(file, answers) == problem_with(file, answers) == ""


@needs_fork
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", WAYS | ONLY_IN_A_FORK)
def test_a_file_that_python_runs_passes_the_command(name, tmp_path):
    file = agent(tmp_path, *(WAYS | ONLY_IN_A_FORK)[name])
    (tmp_path / ".env").write_text("ANTHROPIC_API_KEY=made-up")
    with StandIn(script("It works.")) as server:
        options = {"env": scratch.environment(server.url), "stderr": subprocess.STDOUT}
        assert b"It works." in subprocess.check_output([sys.executable, file, "Go."], **options)
    assert set(judge_apart("2", str(file), 90).values()) == {""}


@pytest.mark.exhaustive
def test_faults_and_play_find_a_module_beside_the_file(tmp_path):
    file = agent(tmp_path, *WAYS["a module"])
    env = os.environ | {"TMPDIR": str(tmp_path)}
    played = classroom("run", 2, "--play", "--file", file, "Go.", stdin="Played.\n", env=env)
    assert played.returncode == 0 and played.stdout.count("Played.") == 2
    assert "It survived" in classroom("check", 1, file, "--faults").stdout


def test_only_what_a_file_names_is_copied_and_never_a_dotenv(tmp_path):
    nearest = "next(p / '.env' for p in Path(__file__).resolve().parents if (p / '.env').exists())"
    module = f"from pathlib import Path\nprint(repr({nearest}.read_text()), 'keys.env')"
    for name in (".env", "keys.env", "parts/.env", "parts/unused.py", "neighbour.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        saved("KEY = 'the-users'", tmp_path, name)
    saved(module, tmp_path, "parts/settings.py")
    (tmp_path / "lab").mkdir()
    lab = Lab(saved("import parts.settings", tmp_path), tmp_path / "lab")
    assert lab.run().stdout == "'' keys.env\n"
    copies = [path for path in lab.file.parent.rglob("*") if path.is_file()]
    assert not [path for path in copies if b"the-users" in path.read_bytes()]


def test_a_flood_past_sys_stdout_is_stopped_too(tmp_path):
    file = saved("import os\nos.write(1, bytes(6 * 10**6))", tmp_path)
    assert "more than 5 MB" in problem_with(file, calls_are_answered)


@needs_fork
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "edits",
    [
        ['.read_text(encoding="utf-8")', ".readtext()"],
        ["except Exception", "except ValueError"],
        [ANSWERS, "raise KeyboardInterrupt"],
        [ANSWERS, "raise anthropic.AnthropicError('No.')"],
    ],
)
def test_feedback_is_the_same_from_a_fork(edits, tmp_path):
    file = variant(tmp_path, agent(tmp_path).read_text(encoding="utf-8"), edits)
    reports = [judge("2", file), judge_apart("2", str(file), 90)]
    here, forked = (re.sub(r"/\S+/project", "", str(report)) for report in reports)
    assert " at line " in here and forked == here


RUNNER = '''import subprocess, sys
from anthropic import Anthropic, beta_tool

@beta_tool
def bash(command: str) -> str:
    """Run a command."""
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout or "Nothing."

messages = [{"role": "user", "content": sys.argv[1]}]
runner = Anthropic().beta.messages.tool_runner(
    model="m", max_tokens=99, system="Be brief.", tools=[bash], messages=messages)
print(runner.until_done().content[-1].text)
'''


@pytest.mark.parametrize("options", ["", "stream=True, "])
def test_the_sdks_tool_runner_is_judged_by_what_it_does(options, tmp_path):
    source = RUNNER.replace("model=", f"{options}model=")
    assert problem_with(saved(source, tmp_path), calls_are_answered) == ""
    deaf = saved(source.replace(".stdout or", ".stderr or"), tmp_path)
    assert problem_with(deaf, calls_are_answered).startswith("expected the output 42")


@pytest.mark.parametrize(
    "edits, feature",
    [
        (["model=", "context_management={'edits': []}, model="], "the field context_management"),
        (["[bash]", "[{'type': 'web_search_20250305', 'name': 'web_search'}]"], "web_search"),
        (["runner =", "Anthropic().messages.count_tokens(model='m', messages=[]);_ ="], "count_"),
    ],
)
def test_what_the_stand_in_lacks_is_its_own_fault(edits, feature, tmp_path):
    problem = problem_with(variant(tmp_path, RUNNER, edits), calls_are_answered)
    assert problem.startswith(CHECKS_FAULT) and feature in problem and "its own limit" in problem


@pytest.mark.parametrize("id", ["6", "6c", "3a"])
def test_a_file_that_exits_at_once_fails_once_and_says_why(id, tmp_path):
    file = saved("import sys\nprint('Hello.')\nsys.exit('There is no key.')", tmp_path)
    first, *rest = judge(id, file).values()
    assert "stderr: There is no key." in first and set(rest) == {NOT_TRIED}


def test_the_first_failing_lesson_is_the_last_that_is_tried(tmp_path):
    report = judge("4", agent(tmp_path))
    verdicts = {(name[7], why.partition(" ")[0]) for name, why in report.items()}
    assert verdicts == {("1", ""), ("2", ""), ("3", "expected"), ("4", "not")}


def test_no_check_passes_on_a_file_that_did_nothing(tmp_path):
    checks = CHECKS | EXPLORE_CHECKS | checks_for(6) | checks_of(Exercise.load("6a"))
    file = saved("", tmp_path)
    assert [name for name, check in checks.items() if not problem_with(file, check)] == []


def test_feedback_names_a_missing_docstring(tmp_path):
    source = agent(tmp_path).read_text(encoding="utf-8")
    file = variant(tmp_path, source, ['"""Read a text file."""', ""])
    assert "Does the tool read_file have a docstring?" in problem_with(file, calls_are_answered)


def test_feedback_names_a_piece_below_main_only_if_a_check_fails(tmp_path):
    source = agent(tmp_path).read_text(encoding="utf-8")
    file = saved(f"{source}TOOLS['task'] = read_file\n", tmp_path)
    problem = problem_with(file, checks_for(6)["lesson 6, a child starts fresh"])
    assert f"Line {len(source.splitlines()) + 1} is below `if __name__`" in problem
    assert problem_with(file, calls_are_answered) == ""


@pytest.mark.parametrize("name", ["work.ipynb", "work.zip", "work.ipynb.py", "work.zip.py"])
@pytest.mark.parametrize("flags", [[], ["--faults"]])
def test_a_notebook_or_a_zip_is_asked_for_as_a_py_file(name, flags, tmp_path, capsys):
    file = Path(tmp_path, name)
    file.write_text(json.dumps({"cells": [], "metadata": {}, "nbformat": 4}, indent=1))
    if "zip" in name:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("mine.py", "")
    assert main(["check", "1", str(file), *flags])
    assert "as a .py file" in "".join(capsys.readouterr())


@pytest.mark.parametrize("id, words", [("1", "passed lesson 1."), ("1a", "passed exercise 1a.")])
def test_the_last_line_tells_a_lesson_from_an_exercise(id, words, capsys):
    main(["check", id, "gone.py"])
    assert words in capsys.readouterr().out
