"""Lesson 6: a subagent works in a fresh context and hands back only its answer.

Read run_subagent and task. Stop at the ==== banner: the rest is part 2 and a toolbox."""

from __future__ import annotations

import argparse
import contextlib
import copy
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
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Any, NoReturn, cast

import anthropic
from dotenv import dotenv_values

Json = dict[str, Any]

SYSTEM = "You are a coding agent. Do the task with your tools, check your work, and answer briefly."
CHILD_SYSTEM = """You are a subagent. Do the task with your tools. Only your final text is \
passed on, so put in it all that the caller needs, briefly."""
INTERRUPTED = "Error: interrupted. This call may have run in part, or not at all."


# ---- The loop ------------------------------------------------------------------------------------


def agent_loop(messages: list[Json], agent: Agent) -> str:
    """Call the model and run the tools that it asks for, until it answers without one."""
    sent_back = 0
    for _ in range(agent.max_steps):
        content = call_within_budget(messages, agent)
        reply = {"role": "assistant", "content": content}
        text = text_of(content)
        calls = [block for block in content if block["type"] == "tool_use"]  # {id, name, input}
        if not calls:
            if content:  # the API rejects an empty message
                messages.append(reply)
            objection = first_objection("Stop", agent, text)
            if objection and may_send_back(agent, text, objection, sent_back):  # 3 times at most
                sent_back += 1
                messages.append(user_message(objection))
                continue
            return text
        show(text)
        # Each call needs a result, even after Ctrl-C, so start with placeholders.
        results = [tool_result(call, INTERRUPTED, is_error=True) for call in calls]
        messages += [reply, {"role": "user", "content": results}]  # results go back as the user
        for index, call in enumerate(calls):
            results[index] = run_tool(call, agent)  # this list is already in messages
    raise LimitReached("max_steps", f"Stopped after {agent.max_steps} steps without an answer.")


def run_subagent(prompt: str, profile: Profile | None = None, description: str = "") -> str:
    """Run the same loop on a fresh history. Only the final text comes back."""
    tools = {name: tool for name, tool in TOOLS.items() if name != "task"}  # no grandchildren
    child = Agent(CHILD_SYSTEM, tools, max_steps=29, mode=MAIN.mode)  # wrap_up is the 30th
    with subagent(profile or GENERAL, description, child):  # logs it; applies a profile (part 2)
        messages = [user_prompt(prompt, child)]  # a fresh list: nothing of the parent's
        try:
            child.answer = agent_loop(messages, child) or "(no summary)"
        except LimitReached as limit:
            child.answer = wrap_up(messages, child, limit.reason)  # a last call, with tools off
    return child.answer


@dataclass
class Agent:
    """All that can differ between one agent and another."""

    system: str
    tools: dict[str, Tool]
    max_steps: int = 100
    mode: str = "ask"
    # Those four are the core. For the hooks and the toolbox:
    session_id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    parent_session_id: str | None = None
    written: set[Path] = field(default_factory=set)  # in this turn
    # For compaction:
    context_budget: int = field(default_factory=lambda: CONTEXT_BUDGET)
    usage: dict[str, int] = field(default_factory=dict)  # of the last reply
    prompts: list[str] = field(default_factory=list)
    unfinished: set[str] = field(default_factory=set)  # the prompts whose turns failed
    summary: str = ""
    model: str = "main"  # For part 2: this and the next three come from a child's Profile
    token_budget: int | None = None
    digest_only: bool = False
    contract: str = ""
    steps: int = 0  # For the toolbox: this and the rest say how a child's work went
    tokens_spent: int = 0
    tool_usage: Counter[str] = field(default_factory=Counter)  # calls that ran in this turn
    answer: str = ""
    terminal_reason: str = "completed"


