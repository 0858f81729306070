"""The small agent after each lesson: its minimal.py, with or without the mends."""

import re
from collections.abc import Container
from pathlib import Path

from classroom import Refusal
from classroom.lessons import NAMES, ROOT, lesson_path, minimal_path

MAIN = 'if __name__ == "__main__":'
# A block of code. The sentence before it may end in "above `name`:" or "in place of `name`:".
_PIECE = re.compile(
    r"(?ms)(?:(?P<where>above|in place of)\s`(?P<name>\w+)`:\n\n)?"
    r"^```(?P<kind>python|diff)\n(?P<code>.*?)^```"
)
HINTS = {
    1: """\
1. Append the whole reply, with its thinking blocks, before you append its results.
2. The text of a reply is not always its first block. Look at the type of each block.
3. A reply may hold several calls. Put all their results in one user message, each with its id.
4. Stop when a reply has no tool_use block. A reply can hold both text and calls.""",
    2: """\
1. Find the function by the tool's name, and call it with **call["input"].
2. Put one try around both of those. If either fails, return a result with "is_error": True.
3. Resolve a path first, and then use is_relative_to. Do not compare strings: the path
   /home/project-old starts with /home/project, but it is outside that folder.""",
    3: """\
1. Ask in run_tool, before the tool runs. Ask again for each call.
2. Compare the whole line with "y" and "yes". A denied call still needs a result, with is_error.
3. input() raises EOFError when there is no line. Ask inside run_tool's try, so that this
   exception also becomes an error result.""",
    4: """\
1. Remember a .py file only after write_file has succeeded. Remember every such file.
2. compile(source, name, "exec") raises SyntaxError for broken code. It does not run the code.
3. Check the files where the loop would return. If one is broken, append the objection as a
   user message, add 1 to a counter, and continue the loop.""",
    5: """\
1. The size is in the usage of the last reply. Add its cached tokens to its input_tokens.
   Do not add the sizes of several replies: each size already covers the whole history.
2. Compact after you have appended the results. The server rejects a call without its result.
3. Change the list itself, with messages[:] = [...]. After messages = [...], the loop would
   still hold the old list.""",
    6: """\
1. To run the child, call agent_loop with a new list that holds one user message.
2. Give the child a copy of the tools, without task. Do not change the parent's table.
3. Return what agent_loop returns.
4. The child's calls must go through run_tool too, so that the user is asked before a write.""",
}


def readme(number: int) -> str:
    return lesson_path(number).with_name("README.md").read_text(encoding="utf-8")


def mending_page() -> str:
    installed = Path(__file__).with_name("mending.md")  # a wheel has no docs/
    page = installed if installed.exists() else ROOT / "docs" / "mending.md"
    return page.read_text(encoding="utf-8")


def _section(page: str, title: str) -> str:
    return page.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def build_section(number: int) -> str:
    return _section(readme(number), "Build it")


def mend_section(number: int) -> str:
    return _section(mending_page(), f"Lesson {number}")


def blocks(number: int) -> list[tuple[str, str]]:
    """What "Build it" gives to type, in order: each block's kind and its text."""
    return [(piece["kind"], piece["code"]) for piece in _PIECE.finditer(build_section(number))]


def source_after(number: int, mended: Container[int] = ()) -> str:
    """The file of a student who has typed every lesson up to this one. Lesson 0 is empty.

    `mended` holds the lessons whose mends were typed too. Those need the mends before them.
    """
    source = minimal_path(number).read_text(encoding="utf-8") if number else ""
    last = max((lesson for lesson in range(1, number + 1) if lesson in mended), default=0)
    for lesson in range(1, last + 1):
        source = typed_into(source, mend_section(lesson), lesson)
    return source


def typed_into(source: str, text: str, lesson: int) -> str:
    """The source, after a student has typed each block in this part of a page."""
    for piece in _PIECE.finditer(text):
        if piece["kind"] == "diff":
            source = patched(source, piece["code"], lesson)
            continue
        start = end = len(source.partition(MAIN)[0])
        if piece["name"]:
            start, end = _span_of(piece["name"], source, lesson)
        rest = source[start:] if piece["where"] == "above" else source[end:]
        source = f"{source[:start]}\n\n{piece['code']}\n\n{rest}"
    return re.sub(r"\n{4,}", "\n\n\n", source).strip() + "\n"


def _span_of(function: str, source: str, lesson: int) -> tuple[int, int]:
    found = re.search(rf"(?m)^def {function}\(.*\n( .*\n)*", source)
    if not found:
        raise Refusal(f"The page for {NAMES[lesson - 1]} no longer fits: there is no {function}.")
    return found.span()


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
            pages = f"{NAMES[step - 1]}/README.md or its part of docs/mending.md"
            raise Refusal(f"{pages} no longer fits the small agent at:{old}")
        source = source.replace(f"{old}\n", f"{new}\n")
    return source


def task(number: int) -> str:
    """A title, and then the first quotation in "Build it"."""
    title = readme(number).partition("\n")[0].partition(": ")[2]
    # Only the first: in a run that the README shows, a call also starts with >.
    quotations = re.findall(r"(?m)(?:^> .*\n)+", build_section(number))
    contract = "\n".join(line.removeprefix("> ") for line in quotations[0].splitlines())
    earlier = "\nWhat you built in earlier lessons must still work." if number > 1 else ""
    where = f"The lines to type are in {NAMES[number - 1]}/README.md.{earlier}"
    return f"{number} (your own agent): {title}\n\n{contract}\n\n{where}"


def hints(number: int) -> str:
    return HINTS[number]
