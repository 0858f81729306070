"""Lesson 3: ask the user before a call that can change something."""

import inspect
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anthropic
from dotenv import dotenv_values

Json = dict[str, Any]
Tools = dict[str, Callable[..., str]]  # from a tool's name to its function

# ---- 1. The loop ----


def agent_loop(messages: list[Json], tools: Tools) -> str:
    """Ask the model and run its calls, until a reply has no call."""
    while True:
        reply = call_model(messages, tools)
        text = text_of(reply)
        calls = [block for block in reply["content"] if block["type"] == "tool_use"]
        if text or calls:  # the server rejects a history that has an empty message
            messages.append({"role": "assistant", "content": reply["content"]})
        if not calls:
            return text
        if text:
            print(text)
        results = []
        for call in calls:
            show_call(call)
            results.append(run_tool(call, tools))
        messages.append({"role": "user", "content": results})


def call_model(messages: list[Json], tools: Tools) -> Json:
    """The model remembers nothing, so every request carries the whole history."""
    reply: Json = client.messages.create(
        model=MODEL_ID,
        max_tokens=16_000,
        system=SYSTEM,
        tools=[definition(name, handler) for name, handler in tools.items()],
        messages=messages,
    ).to_dict()
    reply["content"] = reply["content"] or []  # some servers send null for an empty reply
    return reply


def text_of(reply: Json) -> str:
    texts = [block["text"] for block in reply["content"] if block["type"] == "text"]
    return "\n".join(texts).strip()


def show_call(call: Json) -> None:
    print(">", call["name"])
    for name, value in call["input"].items():
        print(f"  {name}: {value}")


def run_tool(call: Json, tools: Tools) -> Json:
    result = {"type": "tool_result", "tool_use_id": call["id"]}
    try:
        if call["name"] not in tools:
            raise ValueError(f"unknown tool {call['name']}. Use one of: {', '.join(tools)}.")
        if denial := check_permission(call):
            raise PermissionError(denial)
        handler = tools[call["name"]]
        result["content"] = handler(**call["input"]) or "(empty)"
    except Exception as error:  # the model reads the error, and can try something else
        result["content"] = f"Error: {error}"
        result["is_error"] = True
    line = " ".join(result["content"].split())  # the person sees one short line
    print("  result:", line if len(line) <= 150 else f"{line[:75]} [...] {line[-75:]}")
    return result


def bash(command: str) -> str:
    """Run a shell command."""
    done = subprocess.run(
        command, shell=True, executable=SHELL, capture_output=True, text=True, errors="replace"
    )
    output = done.stdout + done.stderr
    return f"{output or '(no output)'}\n[exit code {done.returncode}]"


def run_turn(messages: list[Json], prompt: str) -> None:
    messages.append({"role": "user", "content": prompt})
    answer = agent_loop(messages, TOOLS)
    print(answer or "(The reply was empty.)")


def main() -> None:
    messages: list[Json] = []
    if len(sys.argv) > 1:
        run_turn(messages, " ".join(sys.argv[1:]))
        return
    while True:
        try:
            prompt = input("you> ").strip()
        except EOFError:
            return
        if prompt == "q":
            return
        if prompt:
            run_turn(messages, prompt)


def setting(name: str, default: str = "") -> str:
    return os.getenv(name) or FROM_FILE.get(name) or default


FROM_FILE = dotenv_values(encoding="utf-8-sig", interpolate=False)  # the nearest .env
URL = setting("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
KEY: str | None = setting("ANTHROPIC_API_KEY")
if FROM_FILE.get("ANTHROPIC_BASE_URL") == URL:
    KEY = FROM_FILE.get("ANTHROPIC_API_KEY")  # a key in your shell is for another server
elif FROM_FILE.get("ANTHROPIC_BASE_URL"):
    KEY = os.getenv("ANTHROPIC_API_KEY")  # the key in .env is for another server
if not KEY:
    sys.exit(f"No key for {URL}. Set ANTHROPIC_API_KEY in .env, or where you set that URL.")
client: Any = anthropic.Anthropic(api_key=KEY, base_url=URL)

MODEL_ID = setting("MODEL_ID", "claude-sonnet-5-6")
SHELL = shutil.which("bash") or "/bin/sh"
if sys.platform == "win32":
    SHELL = os.environ["COMSPEC"]  # cmd.exe
SYSTEM = f"""You are a coding agent in the folder {Path.cwd()}. Your shell is {SHELL}.
Use your tools to look before you answer. Give paths relative to that folder. Answer briefly."""


# ---- 2. Tools ----


def definition(name: str, handler: Callable[..., str]) -> Json:
    """What the model reads about a function: its name, its docstring and its parameters."""
    parameters = list(inspect.signature(handler).parameters)
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": parameters}
    return {"name": name, "description": inspect.getdoc(handler), "input_schema": schema}


def resolve(path: str) -> Path:
    """Find where a path really leads, and refuse it if that is outside the workspace."""
    file = Path(os.path.expanduser(path)).resolve()
    if not file.is_relative_to(Path.cwd().resolve()):
        raise ValueError(f"{path} is outside the workspace. Use a relative path inside it.")
    return file


def read_file(path: str) -> str:
    """Read a text file."""
    file = resolve(path)
    if not file.is_file():
        raise ValueError(f"{path} is not a file. Use glob to find the right path.")
    return file.read_text(encoding="utf-8")


def write_file(path: str, content: str) -> str:
    """Create a file, or replace all of its content."""
    file = resolve(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content, encoding="utf-8")
    return f"Wrote {path}."


def edit_file(path: str, old_text: str, new_text: str) -> str:
    """Replace old_text, which must occur in the file exactly once."""
    if new_text == old_text:
        raise ValueError("new_text is the same as old_text. Write the changed text in new_text.")
    text = read_file(path)
    count = text.count(old_text)
    if count != 1:
        raise ValueError(f"old_text occurs {count} times. Read the file, and copy a unique piece.")
    return write_file(path, text.replace(old_text, new_text))


def glob(pattern: str) -> str:
    """List the paths that match a pattern. For example, **/*.py finds every Python file."""
    if Path(pattern).anchor or ".." in Path(pattern).parts:  # an anchor is / or C:\
        raise ValueError("use a relative pattern that stays inside the workspace.")
    paths = sorted(path.as_posix() for path in Path().glob(pattern))
    return "\n".join(paths) or "Nothing matches. To look in every folder, start with **/."


TOOLS: Tools = {
    "bash": bash,
    "read_file": read_file,
    "write_file": write_file,
    "edit_file": edit_file,
    "glob": glob,
}


# ---- 3. Permissions ----

READ_ONLY_TOOLS = {"read_file", "glob"}


def check_permission(call: Json) -> str | None:
    """Why a call may not run, or None if it may."""
    if call["name"] in READ_ONLY_TOOLS:
        return None
    answer = input(f"Allow {call['name']}? [y/N] ").strip()
    if answer.lower() in ("y", "yes"):
        return None
    reason = answer or "no"
    return f'denied by the user, who said "{reason}". Respect that, and do not work around it.'


if __name__ == "__main__":
    main()
