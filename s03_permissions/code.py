"""Lesson 3: each tool call is allowed, put to the user, or denied.

Read the section "Permissions". Stop at the ==== banner: the rest is a toolbox."""

from __future__ import annotations

import argparse
import contextlib
import difflib
import functools
import importlib
import inspect
import io
import json
import logging
import marshal
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Any, NoReturn, cast

import anthropic
from dotenv import dotenv_values

Json = dict[str, Any]

SYSTEM = "You are a coding agent. Do the task with your tools, check your work, and answer briefly."
INTERRUPTED = "Error: interrupted. This call may have run in part, or not at all."


# ---- The loop ------------------------------------------------------------------------------------


def agent_loop(messages: list[Json], agent: Agent) -> str:
    """Call the model and run the tools that it asks for, until it answers without one."""
    for _ in range(agent.max_steps):
        content = call_model(messages, agent)
        reply = {"role": "assistant", "content": content}
        text = text_of(content)
        calls = [block for block in content if block["type"] == "tool_use"]  # {id, name, input}
        if not calls:
            if content:  # the API rejects an empty message
                messages.append(reply)
            return text
        show(text)
        # Each call needs a result, even after Ctrl-C, so start with placeholders.
        results = [tool_result(call, INTERRUPTED, is_error=True) for call in calls]
        messages += [reply, {"role": "user", "content": results}]  # results go back as the user
        for index, call in enumerate(calls):
            results[index] = run_tool(call, agent)  # this list is already in messages
    raise LimitReached("max_steps", f"Stopped after {agent.max_steps} steps without an answer.")


@dataclass
class Agent:
    """All that can differ between one agent and another."""

    system: str
    tools: dict[str, Tool]
    max_steps: int = 100
    mode: str = "ask"


def call_model(messages: list[Json], agent: Agent) -> list[Json]:
    """The model remembers nothing, so every request carries the whole history."""
    client, model = connect(*MAIN_ENDPOINT), MODEL_ID
    request: Json = {
        "model": model,
        "system": f"{agent.system}\n\n{SURROUNDINGS}",
        "tools": [tool.definition for tool in agent.tools.values()],
        "messages": messages,
        "max_tokens": MAX_TOKENS,
    }
    with sending(client, request, agent):  # shows the wait, and explains any error
        response = client.messages.create(**request)
    return accept(read_reply(response, agent))  # its blocks, as dicts; a cut-off reply raises


def text_of(content: list[Json]) -> str:
    return "\n".join(block.get("text") or "" for block in content).strip()


def user_message(text: str) -> Json:
    return {"role": "user", "content": clean(text)}


def run_turn(messages: list[Json], agent: Agent, prompt: str) -> bool:
    """Answer one prompt, and say whether that worked."""
    with surviving_failure(messages, agent, prompt):  # it ends the turn, not the conversation
        messages.append(user_message(prompt))
        if not (answer := agent_loop(messages, agent)):
            raise TurnFailed("empty_reply", "The model's reply was empty.")
        print(inert(answer), flush=True)  # inert: escape codes are spelled out
        return True
    return False  # the `with` caught a failure


def main() -> int:
    options = start_up()
    messages: list[Json] = []  # all the memory there is. MAIN is Agent(SYSTEM, TOOLS)
    if options.prompt:
        return 0 if run_turn(messages, MAIN, options.prompt) else 1
    while True:
        try:
            prompt = input("you> " if sys.stdin.isatty() and sys.stdout.isatty() else "").strip()
            if prompt in ("q", "exit"):
                return 0
            if prompt:
                run_turn(messages, MAIN, prompt)
        except KeyboardInterrupt:
            show("\n(q leaves)", DIM)
        except EOFError:
            return 0


# ---- Tools ---------------------------------------------------------------------------------------


class ToolError(Exception):
    """A failure that the model is told about, and can act on."""


def run_tool(call: Json, agent: Agent) -> Json:
    show(f"> {describe(call)}", CYAN)
    if refusal := check_call(call, agent) or check_permission(agent, call):
        result = tool_result(call, f"Error: {refusal}", is_error=True)
    else:
        try:
            result = tool_result(call, agent.tools[call["name"]].handler(**call["input"]))
        except Exception as error:
            result = tool_result(call, f"Error: {error}", is_error=True)
    show_result(call, result, agent, refusal)
    return result


def tool_result(call: Json, output: str, is_error: bool = False) -> Json:
    text = clip(output) if output.strip() else "(empty)"
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": is_error}


@dataclass(frozen=True)
class Tool:
    definition: Any  # what the model reads
    handler: Callable[..., str]  # what we run


