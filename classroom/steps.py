"""The agent that a student types, assembled from "Build it" and "Mend it" in the READMEs."""

import re
from collections.abc import Container

from classroom import Refusal
from classroom.course import NAMES, lesson_path

MAIN = 'if __name__ == "__main__":'
HINTS = {
    1: """\
1. Append each reply whole, thinking and all, before its results. Its text may not be block 0.
2. A reply may hold several calls. All their results go in one user message, each under its id.
3. Stop when a reply has no tool_use block, not when it has some text.""",
    2: """\
1. Look the tool up by name, and call it with **call["input"].
2. Put one try around the lookup and the call. A failure is a result with "is_error": True.
3. Resolve a path first, and then ask is_relative_to. Comparing strings lets ../project-old in.""",
    3: """\
1. Ask in run_tool, before the tool runs, and anew for each call.
2. Compare the whole line with "y". A denied call still needs a result, with is_error.
3. input() raises EOFError when there is no line. Inside run_tool's try, that is a denial too.""",
    4: """\
1. Note a .py file only once write_file has succeeded, and keep all of them.
2. compile(source, name, "exec") raises SyntaxError, and runs nothing.
3. Where the loop would return, append the objection as a user message, count it, and go round.""",
    5: """\
1. The size is in the last reply's usage, with its cached tokens. Do not add replies up.
2. Compact after the results are appended. A call without its result gets a 400.
3. Change the list in place, as in messages[:] = [...]. `messages = [...]` only rebinds a name.""",
    6: """\
1. The child is agent_loop again, on a new list that holds one user message.
2. Give it a copy of the tools without task. Leave the parent's table as it is.
3. Return what agent_loop returns. Send the child's calls through run_tool, which asks.""",
}


def readme(number: int) -> str:
    return lesson_path(number).with_name("README.md").read_text(encoding="utf-8")


def _section(number: int, title: str) -> str:
    return readme(number).partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def build_section(number: int) -> str:
    return _section(number, "Build it")


def mend_section(number: int) -> str:
    return _section(number, "Mend it")


def _blocks_in(text: str) -> list[tuple[str, str]]:
    return re.findall(r"(?ms)^```(python|diff)\n(.*?)^```", text)


def blocks(number: int) -> list[tuple[str, str]]:
    """What "Build it" gives to type, in order: each block's kind and its text."""
    return _blocks_in(build_section(number))


def source_after(number: int, mended: Container[int] = ()) -> str:
    """The file of a student who has typed every lesson up to this one. Lesson 0 is empty.

    `mended` holds the lessons whose mends were typed too.
    """
    source = ""
    for lesson in range(1, number + 1):
        source = typed_into(source, build_section(lesson), lesson)
        if lesson in mended:
            source = typed_into(source, mend_section(lesson), lesson)
    return source


def typed_into(source: str, text: str, lesson: int) -> str:
    """The source, after a student has typed each block in this part of a README."""
    for kind, block in _blocks_in(text):
        if kind == "diff":
            source = patched(source, block, lesson)
        else:
            above, main, below = source.partition(MAIN)
            source = f"{above}\n\n{block}\n\n{main}{below}"
    return re.sub(r"\n{4,}", "\n\n\n", source).strip() + "\n"


def sides(hunk: list[str]) -> tuple[str, str]:
    """The text that a hunk looks for, and the text that replaces it. Each line follows a \\n."""
    old = "".join(f"\n{line[1:]}" for line in hunk if not line.startswith("+"))
    new = "".join(f"\n{line[1:]}" for line in hunk if not line.startswith("-"))
    return old, new


def patched(source: str, diff: str, step: int) -> str:
    """Each hunk is placed as a reader would place it: by whole lines that occur just once."""
    source = f"\n{source.lstrip()}"
    for hunk in re.split(r"(?m)^@@.*\n", diff)[1:]:
        old, new = sides(hunk.splitlines())
        if source.count(f"{old}\n") != 1:
            raise Refusal(f"{NAMES[step - 1]}/README.md no longer fits the typed agent at:{old}")
        source = source.replace(f"{old}\n", f"{new}\n")
    return source


def task(number: int) -> str:
    """A title, and then the contract that the README quotes."""
    title = readme(number).partition("\n")[0].partition(": ")[2]
    contract = "\n".join(re.findall(r"(?m)^> (.*)", build_section(number)))
    earlier = " Earlier lessons must still work." if number > 1 else ""
    where = f"The lines to type are in {NAMES[number - 1]}/README.md.{earlier}"
    return f"{number} (your own agent): {title}\n\n{contract}\n\n{where}"


def hints(number: int) -> str:
    return HINTS[number]
