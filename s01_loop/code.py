"""Lesson 1: an agent is a model, a tool and a loop."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

import anthropic
from dotenv import dotenv_values

Json = dict[str, Any]

# ---- 1. The loop ----


@dataclass
class Agent:
    name: str
    system: str  # instructions that go with every request
    tools: list[Json]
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
        "tools": agent.tools,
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
        if call["name"] != "bash":
            raise ValueError("there is no such tool. Use bash.")
        if denial := ask_user(call):
            raise PermissionError(denial)
        result = tool_result(call, bash(**call["input"]))
    except Exception as error:  # the model reads the error, and can try something else
        result = tool_result(call, f"Error: {error}", is_error=True)
    result["content"] = clip(result["content"], 30_000)
    show(f"  result: {' '.join(clip(result['content'], 120).split())}")
    return result


def tool_result(call: Json, text: str, is_error: bool = False) -> Json:
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": is_error}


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

# ---- The agent, and its tool ----

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOLS = [{"name": "bash", "description": bash.__doc__, "input_schema": SCHEMA}]
MAIN = Agent("Agent", SYSTEM, TOOLS)


if __name__ == "__main__":
    main()
