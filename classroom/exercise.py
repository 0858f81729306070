"""An exercise is a Markdown file: a task, hints, and a solution as changes to the lesson.

The course's own are in exercises/: 1a.md is for code.py, and 1a-minimal.md for minimal.py.
To type the agent of lessons 1 to 6 is an exercise too.
"""

import contextlib
import functools
import re
from dataclasses import dataclass
from pathlib import Path

from classroom import Refusal, steps
from classroom.lessons import lesson_source, minimal_path
from classroom.old_lessons import RELEASES, old_lesson_source, undefined_names

IDS = [f"{lesson}{letter}" for lesson in range(1, 7) for letter in "ab"]  # on code.py
MINIMAL_IDS = [f"{lesson}a" for lesson in range(1, 6)]  # on minimal.py too
TYPED_IDS = ["6c"]  # on the typed agent
STEPS = [str(lesson) for lesson in range(1, 7)]


@dataclass
class Exercise:
    id: str
    task: str
    hints: str
    patch: str  # empty for 1 to 6, or if no solution is given
    own: Path | None = None  # an instructor's file
    minimal: bool = False  # whether minimal.py was asked for, in place of code.py

    @classmethod
    def load(cls, id: str, folder: Path | None = None, minimal: bool = False) -> "Exercise":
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
        if minimal and id not in [*own, *MINIMAL_IDS, *TYPED_IDS]:
            raise Refusal(f"Exercise {id} is done on code.py. Leave out --minimal.")
        name = f"{id}-minimal.md" if minimal and id in MINIMAL_IDS else f"{id}.md"
        file = own.get(id, Path(__file__).parent / "exercises" / name)
        task, sections = _read_sections(file)
        hints = sections.get("hints", "").strip() or f"Exercise {id} has no hints."
        return cls(id, task, hints, _diff_in(sections.get("solution", "")), own.get(id), minimal)

    @property
    def is_step(self) -> bool:
        return self.id in STEPS and not self.own

    @property
    def on_typed_agent(self) -> bool:
        return self.id in STEPS + TYPED_IDS and not self.own

    @property
    def has_two_bases(self) -> bool:
        """Whether an answer may be a copy of either code.py or minimal.py."""
        return bool(self.own) or self.id in MINIMAL_IDS

    @property
    def check_file(self) -> Path | None:
        return self.own.absolute().with_suffix(".py") if self.own else None

    def starter(self, mended: bool = False) -> str:
        number = int(self.id[0])
        if self.is_step:
            return _typed_agent(number - 1, mended)
        if self.on_typed_agent:
            return _typed_agent(number, mended)
        if self.minimal:
            return _minimal_source(number)
        return self._base_that_fits() if self.own and self.patch else lesson_source(number)

    def _base_that_fits(self) -> str:
        """The first file in which an instructor's solution works, or else today's code.py."""
        number = int(self.id[0])
        undefined: dict[str, int] = {}
        for base in [lesson_source(number), *_old_sources(number), _minimal_source(number)]:
            with contextlib.suppress(Refusal, SyntaxError, ValueError):
                undefined[base] = _count_undefined(self.solved(base))
                if not undefined[base]:
                    break
        return min(undefined, key=undefined.__getitem__, default=lesson_source(number))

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
        flag = " --minimal" if self.minimal else ""
        footer = f"Hints: python -m classroom hint {self.id}{flag}{where}\n"
        footer += f"Check: python -m classroom check {self.id} THIS_FILE{where}"
        if self.own and self.starter() in _old_sources(int(self.id[0])):
            footer += "\n\nThis exercise was written for an earlier version of the lesson."
            footer += "\nThe code below is that version, so it differs from the README."
        if solution:
            footer += "\n\nThe code below is a solution."
        lines = f"Exercise {self.task}\n\n{footer}".split("\n")
        header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
        source = self.solution(mended) if solution else self.starter(mended)
        if target.exists():
            raise Refusal(f"{target} exists, and was left as it is. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "x", encoding="utf-8") as file:
            file.write(f"{header}\n{source}")


def is_copy_of_code_py(file: Path, number: int) -> bool:
    """A copy from any release has over 20 of the names that minimal.py lacks."""
    only_in_code_py = _defined_in(lesson_source(number)) - _defined_in(_minimal_source(number))
    return len(_defined_in(file.read_text("utf-8", "replace")) & only_in_code_py) > 15


def _defined_in(source: str) -> set[str]:
    return set(re.findall(r"(?m)^(?:def|class) (\w+)", source))


@functools.lru_cache
def _count_undefined(source: str) -> int:
    return len(undefined_names(source))


def _minimal_source(number: int) -> str:
    return minimal_path(number).read_text(encoding="utf-8")


def _old_sources(number: int) -> list[str]:
    return [old_lesson_source(number, release) for release in RELEASES]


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
