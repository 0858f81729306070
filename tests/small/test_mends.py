"""docs/mending.md: each mend works, whether it is typed after its lesson or at the end."""

import re

import pytest

from classroom import faults, steps
from classroom.__main__ import main
from classroom.faults import FAULTS, outcome
from classroom.judge import problem_with
from classroom.lessons import ROOT
from classroom.step_checks import checks_for
from tests.helpers.support import saved
from tests.helpers.sweeps import LESSONS_OR_THE_LAST

LESSONS = range(1, 7)
SURVIVED_ALREADY = "Your agent already survives this"


def problems(file, number):
    return [found for check in checks_for(number).values() if (found := problem_with(file, check))]


def test_mine_py_is_the_last_lesson_with_every_mend():
    assert (ROOT / "docs/mine.py").read_text(encoding="utf-8") == steps.source_after(6, LESSONS), (
        "Write it again: python -m tests.small.test_mends"
    )


def test_a_lesson_can_be_typed_into_a_mended_file(number):
    source = steps.source_after(number - 1, LESSONS)
    for section in (steps.build_section(number), steps.mend_section(number)):
        source = steps.typed_into(source, section, number)
    imports, rest = source.split("\nJson = ")
    shipped_imports, shipped_rest = steps.source_after(number, LESSONS).split("\nJson = ")
    assert sorted(imports.split("\n")) == sorted(shipped_imports.split("\n"))
    assert rest == shipped_rest


def test_the_mends_of_a_lesson_bring_those_that_they_build_on():
    assert steps.source_after(6, [4]) == steps.source_after(6, [1, 2, 3, 4])
    assert steps.source_after(3, [4]) == steps.source_after(3) != steps.source_after(3, [1])


@pytest.mark.exhaustive
def test_each_mend_in_turn_makes_its_fault_harmless(number, tmp_path, monkeypatch):
    source = steps.source_after(number, range(number))
    waiting = {fault.title: fault for fault in FAULTS if fault.lesson == number}
    for title, text in re.findall(r"(?ms)^### (.*?)$(.*?)(?=^### |\Z)", steps.mend_section(number)):
        before = source
        source = steps.typed_into(source, text, number)
        if title.endswith(" *"):
            assert problems(saved(source, tmp_path), 1) == [], title
            continue
        fault = waiting.pop(title)
        assert outcome(fault, saved(source, tmp_path)).startswith("survived"), title
        with monkeypatch.context() as patch:
            patch.setattr(faults, "FOR_EVER", 0)
            verdict = "survived" if SURVIVED_ALREADY in text else "broke"
            assert outcome(fault, saved(before, tmp_path)).startswith(verdict), title
    assert not waiting


@pytest.mark.parametrize("lesson", LESSONS_OR_THE_LAST)
def test_a_mended_file_passes_its_check_and_survives_its_faults(lesson, tmp_path):
    file = saved(steps.source_after(lesson, LESSONS), tmp_path)
    assert problems(file, lesson) == []
    lines = {fault.title: outcome(fault, file) for fault in FAULTS if fault.lesson <= lesson}
    assert {title: line for title, line in lines.items() if not line.startswith("survived")} == {}


def test_start_writes_the_mends_before_or_after_a_lesson(number, tmp_path):
    for flags, last in [([], number - 1), (["--solution"], number)]:
        file = tmp_path / f"{last}.py"
        assert main(["start", str(number), "--mended", "--to", str(file), *flags]) == 0
        below_the_task = re.sub(r"\A(#.*\n)+\n", "", file.read_text(encoding="utf-8"))
        assert below_the_task == steps.source_after(last, LESSONS)


if __name__ == "__main__":
    finished = steps.source_after(6, LESSONS)
    (ROOT / "docs/mine.py").write_text(finished, encoding="utf-8", newline="\n")
