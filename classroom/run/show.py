"""Prints what a request holds."""

import json
from collections.abc import Iterator

from classroom import say
from classroom.standin.messages import Request
from classroom.standin.rules import Json, blocks_of, fingerprints, flatten, plain_text
from classroom.standin.usage import tokens


def block_text(block: Json) -> str:
    if block["type"] == "tool_use":
        arguments = (f"{name}={json.dumps(value)}" for name, value in block["input"].items())
        return " ".join([block["name"], *arguments])
    if block["type"] == "tool_result":
        return plain_text(block.get("content", ""))
    return str(block.get(block["type"], "(not readable)"))  # redacted_thinking holds no text


def labelled_blocks(request: Request) -> Iterator[tuple[str, Json]]:
    for index, message in enumerate(request.messages):
        for block in blocks_of(message["content"]):
            yield f"messages[{index}] {message['role']} {block['type']}", block


def brief_line(label: str, block: Json) -> str:
    text = " ".join(block_text(block).split())
    text = text if len(text) <= 50 else f"{text[:47]}..."
    return f"{label:31} {tokens(block):>6,}  {text}"


def list_messages(title: str, request: Request) -> None:
    lines = [f"  {brief_line(label, block)}" for label, block in labelled_blocks(request)]
    say("\n".join(["", f"{title}, with each block's size in tokens:", *lines, ""]))


def usage_of(tool: Json) -> str:
    schema = tool["input_schema"]
    words = [tool["name"]]
    for name, kind in schema.get("properties", {}).items():
        word = f"{name}={'|'.join(map(str, kind.get('enum', ['...'])))}"
        words.append(word if name in schema.get("required", []) else f"[{word}]")
    return " ".join(words)


class Watcher:
    """Prints only what is new. A block is old if it was sent before, with the same past."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.has_seen_task = False

    def sender(self, request: Request) -> str:
        if "task" in request.tools:
            self.has_seen_task = True
            return "parent"
        return "child" if self.has_seen_task else "agent"

    def new_blocks(self, request: Request) -> list[tuple[str, Json]]:
        blocks = list(labelled_blocks(request))
        marks = fingerprints(flatten(request.body))[-len(blocks) :]
        new = [block for block, mark in zip(blocks, marks, strict=True) if mark not in self.seen]
        self.seen.update(marks)
        return new

    def in_brief(self, request: Request) -> None:
        say(f"{self.sender(request):>6} | a request, with these new blocks:")
        for label, block in self.new_blocks(request):
            say(f"{self.sender(request):>6} | {brief_line(label, block)}")

    def in_full(self, request: Request) -> None:
        """All that a model would have to go on."""
        say(f"\n==== A request from the {self.sender(request)} ====")
        setup = fingerprints(flatten(request.body | {"messages": []}))[-1]
        if setup not in self.seen:
            self.seen.add(setup)
            say(f"system: {request.system or '(none)'}\ntools:")
            for tool in request.body.get("tools", []):
                say(f"  {usage_of(tool)}\n      {' '.join(tool.get('description', '').split())}")
        blocks = list(labelled_blocks(request))
        new = self.new_blocks(request) or blocks[-1:]
        if len(new) < len(blocks):
            say("(The system prompt, the tools and the earlier messages are sent again too.)")
        for label, block in new:
            say(f"{label}{' (is_error)' if block.get('is_error') else ''}:\n{block_text(block)}")
