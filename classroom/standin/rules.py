"""What the Messages API rejects, so that the stand-in can reject it too."""

import hashlib
import itertools
import json
import re
from typing import Any

Json = dict[str, Any]
THINKING = ("thinking", "redacted_thinking")
TOOL_KEYS = {"name", "description", "input_schema", "type", "cache_control", "strict"}
TOOL_KEYS |= {"input_examples", "defer_loading", "eager_input_streaming", "allowed_callers"}
SCHEMA_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_REQUEST_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream"}
_REQUEST_FIELDS |= {"cache_control", "container", "diagnostics", "inference_geo", "metadata"}
_REQUEST_FIELDS |= {"output_config", "service_tier", "speed", "stop_sequences", "thinking"}
# The API has these too, but the stand-in does not.
_OTHER_FIELDS = {"billing_policy", "compaction", "context_management", "fallback_credit_token"}
_OTHER_FIELDS |= {"fallbacks", "mcp_servers", "prefill", "resumption", "server_timeout_minutes"}
_OTHER_FIELDS |= {"thread"}
_OTHER_BLOCKS = ("image", "document", "search_result", "tool_addition", "tool_removal")
_BLOCK_FIELDS = {  # and any block may have cache_control
    "text": {"type", "text", "citations"},
    "tool_use": {"type", "id", "name", "input", "caller", "toolset_name"},
    "tool_result": {"type", "tool_use_id", "content", "is_error", "status", "toolset_name"},
    "thinking": {"type", "thinking", "signature"},
    "redacted_thinking": {"type", "data"},
}
_BLOCKS_OF_ROLE = {
    "user": ("text", "tool_result"),
    "assistant": ("text", "tool_use", *THINKING),
    "system": ("text",),
}


class Rejected(Exception):
    """The request gets a 400 with this message."""


