"""check_permission: the modes, what is never allowed, and the question to the user."""

import sys
from types import SimpleNamespace

import pytest

from classroom.exchange import call
from tests.helpers.support import bash, edit, posix, read, touch, wait_until, write
from tests.helpers.terminal import CTRL_D, session

pytestmark = pytest.mark.lessons(3)
LOST = write("a.txt", "lost")


@pytest.mark.parametrize("mode", ["ask", "auto", "read-only"])
def test_the_table_of_modes(lab, mode):
    lab.write("a", "old")
    reads = [read("a"), call("glob", pattern="*"), call("grep", pattern="o")]
    writes = [touch("b"), write("c"), call("edit_file", path="a", old_text="old", new_text="new")]
    run = lab.run(reads + writes, "Done.", args=["Go.", "--mode", mode])
    assert run.requests[1].errors == [False] * 3 + [mode != "auto"] * 3
    assert [lab.has("b"), lab.has("c"), lab.read("a") == b"new"] == [mode == "auto"] * 3
    assert run.stderr.count("[y/N]") == (3 if mode == "ask" else 0) and run.stdout == "Done.\n"


def test_only_a_clear_yes_allows(lab):
    answers = ["y", " YES\r", "", "n", "yes please"]
    calls = [write(str(n)) for n in range(6)]
    run = lab.run(calls, "Done.", stdin="\n".join(answers) + "\n")
    assert [lab.has(str(n)) for n in range(6)] == [True] * 2 + [False] * 4
    assert "yes please" in run.stderr


def test_the_question_shows_everything_and_cannot_be_repainted(lab):
    command = "echo " + "long " * 2000 + "\r\x1b[2K\nAllow ls? [y/N]\nTHE END"
    run = lab.run(bash(command), "Done.")
    assert "long " * 2000 in run.stderr and "THE END" in run.stderr
    assert "\x1b" not in run.stderr and "\r" not in run.stderr and "\nAllow ls" not in run.stderr


def test_the_deny_list_matches_command_words(lab):
    forms = ["{}; echo x > ran", "echo a && {}", "echo a | {}", "echo $({})", "echo a\n {}"]
    forms += ["/usr/bin/{}", "echo 'a' \"b\"; {}"]
    denied = [form.format("sudo --version") for form in forms] + ["SUDO.exe --version"]
    allowed = ["echo shutdown_handler pseudo", "echo sudo shutdown", "sudoku --version"]
    results = lab.turn([*map(bash, denied + allowed)], "Done.").requests[1].results
    assert ["never allowed" in each for each in results] == [True] * 8 + [False] * 3
    assert not lab.has("ran")


def test_dotenv_files_are_out_of_reach(lab):
    names = [".env", "app/.env.local", "app/.ENV", "prod.env"]
    for name in names:
        lab.write(name, "PASSWORD=hunter2")
    lab.write(".env.example", "PASSWORD=")
    calls = [make(name) for name in names for make in (read, write)]
    calls += [call("grep", pattern="PASS", path=".env"), call("grep", pattern="PASS")]
    after = lab.turn([*calls, read(".env.example")], "Done.").requests[1]
    assert after.errors == [True] * 9 + [False] * 2 and "hunter2" not in after.history
    assert lab.read(".env") == b"PASSWORD=hunter2"


@posix
def test_links_do_not_get_round_the_path_rules(lab):
    lab.write(".env", "hunter2")
    lab.write(".git/config", "old")
    (lab.workspace / "notes").symlink_to(".env")
    (lab.workspace / "meta").symlink_to(".git")
    calls = [read("notes"), write("meta/config"), call("grep", pattern="hunter")]
    after = lab.turn(calls, "Done.").requests[1]
    assert after.errors == [True, True, False] and "hunter2" not in after.news


def test_git_can_be_read_but_not_written(lab):
    lab.write(".git/config", "old")
    calls = [write(".git/config"), write("a/.GIT/hook"), read(".git/config"), write(".gitignore")]
    assert lab.turn(calls, "Done.").requests[1].errors == [True, True, False, False]


