"""A write removes no text that its agent was not sent, and a file keeps how it was stored."""

import base64
import io
import json
import random

import pytest

from classroom.exchange import call
from classroom.scratch import MADE_UP_KEY
from tests.helpers.models import compacted
from tests.helpers.support import edit, posix, read, write

pytestmark = pytest.mark.lessons(2)
TASK = call("task", prompt="Job.")
LOST = write("a.txt", "lost")


def after_an_edit(lab, reply, text="one\nmine\n"):
    return lambda request: lab.write("a.txt", text) and reply


def test_a_file_that_was_never_read_is_not_overwritten(lab):
    lab.write("a.txt", "mine")
    lab.write("empty", "")
    after = lab.turn([LOST, write("empty")], "Done.").requests[1]
    assert after.errors == [True, False] and "Read it first" in after.results[0]
    assert lab.read("a.txt") == b"mine"


@pytest.mark.lessons(6)
def test_a_task_in_the_reply_does_not_make_a_read_beside_a_write_count(lab):
    lab.write("a.txt", "one\n")
    together = after_an_edit(lab, [TASK, read("a.txt"), LOST])
    run = lab.turn(read("a.txt"), together, "Ok.", "Done.")
    assert run.requests[-1].errors == [False, False, True] and lab.read("a.txt") == b"one\nmine\n"


@pytest.mark.lessons(6)
def test_a_child_cannot_overwrite_a_file_that_the_user_has_changed(lab):
    lab.write("a.txt", "one\n")
    run = lab.turn(read("a.txt"), after_an_edit(lab, TASK), LOST, "Ok.", "Done.")
    assert run.requests[3].errors == [True] and lab.read("a.txt") == b"one\nmine\n"


def test_what_one_agent_read_does_not_count_for_another(lab):
    lab.write("a.txt", "mine")
    with lab.imported(read("a.txt"), "Read.", LOST, "Done.") as (lesson, requests):
        for _ in range(2):
            agent = lesson.Agent("System.", lesson.TOOLS)
            agent.mode = "auto"
            lesson.agent_loop([lesson.user_message("Go.")], agent)
    assert requests[3].errors == [True] and lab.read("a.txt") == b"mine"


@pytest.mark.lessons(5)
@pytest.mark.parametrize("others, cut", [(2, True), (0, False)])
def test_a_read_counts_only_if_the_compaction_left_it_whole(lab, others, cut):
    half = "a line of some forty characters, or so\n" * 220
    for name in ("a.txt", "f0", "f1"):
        lab.write(name, half * 2)
    reread = [read("a.txt"), *(read(f"f{n}") for n in range(others))]
    steps = [read("a.txt"), read("f0"), read("f1")][: 3 - others]
    steps.append(after_an_edit(lab, reread, f"{half}mine\n{half}"))
    lab.settings["CONTEXT_BUDGET"] = "28000" if cut else "26000"
    run = lab.turn(*steps, "The gist.", write("a.txt", "new"), "Done.")
    assert ("mine" not in compacted(run)[0].news) == cut
    assert run.requests[-1].errors == [cut] and (b"mine" in lab.read("a.txt")) == cut


@pytest.mark.parametrize("beside", [write("b.txt"), edit("a.txt", "one", "1")])
def test_a_read_beside_another_change_counts_in_the_next_reply(lab, beside):
    lab.write("a.txt", "one\n")
    reread = after_an_edit(lab, [read("a.txt"), beside])
    lab.turn(read("a.txt"), reread, write("a.txt", "new"), "Done.")
    assert lab.read("a.txt") == b"new"


def test_a_long_file_can_be_overwritten_once_every_page_was_sent(lab):
    lab.write("a.txt", "".join(f"{n}\n" for n in range(30)))
    pages = [call("read_file", path="a.txt", offset=n, limit=10) for n in (1, 21, 11)]
    run = lab.turn(*pages[:2], LOST, pages[2], write("a.txt", "new"), "Done.")
    assert "from line 11" in run.requests[3].news and lab.read("a.txt") == b"new"


def test_an_edit_between_two_pages_does_not_hide_the_lines_that_it_moved(lab):
    lab.write("a.txt", "a\nb\nc\nmine\n")
    first, second = (call("read_file", path="a.txt", offset=n, limit=2) for n in (1, 3))
    lab.turn(first, edit("a.txt", "a", "a\nx"), second, LOST, "Done.")
    assert b"mine" in lab.read("a.txt")


@pytest.mark.parametrize("text", ["x " * 20_000, f"key = {MADE_UP_KEY}"], ids=["cut", "masked"])
def test_a_line_that_was_not_sent_as_it_is_cannot_be_overwritten(lab, text):
    lab.write("a.txt", text)
    run = lab.turn(read("a.txt"), LOST, "Done.")
    assert "use edit_file" in run.requests[2].news and lab.read("a.txt") == text.encode()


def test_a_notebook_is_read_without_its_plots_and_keeps_them(lab):
    plot = base64.b64encode(random.Random(1).randbytes(15_000)).decode()
    cells = [{"source": f"plot({n})", "image/png": plot} for n in range(4)]
    lab.write("a.txt", json.dumps(cells, indent=1))
    run = lab.turn(read("a.txt"), [LOST, edit("a.txt", "plot(3)", "draw(3)")], "Done.")
    page = run.requests[1].news
    assert page.count("20,000 characters of encoded data") == 4 and len(page) < 1000
    assert run.requests[2].errors == [True, False] and lab.read("a.txt").count(plot.encode()) == 4


def test_a_program_may_overwrite_a_file_unless_it_changed_since_the_read(lab):
    lab.write("a.txt", "one")
    with lab.imported() as (lesson, _):
        lesson.write_file("a.txt", "two")
        lesson.read_file("a.txt")
        lesson.write_file("a.txt", "three")
        lab.write("a.txt", "mine")
        with pytest.raises(lesson.ToolError, match="has changed"):
            lesson.write_file("a.txt", "lost")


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


@posix
@pytest.mark.lessons(1)
def test_a_command_that_does_not_fit_in_the_temporary_folder_is_not_run(lab, monkeypatch):
    class NearlyFull(io.FileIO):
        def write(self, data):
            return super().write(data[:4096])

    names = (lab.workspace.parent / f"temporary{n}" for n in range(9))
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: NearlyFull(next(names), "w+"))
    result = lab.use("bash", command=f"cat > half <<END\n{'text ' * 2000}\nEND")
    assert result.failed and "nothing was run" in result.text and not lab.has("half")


@pytest.mark.lessons(3)
def test_the_user_is_not_asked_about_a_change_that_must_fail(lab):
    lab.write("a.txt", "x = 1\ny = 2\nx = 1\n")
    lab.write("folder/a", "")
    calls = [edit("a.txt", "absent", ""), edit("a.txt", "x = 1", ""), edit("gone", "a", "b")]
    run = lab.run([*calls, LOST, write("folder")], "Done.", stdin="y\n" * 5)
    assert run.requests[1].errors == [True] * 5 and "[y/N]" not in run.stderr
    assert "at lines 1, 3." in run.requests[1].results[1]
