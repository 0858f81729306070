import pytest

from classroom.exchange import call
from tests.helpers.support import bash, posix, read, touch, write

pytestmark = pytest.mark.lessons(3)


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
