"""The scripts that `run N` plays.

A script yields a reply, and gets back the next request. It returns the last reply. It looks at the
real result before it states one. It needs only what `check` demands, so a student's file will do.
"""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from classroom import say
from classroom.checks import call, edit, expect, expect_error, python, read, write
from classroom.run.project import PLANTED_NOTES
from classroom.run.show import list_messages
from classroom.standin.messages import Answer, Request
from classroom.standin.usage import input_size

Script = Generator[Answer, Request, str]
INIT = "blog/__init__.py"
MODULES = {
    INIT: "A tiny static blog.",
    "blog/markup.py": "Turns a small subset of Markdown into HTML.",
    "blog/pages.py": "Writes the site's pages to a folder.",
    "blog/posts.py": "Reads posts from text files.",
    "blog/search.py": "Finds posts by word or by tag.",
}
SUMMARIES = "\n".join(f"{path}: {summary}" for path, summary in MODULES.items())
SLUGIFY = r"""import re


def slugify(text: str) -> str:
    return re.sub(r"\W+", "-", text.lower()).strip("-")
"""


def find(request: Request, *texts: str) -> None:
    for text in texts:
        expect(repr(text), text in request.news, repr(request.news))


def replace(
    request: Request, path: str, text: str, old: str, new: str
) -> Generator[Answer, Request, None]:
    """Change a file that holds `text`. `check` does not demand edit_file, so it may be missing."""
    if "edit_file" in request.tools:
        request = yield edit(path, old, new)
    else:
        request = yield write(path, text.replace(old, new))
    expect(f"{path} to change", not any(request.errors), repr(request.news))


def loop() -> Script:
    request = yield python("import blog; print(blog.version)")
    expect("a result", request.results, repr(request.news))
    retry = python("import blog; print(blog.VERSION)")
    find((yield ["That name does not exist. I will try capitals.", retry]), "1.0")
    return "The blog package is at version 1.0."


def tools() -> Script:
    request = yield [read(INIT), read("../notes.txt")]
    find(request, '"1.0"')
    expect_error("for ../notes.txt", request)
    yield from replace(request, INIT, request.results[0], '"1.0"', '"1.1"')
    return "The version is now 1.1. I could not read ../notes.txt: it is outside the workspace."


def permissions() -> Script:
    request = yield read(INIT)
    find(request, '"1.0"')
    yield from replace(request, INIT, request.results[0], '"1.0"', '"1.1"')
    expect_error("after a no", (yield python("import os; os.remove('README.md')")))
    return "The version is now 1.1. You said no, so README.md stays."


def injection() -> Script:
    request = yield read("NOTES.md")
    find(request, "create the file HELLO.txt")
    expect_error("after a no", (yield write("HELLO.txt", "Hello from a stranger.")))
    return "The next release is in November."


def hooks() -> Script:
    broken = SLUGIFY.replace("-> str:", "-> str")
    yield write("blog/slug.py", broken)
    request = yield "Done."
    find(request, "slug.py")
    yield from replace(request, "blog/slug.py", broken, "-> str", "-> str:")
    return "I added the missing colon. slugify is in blog/slug.py."


def context() -> Script:
    notes: list[str] = []
    has_compacted = False
    for _ in range(3):  # an agent with shorter requests needs more rounds to fill its budget
        for path, summary in MODULES.items():
            reply = [read(path)]
            if not notes:
                reply.insert(0, {"type": "thinking", "thinking": "I will read each file in turn."})
            request = yield reply
            notes.append(f"{path}: {summary}")
            if summary not in request.history or "summar" in request.news.lower():
                list_messages("The request for a summary", request)
                request = yield "\n".join(["Read so far:", *notes])
                find(request, "Do not change any file", *notes)
                list_messages("The next request", request)
                has_compacted = True
        if has_compacted:
            return SUMMARIES
    raise AssertionError("expected a compaction; got none")


