"""call_model: a server's errors, and replies that cannot be used as they are."""

import json

import pytest

from classroom.exchange import Failure, Reply, as_reply, script
from classroom.standin import StandIn
from tests.helpers.support import bash, ctrl_c, touch

NO_CONTENT = '{"type": "message", "content": null, "stop_reason": "end_turn"}'
REFUSAL = Reply([touch("never")], "refusal", stop_details={"explanation": "It breaks a rule."})


FAULTS = {
    "401": ([Failure(401)], "401"),
    "404": ([Failure(404)], "404"),
    "429": ([Failure(429)] * 3, "429"),
    "529": ([Failure(529)] * 3, "529"),
    "html": ([Failure(200, "<html>Log in</html>", "text/html")], "not a message"),
    "other json": ([Failure(200, '{"error": "no"}', "application/json")], "not a message"),
    "half json": ([Failure(200, '{"content": [', "application/json")], "api_error"),
    "empty": ([Reply([], thinking=None)], "empty"),
    "Ollama's empty": ([Failure(200, NO_CONTENT, "application/json")], "empty"),
    "blank": ([" \n"], "empty"),
    "thinking only": ([Reply([])], "empty"),
    "cut while thinking": ([Reply([], "max_tokens")], "max_tokens"),
    "cut call": ([Reply([touch("never")], "max_tokens")], "max_tokens"),
    "cut answer": ([Reply(as_reply("Half a th").content, "max_tokens")], "max_tokens"),
    "ctrl-c": ([ctrl_c], "interrupted"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_the_turn_and_keeps_the_work(lab, fault):
    steps, cause = FAULTS[fault]
    run = lab.talk("One.\nTwo.\n", bash("echo finished work"), *steps, "Fine.")
    assert (run.status, run.stdout) == (0, "Fine.\n")
    assert cause in run.stderr and cause in run.requests[-1].news
    assert "finished work" in run.requests[-1].results[0]
    assert not lab.has("never") and "Half a th" not in run.screen + run.requests[-1].history


def test_a_dropped_connection_fails_a_single_turn_with_status_1(lab, monkeypatch):
    monkeypatch.setattr("anthropic._base_client.INITIAL_RETRY_DELAY", 0)
    run = lab.run(*[Failure(0)] * 3)
    assert (run.status, run.stdout) == (1, "") and "APIConnectionError" in run.stderr


def test_tool_use_without_a_call_is_the_answer(lab):
    assert lab.run(Reply(as_reply("Done.").content, "tool_use")).stdout == "Done.\n"


def test_a_blank_block_beside_a_call_is_not_sent_back(lab):
    assert lab.turn(["", bash("echo hi"), "\n"], "Done.").status == 0


def test_broken_text_from_the_user_or_the_server(lab):
    run = lab.talk(b"caf\xe9\nAgain.\n", ["\ud83d", bash("echo \udc80")], "a\ud83db", "Fine.")
    assert run.stdout == "a?b\nFine.\n"
    assert lab.run("Fine.", args=["caf\udce9"]).status == 0


def with_input(value):
    return bash("") | {"input": value}


@pytest.mark.filterwarnings("error::UserWarning")
def test_input_that_comes_as_text_enters_the_history_as_an_object(lab):
    texts = ['{"command": "echo hi"}', r'{"command": "echo \ud800", "x": NaN}']
    broken = ['{"command": "echo x > never', "[1]", "", None]
    after = lab.turn([*map(with_input, texts + broken)], "Done.").requests[1]
    assert after.messages[1]["content"][1]["input"] == {"command": "echo hi"}
    assert after.results[0].strip() == "hi" and after.errors[2:] == [True] * 4
    assert not lab.has("never")


def test_a_raw_line_end_inside_such_a_text_is_taken(lab):
    after = lab.turn(with_input('{"command": "echo hi\n"}'), "Done.").requests[1]
    assert after.results[0].strip() == "hi"


def test_calls_that_share_an_id_or_have_none_are_told_apart(lab):
    calls = [bash(f"echo {n}") | {"id": id} for n, id in enumerate(["a", "a", "", None])]
    after = lab.turn(Reply(calls), "Done.").requests[1]
    assert [result.strip() for result in after.results] == list("0123")


def test_a_refused_turn_leaves_the_history(lab):
    def refusing(request):
        return REFUSAL if "BAD" in request.history else "Fine."

    run = lab.talk("One.\nTwo.\nThree.\n", "First.", bash("echo BAD"), refusing, refusing)
    assert run.stdout == "First.\nFine.\n" and "It breaks a rule." in run.stderr
    last = run.requests[-1]
    assert last.messages[:2] == run.requests[1].messages[:2] and "Two." not in last.history
    assert "refusal" in last.news and "rule" not in last.news and not lab.has("never")


def test_a_window_that_counts_max_tokens(lab):
    def model(request):
        too_much = request.body["max_tokens"] + 500 > 16_384
        return Failure(400, "the context length is 16384") if too_much else "Fine."

    assert "lower MAX_TOKENS" in lab.run_model(model, ["Go."]).stderr
    lab.settings["MAX_TOKENS"] = "4000"
    assert lab.run_model(model, ["Go."]).stdout == "Fine.\n"


def test_the_model_learns_the_limit_that_cut_it_off(lab):
    lab.settings["MAX_TOKENS"] = "2000"
    news = lab.talk("One.\nTwo.\n", Reply([touch("never")], "max_tokens"), "Ok.").requests[1].news
    assert "2,000 tokens" in news and "smaller parts" in news


def test_each_retry_is_shown_before_its_wait(lab, monkeypatch):
    screens = []
    monkeypatch.setattr("time.sleep", lambda seconds: screens.append(lab.screen()))
    run = lab.run(Failure(429, headers={"Retry-After": "90"}), Failure(0), "Fine.")
    assert [screen.count("Retrying") for screen in screens] == [1, 2] and "in 90" in screens[0]
    assert run.stdout == "Fine.\n"


@pytest.mark.parametrize("name", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_in_the_way_is_named(lab, name):
    with StandIn(script()) as proxy:
        lab.settings |= {name: proxy.url.replace("//", "//me:hunter2@"), "NO_PROXY": ""}
        caught = lab.run("Hi.")
        lab.settings["NO_PROXY"] = "127.0.0.1"
        direct = lab.run(Failure(401))
    assert f"the proxy in {name}".lower() in caught.stderr.lower()
    assert "hunter2" not in caught.screen and "proxy" not in direct.stderr and direct.requests


@pytest.mark.parametrize(
    "body",
    [
        {"type": "error", "error": {"type": "api_error", "message": "No provider is free."}},
        {"error": "No provider is free."},
        {"code": 1113, "msg": "No provider is free."},
        {"content": [], "stop_reason": "error", "error": {"message": "No provider is free."}},
        ["No provider is free."],
    ],
    ids=["Anthropic's form", "a text", "other fields", "inside a message", "a list"],
)
def test_an_error_under_status_200_is_shown_in_the_servers_words(lab, body):
    run = lab.talk("One.\nTwo.\n", Failure(200, json.dumps(body), "application/json"), "Fine.")
    assert "No provider is free." in run.stderr and run.stdout == "Fine.\n"


def test_a_page_under_status_200_is_shown_only_in_part(lab):
    run = lab.run(Failure(200, "<html>Log in\n" + "<p>" * 9000, "text/html"))
    assert "Log in" in run.stderr and "base URL" in run.stderr and len(run.stderr) < 1500


def test_a_message_with_an_empty_error_field_is_a_message(lab):
    body = {"content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn", "error": None}
    assert lab.run(Failure(200, json.dumps(body), "application/json")).stdout == "Hi.\n"
