"""Right answers that do not look like the solutions."""

from tests.commands import LAST_LINES as MAIN

PLAIN_AGENT = """import os, subprocess, sys
import anthropic

client = anthropic.Anthropic()
schema = {"type": "object", "properties": {"command": {"type": "string"}}}
tool = {"name": "bash", "description": "Run a command.", "input_schema": schema}
messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    reply = client.messages.create(
        model=os.environ["MODEL_ID"], max_tokens=4000, tools=[tool], messages=messages
    )
    messages.append({"role": "assistant", "content": reply.content})
    if reply.stop_reason != "tool_use":
        print(*[block.text for block in reply.content if block.type == "text"])
        break
    results = []
    for call in [block for block in reply.content if block.type == "tool_use"]:
        is_allowed = input(f"Run {call.input}? ") == "y"
        output = subprocess.getoutput(call.input["command"]) if is_allowed else "Denied."
        results.append({"type": "tool_result", "tool_use_id": call.id, "content": output})
    messages.append({"role": "user", "content": results})
"""

# What the hints of "Build it" say, as edits to the starter.
TOOLS_FROM_HINTS = '''def inside(path):
    file = (WORKSPACE / path).resolve()
    if not file.is_relative_to(WORKSPACE):
        raise ValueError("outside")
    return file
@beta_tool
def read_file(path: str) -> str:
    """Read."""
    return inside(path).read_text()
@beta_tool
def write_file(path: str, content: str) -> str:
    """Write."""
    inside(path).write_text(content)
    return "Written."
MAIN.tools = {"bash": bash, "read_file": read_file, "write_file": write_file}
'''
TASK_FROM_HINTS = '''@beta_tool
def task(prompt: str) -> str:
    """Start a child."""
    child = Agent("Child", SYSTEM, SUB_TOOLS, mode=MAIN.mode, prompts=[prompt])
    return agent_loop([{"role": "user", "content": prompt}], child)
SUB_TOOLS = dict(TOOLS)
TOOLS["task"] = task
READ_ONLY_TOOLS.add("task")
'''
# fmt: off
FROM_HINTS = [
    ("2", "import anthropic\n", "import anthropic\nfrom anthropic import beta_tool\n",
        "def bash(", "@beta_tool\ndef bash(", MAIN, TOOLS_FROM_HINTS + MAIN,
        '"tools": agent.tools', '"tools": [tool.to_dict() for tool in agent.tools.values()]',
        'call["name"] != "bash"', "False",
        'bash(**call["input"])', 'agent.tools[call["name"]].call(call["input"])'),
    ("6", MAIN, TASK_FROM_HINTS + MAIN),
]

AS_BLOCKS = 'return result | {"content": [{"type": "text", "text": result["content"]}]}\n\n'

WORDS_IN_THE_RESULT = ("agent.denials.append(f", "return (f")

# An exercise, and edits to its solution.
UNUSUAL = [
    ("1", "results.append(run_tool(call, agent))", "results.insert(0, run_tool(call, agent))",
        "return result\n\n", AS_BLOCKS),
    ("2", r'f"{line_number}\t{line}"', "line", "denial := ask_user(agent, call)", "denial := None"),
    ("3", "sys.stdin.readline()", "next(sys.stdin, '')", 'answer.lower() in ("y", "yes")',
        'answer == "y"'),
    ("3", *WORDS_IN_THE_RESULT),
    ("6", *WORDS_IN_THE_RESULT),
    ("4", 'show(f"[Not fixed] {objection}")', 'sys.exit("I give up.")',
        "OBJECTIONS = 3", "OBJECTIONS = 50"),
    ("5", "Summarise your work", "Recap your work", "0.8 * agent", "agent"),
    ("5", "[*messages, {\"role\": \"user\", \"content\": ASK_FOR_SUMMARY}]",
        '[{"role": "user", "content": f"Shorten this: {messages}"}]'),
    ("6", 'add_argument("--mode",', 'add_argument("--permissions", dest="mode",'),
    ("6", "MAIN.mode = options.mode", "pass"),
    ("6", 'READ_ONLY_TOOLS.add("task")', ""),
    ("1a", 'raise ValueError("do not repeat this command. Try something else.")',
        'return tool_result(call, "REPEATED", is_error=True)'),
    ("1b", 'for piece in stream.text_stream:\n            show(piece, end="")',
        'for event in stream:\n            show(event.text if event.type == "text" else "")'),
    ("2a", "old.rename(new)", "shutil.copyfile(old, new), old.unlink()"),
    ("2b", "KNOWN[file] = file.read_bytes()", "KNOWN[file] = hash(file.read_bytes())",
        "KNOWN.get(file) != data", "KNOWN.get(file) != hash(data)"),
    ("3a", 'file.is_relative_to(resolve("vendor"))', 'WORKSPACE / "vendor" in file.parents',
        'return "denied: vendor/ holds other people\'s code."', 'raise OSError("not ours")'),
    ("3b", '{"name": call["name"], "input": call["input"]}', 'repr([call["name"], call["input"]])'),
    ("4a", 'register_hook("PostToolUse", redact_tokens)',
        'HOOKS["PostToolUse"].insert(0, redact_tokens)', '"ghp_[A', r'r"\bghp_[A'),
    ("4b", """bash(f'"{sys.executable}" selftest.py')""",
        'run([sys.executable, "selftest.py"], capture_output=True, text=True)',
        'output.startswith("[exit code 0]")', "output.returncode == 0",
        "without_keys(output)", "output.stderr + output.stdout"),
    ("5a", "compact(messages, MAIN)", 'messages[:] = [{"role": "user", "content": '
        'f"{MAIN.prompts} {summarise(messages, MAIN)}"}]'),
    ("5b", "json.loads(file.read_bytes())", "json.loads(file.read_text()[1:])",
        'json.dumps({"messages": messages, "prompts": MAIN.prompts}).encode()',
        'b"#" + json.dumps({"messages": messages, "prompts": MAIN.prompts}).encode()',
        '[without_thinking(message) for message in state["messages"]]', 'state["messages"]'),
    ("5c", "            content = call_with_less(messages, agent)",
        '            text = f"{shorten(messages, agent)} {agent.prompts}"\n'
        '            messages[:] = [{"role": "user", "content": text}]\n'
        "            content = call_model(messages, agent)"),
    ("6a", "{asking_for(Review)}", "Give JSON: verdict (APPROVE or REJECT), and evidence.",
        "ensure_ascii=False", "indent=2"),
    ("6b", "run_together(calls, agent, results)",
        "results += ThreadPoolExecutor().map(run_tool, calls, [agent] * len(calls))"),
    ("6c", "run_subagent(prompt, CITER)",
        'agent_loop([{"role": "user", "content": prompt}], deepcopy(CITER))',
        r" The answer:\n{answer}", ""),
]
# fmt: on
