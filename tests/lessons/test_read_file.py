"""The tool read_file: pages, encodings, and what cannot be read."""

import base64
import json
import os
import random
import re
import tracemalloc

import pytest

from classroom.exchange import call
from tests.helpers.support import edit, read, write

pytestmark = pytest.mark.lessons(2)
LOST = write("a.txt", "lost")


def test_reading_and_searching_any_encoding(lab):
    encodings = ["latin-1", "utf-16", "utf-16-be", "utf-8", "utf-8-sig"]
    for encoding, end in zip(encodings, ["\r", "\r\n", "\n", "\n", "\r\n"], strict=True):
        mark = "\ufeff" if encoding == "utf-16-be" else ""
        lab.write(encoding, f"{mark}a\fb{end}café{end}".encode(encoding))
    calls = [*map(read, encodings), call("grep", pattern="^café$")]
    *pages, found = lab.turn(calls, "Done.").requests[1].results
    assert pages[1:] == ["1\ta\fb\n2\tcafé\n"] * 4
    assert pages[0].startswith(pages[1]) and "not valid UTF-8" in pages[0]
    assert found.splitlines() == [f"{encoding}:2: café" for encoding in encodings]


def test_what_cannot_be_read(lab):
    lab.write("binary", b"\x89PNG\0\0")
    lab.write("folder/a", "")
    os.truncate(lab.write("huge", ""), 50 * 2**20)
    causes = {"binary": "binary", "folder": "folder", "huge": "50 MB", "gone": "gone"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(lab.workspace / "pipe")
        causes["pipe"] = "regular file"
    calls = [*map(read, causes), call("grep", pattern="PNG", path="binary"), write("folder")]
    after = lab.turn([*calls, call("grep", pattern="PNG"), read("folder/a")], "Done.").requests[1]
    assert after.errors == [True] * len(calls) + [False, False]
    assert all(word in text for word, text in zip(causes.values(), after.results, strict=False))
    assert "Skipped as binary: binary" in after.results[-2] and after.results[-1] == "(empty)"


def test_any_line_of_a_long_file_can_be_reached(lab):
    lab.write("a", "".join(f"line number {n}\n" for n in range(1, 200_001)))
    page = lab.use("read_file", path="a").text
    offset = int(re.search(r"offset=(\d+)", page)[1])
    assert len(page) <= 20_000 and page.splitlines()[-2].endswith(f"number {offset - 1}")
    assert lab.use("read_file", path="a", offset=200_000).text == "200000\tline number 200000\n"
    found = lab.use("grep", pattern="line").text
    assert len(found) <= 20_000 and "Narrow" in found


def test_a_huge_line_is_cut_and_can_be_passed(lab):
    lab.write("a", "x" * 100_000 + "\nnext\n")
    page = lab.use("read_file", path="a").text
    assert len(page) <= 20_000 and "characters cut" in page and "offset=2" in page


def test_a_notebook_is_read_without_its_plots_and_keeps_them(lab):
    plot = base64.b64encode(random.Random(1).randbytes(15_000)).decode()
    cells = [{"source": f"plot({n})", "image/png": plot} for n in range(4)]
    lab.write("a.txt", json.dumps(cells, indent=1))
    run = lab.turn(read("a.txt"), [LOST, edit("a.txt", "plot(3)", "draw(3)")], "Done.")
    page = run.requests[1].news
    assert page.count("20,000 characters of encoded data") == 4 and len(page) < 1000
    assert run.requests[2].errors == [True, False] and lab.read("a.txt").count(plot.encode()) == 4


@pytest.mark.parametrize("end, offset", [("\n", 1), ("\r\n", 1), ("\n", 49_996)])
def test_memory_follows_what_was_read_and_not_the_number_of_lines(lab, end, offset):
    size = lab.write("a", f"ab{end}" * 50_000).stat().st_size
    with lab.imported() as (lesson, _):
        tracemalloc.start()
        page = lesson.read_file("a", offset, limit=5)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert page.startswith(f"{offset}\tab\n") and page.count("\tab\n") == 5
    assert held < size / 4 and peak < 4 * size


@pytest.mark.parametrize(
    "text, lines",
    [
        ("a\nb", ["a", "b"]),
        ("a\r\r\n\n", ["a", "", ""]),
        ("\ufeff\nb\r", ["", "b"]),
        ("\ufeff", []),
    ],
)
def test_lines_are_numbered_as_in_an_editor(lab, text, lines):
    lab.write("a", text)
    with lab.imported() as (lesson, _):
        assert lesson.read_file("a") == "".join(f"{n}\t{x}\n" for n, x in enumerate(lines, 1))
        with pytest.raises(lesson.ToolError, match=f"has {len(lines)} lines"):
            lesson.read_file("a", offset=9)
