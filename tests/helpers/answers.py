"""Answers that students might give, as pairs of old and new text."""

PLAIN = "got a plain one.* is_error .* ToolError"
VENDOR = 'target.is_relative_to(WORKSPACE / "vendor")'
IDENTITY = 'json.dumps([call["name"], call["input"]], sort_keys=True)'
COMPACT = "compact(messages, MAIN)"
EXPLORERS = "all(starts_explorer(call) for call in calls)"
EDIT = "    save(resolve(path), replace_once("
HOOK = 'register_hook("Stop", check_syntax)'
TURN = "            if prompt:\n"

# fmt: off
# An exercise, what its check must say, and edits to its solution.
WRONG = [
    ("1a", "got these runs: a, a, a, b, a, a", "row >= 3", "row == 3"),
    ("1a", PLAIN, '{refusal}", is_error=True)', '{refusal}")'),
    ("1a", "the word 'repeat'", "do not repeat this", "stop running this"),
    ("1b", "escape codes to be spelled out", "print(inert(piece),", "print(piece,"),
    ("1b", "the answer on stdout, once", 'end="", file=sys.stderr,', 'end="",'),
    ("1b", "cut-off reply not to run", "accept(read_reply(response, agent))",
        'response.to_dict()["content"]'),
    ("2a", "the source is missing; got a change to the path folder", "    if not old.is_file():",
        "    new.parent.mkdir(exist_ok=True)\n    if not old.is_file():"),
    ("2a", "the source is missing; got a change", "    if not old.is_file():", "    if False:"),
    ("2a", "the same bytes", "old.rename(new)", "new.write_text(old.read_text()), old.unlink()"),
    ("2a", PLAIN, 'raise ToolError(f"{destination} already', 'return (f"{destination} already'),
    ("2b", "after a command changed the file to be refused",
        " and KNOWN[file] == file.read_bytes()", ""),
    ("2b", "after a read to be made", "KNOWN[file]", "KNOWN[path]",
        "file in KNOWN", "path in KNOWN"),
    ("3a", r"a denial for write_file of src/\.\./vendor/lib", VENDOR,
        'call["input"].get("path", "").startswith("vendor/")'),
    ("3a", "a denial for write_file of .*project.vendor.lib", VENDOR,
        'os.path.normpath(call["input"].get("path", "")).startswith("vendor" + os.sep)'),
    ("3a", "write_file of src/vendor/a, in auto mode, to be allowed", VENDOR,
        '"vendor" in target.parts'),
    ("3a", "read_file of vendor/lib, in auto mode, to be allowed", f"writes and {VENDOR}", VENDOR),
    ("3b", "a new question when any part of the input differs", IDENTITY, "describe(call)"),
    ("3b", "got these runs: A, A, B, B, C, A", IDENTITY, 'call["name"]'),
    ("4a", "in the result of a failed command", "    return re.sub(r\"ghp_",
        '    return None if result["is_error"] else re.sub(r"ghp_'),
    ("4a", r"after ghp_short' in the result of read_file; got .*after \[redacted", "{36}", "+"),
    ("4b", "no test run when nothing was written", "if agent.written and (", "if ("),
    ("4b", "the test's output to be sent", 'you answer: {error}"', 'you answer."'),
    ("4b", "no objection without a selftest.py", ' and (WORKSPACE / "selftest.py").is_file()', ""),
    ("5a", "a prompt that mentions /compact", 'prompt == "/compact"', '"/compact" in prompt'),
    ("5a", "to ask the model for one summary; got 0", COMPACT, "messages.clear()"),
    ("5a", "an empty history to stay empty", "if messages:", "if True:"),
    ("5a", "the history to be replaced", COMPACT, "compact(list(messages), MAIN)"),
    ("5a", "never to reach the model", "            elif prompt:\n", TURN),
    ("5b", "to keep a loaded prompt", 'list(state["prompts"])', "[]"),
    ("5b", "a turn of a conversation to be saved", "prompt, options.session)\n", "prompt, None)\n"),
    ("5b", "a broken file to be left as it is", 'refuse(f"{path} is not a saved', 'return [] # '),
    ("6a", "5 requests; got more", "    max_steps=5,\n", ""),
    ("6a", "MAYBE to be sent back", 'one_of("APPROVE", "REJECT")', "TEXT"),
    ("6a", "the parent.*verdict must be one of: APPROVE", '"APPROVE", "REJECT"', '"APPROVE"'),
    ("6a", "no evidence to be sent back", ", evidence=TEXTS),", "),"),
    ("6b", "run alone.*no subagent_type", '("subagent_type") == "explore"',
        '("subagent_type") != "general"'),
    ("6b", "a and b to run one at a time", EXPLORERS,
        'all(starts_explorer(call) for call in calls if call["name"] == "task")'),
    ("6b", "run alone.*got explore and general", EXPLORERS, EXPLORERS.replace("all(", "any(")),
    ("6b", "run alone.*got general and general", ' and call["input"].get("subagent_type")',
        "  #"),
]

