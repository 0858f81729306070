"""A search that skipped something says so, and a command's output is not wiped."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from classroom.exchange import call
from tests.helpers.support import posix

pytestmark = pytest.mark.lessons(2)
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this fault")
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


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


@linux
@pytest.mark.lessons(1)
def test_opening_dev_stderr_wipes_no_output(lab):
    assert lab.use("bash", command="echo one; echo two > /dev/stderr").text == "one\ntwo\n"


@linux
@pytest.mark.lessons(1)
def test_output_that_cannot_be_stored_is_not_called_a_success(lab):
    with lab.imported() as (lesson, _), open("/dev/full", "wb") as full_disk:  # noqa: SIM117
        with pytest.raises(lesson.ToolError, match="could not be stored"):
            lesson.run_in_shell("echo lost", full_disk)


@posix
@pytest.mark.lessons(1)
def test_a_timeout_says_how_to_run_something_longer(lab):
    lab.settings["BASH_TIMEOUT"] = "0.1"
    text = lab.use("bash", command="sleep 60").text
    assert "background" in text and "BASH_TIMEOUT" in text


def test_grep_says_that_a_match_cannot_span_lines(lab):
    lab.write("a.py", "def f(\n    strict):\n")
    assert "one line at a time" in lab.use("grep", pattern=r"def f\(\n\s*strict").text
    assert "one line at a time" not in lab.use("grep", pattern=r"[^\n]*strict").text


def test_text_that_is_cut_twice_counts_both_cuts(lab):
    with lab.imported() as (lesson, _):
        text = lesson.clip(lesson.clip("#" * 60_000), 2000)
    [cut] = re.findall(r"([\d,]+) characters cut", text)
    assert 60_000 <= text.count("#") + int(cut.replace(",", "")) < 60_100
