"""docs/mine.py at work: conversations, failed turns, files and a full window."""

import sys

import pytest

from classroom.course import ROOT
from classroom.exchange import Failure, Reply, call
from tests import benchmark
from tests.helpers.support import LessonLab, bash, ctrl_c, posix, python, read, touch, write
from tests.helpers.terminal import CTRL_C, session

MINE = ROOT / "docs/mine.py"
TASK = call("task", prompt="Look.")
YES = "y\n" * 9
TOO_LONG = Failure(400, "prompt is too long")


@pytest.fixture
def mine(tmp_path):
    return LessonLab(1, MINE, tmp_path)  # as lesson 1, it is given no --mode


def test_the_system_prompt_names_the_folder_and_the_platform(mine):
    run = mine.run("Done.", args=["Say", "done."])
    assert run.status == 0 and run.stdout == "Done.\n" and run.requests[0].news == "Say done."
    assert str(mine.workspace) in run.requests[0].system and sys.platform in run.requests[0].system


@pytest.mark.parametrize("ending", ["", "q\nNever sent.\n"])
def test_a_conversation_remembers_and_leaves_quietly(mine, ending):
    run = mine.talk(f"One.\n  \nTwo.\n{ending}", "First.", "Second.")
    assert run.status == 0 and not run.stderr
    assert len(run.requests) == 2 and "First." in run.requests[1].history


FAILURES = {
    "denied": Failure(401),
    "cut off": Reply([touch("half")], "max_tokens"),
    "only thinking": Reply([]),
    "no content": Reply([], thinking=None),
    "blank": " \n",
    "a web page": Failure(200, "<html>", raw_type="text/html"),
    "ctrl-c": ctrl_c,
}


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_failed_turn_gives_status_1_and_the_next_turn_keeps_its_work(mine, failure):
    assert mine.run(failure).status == 1
    mine.write("a.txt", "quince")
    run = mine.talk("One.\nTwo.\n", read("a.txt"), failure, "Second.")
    assert "The turn stopped" in run.stderr and "Second." in run.stdout
    assert "quince" in run.requests[-1].history and not mine.has("half")


def test_a_blank_text_beside_a_call_is_not_sent_back(mine):
    assert mine.run(["\n", read("a.txt")], "Done.").status == 0


def test_a_prompt_that_cannot_be_sent_does_not_block_the_next(mine):
    mine.window = 2000
    run = mine.talk(f"One.\n{'x' * 20_000}\nThree.\n", "First.", "A summary.", "Third.")
    assert "was not kept" in run.stderr and "First." in run.requests[-1].history
    assert run.requests[-1].news == "Three."


@posix
@pytest.mark.parametrize("in_a_child", [[], [TASK]])
def test_ctrl_c_on_a_terminal_ends_only_the_turn(mine, in_a_child):
    slow = bash("echo star''ted > /dev/tty; sleep 100")
    with session(mine, *in_a_child, slow, touch("asked"), "Here.") as (terminal, requests):
        terminal.type("One.\n", after="you> ")
        terminal.type("y\n", after="[y/N]")
        terminal.type(CTRL_C, after="started")
        terminal.type("Two.\n", after="you> ")
        terminal.type(CTRL_C, after="[y/N]")
        terminal.type("Three.\n", after="you> ")
        terminal.expect("Here.")
    assert "One." in requests[-1].history and "> asked" in requests[-1].news
    assert not mine.has("asked")


@posix
def test_a_command_cannot_wait_for_the_keyboard(mine):
    with session(mine, bash("cat"), "Ended.") as (terminal, requests):
        terminal.type("Go.\n", after="you> ")
        terminal.type("y\n", after="[y/N]")
        terminal.expect("Ended.")
    assert requests[1].results == ["[exit code 0]"]


