"""Lesson N is the lesson before it, a new section, and the changes in drift.txt."""

import difflib
import re

import pytest

from classroom.lessons import lesson_source
from tests.lessons import drift

ADVICE = """Make the same change in every lesson that has the feature.
If the lessons are meant to differ, run: python -m tests.lessons.drift"""
LINE = "    half = limit // 2\n"


@pytest.mark.lessons(2)
def test_neighbours_differ_only_as_intended(number):
    stored = drift.stored(number)
    present = drift.present(number)
    news = "\n".join(difflib.unified_diff(stored, present, "stored", "present", lineterm="", n=1))
    assert not news, f"{news}\n{ADVICE}"


def test_the_sections_follow_the_order_of_the_lessons(number):
    sections = re.findall(r"(?m)^# ---- (\d)\. ", lesson_source(number))
    assert sections == list("123456"[:number])


@pytest.mark.lessons(2)
@pytest.mark.parametrize(
    "edited",
    [LINE.replace("2", "3"), "", LINE + "    print(half)\n"],
    ids=["changed", "removed", "added"],
)
def test_an_edit_is_drift_unless_both_neighbours_have_it(number, edited):
    before = lesson_source(number - 1)
    after = lesson_source(number)
    edited_before = before.replace(LINE, edited)
    edited_after = after.replace(LINE, edited)
    assert drift.differences(number, before, edited_after) != drift.present(number)
    assert drift.differences(number, edited_before, after) != drift.present(number)
    assert drift.differences(number, edited_before, edited_after) == drift.present(number)
