"""What "Build it" describes in words, as a student would write it."""

MODE = '    mode: str = "ask"'
APPEND = '        messages.append({"role": "user", "content": prompt})'
BLOCKS = '    blocks = [{"type": "text", "text": denial}'
FIELDS = """    context_size: int = 0
    context_budget: int = 128_000
    prompts: list[str] = field(default_factory=list)
"""
# fmt: off
OWN_EDITS = {  # old, new, old, new...
    4: ["import Iterator", "import Callable, Iterator", MODE, f"    sent_back: int = 0\n{MODE}",
        f"    try:\n{APPEND}", f"    agent.sent_back = 0\n    try:\n{APPEND}"],
    5: [MODE, FIELDS + MODE, APPEND, f"        agent.prompts.append(prompt)\n{APPEND}",
        "messages.pop()", "messages.pop()\n            agent.prompts.pop()",
        BLOCKS, f"    agent.prompts += agent.denials\n{BLOCKS}"],
}
# fmt: on
TOOLS = '''@beta_tool
def read_file(path: str) -> str:
    """Read a file."""
    return resolve(path).read_text("utf-8")
@beta_tool
def write_file(path: str, content: str) -> str:
    """Write a file."""
    resolve(path).write_text(content, "utf-8")
    return "Written."
TOOLS["read_file"] = read_file
TOOLS["write_file"] = write_file
'''
HOOKS = """def objection_to(answer, agent):
    for hook in HOOKS["Stop"]:
        if objection := hook(agent, answer):
            agent.sent_back += 1
            return objection if agent.sent_back <= MAX_OBJECTIONS else None
def check_syntax(agent, answer):
    for file in WRITTEN:
        try:
            if file.exists() and file.suffix == ".py":
                compile(file.read_bytes(), file, "exec")
        except SyntaxError as error:
            return f"{file.name}: {error}"
register_hook("Stop", check_syntax)
"""
OWN_CODE = {2: TOOLS, 4: HOOKS}
