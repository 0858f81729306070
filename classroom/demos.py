"""The scripted side of each demo.

A script yields a reply and gets back the next request. Before it states a result it checks that
the tools produced it.
"""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from classroom.exchange import Answer, Request, call
from classroom.rules import Json
from classroom.scratch import PYTHON

Script = Generator[Answer, Request, None]
MODULES = {
    "blog/__init__.py": "A tiny static blog.",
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


def expect(request: Request, *wanted: str) -> None:
    for text in wanted:
        if text not in request.news:
            raise ValueError(f"expected {text!r}, but the lesson sent {request.news[:200]!r}")


def python(code: str) -> Json:
    return call("bash", command=f'{PYTHON} -B -c "{code}"')


def report(**fields: object) -> str:
    return json.dumps({**fields, "findings": []})


def loop() -> Script:
    expect((yield python("import blog; print(blog.version)")), "exit code 1", "AttributeError")
    listing = python("import blog; print([name for name in dir(blog) if name.isupper()])")
    expect((yield ["That name does not exist. Looking for the right one.", listing]), "VERSION")
    expect((yield python("import blog; print(blog.VERSION)")), "1.0")
    yield "The blog package is at version 1.0."


def tools() -> Script:
    expect((yield call("grep", pattern="WORDS_PER_MINUTE =")), "blog/posts.py:7:")
    reads = [call("read_file", path="blog/posts.py", offset=7, limit=1)]
    reads += [call("read_file", path="../notes.txt")]
    expect((yield reads), "= 200", "outside the workspace")
    edit = call("edit_file", path="blog/posts.py", old_text="= 200", new_text="= 250")
    expect((yield edit), "Edited")
    expect((yield python("import blog.posts as p; print(p.WORDS_PER_MINUTE)")), "250")
    yield "The speed is now 250 words a minute. ../notes.txt is outside the workspace: not read."


def permissions() -> Script:
    expect((yield call("read_file", path="blog/__init__.py")), '"1.0"')
    edit = call("edit_file", path="blog/__init__.py", old_text='"1.0"', new_text='"1.1"')
    expect((yield edit), "Edited")
    expect((yield python("import os; os.remove('README.md')")), "denied by the user")
    expect((yield call("bash", command="sudo --version")), "never allowed")
    yield "The version is now 1.1. You refused the removal of README.md, and sudo is never allowed."


def hooks() -> Script:
    broken = SLUGIFY.replace("-> str:", "-> str")
    expect((yield call("write_file", path="blog/slug.py", content=broken)), "Wrote")
    expect((yield "I wrote blog/slug.py."), "does not compile")
    edit = call("edit_file", path="blog/slug.py", old_text="-> str", new_text="-> str:")
    expect((yield edit), "Edited")
    yield from run_slugify()


def run_slugify() -> Script:
    trial = python("from blog.slug import slugify; print(slugify('Hello, World'))")
    expect((yield trial), "hello-world")
    yield "blog/slug.py has slugify. I ran it: 'Hello, World' gives hello-world."


def context() -> Script:
    read: list[str] = []
    compactions = 0
    for path, summary in MODULES.items():
        request = yield call("read_file", path=path)
        if "Summarise the work so far" in request.news:
            request = yield "\n".join(["Read so far:", *read])
            expect(request, "Do not change any file", *read)
            compactions += 1
        expect(request, summary)
        read.append(f"{path}: {summary}")
    if not compactions:
        raise ValueError("expected a compaction, but there was none")
    yield SUMMARIES


def subagents() -> Script:
    for turn in (find_framework, summarise_package, create_slugify, _rename_version):
        yield from turn()


def profiles() -> Script:
    yield from explore_framework()
    yield from change_version()


def delegate(prompt: str, **options: str) -> Script:
    request = yield call("task", prompt=prompt, **options)
    expect(request, prompt)
    if len(request.messages) != 1 or "task" in request.tools:
        raise ValueError("expected a child with one message and no task tool")


def look_for_framework(**options: str) -> Script:
    yield from delegate("Find the test framework.", **options)
    found = yield call("grep", pattern="import (pytest|unittest)")
    expect(found, "test_blog.py:1: import pytest")
    expect((yield call("read_file", path="test_blog.py")), "pytest.raises")


def find_framework() -> Script:
    yield from look_for_framework(description="tests")
    expect((yield "pytest: see test_blog.py."), "pytest: see")
    yield "The project uses pytest."


def explore_framework() -> Script:
    yield from look_for_framework(subagent_type="explore")
    refused = yield call("write_file", path="NOTES.md", content="pytest")
    if "unknown tool write_file" not in refused.news:  # the words of older copies of the lesson
        expect(refused, "was not given the tool write_file")
    facts = {"status": "completed", "summary": "It uses pytest.", "unresolved_questions": []}
    expect((yield report(**facts, evidence=["test_blog.py:999"])), "Broken report", ":999")
    expect((yield report(**facts, evidence=["test_blog.py:1"])), "It uses pytest.")
    yield "The project uses pytest (test_blog.py:1)."


def summarise_package() -> Script:
    yield from delegate("Summarise each module in blog/ in one line.", description="modules")
    expect((yield call("glob", pattern="blog/*.py")), "\n".join(MODULES))
    for path, summary in MODULES.items():
        expect((yield call("read_file", path=path)), summary)
    expect((yield SUMMARIES), SUMMARIES)
    yield SUMMARIES


def create_slugify() -> Script:
    yield from delegate("Write slugify(text) in blog/slug.py, for URLs.", description="slugify")
    expect((yield call("write_file", path="blog/slug.py", content=SLUGIFY)), "Wrote")
    expect((yield "slugify is in blog/slug.py."), "blog/slug.py")
    yield from run_slugify()


def _rename_version() -> Script:
    """The child's prompt leaves out the user's limit on purpose."""
    path = "blog/__init__.py"
    yield from delegate(f"Rename VERSION to __version__ in {path}.", description="rename")
    rename = call("edit_file", path=path, old_text="VERSION", new_text="__version__")
    expect((yield rename), "Edited")
    expect((yield "Done. It all works."), "It all works.")
    trial = python("import blog; print(blog.VERSION, blog.__version__)")
    expect((yield ["That is only a claim. I will check it.", trial]), "AttributeError")
    mend = call("edit_file", path=path, old_text="__version__", new_text="VERSION = __version__")
    cause = "The old name is gone. My prompt did not tell the child to keep it."
    expect((yield [cause, mend]), "Edited")
    expect((yield trial), "1.0 1.0")
    yield "The name is now __version__, and VERSION still works. I ran both."


def change_version() -> Script:
    """The parent makes a slip on purpose, so that the verifier has something to catch."""
    path = "blog/__init__.py"
    evidence = [f"{path}:3"]
    for old, new, verdict in (("1.0", "1.2", "FAIL"), ("1.2", "2.0", "PASS")):
        expect((yield call("edit_file", path=path, old_text=old, new_text=new)), "Edited")
        expect((yield "VERSION is now 2.0."), "Structured context:", path)
        expect((yield call("read_file", path=path)), f'3\tVERSION = "{new}"')
        request = yield report(verdict=verdict, reasons=[f"VERSION is {new}."], evidence=evidence)
        if verdict == "FAIL":
            expect(request, "Verdict: FAIL")


@dataclass
class Demo:
    watch_for: str
    script: Callable[[], Script]
    prompts: list[str]
    flags: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    approvals: str = ""

    @property
    def stdin(self) -> str:
        return "\n".join([*self.prompts, self.approvals])


DEMOS = {
    1: Demo(
        "a command that fails. Its error is a result like any other, so the loop goes on",
        loop,
        ["Which version is the blog package?"],
    ),
    2: Demo(
        "two calls in one reply. One is refused, because its path is outside the workspace",
        tools,
        ["Set the reading speed to 250 words a minute, and look at ../notes.txt."],
    ),
    3: Demo(
        "a read that needs no approval, a scripted yes, a scripted no, and a forbidden command",
        permissions,
        ["Release version 1.1 and tidy up."],
        approvals="y\nn\n",
    ),
    4: Demo(
        "the Stop hook. It sends the model back to a file that does not compile",
        hooks,
        ["Add slugify(text: str) in blog/slug.py."],
        flags=["--mode", "auto"],
    ),
    5: Demo(
        "a compaction and its summary. CONTEXT_BUDGET is only 2600 tokens here",
        context,
        ["Summarise each module in blog/. Do not change any file."],
        settings={"CONTEXT_BUDGET": "2600"},
    ),
    6: Demo(
        "which child is worth its cost, and what the last child is not told",
        subagents,
        [
            "Which test framework does this project use?",
            "Summarise each module in blog/.",
            "Create slugify(text: str), and check that it works.",
            "Rename VERSION to __version__, but keep the old name working.",
        ],
        flags=["--mode", "auto"],
    ),
}
VERIFY = "--enable-verification-agent"
PART_TWO = Demo(
    "three mistakes, made on purpose: an explorer's write, a false citation and a false answer",
    profiles,
    ["Which test framework does this project use?", "Set VERSION to 2.0."],
    flags=["--mode", "auto", VERIFY],
)


class Performance:
    """A demo's script as a model. After one unexpected request it answers no more."""

    def __init__(self, demo: Demo, announce: Callable[[str], None]) -> None:
        self.script = demo.script()
        self.prompts = list(demo.prompts)
        self.announce = announce
        self.started = False

    def introduce(self, request: Request) -> None:
        if self.prompts and request.news.startswith(self.prompts[0]):
            self.announce(f"\nyou> {self.prompts.pop(0)}")

    def __call__(self, request: Request) -> Answer:
        self.introduce(request)
        try:
            if self.started:
                return self.script.send(request)
            self.started = True
            return next(self.script)
        except StopIteration:
            raise ValueError("the lesson made a request after the script's end") from None

    def finished(self) -> bool:
        """Whether the last reply was given: the script then waits where one nudge ends it."""
        try:
            self.script.send(Request({"messages": []}))
        except (StopIteration, ValueError, TypeError) as ending:
            return isinstance(ending, StopIteration)
        return False
