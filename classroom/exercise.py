"""An exercise is a Markdown file: a task, hints, and a solution as changes to the lesson.

The course's own are in exercises/. To type the agent of lessons 1 to 6 is an exercise too.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from classroom import Refusal, steps
from classroom.lessons import lesson_source
from classroom.old_lessons import old_lesson_source, undefined_names

IDS = [f"{lesson}{letter}" for lesson in range(1, 7) for letter in "ab"]  # on code.py
TYPED_IDS = ["6c"]  # on the typed agent
STEPS = [str(lesson) for lesson in range(1, 7)]


@dataclass
class Exercise:
    id: str
    task: str
    hints: str
    patch: str  # empty for 1 to 6, or if no solution is given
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
        known = {*STEPS, *IDS, *TYPED_IDS, *(name for name in own if name[0] in STEPS)}
        if id not in known:
            ids = ", ".join(sorted(known))
            raise Refusal(f"There is no exercise {id}. Choose from {ids}, or see --exercises.")
        file = own.get(id, Path(__file__).parent / "exercises" / f"{id}.md")
        task, sections = _read_sections(file)
        hints = sections.get("hints", "").strip() or f"Exercise {id} has no hints."
        return cls(id, task, hints, _diff_in(sections.get("solution", "")), own.get(id))

    @property
    def is_step(self) -> bool:
        return self.id in STEPS and not self.own

    @property
    def on_typed_agent(self) -> bool:
        return self.id in STEPS + TYPED_IDS and not self.own

    @property
    def check_file(self) -> Path | None:
        return self.own.absolute().with_suffix(".py") if self.own else None

    def starter(self, mended: bool = False) -> str:
        number = int(self.id[0])
        if self.is_step:
            return _typed_agent(number - 1, mended)
        if self.on_typed_agent:
            return _typed_agent(number, mended)
        return old_lesson_source(number) if self._needs_old_lesson() else lesson_source(number)

    def _needs_old_lesson(self) -> bool:
        """Whether this is an instructor's exercise whose solution works only in the old lesson."""
        if not self.own or not self.patch:
            return False
        number = int(self.id[0])
        try:
            undefined_in_old = undefined_names(self.solved(old_lesson_source(number)))
        except (Refusal, SyntaxError, ValueError):
            return False
        try:
            undefined_today = undefined_names(self.solved(lesson_source(number)))
        except (Refusal, SyntaxError):
            return True
        return bool(undefined_today - undefined_in_old)

    def solution(self, mended: bool = False) -> str:
        if self.is_step:
            return _typed_agent(int(self.id), mended)
        if not self.patch:
            how = "To give one, put a ```diff block under the heading ## Solution."
            raise Refusal(f"Exercise {self.id} comes without a solution. {how}")
        return self.solved(self.starter(mended))

    def solved(self, source: str) -> str:
        """Hunks are found by their text, so they survive changes elsewhere in the lesson."""
        source = f"\n{source}"
        for hunk in _hunks(self.patch):
            old, new = steps.sides(hunk)
            if source.count(old) == 1:  # its last line may be only the start of a line
                source = source.replace(old, new)
            elif source.count(f"{old}\n") == 1:
                source = source.replace(f"{old}\n", f"{new}\n")
            else:
                problem = f"The solution to {self.id} no longer fits its lesson."
                raise Refusal(f"{problem} These lines must occur exactly once:{old}")
        return source.removeprefix("\n")

    def start(self, target: Path, solution: bool, mended: bool = False) -> None:
        if mended and not self.on_typed_agent:
            raise Refusal("--mended is for the agent that you type, as in: start 3 --mended")
        where = f' --exercises "{self.own.parent}"' if self.own else ""
        footer = f"Hints: python -m classroom hint {self.id}{where}\n"
        footer += f"Check: python -m classroom check {self.id} THIS_FILE{where}"
        if self._needs_old_lesson():
            footer += "\n\nThis exercise was written for an earlier version of the lesson."
            footer += "\nThe code below is that version, so it differs from the README."
        lines = f"Exercise {self.task}\n\n{footer}".split("\n")
        header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
        source = self.solution(mended) if solution else self.starter(mended)
        if target.exists():
            raise Refusal(f"{target} exists, and was left as it is. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "x", encoding="utf-8") as file:
            file.write(f"{header}\n{source}")


def _typed_agent(number: int, mended: bool) -> str:
    return steps.source_after(number, range(1, number + 1) if mended else ())


def _read_sections(file: Path) -> tuple[str, dict[str, str]]:
    """The task, and the text under each later heading. Spaces at the end of a line are dropped."""
    try:
        lines = file.read_text("utf-8-sig").split("\n")
    except UnicodeError:
        raise Refusal(f"Save {file} as UTF-8.") from None
    text = "\n".join(line.rstrip() for line in lines)
    task, *rest = re.split(r"(?mi)^##[ \t]+(Hints|Solution):?$", text)
    titles = [title.lower() for title in rest[::2]]
    return task.removeprefix("# ").strip(), dict(zip(titles, rest[1::2], strict=True))


def _diff_in(section: str) -> str:
    block = re.search(r"(?msi)^(```+|~~~+) *(?:diff|patch)\n(.*?)\n\1$", section)
    return block[2] if block else ""


def _hunks(patch: str) -> list[list[str]]:
    """A line that starts with @@ separates two hunks, so the output of `diff -u` will do."""
    patch = re.sub(r"(?m)\A(diff .*\n)?(index .*\n)?--- .*\n\+\+\+ .*\n", "", patch)
    texts = [text.strip("\n") for text in re.split(r"(?m)^@@.*$", patch)]
    return [text.split("\n") for text in texts if text]
