"""Each lesson's minimal.py does what `check` does not demand: it works at first try."""

import ast
import shutil
import subprocess
import sys

import pytest

from classroom import scratch
from classroom.exchange import Reply, call, script
from classroom.lessons import ROOT, definitions, minimal_path
from classroom.standin import StandIn
from tests.helpers.replies import raw_reply
from tests.helpers.support import LessonLab, bash, edit, posix, python, read, touch, write
from tests.helpers.sweeps import LESSONS_OR_THE_LAST

TASK = call("task", prompt="Look.")
YES = "y\n" * 9
URL = "ANTHROPIC_BASE_URL"
KEY = "ANTHROPIC_API_KEY"


@pytest.fixture
def lab(number, tmp_path):
    return LessonLab(1, minimal_path(number), tmp_path)  # as lesson 1, it is given no --mode


def result_of(lab, tool_call):
    request = lab.run(tool_call, "Done.", stdin=YES).requests[1]
    return request.results[0], request.errors[0]


def test_a_lesson_adds_one_section_and_moves_nothing(number):
    source = minimal_path(number).read_text(encoding="utf-8")
    titles = [line for line in source.splitlines() if line.startswith("# ----")]
    assert [title.split()[2] for title in titles] == [f"{n}." for n in range(1, number + 1)]
    names = list(definitions(source))
    assert names[:3] == ["Json", "Tools", "agent_loop"]
    assert not any(isinstance(node, ast.ClassDef) for node in ast.walk(ast.parse(source)))
    before = definitions(minimal_path(max(number - 1, 1)).read_text(encoding="utf-8"))
    functions = [name for name in before if before[name].startswith("def ")]
    assert [name for name in names if name in functions] == functions


@pytest.mark.parametrize("lesson", LESSONS_OR_THE_LAST)
def test_it_runs_alone_on_a_dotenv_copied_from_the_example(lesson, tmp_path):
    folder = tmp_path / "empty"
    folder.mkdir()
    shutil.copy(minimal_path(lesson), folder)
    with StandIn(script(bash("echo hello"), "Seen.")) as server:
        example = (ROOT / ".env.example").read_text(encoding="utf-8")
        example = example.replace(f"\n{URL}=", f"\n{URL}={server.url}")
        (tmp_path / ".env").write_text(example.replace(f"\n{KEY}=", f"\n{KEY}=from-the-file"))
        environment = scratch.environment("") | {KEY: "from-the-shell", "MODEL_ID": ""}
        command = [sys.executable, "minimal.py", "Go."]
        output = subprocess.check_output(command, input=b"y", cwd=folder, env=environment)
    assert output.splitlines()[-1] == b"Seen." and "hello" in server.requests[1].news
    assert server.requests[0].key == "from-the-file"
    assert server.requests[0].body["model"] == "claude-sonnet-5-6"


@pytest.mark.parametrize(
    "shell, file, key",
    [
        ({URL: "{url}", KEY: "shell"}, f"{KEY}=file", "shell"),
        ({URL: "{url}", KEY: ""}, f"\ufeff{KEY}=file\r\n{URL}=\r\n", "file"),
        ({URL: "", KEY: "shell"}, f"{URL}={{url}}\n{KEY}=${{{KEY}}}", f"${{{KEY}}}"),
        ({URL: "", KEY: "shell"}, f"{URL}={{url}}\n{KEY}=", None),
        ({URL: "{url}", KEY: ""}, f"{URL}=http://127.0.0.1:1\n{KEY}=file", None),
        ({URL: "{url}", KEY: ""}, "", None),
    ],
)
def test_a_key_goes_only_to_its_own_server(lab, shell, file, key):
    lab.settings |= shell
    lab.dotenv = file
    run = lab.run("Done.")
    assert [request.key for request in run.requests] == ([key] if key else [])
    assert key or f"Set {KEY} in .env" in f"{run.status}{run.stderr}"


@pytest.mark.parametrize("ending", ["", "q\nNever sent.\n"])
def test_a_conversation_remembers_and_leaves_quietly(lab, ending):
    run = lab.talk(f"One.\n  \nTwo.\n{ending}", "First.", "Second.")
    assert run.status == 0 and not run.stderr
    assert len(run.requests) == 2 and "First." in run.requests[1].history


@pytest.mark.parametrize(
    "empty", [raw_reply(None), Reply([]), Reply([], thinking=None), " \n"], ids=str
)
def test_the_conversation_goes_on_after_an_empty_reply(lab, empty):
    run = lab.talk("One.\nTwo.\n", empty, "Second.")
    assert "empty" in run.stdout and "Second." in run.stdout and not run.stderr


