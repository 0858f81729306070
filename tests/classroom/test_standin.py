"""The stand-in rejects what the API rejects. Every other test leans on that."""

import anthropic
import pytest

from classroom.standin.messages import call, script
from classroom.standin.rules import Rejected, check_request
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


def with_result(**changes):
    return {"messages": [user(TEXT), assistant(CALL), user(RESULT | changes)]}


def with_reply(*blocks):
    return {"messages": [user(TEXT), assistant(*blocks), user(TEXT)]}


def with_tool(**changes):
    return {"tools": [TOOL | changes]}


def with_schema(**changes):
    return with_tool(input_schema={"type": "object"} | changes)


TOOL = {"name": "a", "input_schema": {"type": "object"}}
SYSTEM = {"role": "system", "content": "Be brief."}
# Words from a rule's message, and a request that breaks only that rule.
BROKEN = [
    ("has no tool_result", with_reply(CALL)),
    ("has no tool_use", {"messages": [user(RESULT)]}),
    ("must come first", {"messages": [user(TEXT), assistant(CALL), user(TEXT, RESULT)]}),
    ("ids must be unique", with_reply(CALL, CALL)),
    ("end with a user", {"messages": [user(TEXT), assistant(TEXT)]}),
    ("first message has the role system", {"messages": [SYSTEM, user(TEXT)]}),
    ("unknown role tool", {"messages": [user(TEXT) | {"role": "tool"}]}),
    ("a message may not have the field name", {"messages": [user(TEXT) | {"name": "me"}]}),
    ("a message must have content", {"messages": [user()]}),
    ("a message's content must be", {"messages": [{"role": "user", "content": TEXT}]}),
    ("may not be blank", {"messages": [user(TEXT | {"text": " "})]}),
    ("may not hold a tool_use", {"messages": [user(CALL)]}),
    ("a text block may not have the field id", {"messages": [user(TEXT | {"id": "a"})]}),
    ("is_error must have content", with_result(content="", is_error=True)),
    ("a tool_result's content must be", with_result(content={"output": "ok"})),
    ("a tool_result's content must be", with_result(content=["ok"])),
    ("a tool_result's content must be", with_result(content=3)),
    ("may not hold a json", with_result(content=[{"type": "json"}])),
    ("end in a thinking", with_reply({"type": "thinking"})),
    ("must keep its data", with_reply({"type": "redacted_thinking"}, TEXT)),
    ("has changed", with_reply({"type": "thinking", "thinking": "", "signature": "x"}, TEXT)),
    ("input of a tool_use", with_reply(CALL | {"input": "ls"})),
    ("the field temperature", {"temperature": 0}),
    ("max_tokens are required", {"max_tokens": None}),
    ("cannot be disabled", {"thinking": {"type": "disabled"}}),
    ("have a budget", {"thinking": {"type": "adaptive", "budget_tokens": 1024}}),
    ("tool_choice any", {"tool_choice": {"type": "any"}}),
    ("a block of system may not", {"system": [TEXT | {"role": "system"}]}),
    ("tools must be a list", {"tools": TOOL}),
    ("names must be unique", {"tools": [TOOL, TOOL]}),
    ("tools.0: a tool definition", {"tools": ["bash"]}),
    ("parameters is unknown", with_tool(parameters={})),
    ("type is not supported", with_tool(type="function")),
    ("name must be 1 to 128", with_tool(name="read file")),
    ("have a docstring", with_tool(description=None)),
    ("description must be a string", with_tool(description=3)),
    ("must be a JSON schema", with_schema(type="string")),
    ("path must be a schema", with_schema(properties={"path": "string"})),
    ("type must be one of", with_schema(properties={"path": {"type": "str"}})),
    ("items.type must be", with_schema(properties={"paths": {"items": {"type": "str"}}})),
    ("required must be a list", with_schema(required="path")),
    ("properties must map", with_schema(properties=["path"])),
    ("lacks the field thread", {"thread": {}}),
    ("lacks the built-in tool", with_tool(type="bash_20250124")),
    ("lacks image blocks", {"messages": [user({"type": "image"})]}),
]
RIGHT = {"model": "m", "max_tokens": 9, "messages": [user(TEXT)]}


@pytest.mark.parametrize("words, fields", BROKEN, ids=[words for words, _ in BROKEN])
def test_each_rule_rejects_what_breaks_it(words, fields):
    with pytest.raises(Rejected, match=words):
        check_request(RIGHT | fields)


@pytest.mark.parametrize(
    "fields",
    [{"messages": [user(TEXT), SYSTEM]}, with_result(content=[TEXT]), with_result(content="")],
)
def test_what_only_looks_broken_is_accepted(fields, send):
    assert send(*fields["messages"])["content"]


def test_a_rejected_request_gets_a_400_with_the_reason(send):
    with pytest.raises(anthropic.BadRequestError, match="temperature"):
        send(user(TEXT), temperature=0)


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
