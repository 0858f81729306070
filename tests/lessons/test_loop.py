"""The loop, the conversation, and what a failure does to them."""

import sys

import pytest

from classroom.checks import call, content, expect_tool, tally
from classroom.harness import YES
from classroom.standin.messages import Failure, Reply
from tests.lessons.support import OVERLOADED, bash, converse, cut_off, names_in, touch, use


def test_a_prompt_as_arguments_gets_one_answer(lab):
    run = lab.run("Hello.", args=["Say", "hello."], stdin="Never read.\n")
    [request] = run.requests
    assert request.messages == [{"role": "user", "content": "Say hello."}]
    assert (run.status, run.stdout) == (0, "Hello.\n")
    expect_tool(request, "bash", "command")


def test_the_loop_answers_each_call_in_order_until_a_reply_has_none(lab):
    first = [bash("echo one") | {"id": "a"}, bash("echo two") | {"id": "b"}]
    run = lab.run(first, bash("echo three"), "Done.", stdin=YES)
    one, two = run.requests[1].new_blocks
    assert (one["tool_use_id"], two["tool_use_id"]) == ("a", "b")
    assert "one" in one["content"] and "two" in two["content"]
    assert "three" in run.requests[2].news
    assert run.requests[2].messages[:3] == run.requests[1].messages
    assert run.stdout == "Done.\n"


def test_a_reply_is_sent_back_with_its_thinking_and_without_blank_text(lab):
    run = lab.run([" \n", "First I look.", bash("echo hi")], "Done.", stdin=YES)
    blocks = run.requests[1].messages[1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "text", "tool_use"]


def test_a_call_that_cannot_run_is_an_error_for_the_model(lab):
    request = use(lab, call("teleport"), call("bash"), call("bash", cmd="ls"), bash("echo fine"))
    assert request.errors == [True, True, True, False]
    assert all(result.startswith("Error") for result in request.results[:3])
    assert "bash" in request.results[0]


def test_a_model_that_never_answers_is_stopped_after_100_requests(lab):
    run = lab.run_model(lambda request: call("teleport"))
    assert len(run.requests) == 100
    assert "stopped after 100 turns" in run.stderr
    assert run.status == 1


def test_a_conversation_keeps_its_history_and_skips_blank_lines(lab):
    run = converse(lab, ["One?", "", "  ", "Two?"], "First.", "Second.")
    assert len(run.requests) == 2
    assert "One?" in run.requests[1].history and "First." in run.requests[1].history
    assert run.requests[1].news == "Two?"
    assert run.status == 0


@pytest.mark.parametrize("word", ["exit", "q", " exit "])
def test_a_word_for_leaving_does_not_go_to_the_model(lab, word):
    run = converse(lab, ["exit codes?", word, "Never sent."], "Numbers.")
    assert [request.news for request in run.requests] == ["exit codes?"]
    assert run.status == 0


def test_the_request_names_the_system_the_shell_and_the_workspace(lab):
    system = lab.run("Plenty.", args=["How much memory is free?"]).requests[0].system
    assert f"on {sys.platform}" in system
    assert "Shell: " in system
    assert str(lab.workspace) in system


@pytest.mark.parametrize("reason", ["max_tokens", "model_context_window_exceeded", "refusal"])
def test_nothing_of_an_unfinished_reply_runs(lab, reason):
    run = lab.run(cut_off([touch("whole"), touch("half")], reason), stdin=YES)
    assert names_in(lab.workspace) == []
    assert reason in run.stderr
    assert (run.status, len(run.requests)) == (1, 1)


def test_half_an_answer_is_not_given_as_an_answer(lab):
    run = converse(lab, ["One?", "Two?"], cut_off("It is safe to"), "Second.")
    assert run.stdout == "Second.\n"


@pytest.mark.parametrize("failures", [OVERLOADED, [Failure(429)] * 3, [Failure(401)]])
def test_a_failed_prompt_is_not_sent_with_the_next(lab, failures):
    run = converse(lab, ["Delete it all.", "Hello?"], *failures, "Hello.")
    assert run.requests[-1].messages == [{"role": "user", "content": "Hello?"}]
    assert "was not kept" in run.stderr
    assert run.stdout == "Hello.\n"


def test_a_failure_after_a_call_keeps_the_work(lab):
    run = converse(lab, ["Count.", "y", "Go on."], tally("x"), *OVERLOADED, "Done.")
    assert "Count." in run.requests[-1].history
    assert run.requests[-1].errors == [False]
    assert content(lab, "tally") == "x"
    assert "was not kept" not in run.stderr


def test_the_words_of_the_server_are_shown_in_plain_text(lab):
    failures = [
        Failure(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Failure(400, 'cache_control: "ephemeral" isn\'t permitted'),
        Failure(413, "the request exceeds the available context size"),
    ]
    run = converse(lab, ["One?", "Two?", "Three?"], *failures)
    for failure in failures:
        assert f"{failure.message}\n" in run.stderr
    assert "{" not in run.stderr


@pytest.mark.parametrize("thinks", [True, False])
def test_an_empty_reply_is_reported_and_leaves_a_valid_history(lab, thinks):
    lab.thinks = thinks
    run = converse(lab, ["One?", "Two?", "Three?"], Reply([]), " \n", "Third.")
    assert run.screen.count("The reply was empty") == 2
    assert run.stdout.endswith("Third.\n")


@pytest.mark.parametrize("reason", ["max_tokens", "refusal"])
def test_an_unfinished_reply_shows_the_models_words_and_not_its_thinking(lab, reason):
    thinking = {"type": "thinking", "thinking": "Z" * 3000}
    lab.thinks = False
    run = lab.run(cut_off([thinking, "I will not do that."], reason))
    assert f"({reason}): I will not do that.\n" in run.stderr
    assert "ZZZ" not in run.stderr and "signature" not in run.stderr
