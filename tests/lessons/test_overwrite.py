"""write_file replaces a file only if all of its text has reached the agent."""

import pytest

from classroom.exchange import Reply, call
from classroom.scratch import MADE_UP_KEY
from tests.helpers.models import TASK, compacted
from tests.helpers.support import edit, read, write

pytestmark = pytest.mark.lessons(2)
LOST = write("a.txt", "lost")


def test_a_file_that_was_never_read_is_not_overwritten(lab):
    lab.write("a.txt", "mine")
    lab.write("empty", "")
    after = lab.turn([LOST, write("empty")], "Done.").requests[1]
    assert after.errors == [True, False] and "Read it first" in after.results[0]
    assert lab.read("a.txt") == b"mine"


def after_an_edit(lab, reply, text="one\nmine\n"):
    return lambda request: lab.write("a.txt", text) and reply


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


def test_a_program_may_overwrite_a_file_unless_it_changed_since_the_read(lab):
    lab.write("a.txt", "one")
    with lab.imported() as (lesson, _):
        lesson.write_file("a.txt", "two")
        lesson.read_file("a.txt")
        lesson.write_file("a.txt", "three")
        lab.write("a.txt", "mine")
        with pytest.raises(lesson.ToolError, match="has changed"):
            lesson.write_file("a.txt", "lost")


def after_the_user_writes(lab, text, reply):
    return lambda request: lab.write("todo.md", text) and reply


def test_a_file_that_changed_is_not_overwritten_until_it_is_read_again(lab):
    lab.write("todo.md", "one\n")
    stale = after_the_user_writes(lab, "one\nmine\n", write("./todo.md", "lost"))
    steps = [read("todo.md"), stale, read("todo.md"), *[write("todo.md", t) for t in "ab"]]
    run = lab.turn(*steps, "Done.")
    assert [each.errors for each in run.requests[1:]] == [[False], [True], *[[False]] * 3]
    assert "Read it again" in run.requests[2].news and "mine" in run.requests[3].news
    assert lab.read("todo.md") == b"b"


def test_neither_an_edit_nor_a_failed_read_counts_as_seeing_the_change(lab):
    calls = [edit("todo.md", "one", "1"), call("read_file", path="todo.md", offset=9)]
    calls += [call("grep", pattern="1"), write("todo.md", "lost")]
    run = lab.turn(write("todo.md", "one"), after_the_user_writes(lab, "one 2", calls), "Done.")
    assert run.requests[2].errors == [False, True, False, True] and lab.read("todo.md") == b"1 2"


@pytest.mark.parametrize(
    "steps",
    [
        [call("read_file", path="todo.md", limit=1), write("todo.md", "lost")],
        [call("read_file", path="todo.md", offset=3), write("todo.md", "lost")],
        [[read("todo.md"), write("todo.md", "lost")]],
        [read("todo.md"), Reply([], "refusal"), write("todo.md", "lost")],
    ],
    ids=["its start", "its end", "in the same reply", "in a refused turn"],
)
def test_a_read_that_did_not_show_the_change_does_not_count(lab, steps):
    lab.write("todo.md", "one\ntwo\n")
    first = after_the_user_writes(lab, "one\nmine\ntwo\n", steps[0])
    run = lab.talk("Go.\n" * 3, read("todo.md"), "Read.", first, *steps[1:], "Done.", "Done.")
    assert any("Read it again" in each.news for each in run.requests)
    assert lab.read("todo.md") == b"one\nmine\ntwo\n"


@pytest.mark.lessons(6)
def test_what_a_child_read_does_not_count_for_its_parent(lab):
    lab.write("todo.md", "one")
    child = [after_the_user_writes(lab, "two", call("task", prompt="Read.")), read("todo.md"), "Ok"]
    run = lab.turn(read("todo.md"), *child, write("todo.md", "lost"), "Done.")
    assert run.requests[-1].errors == [True] and lab.read("todo.md") == b"two"


@pytest.mark.lessons(3)
@pytest.mark.parametrize("exists", [True, False])
def test_a_change_made_while_the_question_waits_is_kept(lab, monkeypatch, exists):
    if exists:
        lab.write("todo.md", "one")
    monkeypatch.setattr("builtins.input", lambda: lab.write("todo.md", "mine") and "y")
    run = lab.run(read("todo.md"), write("todo.md", "lost"), "Done.")
    assert run.requests[2].errors == [True] and lab.read("todo.md") == b"mine"


NEVER_WHOLE = {
    "a byte that is not valid UTF-8": "é\n".encode() + b"caf\xe9\n",
    "a key": f"key = {MADE_UP_KEY}\n".encode(),
    "encoded data": b"Ab1+" * 300 + b"\n",
    "a very long line": b"x " * 20_000 + b"\n",
}


@pytest.mark.parametrize("cause", NEVER_WHOLE)
def test_a_refusal_that_no_read_can_lift_gives_its_cause_and_a_way_on(lab, cause):
    lab.write("a.txt", b"old\n" + NEVER_WHOLE[cause])
    run = lab.turn(read("a.txt"), LOST, edit("a.txt", "old", "new"), "Done.")
    [refusal] = run.requests[2].results
    assert cause in refusal and "use edit_file" in refusal and "Read it" not in refusal
    assert lab.read("a.txt") == b"new\n" + NEVER_WHOLE[cause]


def test_the_model_is_not_told_to_read_a_binary_file_first(lab):
    lab.write("a.txt", b"\x89PNG\0")
    result = lab.use("write_file", path="a.txt", content="lost")
    assert result.failed and "binary" in result.text and "command" in result.text
    assert "Read it" not in result.text and lab.read("a.txt") == b"\x89PNG\0"


def test_a_file_is_overwritten_once_its_stray_byte_is_gone(lab):
    lab.write("a.txt", "é\n".encode() + b"caf\xe9\n")
    mended = after_an_edit(lab, read("a.txt"), "é\ncafé\n")
    lab.turn(read("a.txt"), LOST, mended, write("a.txt", "new"), "Done.")
    assert lab.read("a.txt") == b"new"