# Edits to the starter, which share nothing with the solution.
RIGHT = {
    "1a": ["def bash(command: str) -> str:", '''import io, sys
sys.stdout = io.TextIOWrapper(sys.stdout.buffer)
def bash(command, asked=[]):
    asked.append(command)
    if asked[-3:] == [command] * 3:
        raise RuntimeError("Repeated too often.")'''],
    "1b": ["response = client.messages.create(**request)",
        '''with client.messages.stream(**request) as events:
            for event in events:
                if event.type == "text":
                    sys.stderr.write(event.text.replace("\\x1b", "^["))
            response = events.current_message_snapshot'''],
    "2a": ["@tool(pattern=TEXT)\n", '''@tool(source=TEXT, destination=TEXT)
def move_file(source, destination):
    """Move a file."""
    data = resolve(source).read_bytes()
    assert not resolve(destination).exists(), "It exists."
    save(resolve(destination), data)
    os.remove(resolve(source))
    return "Done."
@tool(pattern=TEXT)\n'''],
    "2b": [EDIT, f'''    reading = MAIN._readings.get(resolve(path))
    if not reading or reading.version != _version_of(resolve(path)):
        raise PermissionError("Read it first.")\n{EDIT}'''],
    "3a": ['if writes and ".git" in', '''if writes and WORKSPACE / "vendor" in target.parents:
        return "Not ours."
    if writes and ".git" in'''],
    "3b": ["def user_approves(call: Json) -> bool:", '''def user_approves(call, answers={}):
    key = repr((call["name"], sorted(call["input"].items())))
    if answers.get(key) != "a":
        answers[key] = input(f"{key}? ")
    return answers[key] in ("y", "a")'''],
    "4a": [HOOK, f'''{HOOK}
def hide(agent, call, result):
    for token in re.findall(r"ghp_[^\\W_]{{36}}", result["content"]):
        result["content"] = result["content"].replace(token, "[redacted]")
HOOKS["PostToolUse"].insert(0, hide)'''],
    "4b": [HOOK, f'''{HOOK}
def test(agent, answer):
    if agent.written and os.path.exists("selftest.py"):
        done = subprocess.run([sys.executable, "selftest.py"], capture_output=True, text=True)
        return done.stderr if done.returncode else None
register_hook("Stop", test)'''],
    "5a": ["    with surviving_failure(", '''    if prompt == "/compact":
        if summary := ask_for_summary(messages, agent):
            messages[:] = [user_message("\\n".join([*agent.prompts, summary]))]
        return True
    with surviving_failure('''],
    "5b": [
        "    options = parser.", '    parser.add_argument("--session")\n    options = parser.',
        "    if options.prompt:\n", '''    import pickle
    if options.session and os.path.exists(options.session):
        try:
            messages, MAIN.prompts = pickle.loads(Path(options.session).read_bytes())
        except Exception:
            return 2
    def run_turn(*arguments):
        worked = globals()["run_turn"](*arguments)
        if options.session:
            Path(options.session).write_bytes(pickle.dumps((messages, MAIN.prompts)))
        return worked
    if options.prompt:\n'''],
    "6a": ["def choose_profile(", '''KIND["enum"].append("review")
REVIEW = contract(evidence=TEXTS, verdict={"type": "string", "enum": ["REJECT", "APPROVE"]})
PROFILES["review"] = Profile("r", "Review.", EXPLORE.tools, True, 5, contract=REVIEW)
def choose_profile('''],
    "6b": ["results = [run_tool(call, agent) for call in calls]", '''import threading
            results = [None] * len(calls)
            def work(index):
                results[index] = run_tool(calls[index], agent)
            threads = [threading.Thread(target=work, args=[n]) for n in range(len(calls))]
            kinds = {call["input"].get("subagent_type") for call in calls}
            for thread in threads:
                thread.start()
                if kinds != {"explore"}:
                    thread.join()
            for thread in threads:
                thread.join()'''],
}

# An exercise, an exception, and edits to its solution that raise it on the line marked `here`.
BUGS = [
    ("1a", "IndexError", 'command = call["input"]["command"]', "command = [][-1]  # here"),
    ("2a", "FileNotFoundError", "new.parent.mkdir(parents=True, exist_ok=True)", "pass",
        "old.rename(new)", "old.rename(new)  # here"),
    ("4a", "TypeError", '"[redacted]", result["content"])', '"[redacted]", result)  # here'),
    ("4b", "NameError", 'selftest.py").is_file():', 'selftest.py").is_file() and true:  # here'),
    ("2", "AttributeError", '.read_text(encoding="utf-8")', ".readtext()  # here"),
]
# fmt: on


def variant(folder, source, edits):
    """`edits` is old, new, old, new... Each must apply, and the result must compile."""
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source and old != new
        source = source.replace(old, new)
    compile(source, "variant", "exec")
    (folder / "a.py").write_text(source, encoding="utf-8")
    return folder / "a.py"
