"""Lesson 2: a tool is a function in a table."""

import argparse
import fnmatch
import os
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

import anthropic
from anthropic import beta_tool
from dotenv import dotenv_values

Json = dict[str, Any]

# ---- 1. The loop ----


@dataclass
class Agent:
    name: str
    system: str  # instructions that go with every request
    tools: dict[str, Any]  # from a tool's name to the tool
    max_steps: int = 100  # requests for one prompt


def agent_loop(messages: list[Json], agent: Agent) -> str:
    """Ask the model and run its calls, until a reply has no call."""
    for _ in range(agent.max_steps):
        content = call_model(messages, agent)
        text = text_of(content)
        calls = calls_in(content)
        if text or calls:  # the server rejects an empty message
            messages.append({"role": "assistant", "content": content})
        if not calls:
            return text
        show(text)
        results = [run_tool(call, agent) for call in calls]
        messages.append({"role": "user", "content": results})
    raise Stopped(f"{agent.name} stopped after {agent.max_steps} turns without a final answer.")


class Stopped(Exception):
    """The agent could not reach an answer."""


def call_model(messages: list[Json], agent: Agent) -> list[Json]:
    """The model remembers nothing, so every request carries the whole history."""
    client = connect("ANTHROPIC")
    request = {
        "model": MODEL_ID,
        "max_tokens": MAX_TOKENS,
        "system": f"{agent.system}\n{SURROUNDINGS}",
        "tools": [tool.to_dict() for tool in agent.tools.values()],
        "messages": messages,
    }
    reply = client.messages.create(**request).to_dict()
    if reply.get("stop_reason") not in ("end_turn", "tool_use"):  # half a command must not run
        raise Stopped(f"Unfinished reply ({reply.get('stop_reason')}): {reply}")
    content = reply["content"] or []  # some servers send null, or a blank text
    return [block for block in content if block["type"] != "text" or block["text"].strip()]


