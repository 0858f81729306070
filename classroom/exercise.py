"""An exercise is a Markdown file: a task, hints, and a solution as changes to the lesson.

The course's own are in exercises/. The typed steps, 1 to 6, are exercises too.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from classroom import Refusal, steps
from classroom.course import lesson_source

IDS = [f"{lesson}{letter}" for lesson in range(1, 7) for letter in "ab"]
STEPS = [str(lesson) for lesson in range(1, 7)]


@dataclass
class Exercise:
    id: str
    task: str
    hints: str
    patch: str  # empty for a step, or if no solution is given
    own: Path | None = None  # an instructor's file

    @classmethod
    def load(cls, id: str, folder: Path | None = None) -> "Exercise":
        if folder and not folder.is_dir():
            raise Refusal(f"--exercises needs a folder, and {folder} is not one.")
        files = sorted(folder.glob("*.[mM][dD]")) if folder else []
        own = {file.stem.lower(): file for file in files}
        if id in own and id[0] not in STEPS:
            raise Refusal(f"Start the name of {own[id]} with its lesson's number, as in 2c.md.")
        if id in STEPS and id not in own:
            return cls(id, steps.task(int(id)), steps.hints(int(id)), "")
        if id not in own and id not in IDS:
            ids = ", ".join(sorted({*STEPS, *IDS, *(name for name in own if name[0] in STEPS)}))
            raise Refusal(f"There is no exercise {id}. Choose from {ids}, or see --exercises.")
        file = own.get(id, Path(__file__).parent / "exercises" / f"{id}.md")
        try:
            task, *rest = re.split(r"(?mi)^## (Hints|Solution) *$", file.read_text("utf-8-sig"))
        except UnicodeError:
            raise Refusal(f"Save {file} as UTF-8.") from None
        parts = {title.lower(): text for title, text in zip(rest[::2], rest[1::2], strict=True)}
        patch = re.search(r"(?ms)^```diff *\n(.*?)\n``` *$", parts.get("solution", ""))
        hints = parts.get("hints", "").strip() or f"Exercise {id} has no hints."
        return cls(
            id, task.removeprefix("# ").strip(), hints, patch[1] if patch else "", own.get(id)
        )

    @property
    def is_step(self) -> bool:
        return self.id in STEPS and not self.own

    @property
    def check_file(self) -> Path | None:
        return self.own.absolute().with_suffix(".py") if self.own else None

    def starter(self) -> str:
        number = int(self.id[0])
        return steps.source_after(number - 1) if self.is_step else lesson_source(number)

    def solution(self) -> str:
        if self.is_step:
            return steps.source_after(int(self.id))
        if not self.patch:
            raise Refusal(f"Exercise {self.id} comes without a solution.")
        return self.solved(self.starter())

    def solved(self, source: str) -> str:
        """Hunks are found by their text, so they survive changes elsewhere in the lesson."""
        for hunk in self.patch.split("\n@@\n"):
            lines = hunk.split("\n")
            old = "".join(f"\n{line[1:]}" for line in lines if not line.startswith("+"))
            new = "".join(f"\n{line[1:]}" for line in lines if not line.startswith("-"))
            if source.count(old) != 1:
                raise Refusal(f"The solution to {self.id} no longer fits its lesson at:{old}")
            source = source.replace(old, new)
        return source

    def start(self, target: Path, solution: bool) -> None:
        where = f' --exercises "{self.own.parent}"' if self.own else ""
        footer = f"Hints: python -m classroom hint {self.id}{where}\n"
        footer += f"Check: python -m classroom check {self.id} THIS_FILE{where}"
        lines = f"Exercise {self.task}\n\n{footer}".split("\n")
        header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
        text = f"{header}\n{self.solution() if solution else self.starter()}"
        if target.exists():
            raise Refusal(f"{target} exists, and was left as it is. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "x", encoding="utf-8") as file:
            file.write(text)
