"""write_file and edit_file: a file keeps how it was stored, and a failure loses nothing."""

import os
import random
from pathlib import Path

import pytest

from classroom.exchange import call
from tests.helpers.support import bash, edit, posix, read, write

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


@pytest.mark.parametrize(
    "stored",
    [
        "é = 1\r\nb = {}\r\n".encode(),
        "\ufeffé = 1\nb = {}\n".encode(),
        "é = 1\r\nb = {}\r\n".encode("utf-16"),
        "é = 1\r\nb = {}\r\n".encode("cp1252"),
    ],
    ids=["CRLF", "a byte-order mark", "UTF-16", "Windows-1252"],
)
def test_a_file_that_is_written_back_keeps_how_it_was_stored(lab, stored):
    lab.write("a", stored)
    lab.turn(read("a"), write("a", "é = 1\nb = ()\n"), "Done.")
    assert lab.read("a") == stored.replace(b"{", b"(").replace(b"}", b")")


def test_each_line_of_a_file_with_mixed_line_ends_keeps_its_own(lab):
    lab.write("a", "x\r\nx\ny\r\nz\r\n")
    lab.turn(read("a"), write("a", "x\nx\nnew\nz\n"), "Done.")
    assert lab.read("a") == b"x\r\nx\nnew\r\nz\r\n"


@pytest.mark.parametrize(
    "text, encoding", [("中文", "gbk"), ("„groß“", "cp1252"), ("привет", "cp1251")]
)
def test_no_write_mixes_two_encodings(lab, text, encoding):
    lab.write("a", f"{text}\nword\n".encode(encoding))
    changes = [edit("a", "word", "Größe"), write("a", "Größe"), edit("a", "word", "size")]
    run = lab.turn(read("a"), changes, "Done.")
    assert "not valid UTF-8" in run.requests[1].news
    assert run.requests[2].errors == [True, True, False]
    assert "not valid UTF-8" in run.requests[2].results[0]
    assert lab.read("a") == f"{text}\nsize\n".encode(encoding)


@pytest.mark.parametrize(
    "stored, content, kept",
    [
        (b"one\r\ntwo\r\n", "one\ntwo\n", "its line ends (CRLF)"),
        (b"one\ntwo\n", "one\r\ntwo\r\n", "its line ends (LF)"),
        (b"one\ntwo\r\n", "one\ntwo\n", "its line ends (CRLF and LF)"),
        ("\ufeffone\n".encode(), "one\n", "its byte-order mark"),
        ("\ufeffone\n".encode("utf-16-le"), "one\n", "its encoding (utf-16-le)"),
        ("café\n".encode("cp1252"), "café\n", "its encoding (not UTF-8)"),
    ],
    ids=["CRLF", "LF", "mixed", "a mark", "UTF-16", "Windows-1252"],
)
def test_a_write_says_what_it_kept_and_how_to_change_that(lab, stored, content, kept):
    lab.write("a", stored)
    [result] = lab.turn(read("a"), write("a", content), "Done.").requests[2].results
    assert kept in result and "convert the file with a command" in result
    assert lab.read("a") == stored


@pytest.mark.parametrize("old_text", ["one\r\ntwo", "one\ntwo"])
def test_an_edit_says_that_it_kept_the_line_ends(lab, old_text):
    lab.write("a", "one\r\ntwo\r\n")
    result = lab.use("edit_file", path="a", old_text=old_text, new_text="one\ntwo")
    assert "its line ends (CRLF)" in result.text and lab.read("a") == b"one\r\ntwo\r\n"


def test_an_edit_that_quotes_half_of_a_line_end_joins_no_lines(lab):
    lab.write("a", "one\r\ntwo\r\n")
    result = lab.use("edit_file", path="a", old_text="one\r", new_text="one")
    assert result.failed and "command" in result.text and lab.read("a") == b"one\r\ntwo\r\n"


def test_text_that_is_stored_as_it_was_given_gets_no_note(lab):
    lab.write("a", "one\r\n")
    lab.write("b", "\ufeffone\r\n".encode("utf-16-le"))
    calls = [write("a", "é\r\n"), write("new", "\ufeffa\r\nb\n\0"), edit("b", "one", "two")]
    results = lab.turn(read("a"), calls, "Done.").requests[2].results
    assert results == ["Wrote a.", "Wrote new.", "Edited b."]


@posix
def test_a_script_that_was_converted_with_a_command_stays_converted(lab):
    lab.write("run.sh", "echo one\r\n")
    convert = bash("tr -d '\\r' < run.sh > new && mv new run.sh")
    run = lab.turn(convert, read("run.sh"), write("run.sh", "echo two\n"), "Done.")
    assert run.requests[3].results == ["Wrote run.sh."] and lab.read("run.sh") == b"echo two\n"
