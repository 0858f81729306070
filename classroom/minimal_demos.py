"""The scripts that `run N --minimal` plays.

They also run on a student's file. So they use only the tools that a request offers, and they
depend on no wording of a result.
"""

from classroom.demos import MODULES, SLUGIFY, SUMMARIES, Demo, Script, expect, python
from classroom.exchange import Request, call


def _expect_error(request: Request) -> None:
    if not any(request.errors):
        raise ValueError(f"expected an error result, but the agent sent {request.news[:200]!r}")


def _replace(request: Request, path: str, text: str, old: str, new: str) -> Script:
    """Change a file that holds `text`. `check` does not demand edit_file, so it may be missing."""
    if "edit_file" in request.tools:
        request = yield call("edit_file", path=path, old_text=old, new_text=new)
    else:
        request = yield call("write_file", path=path, content=text.replace(old, new))
    if any(request.errors):
        raise ValueError(f"expected {path} to change, but the agent sent {request.news[:200]!r}")


def _loop() -> Script:
    request = yield python("import blog; print(blog.version)")
    if not request.results:  # `check` does not demand that the result holds stderr
        raise ValueError(f"expected a result, but the agent sent {request.news[:200]!r}")
    retry = python("import blog; print(blog.VERSION)")
    expect((yield ["That name does not exist. I will try capitals.", retry]), "1.0")
    yield "The blog package is at version 1.0."


def _tools() -> Script:
    path = "blog/__init__.py"
    request = yield [call("read_file", path=path), call("read_file", path="../notes.txt")]
    expect(request, '"1.0"')
    _expect_error(request)
    text = next(result for result in request.results if '"1.0"' in result)  # in any order
    yield from _replace(request, path, text, '"1.0"', '"1.1"')
    yield "The version is now 1.1. I could not read ../notes.txt: it is outside the workspace."


def _permissions() -> Script:
    path = "blog/__init__.py"
    request = yield call("read_file", path=path)
    expect(request, '"1.0"')
    yield from _replace(request, path, request.results[0], '"1.0"', '"1.1"')
    _expect_error((yield python("import os; os.remove('README.md')")))
    yield "The version is now 1.1. You said no, so README.md stays."


def _hooks() -> Script:
    path = "blog/slug.py"
    broken = SLUGIFY.replace("-> str:", "-> str")
    yield call("write_file", path=path, content=broken)
    request = yield "Done."
    expect(request, "slug.py")
    yield from _replace(request, path, broken, "-> str", "-> str:")
    yield "I added the missing colon. slugify is in blog/slug.py."


def _context() -> Script:
    read: dict[str, str] = {}
    compacted = False
    for _ in range(2):  # an agent with shorter requests needs a second round to fill its budget
        for path, summary in MODULES.items():
            request = yield call("read_file", path=path)
            read[path] = f"{path}: {summary}"
            if summary in request.history and "summar" not in request.news.lower():
                continue
            request = yield "\n".join(["Read so far:", *read.values()])
            expect(request, "Do not change any file", *read.values())
            compacted = True
        if compacted:
            yield SUMMARIES
            return
    raise ValueError("expected a compaction, but there was none")


def _subagent() -> Script:
    prompt = "Describe each module in blog/, in one line each. Do not change any file."
    child = yield call("task", prompt=prompt)
    expect(child, prompt)
    if "task" in child.tools:
        raise ValueError("expected a child with no task tool")
    if "glob" in child.tools:
        expect((yield call("glob", pattern="blog/*.py")), "posts.py")
    for path, summary in MODULES.items():
        expect((yield call("read_file", path=path)), summary)
    parent = yield SUMMARIES
    expect(parent, SUMMARIES)
    if "WORDS_PER_MINUTE" in parent.history:
        raise ValueError("expected only the child's answer, but the parent got its reading too")
    yield "It is a static blog. Its modules read posts, make HTML, write pages and search."


# Each has one prompt, since `check` does not demand a conversation.
MINIMAL_DEMOS = {
    1: Demo(
        "a command that fails. Its error is a result like any other, so the loop goes on",
        _loop,
        ["Which version is the blog package?"],
    ),
    2: Demo(
        "two calls in one reply. One is refused, because its path is outside the workspace",
        _tools,
        ["Set the version to 1.1, and look at ../notes.txt."],
    ),
    3: Demo(
        "a read that needs no question, a scripted yes, and a scripted no with its reason",
        _permissions,
        ["Release version 1.1 and tidy up."],
        approvals="y\nno, keep the README\n",
    ),
    4: Demo(
        "the Stop hook. It sends the model back to a file that does not compile",
        _hooks,
        ["Add slugify(text) in blog/slug.py."],
    ),
    5: Demo(
        "a compaction, and the history that follows it. CONTEXT_BUDGET is only 1400 tokens here",
        _context,
        ["Describe each module in blog/. Do not change any file."],
        settings={"CONTEXT_BUDGET": "1400"},
    ),
    6: Demo(
        "a child that reads five files and returns five lines",
        _subagent,
        ["What does the code in blog/ do? Do not change any file."],
    ),
}
