"""The tool bash: what the model gets of a command's output."""

import sys

import pytest

from classroom.scratch import MADE_UP_KEY
from tests.helpers.support import bash, posix, python

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this fault")
SHOW = python("import sys; sys.stdout.buffer.write(open('output', 'rb').read())")
CODES = "[Escape codes were removed.]\n"
FOLDED = "[400 earlier redraws of this line left out]"


def test_long_output_keeps_both_ends(lab):
    code = "import sys; sys.stdout.buffer.write(b'START' + b'123456789\\n' * 200000 + b'FAILED')"
    text = lab.use("bash", command=python(code)).text
    head, rest = text.split("\n[")
    note, tail = rest.split("]\n")
    assert head.startswith("START") and tail.endswith("FAILED") and len(text) <= 20_000
    assert f"{2_000_011 - len(head) - len(tail):,} characters cut" in note


@pytest.mark.parametrize("repeats", [1, 20_000])
def test_keys_are_masked_even_where_output_is_cut(lab, repeats):
    lab.dotenv = "ANTHROPIC_API_KEY=QQQQQQQQQQQQQQQQQ\n"
    lab.write("leak", f"{MADE_UP_KEY} QQQQQQQQQQQQQQQQQ " * repeats)
    run = lab.talk(f"My key is {MADE_UP_KEY}\n", bash(python("print(open('leak').read())")), "Ok.")
    everything = run.requests[1].history + run.screen + str(lab.events())
    assert "[key hidden]" in run.requests[1].news
    assert "QQ" not in everything and "made-up" not in everything and "-the-" not in everything


def test_output_that_is_not_text(lab):
    code = "import sys; sys.stdout.buffer.write(bytes([97, 255, 98]))"
    assert lab.use("bash", command=python(code)).text == "a\ufffdb"


def test_python_may_print_any_character(lab, monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    assert lab.use("bash", command=python("print(chr(233) + chr(10003))")).text == "é✓\n"


@linux
def test_opening_dev_stderr_wipes_no_output(lab):
    assert lab.use("bash", command="echo one; echo two > /dev/stderr").text == "one\ntwo\n"


@linux
def test_output_that_cannot_be_stored_is_not_called_a_success(lab):
    with lab.imported() as (lesson, _), open("/dev/full", "wb") as full_disk:  # noqa: SIM117
        with pytest.raises(lesson.ToolError, match="could not be stored"):
            lesson.run_in_shell("echo lost", full_disk)


@posix
def test_what_python_printed_before_it_was_killed_is_kept(lab, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    killed = python("import os; print('step', 2); os.kill(os.getpid(), 9)")
    assert "step 2" in lab.use("bash", command=killed).text


def bar(name, times):
    return "".join(f"\r\x1b[32m{name} {'#' * 200}\x1b[0m {n}" for n in range(times + 1)) + "\n"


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
