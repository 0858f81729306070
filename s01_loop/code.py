"""Lesson 1: an agent is a model, a tool and a loop.

A model can only write text. So it asks for a command, and this program runs the command and sends
back what it printed. That repeats until the model has an answer.

Read section 1. You can skip every section named "details". To run it: python -m classroom run 1
"""

import argparse
import os
import re
import select
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen, run
from typing import Any

import anthropic
from dotenv import dotenv_values

Json = dict[str, Any]

# ---- 1. The loop ----
#
# This is the history, `messages`, after one turn. All that the model did not write is "user".
#   user       "What is here?"
#   assistant  [{"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "ls"}}]
#   user       [{"type": "tool_result", "tool_use_id": "a", "content": "blog"}]
#   assistant  [{"type": "text", "text": "One folder, named blog."}]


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
        results: list[Json] = []
        messages.append({"role": "user", "content": results})  # filled below, so Ctrl-C loses none
        show(text)
        for call in calls:
            results.append(run_tool(call, agent))
    problem = f"{agent.name} stopped after {agent.max_steps} turns without a final answer."
    raise RuntimeError(problem)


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
    if sys.stderr.isatty():  # a person is watching
        show(f"({agent.name} is waiting for a reply)")
    reply = client.messages.create(**request).to_dict()
    content = reply.get("content") or []  # some servers send null, or a blank text
    if reply.get("stop_reason") not in ("end_turn", "tool_use"):  # half a command must not run
        details = f"{reply.get('stop_details') or reply.get('error') or ''} {text_of(content)}"
        raise RuntimeError(f"Unfinished reply ({reply.get('stop_reason')}): {details.strip()}")
    return [block for block in content if block["type"] != "text" or block["text"].strip()]


