"""call_within_budget: an overflow is recovered from, and another failure costs nothing."""

import json

import pytest

from classroom.exchange import Failure, Reply
from tests.helpers.models import compacted, reader, wants_summary
from tests.helpers.support import (
    OVERFLOWS,
    read,
)

pytestmark = pytest.mark.lessons(5)
LLAMA = "request ({size} tokens) exceeds the available context size ({window} tokens)"
CREDIT = "Your credit balance is too low to access the API. " * 8 + "Go to Plans & Billing."


@pytest.mark.parametrize("wording", [None, LLAMA], ids=["anthropic", "llama.cpp"])
def test_a_window_smaller_than_the_budget(lab, wording):
    lab.window, lab.too_long = 5000, wording or lab.too_long
    run = lab.run_model(reader(lab, 15), ["Go."])
    assert run.stdout == "Ok.\n" and run.server.overflows and len(compacted(run)) > 2


@pytest.mark.parametrize("overflow", [Failure(413), Reply([], "model_context_window_exceeded")])
def test_other_forms_of_overflow(lab, overflow):
    lab.write("big", "word " * 3000)
    run = lab.turn(read("big"), overflow, "The gist.", "Done.")
    assert run.stdout == "Done.\n" and "The gist." in compacted(run)[0].news


def test_an_overflow_that_compaction_cannot_cure_ends_the_turn(lab):
    lab.window = 10
    run = lab.run(args=["word " * 5000])
    assert run.status == 1 and "too long" in run.stderr and run.server.overflows < 20


@pytest.mark.parametrize(
    "failure",
    [
        Failure(403, "Daily token limit reached"),
        Failure(403, "Your plan's context limit is used up"),
        Failure(401, "The key is too long"),
        Reply([], "pause_turn", stop_details={"explanation": "The search is too long."}),
    ],
    ids=["a daily limit", "a plan", "a key", "an unfinished reply"],
)
def test_a_passing_failure_costs_neither_the_budget_nor_the_history(lab, failure):
    lab.write("big", "word " * 3000)
    run = lab.talk("One.\nTwo.\n", read("big"), failure, "Fine.")
    assert run.stdout == "Fine.\n" and "word " * 3000 in run.requests[2].history
    assert run.stderr.count("of 128,000 tokens") == 2 and "MAX_TOKENS" not in run.stderr


@pytest.mark.parametrize("words", [CREDIT, "Monthly token limit reached."], ids=["credit", "spend"])
def test_an_account_without_money_gets_one_try_and_the_servers_words(lab, words):
    lab.write("big", "word " * 3000)
    run = lab.run_model(lambda r: read("big") if r.news == "Go." else Failure(400, words), ["Go."])
    assert len(compacted(run)) == 1 and words in run.stderr and "MAX_TOKENS" not in run.stderr
    assert "of 128,000 tokens" in run.stderr


def test_an_overflow_that_nothing_cured_leaves_the_budget_alone(lab):
    def model(request):
        if "Again." in request.history:
            return "Fine."
        return read("big") if request.news == "Go." else Failure(400, "prompt is too long")

    lab.write("big", "word " * 3000)
    run = lab.run_model(model, [], "Go.\nAgain.\n")
    assert "word " * 3000 in run.requests[-1].history
    assert run.stderr.count("of 128,000 tokens") == 2


@pytest.mark.parametrize("wording", OVERFLOWS)
def test_an_overflow_in_any_words_is_recovered_from(lab, wording):
    lab.window, lab.too_long = 4000, wording
    run = lab.run_model(reader(lab, 5), ["Go."])
    assert run.stdout == "Ok.\n" and run.server.overflows and compacted(run)


@pytest.mark.parametrize(
    "failure",
    [Failure(529), Failure(429, "token limit exceeded"), Failure(400, "credit is too low")]
    + [Failure(504, "the upstream took too long")],
    ids=["overloaded", "rate limit", "another 400", "slow gateway"],
)
@pytest.mark.parametrize("budget", [3000, 9000], ids=["at a summary", "at a step"])
def test_an_outage_leaves_the_history_and_the_budget_alone(lab, failure, budget):
    lab.settings["CONTEXT_BUDGET"] = str(budget)
    lab.write("big", "word " * 3000)

    def model(request):
        if "Again." in request.history:
            return "Fine."
        return read("big") if request.news == "Go." else failure

    run = lab.run_model(model, [], "Go.\nAgain.\n")
    resumed = next(each for each in run.requests if "Again." in each.history)
    assert "word " * 3000 in resumed.results[0] and run.stdout == "Fine.\n"
    assert wants_summary(resumed) == (budget == 3000)
    assert run.stderr.count(f"of {budget:,} tokens") == 2


@pytest.mark.parametrize("then", [[], [Failure(529)] * 3], ids=["recovery", "an outage"])
@pytest.mark.parametrize("why, lasts", [("Output was blocked", False), ("Input too long", True)])
def test_a_lower_budget_outlasts_the_turn_only_if_it_cured_a_named_overflow(lab, why, lasts, then):
    lab.write("big", "word " * 3000)
    run = lab.turn(read("big"), Failure(400, why), "The gist.", *then, "Done.")
    assert compacted(run) and ("of 128,000 tokens" not in run.stderr) == (lasts and not then)


def test_a_broken_history_is_reported_and_not_compacted_away(lab):
    lab.write("big", "word " * 3000)
    run = lab.turn(read("big"), Failure(400, "a tool_use has no tool_result"))
    assert len(run.requests) == 2 and "has no tool_result" in run.stderr


@pytest.mark.parametrize("words, compactions", [("prompt is too long", 1), ("no credit", 0)])
def test_an_error_under_status_200_is_an_overflow_only_if_it_says_so(lab, words, compactions):
    lab.write("big", "word " * 3000)
    body = json.dumps({"type": "error", "error": {"message": words}})
    run = lab.turn(read("big"), Failure(200, body, "application/json"), "The gist.", "Done.")
    assert len(compacted(run)) == compactions and run.stdout == "Done.\n" * compactions
