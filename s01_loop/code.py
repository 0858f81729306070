"""Lesson 1: a model, one tool and a loop make an agent.

Read from agent_loop on, and stop at the ==== banner. The rest is a toolbox."""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import io
import json
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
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
    tools: list[Any]
    max_steps: int = 100


def call_model(messages: list[Json], agent: Agent) -> list[Json]:
    """The model remembers nothing, so every request carries the whole history."""
    client, model = connect(*MAIN_ENDPOINT), MODEL_ID
    request: Json = {
        "model": model,
        "system": f"{agent.system}\n\n{SURROUNDINGS}",
        "tools": agent.tools,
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
    if refusal := check_call(call, agent):  # an unknown tool, or input that does not fit
        result = tool_result(call, f"Error: {refusal}", is_error=True)
    else:
        try:
            result = tool_result(call, bash(call["input"]["command"]))
        except Exception as error:
            result = tool_result(call, f"Error: {error}", is_error=True)
    show_result(call, result, agent, refusal)
    return result


def tool_result(call: Json, output: str, is_error: bool = False) -> Json:
    text = clip(output) if output.strip() else "(empty)"
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": is_error}


TOOLS = [
    {
        "name": "bash",
        "description": "Run a command in a new shell in the workspace, with no input.",
        "input_schema": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    }
]


def bash(command: str) -> str:
    """Run a command in a new shell in the workspace, with no input."""
    with tempfile.TemporaryFile() as log:  # a pipe would keep us waiting for a background job
        problem = run_in_shell(command, log)
        output = read_ends(log)
    if problem:
        raise ToolError(f"{problem}\n{output}")
    return output if output.strip() else "(no output, exit code 0)"


# ==== End of the lesson. Look things up below only when you need them. ============================
# ---- Toolbox: turns, requests and calls ----------------------------------------------------------
# An overflow has no code and no fixed wording, so suspect any rejection but of the history's shape.
TOO_LONG = re.compile(r"""(?ix) ^(?!RateLimit) .* (context.(size|length|limit|window) | token.limit
    | (?<!took.)too.?(long|large)) | ^(?P<guess>BadRequest|Unprocessable)(?!.*(tool_|signature))""")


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
    return content


@contextlib.contextmanager
def surviving_failure(messages: list[Json], agent: Agent, prompt: str) -> Iterator[None]:
    """Around a turn: any failure becomes a note in the history, and the conversation goes on."""
    before = list(messages)
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        note = f"[Turn ended: {reason_for(error)}] {error}"
        show(note, RED)
        if reason_for(error) == "refusal":  # while that turn is there, every request is refused
            messages[:] = before
            note = "[A turn ended in a refusal, and was removed. Any changes to files remain.]"
        messages.append(user_message(note))  # so that the model knows too


def reason_for(error: BaseException) -> str:
    name = "interrupted" if isinstance(error, KeyboardInterrupt) else type(error).__name__
    return error.reason if isinstance(error, TurnFailed) else name


def check_call(call: Json, agent: Agent) -> str | None:
    """What is wrong with a call, if anything: a model can ask for whatever it likes."""
    if call["name"] not in [tool["name"] for tool in agent.tools]:
        return f"unknown tool {call['name']}. Use bash."
    return None if isinstance(call["input"].get("command"), str) else "command must be a string."


def show_result(call: Json, result: Json, agent: Agent, refusal: str | None) -> None:
    text, failed = result["content"], result["is_error"]
    show(indent(start_of(text, 1, 4 if call["name"] == "bash" else 0)), RED if failed else DIM)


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
    options = parser.parse_args()
    if options.prompt is not None and not options.prompt.strip():
        parser.error("The prompt is empty")
    connect(*MAIN_ENDPOINT)  # a bad setting should stop us now, not in the middle of a turn
    show("This lesson runs the model's commands without asking.", YELLOW)
    return options


if __name__ == "__main__":
    sys.exit(main())