@posix
def test_the_tool_named_bash_runs_bash(lab):
    text, _ = result_of(lab, bash("mkdir -p src/{a,b}"))
    assert lab.has("src/a") and lab.has("src/b") and "no output" in text


@posix
def test_without_bash_the_model_is_told_which_shell_it_has(lab, tmp_path):
    lab.settings["PATH"] = str(tmp_path)
    run = lab.run(bash("echo $0"), "Done.", stdin=YES)
    assert "shell is /bin/sh" in run.requests[0].system and "/bin/sh" in run.requests[1].news


def test_a_call_with_wrong_arguments_is_an_error_result(lab):
    text, failed = result_of(lab, call("bash", cmd="echo"))
    assert failed and "cmd" in text


def test_the_person_sees_the_work(lab):
    command = python("print('start', 'x' * 500)") + " \n"
    screen = lab.run(["Looking.", bash(command)], "Done.", stdin=YES).stdout
    assert screen.startswith(f"Looking.\n> bash\n  command: {command}\n")
    assert "result: start xxx" in screen and "x [...] x" in screen and len(screen) < 400
    assert screen.endswith("x [exit code 0]\nDone.\n")


@pytest.mark.lessons(2)
def test_an_edit_needs_text_that_occurs_once(lab):
    lab.write("a.txt", "one two two")
    edits = [edit("a.txt", "two", "2"), edit("a.txt", "six", "6"), edit("a.txt", "one", "1")]
    last = lab.run(edits, "Done.", stdin=YES).requests[1]
    assert last.errors == [True, True, False] and "2 times" in last.results[0]
    assert lab.read("a.txt") == b"1 two two"


@pytest.mark.lessons(2)
def test_an_edit_that_changes_nothing_is_no_success(lab):
    lab.write("a.txt", "one")
    text, failed = result_of(lab, edit("a.txt", "one", "one"))
    assert failed and "the same" in text


@pytest.mark.lessons(2)
def test_glob_lists_paths_inside_and_asks_nothing(lab):
    lab.write("src/deep/a.py", "")
    outside = lab.write("../b.txt", "")
    patterns = ["**/*.py", "*.py", "../*", "**/../*", str(outside)]
    last = lab.run([call("glob", pattern=each) for each in patterns], "Done.").requests[1]
    assert last.results[0] == "src/deep/a.py" and "Nothing matches" in last.results[1]
    assert last.errors == [False, False, True, True, True]


@pytest.mark.lessons(2)
def test_empty_and_missing_files_are_put_in_words(lab):
    lab.write("empty.txt", "")
    calls = [read("empty.txt"), read("gone.txt"), call("look"), read("~/no-such-notes.txt")]
    results = lab.run(calls, "Done.").requests[1].results
    words = ["(empty)", "Use glob", "Use one of: bash, read_file", "outside the workspace"]
    assert [each for each, text in zip(words, results, strict=True) if each not in text] == []


@pytest.mark.lessons(3)
def test_any_yes_agrees_and_other_words_reach_the_model(lab):
    calls = [touch(name) for name in "abcd"]
    last = lab.run(calls, "Done.", stdin="y\nY\n yes\nyes, but in src/\n").requests[1]
    assert last.errors == [False, False, False, True] and "yes, but in src/" in last.results[3]
    assert lab.has("c") and not lab.has("d")


@pytest.mark.lessons(4)
def test_an_edit_is_checked_too_and_a_denied_write_is_not(lab):
    lab.write("a.py", "x = 1")
    calls = [write("b.py", "def ("), edit("a.py", "1", "(")]
    run = lab.run(calls, "Done.", edit("a.py", "(", "2"), "Fixed.", stdin="n\ny\ny\n")
    assert run.requests[2].news.startswith("a.py does not compile") and "Fixed." in run.stdout


@pytest.mark.lessons(6)
def test_a_child_shares_five_tools_and_works_between_two_markers(lab):
    run = lab.run(TASK, read("a"), Reply([]), read("b"), "Done.")
    assert run.requests[1].tools == ["bash", "read_file", "write_file", "edit_file", "glob"]
    assert run.requests[3].results == ["(no summary)"]
    shown = [line for line in run.stdout.splitlines() if not line.startswith(" ")]
    markers = ["[Subagent started]", "[sub] read_file", "[Subagent done]"]
    assert shown == ["> task", *markers, "> read_file", "Done."]


@pytest.mark.lessons(6)
def test_a_child_gets_30_requests_and_its_parent_is_told(lab):
    last = lab.run(TASK, *[read("a")] * 30, "Done.").requests[-1]
    assert "task" in last.tools and "Stopped after 30 requests" in last.results[0]
