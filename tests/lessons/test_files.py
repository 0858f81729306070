import os
import random
import re
from pathlib import Path

import pytest

from classroom.exchange import call
from tests.helpers.support import posix, read, write

pytestmark = pytest.mark.lessons(2)


def test_write_read_edit(lab):
    edit = call("edit_file", path="a/b.txt", old_text="two", new_text="\\1 \\n")
    run = lab.turn(write("a/b.txt", "one\ntwo\n"), edit, read("a/b.txt"), "Done.")
    assert run.requests[3].results == ["1\tone\n2\t\\1 \\n\n"]
    assert lab.read("a/b.txt") == b"one\n\\1 \\n\n" and os.listdir(lab.workspace / "a") == ["b.txt"]


@posix
def test_an_edit_keeps_line_ends_stray_bytes_mode_and_links(lab):
    path = lab.write("a", b"caf\xe9\r\none\r\ntwo\r\nend\n")
    path.chmod(0o751)
    (lab.workspace / "link").symlink_to("a")
    assert not lab.use("edit_file", path="link", old_text="\none\ntwo", new_text="\n1\n2").failed
    assert path.read_bytes() == b"caf\xe9\r\n1\r\n2\r\nend\n"
    assert path.stat().st_mode & 0o777 == 0o751 and (lab.workspace / "link").is_symlink()


@pytest.mark.parametrize(
    "old, new, word",
    [
        ("", "x", "empty"),
        ("b", "x", "not found"),
        ("aa", "x", "more than once"),
        ("!", "中", "not valid UTF-8"),
    ],
)
def test_an_edit_that_cannot_be_made(lab, old, new, word):
    lab.write("a", b"aaa\xe9!")
    result = lab.use("edit_file", path="a", old_text=old, new_text=new)
    assert result.failed and word in result.text and lab.read("a") == b"aaa\xe9!"


def test_a_full_disk_leaves_the_old_content(lab, monkeypatch):
    def half_written(path, data):
        with open(path, "wb") as file:
            file.write(data[:1])
        raise OSError(28, "No space left on device")

    lab.write("d/a", "old")
    calls = [write("d/a", "new"), call("edit_file", path="d/a", old_text="old", new_text="new")]
    with lab.imported(read("d/a"), calls, "Done.") as (lesson, requests):
        monkeypatch.setattr(Path, "write_bytes", half_written)
        lesson.ask()
    assert requests[2].errors == [True, True] and requests[2].news.count("No space") == 2
    assert lab.read("d/a") == b"old" and os.listdir(lab.workspace / "d") == ["a"]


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


@posix
def test_no_file_tool_leaves_the_workspace(lab):
    outside = lab.write("../project-two/a", "private")
    (lab.workspace / "file").symlink_to(outside)
    (lab.workspace / "folder").symlink_to(outside.parent)
    (lab.workspace / "dangling").symlink_to(outside.with_name("new"))
    calls = []
    for path in ("../project-two/a", str(outside), "file", "folder/a", "dangling"):
        calls += [read(path), write(path), call("grep", pattern=".", path=path)]
        calls += [
            call("edit_file", path=path, old_text="p", new_text=""),
            call("glob", pattern=path),
        ]
    run = lab.turn(calls, [call("grep", pattern="priv"), call("glob", pattern="**")], "Done.")
    assert all("outside the workspace" in result for result in run.requests[1].results)
    assert all("as a link: dangling, file, folder" in each for each in run.requests[2].results)
    assert "private" not in run.requests[2].news
    assert outside.read_text() == "private" and os.listdir(outside.parent) == ["a"]


def test_glob_takes_brackets_in_a_name_as_they_are(lab):
    lab.write("app/[id]/page.tsx", "")
    assert lab.use("glob", pattern="app/[id]/*").text == "app/[id]/page.tsx"


def test_bad_arguments_say_what_to_mend(lab):
    lab.write("a", "one\n")
    cases = [
        (call("write_file", path="a"), "content is missing"),
        (call("write_file", path="a", content=None), "content must be of type string"),
        (call("read_file", path="a", offset="one"), "offset must be of type integer"),
        (call("read_file", path="a", limit=True), "limit must be of type integer"),
        (call("read_file", path="a", lines=1), "lines is unknown"),
        (call("read_file", path="a", offset=-2), "start at 1"),
        (call("read_file", path="a", limit=0), "start at 1"),
        (call("read_file", path="a", offset=1.5), "offset must be of type integer"),
        (call("read_file", path="a", offset=2), "has 1 lines"),
        (call("read_file", path="a\0"), "null"),
        (call("grep", pattern="("), "regular expression"),
    ]
    after = lab.turn([bad for bad, _ in cases], "Done.").requests[1]
    assert all(after.errors) and lab.read("a") == b"one\n"
    for (_, word), result in zip(cases, after.results, strict=True):
        assert word in result


def test_property_an_edit_changes_no_byte_outside_the_match(lab):
    rng, ends = random.Random(lab.number), ["\n", "\r\n", "\r"]
    forms = [(b"", "utf-8"), (b"\xef\xbb\xbf", "utf-8"), (b"", "latin-1"), (b"", "shift_jis")]
    forms += [(b"\xff\xfe", "utf-16-le"), (b"\xfe\xff", "utf-16-be")]

    def filler(encoding):
        text = "".join(rng.choices([*"ab \téÃ©中😀\x85\x81\f\u2028", *ends], k=rng.randrange(20)))
        stray = rng.choice([b"", b"\xe9", b"\x81", b"\xe4\xb8"]) if encoding == "utf-8" else b""
        return text.encode(encoding, "ignore") + stray + " ".encode(encoding)

    with lab.imported() as (lesson, _):
        for _ in range(200):
            (mark, encoding), end = rng.choice(forms), rng.choice(ends)
            before, after = mark + filler(encoding), filler(encoding)
            lab.write("a", before + f"<OLD{end}TEXT>".encode(encoding) + after)
            lesson.edit_file("a", f"<OLD{rng.choice(ends)}TEXT>", "x\ny\r\nz")
            assert lab.read("a") == before + f"x{end}y{end}z".encode(encoding) + after
