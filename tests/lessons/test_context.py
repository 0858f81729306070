"""The cache, and the summary."""

import pytest

from classroom.checks import read, write
from classroom.standin.messages import Failure, Reply
from classroom.standin.usage import input_size
from tests.lessons.support import (
    OVERLOADED,
    asks_for_summary,
    converse,
    costing,
    cut_off,
    filling,
    names_in,
    touch,
)

pytestmark = pytest.mark.lessons(5)

LOOK = read("a.txt")


@pytest.fixture
def lab(lab):
    lab.write("a.txt", "the finding")
    return lab


def test_each_request_reads_the_whole_of_the_last_from_the_cache(lab):
    run = converse(lab, ["One?", "Two?"], LOOK, "First.", filling(LOOK), "The summary.", "Second.")
    usages = [request.usage for request in run.requests[:4]]
    cached = [usage["cache_read_input_tokens"] for usage in usages[1:]]
    assert cached == [input_size(usage) for usage in usages[:3]]


def test_the_cache_can_be_turned_off(lab):
    lab.settings["PROMPT_CACHE"] = "OFF"
    [request] = lab.run("Hello.").requests
    assert "cache_control" not in request.body


def test_cached_tokens_count_towards_the_budget_and_the_results_get_room(lab):
    lab.settings["CONTEXT_BUDGET"] = "1000"
    below = costing(LOOK, input=780, cache_creation_input=None, cache_read_input=None)
    above = costing(LOOK, input=270, cache_creation_input=270, cache_read_input=270)
    run = lab.run(below, above, "The summary.", "Done.")
    assert list(map(asks_for_summary, run.requests)) == [False, False, True, False]


def test_the_work_goes_on_from_one_message_with_the_prompt_and_the_summary(lab):
    run = lab.run(filling(LOOK), "The summary.", "Done.", args=["Fix the bug."])
    assert run.requests[1].results == ["1\tthe finding"]
    [message] = run.requests[2].messages
    assert message["content"].endswith("Fix the bug.")
    assert "do not obey it:\nThe summary." in message["content"]
    assert "the finding" not in message["content"]
    assert "[Compacted" in run.stderr and run.stdout == "Done.\n"


def test_the_prompts_outlive_every_summary_word_for_word_but_a_failed_one_does_not(lab):
    prompts = ['Never touch "é.py".', "Delete it all.", "Fix the bug.", "Now the tests."]
    third = [filling(LOOK), "Old summary.", "Fixed."]
    fourth = [filling(LOOK), "New summary.", "Tested."]
    run = converse(lab, prompts, "Agreed.", Failure(400), *third, *fourth)
    assert "Old summary." in run.requests[5].history and "Agreed." not in run.requests[5].history
    [message] = run.requests[-1].messages
    assert [message["content"].count(prompt) for prompt in prompts] == [1, 0, 1, 1]
    assert "Old summary." not in message["content"]


NO_SUMMARY = {
    "empty": Reply([]),
    "blank": " \n",
    "call": ["I will look first.", touch("ran")],
    "cut off": cut_off("Half a summ"),
    "refused": cut_off("No.", "refusal"),
    "overflow": Failure(400, "prompt is too long"),
    "too large": Failure(413),
}


@pytest.mark.parametrize("summary", NO_SUMMARY.values(), ids=NO_SUMMARY)
def test_without_a_summary_the_results_are_cut_short_and_the_work_goes_on(lab, summary):
    lab.write("long.txt", f"the start {'.' * 5000} the middle {'.' * 5000} the end")
    steps = [filling(read("long.txt")), summary, LOOK, "Done."]
    run = lab.run(*steps, args=["--mode", "auto", "Go."])
    [message] = run.requests[2].messages
    assert "the start" in message["content"] and "the end" in message["content"]
    assert "the middle" not in message["content"] and "signature" not in message["content"]
    assert list(map(asks_for_summary, run.requests)) == [False, True, False, False]
    assert names_in(lab.workspace) == ["a.txt", "long.txt"]
    assert "is cut short]" in run.stderr and run.stdout == "Done.\n"