def call_model(messages: list[Json], agent: Agent, last_call: bool = False) -> list[Json]:
    """The model remembers nothing, so every request carries the whole history."""
    client, model = choose_model(agent.model)
    request: Json = {
        "model": model,
        "system": f"{agent.system}\n\n{SURROUNDINGS}",
        "tools": [tool.definition for tool in agent.tools.values()],
        "tool_choice": {"type": "none"} if last_call else anthropic.omit,
        "messages": messages,
        "max_tokens": MAX_TOKENS,
        "cache_control": {"type": "ephemeral"},  # a repeated prefix costs a tenth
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
        messages.append(user_prompt(prompt, agent))
        for hook in HOOKS["UserPromptSubmit"]:
            if addition := (run_hook("UserPromptSubmit", hook, agent, prompt) or "").strip():
                messages.append(user_message(addition))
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
    if refusal := check_call(call, agent) or first_objection("PreToolUse", agent, call):
        result = tool_result(call, f"Error: {refusal}", is_error=True)
    else:
        try:
            result = tool_result(call, agent.tools[call["name"]].handler(**call["input"]))
        except Exception as error:
            result = tool_result(call, f"Error: {error}", is_error=True)
        for hook in HOOKS["PostToolUse"]:
            if (replacement := run_hook("PostToolUse", hook, agent, call, result)) is not None:
                result = tool_result(call, replacement, result["is_error"])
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
NOT_EMPTY = {**TEXT, "minLength": 1}
KIND, MODEL = {**TEXT, "enum": ["general", "explore"]}, {**TEXT, "enum": ["main", "light"]}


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


@tool(prompt=NOT_EMPTY, subagent_type=KIND, description=TEXT, model=MODEL)
def task(
    prompt: str, subagent_type: str = "general", description: str = "", model: str = ""
) -> str:
    """Hand work that needs much reading to a subagent, and get back only its final answer.
    It sees nothing of this conversation, so the prompt must be self-contained.
    `general` (the default) can change files; `explore` only reads, and reports in JSON.
    `description` is a label of a few words."""
    return run_subagent(prompt, choose_profile(subagent_type, model), description)


# ---- Permissions ---------------------------------------------------------------------------------

MODES = ("ask", "auto", "read-only")
READ_ONLY_TOOLS = {"read_file", "glob", "grep"}  # any other tool is assumed to write
READ_ONLY_TOOLS.add("task")  # it changes nothing itself, and each call of its child is checked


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


# ---- Hooks ---------------------------------------------------------------------------------------

Hook = Callable[..., str | None]
HOOKS: dict[str, list[Hook]] = {
    "UserPromptSubmit": [],  # (agent, prompt) -> text to add
    "PreToolUse": [],  # (agent, call) -> a reason to deny it
    "PostToolUse": [],  # (agent, call, result) -> text to replace the result
    "Stop": [],  # (agent, answer) -> a reason to send the model back
}


def register_hook(event: str, function: Hook) -> None:
    if event not in HOOKS:
        raise ValueError(f"Unknown event {event!r}. Use one of: {', '.join(HOOKS)}.")
    HOOKS[event].append(function)


def first_objection(event: str, *arguments: Any) -> str | None:
    for hook in HOOKS[event]:
        if objection := run_hook(event, hook, *arguments):
            return objection.strip() or f"A {event} hook objected."
    return None


def note_written(agent: Agent, call: Json, result: Json) -> None:
    if call["name"] in ("write_file", "edit_file") and not result["is_error"]:
        agent.written.add(resolve(call["input"]["path"]))


def check_syntax(agent: Agent, answer: str) -> str | None:
    """The work is not done while a Python file from this turn does not compile."""
    for path in sorted(agent.written):
        if path.suffix == ".py" and path.is_file():
            try:
                compile(path.read_bytes(), relative(path), "exec", dont_inherit=True)
            except (SyntaxError, ValueError) as error:
                python = f"Python 3.{sys.version_info.minor}"  # the project's may be newer
                return f"{relative(path)} does not compile on {python}: {error}. Fix it or explain."
    return None


register_hook("PreToolUse", check_permission)
register_hook("PostToolUse", note_written)
register_hook("Stop", check_syntax)


# ---- Context -------------------------------------------------------------------------------------

ASK_FOR_SUMMARY = """Call no tool. Summarise the work so far, including any earlier summary, so \
that you could go on from it alone: what is done, what you learned, which files, what is left."""


def compact(messages: list[Json], agent: Agent) -> None:
    """Summarise, then replace. The API signs thinking with its past, so we cannot edit a part."""
    summary = "" if agent.digest_only else ask_for_summary(messages, agent)
    # One message: the prompts word for word, the summary, and any results not yet seen.
    messages[:] = [recap(summary, messages, agent)]


def ask_for_summary(messages: list[Json], agent: Agent) -> str:
    """Append the request and change nothing else, so that the history is read from the cache."""
    with contextlib.suppress(TurnFailed):  # recap then lists the calls instead: a digest
        if count_seen(messages):
            content = call_model([*messages, user_message(ASK_FOR_SUMMARY)], agent)
            return "" if any(block["type"] == "tool_use" for block in content) else text_of(content)
    return ""


def context_size(messages: list[Json], agent: Agent) -> int:
    """The server's own count at the last reply, plus an estimate for what came after."""
    seen, counted = count_seen(messages), sum(agent.usage.values())
    if seen and counted:
        return counted + sum(map(estimate, messages[seen:]))
    return estimate([agent.system, [tool.definition for tool in agent.tools.values()], messages])


def call_within_budget(messages: list[Json], agent: Agent, last_call: bool = False) -> list[Json]:
    """Compact before the budget is reached, and again if the server's window proves smaller."""
    while True:
        with attempt(messages, agent, last_call):  # catches an overflow and lowers the budget
            if context_size(messages, agent) > 0.8 * agent.context_budget:
                compact(messages, agent)
            return call_model(messages, agent, last_call)


# ==== End of the lesson. Look things up below only when you need them. ============================
# ---- Part 2: profiles, contracts and the verifier ------------------------------------------------
@dataclass(frozen=True)
class Profile:
    """What a kind of child may do, declared as data."""

    name: str
    system: str
    tools: tuple[str, ...]
    read_only: bool = False
    max_steps: int = 30
    context_budget: int | None = None  # None: the parent's
    token_budget: int | None = None  # None: no limit
    model: str = "main"
    digest_only: bool = False
    contract: str = ""  # a JSON schema for the final text

    def __post_init__(self) -> None:
        allowed = (READ_ONLY_TOOLS if self.read_only else set(TOOLS)) - {"task"}
        if refused := set(self.tools) - allowed:
            raise ValueError(f"Profile {self.name} may not have: {', '.join(sorted(refused))}.")
        limits = (self.max_steps, self.context_budget, self.token_budget)
        if self.model not in ("main", "light") or any(n is not None and n < 1 for n in limits):
            raise ValueError(f"Profile {self.name} needs limits above 0, and model main or light.")

    def make_agent(self, child: Agent | None = None) -> Agent:
        """Narrow a general child, in place. What the profile leaves open stays as it was."""
        child = child or Agent(CHILD_SYSTEM, {n: TOOLS[n] for n in self.tools}, 29, MAIN.mode)
        names = child.tools if self.tools is EVERY_TOOL else self.tools
        child.tools = {name: child.tools[name] for name in names if name in child.tools}
        child.mode = "read-only" if self.read_only else child.mode
        if self.max_steps != Profile.max_steps:
            child.max_steps = self.max_steps - 1  # the last call is kept for wrap_up
        child.context_budget = min(self.context_budget or MAIN.context_budget, MAIN.context_budget)
        child.token_budget, child.model = self.token_budget, self.model
        child.digest_only, child.contract = self.digest_only, self.contract
        child.system = child.system if self.system == CHILD_SYSTEM else self.system
        limits = f" Your limits: {self.max_steps} replies, {child.context_budget:,} tokens at once"
        child.system += f"{limits}, and {self.token_budget:,} in all." if self.token_budget else ""
        child.system += CONTRACT_TERMS + self.contract if self.contract else ""
        child.session_id, child.parent_session_id = f"child-{child.session_id}", MAIN.session_id
        return child


def contract(**fields: Json) -> str:
    return json.dumps({"type": "object", "properties": fields, "required": list(fields)})


def one_of(*choices: str) -> Json:
    return {**TEXT, "enum": list(choices)}


TEXTS = {"type": "array", "items": TEXT}
FINDINGS = {"findings": TEXTS, "evidence": TEXTS}
STATUS, VERDICT = one_of("completed", "partial"), one_of("PASS", "FAIL", "PARTIAL", "UNVERIFIED")
CONTRACT_TERMS = """ Your final text must be one JSON object, without fences. Start each evidence \
entry with path:line or path:first-last, naming lines that you have read. The schema: """
AROUND_REPORT = re.compile(r'^([^{]|\{(?!\s*"))*(?=\{)|(?<=\})(\s*```[^"]*|[^}]*)$')  # fence, prose
EVERY_TOOL = tuple(name for name in TOOLS if name != "task")  # stands for later ones too
GENERAL = Profile("general", CHILD_SYSTEM, EVERY_TOOL)
EXPLORE = Profile(
    "explore",
    "You are a read-only explorer. Answer the question from the files, reading only what you need.",
    tools=("read_file", "grep", "glob"),
    read_only=True,
    max_steps=12,
    context_budget=80_000,
    token_budget=160_000,
    model="light",
    digest_only=True,
    contract=contract(status=STATUS, summary=NOT_EMPTY, **FINDINGS, unresolved_questions=TEXTS),
)
VERIFICATION = replace(
    EXPLORE,
    name="verification",
    system="You are a read-only verifier. Check the claimed answer against the user's prompts and "
    "the files. You cannot run anything, but `work` records what ran, in order: quote it in your "
    "reasons. A test run counts if no edit follows it. If all this leaves doubt, say UNVERIFIED.",
    max_steps=10,
    context_budget=100_000,
    token_budget=200_000,
    model="main",
    contract=contract(verdict=VERDICT, reasons=TEXTS, **FINDINGS),
)
PROFILES = {"general": GENERAL, "explore": EXPLORE}  # those that the model may start


def choose_profile(kind: str, model: str) -> Profile:
    return replace(PROFILES[kind], model=model or PROFILES[kind].model)


def check_contract(agent: Agent, answer: str) -> str | None:
    """A Stop hook: a report must have the agreed shape, and cite lines that exist."""
    if not agent.contract:
        return None
    try:
        report = json.loads(AROUND_REPORT.sub("", answer))
    except ValueError as error:
        return f"Broken report: it must be one JSON object ({error})."
    if len(answer) > MAX_RESULT:
        return f"Broken report: it must be under {MAX_RESULT:,} characters."
    if problem := mismatch("the report", report, json.loads(agent.contract)):
        return f"Broken report: {problem}"
    problems = ((entry, check_evidence(entry)) for entry in report.get("evidence", []))
    return next((f"Broken report: evidence {e!r}: {why}" for e, why in problems if why), None)


def check_evidence(entry: str) -> str | None:
    if not (cited := re.match(r"(.+?):(\d+)(?:-(\d+))?", entry)):
        return "it must start with path:line or path:first-last."
    try:
        length = len(read_lines(resolve(cited[1])))
    except (ToolError, OSError, ValueError) as error:
        return str(error)
    exists = 1 <= int(cited[2]) <= int(cited[3] or cited[2]) <= length
    return None if exists else f"{cited[1]} has {length} lines."


def verify_work(agent: Agent, answer: str) -> str | None:
    """A Stop hook: after a turn that may have changed something, a child checks the claim."""
    if agent is not MAIN or set(agent.tool_usage) <= READ_ONLY_TOOLS:
        return None
    facts = {"prompts": agent.prompts, "paths_written": sorted(map(relative, agent.written))}
    context = json.dumps({**facts, "work": WORK, "claimed_answer": answer}, ensure_ascii=False)
    try:
        report = json.loads(run_subagent(f"Structured context:\n{context}", VERIFICATION))
    except (TurnFailed, json.JSONDecodeError) as error:  # if it stopped early, `doc` is its text
        report = {"verdict": "UNVERIFIED", "reasons": [getattr(error, "doc", str(error))]}
    outcome = " ".join([f"Verdict: {report['verdict']}.", *report["reasons"]])
    if report["verdict"] in ("FAIL", "PARTIAL"):
        return f"{outcome} Fix the work or correct your answer."
    label = "Verified" if report["verdict"] == "PASS" else "The answer stands, unverified"
    AFTER_ANSWER.append(f"[{label}] {outcome}")
    return None


register_hook("Stop", check_contract)


# ---- Toolbox: children ---------------------------------------------------------------------------
@contextlib.contextmanager
def subagent(profile: Profile, description: str, child: Agent | None = None) -> Iterator[Agent]:
    """Narrow a child by its profile, and account for it however it ends."""
    child, started, known, done = profile.make_agent(child), time.monotonic(), dict(SEEN), len(WORK)
    link = {"child_session_id": child.session_id, "profile": profile.name}
    trace(MAIN, "subagent_requested", **link, description=description)
    show(f"[Subagent started] ({profile.name}) {start_of(description)}".strip(), YELLOW)
    trace(MAIN, "subagent_started", **link)
    try:
        MARGIN.append("    sub | ")
        yield child  # the body of the `with` statement runs here
        if child.contract and child.terminal_reason == "completed":
            child.answer = AROUND_REPORT.sub("", child.answer)
            if broken := check_contract(child, child.answer):
                raise TurnFailed("broken_contract", broken)
    except BaseException as error:
        child.answer, child.terminal_reason = "", reason_for(error)
        if ran := [f"{describe(each)}: {start_of(each['result'], 1)}" for each in WORK[done:]]:
            error.args = ("\n".join([f"{error} The subagent had already run:", *ran]),)
        raise
    finally:
        del MARGIN[-1:]
        SEEN.update(known)  # what the child read, the parent has not
        MAIN.written |= child.written  # the parent answers for what its child changed
        MAIN.tool_usage.update(child.tool_usage)
        model, returned = choose_model(child.model)[1], estimate(child.answer) * bool(child.answer)
        totals: Json = dict(model=model, terminal_reason=child.terminal_reason, answer=child.answer)
        totals |= dict(tool_usage=child.tool_usage, token_usage=child.tokens_spent)
        totals |= dict(answer_tokens=returned, elapsed_ms=int(1000 * (time.monotonic() - started)))
        trace(child, "turn_ended", **totals)
        trace(MAIN, "subagent_completed" if child.answer else "subagent_failed", **link, **totals)
        work = f"{model}, steps: {child.steps}, tool calls: {child.tool_usage.total()}"
        cost = f"tokens: {child.tokens_spent:,} spent, {returned:,} returned"
        show(f"[Subagent done] {child.terminal_reason}: {work}, {cost}", YELLOW)


def wrap_up(messages: list[Json], child: Agent, reason: str) -> str:
    """One last call, with the tools off, so that a child at its limit does not waste its work."""
    child.terminal_reason = reason
    messages.append(user_message("Limit reached. Call no tool: report what you have, as partial."))
    if not (text := text_of(call_within_budget(messages, child, last_call=True))):
        limit = f"{child.max_steps + 1} turns" if reason == "max_steps" else "using up its tokens"
        raise TurnFailed(reason, f"Subagent stopped after {limit} without a final answer.")
    flaw = " The report is invalid, and unchecked." if check_contract(child, text) else ""
    return f"[Subagent stopped early: {reason}.{flaw}]\n{text}"


# ---- Toolbox: turns, requests and calls ----------------------------------------------------------
# An overflow has no code and no fixed wording, so suspect any rejection but of the history's shape.
TOO_LONG = re.compile(r"""(?ix) ^(?!RateLimit) .* (context.(size|length|limit|window) | token.limit
    | (?<!took.)too.?(long|large)) | ^(?P<guess>BadRequest|Unprocessable)(?!.*(tool_|signature))""")
MAX_SEND_BACKS = 3
WORK: list[Json] = []  # the calls of this turn that may have changed something, with their results
AFTER_ANSWER: list[str] = []  # notices that wait until the answer has been shown
SENT: dict[str, tuple[int, list[Json], Json]] = {}  # each agent's last request, and its number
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
    # Trace only what differs from the agent's last request, so that a trace grows linearly.
    settings = {key: value for key, value in request.items() if value is not anthropic.omit}
    messages, (number, old, same) = settings.pop("messages"), SENT.get(agent.session_id, (0, [], 0))
    kept = [*(a == b for a, b in zip(old, messages, strict=False)), False].index(False)
    SENT[agent.session_id] = number + 1, old[:kept] + copy.deepcopy(messages[kept:]), settings
    news = {"messages": messages[kept:], "settings": None if settings == same else settings}
    news["summary"] = messages[-1:] == [user_message(ASK_FOR_SUMMARY)]
    trace(agent, "request", number=number + 1, kept=kept, **news)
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
    trace(agent, "reply", **{key: reply.get(key) for key in ("content", "stop_reason", "usage")})
    record_usage(agent, reply.get("usage") or {})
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


def user_prompt(prompt: str, agent: Agent) -> Json:
    trace(agent, "prompt", text=prompt)
    agent.prompts.append(clean(prompt))
    return user_message(prompt)


@contextlib.contextmanager
def surviving_failure(messages: list[Json], agent: Agent, prompt: str) -> Iterator[None]:
    """Around a turn: any failure becomes a note in the history, and the conversation goes on."""
    before, known = (list(messages), list(agent.prompts), agent.summary, agent.usage), dict(SEEN)
    try:
        for record in (agent.written, agent.tool_usage, WORK, AFTER_ANSWER):
            record.clear()
        yield
        show("\n".join(AFTER_ANSWER), YELLOW)
        trace(agent, "turn_ended", terminal_reason="completed")
    except (Exception, KeyboardInterrupt) as error:
        note = f"[Turn ended: {reason_for(error)}] {error}"
        show(note, RED)
        if reason_for(error) == "refusal":  # while that turn is there, every request is refused
            messages[:], agent.prompts, agent.summary, agent.usage = before
            SEEN.update(known)
            note = "[A turn ended in a refusal, and was removed. Any changes to files remain.]"
        messages.append(user_message(note))  # so that the model knows too
        agent.unfinished.add(clean(prompt))
        trace(agent, "turn_ended", terminal_reason=reason_for(error), error=str(error))
    agent.context_budget = OLD_BUDGET.pop(agent.session_id, 0) or agent.context_budget
    show_meter(messages, agent)


def reason_for(error: BaseException) -> str:
    name = "interrupted" if isinstance(error, KeyboardInterrupt) else type(error).__name__
    return error.reason if isinstance(error, TurnFailed) else name


def check_call(call: Json, agent: Agent) -> str | None:
    """What is wrong with a call, if anything: a model can ask for whatever it likes."""
    trace(agent, "tool_call", id=call["id"], name=call["name"], input=call["input"])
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
    if "enum" in schema and value not in schema["enum"]:
        return f"{name} must be one of: {', '.join(map(str, schema['enum']))}."
    if "minLength" in schema and len(value.strip()) < schema["minLength"]:
        return f"{name} is empty or too short."
    if "items" in schema:
        problems = (mismatch(f"each entry of {name}", item, schema["items"]) for item in value)
        return next(filter(None, problems), None)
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
    if refusal:
        trace(agent, "denial", id=call["id"], name=call["name"], reason=refusal)
    elif call["name"] not in READ_ONLY_TOOLS:
        given = {key: clip(str(value), 2000) for key, value in call["input"].items()}
        WORK.append({"name": call["name"], "input": given, "result": clip(text, 2000)})
    agent.tool_usage.update([] if refusal else [call["name"]])
    trace(agent, "tool_result", id=call["id"], text=text, is_error=failed)


# ---- Toolbox: hooks and the trace ----------------------------------------------------------------
def run_hook(event: str, hook: Hook, *arguments: Any) -> str | None:
    try:
        if not isinstance(outcome := hook(*arguments), str | None):
            raise TypeError("a hook must return text or None")
        return outcome
    except Exception as error:
        problem = f"The {event} hook {getattr(hook, '__name__', '')} failed: {error!r}"
        show(problem, RED)
        # A tool hook may be a guard, so it fails closed: the call or its result is held back.
        return problem if event in ("PreToolUse", "PostToolUse") else None


def may_send_back(agent: Agent, answer: str, objection: str, times: int) -> bool:
    trace(agent, "objection", text=objection)
    AFTER_ANSWER.clear()
    again = times < MAX_SEND_BACKS
    show(start_of(answer) if again else "")
    show(f"[{'Sent back' if again else 'Not sent back again, so unverified'}] {objection}", RED)
    return again


def trace(agent: Agent, event: str, **details: Any) -> None:
    """Append one line now, so that even a crash leaves a record."""
    ids = {"session_id": agent.session_id, "parent_session_id": agent.parent_session_id}
    line = json.dumps({"v": 2, "time": time.time(), "event": event, **ids, **details}, default=str)
    try:
        if not TRACE_DIR.exists():
            TRACE_DIR.mkdir(parents=True, exist_ok=True)
            (TRACE_DIR / ".gitignore").write_text("*\n")
        with open(TRACE_DIR / f"{agent.session_id}.jsonl", "ab") as file:
            file.write(f"{clean(line)}\n".encode())
    except OSError:
        warn_once(f"Cannot write the trace in {TRACE_DIR}. Set TRACE_DIR to another folder.")


@functools.cache
def warn_once(text: str) -> None:
    show(text, YELLOW)


# ---- Toolbox: compaction -------------------------------------------------------------------------
MIN_BUDGET = 1000  # tokens; below this, a smaller history cannot be the cure
OLD_BUDGET: dict[str, int] = {}  # an agent gets it back after its turn, if it was cut on a guess
CACHED, OUTPUT = "cache_read_input_tokens", "output_tokens"
USAGE_FIELDS = ("input_tokens", "cache_creation_input_tokens", CACHED, OUTPUT)
RECAP = "[This conversation was compacted. Go on with the current prompt.]"


@contextlib.contextmanager
def attempt(messages: list[Json], agent: Agent, last_call: bool) -> Iterator[None]:
    """Around a request: a failure undoes any compaction, and only an overflow is swallowed."""
    if agent.token_budget and agent.tokens_spent >= agent.token_budget and not last_call:
        raise LimitReached("token_budget", f"Spent {agent.tokens_spent:,} tokens.")
    agent.steps += 1
    before = list(messages), agent.summary, agent.usage
    try:
        yield
    except BaseException as failure:
        lower = min(context_size(messages, agent), agent.context_budget) * 3 // 4
        messages[:], agent.summary, agent.usage = before
        if not (suspected := TOO_LONG.search(str(failure))) or lower < MIN_BUDGET:
            raise
        OLD_BUDGET.setdefault(agent.session_id, agent.context_budget if suspected["guess"] else 0)
        agent.context_budget = lower
        show(f"[Rejected, perhaps as too long. The budget is now {lower:,} tokens.]", YELLOW)


def recap(summary: str, messages: list[Json], agent: Agent) -> Json:
    """The one message that replaces a history. It takes half of the budget at most."""
    seen = transcript(messages[: count_seen(messages)], agent)
    unseen = transcript(messages, agent)[len(seen) :]
    # Prompts may take 3/4 of the room, the summary 1/3 of what is left, and results the rest.
    prompts = quote_prompts(agent, (room := agent.context_budget // 2) * 3 // 4)
    share, method = (room - estimate(prompts)) // 3, "summary" if summary else "digest"
    if not summary:  # name every call so far, and then, as room allows, the start of each entry
        calls, _, notes = agent.summary.rpartition("\n[Notes]\n")
        blocks = [block for each in messages if each["role"] != "user" for block in each["content"]]
        calls += "".join(f"\n{describe(block)}" for block in blocks if block["type"] == "tool_use")
        notes = fit("\n".join([notes, *map(start_of, seen)]), share - estimate(calls) - 10)
        summary = f"{calls.strip()}\n[Notes]\n{notes}"
    agent.summary = fit(summary, share)
    text = f"{RECAP}\n\n{prompts}\n\n[Work so far]\n{agent.summary}\n\n[Since your last reply]"
    news = fit_each(unseen, room - estimate(text)) or "Nothing else."
    message = {"role": "user", "content": [text_block(text), text_block(news)]}
    before, after = context_size(messages, agent), context_size([message], agent)
    trace(agent, "compaction", before=before, after=after, method=method, text=agent.summary)
    show(f"[Compacted by {method}: {before:,} -> {after:,} tokens]", YELLOW)
    return message


def quote_prompts(agent: Agent, room: int) -> str:
    """The user's own words, since a summary might drop a rule. The newest go in first."""
    quoted = [f"[Current prompt]\n{fit(prompt, room)}" for prompt in agent.prompts[-1:]]
    for prompt in reversed(agent.prompts[:-1]):
        if estimate([prompt, *quoted]) <= room:
            state = "not finished" if prompt in agent.unfinished else "answered"
            quoted.insert(0, f"[Earlier prompt, {state}]\n{prompt}")
    if left_out := len(agent.prompts) - len(quoted):
        quoted.insert(0, f"[Earlier prompts left out for space: {left_out}]")
    return "\n\n".join(quoted)


def transcript(messages: list[Json], agent: Agent) -> list[str]:
    """The history as plain text, less the prompts and the recap, which are kept apart."""
    entries, calls = [], {}
    for content in (message["content"] for message in messages):
        for block in [text_block(content)] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                calls[block["id"]] = describe(block)
            elif block["type"] == "tool_result":
                entries.append(f"{calls[block['tool_use_id']]} returned:\n{block['content']}")
            elif block["type"] == "text" and block["text"] not in agent.prompts:
                entries.append(block["text"])
    return [entry for entry in entries if not entry.startswith(RECAP)]


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def count_seen(messages: list[Json]) -> int:
    """How many messages the model has seen: those up to its last reply."""
    return max((n for n, each in enumerate(messages, 1) if each["role"] == "assistant"), default=0)


def estimate(value: Any) -> int:
    """Tokens, at about 2.5 bytes each."""
    return len(json.dumps(value, ensure_ascii=False).encode()) * 2 // 5 + 1


def fit(text: str, tokens: int) -> str:
    return clip(text, len(text) * tokens // estimate(text))


def fit_each(texts: list[str], tokens: int) -> str:
    """Short texts stay whole, and the long ones share what is left."""
    fitted, left = {}, tokens
    for done, text in enumerate(sorted(texts, key=len)):
        fitted[text] = fit(text, left // (len(texts) - done))
        left -= estimate(fitted[text])
    return fit("\n\n".join(fitted[text] for text in texts), tokens)


def record_usage(agent: Agent, usage: Json) -> None:
    agent.usage = {name: usage.get(name) or 0 for name in USAGE_FIELDS}
    agent.tokens_spent += sum(agent.usage.values()) - agent.usage[CACHED]


def show_meter(messages: list[Json], agent: Agent) -> None:
    sent = sum(agent.usage.values()) - agent.usage.get(OUTPUT, 0)
    share = agent.usage.get(CACHED, 0) / max(sent, 1)
    size = f"{context_size(messages, agent):,} of {agent.context_budget:,} tokens"
    show(f"[Context: {size}; {share:.0%} of the last request read from cache]", DIM)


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
    return not os.path.exists(folder / "pyvenv.cfg") and folder.resolve() == folder != TRACE_DIR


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
MARGIN: list[str] = []  # marks each line while a child is at work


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
        text = re.sub("(?m)^", "".join(MARGIN[:1]), inert(text))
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


def choose_model(choice: str) -> tuple[anthropic.Anthropic, str]:
    if choice == "main" or "LIGHT_LLM_MODEL_ID" not in SETTINGS:
        return connect(*MAIN_ENDPOINT), MODEL_ID
    endpoint = LIGHT_ENDPOINT if "LIGHT_LLM_BASE_URL" in SETTINGS else MAIN_ENDPOINT
    return connect(*endpoint), SETTINGS["LIGHT_LLM_MODEL_ID"]


ENVIRONMENT, DOTENV = (
    {name: value.strip() for name, value in source.items() if value and value.strip()}
    for source in (os.environ, read_dotenv())
)
SETTINGS = DOTENV | ENVIRONMENT
MAIN_ENDPOINT = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
LIGHT_ENDPOINT = ("LIGHT_LLM_BASE_URL", "LIGHT_LLM_API_KEY")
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
CONTEXT_BUDGET: int = int(positive("CONTEXT_BUDGET", 128_000))
WORKSPACE = Path.cwd().resolve()
TRACE_DIR = WORKSPACE / os.path.expanduser(SETTINGS.get("TRACE_DIR", ".traces"))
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
    parser.add_argument("--enable-verification-agent", action="store_true", help="check the work")
    options = parser.parse_args()
    if options.prompt is not None and not options.prompt.strip():
        parser.error("The prompt is empty")
    connect(*MAIN_ENDPOINT)  # a bad setting should stop us now, not in the middle of a turn
    choose_model("light")  # only to check its settings too
    if options.enable_verification_agent:
        register_hook("Stop", verify_work)
    MAIN.mode = options.mode
    return options


if __name__ == "__main__":
    sys.exit(main())