TOOLS: dict[str, Tool] = {}
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def tool(**properties: Json) -> Callable[[Callable[..., str]], Callable[..., str]]:
    """Put a function in the table. Its docstring is the description that the model reads."""

    def register(handler: Callable[..., str]) -> Callable[..., str]:
        parameters = inspect.signature(handler).parameters.values()
        required = [each.name for each in parameters if each.default is each.empty]
        schema = {"type": "object", "properties": properties, "required": required}
        definition = {"name": handler.__name__, "description": inspect.getdoc(handler) or ""}
        TOOLS[handler.__name__] = Tool({**definition, "input_schema": schema}, handler)
        return handler

    return register


@tool(command=TEXT)
def bash(command: str) -> str:
    """Run a command in a new shell in the workspace, with no input."""
    with tempfile.TemporaryFile() as log:  # a pipe would keep us waiting for a background job
        problem = run_in_shell(command, log)
        output = read_ends(log)
    if problem:
        raise ToolError(f"{problem}\n{output}")
    return output if output.strip() else "(no output, exit code 0)"


def resolve(path: str) -> Path:
    """The workspace boundary. `~`, links and `..` are followed first, and then judged."""
    resolved = Path(os.path.realpath(WORKSPACE / os.path.expanduser(HOME_NAME.sub("~", path))))
    if not resolved.is_relative_to(WORKSPACE):
        raise ToolError(f"{path} is outside the workspace.")
    return resolved


@tool(path=TEXT, offset=INTEGER, limit=INTEGER)
def read_file(path: str, offset: int = 1, limit: int = 2000) -> str:
    """Read a text file: up to `limit` numbered lines, from line `offset` (the first is 1)."""
    return read_page(resolve(path), offset, limit)


@tool(path=TEXT, content=TEXT)
def write_file(path: str, content: str) -> str:
    """Create a file, with any folders that it needs, or replace all of its content."""
    save(resolve(path), content.encode(), overwrite=True)
    return f"Wrote {path}."


@tool(path=TEXT, old_text=TEXT, new_text=TEXT)
def edit_file(path: str, old_text: str, new_text: str) -> str:
    """Replace old_text, which must occur exactly once. Leave out read_file's line numbers."""
    save(resolve(path), replace_once(resolve(path), old_text, new_text))
    return f"Edited {path}."


@tool(pattern=TEXT)
def glob(pattern: str) -> str:
    """List files by path: *.py in the top folder, src/**/*.py at any depth under src. No {a,b}.
    Like grep, it skips node_modules and what git ignores, unless the path leads there."""
    wanted = relative(resolve(pattern)).split("/")
    paths = map(relative, walk(resolve(WILDCARD.split(pattern)[0])))  # from its fixed start
    return "\n".join(path for path in paths if matches(path.split("/"), wanted)) or "No files."


@tool(pattern=TEXT, path=TEXT)
def grep(pattern: str, path: str = ".") -> str:
    """Find lines that match a Python regular expression, in a file or under a folder."""
    return search(pattern, resolve(path)) or "No matches."


# ---- Permissions ---------------------------------------------------------------------------------

MODES = ("ask", "auto", "read-only")
READ_ONLY_TOOLS = {"read_file", "glob", "grep"}  # any other tool is assumed to write


def check_permission(agent: Agent, call: Json) -> str | None:
    """Why a call may not run, or None if it may."""
    writes = call["name"] not in READ_ONLY_TOOLS
    if call["name"] == "bash" and (denied := DENIED_COMMAND.search(call["input"]["command"])):
        return f"denied: {denied[1]} is never allowed."
    if "path" in call["input"] and (problem := check_path(call["input"]["path"], writes)):
        return f"denied: {problem}"
    if not writes or agent.mode == "auto":
        return None
    if agent.mode == "read-only":
        return f"denied: {call['name']} is not allowed in read-only mode."
    return None if user_approves(call) else f"denied by the user. {USERS_WORDS['last']}"


def user_approves(call: Json) -> bool:
    """Show all that the call would do, and take only a clear yes."""
    return ask_about(call, "[y/N]").lower() in ("y", "yes")


# ==== End of the lesson. Look things up below only when you need them. ============================
# ---- Toolbox: turns, requests and calls ----------------------------------------------------------
# An overflow has no code and no fixed wording, so suspect any rejection but of the history's shape.
TOO_LONG = re.compile(r"""(?ix) ^(?!RateLimit) .* (context.(size|length|limit|window) | token.limit
    | (?<!took.)too.?(long|large)) | ^(?P<guess>BadRequest|Unprocessable)(?!.*(tool_|signature))""")
JSON_TYPES: Json = {"string": str, "integer": int, "number": int | float, "boolean": bool}
JSON_TYPES |= {"array": list, "object": dict}


