"""Lesson 1: a model, one tool and a loop make an agent.

This is the reference, which handles the hard cases. The lesson itself is minimal.py in this folder.
Here, read from agent_loop on. Stop at the ==== banner: the rest is a toolbox."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from typing import Any

import anthropic

Json = dict[str, Any]

# ---- The loop ------------------------------------------------------------------------------------


def agent_loop(messages: list[Json], agent: Agent) -> str:
    """Call the model and run the tools that it asks for, until it answers without one."""
    for _ in range(agent.max_steps):
        content = call_model(messages, agent)
        with answering_every_call(messages, agent):  # even if Ctrl-C comes
            if content:  # the API rejects an empty message
                messages.append({"role": "assistant", "content": content})
            text = text_of(content)
            calls = [block for block in content if block["type"] == "tool_use"]
            if not calls:
                return text
            show(text)
            results = [run_tool(call, agent) for call in calls]
            messages.append({"role": "user", "content": results})
    raise LimitReached("max_steps", f"Stopped after {agent.max_steps} steps without an answer.")


SYSTEM = "You are a coding agent. Do the task with your tools, check your work, and answer briefly."


@dataclass
class AgentCore:
    """What you choose for an agent. The toolbox's Agent is this, plus a record of its work."""

    system: str
    tools: list[Any]
    max_steps: int = 100  # requests in one turn


