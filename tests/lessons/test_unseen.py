"""Nothing is approved or overwritten unseen."""

import sys
from types import SimpleNamespace

import pytest

from classroom.exchange import Reply, call
from tests.helpers.support import bash, edit, posix, read, touch, wait_until, write
from tests.helpers.terminal import CTRL_D, session

pytestmark = pytest.mark.lessons(2)
asks = pytest.mark.lessons(3)


def after_the_user_writes(lab, text, reply):
    return lambda request: lab.write("todo.md", text) and reply


def test_a_file_that_changed_is_not_overwritten_until_it_is_read_again(lab):
    lab.write("todo.md", "one\n")
    stale = after_the_user_writes(lab, "one\nmine\n", write("./todo.md", "lost"))
    steps = [read("todo.md"), stale, read("todo.md"), *[write("todo.md", t) for t in "ab"]]
    run = lab.turn(*steps, "Done.")
    assert [each.errors for each in run.requests[1:]] == [[False], [True], *[[False]] * 3]
    assert "Read it again" in run.requests[2].news and "mine" in run.requests[3].news
    assert lab.read("todo.md") == b"b"


def test_neither_an_edit_nor_a_failed_read_counts_as_seeing_the_change(lab):
    calls = [edit("todo.md", "one", "1"), call("read_file", path="todo.md", offset=9)]
    calls += [call("grep", pattern="1"), write("todo.md", "lost")]
    run = lab.turn(write("todo.md", "one"), after_the_user_writes(lab, "one 2", calls), "Done.")
    assert run.requests[2].errors == [False, True, False, True] and lab.read("todo.md") == b"1 2"


@pytest.mark.parametrize(
    "steps",
    [
        [call("read_file", path="todo.md", limit=1), write("todo.md", "lost")],
        [call("read_file", path="todo.md", offset=3), write("todo.md", "lost")],
        [[read("todo.md"), write("todo.md", "lost")]],
        [read("todo.md"), Reply([], "refusal"), write("todo.md", "lost")],
    ],
    ids=["its start", "its end", "in the same reply", "in a refused turn"],
)
def test_a_read_that_did_not_show_the_change_does_not_count(lab, steps):
    lab.write("todo.md", "one\ntwo\n")
    first = after_the_user_writes(lab, "one\nmine\ntwo\n", steps[0])
    run = lab.talk("Go.\n" * 3, read("todo.md"), "Read.", first, *steps[1:], "Done.", "Done.")
    assert any("Read it again" in each.news for each in run.requests)
    assert lab.read("todo.md") == b"one\nmine\ntwo\n"


@pytest.mark.lessons(6)
def test_what_a_child_read_does_not_count_for_its_parent(lab):
    lab.write("todo.md", "one")
    child = [after_the_user_writes(lab, "two", call("task", prompt="Read.")), read("todo.md"), "Ok"]
    run = lab.turn(read("todo.md"), *child, write("todo.md", "lost"), "Done.")
    assert run.requests[-1].errors == [True] and lab.read("todo.md") == b"two"


@asks
@pytest.mark.parametrize("exists", [True, False])
def test_a_change_made_while_the_question_waits_is_kept(lab, monkeypatch, exists):
    if exists:
        lab.write("todo.md", "one")
    monkeypatch.setattr("builtins.input", lambda: lab.write("todo.md", "mine") and "y")
    run = lab.run(read("todo.md"), write("todo.md", "lost"), "Done.")
    assert run.requests[2].errors == [True] and lab.read("todo.md") == b"mine"


@asks
def test_the_question_names_the_file_and_shows_a_diff(lab):
    old = "".join(f"line {n}\n" for n in range(40))
    lab.write("a.txt", old)
    calls = [write("a.txt", old.replace("line 20\n", "")), edit("./a.txt", "line 30", "thirty")]
    run = lab.run(read("a.txt"), [*calls, write("b.txt", "all\nof it")], "Done.", stdin="n\n" * 3)
    overwrite, change, new, _ = run.stderr.split("? [y/N]")
    assert "\n    -line 20\n" in overwrite and "line 10" not in overwrite
    assert overwrite.endswith("Allow write_file on the existing file 'a.txt'")
    assert "     line 29\n    -line 30\n    +thirty\n" in change and change.endswith("'a.txt'")
    assert "    all\n    of it\n" in new and new.endswith("the new file 'b.txt'")
    assert lab.read("a.txt") == old.encode()