def text_of(content: list[Json]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text").strip()


def calls_in(content: list[Json]) -> list[Json]:
    return [block for block in content if block["type"] == "tool_use"]


def run_tool(call: Json, agent: Agent) -> Json:
    show(f"> {call['name']}")
    for name, value in call["input"].items():
        show(f"  {name}: {value}")
    try:
        if call["name"] not in agent.tools:
            raise ValueError(f"there is no such tool. Use one of: {', '.join(agent.tools)}.")
        if denial := ask_user(call):
            raise PermissionError(denial)
        result = tool_result(call, agent.tools[call["name"]].call(call["input"]))
    except Exception as error:  # the model reads the error, and can try something else
        result = tool_result(call, f"Error: {error}", is_error=True)
    result["content"] = clip(result["content"], 30_000)
    show(f"  result: {' '.join(clip(result['content'], 120).split())}")
    return result


def tool_result(call: Json, text: str, is_error: bool = False) -> Json:
    text = re.sub(r"[\ud800-\udfff]", "?", text)  # bad bytes in a file's name cannot be sent
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": is_error}


@beta_tool
def bash(command: str) -> str:
    """Run a command in a new shell. It gets no input, and it has a time limit."""
    options: Json = dict(shell=True, executable=SHELL, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)
    done = subprocess.run(command, **options, errors="replace", timeout=BASH_TIMEOUT)
    return f"[exit code {done.returncode}]\n{done.stdout}"


def ask_user(call: Json) -> str | None:
    """Why the user denies a call, or None if they allow it."""
    print(f"Allow {call['name']}? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip()
    if answer.lower() in ("y", "yes"):
        return None
    return f'denied by the user, who said "{answer or "no"}". Respect that, and report it.'


def run_turn(messages: list[Json], agent: Agent, prompt: str) -> bool:
    """Answer one prompt, and say whether that worked. A failure does not end the conversation."""
    messages.append({"role": "user", "content": prompt})
    try:
        show(agent_loop(messages, agent) or "(The reply was empty.)", sys.stdout)
        return True
    except Exception as error:
        cause = f"{type(error).__name__}: {getattr(error, 'api_message', None) or error}"
        show(f"[The turn ended early] {clip(cause, 1000)}")
        if messages[-1]["content"] == prompt:  # or it would be sent again with the next prompt
            show("Your prompt got no complete reply, and was not kept.")
            messages.pop()
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="*", help="answer this and leave; without it, start a chat")
    options = parser.parse_args()
    client = connect("ANTHROPIC")
    messages: list[Json] = []
    if options.prompt:
        sys.exit(0 if run_turn(messages, MAIN, " ".join(options.prompt)) else 1)
    show(f"{MODEL_ID}, at {client.base_url}. To leave, type q.")
    label = "you> " if sys.stdout.isatty() else ""  # a file or a pipe gets only the answers
    with suppress(EOFError, KeyboardInterrupt):
        while (prompt := input(label).strip()) not in ("q", "exit"):
            if prompt:
                run_turn(messages, MAIN, prompt)


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [{len(text) - limit:,} characters cut] {text[-half:]}"


def show(text: str, screen: Any = sys.stderr) -> None:
    """Print a text without its control characters, which could hide a part of a command."""
    controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    if text:
        print(re.sub(controls, "?", text), file=screen)


# ---- Settings: from your shell, or else from the nearest .env above this file ----


def setting(name: str) -> str:
    return os.getenv(name) or FROM_FILE.get(name) or ""


def number(name: str, default: int, kind: type = int) -> Any:
    text = setting(name) or str(default)
    with suppress(ValueError):
        if kind(text) >= 0:
            return kind(text)
    sys.exit(f"{name} must be a number such as {default}, and not {text!r}.")


@cache  # the first call makes the client, and later calls return the same one
def connect(server: str) -> Any:
    """A key is a password for one server, so the key and the URL must come from one place."""
    url = setting(f"{server}_BASE_URL")
    if url != os.getenv("ANTHROPIC_BASE_URL", ""):
        os.environ.pop("ANTHROPIC_CUSTOM_HEADERS", None)  # the SDK would send them to any server
    for place in (os.environ, FROM_FILE):
        key = place.get(f"{server}_API_KEY") or place.get(f"{server}_AUTH_TOKEN")
        url_beside_key = place.get(f"{server}_BASE_URL") or ""
        if key and url_beside_key == url:
            url = url.rstrip("/").removesuffix("/v1") or "https://api.anthropic.com"
            return anthropic.Anthropic(api_key=key, base_url=url, timeout=600)
    advice = f"Set {server}_API_KEY, and any {server}_BASE_URL, in one place: .env or your shell."
    sys.exit(f"No key for {url or 'Anthropic'}. {advice} Or try: python -m classroom run 1")


sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
try:
    FROM_FILE = dotenv_values(encoding="utf-8-sig", interpolate=False)
except UnicodeError:
    sys.exit("Save .env as UTF-8.")
MODEL_ID = setting("MODEL_ID") or "claude-sonnet-5-6"
MAX_TOKENS = number("MAX_TOKENS", 16_000)
BASH_TIMEOUT = number("BASH_TIMEOUT", 120, float)
WORKSPACE = Path.cwd().resolve()
SHELL = os.getenv("COMSPEC") or shutil.which("bash") or "/bin/sh"  # COMSPEC is Windows's cmd.exe
SURROUNDINGS = f"Workspace: {WORKSPACE}. Shell: {SHELL}, on {sys.platform}. Today: {date.today()}."
SYSTEM = "You are a coding agent. Look before you answer, use relative paths, and answer briefly."


# ---- 2. Tools ----

PRIVATE = [".env*", "*.env", "*.env.*", "*.pem", "*.key", "id_rsa*", "id_ecdsa*", "id_ed25519*"]
PRIVATE += [".git", ".ssh", ".aws", ".netrc", ".npmrc", ".pypirc", ".pgpass"]
PRIVATE += [".git-credentials", "credentials.json", "secrets.toml"]
IS_PRIVATE = re.compile("|".join(map(fnmatch.translate, PRIVATE)), re.IGNORECASE)  # any of them
SKIPPED = {".git", ".traces", ".venv", "venv", "node_modules", "__pycache__"}
WRITTEN: dict[Path, bytes] = {}  # what write_file last put in each file


def resolve(path: str | Path) -> Path:
    """Find where a path really leads. Refuse it if that is outside the workspace, or private."""
    path = re.sub(r"^\$HOME\b", "~", str(path))  # or a write would make a folder named $HOME
    named = WORKSPACE / os.path.expanduser(path)
    file = Path(os.path.realpath(named))  # this follows links, but gives up at a loop of them
    has_links_left = file != named and any(part.is_symlink() for part in (file, *file.parents))
    if has_links_left or not file.is_relative_to(WORKSPACE):
        raise ValueError(f"{path} is outside the workspace.")
    names_on_the_way = file.parts[len(WORKSPACE.parts) :]
    for name in (os.path.basename(path), *names_on_the_way):
        if IS_PRIVATE.match(name) and not name.endswith(".example"):
            raise ValueError(f"{path} is private. Ask the user for what you need.")
    return file


def numbered_lines(path: str | Path) -> Iterator[tuple[int, str]]:
    file = resolve(path)
    if not file.is_file():
        raise ValueError(f"{path} is not a file. Use glob to find the right path.")
    with file.open(encoding="utf-8-sig", errors="backslashreplace") as lines:
        if "\0" in lines.read(1000):
            raise ValueError(f"{path} is binary, or UTF-16. Only UTF-8 can be read.")
        lines.seek(0)
        yield from enumerate(lines, 1)


@beta_tool
def read_file(path: str, offset: int = 1, limit: int = 2000) -> str:
    """Read up to `limit` numbered lines, from the line `offset`. A bad UTF-8 byte is \\xNN."""
    page = ""
    for line_number, line in numbered_lines(path):
        if line_number >= max(offset, 1) + limit or len(page) > 20_000:
            return f"{page}[There is more. Use offset={line_number}.]"
        if line_number >= offset:
            page += f"{line_number}\t{line}"
    return page or "(no text here)"


@beta_tool
def write_file(path: str, content: str) -> str:
    """Create a file, or replace one that this tool wrote. For any other file, use edit_file."""
    file = resolve(path)
    if file.exists() and file.read_bytes() != WRITTEN.get(file, b""):  # an empty file is no loss
        raise ValueError(f"{path} holds text that would be lost. Use edit_file.")
    WRITTEN[file] = content.encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(WRITTEN[file])
    return f"Wrote {path}."


@beta_tool
def edit_file(path: str, old_text: str, new_text: str) -> str:
    """Replace old_text, which must occur exactly once. Leave out read_file's line numbers."""
    file = resolve(path)
    data = file.read_bytes()  # bytes, so that the rest of the file stays just as it is
    old = encode_like(data, old_text)
    new = encode_like(data, new_text)
    if old == new:
        raise ValueError("new_text is the same as old_text.")
    if old not in data:
        raise ValueError("old_text is not in the file. Read the file, and copy the text exactly.")
    if data.find(old) != data.rfind(old):  # the first match is not the last
        raise ValueError("old_text occurs more than once. Add the lines around it.")
    overwrite(file, data.replace(old, new))
    return f"Edited {path}."


def encode_like(data: bytes, text: str) -> bytes:
    """Turn a text into bytes that fit among a file's own."""
    if b"\0" in data[:1000]:
        raise ValueError("this file is binary, or UTF-16.")
    is_utf8 = data.decode(errors="ignore").encode() == data  # no byte was ignored
    if not is_utf8 and not text.isascii():
        raise ValueError("this file is not UTF-8, so an edit may hold only ASCII.")
    if data.count(b"\r\n") > data.count(b"\n") / 2:  # most lines end as they do on Windows
        text = re.sub("\r?\n", "\r\n", text)
    return text.encode()


def overwrite(file: Path, data: bytes) -> None:
    """Write a draft, and then rename it. So a write that fails halfway loses nothing."""
    if not os.access(file, os.W_OK):
        raise ValueError(f"{file.name} is read-only.")
    draft = file.with_name(f".draft-{uuid.uuid4().hex}")
    draft.touch(mode=file.stat().st_mode & 0o707)  # the file's rights, without those of its group
    try:
        draft.write_bytes(data)
        with suppress(OSError, AttributeError):  # it is not your group, or this is Windows
            shutil.chown(draft, group=file.stat().st_gid)
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@beta_tool
def glob(pattern: str) -> str:
    """List the paths that match a relative pattern, such as src/* or **/*.py."""
    if pattern.endswith("**"):  # before Python 3.13, that would list only folders
        pattern += "/*"
    skipped = SKIPPED - set(Path(pattern).parts)  # a pattern may name a skipped folder
    paths = []
    for path in sorted(Path().glob(pattern)):
        is_inside = Path(os.path.realpath(path)).is_relative_to(WORKSPACE)
        if is_inside and skipped.isdisjoint(path.parts):
            paths.append(path.as_posix())
    return "\n".join(paths) or f"No match. Only * ? [ab] ** are special. Skipped: {sorted(SKIPPED)}"


@beta_tool
def grep(pattern: str, path: str = ".") -> str:
    """Find the lines that match a regular expression, in a file or under a folder."""
    regex = re.compile(pattern)
    place = resolve(path)
    place.stat()  # a missing path is an error, and not "no match"
    hits = []
    for file in files_under(place) if place.is_dir() else [path]:
        with suppress(ValueError, OSError):  # it is private, or no text
            for line_number, line in numbered_lines(file):
                if regex.search(line.removesuffix("\n")):
                    hits.append(f"{Path(file).as_posix()}:{line_number}: {line.strip()}")
    return "\n".join(hits) or f"No match. Skipped: private, binary, UTF-16, {sorted(SKIPPED)}"


def files_under(top: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(os.path.relpath(top, WORKSPACE)):
        subfolders[:] = sorted(set(subfolders) - SKIPPED)  # os.walk enters only these
        yield from (os.path.join(folder, name) for name in sorted(names))


TOOLS: dict[str, Any] = {t.name: t for t in (bash, read_file, write_file, edit_file, glob, grep)}
MAIN = Agent("Agent", SYSTEM, TOOLS)


if __name__ == "__main__":
    main()