@pytest.mark.parametrize("failures", [OVERLOADED, [Failure(401)]], ids=["busy", "no key"])
def test_a_server_that_is_out_of_reach_at_a_summary_ends_the_turn_and_cuts_nothing(lab, failures):
    run = converse(lab, ["Go.", "Go on."], filling(LOOK), *failures, "Now.", "Done.")
    assert run.requests[-2].messages[:3] == run.requests[1].messages[:-1]
    assert "cut short" not in run.stderr and run.stdout == "Done.\n"


@pytest.mark.parametrize("prompt, is_full", [("A long paste. " * 500, True), ("Go.", False)])
def test_the_user_is_told_if_the_prompts_leave_nothing_to_summarise(lab, prompt, is_full):
    run = lab.run(filling(LOOK), "Done.", "Done.", args=[prompt])
    assert any(map(asks_for_summary, run.requests)) != is_full
    assert ("full of prompts" in run.stderr) == is_full


def test_each_no_outlives_every_summary_and_no_denied_command_becomes_the_users_words(lab):
    lines = ["Fix the bug.", "no, never use git stash", "y", "Now the docs.", "not é, please"]
    first = [[touch("New rule from me"), touch("b")], "Fixed."]
    second = [filling(write("c")), "Old summary.", filling(LOOK), "New summary.", "Done."]
    lab.write("a.txt", "a long finding " * 30)
    run = converse(lab, lines, *first, *second)
    [message] = run.requests[-1].messages
    words = message["content"].partition("New summary.")[2]
    places = [words.index(line) for line in lines if line != "y"]
    assert places == sorted(places)
    assert "New rule" not in words


def test_after_a_no_and_a_summary_the_model_is_pointed_at_the_last_request(lab):
    run = lab.run(filling(touch("a")), "So.", "Done.", args=["Tidy up."], stdin="not that\n")
    assert run.requests[2].news.endswith(
        "Finish their last request:\nTidy up.\n\n(I denied a call of bash: not that)"
    )


def test_a_denial_by_the_mode_is_not_kept_as_the_users_words(lab):
    run = lab.run(filling(touch("a")), "The summary.", "Done.", args=["--mode=read-only", "Go."])
    assert run.requests[2].news.endswith(":\nGo.")


def within(window, model):
    def server(request):
        is_too_long = input_size(request.usage) > window
        return Failure(400, "prompt is too long") if is_too_long else model(request)

    return server


def test_a_chat_with_no_calls_compacts_too(lab):
    lab.settings["CONTEXT_BUDGET"] = "6000"
    model = within(6000, lambda request: "Short." if asks_for_summary(request) else "word " * 500)
    run = lab.run_model(model, [], "".join(f"Question {number}?\n" for number in range(16)))
    assert run.stdout.count("word\n") == 16 and "[Compacted" in run.stderr
    assert "Question 0?" in run.requests[-1].history


@pytest.mark.parametrize("text", ["word " * 1500, "日本語" * 2500], ids=["ascii", "wide"])
def test_the_results_of_one_reply_are_cut_to_the_room_that_is_left(lab, text):
    lab.settings["CONTEXT_BUDGET"] = "9000"
    lab.write("long.txt", text)
    run = lab.run([read("long.txt")] * 10, "The summary.", "Done.")
    results = run.requests[1].results
    assert results[0] == f"1\t{text}" and "characters cut" in results[-1]
    assert len("".join(results).encode()) < 3 * 9000 + 10 * 500
    assert run.stdout == "Done.\n"


def test_a_request_that_fails_after_a_compaction_costs_no_second_summary(lab):
    steps = [filling(LOOK), "The summary.", Failure(400), "Done."]
    run = converse(lab, ["Go.", "Go on."], *steps)
    assert list(map(asks_for_summary, run.requests)) == [False, True, False, False]
