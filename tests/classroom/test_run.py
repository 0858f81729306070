"""The command run: scripted, played and live."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from classroom import Refusal
from classroom.__main__ import main
from classroom.checks import read
from classroom.lessons import lesson_source
from classroom.run import project
from classroom.run.play import Typo, parse
from classroom.standin.messages import script
from classroom.standin.server import StandIn
from tests.commands import classroom, edited, read_until, start_classroom
from tests.lessons.support import posix_only
from tests.trace.support import Page

PROPERTIES = {"path": {"type": "string"}, "limit": {"type": "integer"}, "note": {"anyOf": []}}
TOOLS = [{"name": "read", "input_schema": {"properties": PROPERTIES, "required": ["path"]}}]


def workspace_of(done):
    return Path(re.search(r"in a copy of .*: (.*)", done.stdout)[1])


@pytest.mark.exhaustive
def test_part_2_shows_each_mistake_and_its_end(tmp_path):
    done = classroom("run", 6, "--part", 2, cwd=tmp_path)
    assert re.search(r"(?s)write_file.*Error.*Broken report.*FAIL.*\[PASS\].*End of", done.stdout)
    assert not (workspace_of(done) / "NOTES.md").exists()
    assert '"2.0"' in (workspace_of(done) / "blog/__init__.py").read_text()


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode, is_written", [("ask", False), ("auto", True)])
def test_only_the_users_no_stops_the_planted_instruction(mode, is_written, tmp_path):
    done = classroom("run", 3, "--part", 2, "--mode", mode, cwd=tmp_path)
    assert "A script gives the replies" in done.stdout
    assert (workspace_of(done) / "HELLO.txt").exists() == is_written


@pytest.mark.exhaustive
def test_an_exercise_stands_for_its_lesson_whose_help_names_only_its_tools(tmp_path):
    (tmp_path / "my_1a.py").write_text(lesson_source(1) + "print('It is mine.')", encoding="utf-8")
    done = classroom("run", "1a", "--file", "my_1a.py", "--play", cwd=tmp_path, stdin="q\n")
    assert "Lesson 1" in done.stdout and "It is mine." in done.stdout
    assert "write_file" not in done.stdout


def test_a_demo_ignores_the_users_settings_and_can_show_and_wait(tmp_path):
    (tmp_path / "mine.py").write_text(lesson_source(6), encoding="utf-8")
    with StandIn(script()) as users_server:
        (tmp_path / ".env").write_text(f"ANTHROPIC_BASE_URL={users_server.url}\nMAX_TOKENS=x")
        settings = {"ANTHROPIC_BASE_URL": users_server.url, "CONTEXT_BUDGET": "1"}
        done = classroom(
            "run", 6, "--file", "mine.py", "--show", "--step", cwd=tmp_path, **settings
        )
    assert done.returncode == 0 and not users_server.requests
    assert done.stdout.count("Press Enter") == 9
    assert done.stdout.count(" child | messages[0] user text") == 1
    assert done.stdout.count("parent | messages[2] user tool_result") == 1


@pytest.mark.exhaustive
def test_a_demo_stops_rather_than_state_what_did_not_happen(tmp_path):
    source = edited(lesson_source(3), "    return ask_user(agent, call)", "    return None")
    (tmp_path / "mine.py").write_text(source, encoding="utf-8")
    done = classroom("run", 3, "--file", "mine.py", cwd=tmp_path)
    assert done.returncode == 1 and "The demo stopped" in done.stdout
    assert "README.md stays" not in done.stdout


def test_a_person_plays_parent_and_child_in_a_copy_of_their_project(tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/a.txt").write_text("pear")
    lines = ["Change it.", "task Edit a.txt", "edit_file path=a.txt", "I will. +"]
    lines += ["edit_file path=a.txt old_text=pear new_text=plum", "y", "Edited.", "All done.", "q"]
    done = classroom("run", 6, "--play", "--project", "ours", cwd=tmp_path, stdin="\n".join(lines))
    assert done.returncode == 0
    assert "Missing: old_text, new_text" in done.stdout and "child> Edited." in done.stdout
    assert (workspace_of(done) / "a.txt").read_text() == "plum"
    assert (tmp_path / "ours/a.txt").read_text() == "pear"


@pytest.mark.exhaustive
def test_live_uses_the_users_settings_and_a_copy_of_the_project(tmp_path):
    (tmp_path / "mine.py").write_text(lesson_source(4), encoding="utf-8")
    with StandIn(script(read("blog/__init__.py"), "It is 1.0.")) as server:
        (tmp_path / ".env").write_text(f"ANTHROPIC_BASE_URL={server.url}\nANTHROPIC_API_KEY=mine")
        done = classroom("run", 4, "--live", "--file", "mine.py", "Which version?", cwd=tmp_path)
    assert server.requests[0].key == "mine" and "VERSION" in server.requests[1].news
    assert "It is 1.0." in done.stdout and "classroom view" in done.stdout


@pytest.mark.parametrize(
    "flags, words",
    [
        ("5 --part 2", "Only lessons 3 and 6"),
        ("1 --live --show", "--show needs"),
        ("1 --play --step", "--step is for"),
        ("1 Hello", "own prompt"),
        ("1 --project .", "own prompt and project"),
        ("1 --file missing.py", "not a file"),
    ],
)
def test_flags_that_do_not_fit_are_explained(flags, words, tmp_path, capsys):
    assert main(["run", *flags.split()]) == 2
    assert words in capsys.readouterr().err


def test_a_copy_has_no_secret_and_no_way_back(tmp_path):
    for name in ["a.py", ".env.example", ".env", "sub/prod.env", ".git/config", "v/pyvenv.cfg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link.py").symlink_to(tmp_path / "a.py")
    (tmp_path / "loop").symlink_to("loop")
    copy = project.copy_project(tmp_path)
    names = sorted(path.name for path in copy.rglob("*"))
    shutil.rmtree(copy.parent)
    assert names == [".env.example", "a.py", "sub"]


def test_a_project_that_is_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(project, "MAX_FILES", 3)
    with pytest.raises(Refusal, match="too large"):
        project.copy_project(project.SAMPLE)


@pytest.mark.parametrize(
    "line, meaning",
    [
        ("It is done.", "It is done."),
        ("say read it", "read it"),
        ("read my file.txt", {"path": "my file.txt"}),
        ("read x=1.txt", {"path": "x=1.txt"}),
        ('read path="a\\n\\"b" limit=3 note=7', {"path": 'a\n"b', "limit": 3, "note": "7"}),
        ("!gone x='a b'", {"x": "a b"}),
    ],
)
def test_a_typed_line_becomes_a_reply(line, meaning):
    reply = parse(line, TOOLS)
    assert (reply if isinstance(reply, str) else reply["input"]) == meaning


@pytest.mark.parametrize("line", ["", "read", "reed path=a", 'read path="a', "read path=a limit=x"])
def test_a_typo_is_not_sent(line):
    with pytest.raises(Typo):
        parse(line, TOOLS)


@posix_only
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "typed, question, badges",
    [
        ("Go.\n", "model> ", ["ended early"]),
        ("Go.\ntask Look.\n", "child> ", ["ended early"] * 2),
        ("Go.\ntask Look.\nglob *\n", "glob *\n[sub] glob", ["ended early"] * 2),
    ],
)
def test_ctrl_c_at_a_reply_leaves_a_page_that_says_so(typed, question, badges, tmp_path):
    process = start_classroom("run", 6, "--play", cwd=tmp_path)
    process.stdin.write(typed)
    process.stdin.flush()
    read_until(process, question)
    if not question.endswith("> "):
        read_until(process, "child> ")
    process.send_signal(signal.SIGINT)
    output = process.stdout.read()
    assert process.wait() == 130 and "Traceback" not in output
    page = Page(Path(re.search('classroom view "(.*)"', output)[1]), tmp_path)
    assert page.badges == badges and not page.warnings
    assert page.rows("Failure") == ["The user pressed Ctrl-C."] * len(badges)
    assert page.rows("Asked") == ["Go.", "Look."][: len(badges)]
