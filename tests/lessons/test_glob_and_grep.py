"""The tools glob and grep: what they find, what they skip, and what they say about it."""

import os
import shutil
import subprocess

import pytest

from classroom.exchange import call
from tests.helpers.support import posix

pytestmark = pytest.mark.lessons(2)
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def test_glob_and_grep_see_only_the_project(lab):
    for folder in ("", "src/", "src/deep/", "node_modules/", "src/.git/", ".traces/", "my-env/"):
        lab.write(f"{folder}a.py", "needle")
    lab.write("my-env/pyvenv.cfg", "")
    patterns = ["*.py", "./src/*.py", "src/**", "**/*.py", "*.rs"]
    calls = [call("glob", pattern=each) for each in patterns] + [call("grep", pattern="needle")]
    assert lab.turn(calls, "Done.").requests[1].results == [
        "a.py",
        "src/a.py",
        "src/a.py\nsrc/deep/a.py",
        "a.py\nsrc/a.py\nsrc/deep/a.py",
        "No files.",
        "a.py:1: needle\nsrc/a.py:1: needle\nsrc/deep/a.py:1: needle\n",
    ]


def test_glob_takes_brackets_in_a_name_as_they_are(lab):
    lab.write("app/[id]/page.tsx", "")
    assert lab.use("glob", pattern="app/[id]/*").text == "app/[id]/page.tsx"


def globs(lab, *patterns):
    return lab.turn([call("glob", pattern=each) for each in patterns], "Done.").requests[1]


def test_glob_lists_folders(lab):
    for name in ("src/one/a.py", "src/two/b.py", "top.py"):
        lab.write(name, "")
    assert globs(lab, "src/*", "src", "*", "*/", "**/").results == [
        "src/one/\nsrc/two/",
        "src/",
        "src/\ntop.py",
        "src/",
        "src/\nsrc/one/\nsrc/two/",
    ]


def test_a_pattern_that_is_not_understood_says_so(lab):
    for name in ("a.py", "src/b.py", "{{name}}/c.txt"):
        lab.write(name, "")
    after = globs(lab, "**/*.{py,md}", "*.@(py|md)", "**.py", "{{name}}/*")
    assert after.errors == [True, True, False, False] and "not understood" in after.results[0]
    assert after.results[2].startswith("a.py\n") and "any depth" in after.results[2]
    assert after.results[3] == "{{name}}/c.txt"


def test_grep_names_a_file_that_is_too_large_even_beside_a_match(lab):
    os.truncate(lab.write("huge.log", "needle"), 50 * 2**20)
    alone = lab.use("grep", pattern="needle").text
    lab.write("small", "needle")
    beside = lab.use("grep", pattern="needle").text
    assert "huge.log is too large" in alone and "No matches" not in alone
    assert beside.startswith("small:1: needle\n") and "huge.log is too large" in beside


@needs_git
def test_finding_nothing_names_what_was_skipped(lab):
    lab.write(".gitignore", "build/\n")
    for name in ("build/a.js", "node_modules/b.js", "a.py"):
        lab.write(name, "needle" if name.endswith(".js") else "")
    subprocess.run(["git", "init", "-q", lab.workspace], check=True)
    deep, top = globs(lab, "**/*.js", "*.js").results
    for result in (deep, lab.use("grep", pattern="needle").text):
        assert "ignored by git: build" in result and "node_modules" in result
    assert top == "No files."  # nothing that was skipped could have matched


def test_grep_says_when_an_encoding_may_have_hidden_a_match(lab):
    lab.write("a", "中文".encode("gbk"))
    assert "not valid UTF-8: a" in lab.use("grep", pattern="中文").text
    assert lab.use("grep", pattern="absent").text == "No matches."


@needs_git
@pytest.mark.parametrize("tool", ["glob", "grep"])
def test_a_search_says_when_git_refuses(lab, tool):
    lab.write("a", "a")
    subprocess.run(["git", "init", "-q", lab.workspace], check=True)
    lab.settings |= {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    lab.settings["GIT_CONFIG_NOSYSTEM"] = "1"
    found = lab.use(tool, pattern="a" if tool == "grep" else "*").text
    assert found.startswith("a") and "git could not be asked" in found and "dubious" in found


def test_a_folder_that_cannot_be_opened_is_named(lab, monkeypatch):
    def scandir(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    real = os.scandir
    lab.write("locked/a", "needle")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert "locked: Permission denied" in lab.use("grep", pattern="needle").text


def test_grep_stops_reading_files_once_it_has_enough(lab):
    for n in range(200):
        lab.write(f"{n:03}", "a line with a needle in it\n" * 2000)
    with lab.imported() as (lesson, _):
        real = lesson.load
        opened = []
        lesson.load = lambda path: opened.append(path) or real(path)
        assert "Stopped here" in lesson.grep("needle")
    assert 0 < len(opened) < 100  # a pipe can hold a few of them


def test_grep_says_that_a_match_cannot_span_lines(lab):
    lab.write("a.py", "def f(\n    strict):\n")
    assert "one line at a time" in lab.use("grep", pattern=r"def f\(\n\s*strict").text
    assert "one line at a time" not in lab.use("grep", pattern=r"[^\n]*strict").text


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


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


@needs_git
def test_to_name_a_folder_of_ignored_files_is_to_ask_for_them(lab):
    lab.write(".gitignore", "*.log\ndata/*\n!.gitkeep\n")
    for name in ("logs/a.log", "data/.gitkeep", "data/raw/a.csv", "src/a.py", "src/a.log"):
        lab.write(name, "" if "keep" in name else "needle")
    git(lab.workspace, "init")
    globs = [call("glob", pattern=each) for each in ("logs/*.log", "data/**/*.csv", "src/*")]
    results = lab.turn([*globs, call("grep", pattern="needle", path="logs")], "Done.").requests[1]
    assert results.results == ["logs/a.log", "data/raw/a.csv", "src/a.py", "logs/a.log:1: needle\n"]


@needs_git
def test_a_workspace_that_an_outer_repository_ignores_is_searched(lab):
    lab.write("../.gitignore", "*\n")
    lab.write("src/a", "needle")
    git(lab.workspace.parent, "init")
    assert lab.use("grep", pattern="needle").text == "src/a:1: needle\n"


@posix
@needs_git
def test_a_search_runs_no_program_that_the_repository_names(lab):
    lab.write("a", "needle")
    git(lab.workspace, "init")
    git(lab.workspace, "add", "a")
    git(lab.workspace, "config", "core.fsmonitor", "touch ran; false")
    assert lab.use("glob", pattern="*").text == "a" and not lab.has("ran")


@pytest.mark.parametrize("before, after", [(400, 0), (297, 900), (50_000, 50_000)])
def test_grep_shows_the_part_around_a_match(lab, before, after):
    lab.write("a", "x" * before + "needle" + "y" * after)
    found = lab.use("grep", pattern="needle").text
    assert found.startswith("a:1: ... x") and "xneedle" in found and len(found) < 320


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