def test_a_write_makes_folders_and_keeps_line_endings(mine):
    mine.write("dos.txt", "a\r\nb\r\n")
    writes = [write("dos.txt", "a\nc\n"), write("new/deep/unix.txt", "a\n")]
    mine.run(read("dos.txt"), writes, write("dos.txt", "a\nd\n"), "Done.", stdin=YES)
    assert mine.read("dos.txt") == b"a\r\nd\r\n" and mine.read("new/deep/unix.txt") == b"a\n"


def over_budget(*blocks):
    """Only the sum of the three counts is past the budget."""
    names = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
    return Reply(list(blocks), usage=dict.fromkeys(names, 50_000))


OVERWRITE = write("a.txt", "new")
UNSEEN = {
    "never read": ("old", [OVERWRITE]),
    "read in the same reply": ("old", [[read("a.txt"), OVERWRITE]]),
    "read by a child": ("old", [TASK, read("a.txt"), "Seen.", OVERWRITE]),
    "read and cut": ("old\n" * 6000, [read("a.txt"), OVERWRITE]),
    "read before a summary": ("old", [over_budget(read("a.txt")), "A summary.", OVERWRITE]),
}


@pytest.mark.parametrize("text, replies", UNSEEN.values(), ids=UNSEEN)
def test_a_write_loses_no_text_that_is_not_in_the_history(mine, text, replies):
    mine.write("a.txt", text)
    run = mine.run(*replies, "Done.", stdin=YES)
    assert mine.read("a.txt") == text.encode() and "Read it" in run.requests[-1].results[-1]


@pytest.mark.parametrize("name", [".env", "app/.ENV", ".env.local"])
def test_files_of_secrets_are_refused_but_their_example_is_not(mine, name):
    mine.write(name, "hidden")
    mine.write(".env.example", "shown")
    last = mine.run([read(name), read(".env.example")], "Done.").requests[-1]
    assert last.errors == [True, False] and "hidden" not in last.history


def test_a_later_turn_is_not_sent_back_over_an_earlier_file(mine):
    run = mine.talk("One.\ny\nTwo.\n", write("a.py", "def ("), *["Done."] * 4, "Second.")
    assert run.requests[-1].news == "Two." and "Second." in run.stdout


def test_the_prompt_at_hand_outlives_a_compaction(mine):
    run = mine.talk("One.\nTwo.\n", "First.", over_budget(read("a")), "A summary.", "Second.")
    assert run.requests[-1].news == "Two.\nYour work so far:\nA summary."


def test_an_overflow_keeps_the_newest_results_and_says_what_it_cut(mine):
    mine.window = 4000
    loud = bash(python("print('BEGIN'.lower(), 'x' * 19000, 'END'.lower())"))
    run = mine.run(read("a"), loud, "A summary.", "Done.", stdin=YES)
    news = run.requests[-1].news
    assert [word for word in ("Go.", "A summary.", "begin", "end\\n") if word not in news] == []
    assert "characters were cut" in news and "Too long" in run.stdout and run.status == 0


def test_a_summary_request_that_overflows_is_made_smaller(mine):
    overflows = [TOO_LONG] * 4
    run = mine.run(read("a"), over_budget(read("last.txt")), *overflows, "A summary.", "Done.")
    assert run.status == 0 and "last.txt" in run.requests[-1].news


def test_a_failure_while_making_room_loses_nothing(mine):
    mine.write("a.txt", "quince")
    run = mine.talk("One.\nTwo.\n", read("a.txt"), TOO_LONG, "A summary.", Failure(401), "Second.")
    assert run.requests[-1].results == ["quince"]


def test_another_400_is_reported_and_not_compacted(mine):
    run = mine.run(read("a"), Failure(400, "Your credit balance is too low"), "Never sent.")
    assert run.status == 1 and "credit balance" in run.stderr and len(run.requests) == 2


@pytest.mark.exhaustive
def test_the_cache_cuts_the_bill_to_a_fifth_of_lesson_4s():
    files = benchmark.sources(40, 4000)
    ours = benchmark.billed(benchmark.reading_session(6, files, agent=MINE))
    assert ours <= 0.2 * benchmark.billed(benchmark.reading_session(4, files))
