"""The other tests are worth only as much as the stand-in is strict."""

import anthropic
import pytest

from classroom.exchange import Failure, Reply, call, script
from classroom.standin import StandIn
from classroom.usage import input_size

CALL = {"id": "1", **call("bash", command="x")}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "ok"}
TEXT = {"type": "text", "text": "Hello."}
REDACTED = {"type": "redacted_thinking", "data": "opaque"}
TOOL = {"name": "a", "input_schema": {"type": "object"}}
SYSTEM = {"role": "system", "content": "Be brief."}
CACHE = {"cache_control": {"type": "ephemeral"}}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def schema(**keys):
    return TOOL | {"input_schema": {"type": "object", **keys}}


@pytest.fixture(scope="module")
def http():
    with anthropic.DefaultHttpxClient(trust_env=False) as client:  # slow to make
        yield client


@pytest.fixture
def server():
    with StandIn(lambda request: "Hi.", window=500) as server:
        yield server


@pytest.fixture
def send(server, http):
    client = anthropic.Anthropic(
        api_key="made-up", base_url=server.url, max_retries=0, http_client=http
    )

    def send(*messages, streamed=False, **options):
        options |= {"model": "m", "max_tokens": 9, "messages": list(messages)}
        if not streamed:
            return client.messages.create(**options).to_dict()
        with client.messages.stream(**options) as stream:
            return stream.get_final_message().to_dict()

    return send


@pytest.mark.parametrize(
    "reason, messages",
    [
        ("no tool_result", [user(TEXT), assistant(CALL), user(TEXT)]),
        ("no tool_use", [user(RESULT)]),
        ("no tool_use", [user(TEXT), assistant(CALL), user(RESULT, RESULT)]),
        ("unique", [user(TEXT), assistant(CALL, CALL), user(RESULT, RESULT)]),
        ("unique", [user(TEXT), assistant(CALL), assistant(CALL), user(RESULT)]),
        ("must be an object", [user(TEXT), assistant(CALL | {"input": "{}"}), user(RESULT)]),
        ("end in a thinking", [user(TEXT), assistant(TEXT, REDACTED), user(TEXT)]),
        ("keep its data", [user(TEXT), assistant(REDACTED | {"data": ""}, TEXT), user(TEXT)]),
        ("may not hold", [user(REDACTED, TEXT)]),
        ("come first", [user(TEXT), assistant(CALL), user(TEXT), user(RESULT)]),
        ("must have content", [user()]),
        ("blank", [{"role": "user", "content": " \n"}]),
        (
            "is_error",
            [user(TEXT), assistant(CALL), user(RESULT | {"content": "", "is_error": True})],
        ),
        ("end in a thinking", [user(TEXT), assistant({"type": "thinking"}), user(TEXT)]),
        ("end with a user", [user(TEXT), assistant(TEXT)]),
        ("field name", [user(TEXT) | {"name": "Ada"}]),
        ("field name", [user(TEXT), assistant(CALL), user(RESULT | {"name": "bash"})]),
        ("field index", [user(TEXT), assistant(TEXT | {"index": 0}), user(TEXT)]),
        ("unknown role tool", [{"role": "tool", "content": "ok"}]),
        ("may not hold", [user(TEXT), assistant(CALL), SYSTEM | {"content": [RESULT]}]),
        ("no tool_result", [user(TEXT), assistant(CALL), SYSTEM, user(RESULT)]),
        ("malformed", [user({"text": "no type"})]),
        ("prompt is too long", [user(*[TEXT] * 100)]),
    ],
)
def test_invalid_histories_get_a_400(send, reason, messages):
    assert send(user(TEXT), assistant(CALL), user(RESULT), user(TEXT))["content"]
    with pytest.raises(anthropic.BadRequestError, match=reason):
        send(*messages)


@pytest.mark.parametrize("field", ["temperature", "top_p", "max_token"])
def test_an_unknown_field_gets_a_400_that_names_it(send, field):
    assert send(user(TEXT), metadata={"user_id": "a"}, stop_sequences=["."])["content"]
    with pytest.raises(anthropic.BadRequestError, match=f"field {field}"):
        send(user(TEXT), extra_body={field: 1})


def test_a_message_may_have_the_role_system(send, server):
    assert send(user(TEXT), SYSTEM, assistant(TEXT), user(TEXT))["content"]
    assert send(user(TEXT), assistant(CALL), user(RESULT), SYSTEM)["content"]
    assert server.requests[-1].results == ["ok"]