class TurnFailed(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class LimitReached(TurnFailed):
    """The agent used up what it was allowed."""


@contextlib.contextmanager
def sending(client: anthropic.Anthropic, request: Json, agent: Agent) -> Iterator[None]:
    """Show the wait for a reply, and turn the SDK's errors into TurnFailed."""
    try:
        show_status("waiting for the model")
        yield
    except (anthropic.APIError, json.JSONDecodeError) as error:
        host = client.base_url.host
        if PROXIES and not urllib.request.proxy_bypass(host):
            host = f"the proxy in {' or '.join(PROXIES)}, or from {host}"
        cause = start_of(" ".join(f"{type(error).__name__} from {host}: {error}".split()))
        hint = f" If the window is small, lower MAX_TOKENS ({MAX_TOKENS:,})."
        raise TurnFailed("api_error", cause + hint if TOO_LONG.search(cause) else cause) from error
    finally:
        show_status("")


def parsed(value: Any) -> Any:
    """What a JSON text stands for. Any other value is left as it is."""
    with contextlib.suppress(TypeError, ValueError):  # broken Unicode and NaN could not be resent
        data = json.dumps(json.loads(value, strict=False), ensure_ascii=False)
        return json.loads(data.encode(errors="replace"), parse_constant=str)
    return value


def read_reply(response: Any, agent: Agent) -> Json:
    if not (getattr(response, "content", None) or getattr(response, "stop_reason", None)):
        raise TurnFailed("api_error", "The server's reply is not a message. Check the base URL.")
    reply = cast(Json, parsed(json.dumps(response.to_dict(warnings=False))))
    return reply | {"content": reply.get("content") or []}  # some servers send null for nothing


def accept(reply: Json) -> list[Json]:
    """The blocks of a reply that are safe to act on and to send back."""
    reason = str(reply.get("stop_reason"))
    if reason not in ("end_turn", "tool_use", "stop_sequence"):
        # A cut-off tool call looks whole, so nothing in such a reply can be trusted.
        why = (reply.get("stop_details") or {}).get("explanation") or ""
        if reason == "max_tokens":
            why = f"A reply may have {MAX_TOKENS:,} tokens (MAX_TOKENS): work in smaller parts."
        raise TurnFailed(reason, f"The reply did not finish ({reason}), so none was used. {why}")
    content = [block for block in reply["content"] if block["type"] != "text" or text_of([block])]
    while content and content[-1]["type"].endswith("thinking"):  # a message may not end in one
        content.pop()
    for index, call in enumerate(block for block in content if block["type"] == "tool_use"):
        given = parsed(call.get("input") or {})  # some servers send it as text
        call["input"] = given if isinstance(given, dict) else {"not_an_object": given}
        if not call.get("id") or [block.get("id") for block in content].count(call["id"]) > 1:
            call["id"] = f"call_{time.time_ns()}_{index}"
    LAST_CALLS[:] = [block["name"] for block in content if block["type"] == "tool_use"]
    return content


@contextlib.contextmanager
def surviving_failure(messages: list[Json], agent: Agent, prompt: str) -> Iterator[None]:
    """Around a turn: any failure becomes a note in the history, and the conversation goes on."""
    before, known = list(messages), dict(SEEN)
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        note = f"[Turn ended: {reason_for(error)}] {error}"
        show(note, RED)
        if reason_for(error) == "refusal":  # while that turn is there, every request is refused
            messages[:] = before
            SEEN.update(known)
            note = "[A turn ended in a refusal, and was removed. Any changes to files remain.]"
        messages.append(user_message(note))  # so that the model knows too


def reason_for(error: BaseException) -> str:
    name = "interrupted" if isinstance(error, KeyboardInterrupt) else type(error).__name__
    return error.reason if isinstance(error, TurnFailed) else name


def check_call(call: Json, agent: Agent) -> str | None:
    """What is wrong with a call, if anything: a model can ask for whatever it likes."""
    if call["name"] not in agent.tools:
        return f"unknown tool {call['name']}. Use one of: {', '.join(agent.tools)}."
    given, schema = call["input"], agent.tools[call["name"]].definition["input_schema"]
    for key, value in list(given.items()):  # take what can mean only one thing
        if value is None and key not in schema.get("required", []):
            del given[key]
        elif "string" not in schema.get("properties", {}).get(key, TEXT).get("type", "string"):
            given[key] = int(value) if type(value) is float and value % 1 == 0 else parsed(value)
    return mismatch("input", given, schema)


def mismatch(name: str, value: Any, schema: Json) -> str | None:
    """The first way in which a value breaks a JSON schema, if any."""
    kind = JSON_TYPES.get(str(schema.get("type")), object)  # none, or several: take anything
    if not isinstance(value, kind) or (isinstance(value, bool) and kind not in (bool, object)):
        return f"{name} must be of type {schema['type']}."
    if missing := [key for key in schema.get("required", []) if key not in value]:
        return f"{missing[0]} is missing."
    for key in value if "properties" in schema else ():
        if key not in schema["properties"]:
            return f"{key} is unknown. Use only: {', '.join(schema['properties'])}."
        if problem := mismatch(key, value[key], schema["properties"][key]):
            return problem
    return None


def show_result(call: Json, result: Json, agent: Agent, refusal: str | None) -> None:
    text, failed = result["content"], result["is_error"]
    show(indent(start_of(text, 1, 4 if call["name"] == "bash" else 0)), RED if failed else DIM)


# ---- Toolbox: the tools and their limits ---------------------------------------------------------
MAX_FILE = 50 * 2**20  # bytes
SKIPPED = {".git", ".traces", ".venv", "venv", "__pycache__", "node_modules"}
LINE_END = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)")  # any style, but never half of a CRLF
HOME_NAME = re.compile(r"^(\$HOME|\$\{HOME\}|%USERPROFILE%)(?=[/\\])")
WILDCARD = re.compile(r"[^/\\]*[*?[]")  # the first part of a path that is not meant literally
SEEN: dict[Path, int] = {}  # a hash of each file, as the model first saw it, or last saw it whole
LAST_CALLS: list[str] = []  # the last reply's tools: a write cannot have seen a read beside it
SEARCH_TIMEOUT = 10  # seconds
# This catches accidents. It is not a sandbox: a shell has endless ways to spell a command.
DENIED_COMMAND = re.compile(r"""(?ix) (?: ^ | [;&|(){`!\n] ) \s*  # where a command can start
    (?: (?: if|then|else|do|while|env|exec|eval|nohup|time|xargs|sh|bash  # what may lead it
          | elif|until | -\w+ | \w+=\S* ) \s+ )*  # options and variables
    ["'\\]? (?: [\w./-]*/ )?  # a quote or a folder
    (sudo|su|doas|shutdown|reboot|halt|poweroff|mkfs(?:\.\w+)?) (?:\.exe)? (?![\w./=(-])""")