def call_model(messages: list[Json], agent: Agent) -> list[Json]:
    """The model remembers nothing, so every request carries the whole history."""
    client: anthropic.Anthropic = connect(*MAIN_ENDPOINT)
    request: Json = {
        "model": MODEL_ID,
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
        answer = agent_loop(messages, agent)
        if not answer:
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
            prompt = read_prompt()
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
    show_call(call, agent)
    refusal = check_call(call, agent)  # an unknown tool, or input that does not fit
    if refusal:
        result = tool_result(call, f"Error: {refusal}", is_error=True)
    else:
        try:
            result = tool_result(call, bash(call["input"]["command"]))
        except Exception as error:
            result = tool_result(call, f"Error: {error}", is_error=True)
    record_result(call, result, agent, refusal)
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
# These imports stand here because only the toolbox needs them.
# ruff: noqa: E402
import argparse
import contextlib
import functools
import io
import itertools
import json
import logging
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from pathlib import Path
from typing import IO, NoReturn, cast

from dotenv import dotenv_values

# ---- Toolbox: what an agent keeps ----------------------------------------------------------------
# Each agent has its own record of what it has seen, sent and done. No record is shared.


@dataclass
class _Handled:
    """A call that has its result."""

    call: Json
    result: Json
    ran: bool  # False if it was refused


@dataclass
class _Turn:
    """What is forgotten when the next prompt comes."""

    handled: list[_Handled] = field(default_factory=list)


@dataclass
class Agent(AgentCore):
    """An agent, with the record of its work."""

    _turn: _Turn = field(default_factory=_Turn, init=False)

    def _begin_turn(self) -> None:
        self._turn = _Turn()


def _checkpoint(messages: list[Json], agent: Agent) -> Callable[[], None]:
    """Returns a function that puts the history back as it is now, with all that describes it."""
    history = list(messages)

    def go_back() -> None:
        messages[:] = history

    return go_back


# ---- Toolbox: turns ------------------------------------------------------------------------------
# However a turn ends, it must leave a history that the API accepts.

INTERRUPTED = "Error: interrupted. This call may have run in part, or not at all."


class TurnFailed(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class LimitReached(TurnFailed):
    """The agent used up what it was allowed."""


@contextlib.contextmanager
def surviving_failure(messages: list[Json], agent: Agent, prompt: str) -> Iterator[None]:
    """Around a turn: any failure becomes a note in the history, and the conversation goes on."""
    go_back = _checkpoint(messages, agent)
    try:
        agent._begin_turn()
        yield
    except (Exception, KeyboardInterrupt) as error:
        reason = reason_for(error)
        note = f"[Turn ended: {reason}] {error}"
        show(note, RED)
        if reason == "refusal":  # while that turn is there, every request is refused
            go_back()
            note = "[A turn ended in a refusal, and was removed. Any changes to files remain.]"
        messages.append(user_message(note))  # so that the model knows too


def reason_for(error: BaseException) -> str:
    if isinstance(error, TurnFailed):
        return error.reason
    return "interrupted" if isinstance(error, KeyboardInterrupt) else type(error).__name__


@contextlib.contextmanager
def answering_every_call(messages: list[Json], agent: Agent) -> Iterator[None]:
    """Around one reply: the API rejects a history in which a call has no result."""
    try:
        yield
    except BaseException:
        last_is_a_reply = bool(messages) and messages[-1]["role"] == "assistant"
        if last_is_a_reply and (calls := _calls_in(messages[-1]["content"])):
            results = [_result_so_far(call, agent) for call in calls]
            messages.append({"role": "user", "content": results})
        raise


def _result_so_far(call: Json, agent: Agent) -> Json:
    """The call's real result if it finished, or else one that says that it was interrupted."""
    for each in agent._turn.handled:
        if each.call is call:  # not by id, since some servers use an id again
            return each.result
    return tool_result(call, INTERRUPTED, is_error=True)


def _calls_in(content: list[Json]) -> list[Json]:
    return [block for block in content if block["type"] == "tool_use"]


# ---- Toolbox: requests and replies ---------------------------------------------------------------
# A server may fail, or send a reply that cannot be used as it is.

# A request that is too large for the model is an overflow. It has no error code, only words.
TOO_LONG = re.compile(
    r"""^ (?! RateLimit | PermissionDenied | Authentication )  # those are about the account
        .* ( context.(size|length|limit|window) | (?<!took.) too.?(long|large) )""",
    re.IGNORECASE | re.VERBOSE,
)


@contextlib.contextmanager
def sending(client: anthropic.Anthropic, request: Json, agent: Agent) -> Iterator[None]:
    """Around a request: show the wait, and turn an error into TurnFailed."""
    try:
        show_status("waiting for the model")
        yield
    except (anthropic.APIError, json.JSONDecodeError) as error:
        host = client.base_url.host
        if PROXIES and not urllib.request.proxy_bypass(host):
            host = f"the proxy in {' or '.join(PROXIES)}, or from {host}"
        raise _server_failed(f"{type(error).__name__} from {host}: {error}") from error
    finally:
        show_status("")


def read_reply(response: Any, agent: Agent) -> Json:
    """The SDK's response, as plain data."""
    body = response.to_dict(warnings=False) if hasattr(response, "to_dict") else response
    reply: Json = parsed(json.dumps(body))  # which mends any broken Unicode
    if isinstance(reply, dict) and reply.get("error"):  # a gateway may send it under status 200
        raise _server_failed(f"The server's reply is not a message, but an error: {reply['error']}")
    if not isinstance(reply, dict) or not (reply.get("content") or reply.get("stop_reason")):
        raise _server_failed(f"The server's reply is not a message. Check the base URL: {reply}")
    return reply | {"content": reply.get("content") or []}  # some servers send null for nothing


def _server_failed(words: str) -> TurnFailed:
    """The server's own words, on one line. Advice is added only if those words name the cause."""
    cause = clean(" ".join(words.split()))[:1000]
    if TOO_LONG.search(cause):
        cause += f" If the window is small, lower MAX_TOKENS ({MAX_TOKENS:,})."
    return TurnFailed("api_error", cause)


def parsed(value: Any) -> Any:
    """What a JSON text stands for. Any other value is returned as it is."""
    try:
        data = json.loads(value, strict=False)
    except (TypeError, ValueError):
        return value
    # Broken Unicode and NaN could not be sent back. Going through JSON again makes text of them.
    mended = json.dumps(data, ensure_ascii=False).encode(errors="replace")
    return json.loads(mended, parse_constant=str)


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
    _mend_calls(_calls_in(content))
    return content


def _mend_calls(calls: list[Json]) -> None:
    """Give each call, in place, what the API demands: a dict as its input, and an id of its own."""
    used_ids = set()
    for index, call in enumerate(calls):
        given = parsed(call.get("input") or {})  # some servers send it as text
        call["input"] = given if isinstance(given, dict) else {"not_an_object": given}
        if not call.get("id") or call["id"] in used_ids:
            call["id"] = f"call_{time.time_ns()}_{index}"
        used_ids.add(call["id"])


# ---- Toolbox: calls ------------------------------------------------------------------------------
# A model can ask for whatever it likes, so each call is checked before it runs.


def record_result(call: Json, result: Json, agent: Agent, refusal: str | None) -> None:
    agent._turn.handled.append(_Handled(call, result, ran=not refusal))


def check_call(call: Json, agent: Agent) -> str | None:
    """What is wrong with a call, if anything."""
    if call["name"] not in [tool["name"] for tool in agent.tools]:
        return f"unknown tool {call['name']}. Use bash."
    return None if isinstance(call["input"].get("command"), str) else "command must be a string."


# ---- Toolbox: the shell --------------------------------------------------------------------------
# A command must end, must not wait for a person, and must lose none of its output unannounced.

MAX_OUTPUT = 256 * 2**20  # bytes that a command may print
_NOBODY_IS_THERE = {
    "EDITOR": "true",  # a program that does nothing, and succeeds
    "VISUAL": "true",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",  # these four stop questions about passwords
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


def run_in_shell(command: str, log: IO[bytes]) -> str | None:
    """Run a command to its end, or kill it with all that it started. Says what went wrong."""
    with _output_into(log) as output, tempfile.TemporaryFile() as script:
        script.write(command.encode() if BASH else b"")
        script.flush()  # a full disk raises here, so that half a command is never run
        script.seek(0)
        # Bash reads the command from its input: as an argument, Windows would mangle it.
        # $(cat) runs first, and takes that input. The command itself then gets none.
        program = _in_bash('eval "$(cat)" </dev/null') if BASH else command
        process = subprocess.Popen(
            program,
            shell=not BASH,
            stdin=script,
            stdout=output,
            stderr=output,
            cwd=WORKSPACE,
            env=_command_environment(),
            start_new_session=True,
        )
        try:
            return _wait_for(process, log)
        finally:
            if process.returncode is None:
                _kill(process)


def _in_bash(line: str) -> list[str]:
    """A background job outlives our watch on its output, so the system caps its files' size."""
    kilobytes = 8 * MAX_OUTPUT // 1024
    return [str(BASH), "-c", f"ulimit -S -f {kilobytes} 2>/dev/null; {line}"]


def _command_environment() -> dict[str, str]:
    for_python = {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}  # print as to a terminal
    inherited = {name: value for name, value in os.environ.items() if name not in KEY_NAMES}
    return for_python | inherited | _NOBODY_IS_THERE


@contextlib.contextmanager
def _output_into(log: IO[bytes]) -> Iterator[IO[bytes]]:
    """Where a command should print, for its output to reach the log."""
    if sys.platform != "linux" or not BASH:
        yield log
        return
    # On Linux, `echo oops > /dev/stderr` would empty a file. So the output goes through a pipe.
    copier = subprocess.Popen(
        _in_bash("exec cat"),
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=subprocess.DEVNULL,
        env=_command_environment(),
        start_new_session=True,
    )
    with cast(IO[bytes], copier.stdin) as pipe:
        yield pipe
    with contextlib.suppress(subprocess.TimeoutExpired):
        copier.wait(1)  # not for ever: a background job may keep the pipe open
    if copier.returncode:
        raise ToolError("it ran, but its output could not be stored. Is the temporary folder full?")


def _wait_for(process: subprocess.Popen[bytes], log: IO[bytes]) -> str | None:
    """Wait until a command ends or passes a limit. Says what went wrong; the caller kills it."""
    deadline = time.monotonic() + BASH_TIMEOUT
    while process.poll() is None:
        if time.monotonic() > deadline:
            return (
                f"timed out after {BASH_TIMEOUT:g} seconds, and was killed. Run a longer command in"
                " the background (command > log 2>&1 &), or ask the user to raise BASH_TIMEOUT."
            )
        if os.fstat(log.fileno()).st_size > MAX_OUTPUT:
            return "printed too much, and was killed"
        time.sleep(0.005)
    return f"exit code {process.returncode}" if process.returncode else None


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a shell and all that it started, even if another signal comes meanwhile."""
    try:
        if sys.platform == "win32":
            output_of("taskkill", "/F", "/T", "/PID", str(process.pid))
        else:
            for group in _process_groups_of(process.pid):
                with contextlib.suppress(OSError):  # it may have ended just now
                    os.killpg(group, signal.SIGKILL)
        process.kill()
    except (KeyboardInterrupt, SystemExit):
        _kill(process)
        raise
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(0.5)  # not for ever: Ctrl-C inside poll() can leave its lock held


def _process_groups_of(shell: int) -> set[int]:
    """The groups of a shell, of its descendants, and of all else in its session."""
    if sys.platform == "win32":  # which has no such groups
        return set()
    parent_of = {}
    for row in output_of("ps", "-A", "-o", "pid=", "-o", "ppid=").splitlines():
        pid, parent = map(int, row.split())
        parent_of[pid] = parent
    family: set[int] = set()
    generation = {shell}
    while generation:
        family |= generation
        generation = {pid for pid, parent in parent_of.items() if parent in generation}
    groups = {shell}  # a group is named after its first process
    for pid in parent_of:
        with contextlib.suppress(OSError):  # it may have ended just now
            if pid in family or os.getsid(pid) == shell:
                groups.add(os.getpgid(pid))
    return groups


def read_ends(log: IO[bytes]) -> str:
    """A command's output as a result. Of a very long log, only the two ends are read."""
    end_size = 25 * MAX_RESULT  # bytes: far more than clip keeps, since progress bars shrink
    size = log.seek(0, os.SEEK_END)
    unread = max(size - 2 * end_size, 0)
    log.seek(0)
    head = log.read(end_size)
    log.seek(unread, os.SEEK_CUR)
    tail = log.read(end_size)
    text = as_shown((head + tail).decode(errors="replace"))
    limit = MAX_RESULT - 300  # the rest is for notes
    if unread and len(text) <= limit:  # so clip will not say it
        text += "\n[The middle was not read.]"
    return clip(text, limit, unread)


_TO_LINE_START = re.compile(r"\x1b\[[01]?G")  # does what \r does
_ESCAPE_CODE = re.compile(
    r"""\x1b\[ [0-?]* [@-~]                  # a colour, a move or an erasure
      | \x1b\] [^\a\x1b\n]* (\a | \x1b\\)    # a title or a link
      | \x1b [()][0-9A-Z] | \x1b [78=>]      # a character set, or a mode""",
    re.VERBOSE,
)


def as_shown(output: str) -> str:
    """Output without its escape codes, and with progress bars folded. All other text is kept."""
    plain = _ESCAPE_CODE.sub("", _TO_LINE_START.sub("\r", output))
    had_codes = plain != output
    if "\r" in plain:
        lines = plain.replace("\r\n", "\n").split("\n")
        plain = "\n".join(map(_fold_redraws, lines))
    if had_codes:
        return plain.removesuffix("\n") + "\n[Escape codes were removed.]\n"
    return plain


def _fold_redraws(line: str) -> str:
    """A progress bar draws the same words again and again, after a \\r. Keep its last drawing."""
    kept = []
    drawings = [part for part in line.split("\r") if part]
    for _, group in itertools.groupby(drawings, key=_letters_of):
        alike = list(group)
        if len(alike) > 10:
            kept.append(f"{alike[-1]} [{len(alike) - 1:,} earlier redraws of this line left out]")
        else:
            kept += alike
    return "\r".join(kept)


def _letters_of(text: str) -> str:
    return "".join(filter(str.isalpha, text))


def find_program(name: str) -> str | None:
    """Look on PATH, but never in the current folder, whose programs may be a stranger's."""
    folders = os.get_exec_path()
    if sys.platform == "win32":  # Git brings a bash, but does not put it on PATH
        folders.append(os.path.join(os.getenv("PROGRAMFILES", "C:/Program Files"), "Git", "bin"))
    for folder in map(Path, folders):
        if not folder.is_absolute() or folder == WORKSPACE:
            continue
        if name == "bash" and re.search("(?i)system32|windowsapps", str(folder)):
            continue  # that bash starts WSL, which is another machine
        for path in (folder / f"{name}.exe", folder / name):
            if os.access(path, os.X_OK) and path.is_file():
                return str(path)
    return None


def find_bash() -> str | None:
    return find_program("bash")


def output_of(name: str, *arguments: str) -> str:
    """What a helper program prints, or nothing if it is missing."""
    return os.fsdecode(_run_helper(name, *arguments).stdout)


def _run_helper(name: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """Run a program that the toolbox needs. If it is missing or hangs, that counts as failing."""
    if program := find_program(name):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            return subprocess.run([program, *arguments], capture_output=True, timeout=10)
    return subprocess.CompletedProcess(name, 1, stdout=b"", stderr=b"it is missing, or too slow")


# ---- Toolbox: text and the screen ----------------------------------------------------------------
# Text from a model or a file is made safe and short before it is sent or shown.

MAX_RESULT = 20_000  # characters
DIM = "2"
RED = "31"
YELLOW = "33"
CYAN = "36"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    """Text that is fit to send, show or store: no keys, and no broken Unicode."""
    for key in KEYS:
        text = text.replace(key, "[key hidden]")
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int = MAX_RESULT, unread: int = 0) -> str:
    """Cut the middle out of a long text. `unread` is how much the caller has already left out."""
    text = clean(text)  # first, or a cut could split a key
    note_room = 150  # for our note, and for a short one that may be added later
    if len(text) <= max(limit, note_room):
        return text
    # Keep both ends: a command starts with what it does, and ends with how it went.
    keep = max((limit - note_room) // 2, 0)
    middle = text[keep : len(text) - keep]
    cut = len(middle) + unread
    for earlier_cut in re.findall(r"\n\[(\d[\d,]{0,20}) characters cut\. Ask", middle):
        cut += int(earlier_cut.replace(",", ""))  # or its note would vanish, and its count with it
    note = f"\n[{cut:,} characters cut. Ask for a smaller part to see them.]\n"
    return text[:keep] + note + text[len(text) - keep :]


def start_of(text: str, lines: int = 4, last: int = 0) -> str:
    """The first lines of a text, up to 300 characters, and then its `last` ones."""
    text = clean(text).rstrip()
    start = "\n".join(text[:300].split("\n")[:lines])
    rest = text.split("\n")[lines:]
    tail = rest[-last:] if last else []
    end = "".join(f"\n{line[:300]}" for line in tail)
    return text if start + end == text else f"{start} ...{end}"


def describe(call: Json) -> str:
    """A call as a person would write it, shortened. A single argument needs no name."""
    words = [call["name"]]
    for key, value in call["input"].items():
        text = start_of(str(value), 1)
        if len(call["input"]) == 1:
            words.append(text)
        elif " " in text:
            words.append(f'{key}="{text}"')
        else:
            words.append(f"{key}={text}")
    return start_of(" ".join(words))


def indent(text: str) -> str:
    return "    " + text.replace("\n", "\n    ")


def inert(text: str) -> str:
    """Spell out control characters, which could otherwise repaint the screen."""
    text = clean(text).replace("\r\n", "\n")
    return CONTROL.sub(lambda match: ascii(match[0]).strip("'"), text)


def show_result(call: Json, result: Json, agent: Agent, refusal: str | None) -> None:
    last_lines = 4 if call["name"] == "bash" else 0  # they say how the command went
    shortened = start_of(result["content"], 1, last_lines)
    show(indent(shortened), RED if result["is_error"] else DIM)


def show_call(call: Json, agent: Agent) -> None:
    show(f"> {describe(call)}", CYAN)


def show(text: str, colour: str = "") -> None:
    """All but the answer goes to stderr, so that the answer can be piped."""
    if not text:
        return
    text = inert(text)
    if colour and sys.stderr.isatty() and not os.getenv("NO_COLOR"):
        text = f"\x1b[{colour}m{text}\x1b[0m"
    print(text, file=sys.stderr)


def show_status(text: str) -> None:
    """Show a passing notice, which the next line will overwrite."""
    if sys.stderr.isatty():
        print(f"{text:30}", end="\r", file=sys.stderr, flush=True)


def read_prompt() -> str:
    at_a_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    return input("you> " if at_a_terminal else "").strip()


def prepare_terminal() -> None:
    """Set up the streams, the signals and line editing, once, at the start."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if sys.platform == "win32":
        os.system("")  # has the side effect of turning on colour in older consoles
        return
    for ending in (signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, _leave)
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline

            readline.parse_and_bind("set enable-bracketed-paste on")  # a paste is one prompt


def _leave(number: int, frame: object) -> NoReturn:
    """Leave by an exception, so that a running command is killed on the way out."""
    for other in signal.valid_signals():
        if signal.getsignal(other) is _leave:  # a closing terminal sends more than one
            signal.signal(other, signal.SIG_IGN)
    sys.exit(128 + number)


# ---- Toolbox: settings and the command line ------------------------------------------------------
# A setting comes from the environment, or else from .env. A bad one stops the program at once.


def refuse(problem: str) -> NoReturn:
    print(problem, file=sys.stderr)
    sys.exit(2)


def read_dotenv() -> dict[str, str | None]:
    """The .env nearest to this file. The workspace's own might be a stranger's."""
    for folder in Path(__file__).resolve().parents:
        path = folder / ".env"
        if not os.path.isfile(path):
            continue
        try:
            data = path.read_bytes()
        except OSError as error:
            refuse(f"Cannot read {path}: {error.strerror}. Fix its permissions or remove it.")
        is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell's > writes
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
        values = dotenv_values(stream=io.StringIO(text, newline=None))
        # ${NAME} takes a value from the shell. For another server, the shell's keys are empty.
        borrowed = [name for name in KEY_NAMES if name in ENVIRONMENT and "${" + name in text]
        if borrowed and _names_another_server(values):
            emptied = "".join(f"{name}=\n" for name in borrowed)
            values = dotenv_values(stream=io.StringIO(emptied + text, newline=None))
        return values
    return {}


def _names_another_server(values: Mapping[str, str | None]) -> bool:
    """Whether these settings have a base URL that the shell's keys are not meant for."""
    shells_url = ENVIRONMENT.get("ANTHROPIC_BASE_URL", _DEFAULT_URL)
    urls = {name: url for name, url in _filled_in(values).items() if name.endswith("_BASE_URL")}
    return any(url not in (shells_url, ENVIRONMENT.get(name)) for name, url in urls.items())


def _filled_in(source: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value.strip() for name, value in source.items() if value and value.strip()}


def positive(name: str, default: int) -> float:
    """A setting that must be a number above 0."""
    with contextlib.suppress(ValueError):
        number = float(SETTINGS.get(name, default))
        if 0 < number < float("inf"):
            return number
    refuse(f"{name} must be a number above 0, such as {default}, not {SETTINGS[name]!r}.")


@functools.cache
def connect(url_name: str, *key_names: str) -> anthropic.Anthropic:
    """A client for one endpoint, given the names of its settings. It is made only once."""
    url = SETTINGS.get(url_name)
    keys = _keys_for(url_name, key_names)
    if not keys:
        place = f"next to {url_name} (.env cannot borrow the shell's key)" if url else "in .env"
        refuse(f"Set {key_names[0]} {place}, or run the offline demo: python -m classroom run 1")
    if not (keys[0].isascii() and keys[0].isprintable()):
        refuse(f"{' or '.join(key_names)} holds a character that no key has. Paste it again.")
    if url and not re.match(r"https?://[^/\s]+", url):
        refuse(f"{url_name} must start with http:// or https:// and a host.")
    url = (url or _DEFAULT_URL).rstrip("/").removesuffix("/v1")
    try:
        http = anthropic.DefaultHttpxClient()  # made apart, so that a bad proxy fails cleanly
        # The SDK sends a key and a token in the same way.
        return anthropic.Anthropic(api_key=keys[0], base_url=url, http_client=http)
    except Exception as error:
        refuse(f"Correct or unset {' or '.join([url_name, *PROXIES])}: {error}")


def _keys_for(url_name: str, key_names: tuple[str, ...]) -> list[str]:
    """The keys that may go to this endpoint. A key from the environment never goes to a URL from
    .env, and a key that .env gives for one URL never goes to another."""
    url = SETTINGS.get(url_name)
    sources = []
    if ENVIRONMENT.get(url_name) == url:
        sources.append(ENVIRONMENT)
    if DOTENV.get(url_name) in (None, url):
        sources.append(DOTENV)
    return [source[name] for source in sources for name in key_names if name in source]


def _keys_to_hide() -> list[str]:
    keys = [source.get(name, "") for source in (ENVIRONMENT, DOTENV) for name in KEY_NAMES]
    real_keys = [key for key in keys if len(key) >= 12]  # not a placeholder such as "local"
    return sorted(real_keys, key=len, reverse=True)  # one key may contain another


_DEFAULT_URL = "https://api.anthropic.com"
KEY_NAMES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "LIGHT_LLM_API_KEY")
ENVIRONMENT = _filled_in(os.environ)
DOTENV = _filled_in(read_dotenv())
SETTINGS = DOTENV | ENVIRONMENT
MAIN_ENDPOINT = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
KEYS = _keys_to_hide()
MODEL_ID = SETTINGS.get("MODEL_ID", "claude-sonnet-5-6")
PROXIES = [name for name in ENVIRONMENT if re.fullmatch("(?i)(https?|all)_proxy", name)]
SDK_LOG = logging.getLogger("anthropic._base_client")  # the SDK retries twice, and says so here
SDK_LOG.handlers = [logging.StreamHandler()]
SDK_LOG.setLevel(min(SDK_LOG.getEffectiveLevel(), logging.INFO))
MAX_TOKENS = int(positive("MAX_TOKENS", 16_000))
if not 1 <= MAX_TOKENS <= 21_333:
    refuse("MAX_TOKENS must be from 1 to 21333: the SDK allows no more without streaming.")
BASH_TIMEOUT = positive("BASH_TIMEOUT", 120)
WORKSPACE = Path.cwd().resolve()
BASH = find_bash()
_SYSTEM_SHELL = "cmd.exe" if sys.platform == "win32" else "sh"
SHELL = "bash" if BASH else _SYSTEM_SHELL
_PLACE = f"The workspace is {WORKSPACE}, on {sys.platform}. Commands run in {SHELL}."
_TODAY = time.strftime("%Y-%m-%d")  # only once: a new system prompt would lose the cache
SURROUNDINGS = clean(f"{_PLACE} Today is {_TODAY}.")
MAIN = Agent(SYSTEM, TOOLS)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        refuse(f"{message}. Put the prompt in quotes; --help lists the flags.")


def start_up() -> argparse.Namespace:
    """Read the command line, apply it, and check the settings now rather than in a turn."""
    prepare_terminal()
    parser = Parser(description=__doc__)
    parser.add_argument("prompt", nargs="?", help="answer this and leave; else, a conversation")
    options = parser.parse_args()
    if options.prompt is not None and not options.prompt.strip():
        parser.error("The prompt is empty")
    connect(*MAIN_ENDPOINT)
    show("This lesson runs the model's commands without asking.", YELLOW)
    return options


if __name__ == "__main__":
    sys.exit(main())
