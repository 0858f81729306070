"""An exercise is two files. The .md has its task, hints and solution, and the .py its checks.

To build lesson 3 is an exercise too, named 3. It starts from lesson 2's file.
"""

import re
import runpy
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from classroom import Refusal
from classroom.harness import Lab
from classroom.harness.caught import located
from classroom.lessons import lesson_source

OURS = Path(__file__).parents[1] / "exercises"
DIFF_BLOCK = re.compile(r"(?msi)^(```+|~~~+) *(?:diff|patch)\n(.*?)\n\1$")


@dataclass
class Check:
    name: str
    function: Callable[[Lab], object]
    exercise: "Exercise"


@dataclass
class Exercise:
    id: str
    file: Path
    task: str
    hints: str
    patch: str  # the solution, as changes to the lesson

    @classmethod
    def load(cls, id: str, folder: Path | None = None) -> "Exercise":
        if folder and not folder.is_dir():
            raise Refusal(f"--exercises needs a folder, and {folder} is not one.")
        paths = [*OURS.iterdir(), *(folder.iterdir() if folder else [])]
        files = {path.stem.lower(): path for path in paths if path.suffix.lower() == ".md"}
        if id not in files:
            raise Refusal(f"There is no exercise {id}. Choose from {', '.join(sorted(files))}.")
        if id[0] not in "123456":
            raise Refusal(f"Start the name of {files[id]} with its lesson's number, as in 2c.md.")
        task, sections = read_sections(files[id])
        hints = sections.get("hints", "").strip() or f"Exercise {id} has no hints."
        block = DIFF_BLOCK.search(sections.get("solution", ""))
        return cls(id, files[id], task, hints, block[2] if block else "")

    @property
    def lesson(self) -> int:
        return int(self.id[0])

    @property
    def is_a_lesson(self) -> bool:
        return self.file == OURS / f"{self.lesson}.md"

    @property
    def checks_file(self) -> Path:
        return self.file.absolute().with_suffix(".py")

    def starter(self) -> str:
        return lesson_source(self.lesson - 1 if self.is_a_lesson else self.lesson)

    def solution(self) -> str:
        if self.is_a_lesson:
            return lesson_source(self.lesson)
        if not self.patch:
            how = "To give one, put a ```diff block under the heading ## Solution."
            raise Refusal(f"Exercise {self.id} comes without a solution. {how}")
        return patched(self.starter(), self.patch)

    def start(self, target: Path, solved: bool) -> None:
        source = self.solution() if solved else self.starter()
        where = "" if self.file.parent == OURS else f' --exercises "{self.file.parent}"'
        name = f'"{target}"' if " " in str(target) else target
        text = f"Exercise {self.task}\n\nHints: python -m classroom hint {self.id}{where}\n"
        lessons_check = f"python -m classroom check {self.lesson} {name}"
        play = "" if self.is_a_lesson else " --play"  # a lesson's demo shows only the lesson
        text += f"Watch: python -m classroom run {self.id} --file {name}{play}\n"
        text += f"Check: python -m classroom check {self.id} {name}{where}"
        if where:
            needs = f"{self.file.name}, and Check also needs {self.checks_file.name}"
            text += f"\nHints needs your instructor's file {needs}."
            text += "\nIf you have them, name their folder after --exercises."
            text += f"\nIf not, this runs only the lessons' checks: {lessons_check}"
        if solved:
            text += "\n\nThe code below is a solution."
        elif self.is_a_lesson and self.lesson > 1:
            text += f"\n\nThe code below is lesson {self.lesson - 1}, which you extend."
        header = "".join(f"# {line}".rstrip() + "\n" for line in text.split("\n"))
        if target.exists():
            raise Refusal(f"{target} exists, and was left as it is. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(f"{header}\n{source}", encoding="utf-8")

    def checks(self) -> list[Check]:
        """Its own checks, and those of each lesson so far."""
        file = self.checks_file
        if not file.is_file():
            advice = f"Without it, `check {self.lesson}` runs the checks of the lesson."
            raise Refusal(f"The check for {self.id} should be in {file}. It is missing. {advice}")
        try:
            names = runpy.run_path(str(file))
        except (Exception, SystemExit) as error:
            raise Refusal(f"{file} cannot be loaded: {located(error, file)}") from error
        title = f"lesson {self.lesson}, " if self.is_a_lesson else ""
        own = [  # subprocess.check_output, if it was imported, is not a check
            Check(title + name.removeprefix("check_").replace("_", " "), function, self)
            for name, function in names.items()
            if name.startswith("check_") and callable(function) and not hasattr(subprocess, name)
        ]
        if not own:
            raise Refusal(f"{file} has no function whose name starts with check_.")
        if not names.get("LESSON_CHECKS", True):
            return own
        if not self.is_a_lesson:
            return own + Exercise.load(str(self.lesson)).checks()
        return Exercise.load(str(self.lesson - 1)).checks() + own if self.lesson > 1 else own


def read_sections(file: Path) -> tuple[str, dict[str, str]]:
    """The task, and the text under each later heading. Spaces at the end of a line are dropped."""
    try:
        lines = file.read_text("utf-8-sig").split("\n")
    except UnicodeError:
        raise Refusal(f"Save {file} as UTF-8.") from None
    text = "\n".join(line.rstrip() for line in lines)
    task, *rest = re.split(r"(?mi)^##[ \t]+(Hints|Solution):?$", text)
    titles = [title.lower() for title in rest[::2]]
    return task.removeprefix("# ").strip(), dict(zip(titles, rest[1::2], strict=True))


def patched(source: str, patch: str) -> str:
    """A change is placed by its text, so it survives other changes to the lesson."""
    patch = re.sub(r"\A(diff .*\n)?(index .*\n)?--- .*\n\+\+\+ .*\n", "", patch)
    source = f"\n{source}"
    for change in re.split(r"(?m)^@@.*$", patch):
        if not change.strip():
            continue
        lines = change.strip("\n").split("\n")
        old = "".join(f"\n{line[1:]}" for line in lines if not line.startswith("+"))
        new = "".join(f"\n{line[1:]}" for line in lines if not line.startswith("-"))
        end = "" if source.count(old) == 1 else "\n"  # its last line may be only a line's start
        if source.count(old + end) != 1:
            problem = "The solution does not fit the lesson's code.py."
            raise Refusal(f"{problem} These lines must occur there exactly once:{old}")
        source = source.replace(old + end, new + end)
    return source.removeprefix("\n")