def text_of(content: list[Json]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text").strip()


def calls_in(content: list[Json]) -> list[Json]:
    return [block for block in content if block["type"] == "tool_use"]


def run_tool(call: Json, agent: Agent) -> Json:
    show(f"> {call['name']}")
    try:
        show("\n".join(f"  {name}: {value}" for name, value in call["input"].items()))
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
    return run_within_limits(command)


def ask_user(call: Json) -> str | None:
    """Ask whether a call may run, and return the user's denial, if there is one."""
    forget_early_keys()
    print(f"Allow {call['name']}? [y/N, or say why not] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip()
    if answer.lower() in ("y", "yes"):
        return None  # no denial
    return f'denied by the user, who said "{answer or "no"}". Respect that, and report it.'


SYSTEM = "You are a coding agent. Look before you answer, use relative paths, and answer briefly."
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOLS = [{"name": "bash", "description": bash.__doc__, "input_schema": SCHEMA}]
MAIN = Agent("Agent", SYSTEM, TOOLS)


# ---- 1, details: the conversation, a turn that fails, and the screen ----


def main() -> None:
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="*", help="answer this and leave; without it, start a chat")
    options = parser.parse_args()
    client = connect("ANTHROPIC")
    messages: list[Json] = []
    if options.prompt:
        sys.exit(0 if run_turn(messages, MAIN, " ".join(options.prompt)) else 1)
    show(f"{MODEL_ID}, at {client.base_url}. To leave, type q.")
    with suppress(EOFError):  # Ctrl-D
        while (prompt := read_prompt()) not in ("q", "exit"):
            if prompt:
                run_turn(messages, MAIN, prompt)


def run_turn(messages: list[Json], agent: Agent, prompt: str) -> bool:
    """Answer one prompt, and say whether that worked. A failure does not end the conversation."""
    try:
        messages.append({"role": "user", "content": prompt})
        show(agent_loop(messages, agent) or "(The reply was empty.)", sys.stdout)
        return True
    except (Exception, KeyboardInterrupt) as error:
        cause = f"{type(error).__name__}: {getattr(error, 'api_message', None) or error}"
        if messages and messages[-1]["content"] == prompt:  # or the next request would hold it
            messages.pop()
            show("Your prompt got no complete reply, and was not kept.")
        elif len(messages) > 1 and messages[-2]["role"] == "assistant":
            answer_open_calls(calls_in(messages[-2]["content"]), messages[-1]["content"], cause)
        show(f"[The turn ended early] {clip(cause, 1000)}")
        return False


def answer_open_calls(calls: list[Json], results: list[Json], cause: str) -> None:
    """Ctrl-C can leave calls with no result, and the server rejects such a history."""
    for position, call in enumerate(calls[len(results) :]):
        text = f"Interrupted. It may have run. {cause}" if position == 0 else "Not run."
        results.append(tool_result(call, clip(text, 30_000), is_error=True))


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


# ---- 1, details: settings, from your shell or else from the nearest .env above this file ----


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
    url = setting(f"{server}_BASE_URL")
    key = key_for(server, url)
    if url != os.getenv("ANTHROPIC_BASE_URL", ""):
        os.environ.pop("ANTHROPIC_CUSTOM_HEADERS", None)  # the SDK would send them to any server
    url = url.rstrip("/").removesuffix("/v1") or "https://api.anthropic.com"
    try:
        http = anthropic.DefaultHttpxClient(timeout=anthropic.Timeout(600, connect=6))
    except (ImportError, ValueError) as error:
        sys.exit(f"Unset ALL_PROXY and HTTPS_PROXY, or give them an http:// address. {error}")
    return anthropic.Anthropic(api_key=key, base_url=url, http_client=http)


def key_for(server: str, url: str) -> str:
    """A key is a password for one server, so it must not go to any other."""
    for place in (os.environ, FROM_FILE):
        key = place.get(f"{server}_API_KEY") or place.get(f"{server}_AUTH_TOKEN") or ""
        fits = url == place.get(f"{server}_BASE_URL") if url else key.startswith("sk-ant-")
        if key and fits:
            return key
    advice = f"Set {server}_API_KEY and any {server}_BASE_URL once, both in .env or in your shell."
    sys.exit(f"No key for {url or 'Anthropic, whose keys start with sk-ant-'}. {advice}")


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


# ---- 1, details: a paste, early typing, and a command that never ends ----

IS_KEY = re.compile("(ANTHROPIC|LIGHT_LLM)_(API_KEY|AUTH_TOKEN)")  # lesson 6 has a light model
MAX_OUTPUT = 10_000_000  # bytes from one command

with suppress(ImportError):
    import readline  # noqa: F401 (the import alone gives input() its arrow keys)
if sys.platform == "win32":
    import msvcrt
else:
    import termios

    signal.signal(signal.SIGHUP, lambda *_: sys.exit(1))  # a closed terminal stops its command too


def read_prompt() -> str:
    with suppress(KeyboardInterrupt):  # as in a shell, Ctrl-C only clears the line
        lines = [input("you> " if sys.stdout.isatty() else "")]  # a pipe gets only the answers
        while sys.stdin.isatty() and keys_are_waiting():  # the rest of a paste
            lines.append(input())
        return "\n".join(lines).strip()
    show("\nTo leave, type q.")
    return ""


def keys_are_waiting() -> bool:
    if sys.platform == "win32":
        return msvcrt.kbhit()
    return bool(select.select([sys.stdin], [], [], 0.05)[0])


def forget_early_keys() -> None:
    """What was typed before a question is no answer to it."""
    if sys.platform == "win32":
        while msvcrt.kbhit():
            msvcrt.getwch()
    elif sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def run_within_limits(command: str) -> str:
    """An allowed command still gets no key, no editor, and only so much time and output."""
    if sys.platform == "win32" and "\n" in command.strip():
        raise ValueError("cmd.exe would run only the first line. Write a script, and run that.")
    env = {name: value for name, value in os.environ.items() if not IS_KEY.fullmatch(name)}
    env["GIT_EDITOR"] = "false"
    options: Json = dict(shell=True, executable=SHELL, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)
    shell = Popen(command, **options, env=env, bufsize=0, start_new_session=True)
    output = bytearray()
    reader = threading.Thread(target=collect, args=[shell.stdout, output], daemon=True)
    deadline = time.monotonic() + BASH_TIMEOUT
    try:
        reader.start()
        while shell.poll() is None and time.monotonic() < deadline and len(output) < MAX_OUTPUT:
            time.sleep(0.01)
    finally:  # after Ctrl-C too
        if shell.returncode is None:
            kill(shell.pid)
    reader.join(1)  # not for ever, because `job &` keeps the output open
    ending = f"exit code {shell.returncode}"
    if shell.returncode is None or len(output) >= MAX_OUTPUT:
        ending = f"stopped: the limits are {BASH_TIMEOUT:g} seconds and {MAX_OUTPUT:,} bytes"
    return f"[{ending}]\n{output.decode(errors='replace')}"


def collect(pipe: Any, output: bytearray) -> None:
    """A read waits until the command prints. So one thread reads, and another watches the clock."""
    while len(output) < MAX_OUTPUT and (piece := pipe.read(65_536)):
        output.extend(piece)


def kill(shell_id: int) -> None:
    """End a shell, together with the programs that it started."""
    if sys.platform == "win32":
        run(f"taskkill /F /T /PID {shell_id}", capture_output=True)
    else:
        for order in (signal.SIGTERM, signal.SIGKILL):  # ask first, so git can remove its lock
            with suppress(OSError, KeyboardInterrupt):
                os.killpg(shell_id, order)
                time.sleep(0.2)


if __name__ == "__main__":
    main()
