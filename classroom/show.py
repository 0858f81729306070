"""Prints what is new in each request."""

import json
from collections.abc import Iterator

from classroom.exchange import Request
from classroom.rules import Json, blocks_of, fingerprints, flatten, plain_text
from classroom.terminal import say
from classroom.usage import tokens


def block_text(block: Json) -> str:
    if block["type"] == "tool_use":
        return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
    if block["type"] == "tool_result":
        return plain_text(block.get("content", ""))
    return str(block[block["type"]])


class Watcher:
    """A block is new unless it was seen before with exactly the same past."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def new_blocks(self, body: Json) -> Iterator[tuple[str, Json]]:
        setup = len(flatten(body | {"messages": []}))
        marks = iter(fingerprints(flatten(body))[setup + 1 :])
        for index, message in enumerate(body["messages"]):
            for block in blocks_of(message["content"]):
                if (mark := next(marks)) not in self.seen:
                    self.seen.add(mark)
                    yield f"messages[{index}] {message['role']} {block['type']}", block

    def in_brief(self, body: Json) -> None:
        """One line a block."""
        blocks = list(self.new_blocks(body))
        if blocks and blocks[0][0].startswith("messages[0]"):
            say("  | a fresh messages[]; sizes are estimated tokens")
        for label, block in blocks:
            say(f"  | {label:32} {tokens(block):>6,}  {' '.join(block_text(block).split())[:50]}")

    def in_full(self, request: Request) -> None:
        """All that a model would have to go on."""
        say(f"\n==== A request with {len(request.messages)} message(s) ====")
        setup = fingerprints(flatten(request.body | {"messages": []}))[-1]
        if setup in self.seen:
            say(f"system, as before: {request.system[:50]}...\ntools: {', '.join(request.tools)}")
        else:
            self.seen.add(setup)
            say(f"system:\n{request.system}\ntools:")
            for tool in request.body.get("tools", []):
                say(f"  {usage_of(tool)}\n      {' '.join(tool.get('description', '').split())}")
        if "tool_choice" in request.body:
            say(f"tool_choice: {request.body['tool_choice']['type']}")
        newest = [(f"user {block['type']}", block) for block in request.new_blocks]
        for label, block in list(self.new_blocks(request.body)) or newest:
            say(f"{label}{' (is_error)' if block.get('is_error') else ''}:\n{block_text(block)}")


def usage_of(tool: Json) -> str:
    schema, words = tool["input_schema"], [tool["name"]]
    for name, kind in schema.get("properties", {}).items():
        word = f"{name}=<{'|'.join(map(str, kind.get('enum', [kind.get('type')])))}>"
        words.append(word if name in schema.get("required", []) else f"[{word}]")
    return " ".join(words)