USERS_WORDS = {"last": ""}  # what the model is told of the last answer
# Nothing can stop a regular expression on every system, so it runs in a process of its own.
SEARCHER = r"""import faulthandler, marshal, operator, re, sys
faulthandler.dump_traceback_later(%(seconds)r, exit=True)
find, pipe = re.compile(%(pattern)a).search, open(0, "rb", 2**16)
for name, data in iter(lambda: pipe.peek(1) and marshal.load(pipe), b""):
    lines = map(bytes.decode, data.splitlines())
    for number, match in filter(operator.itemgetter(1), enumerate(map(find, lines), 1)):
        line, start = match.string, max(match.start() - 100, 0) if match.end() > 300 else 0
        part = "... " * (start > 0) + line[start : start + 300]
        print(f"{name}:{number}: {part}" + " ..." * (len(line) > start + 300))
        if sys.stdout.tell() > %(room)d:
            sys.exit(print("[Stopped here. Narrow the pattern or the path for more.]"))"""


def read_page(file: Path, offset: int, limit: int) -> str:
    lines, page, offset = read_lines(file), "", offset or 1
    if limit == 0 or limit < -1 or not 1 <= offset <= max(len(lines), 1):  # -1: no limit
        raise ToolError(f"offset and limit start at 1, and the file has {len(lines)} lines.")
    SEEN.setdefault(file, now := hash(file.read_bytes()))
    for number, line in enumerate(lines[offset - 1 :], offset):
        if page and (number == offset + limit or len(page) + len(line) > MAX_RESULT - 100):
            return f"{page}[The file has {len(lines)} lines. Go on with offset={number}.]"
        page += f"{number}\t{line}\n"
    SEEN[file] = now if offset == 1 and "write_file" not in LAST_CALLS else SEEN[file]
    return page


def replace_once(file: Path, old_text: str, new_text: str) -> bytes:
    (text, encoding), path = load(file), relative(file)
    if not old_text:
        raise ToolError("old_text is empty. To write a whole file, use write_file.")
    # The model writes LF whatever the file has, so each of its line ends matches any style.
    pattern = re.compile(LINE_END.pattern.join(map(re.escape, LINE_END.split(old_text))))
    if not (match := pattern.search(text)):
        raise ToolError(f"old_text was not found in {path}. Read the file and copy it exactly.")
    if pattern.search(text, match.start() + 1):
        raise ToolError(f"old_text occurs more than once in {path}. Include more lines around it.")
    if line_end := LINE_END.search(text, match.start()) or LINE_END.search(text):
        new_text = LINE_END.sub(line_end[0], new_text)
    with contextlib.suppress(UnicodeEncodeError):
        return pattern.sub(lambda _: new_text, text, 1).encode(encoding, "surrogateescape")
    raise ToolError(f"{path} is in {encoding}, which lacks a character of new_text.")


