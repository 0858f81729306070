"""A person as the model."""

import json
import re
import sys
import threading

from classroom import say
from classroom.run.show import Watcher, usage_of
from classroom.standin.messages import Answer, Failure, Request, call
from classroom.standin.rules import Json

HELP = r"""You are the model. Type each reply on one line:
  Any text                          an answer, which ends the turn
  bash echo hello                   a call of a tool that needs only one argument
  TOOL name=a other="x\n"           a call of any tool; in "double quotes", \n is a new line
  bash pwd +                        a + at the end adds your next line to the same reply
  error prompt is too long          the server rejects the request, with the status 400
  say bash is a shell               an answer that starts with the name of a tool
  !rm_rf path=x                     a wrong call, sent as it is, to see what the agent does
The tools really run. When the agent asks for a prompt or a permission, you are the user.
After your answer, the agent prints that answer. To leave early, press Ctrl-C at model>."""
# name="text", name='text', or name=text up to the next name=
ARGUMENT = re.compile(r"""\s*(\w+)=(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(?!["'])(.*?))(?=\s+\w+=|$)""")
ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}


class Typo(Exception):
    """The line cannot be used. The message says why."""


class Player:
    """It runs on the server's thread, while the agent waits for its reply. So stdin is free."""

    def __init__(self) -> None:
        self.watcher = Watcher()
        self.asking = threading.Lock()
        self.last: tuple[Json, Answer] = ({}, "")

    def __call__(self, request: Request) -> Answer:
        has_waited = self.asking.locked()
        with self.asking:
            # If the person takes very long, the SDK sends the same request again.
            if not has_waited or request.body != self.last[0]:
                self.last = (request.body, self.read_reply(request))
            return self.last[1]

    def read_reply(self, request: Request) -> Answer:
        self.watcher.in_full(request)
        role = "child" if self.watcher.sender(request) == "child" else "model"
        parts: list[str | Json] = []
        while True:
            print(f"{role}> ", end="", flush=True)
            if not (line := sys.stdin.readline()):
                return Failure(410, "your input ended before you gave a reply")
            line = line.strip()
            if line.startswith("error "):
                return Failure(400, line.removeprefix("error "))
            try:
                parts.append(parse(line.removesuffix(" +").strip(), request.body.get("tools", [])))
            except Typo as typo:
                say(f'{typo}\nTry again. If you meant an answer, start with the word "say".')
                continue
            if not line.endswith(" +"):
                return parts


def parse(line: str, tools: list[Json]) -> str | Json:
    if not line:
        raise Typo("A reply cannot be empty.")
    name, _, rest = line.partition(" ")
    known = {tool["name"]: tool for tool in tools}
    if name == "say" and rest:
        return rest
    if name.startswith("!"):
        return call(name[1:], **arguments(rest))
    if name in known:
        schema = known[name]["input_schema"]
        try:
            return call(name, **typed(unnamed(rest, schema) or arguments(rest), schema))
        except Typo as typo:
            raise Typo(f"{typo} Use: {usage_of(known[name])}") from None
    if ARGUMENT.match(rest):
        raise Typo(f"This request has no tool {name}. It has: {', '.join(known)}.")
    return line


def unnamed(text: str, schema: Json) -> dict[str, str]:
    """The one argument that a tool needs may go without its name."""
    needed = schema.get("required", [])
    has_a_name = any(f" {name}=" in f" {text}" for name in schema.get("properties", {}))
    return {needed[0]: text} if text and len(needed) == 1 and not has_a_name else {}


def arguments(text: str) -> dict[str, str]:
    found = {}
    while text:
        if not (match := ARGUMENT.match(text)):
            raise Typo(f"Write name=value, with all quotes closed. Look at: {text.strip()}.")
        name, double, single, bare = match.groups()
        unescaped = re.sub(r"\\(.)", lambda pair: ESCAPES.get(pair[1], pair[0]), double or "")
        found[name] = unescaped or single or bare or ""
        text = text[match.end() :]
    return found


def typed(given: dict[str, str], schema: Json) -> Json:
    """Give each value the type that the schema asks for."""
    values: Json = {}
    for name, text in given.items():
        if name not in schema.get("properties", {}):
            raise Typo(f"There is no argument {name}. If that is part of a value, use quotes.")
        kind = schema["properties"][name].get("type", "string")
        try:
            values[name] = text if kind == "string" else json.loads(text)
        except ValueError:
            raise Typo(f"{name} must be of type {kind}.") from None
    if missing := [name for name in schema.get("required", []) if name not in values]:
        raise Typo(f"Missing: {', '.join(missing)}.")
    return values
