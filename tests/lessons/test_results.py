"""A result never hides the answer, or looks like a true absence."""

import shutil
import subprocess

import pytest

from classroom.exchange import call
from tests.helpers.support import bash, posix, python, read

with_files = pytest.mark.lessons(2)
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
SHOW = python("import sys; sys.stdout.buffer.write(open('output', 'rb').read())")


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


@with_files
@needs_git
def test_what_git_ignores_is_skipped_unless_it_is_asked_for(lab):
    lab.write(".gitignore", "build/\n*.log\n!kept.log\n")
    lab.write("lib/.gitignore", "out\n")
    for name in ("build/é/a.js", "src/a.js", "src/é.log", "src/kept.log", "lib/out", "lib/in"):
        lab.write(name, "needle")
    git(lab.workspace, "init")
    git(lab.workspace / "lib", "init")  # a repository within the repository
    globs = [call("glob", pattern=each) for each in ("**/*.js", "build/**/*.js", "src/é.log")]
    greps = [call("grep", pattern="needle", path=each) for each in (".", "build", "build/é")]
    assert lab.turn(globs + greps, "Done.").requests[1].results == [
        *["src/a.js", "build/é/a.js", "src/é.log"],
        "lib/in:1: needle\nsrc/a.js:1: needle\nsrc/kept.log:1: needle\n",
        *["build/é/a.js:1: needle\n"] * 2,
    ]


@with_files
@needs_git
def test_to_name_a_folder_of_ignored_files_is_to_ask_for_them(lab):
    lab.write(".gitignore", "*.log\ndata/*\n!.gitkeep\n")
    for name in ("logs/a.log", "data/.gitkeep", "data/raw/a.csv", "src/a.py", "src/a.log"):
        lab.write(name, "" if "keep" in name else "needle")
    git(lab.workspace, "init")
    globs = [call("glob", pattern=each) for each in ("logs/*.log", "data/**/*.csv", "src/*")]
    results = lab.turn([*globs, call("grep", pattern="needle", path="logs")], "Done.").requests[1]
    assert results.results == ["logs/a.log", "data/raw/a.csv", "src/a.py", "logs/a.log:1: needle\n"]


@posix
def test_what_python_printed_before_it_was_killed_is_kept(lab, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    killed = python("import os; print('step', 2); os.kill(os.getpid(), 9)")
    assert "step 2" in lab.use("bash", command=killed).text


@with_files
@needs_git
def test_a_workspace_that_an_outer_repository_ignores_is_searched(lab):
    lab.write("../.gitignore", "*\n")
    lab.write("src/a", "needle")
    git(lab.workspace.parent, "init")
    assert lab.use("grep", pattern="needle").text == "src/a:1: needle\n"


@posix
@with_files
@needs_git
def test_a_search_runs_no_program_that_the_repository_names(lab):
    lab.write("a", "needle")
    git(lab.workspace, "init")
    git(lab.workspace, "add", "a")
    git(lab.workspace, "config", "core.fsmonitor", "touch ran; false")
    assert lab.use("glob", pattern="*").text == "a" and not lab.has("ran")


@with_files
@pytest.mark.parametrize("before, after", [(400, 0), (297, 900), (50_000, 50_000)])
def test_grep_shows_the_part_around_a_match(lab, before, after):
    lab.write("a", "x" * before + "needle" + "y" * after)
    found = lab.use("grep", pattern="needle").text
    assert found.startswith("a:1: ... x") and "xneedle" in found and len(found) < 320


@with_files
@pytest.mark.parametrize(
    "pattern, line",
    [(r"^\s*(\w+\s*)+\(", "some words " * 30), (".*password.*", "x" * 200_000)],
    ids=["exponential", "quadratic"],
)
def test_a_slow_search_is_stopped_and_says_why(lab, pattern, line):
    lab.write("a", "password(")
    lab.write("b", line)
    lab.write("c", "more than a pipe holds\n" * 10_000)
    with lab.imported(call("grep", pattern=pattern), "Done.") as (lesson, requests):
        lesson.SEARCH_TIMEOUT = 0.3
        lesson.ask()
    assert requests[1].errors == [True] and "Too slow" in requests[1].news
    assert "a:1: password(" in requests[1].news


@with_files
def test_a_missing_file_names_what_is_near(lab):
    for name in ("blog/posts.py", "deep/down/below/settings.py", "README.md"):
        lab.write(name, "")
    calls = [read("blog/post.py"), read("settings.py"), call("grep", pattern="x", path="blgo/post")]
    calls.append(call("edit_file", path="README.txt", old_text="a", new_text="b"))
    after = lab.turn(calls, "Done.").requests[1]
    near = ["blog/posts.py", "deep/down/below/settings.py", "blog/posts.py", "README.md"]
    assert [result.split("Near it: ")[1] for result in after.results] == [f"{n}." for n in near]


def bar(name, times):
    return "".join(f"\r\x1b[32m{name} {'#' * 200}\x1b[0m {n}" for n in range(times + 1)) + "\n"


CODES = "[Escape codes were removed.]\n"
FOLDED = "[400 earlier redraws of this line left out]"
OUTPUTS = {
    "two bars": (
        bar("one", 400) + "WARNING\n" + bar("two", 400),
        f"one {'#' * 200} 400 {FOLDED}\nWARNING\ntwo {'#' * 200} 400 {FOLDED}\n{CODES}",
    ),
    "a warning inside a bar": (
        "\r1%" * 401 + "\rdisk is full" + "\x1b[1G2%" * 401,
        f"1% {FOLDED}\rdisk is full\r2% {FOLDED}\n{CODES}",
    ),
    "awk on a CRLF file": ("12\r apples\n7\r pears\r\n", "12\r apples\n7\r pears\n"),
    "a move to a column": ("test_a\x1b[60G[FAIL]\n", f"test_a[FAIL]\n{CODES}"),
    "a move up": ("a 0\n\x1b[1Aa 9\n\x1b[2Bdone", f"a 0\na 9\ndone\n{CODES}"),
    "lines that end in CR": ("\r".join("abcdefghijklmnop"),) * 2,
    "backspaces": ("error\b\b\b\b\bfine!",) * 2,
    "a title that never ends": ("\x1b]0;all of this stays",) * 2,
    "links": ("\x1b]0;title\x07\x1b]8;;x\x1b\\here\x1b]8;;\x1b\\\x1b(B\x1b[?25h", f"here\n{CODES}"),
}


@pytest.mark.parametrize("case", OUTPUTS)
def test_output_loses_only_codes_and_redraws_and_says_so(lab, case):
    printed, sent = OUTPUTS[case]
    lab.write("output", printed)
    assert lab.use("bash", command=SHOW).text == sent


def test_output_that_shrinks_still_says_that_its_middle_is_missing(lab):
    lab.write("output", bar("one", 3000) + "WARNING\n" + bar("two", 3000))
    assert "middle was not read" in lab.use("bash", command=SHOW).text


def test_the_screen_shows_how_a_command_ended(lab):
    lab.write("output", f"{'.' * 80}\n" * 50 + "FAILED test_a\n1 failed, 3999 passed\n")
    screen = lab.turn(bash(SHOW), "Done.").stderr
    assert "    FAILED test_a\n    1 failed, 3999 passed\n" in screen and screen.count("\n") < 9


@with_files
def test_a_call_is_shown_as_a_person_would_write_it(lab):
    calls = [bash('echo "é"'), call("write_file", path="a", content='say "hi"\nmore')]
    screen = lab.turn(calls, "Done.").stderr
    assert '> bash echo "é"\n' in screen and '> write_file path=a content="say "hi" ..."' in screen
