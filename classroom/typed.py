"""Turns a line that a student typed into text or a tool call."""

import difflib
import json
import re

from classroom.exchange import call
from classroom.rules import Json
from classroom.show import usage_of

HELP = r"""You are the model. Type each reply on one line:
  Any text                          an answer, which ends the turn
  bash echo hello                   a call of a tool that needs only one argument
  write_file path=a content="x\n"   a call of any tool; in "double quotes", \n is a new line
  bash pwd +                        a + at the end adds your next line to the same reply
  say bash is a shell               an answer that starts with the name of a tool
  !rm_rf path=x                     a wrong call, sent as it is, to see what the agent does
The tools really run. At you>, and when the agent asks for permission, you are the user.
To leave, wait for you> and type q."""
ARGUMENT = re.compile(
    r"""\s*(\w+)=(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(?!["'])(.*?))(?=\s+\w+=|\s*$)""", re.DOTALL
)
_HOW_TO_ANSWER = 'If you meant an answer, start the line with the word "say".'
ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}


class Typo(Exception):
    """The line cannot be used. The message says why."""


def parse(line: str, tools: list[Json]) -> str | Json:
    if not line.strip():
        raise Typo("A reply cannot be empty.")
    name = line.split()[0]
    rest = line.lstrip().removeprefix(name).lstrip()
    if name == "say" and rest:
        return rest
    known = {tool["name"]: tool for tool in tools}
    if name.startswith("!"):
        return call(name[1:], **arguments(rest))
    if name in known:
        schema = known[name]["input_schema"]
        try:
            return call(name, **checked(unnamed(rest, schema) or arguments(rest), schema))
        except Typo as typo:
            raise Typo(f"{typo} Use: {usage_of(known[name])}\n{_HOW_TO_ANSWER}") from None
    similar = difflib.get_close_matches(name, known, cutoff=0.75)
    looks_like_a_call = re.match(r"\w+=", rest) or (similar and len(rest.split()) == 1)
    if looks_like_a_call:
        choices = " or ".join(similar or known)
        raise Typo(f"This request has no tool {name}. Did you mean {choices}?\n{_HOW_TO_ANSWER}")
    return line


def unnamed(text: str, schema: Json) -> dict[str, str]:
    """The one argument that a tool needs may go without its name, as the lessons show it."""
    names = schema.get("properties", {})
    needed = schema.get("required") or list(names)
    named = re.match(r"\w+=", text) or any(f" {name}=" in text for name in names)
    return {needed[0]: text} if text and len(needed) == 1 and not named else {}


def arguments(text: str) -> dict[str, str]:
    found = {}
    while text.strip():
        match = ARGUMENT.match(text)
        if not match:
            raise Typo(f"Write name=value, with all quotes closed. Look at: {text.strip()}.")
        name, double, single, bare = match.groups()
        if name in found:
            raise Typo(f"{name} is given twice.")
        unescaped = re.sub(r"\\(.)", lambda pair: ESCAPES.get(pair[1], pair[0]), double or "")
        found[name] = unescaped or single or bare or ""
        text = text[match.end() :]
    return found


def checked(given: dict[str, str], schema: Json) -> Json:
    values: Json = {}
    for name, text in given.items():
        kind = schema.get("properties", {}).get(name)
        if kind is None:
            raise Typo(f"There is no argument {name}. If that is part of a value, use quotes.")
        try:
            values[name] = text if kind.get("type", "string") == "string" else json.loads(text)
        except ValueError:
            raise Typo(f"{name} must be of type {kind.get('type')}.") from None
        if "enum" in kind and values[name] not in kind["enum"]:
            raise Typo(f"{name} cannot be {text}.")
    if missing := [name for name in schema.get("required", []) if name not in values]:
        raise Typo(f"Missing: {', '.join(missing)}.")
    return values
