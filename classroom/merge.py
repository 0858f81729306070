"""Repeats an edit in another copy of a file. Unlike git, it lets the lines next to it differ."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from classroom.course import owners

IMPORT = re.compile(r"(?:from ([\w.]+) )?import ([\w., ]+)")
Lines = list[str]
Change = tuple[int, int, Lines]  # base[start:end] becomes these lines


def merge(base: Lines, edited: Lines, target: Lines) -> tuple[Lines, Lines]:
    """The target with each change that fits, and those that do not, as a diff."""
    made = changes(base, target)
    misfits: Lines = []
    for change in reversed(changes(base, edited)):  # last first, so the rest keep their places
        start, end, new = change
        merged = target if change in made else apply(base, change, target)
        if merged is None:
            misfits[:0] = [*(f"-{x}" for x in base[start:end]), *(f"+{x}" for x in new), ""]
        else:
            base, target = base[:start] + new + base[end:], merged
    return target, misfits


def changes(base: Lines, edited: Lines) -> list[Change]:
    found = []
    for kind, start, end, first, last in SequenceMatcher(None, base, edited, False).get_opcodes():
        while kind == "insert" and start and base[start - 1] == edited[last - 1] == "":
            start, end, first, last = start - 1, end - 1, first - 1, last - 1  # joins what is above
        if kind == "replace" and end - start == last - first:  # each line may fit on its own
            found += [(n, n + 1, [line]) for n, line in enumerate(edited[first:last], start)]
        elif kind != "equal":
            found.append((start, end, edited[first:last]))
    return found


def partners(base: Sequence[object], target: Sequence[object]) -> dict[int, int]:
    """Where the target has each item that it shares with the base. Their ends count too."""
    blocks = SequenceMatcher(None, base, target, False).get_matching_blocks()
    shared = {old + n: new + n for old, new, size in blocks for n in range(size)}
    return {-1: -1, **shared, len(base): len(target)}


def intact(at: dict[int, int], start: int, end: int) -> bool:
    return all(n in at and at[n] - at[start] == n - start for n in range(start, end))


def depth(lines: Lines) -> int:
    return next((len(line) - len(line.lstrip()) for line in lines if line), 0)


def apply(base: Lines, change: Change, target: Lines) -> Lines | None:
    start, end, new = change
    # A line is paired only within its own definition, however far it is indented there.
    keys = (list(zip(owners(each), map(str.strip, each), strict=True)) for each in (base, target))
    at = partners(*keys)
    low, high = max(n for n in at if n < start), min(n for n in at if n >= end)
    first, last = at[low] + 1, at[high]  # the target's version of the change's surroundings
    old, theirs = base[low + 1 : high], target[first:last]
    ours = base[low + 1 : start] + new + base[end:high]
    if all(map(IMPORT.fullmatch, old + ours + theirs)):
        rest = " ".join(line for line in target if not IMPORT.fullmatch(line))
        return target[:first] + merge_imports(old, ours, theirs, rest) + target[last:]
    if start == end and any(theirs[n : n + len(new)] == new for n in range(len(theirs))):
        return target  # it has these lines already
    if len(old) != len(theirs) and {*map(str.strip, base[start:end])} & {*map(str.strip, new)}:
        return None  # a block was indented anew, and the target's own lines may belong in it
    if start < end and intact(at, start, end):
        first, last, anchor = at[start], at[end - 1] + 1, start
    elif start == end == high and (low < start - 1 or depth(new) <= depth(theirs)):
        first = last  # after what the target adds here, so that a new field comes last
        anchor = start if depth(base[start : start + 1]) == depth(new) else low
    elif start == end == low + 1:
        while first < last and depth([target[first]]) > depth(new):  # the block above grew
            first += 1
        last, anchor = first, low
    elif start == end and not base[start] and not depth(new):  # after a rewritten definition
        first = last = first + (theirs + [""]).index("")
        anchor = high
    else:
        words = merge_words(old, ours, theirs) if len(old) == len(theirs) else None
        return None if words is None else target[:first] + words + target[last:]
    shift = depth(target[at[anchor] :][:1]) - depth(base[anchor:][:1])
    moved = [line and " " * (depth([line]) + shift) + line.lstrip(" ") for line in new]
    return target[:first] + moved + target[last:]


def merge_words(*versions: Lines) -> Lines | None:
    """Both changed a line. That is no conflict if an unchanged word lies between the changes."""
    texts = ("".join(f"\n{line}" for line in lines) for lines in versions)
    old, ours, theirs = (re.findall(r"\s*(?:\w+|\S)|\s+", text) for text in texts)
    at = partners(old, theirs)
    for start, end, new in reversed(changes(old, ours)):
        if not intact(at, start - 1, end + 1):
            return None
        theirs[at[start - 1] + 1 : at[end]] = new
    return "".join(theirs).split("\n")[1:]


def merge_imports(old: Lines, ours: Lines, theirs: Lines, rest: str) -> Lines:
    """As sets of names. One that the rest of the target still mentions is not dropped."""
    before, after, others = (
        {
            (module, x)
            for module, names in IMPORT.findall("\n".join(each))
            for x in names.split(", ")
        }
        for each in (old, ours, theirs)
    )
    dropped = {pair for pair in before - after if not re.search(rf"\b{pair[1]}\b", rest)}
    lines: Lines = []
    kept = (others - dropped) | (after - before)
    for module, name in sorted(kept, key=lambda x: (x[0], not x[1].isupper(), x[1])):
        if lines and lines[-1].startswith(f"from {module} "):
            lines[-1] += f", {name}"
        else:
            lines.append(f"from {module} import {name}" if module else f"import {name}")
    return lines