def search(pattern: str, root: Path) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ToolError(f"pattern is not a valid regular expression: {error}.") from error
    if not root.is_dir():
        load(root)  # a file that was asked for by name must say why it cannot be read
    code = SEARCHER % {"pattern": pattern, "seconds": SEARCH_TIMEOUT, "room": MAX_RESULT - 1000}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        pipes: Json = {"stdin": subprocess.PIPE, "stdout": log, "stderr": subprocess.DEVNULL}
        child: Any = subprocess.Popen([sys.executable, "-ISXutf8", "-c", code], 2**16, **pipes)
        with contextlib.suppress(OSError), child:  # it may leave before it has had every file
            for file in walk(root):
                text = ""
                with contextlib.suppress(ToolError, OSError):  # binary or unreadable
                    text = clean(load(file)[0].removeprefix("\ufeff"))
                marshal.dump((clean(relative(file)), text.encode()), child.stdin)
        log.seek(0)
        if child.returncode:
            raise ToolError(f"{log.read()}[Too slow. Simplify the pattern, or narrow the path.]")
        return log.read()


def relative(path: str | Path) -> str:
    return str(path).removeprefix(os.path.join(WORKSPACE, "")).replace(os.sep, "/")


def walk(root: Path, ignored: set[str] | None = None) -> Iterator[str]:
    """The project's own files. Links are not followed: they could lead anywhere."""
    if os.path.isfile(root):
        yield str(root)
    elif ignored is None or os.path.exists(root / ".git"):
        git = ["git", "-C", str(root), "-c", "core.fsmonitor="]  # that setting runs a program
        names = output_of(*git, "ls-files", "-oiz", "--exclude-standard", "--directory")
        ignored = {str(root / name) for name in names.split("\0")}
        ignored = ignored if {*map(str, root.glob("[!.]*"))} - ignored else set()  # all: asked for
    with contextlib.suppress(OSError):
        for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
            if entry.name in SKIPPED or entry.is_symlink() or entry.path in (ignored or ()):
                continue
            if not entry.is_dir() and not is_secret(entry.name):
                yield entry.path
            elif not is_secret(entry.name) and is_project_folder(Path(entry)):
                yield from walk(Path(entry), ignored)


def is_project_folder(folder: Path) -> bool:
    """Not a virtual environment under another name, nor a Windows junction."""
    return not os.path.exists(folder / "pyvenv.cfg") and folder.resolve() == folder


def matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":  # any number of folders
        return any(matches(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    same = parts[0] == pattern[0] or fnmatch(parts[0], pattern[0])  # a name may hold [brackets]
    return same and matches(parts[1:], pattern[1:])


def load(path: str | Path) -> tuple[str, str]:
    """A file's text, and the encoding that turns it back into the same bytes."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError) as error:
        paths = list(map(relative, walk(WORKSPACE)))
        near = [each for each in paths if os.path.basename(each) == Path(path).name][:3]
        near = near or difflib.get_close_matches(relative(path), paths, cutoff=0.5) or ["nothing"]
        raise ToolError(f"{relative(path)} does not exist. Near it: {', '.join(near)}.") from error
    if status.st_size >= MAX_FILE:
        raise ToolError(f"{relative(path)} is too large: the limit is {MAX_FILE // 2**20} MB.")
    if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
        raise ToolError(f"{relative(path)} is a folder or a device, not a regular file.")
    with open(path, "rb", buffering=0) as file:
        data = file.read()
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(data[:2], "utf-8")
    if encoding == "utf-8" and not data.isascii() and data.decode(errors="ignore").isascii():
        encoding = "cp1252"  # no sign of UTF-8, so Windows' form of Latin-1
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(encoding, "surrogateescape")):
            return text, encoding
    raise ToolError(f"{relative(path)} is a binary file, or in an encoding that is not supported.")


def read_lines(path: str | Path) -> list[str]:
    text = load(path)[0].removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def save(path: Path, data: bytes, overwrite: bool = False) -> None:
    """Write beside the file and then swap, so that a failure leaves the old content."""
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise ToolError(f"{relative(path)} is read-only, or not a regular file.")
    stale = path in SEEN and path.exists() and SEEN[path] != hash(path.read_bytes())
    if stale and overwrite:  # an edit keeps the change that the model has not seen; this would not
        raise ToolError(f"{relative(path)} has changed. Read it again, whole, or use edit_file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
        SEEN[path] = SEEN[path] if stale else hash(data)
    finally:
        draft.unlink(missing_ok=True)


def ask_about(call: Json, choices: str) -> str:
    """Show all that a call would do, as a diff if its file exists, and return the user's answer."""
    what, given = call["name"], call["input"]
    text = "\n".join(f"  {key}:\n{indent(str(value))}" for key, value in given.items())
    if what in ("write_file", "edit_file"):
        file = resolve(given["path"])
        what += f" on the {'existing' if file.exists() else 'new'} file {relative(file)!r}"
        with contextlib.suppress(ToolError, OSError):  # new, binary, or an edit that will fail
            SEEN.setdefault(file, file.is_file() and hash(file.read_bytes()))  # it may yet change
            (old, encoding), new = load(file.resolve(strict=True)), given.get("content")
            if new is None:
                edited = replace_once(file, given["old_text"], given["new_text"])
                new = edited.decode(encoding, "surrogateescape")
            diff = difflib.unified_diff(LINE_END.split(old), LINE_END.split(new), lineterm="")
            text = indent("\n".join([*diff][2:]) or "(no change, unless to line ends or encoding)")
    show(text)
    if sys.stdin.isatty():  # what was typed before the question is no answer to it
        console = importlib.import_module("msvcrt" if sys.platform == "win32" else "termios")
        while sys.platform == "win32" and console.kbhit():
            console.getwch()
        if sys.platform != "win32":
            console.tcflush(sys.stdin, console.TCIFLUSH)
    show(f"Allow {what}? {choices}", YELLOW)
    answer = ""
    with contextlib.suppress(EOFError):
        answer = input().strip()
    show("" if sys.stdin.isatty() else answer or "(no answer)")  # a pipe does not echo
    bare = answer.lower() in ("", "n", "no")
    USERS_WORDS["last"] = "Do not try another way round." if bare else f"They said: {answer}"
    return answer


def check_path(path: str, writes: bool) -> str | None:
    try:
        target = resolve(path)  # a link with a harmless name may point at a secret
    except (ToolError, OSError, ValueError) as error:
        return str(error)
    if is_secret(Path(path).name) or is_secret(target.name):
        return ".env files hold secrets."
    if writes and ".git" in relative(target).lower().split("/"):
        return "file tools do not write in .git."
    return None


def is_secret(name: str) -> bool:
    return bool(re.search(r"(?i)\.env$|^\.env\.(?!example$)", name))  # some systems ignore case


# ---- Toolbox: text, the terminal and the shell ---------------------------------------------------
MAX_RESULT = 20_000  # characters
MAX_OUTPUT = 256 * 2**20  # bytes that a command may print
DIM, RED, YELLOW, CYAN = "2", "31", "33", "36"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    """Text that is fit to send, show or store: no keys, and no broken Unicode."""
    for key in KEYS:
        text = text.replace(key, "[key hidden]")
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int = MAX_RESULT, unread: int = 0) -> str:
    """Keep both ends: a command starts with what it does and ends with how it went."""
    text, keep = clean(text), max(limit // 2 - 60, 0)  # clean first, or a cut could split a key
    cut = len(text) - 2 * keep + unread
    note = f"\n[{cut:,} characters cut. Ask for a smaller part to see them.]\n"
    return text if len(text) <= max(limit, 120) else text[:keep] + note + text[len(text) - keep :]


def start_of(text: str, lines: int = 4, last: int = 0) -> str:
    """The first lines of a text, up to 300 characters, and then its `last` ones."""
    text = clean(text).rstrip()
    start = "\n".join(text[:300].split("\n")[:lines])
    end = "".join(f"\n{line[:300]}" for line in text.split("\n")[lines:][-last:] if last)
    return text if start + end == text else f"{start} ...{end}"


def describe(call: Json) -> str:
    """A call as a person would write it."""
    given = {key: start_of(str(value), 1) for key, value in call["input"].items()}
    pairs = [f'{key}="{text}"' if " " in text else f"{key}={text}" for key, text in given.items()]
    return start_of(" ".join([call["name"], *(given.values() if len(given) == 1 else pairs)]))


def indent(text: str) -> str:
    return "    " + text.replace("\n", "\n    ")


def inert(text: str) -> str:
    """Spell out control characters, which could otherwise repaint the screen."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], clean(text).replace("\r\n", "\n"))


def show(text: str, colour: str = "") -> None:
    """All but the answer goes to stderr, so that the answer can be piped."""
    if text:
        text = inert(text)
        painted = colour and sys.stderr.isatty() and not os.getenv("NO_COLOR")
        print(f"\x1b[{colour}m{text}\x1b[0m" if painted else text, file=sys.stderr)


def show_status(text: str) -> None:
    if sys.stderr.isatty():
        print(f"{text:30}", end="\r", file=sys.stderr, flush=True)


def prepare_terminal() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if sys.platform == "win32":
        os.system("")  # has the side effect of turning on colour in older consoles
        return
    for ending in (signal.SIGHUP, signal.SIGTERM):  # leave in good order, killing any command
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    with contextlib.suppress(ImportError):
        if sys.stdin.isatty():  # a paste is then one prompt
            importlib.import_module("readline").parse_and_bind("set enable-bracketed-paste on")


def find_program(name: str) -> str | None:
    """Look on PATH, but never in the current folder, whose programs may be a stranger's."""
    git_bash = os.path.join(os.getenv("PROGRAMFILES", "C:/Program Files"), "Git", "bin")
    folders = [each for each in map(Path, [*os.get_exec_path(), git_bash]) if each.is_absolute()]
    for path in (folder / f"{name}{ending}" for folder in folders for ending in (".exe", "")):
        wsl = name == "bash" and re.search("(?i)system32|windowsapps", str(path))  # another machine
        if os.access(path, os.X_OK) and path.is_file() and path.parent != WORKSPACE and not wsl:
            return str(path)
    return None


def output_of(name: str, *arguments: str) -> str:
    """What a helper program prints, or nothing if it is missing or fails."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = [find_program(name) or os.devnull, *arguments]
        return os.fsdecode(subprocess.run(command, capture_output=True, timeout=10).stdout)
    return ""


def run_in_shell(command: str, log: IO[bytes]) -> str | None:
    """Run a command to its end, or kill it with all that it started. Says what went wrong."""
    # A background job outlives the watch below, so the system caps the size of its files.
    cap = f"ulimit -S -f {8 * MAX_OUTPUT // 1024} 2>/dev/null"
    # Bash reads the command from its input: as an argument, Windows would mangle it.
    program = [BASH, "-c", f'{cap}; eval "$(cat)" </dev/null'] if BASH else command
    env = {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}  # print as to a terminal
    env |= {name: value for name, value in os.environ.items() if name not in KEY_NAMES}
    deadline = time.monotonic() + BASH_TIMEOUT
    with tempfile.TemporaryFile(buffering=0) as script:
        script.write(command.encode() if BASH else b"")
        script.seek(0)
        wiring: Json = {"stdin": script, "stdout": log, "stderr": log, "cwd": WORKSPACE, "env": env}
        process = subprocess.Popen(program, shell=not BASH, start_new_session=True, **wiring)
    try:
        while process.poll() is None:
            if time.monotonic() > deadline:
                return f"timed out after {BASH_TIMEOUT:g} seconds, and was killed"
            if os.fstat(log.fileno()).st_size > MAX_OUTPUT:
                return "printed too much, and was killed"
            time.sleep(0.005)
        return f"exit code {process.returncode}" if process.returncode else None
    finally:
        if process.returncode is None:  # kill its family and its session, in any process group
            if sys.platform == "win32":
                output_of("taskkill", "/F", "/T", "/PID", str(process.pid))
            else:
                table = output_of("ps", "-A", "-o", "pid=", "-o", "ppid=").splitlines()
                parents = {int(pid): int(parent) for pid, parent in map(str.split, table)}
                for member in (family := [shell := process.pid]):
                    family += [pid for pid in parents if parents[pid] == member]
                for pid in [*family, *parents]:
                    with contextlib.suppress(OSError):  # it may have ended just now
                        if pid in family or os.getsid(pid) == shell:
                            os.killpg(shell if pid == shell else os.getpgid(pid), signal.SIGKILL)
            process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)  # not for ever: Ctrl-C inside poll() can leave its lock held


def as_shown(output: str) -> str:
    """What a terminal would be left showing: no colours, and only the last of what is redrawn."""
    rows, row, column = [""], 0, 0
    codes = r"\x1b\[[0-?]*[@-~]|\x1b\][^\a\x1b\n]*\a?|\x1b\(?.|\n|.?"  # escapes, or one move
    for text, code in re.findall(rf"([^\x1b\r\n\b]*)({codes})", output):
        rows[row] = rows[row][:column] + text + rows[row][column + len(text) :]
        column = 0 if code.endswith(("\r", "\n", "G", "F")) else column + len(text) - (code == "\b")
        if code.endswith("K"):  # erase the line, or the rest of it
            rows[row] = "" if "2" in code else rows[row][:column]
        up = sum(int(count or 1) for count in re.findall(r"\[(\d*)[AF]$", code))
        row, column = max(row + (code == "\n") - up, 0), max(column, 0)
        rows += [""] * (row == len(rows))
    return "\n".join(rows)


def read_ends(log: IO[bytes]) -> str:
    end = 25 * MAX_RESULT  # bytes: far more than clip keeps, since progress bars shrink
    unread = max(log.seek(0, os.SEEK_END) - 2 * end, 0)
    log.seek(0)
    head = log.read(end)
    log.seek(unread, os.SEEK_CUR)
    text = (head + log.read(end)).decode(errors="replace")
    text = as_shown(text) if re.search(r"[\x1b\r\b]", text) else text
    gap = "\n[The middle was not read.]" if unread and len(text) < MAX_RESULT else ""
    return clip(text + gap, MAX_RESULT - 100, unread)


# ---- Toolbox: settings and the command line ------------------------------------------------------
def refuse(problem: str) -> NoReturn:
    print(problem, file=sys.stderr)
    sys.exit(2)


def read_dotenv() -> dict[str, str | None]:
    """The .env nearest to this file. The workspace's own might be a stranger's."""
    for path in filter(os.path.isfile, (up / ".env" for up in Path(__file__).resolve().parents)):
        try:
            data = path.read_bytes()
        except OSError as error:
            refuse(f"Cannot read {path}: {error.strerror}. Fix its permissions or remove it.")
        encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        return dotenv_values(stream=io.StringIO(data.decode(encoding, "replace"), newline=None))
    return {}


def positive(name: str, default: int) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (number := float(SETTINGS.get(name, default))) < float("inf"):
            return number
    refuse(f"{name} must be a number above 0, such as {default}, not {SETTINGS[name]!r}.")


@functools.cache
def connect(url_name: str, *key_names: str) -> anthropic.Anthropic:
    url = SETTINGS.get(url_name)
    # A key goes only to its own endpoint, never to a URL that the other source brought.
    sources = [ENVIRONMENT] if ENVIRONMENT.get(url_name) == url else []
    sources += [DOTENV] if DOTENV.get(url_name) in (None, url) else []
    keys = [source[name] for source in sources for name in key_names if name in source]
    if not keys:
        place = f"next to {url_name}" if url else "in .env"
        refuse(f"Set {key_names[0]} {place}, or run the offline demo: python -m classroom run 1")
    if not (keys[0].isascii() and keys[0].isprintable()):
        refuse(f"{' or '.join(key_names)} holds a character that no key has. Paste it again.")
    if url and not re.match(r"https?://[^/\s]+", url):
        refuse(f"{url_name} must start with http:// or https:// and a host.")
    url = (url or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")
    try:
        http = anthropic.DefaultHttpxClient()  # made apart, so that a bad proxy fails cleanly
        # The SDK sends a key and a token in the same way.
        return anthropic.Anthropic(api_key=keys[0], base_url=url, http_client=http)
    except Exception as error:
        refuse(f"Correct or unset {' or '.join([url_name, *PROXIES])}: {error}")


ENVIRONMENT, DOTENV = (
    {name: value.strip() for name, value in source.items() if value and value.strip()}
    for source in (os.environ, read_dotenv())
)
SETTINGS = DOTENV | ENVIRONMENT
MAIN_ENDPOINT = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
KEY_NAMES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "LIGHT_LLM_API_KEY")
KEYS = [source.get(name, "") for source in (ENVIRONMENT, DOTENV) for name in KEY_NAMES]
# A short one is a placeholder, such as "local". Longest first, as one key may contain another.
KEYS = sorted((key for key in KEYS if len(key) >= 12), key=len, reverse=True)
MODEL_ID = SETTINGS.get("MODEL_ID", "claude-sonnet-5-6")
PROXIES = [name for name in ENVIRONMENT if re.fullmatch("(?i)(https?|all)_proxy", name)]
SDK_LOG = logging.getLogger("anthropic._base_client")  # the SDK retries twice, and says so here
SDK_LOG.handlers = [logging.StreamHandler()]
SDK_LOG.setLevel(min(SDK_LOG.getEffectiveLevel(), logging.INFO))
if not 1 <= (MAX_TOKENS := int(positive("MAX_TOKENS", 16_000))) <= 21_333:
    refuse("MAX_TOKENS must be from 1 to 21333: the SDK allows no more without streaming.")
BASH_TIMEOUT = positive("BASH_TIMEOUT", 120)
WORKSPACE = Path.cwd().resolve()
find_bash = functools.partial(find_program, "bash")
BASH = find_bash()
SHELL = "bash" if BASH else "cmd.exe" if sys.platform == "win32" else "sh"
SURROUNDINGS = clean(f"The workspace is {WORKSPACE}, on {sys.platform}. Commands run in {SHELL}.")
MAIN = Agent(SYSTEM, TOOLS)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        refuse(f"{message}. Put the prompt in quotes; --help lists the flags.")


def start_up() -> argparse.Namespace:
    prepare_terminal()
    parser = Parser(description=__doc__)
    parser.add_argument("prompt", nargs="?", help="answer this and leave; else, a conversation")
    parser.add_argument("--mode", choices=MODES, default="ask", help="for tools that write")
    options = parser.parse_args()
    if options.prompt is not None and not options.prompt.strip():
        parser.error("The prompt is empty")
    connect(*MAIN_ENDPOINT)  # a bad setting should stop us now, not in the middle of a turn
    MAIN.mode = options.mode
    return options


if __name__ == "__main__":
    sys.exit(main())