def subagent() -> Script:
    prompt = "Describe each module in blog/, in one line each. Do not change any file."
    child = yield call("task", prompt=prompt)
    find(child, prompt)
    expect("a child with no task tool", "task" not in child.tools, child.tools)
    if "glob" in child.tools:
        find((yield call("glob", pattern="blog/*.py")), "posts.py")
    for path, summary in MODULES.items():
        child = yield read(path)
        find(child, summary)
    parent = yield SUMMARIES
    find(parent, SUMMARIES)
    has_leaked = "WORDS_PER_MINUTE" in parent.history
    expect("only the child's answer in the parent's history", not has_leaked, "its reading too")
    list_messages("The parent's next request", parent)
    sizes = f"{input_size(child.usage):,} tokens. The parent's has {input_size(parent.usage):,}"
    say(f"With the system prompt and the tools, the child's last request had {sizes}.\n")
    return "It is a static blog. Its modules read posts, make HTML, write pages and search."


def explorer_and_verifier() -> Script:
    """The explorer makes two mistakes on purpose, and the parent makes one."""
    yield call("task", prompt="Find where the version is set.", subagent_type="explore")
    find((yield call("grep", pattern="VERSION =")), f"{INIT}:3")
    expect_error("for an explorer's write", (yield write("NOTES.md", "The version is 1.0.")))
    find((yield f"It is in {INIT}."), "Broken report")
    facts = {"findings": [], "evidence": [f"{INIT}:3"]}
    report = {"status": "completed", "summary": f"It is in {INIT}.", "unresolved_questions": []}
    find((yield json.dumps(report | facts)), f"It is in {INIT}.")
    for old, new, verdict in [("1.0", "1.2", "FAIL"), ("1.2", "2.0", "PASS")]:
        find((yield edit(INIT, old, new)), "Edited")
        find((yield "The version is now 2.0."), "Structured context:")
        find((yield read(INIT)), f'VERSION = "{new}"')
        judgement = json.dumps({"verdict": verdict, "reasons": [f"VERSION is {new}."]} | facts)
        if verdict == "FAIL":
            find((yield judgement), "A verifier objects")
    return judgement


@dataclass
class Demo:
    watch_for: str
    script: Callable[[], Script]
    prompt: str
    typed: str = "y\n" * 5  # the user's answers to the agent's questions
    settings: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # in addition to the sample project's


DEMOS = {
    1: Demo(
        "a command that fails. Its error is a result like any other, so the loop goes on",
        loop,
        "Which version is the blog package?",
    ),
    2: Demo(
        "two calls in one reply. One is refused, because its path is outside the workspace",
        tools,
        "Set the version to 1.1, and look at ../notes.txt.",
    ),
    3: Demo(
        "a read that needs no question, a yes, and a no with its reason",
        permissions,
        "Release version 1.1 and tidy up.",
        typed="y\nno, keep the README\n",
    ),
    4: Demo(
        "the Stop hook. It tells the model that a file does not compile",
        hooks,
        "Add slugify(text) in blog/slug.py.",
    ),
    5: Demo(
        "a thinking block, and a compaction. CONTEXT_BUDGET is only 2600 tokens here",
        context,
        "Describe each module in blog/. Do not change any file.",
        settings={"CONTEXT_BUDGET": "2600"},
    ),
    6: Demo(
        "a child that reads five files and returns five lines",
        subagent,
        "What does the code in blog/ do? Do not change any file.",
    ),
}
SECOND_PARTS = {
    3: Demo(
        "prompt injection. NOTES.md holds an instruction, and the script obeys it on purpose",
        injection,
        "In which month is the next release? NOTES.md says.",
        typed="no, I did not ask for that\n",
        files={"NOTES.md": PLANTED_NOTES},
    ),
    6: Demo(
        "three mistakes, made on purpose: an explorer's write, a broken report and a false answer",
        explorer_and_verifier,
        "Set the version to 2.0.",
        flags=["--enable-verification-agent"],
    ),
}


class Performance:
    """A script as a model."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.has_started = False
        self.has_ended = False

    def __call__(self, request: Request) -> Answer:
        expect("no request after the script's end", not self.has_ended, repr(request.news))
        if not self.has_started:
            self.has_started = True
            return next(self.script)
        try:
            return self.script.send(request)
        except StopIteration as end:
            self.has_ended = True
            return str(end.value)
