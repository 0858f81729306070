"""Repeats an edit in another copy of a file. Unlike git, it lets the lines next to it differ."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from classroom.lessons import owners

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
            removed = [f"-{line}" for line in base[start:end]]
            added = [f"+{line}" for line in new]
            misfits = [*removed, *added, "", *misfits]
        else:
            base = base[:start] + new + base[end:]
            target = merged
    return target, misfits


def changes(base: Lines, edited: Lines) -> list[Change]:
    found = []
    for kind, start, end, first, last in SequenceMatcher(None, base, edited, False).get_opcodes():
        # Move an insertion up past blank lines, so that it joins what is above.
        while kind == "insert" and start and base[start - 1] == edited[last - 1] == "":
            start -= 1
            end -= 1
            first -= 1
            last -= 1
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


def _keys(lines: Lines) -> list[tuple[str, str]]:
    """A line is paired only within its own definition, however far it is indented there."""
    return list(zip(owners(lines), map(str.strip, lines), strict=True))


def _contains(lines: Lines, run: Lines) -> bool:
    return any(lines[n : n + len(run)] == run for n in range(len(lines)))


def apply(base: Lines, change: Change, target: Lines) -> Lines | None:
    start, end, new = change
    inserts = start == end
    at = partners(_keys(base), _keys(target))
    # The nearest lines around the change that both files have, and what lies between them.
    low = max(n for n in at if n < start)
    high = min(n for n in at if n >= end)
    first = at[low] + 1
    last = at[high]
    old = base[low + 1 : high]
    ours = base[low + 1 : start] + new + base[end:high]
    theirs = target[first:last]
    if all(map(IMPORT.fullmatch, old + ours + theirs)):
        rest = " ".join(line for line in target if not IMPORT.fullmatch(line))
        return target[:first] + merge_imports(old, ours, theirs, rest) + target[last:]
    if inserts and _contains(theirs, new):
        return target
    reindents = set(map(str.strip, base[start:end])) & set(map(str.strip, new))
    if reindents and len(old) != len(theirs):
        return None  # the target's own lines may belong in that block
    touches_above = start == low + 1
    touches_below = end == high
    # Choose target[first:last] to replace, and a shared line from which to take the indentation.
    if not inserts and intact(at, start, end):
        first = at[start]
        last = at[end - 1] + 1
        anchor = start
    elif inserts and touches_below and (not touches_above or depth(new) <= depth(theirs)):
        first = last  # after what the target adds here, so that a new field comes last
        anchor = start if depth(base[start : start + 1]) == depth(new) else low
    elif inserts and touches_above:
        while first < last and depth([target[first]]) > depth(new):  # the block above grew
            first += 1
        last = first
        anchor = low
    elif inserts and not base[start] and not depth(new):  # after a rewritten definition
        first += theirs.index("") if "" in theirs else len(theirs)
        last = first
        anchor = high
    else:
        words = merge_words(old, ours, theirs) if len(old) == len(theirs) else None
        return None if words is None else target[:first] + words + target[last:]
    shift = _depth_at(target, at[anchor]) - _depth_at(base, anchor)
    return target[:first] + [_indented(line, shift) for line in new] + target[last:]


def _depth_at(lines: Lines, index: int) -> int:
    """The index may be just past the end."""
    return depth([lines[index]]) if index < len(lines) else 0


def _indented(line: str, shift: int) -> str:
    return " " * (depth([line]) + shift) + line.lstrip(" ") if line else ""


def _words(lines: Lines) -> list[str]:
    """Each word or sign, with the space before it."""
    text = "".join(f"\n{line}" for line in lines)
    return re.findall(r"\s*(?:\w+|\S)|\s+", text)


def merge_words(*versions: Lines) -> Lines | None:
    """Both changed a line. That is no conflict if an unchanged word lies between the changes."""
    old, ours, theirs = map(_words, versions)
    at = partners(old, theirs)
    for start, end, new in reversed(changes(old, ours)):
        if not intact(at, start - 1, end + 1):
            return None
        theirs[at[start - 1] + 1 : at[end]] = new
    return "".join(theirs).split("\n")[1:]


def _imports(lines: Lines) -> set[tuple[str, str]]:
    """Each name, after the module that it is from. That is "" for a plain import."""
    found = IMPORT.findall("\n".join(lines))
    return {(module, name) for module, names in found for name in names.split(", ")}


def _import_order(pair: tuple[str, str]) -> tuple[str, bool, str]:
    """As ruff sorts them: by module, and constants first."""
    module, name = pair
    return module, not name.isupper(), name


def merge_imports(old: Lines, ours: Lines, theirs: Lines, rest: str) -> Lines:
    """As sets of names. One that the rest of the target still mentions is not dropped."""
    added = _imports(ours) - _imports(old)
    removed = _imports(old) - _imports(ours)
    dropped = {(module, name) for module, name in removed if not re.search(rf"\b{name}\b", rest)}
    kept = (_imports(theirs) - dropped) | added
    lines: Lines = []
    for module, name in sorted(kept, key=_import_order):
        if lines and lines[-1].startswith(f"from {module} "):
            lines[-1] += f", {name}"
        else:
            lines.append(f"from {module} import {name}" if module else f"import {name}")
    return lines
