"""Each ```console block in the docs is an excerpt of what its command really prints."""

import os
import re

import pytest

from classroom.lessons import NAMES, ROOT
from classroom.scratch import PYTHON
from tests.helpers.support import classroom

COMMAND = "$ python -m classroom "


def lines_of(text):
    """Without blank lines, and with one space between words."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def first_line_not_shown(excerpt, output):
    """A line `...` stands for any lines. Inside a line, `...` stands for any text."""
    printed = "".join(f"{line}\n" for line in lines_of(output))
    pattern = "(?m)^"
    for line in lines_of(excerpt):
        if line == "...":
            pattern += r"(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, line.split("..."))) + "\n"
        if not re.search(pattern, printed):
            return line
    return None


@pytest.mark.parametrize(
    "excerpt, missing",
    [
        ("one\ntwo 2", None),
        ("one\n...\nthree", None),
        ("two ...\nthree", None),
        ("one\nthree", "three"),
        ("three\n...\none", "one"),
        ("two", "two"),
        ("one ... three", "one ... three"),
    ],
)
def test_an_excerpt_keeps_the_order_and_marks_each_gap(excerpt, missing):
    assert first_line_not_shown(excerpt, "one\n\n  two\t2\nthree\n") == missing


@pytest.mark.exhaustive
@pytest.mark.parametrize("page", [*(f"{name}/README.md" for name in NAMES), "docs/reference.md"])
def test_a_page_shows_a_real_run(page, tmp_path):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"(?ms)^```console\n(.*?)\n(.*?)^```", text)
    assert blocks
    for command, excerpt in blocks:
        assert command.startswith(f"{COMMAND}run ")
        arguments = command.removeprefix(COMMAND).split()
        run = classroom(*arguments, env=os.environ | {"TMPDIR": str(tmp_path)})
        assert run.returncode == 0, run.stdout
        output = run.stdout.replace(f"{PYTHON} -B", "python -B")  # here it may be python3
        assert first_line_not_shown(excerpt, output) is None, output
