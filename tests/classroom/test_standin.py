"""The stand-in rejects what the API rejects. Every other test leans on that."""

import anthropic
import pytest

from classroom.standin.messages import call, script
from classroom.standin.server import StandIn
from classroom.standin.usage import input_size

CALL = {"type": "tool_use", "id": "a", "name": "bash", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
TEXT = {"type": "text", "text": "Go."}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


@pytest.fixture
def send():
    with StandIn(script(*[call("bash") | {"id": "a"}] * 3), thinks=True) as server:
        client = anthropic.Anthropic(api_key="made-up", base_url=server.url)

        def send(*messages, **fields):
            request = {"model": "m", "max_tokens": 9, "messages": messages, "extra_body": fields}
            return client.messages.create(**request).to_dict()

        yield send


@pytest.mark.parametrize(
    "messages, words",
    [
        ([user(TEXT), assistant(CALL), user(TEXT)], "has no tool_result"),
        ([user(RESULT)], "has no tool_use"),
        ([user(TEXT), assistant(CALL), user(TEXT, RESULT)], "must come first"),
        ([user(TEXT), assistant(TEXT)], "end with a user"),
        ([user()], "must have content"),
        ([user(TEXT | {"text": " "})], "blank"),
        (
            [user(TEXT), assistant(CALL), user(RESULT | {"content": "", "is_error": True})],
            "is_error",
        ),
        ([user(TEXT), assistant({"type": "thinking"}), user(TEXT)], "end in a thinking"),
    ],
)
def test_a_broken_history_gets_a_400(messages, words, send):
    with pytest.raises(anthropic.BadRequestError, match=words):
        send(*messages)


@pytest.mark.parametrize(
    "fields, words",
    [
        ({"temperature": 0}, "temperature"),
        ({"thinking": {"type": "disabled"}}, "cannot be disabled"),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "have a budget"),
        ({"tool_choice": {"type": "any"}}, "tool_choice"),
        ({"tools": [{"name": "a", "parameters": {}}]}, "parameters is unknown"),
        ({"tools": [{"name": "a", "input_schema": {"type": "str"}}]}, "input_schema"),
    ],
)
def test_a_wrong_field_gets_a_400(fields, words, send):
    with pytest.raises(anthropic.BadRequestError, match=words):
        send(user(TEXT), **fields)


def test_thinking_is_bound_to_its_past(send):
    thinking, tool_use = send(user(TEXT))["content"]
    changed = user(TEXT | {"text": "Stop."})
    assert send(user(TEXT), assistant(thinking, tool_use), user(RESULT), user(TEXT))["content"]
    assert send(changed, assistant(tool_use), user(RESULT))["content"]
    with pytest.raises(anthropic.BadRequestError, match="thinking block"):
        send(changed, assistant(thinking, tool_use), user(RESULT))


def test_adaptive_thinking_is_accepted(send):
    assert send(user(TEXT), thinking={"type": "adaptive"})["content"]


@pytest.mark.parametrize("thinks", [False, True])
def test_each_thinking_block_of_a_reply_is_signed(thinks):
    notes = {"type": "thinking", "thinking": "Hm."}
    with StandIn(script([notes, "Look.", notes, CALL], "Done."), thinks) as server:
        client = anthropic.Anthropic(api_key="made-up", base_url=server.url)

        def send(*messages):
            return client.messages.create(model="m", max_tokens=9, messages=messages).to_dict()

        reply = send(user(TEXT))["content"]
        assert send(user(TEXT), assistant(*reply), user(RESULT))["stop_reason"] == "end_turn"
        reply[-2]["thinking"] = "Changed."
        with pytest.raises(anthropic.BadRequestError, match="thinking block"):
            send(user(TEXT), assistant(*reply), user(RESULT))


def test_the_cache_covers_only_an_unchanged_start(send):
    cache = {"cache_control": {"type": "ephemeral"}}
    first = send(user(TEXT), **cache)["usage"]
    longer = send(user(TEXT), assistant(CALL), user(RESULT), **cache)["usage"]
    changed = send(user(TEXT), system="New.", **cache)["usage"]
    assert longer["cache_read_input_tokens"] == input_size(first) > 0
    assert changed["cache_read_input_tokens"] == 0
