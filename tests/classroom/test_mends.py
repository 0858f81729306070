"""Each README's "Mend it": the mends work, and a student may leave any lesson's out."""

import importlib.util
import itertools
import re
import subprocess
import sys

import pytest

from classroom import faults, steps
from classroom.__main__ import main
from classroom.faults import FAULTS, outcome
from classroom.judge import problem_with
from classroom.step_checks import checks_for
from tests.helpers.support import saved
from tests.helpers.sweeps import LESSONS_OR_THE_LAST

LESSONS = range(1, 7)


def needs(number):
    """The earlier lessons whose mends this one says that it needs."""
    found = re.findall(r"needs? the mends of lesson (\d)", steps.mend_section(number))
    return set(map(int, found))


def choices():
    """Every set of lessons that a student may mend, by what the READMEs say."""
    sets = (set(each) for size in range(7) for each in itertools.combinations(LESSONS, size))
    return [chosen for chosen in sets if all(needs(number) <= chosen for number in chosen)]


def problems(file, number):
    return [found for check in checks_for(number).values() if (found := problem_with(file, check))]


def broken_by(file, lessons):
    lines = {fault.title: outcome(fault, file) for fault in FAULTS if fault.lesson in lessons}
    return {title: line for title, line in lines.items() if not line.startswith("survived")}


@pytest.mark.exhaustive
def test_each_mend_in_turn_makes_its_fault_harmless(number, tmp_path, monkeypatch):
    source = steps.source_after(number, needs(number))
    waiting = {fault.title: fault for fault in FAULTS if fault.lesson == number}
    for title, text in re.findall(r"(?ms)^### (.*?)$(.*?)(?=^### |\Z)", steps.mend_section(number)):
        before = source
        source = steps.typed_into(source, text, number)
        if title not in waiting:
            assert "`--faults` does not try" in text
            continue
        fault = waiting.pop(title)
        assert outcome(fault, saved(source, tmp_path)).startswith("survived"), title
        if source != before:
            with monkeypatch.context() as patch:
                patch.setattr(faults, "FOR_EVER", 0)
                assert outcome(fault, saved(before, tmp_path)).startswith("broke"), title
    assert not waiting


@pytest.mark.parametrize("lesson", LESSONS_OR_THE_LAST)
def test_a_mended_file_passes_its_check(lesson, tmp_path):
    assert problems(saved(steps.source_after(lesson, LESSONS), tmp_path), lesson) == []


def test_the_finished_file_survives_all_14_faults(tmp_path):
    assert len(FAULTS) == 14
    assert broken_by(saved(steps.source_after(6, LESSONS), tmp_path), LESSONS) == {}


def test_every_choice_of_mends_fits_and_uses_only_what_it_has(tmp_path):
    files = [
        saved(steps.source_after(6, chosen), tmp_path, f"choice{index}.py")
        for index, chosen in enumerate(choices())
    ]
    assert len({file.read_text() for file in files}) == len(files) > 30
    if not importlib.util.find_spec("ruff"):
        pytest.skip("needs the dev group")
    command = [sys.executable, "-m", "ruff", "check", "--select=F", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.exhaustive
@pytest.mark.parametrize("chosen", choices(), ids=lambda chosen: "".join(map(str, chosen)))
def test_every_choice_of_mends_passes_and_survives_its_faults(chosen, tmp_path):
    file = saved(steps.source_after(6, chosen), tmp_path)
    assert problems(file, 6) == [] and broken_by(file, chosen) == {}


def test_start_writes_the_mends_before_or_after_a_lesson(number, tmp_path):
    for flags, last in [([], number - 1), (["--solution"], number)]:
        file = tmp_path / f"{last}.py"
        assert main(["start", str(number), "--mended", "--to", str(file), *flags]) == 0
        below_the_task = re.sub(r"\A(#.*\n)+\n", "", file.read_text(encoding="utf-8"))
        assert below_the_task == steps.source_after(last, LESSONS)
