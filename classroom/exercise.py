"""An exercise is a file in exercises/: a task, hints, and a solution as changes to the lesson."""

import re
from dataclasses import dataclass
from pathlib import Path

from classroom import Refusal
from classroom.course import lesson_source

IDS = [f"{lesson}{letter}" for lesson in range(1, 7) for letter in "ab"]


@dataclass
class Exercise:
    id: str
    task: str
    hints: str
    patch: str

    @classmethod
    def load(cls, id: str) -> "Exercise":
        text = (Path(__file__).parent / "exercises" / f"{id}.md").read_text(encoding="utf-8")
        task, hints, solution = re.split(r"\n## (?:Hints|Solution)\n", text)
        patch = solution.split("```diff\n")[1].removesuffix("\n```\n")
        return cls(id, task.removeprefix("# ").strip(), hints.strip(), patch)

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
        source = lesson_source(int(self.id[0]))
        footer = f"Hints: python -m classroom hint {self.id}\n"
        footer += f"Check: python -m classroom check {self.id} THIS_FILE"
        lines = f"Exercise {self.task}\n\n{footer}".split("\n")
        header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
        text = f"{header}\n{self.solved(source) if solution else source}"
        if target.exists():
            raise Refusal(f"{target} exists, and was left as it is. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "x", encoding="utf-8") as file:
            file.write(text)