def test_a_new_tool_counts_as_writing_until_it_is_listed(lab):
    with lab.imported(call("hello"), "No.", call("hello"), "Yes.") as (lesson, requests):

        @lesson.tool()
        def hello():
            return "Hello."

        lesson.MAIN.mode = "read-only"
        lesson.ask()
        lesson.READ_ONLY_TOOLS.add("hello")
        lesson.ask()
    assert requests[1].errors == [True] and requests[3].results == ["Hello."]


def test_text_is_not_a_command(lab):
    commands = [
        "echo 'fix(shutdown): wait'",
        'echo "start|shutdown now"',
        "cat <<END\nhalt --help\nEND",
        "echo a # b; reboot --help",
        "echo a \\\n  su b",
        "KEY=value\n" * 2000,
    ]
    assert "never allowed" not in lab.turn([*map(bash, commands)], "Done.").requests[1].news


def test_the_users_words_outlive_ctrl_c_at_the_next_question(lab, monkeypatch):
    def answers():
        yield "no, use b"
        raise KeyboardInterrupt

    typed = answers()
    with lab.imported([write("a"), write("c")]) as (lesson, _):
        monkeypatch.setattr("builtins.input", lambda: next(typed))
        lesson.MAIN.mode = "ask"
        messages = [lesson.user_message("Go.")]
        with pytest.raises(KeyboardInterrupt):
            lesson.agent_loop(messages, lesson.MAIN)
    denied, interrupted, words = messages[-1]["content"]
    assert "denied" in denied["content"] and "interrupted" in interrupted["content"]
    assert words["text"].endswith("no, use b")


def test_the_user_is_not_asked_about_a_change_that_must_fail(lab):
    lab.write("a.txt", "x = 1\ny = 2\nx = 1\n")
    lab.write("folder/a", "")
    calls = [edit("a.txt", "absent", ""), edit("a.txt", "x = 1", ""), edit("gone", "a", "b")]
    run = lab.run([*calls, LOST, write("folder")], "Done.", stdin="y\n" * 5)
    assert run.requests[1].errors == [True] * 5 and "[y/N]" not in run.stderr
    assert "at lines 1, 3." in run.requests[1].results[1]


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


def test_other_line_ends_do_not_bury_the_change_in_a_diff(lab):
    lab.write("a", "one\r\ntwo\r\nthree\r\n")
    calls = [write("a", "one\nthree\n"), write("a", "one\ntwo\nthree\n")]
    dropped, same, _ = lab.run(read("a"), calls, "Done.", stdin="n\nn\n").stderr.split("? [y/N]")
    assert "     one\n    -two\n     three\n" in dropped and "(no change)" in same


def test_the_model_gets_the_words_of_a_refusal(lab):
    run = lab.run([write("a")] * 3, "Done.", stdin="no, put it in Units.py\nn\nyes, but later\n")
    *results, words, hedged = run.requests[1].messages[-1]["content"]
    assert ["another way" in each["content"] for each in results] == [False, True, False]
    assert "Units" not in str(results) and "later" not in str(results) and not lab.has("a")
    assert words["text"].endswith("no, put it in Units.py") and "write_file" in words["text"]
    assert hedged["text"].endswith("yes, but later")


@posix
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


def test_a_windows_console_is_emptied_before_a_question(lab, monkeypatch):
    waiting = list("y\r")
    console = SimpleNamespace(kbhit=lambda: bool(waiting), getwch=waiting.pop)
    with lab.imported() as (lesson, _), monkeypatch.context() as patch:
        patch.setitem(sys.modules, "msvcrt", console)
        patch.setattr(sys, "platform", "win32")
        patch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
        patch.setattr("builtins.input", lambda: "".join(waiting))
        assert not lesson.user_approves(touch("never"))
