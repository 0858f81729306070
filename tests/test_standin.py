"""The other tests are worth only as much as the stand-in is strict."""

import anthropic
import pytest

from classroom.exchange import call
from classroom.standin import StandIn
from classroom.usage import input_size

CALL = {"id": "1", **call("bash", command="x")}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "ok"}
TEXT = {"type": "text", "text": "Hello."}
CACHE = {"cache_control": {"type": "ephemeral"}}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


@pytest.fixture
def send():
    with StandIn(lambda request: "Hi.", window=500) as server:
        client = anthropic.Anthropic(api_key="made-up", base_url=server.url)
        yield lambda *messages, **options: client.messages.create(
            model="m", max_tokens=9, messages=list(messages), **options
        ).to_dict()


@pytest.mark.parametrize(
    "reason, messages",
    [
        ("no tool_result", [user(TEXT), assistant(CALL), user(TEXT)]),
        ("no tool_use", [user(RESULT)]),
        ("no tool_use", [user(TEXT), assistant(CALL), user(RESULT, RESULT)]),
        ("come first", [user(TEXT), assistant(CALL), user(TEXT), user(RESULT)]),
        ("must have content", [user()]),
        ("blank", [{"role": "user", "content": " \n"}]),
        (
            "is_error",
            [user(TEXT), assistant(CALL), user(RESULT | {"content": "", "is_error": True})],
        ),
        ("end in a thinking", [user(TEXT), assistant({"type": "thinking"}), user(TEXT)]),
        ("end with a user", [user(TEXT), assistant(TEXT)]),
        ("malformed", [user({"text": "no type"})]),
        ("prompt is too long", [user(*[TEXT] * 100)]),
    ],
)
def test_invalid_histories_get_a_400(send, reason, messages):
    assert send(user(TEXT), assistant(CALL), user(RESULT), user(TEXT))["content"]
    with pytest.raises(anthropic.BadRequestError, match=reason):
        send(*messages)


@pytest.mark.parametrize("choice", [{"type": "any"}, {"type": "tool", "name": "bash"}])
def test_a_forced_tool_gets_a_400(send, choice):
    with pytest.raises(anthropic.BadRequestError, match="tool_choice"):
        send(user(TEXT), tool_choice=choice)


def test_a_signature_is_bound_to_its_past(send):
    thinking, text = send(user(TEXT))["content"]
    tail = [assistant(thinking, text), user(TEXT)]
    assert send(user(TEXT | CACHE), *tail, tool_choice={"type": "none"}, **CACHE)["content"]
    for history, options in [
        ([user(TEXT | {"text": "Edited."}), *tail], {}),
        ([user(TEXT), *tail], {"system": "New."}),
        ([user(TEXT), *tail], {"tools": [{"name": "a", "input_schema": {"type": "object"}}]}),
        ([user(TEXT), assistant(thinking | {"thinking": "Edited."}, text), user(TEXT)], {}),
    ]:
        with pytest.raises(anthropic.BadRequestError, match="signature"):
            send(*history, **options)


def test_only_a_repeated_prefix_that_asked_for_it_is_read_from_cache(send):
    def cached(*blocks, **options):
        return send(user(*blocks), **options)["usage"]["cache_read_input_tokens"]

    size = input_size(send(user(TEXT))["usage"])
    assert [cached(TEXT), cached(TEXT, **CACHE), cached(TEXT, TEXT, **CACHE)] == [0, 0, size]
    assert cached(TEXT, TEXT) == cached(TEXT, system="New.", **CACHE) == 0
    assert cached(TEXT, tool_choice={"type": "none"}, **CACHE) == 0
