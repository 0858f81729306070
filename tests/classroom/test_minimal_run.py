"""`classroom run N --minimal`, on the lessons and on a student's file."""

import os
import re
from pathlib import Path

import pytest

from classroom.__main__ import main
from classroom.course import ROOT
from classroom.lessons import minimal_path
from tests.helpers.pages import Page
from tests.helpers.releases import released_answer
from tests.helpers.support import classroom, posix, saved
from tests.helpers.sweeps import LESSONS_OR_THE_LAST, slow
from tests.helpers.terminal import CTRL_C, Terminal

IDEAS = {
    1: "AttributeError",
    2: "outside the workspace",
    3: "[y/N] no, keep the README",
    4: "[Sent back] blog/slug.py",
    5: "[Compacted]",
    6: "[sub] read_file",
}


@pytest.fixture
def run(tmp_path):
    def run_minimal(lesson, *arguments, stdin="", **settings):
        environment = os.environ | {"TMPDIR": str(tmp_path)} | settings
        return classroom("run", lesson, "--minimal", *arguments, stdin=stdin, env=environment)

    return run_minimal


def page_after(done, status=0):
    assert done.returncode == status, done.stdout
    command = done.stdout.splitlines()[-1]
    trace = re.fullmatch(r'To see the trace as a page: python -m classroom view "(.*)"', command)
    assert trace, done.stdout
    return Page(Path(trace[1]))


def assert_did_the_lesson(lesson, done, folder):
    assert "End of the script." in done.stdout, done.stdout
    page = page_after(done)
    [project] = folder.glob("classroom-*/project")
    assert ('"1.1"' in (project / "blog/__init__.py").read_text()) == (lesson in (2, 3))
    assert (project / "blog/slug.py").exists() == (lesson == 4)
    assert (project / "README.md").exists() and len(page.children) == (lesson == 6)
    assert ("Compacted By summary." in page.turns[0]) == (lesson == 5)
    assert ("grew to" in done.stdout) == (lesson == 6)
    return page


@pytest.mark.parametrize("lesson", LESSONS_OR_THE_LAST)
def test_each_demo_shows_its_idea_and_its_page_agrees_with_the_terminal(lesson, run, tmp_path):
    done = run(lesson, CONTEXT_BUDGET="x", ANTHROPIC_BASE_URL="not a URL")
    page = assert_did_the_lesson(lesson, done, tmp_path)
    assert IDEAS[lesson] in done.stdout and len(done.stdout.split("script.\n")[1].splitlines()) == 1
    if lesson == 5:
        sizes = re.findall(r"(?m)^  messages\[\d\] \w+ +(\d+)", done.stdout)
        assert f"holds about {sum(map(int, sizes)):,} tokens" in page.header
    if lesson == 6:
        pair = r"(?:grew to|holds) ([\d,]+) tokens"
        assert re.findall(pair, page.header) == re.findall(pair, done.stdout) != []


def students_file(name, lesson, folder):
    if name.endswith(".py"):
        return ROOT / name
    release, ending = name.split(":")
    return released_answer(f"{lesson}{ending}", folder, release)


STUDENTS = ["898e670:", "7464c35:", "7464c35:-mended", "s06_subagent/minimal.py", "docs/mine.py"]
STUDENTS += ["tests/helpers/other_agent.py"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("lesson", range(1, 7))
@pytest.mark.parametrize("name", STUDENTS)
def test_a_demo_runs_on_any_agent_that_has_the_lesson(name, lesson, run, tmp_path):
    done = run(lesson, "--file", students_file(name, lesson, tmp_path))
    assert_did_the_lesson(lesson, done, tmp_path)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "lesson, reason",
    [
        (2, "expected '\"1.0\"'"),
        (3, "expected an error result"),
        (4, "the agent ended before the script did"),
        (5, "expected a compaction"),
        (6, "unknown tool"),
    ],
)
def test_the_file_of_the_lesson_before_stops_the_demo(lesson, reason, run):
    done = run(lesson, "--file", minimal_path(lesson - 1))
    assert f"`check {lesson}` tells you more" in done.stdout and "End of" not in done.stdout
    assert re.search(f"The demo stopped: .*{reason}", done.stdout) and page_after(done, 1).bars


@pytest.mark.parametrize(
    "source", ["", slow("def ("), slow("input('Name? ')\nraise SystemExit(3)")]
)
def test_a_file_that_sends_nothing_gets_no_page(source, run, tmp_path):
    done = run(1, "--file", saved(source, tmp_path))
    assert done.returncode == 1 and "the agent ended before the script did" in done.stdout
    assert "view" not in done.stdout


@pytest.mark.exhaustive
def test_a_request_that_is_rejected_is_on_the_page(run, tmp_path):
    source = minimal_path(1).read_text().replace('"tool_use_id": call["id"]', '"tool_use_id": "x"')
    done = run(1, "--file", saved(source, tmp_path))
    assert "The demo stopped: a tool_use has no tool_result" in done.stdout
    assert "400: a tool_use has no tool_result" in page_after(done, 1).turns[0]


@pytest.mark.exhaustive
def test_show_tells_parent_from_child_and_step_runs_on_without_a_keyboard(run):
    done = run(6, "--show", "--step")
    assert " child | a fresh messages[]" in done.stdout and page_after(done).children
    assert "parent | messages[2] user tool_result" in done.stdout
    speakers = re.findall(r"What will the (\w+) do next", done.stdout)
    assert speakers == ["parent", *["child"] * 7, "parent"]


@posix
@pytest.mark.exhaustive
def test_step_holds_each_reply_until_enter(tmp_path):
    command = [ROOT / "classroom/__main__.py", "run", 1, "--minimal", "--step"]
    with Terminal(command, os.environ | {"TMPDIR": str(tmp_path)}, tmp_path) as terminal:
        terminal.expect("What will the model do next?")
        assert b"bash" not in terminal.screen
        terminal.type("\n")
        terminal.expect("What will the model do next?")
        assert b"AttributeError" in terminal.screen and b"capitals" not in terminal.screen
        terminal.type(CTRL_C)
        assert terminal.status() == 130


@pytest.mark.exhaustive
@pytest.mark.parametrize("prompt", [[], ["Go."]])
def test_play_gives_a_page(prompt, run):
    lines = ["task Write a.", "write_file path=a content=x", "y", "Wrote a.", "Done."]
    keys = lines if prompt else ["Go.", *lines, "q"]
    page = page_after(run(6, "--play", *prompt, stdin="\n".join(keys)))
    assert "Asked Write a. Calls write_file a To parent Wrote a." in page.children[0]
    assert "Asked Go." in page.turns[0] and "Answer Done." in page.turns[0]


def test_a_copy_of_code_py_is_told_to_leave_out_minimal(capsys):
    assert main(["run", "4", "--minimal", "--file", str(ROOT / "s04_hooks/code.py")]) == 2
    assert "leave out --minimal" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments, why",
    [
        ("6 --part 2", "no part 2"),
        ("3 --mode auto", "no flags"),
        ("3 --play --mode=auto Go.", "no flags"),
        ("1 Hello", "takes no prompt"),
        ("1 --project .", "only the sample project"),
        ("1 --file gone.py", "not a file"),
        ("1 --play --step", "--step paces"),
        ("1 --live --show", "`view`"),
    ],
)
def test_a_bad_command_gets_one_line(arguments, why, capsys):
    assert main(["run", "--minimal", *arguments.split()]) == 2
    out, error = capsys.readouterr()
    assert why in error and len(error.splitlines()) == 1 and not out
