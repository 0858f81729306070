"""docs/mine.py: conversations, failed turns, the keyboard, and what the user tells a child."""

import datetime
import os
import select
from types import SimpleNamespace

import pytest

from classroom.exchange import Failure, Reply, call, script
from classroom.rules import plain_text
from tests.helpers.replies import over_budget, raw_reply
from tests.helpers.support import bash, ctrl_c, posix, read, touch, write
from tests.helpers.terminal import CTRL_C, session

TASK = call("task", prompt="Look.")
NO = "no, I need that table"


def test_the_system_prompt_names_the_folder_and_the_date(mine):
    before = datetime.date.today()
    run = mine.run("Done.", args=["Say", "done."])
    assert run.status == 0 and run.stdout == "Done.\n" and run.requests[0].news == "Say done."
    system = run.requests[0].system
    assert str(mine.workspace) in system
    assert str(before) in system or str(datetime.date.today()) in system


@pytest.mark.parametrize("ending", ["", "q\nNever sent.\n"])
def test_a_conversation_remembers_and_leaves_quietly(mine, ending):
    run = mine.talk(f"One.\n  \nTwo.\n{ending}", "First.", "Second.")
    assert run.status == 0 and not run.stderr
    assert len(run.requests) == 2 and "First." in run.requests[1].history


FAILURES = {
    "denied": Failure(401),
    "cut off": Reply([touch("half")], "max_tokens"),
    "only thinking": Reply([]),
    "no content": raw_reply(None),
    "blank": " \n",
    "a web page": Failure(200, "<html>", raw_type="text/html"),
    "ctrl-c": ctrl_c,
}


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_failed_turn_gives_status_1_and_keeps_its_prompt_and_its_work(mine, failure):
    assert mine.run(failure).status == 1
    mine.write("a.txt", "quince")
    run = mine.talk("One.\nTwo.\nThree.\n", read("a.txt"), failure, failure, "Third.")
    assert "The turn stopped" in run.stderr and "Third." in run.stdout and not mine.has("half")
    assert all(text in run.requests[-1].history for text in ("One.", "quince", "Two."))


def test_a_refused_prompt_leaves_the_history(mine):
    run = mine.talk("One.\nTwo.\n", Reply([], "refusal"), "Second.")
    assert "was not kept" in run.stderr and "One." not in run.requests[-1].history


REDACTED = {"type": "redacted_thinking", "data": "abc"}
ORDINARY = {
    "a blank text": ["\n", read("a.txt")],
    "thinking after a call": [read("a.txt"), REDACTED],
    "no usage": raw_reply([read("a.txt") | {"id": "a"}], usage=None),
}


@pytest.mark.parametrize("reply", ORDINARY.values(), ids=ORDINARY)
def test_an_unusual_reply_is_an_ordinary_one(mine, reply):
    mine.write("a.txt", "quince")
    run = mine.talk("One.\nTwo.\n", reply, ["First.", REDACTED], "Second.")
    assert run.requests[1].results == ["quince"] and not run.stderr
    assert "First." in run.stdout and "First." in run.requests[-1].history


def test_bytes_that_are_not_text_do_not_end_the_conversation(mine):
    run = mine.talk(b"caf\xe9\nTwo.\n", "Odd \ud800.", "Second.")
    assert "Odd ?." in run.stdout and "Second." in run.stdout and not run.stderr


def test_a_later_turn_is_not_sent_back_over_an_earlier_file(mine):
    run = mine.talk("One.\ny\nTwo.\n", write("a.py", "def ("), *["Done."] * 4, "Second.")
    assert run.requests[-1].news == "Two." and "Second." in run.stdout
    assert run.stdout.count("[Not fixed] a.py") == 1


def test_a_reason_is_the_users_own_message_and_a_bare_no_is_none(mine):
    run = mine.run([touch("a"), read("a")], touch("b"), "Done.", stdin=f"{NO}\nn\n")
    with_reason, bare = run.requests[1:]
    assert NO in plain_text(with_reason.new_blocks) and NO not in str(with_reason.results)
    assert bare.errors == [True] and not plain_text(bare.new_blocks)


CHILD_ENDINGS = {
    "answers": [touch("a"), "All fine."],
    "fails": [touch("a"), Failure(401)],
    "compacts": [over_budget(touch("a")), "A summary.", "All fine."],
    "reaches its limit": [*[read("a")] * 29, touch("a")],
}


