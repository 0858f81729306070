"""What the Messages API rejects, so that the stand-in can reject it too."""

import hashlib
import json
import re
from typing import Any

Json = dict[str, Any]
THINKING = ("thinking", "redacted_thinking")
TOOL_KEYS = {"name", "description", "input_schema", "type", "cache_control", "strict"}
TOOL_KEYS |= {"input_examples", "defer_loading", "eager_input_streaming", "allowed_callers"}
SCHEMA_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")


class Rejected(Exception):
    """The request gets a 400 with this message."""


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


def require(condition: object, message: str) -> None:
    if not condition:
        raise Rejected(message)


def check_request(body: Json) -> None:
    require(body.get("model") and body.get("max_tokens"), "model and max_tokens are required")
    choice = body.get("tool_choice", {"type": "auto"})["type"]
    require(choice in ("auto", "none"), f"tool_choice {choice} is not supported")
    tools = body.get("tools", [])
    require(isinstance(tools, list), "tools must be a list of tool definitions")
    for index, tool in enumerate(tools):
        check_tool(f"tools.{index}", tool)
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tool names must be unique")
    check_turns(body["messages"])
    blocks = flatten(body)
    for past, (_, block) in zip(fingerprints(blocks), blocks, strict=False):
        if block.get("type") == "thinking":
            valid = block["signature"] == signature(past, block["thinking"])
            require(valid, "invalid signature: a thinking block, or what came before it, changed")


def check_tool(where: str, tool: Any) -> None:
    shape = "a tool definition is an object with name, description and input_schema"
    require(isinstance(tool, dict), f"{where}: {shape}")
    for key in tool:
        require(key in TOOL_KEYS, f"{where}.{key} is unknown: {shape}")
    require(tool.get("type") in (None, "custom"), f"{where}.type is not supported: {shape}")
    named = isinstance(tool.get("name"), str) and re.fullmatch(r"(?a)[\w-]{1,128}", tool["name"])
    require(named, f"{where}.name must be 1 to 128 letters, digits, _ or -")
    require(isinstance(tool.get("description", ""), str), f"{where}.description must be a string")
    schema, where = tool.get("input_schema"), f"{where}.input_schema"
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    require(is_object, f'{where} must be a JSON schema with "type": "object"')
    check_schema(where, schema)


def check_schema(where: str, schema: Any) -> None:
    if isinstance(schema, bool):  # the schemas for anything and for nothing
        return
    require(isinstance(schema, dict), f'{where} must be a schema, such as {{"type": "string"}}')
    kinds, required = schema.get("type", []), schema.get("required") or []
    for kind in kinds if isinstance(kinds, list) else [kinds]:
        require(kind in SCHEMA_TYPES, f"{where}.type must be one of: {', '.join(SCHEMA_TYPES)}")
    listed = isinstance(required, list) and all(isinstance(name, str) for name in required)
    require(listed, f"{where}.required must be a list of names")
    properties = schema.get("properties")
    require(isinstance(properties, dict | None), f"{where}.properties must map names to schemas")
    for name, part in (properties or {}).items():
        check_schema(f"{where}.properties.{name}", part)
    check_schema(f"{where}.items", schema.get("items", True))


def check_turns(messages: list[Json]) -> None:
    turns: list[tuple[str, list[Json]]] = []
    for message in messages:
        role, blocks = message["role"], blocks_of(message["content"])
        require(role in ("user", "assistant"), f"unknown role {role}")
        require(blocks, "a message must have content")
        require(blocks[-1]["type"] not in THINKING, "a message may not end in a thinking block")
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(blocks)
        else:
            turns.append((role, blocks))
    require(turns and turns[-1][0] == "user", "the history must end with a user message")
    waiting: list[str] = []
    for role, blocks in turns:
        for block in blocks:
            check_block(role, block)
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(set(waiting) <= set(answered), "a tool_use has no tool_result in the next message")
        require(sorted(answered) == sorted(waiting), "a tool_result has no tool_use of its own")
        leading = all(block["type"] == "tool_result" for block in blocks[: len(answered)])
        require(leading, "tool_result blocks must come first in their message")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(len(set(waiting)) == len(waiting), "tool_use ids must be unique in a reply")


def check_block(role: str, block: Json) -> None:
    kind = block["type"]
    allowed = ("text", "tool_result") if role == "user" else ("text", "tool_use", *THINKING)
    require(kind in allowed, f"a {role} message may not hold a {kind} block")
    if kind == "text":
        require(block["text"].strip(), "a text block may not be blank")
    elif kind == "redacted_thinking":
        require(block.get("data"), "a redacted_thinking block must keep its data")
    elif kind == "tool_use":
        require(isinstance(block["input"], dict), "the input of a tool_use must be an object")
    elif kind == "tool_result" and block.get("is_error"):
        require(block.get("content"), "a tool_result with is_error must have content")