class Lacking(Rejected):
    """The API may accept the request, but the stand-in cannot answer it."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"the stand-in lacks {feature}. That is its own limit, not the API's.")


def blocks_of(content: str | list[Json]) -> list[Json]:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]


def plain_text(content: str | list[Json]) -> str:
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")


def flatten(body: Json) -> list[tuple[str, Json]]:
    """Every block with its role, in the order in which a model reads them."""
    sections = [("tools", body.get("tools", [])), ("system", body.get("system", []))]
    sections += [(message["role"], message["content"]) for message in body["messages"]]
    return [(role, block) for role, content in sections for block in blocks_of(content)]


def fingerprints(blocks: list[tuple[str, Json]]) -> list[str]:
    """Entry n identifies the first n blocks. Signatures and the cache both rest on it."""
    running = hashlib.sha256()
    found = [running.hexdigest()]
    for block in blocks:
        running.update(json.dumps(block, sort_keys=True).encode())
        found.append(running.hexdigest())
    return found


def signature(past: str, thinking: str) -> str:
    return hashlib.sha256(json.dumps([past, thinking]).encode()).hexdigest()[:16]


def sign(body: Json, reply: list[Json]) -> str:
    """The signature of the thinking block with which this part of a reply ends."""
    return _signatures([*flatten(body), *(("assistant", block) for block in reply)])[-1][1]


def _signatures(blocks: list[tuple[str, Json]]) -> list[tuple[Json, str]]:
    """Each thinking block, with the signature that it would get where it now stands.

    The first part binds it to all that came before, thinking apart. The second binds it to the
    thinking block before it, if there is one. So the oldest block can go, but not a middle one.
    """
    pasts = fingerprints([each for each in blocks if each[1].get("type") not in THINKING])
    position = 0  # in pasts
    link = ""
    found = []
    for _, block in blocks:
        if block.get("type") not in THINKING:
            position += 1
            continue
        if block["type"] == "thinking":
            found.append((block, signature(pasts[position], block["thinking"]) + link))
        link = "." + signature("", json.dumps(block, sort_keys=True))
    return found


def require(condition: object, message: str) -> None:
    if not condition:
        raise Rejected(message)


def _check_fields(where: str, given: Json, known: set[str]) -> None:
    for name in given:
        require(name in known, f"{where} may not have the field {name}")


def check_request(body: Json) -> None:
    if others := sorted(_OTHER_FIELDS & set(body)):
        raise Lacking(f"the field {others[0]}")
    _check_fields("a request", body, _REQUEST_FIELDS)
    require(body.get("model") and body.get("max_tokens"), "model and max_tokens are required")
    choice = body.get("tool_choice", {"type": "auto"})["type"]
    require(choice in ("auto", "none"), f"tool_choice {choice} is not supported")
    thinking = body.get("thinking") or {"type": "adaptive"}
    is_adaptive = thinking["type"] == "adaptive" and "budget_tokens" not in thinking
    require(is_adaptive, "thinking cannot be disabled, or have a budget. Leave that field out.")
    tools = body.get("tools", [])
    require(isinstance(tools, list), "tools must be a list of tool definitions")
    for index, tool in enumerate(tools):
        check_tool(f"tools.{index}", tool)
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tool names must be unique")
    check_turns(body["messages"])
    for block in blocks_of(body.get("system", [])):
        _check_fields("a block of system", block, _BLOCK_FIELDS["text"])
    for block, expected in _signatures(flatten(body)):
        # With no link expected, this is the oldest block that was kept, and its own link is free.
        valid = expected in (block["signature"], block["signature"].partition(".")[0])
        advice = "Send the history whole and unchanged, or else replace all of it."
        require(valid, f"a thinking block, or what came before it, has changed. {advice}")


def check_tool(where: str, tool: Any) -> None:
    shape = "a tool definition is an object with name, description and input_schema"
    require(isinstance(tool, dict), f"{where}: {shape}")
    if re.fullmatch(r"\w+_\d{8}", str(tool.get("type"))):
        raise Lacking(f"the built-in tool {tool['type']}")
    for key in tool:
        require(key in TOOL_KEYS, f"{where}.{key} is unknown: {shape}")
    require(tool.get("type") in (None, "custom"), f"{where}.type is not supported: {shape}")
    named = isinstance(tool.get("name"), str) and re.fullmatch(r"(?a)[\w-]{1,128}", tool["name"])
    require(named, f"{where}.name must be 1 to 128 letters, digits, _ or -")
    description = tool.get("description", "")
    problem = f"{where}.description must be a string"
    require(description is not None, f"{problem}. Does the tool {tool['name']} have a docstring?")
    require(isinstance(description, str), problem)
    schema = tool.get("input_schema")
    where = f"{where}.input_schema"
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    require(is_object, f'{where} must be a JSON schema with "type": "object"')
    check_schema(where, schema)


def check_schema(where: str, schema: Any) -> None:
    if isinstance(schema, bool):  # the schemas for anything and for nothing
        return
    require(isinstance(schema, dict), f'{where} must be a schema, such as {{"type": "string"}}')
    kinds = schema.get("type", [])
    for kind in kinds if isinstance(kinds, list) else [kinds]:
        require(kind in SCHEMA_TYPES, f"{where}.type must be one of: {', '.join(SCHEMA_TYPES)}")
    required = schema.get("required") or []
    listed = isinstance(required, list) and all(isinstance(name, str) for name in required)
    require(listed, f"{where}.required must be a list of names")
    properties = schema.get("properties")
    require(isinstance(properties, dict | None), f"{where}.properties must map names to schemas")
    for name, part in (properties or {}).items():
        check_schema(f"{where}.properties.{name}", part)
    check_schema(f"{where}.items", schema.get("items", True))


def is_content(value: Any) -> bool:
    is_list = isinstance(value, list) and all(isinstance(block, dict) for block in value)
    return isinstance(value, str) or (is_list and all("type" in block for block in value))


def _check_message(message: Json) -> None:
    _check_fields("a message", message, {"role", "content"})
    require(message["role"] in _BLOCKS_OF_ROLE, f"unknown role {message['role']}")
    require(
        is_content(message["content"]), "a message's content must be a text, or a list of blocks"
    )
    blocks = blocks_of(message["content"])
    require(blocks, "a message must have content")
    require(blocks[-1]["type"] not in THINKING, "a message may not end in a thinking block")


def check_turns(messages: list[Json]) -> None:
    for message in messages:
        _check_message(message)
    awaits_a_reply = messages and messages[-1]["role"] != "assistant"
    require(awaits_a_reply, "the history must end with a user message")
    advice = "A system prompt goes in the request's field system."
    require(messages[0]["role"] != "system", f"the first message has the role system. {advice}")
    waiting: list[str] = []
    # The API takes consecutive messages of one role as one.
    for role, group in itertools.groupby(messages, lambda message: message["role"]):
        blocks = [block for message in group for block in blocks_of(message["content"])]
        for block in blocks:
            check_block(role, block)
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        advice = "Append the reply, and then one user message with a result for each call's id."
        require(set(waiting) <= set(answered), f"a tool_use has no tool_result. {advice}")
        require(sorted(answered) == sorted(waiting), f"a tool_result has no tool_use. {advice}")
        leading = all(block["type"] == "tool_result" for block in blocks[: len(answered)])
        require(leading, "tool_result blocks must come first in their message")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(len(set(waiting)) == len(waiting), "tool_use ids must be unique in a reply")


def check_block(role: str, block: Json) -> None:
    kind = block["type"]
    if kind in _OTHER_BLOCKS:
        raise Lacking(f"{kind} blocks")
    allowed = _BLOCKS_OF_ROLE.get(role, ["text"])
    require(kind in allowed, f"{role} content may not hold a {kind} block")
    _check_fields(f"a {kind} block", block, _BLOCK_FIELDS[kind] | {"cache_control"})
    if kind == "text":
        require(block["text"].strip(), "a text block may not be blank")
    elif kind == "redacted_thinking":
        require(block.get("data"), "a redacted_thinking block must keep its data")
    elif kind == "tool_use":
        require(isinstance(block["input"], dict), "the input of a tool_use must be an object")
    elif kind == "tool_result":
        content = block.get("content", "")
        require(is_content(content), "a tool_result's content must be a text, or a list of blocks")
        require(
            content or not block.get("is_error"), "a tool_result with is_error must have content"
        )
        for part in [] if isinstance(content, str) else content:
            check_block("tool_result", part)