@pytest.mark.parametrize("child", CHILD_ENDINGS.values(), ids=CHILD_ENDINGS)
def test_the_parent_gets_what_the_user_told_its_child(mine, child):
    run = mine.run(TASK, *child, touch("b"), "Done.", stdin=f"{NO}\nn\n")
    parent = run.requests[-2]
    assert "task" in parent.tools and plain_text(parent.new_blocks).count(NO) == 1
    assert "Look." not in parent.news and run.stdout.count("[Subagent done]") == 1
    assert run.stdout.index("bash for the subagent?") < run.stdout.index("bash for the agent?")


@posix
@pytest.mark.parametrize("in_a_child", [[], [TASK]])
def test_ctrl_c_on_a_terminal_ends_only_the_turn(mine, in_a_child):
    with session(mine, *in_a_child, touch("a"), touch("asked"), touch("b"), "Here.") as running:
        terminal, requests = running
        terminal.type("One.\n", after="you> ")
        terminal.type(f"{NO}\n", after="[y/N]")
        terminal.type(CTRL_C, after="[y/N]")
        terminal.type(CTRL_C, after="you> ")
        terminal.type("Two.\n", after="type q")
        terminal.type("n\n", after="for the agent? [y/N]")
        terminal.expect("Here.")
    assert "One." in requests[-1].history and NO in requests[-1].history
    assert "may have run" in requests[-2].results[0] and not mine.has("asked")


def test_ctrl_c_keeps_the_results_of_the_calls_that_had_finished(mine):
    last = mine.talk("One.\nTwo.\n", [TASK, TASK], "Found it.", ctrl_c, "Second.").requests[-1]
    assert last.results[0] == "Found it." and "may have run" in last.results[1]


@posix
def test_a_reason_from_a_stopped_turn_comes_before_the_next_prompt(mine):
    with session(mine, [touch("a"), touch("b")], "Here.") as (terminal, requests):
        terminal.type("One.\n", after="you> ")
        terminal.type(f"{NO}\n", after="[y/N]")
        terminal.type(CTRL_C, after="[y/N]")
        terminal.type("Forget that.\n", after="you> ")
        terminal.expect("Here.")
    assert requests[-1].news.endswith(f"{NO}\nForget that.")


@posix
@pytest.mark.parametrize("ending", ["\n", ""])
def test_a_paste_is_one_prompt_and_answers_no_question(mine, ending):
    paste = "It fails:\n\tFile a.py\n\ny\nKeyError"
    with session(mine, touch("a"), "Here.") as (terminal, requests):
        terminal.type(paste + ending, after="you> ")
        if not ending:
            terminal.type("\n", after="KeyError")
        terminal.type("n\n", after="[y/N]")
        terminal.expect("Here.")
    assert requests[0].news == paste and not mine.has("a")


@posix
def test_a_key_that_comes_before_the_question_does_not_answer_it(mine):
    def while_the_user_types(request):
        os.write(terminal.keyboard, b"y\n")
        select.select([terminal.device], [], [], 30)  # until the line waits for the agent
        return touch("a")

    with session(mine, while_the_user_types, "Here.") as (terminal, requests):
        terminal.type("Go.\n", after="you> ")
        terminal.type("n\n", after="[y/N]")
        terminal.expect("Here.")
    assert not mine.has("a")


@posix
def test_an_arrow_key_edits_the_line(mine):
    pytest.importorskip("readline")
    with session(mine, "Here.") as (terminal, requests):
        terminal.type("Go\x1b[Dr\n", after="you> ")
        terminal.expect("Here.")
    assert requests[0].news == "Gro"


@posix
def test_a_command_cannot_wait_for_the_keyboard(mine):
    with session(mine, bash("cat"), "Ended.") as (terminal, requests):
        terminal.type("Go.\n", after="you> ")
        terminal.type("y\n", after="[y/N]")
        terminal.expect("Ended.")
    assert "[exit code 0]" in requests[1].results[0]


def test_on_an_imitation_of_windows_a_paste_is_one_prompt_and_early_keys_are_dropped(mine):
    keys = []

    def read_line(prompt=""):
        if not keys:
            return "typed later"
        line, _, rest = "".join(keys).partition("\n")
        keys[:] = rest
        return line

    with mine.serve(script()):
        agent = mine.load()
    agent.sys = SimpleNamespace(platform="win32", stdin=SimpleNamespace(isatty=lambda: True))
    agent.msvcrt = SimpleNamespace(kbhit=lambda: len(keys), getwch=lambda: keys.pop(0))
    agent.input = read_line
    keys[:] = "one\ntwo\n"
    assert agent.read_prompt() == "one\ntwo"
    keys[:] = "y\n"
    assert agent.ask_user("Allow?") == "typed later"