@pytest.mark.parametrize(
    "left_out, accepted", [((0,), True), ((0, 1), True), ((2,), True), ((1,), False)]
)
def test_thinking_may_be_left_out_from_the_oldest_on_but_not_between(send, left_out, accepted):
    history = [user(TEXT)]
    for _ in range(3):
        history += [assistant(*send(*history)["content"]), user(TEXT)]
    for reply in left_out:
        del history[1 + 2 * reply]["content"][0]
    if accepted:
        assert send(*history, assistant(*send(*history)["content"]), user(TEXT))["content"]
        history[0] = user(TEXT | {"text": "Edited."})
    with pytest.raises(anthropic.BadRequestError, match="signature"):
        send(*history)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_reply_can_be_sent_back_as_the_sdk_gave_it(send, server, streamed):
    server.model = script(["Looking.", CALL], "Done.")
    content = send(user(TEXT), streamed=streamed)["content"]
    assert send(user(TEXT), assistant(*content), user(RESULT))["content"]


@pytest.mark.parametrize("choice", [{"type": "any"}, {"type": "tool", "name": "bash"}])
def test_a_forced_tool_gets_a_400(send, choice):
    with pytest.raises(anthropic.BadRequestError, match="tool_choice"):
        send(user(TEXT), tool_choice=choice)


@pytest.mark.parametrize(
    "reason, tools",
    [
        ("must be a list", "bash"),
        ("tools.0: a tool definition", ["bash"]),
        ("tools.1.input_schema must", [TOOL, {"name": "b"}]),
        ("parameters is unknown", [{"name": "a", "parameters": {"type": "object"}}]),
        ("type is not supported", [TOOL | {"type": "function"}]),
        ("name must", [{"input_schema": {"type": "object"}}]),
        ("name must", [TOOL | {"name": "read file"}]),
        ("name must", [TOOL | {"name": "läs"}]),
        ("names must be unique", [TOOL, TOOL]),
        ("description must", [TOOL | {"description": ["Run", "it."]}]),
        ("input_schema must", [TOOL | {"input_schema": {}}]),
        ("input_schema must", [TOOL | {"input_schema": {"path": {"type": "string"}}}]),
        ("properties must", [schema(properties=["path"])]),
        ("properties.path must", [schema(properties={"path": "string"})]),
        ("properties.path.type must", [schema(properties={"path": {"type": "str"}})]),
        ("paths.items.type must", [schema(properties={"paths": {"items": {"type": "str"}}})]),
        ("required must", [schema(required="path")]),
    ],
)
def test_a_malformed_tool_gets_a_400_that_says_where(send, reason, tools):
    with pytest.raises(anthropic.BadRequestError, match=reason):
        send(user(TEXT), tools=tools)


def test_an_unusual_but_valid_tool_is_accepted(send):
    fields = {"a": {"type": ["string", "null"]}, "b": {"enum": [1]}, "c": True, "type": {}}
    tool = schema(properties=fields, required=["a"], additionalProperties=False)
    assert send(user(TEXT), tools=[tool | CACHE | {"name": "A-b_1", "strict": True}])["content"]


@pytest.mark.parametrize("streamed", [False, True])
def test_redacted_thinking_arrives_whole_and_can_be_sent_back(send, server, streamed):
    server.model = script(Reply([REDACTED, CALL]), "Done.")
    content = send(user(TEXT), streamed=streamed)["content"]
    assert content[1:] == [REDACTED, CALL]
    assert send(user(TEXT), assistant(*content), user(RESULT))["content"][-1]["text"] == "Done."


def test_a_tail_can_follow_a_summary_once_its_thinking_is_removed(send, server):
    server.model = script(CALL, "Done.", "Yes.")
    thinking, asked = send(user(TEXT))["content"]
    summary = user(TEXT | {"text": "A summary."})
    with pytest.raises(anthropic.BadRequestError, match="signature"):
        send(summary, assistant(thinking, asked), user(RESULT))
    kept = [summary, assistant(asked), user(RESULT)]
    assert send(*kept, assistant(*send(*kept)["content"]), user(TEXT))["content"]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_refusal_carries_its_details(send, server, streamed):
    details = {"type": "refusal", "explanation": "Not this."}
    server.model = script(Reply([], "refusal", stop_details=details))
    assert send(user(TEXT), streamed=streamed)["stop_details"] == details


@pytest.mark.parametrize("raw_type", ["", "text/html"])
def test_a_failure_can_say_how_long_to_wait(send, server, raw_type):
    server.model = script(Failure(429, "Slow down.", raw_type, {"Retry-After": "90"}))
    with pytest.raises(anthropic.RateLimitError) as raised:
        send(user(TEXT))
    headers = raised.value.response.headers
    assert headers["retry-after"] == "90" and "retry-after-ms" not in headers  # that one would win


def test_a_signature_is_bound_to_its_past(send):
    thinking, text = send(user(TEXT))["content"]
    tail = [assistant(thinking, text), user(TEXT)]
    assert send(user(TEXT | CACHE), *tail, tool_choice={"type": "none"}, **CACHE)["content"]
    for history, options in [
        ([user(TEXT | {"text": "Edited."}), *tail], {}),
        ([user(TEXT), *tail], {"system": "New."}),
        ([user(TEXT), *tail], {"tools": [TOOL]}),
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
