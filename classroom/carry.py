"""Carries the uncommitted edit of a lesson into each later one, one lesson at a time."""

import ast
import json
import subprocess
from pathlib import Path

from classroom import Refusal, diff, lessons
from classroom.lessons import NAMES, lesson_path
from classroom.merge import Lines, merge


def git(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=lessons.ROOT, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise Refusal("carry needs git, and a clone in which the lessons are committed.") from error
    return done.stdout.decode().replace("\r\n", "\n")


def committed(number: int) -> Lines:
    return git("show", f"HEAD:./{NAMES[number - 1]}/code.py").split("\n")


def current(number: int) -> Lines:
    try:
        text = lesson_path(number).read_text(encoding="utf-8-sig")
        ast.parse(text)
    except (SyntaxError, ValueError) as error:
        raise Refusal(f"Mend {NAMES[number - 1]}/code.py first: {error}") from error
    return text.split("\n")


def replace(path: Path, lines: Lines) -> None:
    draft = path.with_suffix(".draft")  # a failed write must leave the old text
    newline = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
    draft.write_text("\n".join(lines), encoding="utf-8", newline=newline)
    draft.replace(path)


def _distance(one: Lines, other: Lines) -> int:
    """How many lines only one of them has."""
    return len(set(one) ^ set(other))


def carry_into(number: int) -> Lines:
    """Merge in all that is uncommitted in the lesson before. Returns what does not fit."""
    base = committed(number)
    target = current(number)
    commit = git("rev-parse", "HEAD")
    carried, misfits = merge(committed(number - 1), current(number - 1), base)
    # If the lesson still has what the last run carried, start there: the edit may since be revised.
    record = lessons.ROOT / git("rev-parse", "--git-path", f"carried-{number}.json").strip()
    last = json.loads(record.read_text()).get(commit, base) if record.exists() else base
    start = last if _distance(last, target) <= _distance(base, target) else base
    merged, clashes = merge(start, carried, target)
    try:
        ast.parse("\n".join(merged))
    except SyntaxError as error:
        return [*misfits, *clashes, f"Nothing was written, as it would not parse: {error.msg}."]
    if merged != target:
        replace(lesson_path(number), merged)
    if not clashes:
        record.write_text(json.dumps({commit: carried}))
    print(f"{NAMES[number - 1]}/code.py: {'unchanged' if merged == target else 'changed'}")
    return misfits + clashes


def carry(number: int) -> int:
    if current(number) == committed(number):
        print(f"{NAMES[number - 1]}/code.py has no uncommitted edit to carry.")
        return 1
    for later in range(number + 1, len(NAMES) + 1):
        if misfits := carry_into(later):
            print(f"\nConflict: {NAMES[later - 1]}/code.py has its own version of these lines.\n")
            diff.show(misfits)
            print(f"Make that change there by hand, then run: python -m classroom carry {later}")
            return 1
    print("Every later lesson has the edit. Read `git diff`, then run: bash .ci/run")
    return 0
