"""The cache, and the summary."""

import pytest

from classroom.checks import read
from classroom.standin.messages import Failure, Reply
from classroom.standin.usage import input_size
from tests.lessons.support import (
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
    below = costing(LOOK, input=790, cache_creation_input=None, cache_read_input=None)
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


@pytest.mark.parametrize(
    "summary",
    [Reply([]), " \n", ["I will look first.", touch("ran")]],
    ids=["empty", "blank", "call"],
)
def test_without_a_summary_the_history_stays(lab, summary):
    run = lab.run(filling(LOOK), summary, "Done.", args=["--mode", "auto", "Go."])
    assert run.requests[2].messages == run.requests[1].messages[:-1]
    assert run.requests[2].results == ["1\tthe finding"]
    assert names_in(lab.workspace) == ["a.txt"]
    assert "[Compacted" not in run.stderr


@pytest.mark.parametrize("summary", [cut_off("Half a summ"), Failure(400)], ids=["cut", "error"])
def test_a_summary_that_fails_ends_the_turn_and_loses_nothing(lab, summary):
    run = converse(lab, ["Go.", "Go on."], filling(LOOK), summary, "Done.")
    assert run.requests[2].messages[:-1] == run.requests[1].messages[:-1]
    assert run.requests[2].news == "1\tthe finding\nGo on."


def test_no_summary_is_paid_for_if_the_prompts_are_most_of_the_history(lab):
    run = lab.run(filling(LOOK), "Done.", args=["A long paste. " * 500])
    assert list(map(asks_for_summary, run.requests)) == [False, False]
