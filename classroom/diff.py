"""What a lesson adds to the one before, or a student to a lesson, laid out for a projector."""

import ast
import difflib
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from classroom import Refusal, lessons, steps
from classroom.lessons import NAMES, lesson_source, owners, parts, top
from classroom.terminal import paint


def show(lines: Iterable[str]) -> None:
    for line in lines:
        colours = {"+": "green", "-": "red", "@": "cyan", " ": ""}
        print(paint(line, colours.get(line[:1] or " ", "bold")))


def hunks(old: list[str], new: list[str], context: int, offset: int | None = None) -> Iterator[str]:
    """With an offset, each hunk is headed by its line number and the definition that it is in."""
    names = ["", *owners(new)]
    for group in difflib.SequenceMatcher(None, old, new, False).get_grouped_opcodes(context):
        _, _, _, start, end = next(change for change in group if change[0] != "equal")
        first = next((n + 1 for n in range(start, end) if new[n].strip()), start)
        place = f", in {names[first]}" if names[first].isidentifier() else ""
        yield " ..." if offset is None else f"@@ line {max(first, 1) + offset}{place}"
        for kind, old_start, old_end, start, end in group:
            if kind != "equal":
                yield from (f"-{line}" for line in old[old_start:old_end])
            sign = " " if kind == "equal" else "+"
            yield from (sign + line for line in new[start:end])


def of_step(number: int, everything: bool) -> Iterator[str]:
    before = lesson_source(number - 1)
    after = lesson_source(number)
    yield after.split("\n")[0].strip('"')
    if everything:
        yield from hunks(before.splitlines(), after.splitlines(), 3, 0)
        return
    old = parts(before)
    new = parts(top(after))
    whole = parts(after)
    names = [name for name in new if name not in ("[docstring]", "[imports]", "[headings]")]
    loop = names.index("agent_loop")  # what stands above it is not the idea
    names = names[loop:] + names[:loop]
    for name in names:
        if name not in old:
            yield from ["", *(f"+{line}" for line in new[name])]
    removed = [name for name in parts(top(before)) if name not in whole]
    for name in names + removed:
        if name in old and old[name] != new.get(name):
            _first_heading, *changes = hunks(old[name], new.get(name, []), 1)
            yield from ["", f"@@ {name}", *changes]
    yield ""
    for verb, listed in zip(("Added", "Changed"), lessons.step(number), strict=True):
        if below := [name for name in listed if name not in new]:
            text = f"{verb} below the banner: {', '.join(below)}"
            yield from textwrap.wrap(text, 100, subsequent_indent="  ")
    yield f"To see those, the imports and the headings: python -m classroom diff {number} --all"


def _lines_not_shared(one: str, other: str) -> int:
    return len(set(one.splitlines()) ^ set(other.splitlines()))


def of_file(number: int, file: Path) -> Iterator[str]:
    if not file.is_file():
        raise Refusal(f"{file} is not a file. --file needs your copy of the lesson, or your agent.")
    data = file.read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = re.sub(r"\r\n?", "\n", data.decode(encoding, "replace"))
    if "\0" in text:
        raise Refusal(f"{file} is not a text file.")
    body = re.sub(r"\A# Exercise .*\n(#.*\n)*\n?", "", text)  # the task that `start` wrote
    shared = set(lesson_source(1).splitlines())  # any copy of a lesson has most of these lines
    is_a_copy = len(shared & set(body.splitlines())) >= len(shared) / 2
    if is_a_copy:
        base = lesson_source(number)
        title = f"{NAMES[number - 1]}/code.py"
    else:
        base = steps.source_after(number - 1)
        title = f"the typed agent before lesson {number}"
        mended = steps.source_after(number - 1, mended=range(number))
        if _lines_not_shared(mended, body) < _lines_not_shared(base, body):
            base = mended
            title += ", with its mends"
    offset = text.count("\n") - body.count("\n")
    lines = list(hunks(base.splitlines(), body.splitlines(), 3, offset))
    yield f"{file} {'against' if lines else 'is the same as'} {title}"
    yield from lines
    try:
        ast.parse(text)
    except SyntaxError as error:
        yield f"It has a syntax error at line {error.lineno}: {error.msg}"