@asks
def test_other_line_ends_do_not_bury_the_change_in_a_diff(lab):
    lab.write("a", "one\r\ntwo\r\nthree\r\n")
    calls = [write("a", "one\nthree\n"), write("a", "one\ntwo\nthree\n")]
    dropped, same, _ = lab.run(read("a"), calls, "Done.", stdin="n\nn\n").stderr.split("? [y/N]")
    assert "     one\n    -two\n     three\n" in dropped and "(no change)" in same


@asks
def test_the_model_gets_the_words_of_a_refusal(lab):
    run = lab.run([write("a")] * 3, "Done.", stdin="no, put it in Units.py\nn\nyes, but later\n")
    *results, words, hedged = run.requests[1].messages[-1]["content"]
    assert ["another way" in each["content"] for each in results] == [False, True, False]
    assert "Units" not in str(results) and "later" not in str(results) and not lab.has("a")
    assert words["text"].endswith("no, put it in Units.py") and "write_file" in words["text"]
    assert hedged["text"].endswith("yes, but later")


@pytest.mark.parametrize("home", ["~", "$HOME", "%USERPROFILE%"])
def test_a_path_from_the_home_folder(lab, home):
    lab.settings |= dict.fromkeys(["HOME", "USERPROFILE"], str(lab.workspace.parent))
    calls = [write(f"{home}/project/plan.md"), write(f"{home}/ws/plan.md"), write("~$lock.docx")]
    after = lab.turn(calls, "Done.").requests[1]
    assert after.errors == [False, True, False] and "outside the workspace" in after.results[1]
    assert sorted(path.name for path in lab.workspace.glob("[!.]*")) == ["plan.md", "~$lock.docx"]


@posix
@asks
@pytest.mark.parametrize("early", ["y\r", "y\ry\r", "y"])
def test_what_is_typed_before_a_question_does_not_answer_it(lab, early):
    slow = bash("touch started; until [ -e typed ]; do sleep 0.01; done")
    with session(lab, [slow, touch("never")], "Alive.", flags=[]) as (terminal, requests):
        terminal.type("Go.\r", after="you> ")
        terminal.type("y\r", after="[y/N]")
        assert wait_until(lambda: lab.has("started"))
        terminal.expect("y\r\n")
        terminal.type(early)
        terminal.expect(early.replace("\r", "\r\n"))  # the echo: the terminal holds it
        lab.write("typed", "")
        terminal.type(CTRL_D if early == "y" else "\r", after="[y/N]")
        terminal.expect("Alive.")
    assert requests[1].errors == [False, True] and not lab.has("never")


@asks
def test_a_windows_console_is_emptied_before_a_question(lab, monkeypatch):
    waiting = list("y\r")
    console = SimpleNamespace(kbhit=lambda: bool(waiting), getwch=waiting.pop)
    with lab.imported() as (lesson, _), monkeypatch.context() as patch:
        patch.setitem(sys.modules, "msvcrt", console)
        patch.setattr(sys, "platform", "win32")
        patch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
        patch.setattr("builtins.input", lambda: "".join(waiting))
        assert not lesson.user_approves(touch("never"))


@posix
@pytest.mark.lessons(1)
def test_a_program_in_the_workspace_is_never_taken_for_the_shell_or_git(lab):
    for name in ("bash", "bash.exe", "bash.bat", "git"):
        lab.write(name, "#!/bin/sh\n: > ran\n").chmod(0o755)
    lab.settings["PATH"] = f"{lab.workspace}:.::/usr/bin:/bin"
    after = lab.turn([bash("echo real"), call("glob", pattern="*")], "Done.").requests[1]
    assert after.results[0] == "real\n" and not lab.has("ran")
