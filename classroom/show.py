"""Prints what is new in each request."""

import json
import re
from collections.abc import Iterator

from classroom.exchange import Request
from classroom.rules import Json, blocks_of, fingerprints, flatten, plain_text
from classroom.terminal import say
from classroom.usage import tokens

# Values that need no quotes. A lone argument may have spaces, if nothing in it looks like name=.
_ONE_WORD = r"""[^\s"']\S*"""
_WORDS = r"""(?!.*\s\w+=)[^\s"'](.*\S)?"""


def call_text(block: Json) -> str:
    """A call as it is typed in --play, with quotes only where they are needed."""
    words = [block["name"]]
    plain = _ONE_WORD if len(block["input"]) > 1 else _WORDS
    for name, value in block["input"].items():
        bare = isinstance(value, str) and re.fullmatch(plain, value)
        words.append(f"{name}={value if bare else json.dumps(value, ensure_ascii=False)}")
    return " ".join(words)


def block_text(block: Json) -> str:
    if block["type"] == "tool_use":
        return call_text(block)
    if block["type"] == "tool_result":
        return plain_text(block.get("content", ""))
    return str(block.get(block["type"], "(not readable)"))  # redacted_thinking holds no text


def brief_line(label: str, block: Json) -> str:
    text = " ".join(block_text(block).split())
    text = text if len(text) <= 50 else f"{text[:47]}..."
    return f"{label:32} {tokens(block):>6,}  {text}"


class Watcher:
    """A block is new unless it was seen before with exactly the same past."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.first: Request | None = None
        self.delegated: set[str] = set()  # the prompts of task calls

    def note_tasks(self, content: list[Json]) -> None:
        tasks = [block for block in content if block.get("name") == "task"]
        self.delegated |= {str(block["input"].get("prompt")) for block in tasks}

    def speaker(self, request: Request) -> str:
        """Told by tools and prompts: a student's agents may share a system prompt, or have none."""
        self.first = self.first or request
        if "task" not in self.first.tools:
            return "model"
        opening = plain_text(request.messages[0]["content"])
        parents_opening = plain_text(self.first.messages[0]["content"])
        was_delegated = opening in self.delegated and opening != parents_opening
        lacks_task = request.tools and "task" not in request.tools
        return "child" if lacks_task or was_delegated else "parent"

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
        self.note_tasks([block for _, block in blocks])
        margin = {"model": " ", "parent": "parent", "child": " child"}[self.speaker(Request(body))]
        if blocks and blocks[0][0].startswith("messages[0]"):
            say(f"{margin} | a fresh messages[]; sizes are estimated tokens")
        for label, block in blocks:
            say(f"{margin} | {brief_line(label, block)}")

    def in_full(self, request: Request) -> None:
        """All that a model would have to go on."""
        count = "1 message" if len(request.messages) == 1 else f"{len(request.messages)} messages"
        sender = self.speaker(request).replace("model", "agent")
        say(f"\n==== A request from the {sender}, with {count} ====")
        setup = fingerprints(flatten(request.body | {"messages": []}))[-1]
        if setup in self.seen:
            say(f"system and tools as before: {', '.join(request.tools) or '(none)'}")
        else:
            self.seen.add(setup)
            say(f"system: {request.system or '(none)'}\ntools:{'' if request.tools else ' (none)'}")
            for tool in request.body.get("tools", []):
                say(f"  {usage_of(tool)}\n      {' '.join(tool.get('description', '').split())}")
        if "tool_choice" in request.body:
            say(f"tool_choice: {request.body['tool_choice']['type']}")
        newest = [(f"user {block['type']}", block) for block in request.new_blocks]
        for label, block in list(self.new_blocks(request.body)) or newest:
            say(f"{label}{' (is_error)' if block.get('is_error') else ''}:\n{block_text(block)}")


def usage_of(tool: Json) -> str:
    schema = tool["input_schema"]
    words = [tool["name"]]
    for name, kind in schema.get("properties", {}).items():
        choices = kind.get("enum", [kind.get("type")])
        word = f"{name}=<{'|'.join(map(str, choices))}>"
        words.append(word if name in schema.get("required", []) else f"[{word}]")
    return " ".join(words)
