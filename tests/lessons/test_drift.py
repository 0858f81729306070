"""Lesson N is the lesson before it, a new section, and the changes in drift.txt."""

import difflib
import re

import pytest

from classroom.lessons import lesson_source
from tests.lessons import drift

ADVICE = """Make the same change in every lesson that has the feature.
If the lessons are meant to differ, run: python -m tests.lessons.drift"""
OLD = "# ---- 1. Pears\npear = 1\n"
NEW = "# ---- 2. Plums\nplum = 2\n# ---- 2, details: stones\nstone = 3\n"
END = "if __name__:\n    eat()\n"


@pytest.mark.lessons(2)
def test_neighbours_differ_only_as_intended(number):
    stored = drift.stored(number)
    present = drift.present(number)
    news = "\n".join(difflib.unified_diff(stored, present, "stored", "present", lineterm="", n=1))
    assert not news, f"{news}\n{ADVICE}"


def test_the_sections_follow_the_order_of_the_lessons(number):
    sections = re.findall(r"(?m)^# ---- (\d)\. ", lesson_source(number))
    assert sections == list("123456"[:number])


@pytest.mark.parametrize("line", ["pear = 9\n", "", "pear = 1\nquince = 1\n"])
def test_an_edit_is_drift_unless_both_neighbours_have_it(line):
    edited = OLD.replace("pear = 1\n", line)
    assert drift.differences(2, OLD + END, edited + NEW + END)
    assert drift.differences(2, edited + END, OLD + NEW + END)
    assert not drift.differences(2, edited + END, edited + NEW + END)


@pytest.mark.parametrize(
    "stray", ["# ---- 1, details: seeds\nseed = 1\n", "# ---- More\nseed = 1\n"]
)
def test_a_section_with_another_number_is_drift_wherever_it_stands(stray):
    assert "s02 +seed = 1" in drift.differences(2, OLD + END, OLD + NEW + stray + END)
